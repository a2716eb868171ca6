//! A card that another process uses too.

use std::process::Command;

use serde_json::Value;

use crate::cards::relu;
use crate::support::{Project, need, nvcc, run};

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_real_neighbour_on_the_gpu_is_noticed() {
    need(&["gpu", "nvcc"]);
    const HOLDS: &str = "#include <cstdio>\nint main() { if (cudaFree(0)) return 1; puts(\"held\"); fflush(stdout); getchar(); }";
    let project = Project::new();
    let (source, program) = (project.write("holds.cu", HOLDS), project.path("holds"));
    run(Command::new(nvcc()).arg(source).arg("-o").arg(&program));
    let mut client = project.serve();
    let alone = client.json("evaluate_kernel", relu());

    let piped = std::process::Stdio::piped;
    let mut neighbour = Command::new(program)
        .stdin(piped())
        .stdout(piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(neighbour.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let crowded = client.json("evaluate_kernel", relu());
    neighbour.wait().unwrap();
    let others = |reply: &Value| reply["workloads"][0]["other_processes"].as_u64();
    assert_eq!(
        [others(&alone), others(&crowded)],
        [Some(0), Some(1)],
        "{crowded}"
    );
    assert!(crowded["warning"].to_string().contains("another process"));
}
