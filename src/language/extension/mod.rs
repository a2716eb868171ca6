//! PyTorch extensions: C++ and CUDA files that are compiled one by one and linked into a library.

mod binding;
mod flags;
mod function;
mod light;
mod recipes;
mod solution;
mod sources;

pub use self::function::{ABOUT, Callable, Function, headers_of, main_path};
pub use self::recipes::{INLINE_FOLDER, Recipes, Unit};
pub use self::solution::of_solution;
pub use self::sources::{Extension, Texts, from_workspace};
