//! A verdict over HTTP.

use serde_json::json;

use crate::support::http::{ERAS, Server};
use crate::support::{Project, need};

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_client_with_the_token_gets_a_verdict_from_the_gpu() {
    need(&["gpu", "nvcc"]);
    let project = Project::new();
    let server = Server::start(&project, &[]);
    for era in ERAS {
        let mut client = server.client(era, "a");
        let problem = "softmax_bf16";
        let listed = client.json("list_kernels", json!({"problem": problem}));
        let source = &listed["problems"][0]["starter"];
        let call = json!({"problem": problem, "source": source, "shapes": ["rows=300,n=4099"]});
        let reply = client.json("evaluate_kernel", call);
        assert_eq!(reply["verdict"], "passed", "{reply}");
        assert!(reply["workloads"][0]["time_us"].as_f64().unwrap() > 0.0);
    }
}
