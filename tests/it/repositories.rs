//! Kernels as they lie in a repository: `entry`, `sources` and `baseline=git:REV`.

use serde_json::{Value, json};

use crate::support::git::{commit_all, git};
use crate::support::{Project, column, need};

const REFERENCE: &str =
    "import torch\ndef run(x): return 3 * x\ndef get_inputs(): return [torch.randn(50)]";

fn with(call: &Value, more: Value) -> Value {
    let mut all = call.clone();
    (all.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
    all
}

/// A baseline that is wrong is an error, so `incorrect` shows that it had the committed files.
#[test]
#[ignore = "needs nvcc and PyTorch"]
fn an_operator_in_cpp_is_compared_with_its_committed_headers_and_kept_in_the_history() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let binding = "#include <ATen/core/Tensor.h>\n#include <torch/library.h>\ndouble gain();\n\
        void scale_cpu(at::Tensor& out, const at::Tensor& x) { out.copy_(x).mul_(gain()); }\n\
        TORCH_LIBRARY(mine, m) {\n  m.def(\"scale(Tensor(a!) out, Tensor x) -> ()\", &scale_cpu);\n}\n";
    // A page's example rides along, since PyTorch's headers take most of a compile.
    let example = std::fs::read_to_string("kernels/examples/scale_binding.cpp").unwrap();
    let launcher = "void launch_scale(const float*, float*, int64_t, float, cudaStream_t) {}\n";
    project.write("csrc/ops.cpp", format!("{binding}{example}{launcher}"));
    project.write(
        "csrc/gain.cpp",
        // The variable is one that the dynamic linker would share between two builds.
        "#include <gain.h>\ntemplate <int> int kept() { static volatile int own = kGain; return own; }\n\
         double gain() { return kept<0>() + MORE; }\n",
    );
    project.write("include/gain.h", "constexpr int kGain = 3;\n");
    commit_all(&project.path(""), "Right");
    let code = json!({"path": "csrc/gain.cpp", "entry": "scale_cpu", "sources": ["csrc/ops.cpp"],
        "include_dirs": ["include"], "defines": ["MORE=0"]});
    let mut client = project.serve();
    let judge = |baseline: &str| with(&code, json!({"reference": REFERENCE, "baseline": baseline}));
    let first = client.json("evaluate_kernel", judge("git:HEAD"));
    assert_eq!(
        json!([first["verdict"], first["baseline"]]),
        json!(["passed", "git:HEAD"]),
        "{first}"
    );
    assert_eq!(client.json("compile_kernel", code.clone())["cached"], true);
    let export = json!({"run_ids": ["run-1"], "output": "exported"});
    client.refuses("export_kernel", export, "a function of a C++ extension");

    project.write("include/gain.h", "constexpr int kGain = 4;\n");
    for baseline in ["git:HEAD", "run-1"] {
        let edited = client.json("evaluate_kernel", judge(baseline));
        assert_eq!(edited["verdict"], "incorrect", "{edited}");
    }
    let kept = client.json("history", json!({"run_id": "run-2"}));
    assert_eq!(column(&kept["headers"], "path").len(), 2, "{kept}");
    assert!(
        kept["diff"]
            .to_string()
            .contains("+constexpr int kGain = 4;"),
        "{kept}"
    );

    // The same files through `load`, beside a baseline that defines the same operator.
    let adapter = "import torch\nfrom torch.utils.cpp_extension import load\n\
        load('mine', ['csrc/gain.cpp', 'csrc/ops.cpp'], ['-O3', '-DMORE=0'], is_python_module=False,\n    \
        extra_include_paths=['csrc', 'include'], with_cuda=True)\n\
        def run(x, out): torch.ops.mine.scale(out, x)\n";
    project.write("adapter.py", adapter);
    let call = json!({"path": "adapter.py", "reference": REFERENCE, "baseline": "run-1"});
    let loaded = client.json("evaluate_kernel", call);
    assert_eq!(loaded["verdict"], "incorrect", "{loaded}");

    project.write("include/gain.h", "\nint kGain = ;\n");
    let broken = &client.json("compile_kernel", code.clone())["diagnostics"][0];
    assert_eq!(
        json!([broken["file"], broken["line"]]),
        json!(["include/gain.h", 2])
    );
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn a_function_of_a_package_is_compared_with_its_committed_modules() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let kernel = "import importlib, torch\nfrom .utils import FIRST\nclass Scale(torch.autograd.Function):\n    \
        @staticmethod\n    def forward(ctx, x, more=0):\n        \
        return x * (FIRST + more + importlib.import_module('lib.' + 'late').SECOND)\n";
    project.write("lib/__init__.py", "");
    project.write("lib/scale.py", kernel);
    project.write("lib/utils.py", "FIRST = 1\n");
    commit_all(&project.path(""), "Without a module");
    project.write("lib/late.py", "SECOND = 2\n");
    commit_all(&project.path(""), "Right");

    project.write("lib/utils.py", "FIRST = 5\n");
    project.write("lib/late.py", "SECOND = 3\n");
    let call = json!({"path": "lib/scale.py", "entry": "Scale", "reference": REFERENCE});
    let mut client = project.serve();
    let edited = client.json(
        "evaluate_kernel",
        with(&call, json!({"baseline": "git:HEAD"})),
    );
    assert_eq!(edited["verdict"], "incorrect", "{edited}");
    // With this define, today's files are right, and so would be a baseline that borrowed one.
    let older = with(
        &call,
        json!({"baseline": "git:HEAD~1", "defines": ["FIRST=0"]}),
    );
    client.refuses(
        "evaluate_kernel",
        older,
        "it reads lib/late.py, which is untracked",
    );
}

#[test]
fn an_entry_or_a_revision_that_cannot_be_meant_is_refused_with_the_cause() {
    let project = Project::new();
    let kernel = "#include <torch/types.h>\nat::Tensor scale(at::Tensor x) { return x; }\n";
    project.write("k.cu", kernel);
    project.write("k.py", "def run(x): return x\n");
    project.write("k.h", "");
    project.write(".hidden/k.cu", kernel);
    let mut client = project.serve();
    let mut refuses = |more: Value, says: &str| {
        let call = json!({"path": "k.cu", "entry": "scale", "problem": "reduce_sum_f32"});
        client.refuses("evaluate_kernel", with(&call, more), says);
    };
    refuses(json!({"entry": null}), "give `entry`");
    refuses(json!({"entry": "scal"}), "nearest first: scale");
    refuses(json!({"entry": "a(); b"}), "is no name");
    refuses(json!({"sources": ["k.h"]}), "is not a .cu or .cpp file");
    refuses(json!({"sources": [".hidden/k.cu"]}), "out of reach");
    refuses(
        json!({"path": "k.py", "sources": ["k.cu"]}),
        "is not CUDA or C++",
    );
    refuses(json!({"baseline": "git:HEAD"}), "is in no git repository");

    commit_all(&project.path(""), "First");
    project.write("new.cu", kernel);
    for revision in ["git:", "git:nowhere", "git:HEAD~1", "git:HEAD:.hidden/k.cu"] {
        refuses(json!({"baseline": revision}), "has no such commit");
    }
    let untracked = "new.cu is not in git:HEAD: it is untracked";
    refuses(json!({"path": "new.cu", "baseline": "git:HEAD"}), untracked);
    refuses(
        json!({"sources": ["new.cu"], "baseline": "git:HEAD"}),
        untracked,
    );
    refuses(
        json!({"path": null, "source": kernel, "baseline": "git:HEAD"}),
        "give the code as `path`",
    );

    // A worktree of a repository elsewhere is the user's own; a pointer to one proves nothing.
    project.write("../other/k.cu", kernel);
    let other = project.path("../other");
    commit_all(&other, "Elsewhere");
    git(&other, &["worktree", "add", "-q", "../work/tree"]);
    project.write("tree/new.cu", kernel);
    refuses(
        json!({"path": "tree/new.cu", "baseline": "git:HEAD"}),
        untracked,
    );
    project.write(
        "pointer/.git",
        format!("gitdir: {}/.git\n", other.display()),
    );
    project.write("pointer/k.cu", kernel);
    let outside = "keeps its history outside the workspace";
    refuses(
        json!({"path": "pointer/k.cu", "baseline": "git:HEAD"}),
        outside,
    );
    git(
        &other,
        &["clone", "-q", "--shared", ".", "../work/borrower"],
    );
    refuses(
        json!({"path": "borrower/k.cu", "baseline": "git:HEAD"}),
        outside,
    );
}

#[test]
#[ignore = "needs nvcc"]
fn a_file_of_cuda_gets_a_submodules_header_as_it_was_pinned_and_no_hidden_one() {
    need(&["nvcc"]);
    let project = Project::new().with_cpu_card();
    let problem = r#"{"name": "twice", "axes": {"n": {"type": "var"}},
      "inputs": {"x": {"shape": ["n"], "dtype": "float32"}}, "outputs": {"y": {"shape": ["n"], "dtype": "float32"}}}"#;
    let kernel = "#include <cstdint>\n__global__ void twice(const float* x, float* y) { y[threadIdx.x] = GAIN * x[threadIdx.x]; }\n\
        extern \"C\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) { twice<<<1, n, 0, stream>>>(x, y); }\n";
    project.write("third/gain.h", "#define GAIN 2\n");
    commit_all(&project.path("third"), "Right");
    project.write(".secret.h", "#error the secret\n");
    project.write("k.cu", format!("#include \".secret.h\"\n{kernel}"));
    commit_all(&project.path(""), "With a hidden file");
    project.write("k.cu", format!("#include \"third/gain.h\"\n{kernel}"));
    commit_all(&project.path(""), "Right");
    project.write("third/gain.h", "#define GAIN 3\n");
    commit_all(&project.path("third"), "Wrong");

    let call = json!({"path": "k.cu", "problem": problem, "reference": kernel.replace("GAIN", "2"), "shapes": ["n=50"]});
    let mut client = project.serve();
    let edited = client.json(
        "evaluate_kernel",
        with(&call, json!({"baseline": "git:HEAD"})),
    );
    assert_eq!(edited["verdict"], "incorrect", "{edited}");
    let hidden = client.try_json(
        "evaluate_kernel",
        with(&call, json!({"baseline": "git:HEAD~1"})),
    );
    let said = hidden.unwrap_err();
    assert!(
        said.contains("git:HEAD~1 failed") && !said.contains("the secret"),
        "{said}"
    );
}
