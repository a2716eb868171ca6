//! The oldest toolkit, the ways in which toolkits are installed, and one that does not suit the card.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::compile::cuda_lanes;
use crate::support::{Project, assert_asked_for, need, nvcc, run};

const PROGRAM: &str = "__global__ void k() {}\nint main() {}";

/// The folder of conda's CUDA 12.1, as `.ci/run` installs it.
fn oldest() -> PathBuf {
    assert_asked_for("CUDA 12.1");
    let named = std::env::var_os("OLDEST_CUDA");
    named
        .expect("OLDEST_CUDA must name a conda environment with CUDA 12.1")
        .into()
}

fn with_oldest() -> Project {
    Project::new().flag("nvcc", oldest().join("bin/nvcc"))
}

fn script(project: &Project, path: &str, body: &str) -> PathBuf {
    let file = project.write(path, format!("#!/bin/sh\n{body}\n"));
    run(Command::new("chmod").arg("+x").arg(&file));
    file
}

fn doctor(project: &Project, name: &str) -> Value {
    let mut report = project.cli_json(&["doctor", "--no-run"]);
    let mut lines = report["checks"].as_array_mut().unwrap().iter_mut();
    lines.find(|own| own["name"] == name).unwrap().take()
}

#[test]
#[ignore = "needs CUDA 12.1"]
fn the_oldest_toolkit_compiles_the_judge_and_every_problem_lane_and_probe() {
    // This ptxas takes minutes to optimize a wgmma lane, and refuses the same code without that.
    let project = with_oldest().with_env("NVCC_APPEND_FLAGS", "-Xptxas=-O0");
    let project = project.flag("workspace", std::path::absolute(".").unwrap());
    let lanes = cuda_lanes(&project, json!({})).into_iter();
    let lanes = lanes.map(|name| json!({"name": name, "by": "name"}));
    let files = crate::problems::cuda_files().map(|path| json!({"name": path, "by": "path"}));
    project.on_many_servers(lanes.chain(files).collect(), |client, code| {
        let call = json!({code["by"].as_str().unwrap(): code["name"], "flags": ["-O0"]});
        let reply = client.json("compile_kernel", call);
        match reply["ok"] == true {
            true => Ok(String::new()),
            false => Err(reply["diagnostics"].to_string().into()),
        }
    });
}

#[test]
#[ignore = "needs CUDA 12.1"]
fn the_host_compiler_and_flags_that_the_environment_names_are_used() {
    for variable in ["NVCC_CCBIN", "NVCC_PREPEND_FLAGS"] {
        // nvcc splits its variables at spaces, and a project's path has one.
        let folder = tempfile::tempdir().unwrap();
        let project = with_oldest();
        let compiler = folder.path().join("bin/own-g++");
        std::fs::create_dir(folder.path().join("bin")).unwrap();
        let written = script(&project, "g++", "exec g++ -DOWN_COMPILER \"$@\"");
        std::fs::copy(written, &compiler).unwrap();
        let flag = if variable == "NVCC_CCBIN" {
            ""
        } else {
            " -ccbin="
        };
        let project = (project.with_env(variable, &format!("{flag}{}", compiler.display())))
            .with_env("NVCC_APPEND_FLAGS", "-DAPPENDED");
        let source = "#if !defined OWN_COMPILER || !defined APPENDED\n#error\n#endif";
        let reply = project
            .serve()
            .json("compile_kernel", json!({"source": source}));
        assert_eq!(reply["ok"], true, "{variable}: {reply}");
    }
}

#[test]
#[ignore = "needs CUDA 12.1"]
fn a_host_compiler_that_is_too_new_is_no_fault_of_the_kernel() {
    let project =
        with_oldest().with_env("NVCC_APPEND_FLAGS", "-Xcompiler=-U__GNUC__,-D__GNUC__=99");
    project.write("k.cu", PROGRAM);
    let output = project.cli(&["compile-kernel", "--path", "k.cu"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(3) && said.contains("NVCC_CCBIN"),
        "{output:?}"
    );
}

#[test]
#[ignore = "needs CUDA 12.1 and Landlock"]
fn the_oldest_sanitizer_takes_every_option_that_it_is_given() {
    need(&["sandbox"]);
    // The real program reads the options, and the stand-in then runs the target.
    let project = Project::with_lanes(&[("app", "", json!({}))]).first_on_path("bin");
    let real = oldest().join("bin/compute-sanitizer");
    let stand_in = std::fs::read_to_string("tests/data/stand_in_profiler.sh").unwrap();
    let checks = format!(
        "[ \"$1\" != --help ] || exec '{0}' --help\n'{0}' --version \"$@\" > /dev/null || exit 9\n{stand_in}",
        real.display()
    );
    script(&project, "bin/compute-sanitizer", &checks);
    project.write("bin/log.txt", "========= ERROR SUMMARY: 0 errors");
    let project = project.flag("allow-read", oldest());
    for mode in ["memcheck", "racecheck"] {
        let call = json!({"name": "app", "mode": mode, "kernel": "k"});
        let reply = project.serve().json("profile_kernel", call);
        assert_eq!(reply["status"], "ok", "{reply}");
    }
    for newer in ["--strip-paths=no", "--kernel-name-exclude=kns=k"] {
        let refused = Command::new(&real)
            .args(["--version", newer])
            .output()
            .unwrap();
        assert!(!refused.status.success(), "{refused:?}");
    }
}

/// A toolkit at `root` that is made of links into `real`, but for nvcc, which looks beside itself.
fn relaid(real: &Path, root: &Path, parts: &[&str]) {
    std::fs::create_dir_all(root.join("bin")).unwrap();
    std::fs::copy(real.join("bin/nvcc"), root.join("bin/nvcc")).unwrap();
    for file in std::fs::read_dir(real.join("bin")).unwrap().flatten() {
        let _ = symlink(file.path(), root.join("bin").join(file.file_name()));
    }
    for part in parts {
        symlink(real.join(part), root.join(part)).unwrap();
    }
}

#[test]
#[ignore = "needs nvcc from pip, and Landlock"]
fn debians_toolkit_has_its_profile_and_its_libraries_elsewhere() {
    need(&["sandbox"]);
    let (project, nvcc) = (Project::new().without_gpu(), nvcc());
    let (real, place) = (
        nvcc.ancestors().nth(2).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let root = place.path().join("toolkit");
    relaid(real, &root, &["include", "nvvm"]);
    let profile = std::fs::read_to_string(real.join("bin/nvcc.profile")).unwrap();
    let linking = format!("\nLIBRARIES =+ $(_SPACE_) -L{}/lib\n", real.display());
    std::fs::remove_file(root.join("bin/nvcc.profile")).unwrap();
    symlink(
        project.write("../etc/nvcc.profile", profile + &linking),
        root.join("bin/nvcc.profile"),
    )
    .unwrap();
    let wrapper = script(
        &project,
        "../usr/bin/nvcc",
        &format!("exec {}/bin/nvcc \"$@\"", root.display()),
    );
    let project = project.flag("nvcc", wrapper).flag("allow-read", real);
    let line = doctor(&project, "cublaslt");
    assert_eq!(line["status"], "ok", "{line}");
}

#[test]
#[ignore = "needs CUDA 12.1"]
fn cuptis_headers_are_found_where_a_runfile_puts_them_and_missed_by_name() {
    let (real, place) = (oldest(), tempfile::tempdir().unwrap());
    let (root, target) = (place.path(), Path::new("targets/x86_64-linux"));
    relaid(&real, root, &["nvvm"]);
    std::fs::create_dir_all(root.join(target).join("include")).unwrap();
    symlink(real.join(target).join("lib"), root.join(target).join("lib")).unwrap();
    std::fs::create_dir_all(root.join("extras/CUPTI/elsewhere")).unwrap();
    for header in std::fs::read_dir(real.join(target).join("include"))
        .unwrap()
        .flatten()
    {
        let folder = match header.file_name().to_string_lossy().starts_with("cupti") {
            true => root.join("extras/CUPTI/elsewhere"),
            false => root.join(target).join("include"),
        };
        symlink(header.path(), folder.join(header.file_name())).unwrap();
    }
    let project = Project::new()
        .flag("nvcc", root.join("bin/nvcc"))
        .flag("allow-read", real);
    let line = doctor(&project, "cupti");
    assert!(
        line["status"] == "missing" && line.to_string().contains("cupti_activity.h"),
        "{line}"
    );
    std::fs::rename(
        root.join("extras/CUPTI/elsewhere"),
        root.join("extras/CUPTI/include"),
    )
    .unwrap();
    let line = doctor(&project, "cupti");
    assert_eq!(line["status"], "ok", "{line}");
}

#[test]
#[ignore = "needs nvcc from pip, and PyTorch"]
fn a_build_that_python_starts_links_the_wheels_cudart_by_its_plain_name() {
    need(&["nvcc", "python"]);
    let source = "import subprocess\nsubprocess.run(['g++', '-shared', '-lcudart', '-o', 'a.so'], check=True)";
    let reply = Project::new().serve().json(
        "run_kernel",
        json!({"source": source, "language": "pytorch"}),
    );
    assert_eq!(reply["ok"], true, "{reply}");
}

#[test]
#[ignore = "needs nvcc 13 and CUDA 12.1"]
fn a_toolkit_newer_than_the_driver_or_older_than_the_card_is_a_missing_prerequisite() {
    need(&["nvcc"]);
    let old_driver =
        (Project::new().with_fake_gpu("NVIDIA L4", 89, 58)).with_env("FAKE_DRIVER", "12040");
    let new_card = with_oldest().with_fake_gpu("NVIDIA GeForce RTX 5090", 120, 170);
    for (project, remedy) in [
        (old_driver, "upgrade the driver"),
        (new_card, "install CUDA 12.8 or later"),
    ] {
        project.write("k.cu", PROGRAM);
        let judge = ["evaluate-kernel", "transpose_tiled"];
        for arguments in [&["run-kernel", "--path", "k.cu"][..], &judge] {
            let output = project.cli(arguments);
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.code() == Some(3) && said.contains(remedy),
                "{output:?}"
            );
        }
        let line = doctor(&project, "gpu");
        assert!(
            line["status"] == "missing" && line.to_string().contains(remedy),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs nvcc"]
fn doctor_does_not_take_the_drivers_word_that_a_card_works() {
    need(&["nvcc"]);
    let project = Project::new().with_fake_gpu("NVIDIA L4", 89, 58);
    let output = project.cli(&["doctor"]);
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.code() == Some(1)
            && report.contains("broken  gpu        a test program exited"),
        "{report}"
    );
}
