//! `backward`: the gradients of inputs and parameters, on the stand-in for a card.

use serde_json::{Value, json};

use crate::support::{Miss, Project, need};

const REFERENCE: &str = "import torch
rows, n = 5, 40
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(n))
        self.register_buffer('shift', torch.randn(n))
    def forward(self, x):
        return x * (x.square().mean(-1, True) + 1e-6).rsqrt() * self.weight + self.shift
def get_inputs(): return [torch.randn(rows, n)]
";

const NORM: &str = "import torch
class Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        r = (x.square().mean(-1, True) + 1e-6).rsqrt()
        ctx.save_for_backward(x, w, r)
        return x * r * w
    @staticmethod
    def backward(ctx, dy):
        x, w, r = ctx.saved_tensors
        unit, g = x * r, dy * w
        return r * (g - unit * (g * unit).mean(-1, True)), (dy * unit).sum(0)
";
const AS_FUNCTION: &str = "def run(x, weight, shift): return Norm.apply(x, weight) + shift";
const AS_MODULE: &str = "class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(40))
        self.register_buffer('shift', torch.zeros(40))
    def forward(self, x): return Norm.apply(x, self.gain) + self.shift
";

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn each_gradient_is_checked_and_a_wrong_one_is_named() {
    need(&["nvcc", "python"]);
    check_gradients(Project::new().with_cpu_card());
}

pub fn check_gradients(project: Project) {
    let case = |name: &str, entry: &str, [old, new]: [&str; 2], says: &str| {
        let source = format!("{NORM}{entry}").replace(old, new);
        json!({"name": name, "source": source, "says": says})
    };
    let (same, right) = (["", ""], "right in all");
    let cases = vec![
        case("a function", AS_FUNCTION, same, right),
        case("a module", AS_MODULE, same, right),
        case(
            "a lost row",
            AS_MODULE,
            ["unit).sum(0)", "unit)[1:].sum(0)"],
            "the gradient of weight is wrong",
        ),
        case(
            "a lost term",
            AS_FUNCTION,
            ["g - unit *", "g - 0 *"],
            "the gradient of x is wrong",
        ),
        case(
            "no autograd",
            AS_FUNCTION,
            ["weight) +", "weight).detach() +"],
            "torch.autograd.Function",
        ),
    ];
    project.on_many_servers(cases, |client, case| {
        let call = json!({"reference": REFERENCE, "source": case["source"], "backward": true});
        let reply = client.try_json("evaluate_kernel", call)?;
        let (reason, timing) = (reply["reason"].to_string(), &reply["workloads"][0]);
        let is_timed = |key: &&str| timing[*key].as_f64() > Some(0.0);
        let times = [
            "time_us",
            "backward_us",
            "baseline_us",
            "baseline_backward_us",
        ];
        let passes = case["says"] == right;
        match reason.contains(case["says"].as_str().unwrap())
            && reply["verdict"] == if passes { "passed" } else { "incorrect" }
            && times.iter().all(is_timed) == passes
            && (reply["guide"]["section"] == "Wrong gradients")
                == reason.contains("the gradient of")
        {
            true => Ok(format!(
                "{reason} {:?}",
                times.map(|key| timing[key].as_f64())
            )),
            false => Err(Miss::Wrong(reply.to_string())),
        }
    });

    let mut client = project.serve();
    let mut refusal = |call: Value| client.try_json("evaluate_kernel", call).unwrap_err();
    let bundled = refusal(json!({"problem": "softmax_bf16", "source": NORM, "backward": true}));
    assert!(bundled.contains("this one is CUDA"), "{bundled}");
    let cuda =
        json!({"reference": REFERENCE, "source": "extern \"C\" void run() {}", "backward": true});
    assert!(refusal(cuda).contains("cannot follow the plain `run`"));
}
