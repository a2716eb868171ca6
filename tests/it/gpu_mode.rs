//! Tasks laid out as GPU MODE's are, and their submissions.

use serde_json::json;

use crate::support::{Project, column, need, windows};

const TASK: &str = r#"files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "utils.py", "source": "../common.py"}
  - {"name": "eval.py", "source": "../not needed.py"}
tests:
  - {"n": 5, "terms": 2, "seed": 1}
benchmarks:
  - {"n": 9, "terms": 1, "seed": 2}
"#;
/// It has a transposed input, a number of inputs that varies, and room for the result.
const REFERENCE: &str = r#"import torch
from utils import GAIN
def generate_input(n, terms, seed):
    source = torch.Generator(device="cuda").manual_seed(seed)
    parts = [torch.randn(n, 4, device="cuda", generator=source).T for _ in range(terms)]
    return torch.empty(4, n, device="cuda"), {"parts": parts, "gain": GAIN}
def ref_kernel(data):
    out, given = data
    assert given["parts"][0].stride() == (1, 4)
    out[...] = sum(given["parts"]) * given["gain"]
    return out
def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), atol=1e-5), "far from the sum"
"#;
const SUBMISSION: &str = r#"from utils import GAIN
def custom_kernel(data):
    out, given = data
    out.zero_()
    for part in given["parts"]:
        out.add_(part, alpha=GAIN)
    return out
"#;

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn a_submission_is_held_to_its_tasks_own_check() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    project.write("my set/common.py", "GAIN = 3\n");
    project.write("my set/sum/task.yml", windows(TASK));
    project.write("my set/sum/reference.py", windows(REFERENCE));
    project.write("my set/sum/submission.py", SUBMISSION);
    let mut client = project.serve();
    let call = |source: &str| json!({"problem": "my set/sum", "source": source});

    let listed = client.json("list_kernels", json!({"problem": "my set/sum/task.yml"}));
    assert_eq!(listed["problems"][0]["starter"], SUBMISSION);
    let right = client.json("evaluate_kernel", call(SUBMISSION));
    assert_eq!(right["verdict"], "passed", "{right}");
    let shapes = column(&right["workloads"], "shape");
    assert_eq!(shapes, ["n=5,terms=2", "n=9,terms=1"]);

    let uncleared = SUBMISSION.replace("out.zero_()", "pass");
    let wrong = client.json("evaluate_kernel", call(&uncleared));
    assert_eq!(wrong["verdict"], "incorrect", "{wrong}");
    assert!(wrong["reason"].to_string().contains("far from the sum"));

    let cuda = call("extern \"C\" void run() {}");
    client.refuses("evaluate_kernel", cuda, "with a `custom_kernel(data)`");
    let export = json!({"run_ids": [right["run_id"]], "output": "out"});
    client.refuses("export_kernel", export, "a task of GPU MODE");
}

#[test]
fn a_task_that_cannot_be_judged_is_refused_with_the_cause() {
    let project = Project::new();
    project.write("common.py", "");
    let mut client = project.serve();
    for (task, cause) in [
        (format!("{TASK}multi_gpu: true"), "for several GPUs"),
        (TASK.replace("files", "filez"), "missing field `files`"),
        ("files: []".to_owned(), "have no reference.py"),
        (TASK.to_owned(), "reference.py"),
    ] {
        project.write("sum/task.yml", task);
        client.refuses("list_kernels", json!({"problem": "sum"}), cause);
    }
}
