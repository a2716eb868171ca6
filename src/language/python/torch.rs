//! What a compiler needs in order to build against the installed PyTorch.

use std::fs;
use std::path::PathBuf;

use super::interpreter::Interpreter;
use crate::exec::programs::{matching, stamp};
use crate::text;

pub struct Torch {
    pub folder: PathBuf,
    /// Its own folders of headers, and Python's.
    pub headers: Vec<PathBuf>,
    /// The C++ standard and the ABI that it was built with.
    pub flags: Vec<String>,
    pub readable: Vec<PathBuf>,
    /// Changes when it is installed anew.
    pub identity: String,
}

impl Torch {
    /// Its file for CMake states the flags, so that it need not be imported.
    pub(super) fn of(python: &Interpreter) -> Self {
        let folder = python.torch.clone();
        let cmake = fs::read_to_string(folder.join("share/cmake/Torch/TorchConfig.cmake"));
        let cmake = cmake.unwrap_or_default();
        let standard = text::pattern(r"CXX_STANDARD (\d+)").captures(&cmake);
        let standard = standard.as_ref().map_or("17", |found| &found[1]);
        let abi = text::pattern("-D_GLIBCXX_USE_CXX11_ABI=[01]").find(&cmake);
        let abi = abi.map(|found| found.as_str().to_owned());
        let headers = ["include", "include/torch/csrc/api/include"].map(|own| folder.join(own));
        Self {
            headers: [&headers[..], std::slice::from_ref(&python.include)].concat(),
            flags: [format!("-std=c++{standard}")]
                .into_iter()
                .chain(abi)
                .collect(),
            readable: python.readable.clone(),
            identity: format!(
                "{} {}",
                python.versions,
                stamp(&folder.join("lib/libtorch_cpu.so"))
            ),
            folder,
        }
    }

    /// The headers and the library of the cuDNN that pip installed with it, which is the one that runs.
    pub fn cudnn(&self) -> Option<(PathBuf, PathBuf)> {
        let root = self.folder.with_file_name("nvidia").join("cudnn");
        let library = matching(&root, "lib/libcudnn.so.*").into_iter().next()?;
        Some((root.join("include"), library))
    }
}
