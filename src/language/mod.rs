//! The languages that kernels are written in. Each folder holds one `Language`, and `table` lists them.

mod cpp;
mod cuda;
pub mod depfile;
mod diagnostics;
pub mod extension;
mod hip;
pub mod includes;
mod interface;
mod python;
mod recipe;
mod repository;
mod signature;
mod table;

pub use cpp::{FROZEN_FOLDER, demangle};
pub use cuda::{Cuda, OLDEST as OLDEST_CUDA, calling as cuda_calling, passes as nvcc_passes};
pub use diagnostics::{CompileCause, Diagnostic, KernelResources, Severity};
pub use interface::Language;
pub use recipe::{BUILD_DIR, PRODUCT_FILE, Product, Reads, Recipe};
pub use repository::{at_revision, called_like, with_entry};
pub use signature::{LAUNCH_SYMBOL, PREPARE_SYMBOL, Parameter, Signature};
pub use table::{Code, Languages, SPELLINGS};
