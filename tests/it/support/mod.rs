//! A scratch project for each test.

mod cases;
mod client;
pub mod git;
pub mod hanging;
pub mod http;
mod machine;
pub mod questions;
pub mod slurm;
pub mod soak;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use cases::Miss;
pub use client::Client;
pub use machine::{assert_asked_for, hipcc, need, nvcc};

/// A home and a workspace, under a path with spaces in it.
pub struct Project {
    folder: tempfile::TempDir,
    flags: Vec<String>,
    env: Vec<(&'static str, String)>,
    fake_uuid: Option<String>,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("warp smith ")
            .tempdir()
            .unwrap();
        std::fs::create_dir(folder.path().join("work")).unwrap();
        // The builds of the judge's library and of the lanes are most of a GPU test's time.
        if let Some(shared) = std::env::var_os("WARPSMITH_SHARED_CACHE") {
            std::fs::create_dir(folder.path().join("home")).unwrap();
            std::os::unix::fs::symlink(shared, folder.path().join("home/cache")).unwrap();
        }
        // No test may reach the network, whatever repository it names.
        let flags = vec!["--upstream-host=".to_owned()];
        Self {
            folder,
            flags,
            env: Vec::new(),
            fake_uuid: None,
        }
    }

    /// Each lane is a name, a script and further fields of its entry.
    pub fn with_lanes(lanes: &[(&str, &str, Value)]) -> Self {
        let project = Self::new().with_fake_gpu("NVIDIA A100-SXM4-80GB", 80, 108);
        let entries = lanes.iter().map(|(name, script, more)| {
            project.write(&format!("lanes/{name}.sh"), script);
            let mut entry = json!({
                "name": name,
                "source": format!("lanes/{name}.sh"),
                "compile_cmd": "cp {source} {build_dir}/{name}",
                "run_cmd": "UNIT=us sh {build_dir}/{name} 8 8 8 keep",
            });
            entry
                .as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            entry
        });
        let manifest = json!({"kernels": entries.collect::<Vec<_>>()});
        let path = project.write("a/b/registry.json", windows(&format!("{manifest:#}")));
        project.flag("registry", path)
    }

    pub fn with_env(mut self, name: &'static str, value: &str) -> Self {
        self.env.push((name, value.to_owned()));
        self
    }

    /// Hides whatever card the machine has.
    pub fn without_gpu(mut self) -> Self {
        self.env.push(("CUDA_VISIBLE_DEVICES", "-1".to_owned()));
        self
    }

    /// Attaches a stand-in driver that describes a card, with a UUID and so a lease of its own.
    pub fn with_fake_gpu(mut self, name: &str, capability: u32, sms: u32) -> Self {
        let uuid = format!("{:015x}", fastrand::u64(..1 << 60));
        let driver = self.path("../driver");
        std::fs::create_dir(&driver).unwrap();
        run(Command::new("cc")
            .args(["-shared", "-fPIC", "tests/data/fake_driver.c", "-o"])
            .arg(driver.join("libcuda.so.1"))
            .args([format!("-DNAME=\"{name}\""), format!("-DUUID=\"{uuid}\"")])
            .args([format!("-DCAPABILITY={capability}"), format!("-DSMS={sms}")]));
        self.env
            .push(("LD_LIBRARY_PATH", driver.display().to_string()));
        self.fake_uuid = Some(uuid);
        self
    }

    /// Puts a folder of the workspace ahead of the machine's programs.
    pub fn first_on_path(mut self, folder: &str) -> Self {
        let path = format!(
            "{}:{}",
            self.path(folder).display(),
            std::env::var("PATH").unwrap()
        );
        self.env.push(("PATH", path));
        self
    }

    /// Attaches a card that runs barrier-free kernels, PyTorch and Triton on the CPU.
    pub fn with_cpu_card(mut self) -> Self {
        let nvcc = nvcc();
        let card = std::path::absolute("tests/data/cpu_card").unwrap();
        let python = run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
        let store = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cpu-card");
        let words = [
            Path::new(python.trim()),
            Path::new("-I"),
            &card.join("nvcc.py"),
            &nvcc,
            &store,
        ];
        let command = shlex::try_join(words.map(|word| word.to_str().unwrap())).unwrap();
        let script = self.write(
            "../card/nvcc",
            format!("#!/bin/sh\nexec {command} \"$@\"\n"),
        );
        run(Command::new("chmod").arg("+x").arg(&script));
        // Every project needs the judge's library, which takes seconds to build.
        static LIBRARY: std::sync::Once = std::sync::Once::new();
        LIBRARY.call_once(|| {
            std::fs::create_dir_all(&store).unwrap();
            run(Command::new(&script)
                .args([
                    "-shared",
                    "-DWARPSMITH_NO_MAIN",
                    "kernels/harness/judge/judge.cu",
                    "-o",
                ])
                .arg(store.join(std::process::id().to_string())));
        });
        self = self.flag("allow-read", store);
        self.env.push(("PYTHONPATH", card.display().to_string()));
        let prefixes = run(Command::new(python.trim()).args([
            "-c",
            "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')",
        ]));
        let project = prefixes
            .lines()
            .fold(self, |project, prefix| project.flag("allow-read", prefix));
        let project = project.flag("nvcc", script).flag("allow-read", card);
        project
            .with_fake_gpu("NVIDIA H100 80GB HBM3", 90, 132)
            .limits("spare_pythons = 0")
            .flag_only("no-cupti")
    }

    pub fn flag_only(mut self, name: &str) -> Self {
        self.flags.push(format!("--{name}"));
        self
    }

    pub fn flag(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.flags
            .push(format!("--{name}={}", value.as_ref().display()));
        self
    }

    pub fn limits(self, toml: &str) -> Self {
        self.config(&format!("[limits]\n{toml}"))
    }

    pub fn config(self, toml: &str) -> Self {
        self.write("../home/config.toml", toml);
        self
    }

    /// A path relative to the workspace.
    pub fn path(&self, relative: &str) -> PathBuf {
        match relative.strip_prefix("../") {
            Some(outside) => self.folder.path().join(outside),
            None => self.folder.path().join("work").join(relative),
        }
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self) -> Command {
        let mut command = client::program();
        command.current_dir(self.path("")).args(&self.flags);
        command
            .env("WARPSMITH_HOME", self.path("../home"))
            .envs(self.env.clone());
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().unwrap()
    }

    /// The JSON that a command prints, whatever its exit code.
    #[track_caller]
    pub fn cli_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(&self.cli(&[arguments, &["--json"]].concat()).stdout).unwrap()
    }

    /// What a command that must succeed prints.
    pub fn cli_text(&self, arguments: &[&str]) -> String {
        run(self.command().args(arguments))
    }

    /// Mounts the folder of this name.
    pub fn mounting(self, name: &str) -> Self {
        self.flag("corpus", format!("{name}={name}"))
    }

    /// Writes a page; `front` is the rest of its front matter.
    pub fn page(&self, relative: &str, id: &str, front: &str, body: &str) -> PathBuf {
        self.write(relative, format!("---\nid: {id}\n{front}\n---\n{body}\n"))
    }

    /// Writes a pull request's page and bundle, as kernel-pilot lays them out.
    pub fn pull_request(&self, corpus: &str, repo: &str, number: u32, title: &str, diff: &str) {
        let name = repo.rsplit('/').next().unwrap();
        let bundle = format!("evidence/pull-bundles/{name}/gh-{number}");
        let front = format!(
            "repo: {repo}\npr: {number}\ntitle: '{title}'\nurl: https://git.example/{repo}/pull/{number}\nmerge_sha: 1649e236\nartifact_dir: {bundle}"
        );
        self.page(
            &format!("{corpus}/sources/prs/{name}/PR-{number}.md"),
            &format!("pr-{name}-{number}"),
            &front,
            "## Summary",
        );
        self.write(&format!("{corpus}/{bundle}/review.diff"), diff);
        self.write(
            &format!("{corpus}/{bundle}/ORIGIN.yaml"),
            "schema_version: 1",
        );
    }

    pub fn lanes(&self) -> Vec<Value> {
        serde_json::from_value(self.serve().json("list_kernels", json!({}))["lanes"].take())
            .unwrap()
    }

    pub fn serve(&self) -> Client {
        Client::connect(self.command())
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if let Some(uuid) = &self.fake_uuid {
            let hex: String = uuid.bytes().map(|byte| format!("{byte:02x}")).collect();
            for path in glob::glob(&format!("/tmp/warpsmith-gpu{hex}*"))
                .unwrap()
                .flatten()
            {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
    }
}

pub fn definition(problem: &str) -> Value {
    let json = std::fs::read_to_string(format!("kernels/problems/{problem}/definition.json"));
    serde_json::from_str(&json.unwrap()).unwrap()
}

/// Odd shapes that reach the paths which a problem's own workloads miss: each split of K, wide clusters, several long
/// rows, rows too long for a cluster, a very short side.
pub fn ragged_shapes(problem: &str) -> &'static [&'static str] {
    match problem.split('_').next().unwrap() {
        _ if problem == "gemm_grouped_bf16_nt" => &[
            "1x1x1x1",
            "3x129x67x35",
            "200x90x264x520",
            "9x3001x1160x328",
        ],
        _ if problem == "gemm_w4a16_nt" => &[
            "1x1x128",
            "1x1031x5248",
            "13x4099x1152",
            "7x130x20096",
            "131x515x640",
            "37x1034x2816",
            "3x70x20480",
        ],
        "attention" => &[
            "1x1x1x1x128",
            "2x65x4x4x64",
            "1x1301x6x3x128",
            "9x385x21x3x64",
        ],
        "rope" => &["1x16x16", "259x2960x80", "301x192x64"],
        "paged" => &["1x1x1x1", "1x9001x8x1", "5x777x12x4", "150x40x34x2"],
        "topk" => &[
            "1x1x1",
            "301x33x5",
            "67x4099x700",
            "5x100003x64",
            "2x1048583x1",
        ],
        _ if problem == "rmsnorm_backward_bf16" => {
            &["2x9", "301x33", "67x4099", "9x32768", "2x300007"]
        }
        "gemm" => &[
            "1x1x1",
            "129x67x35",
            "130x272x4112",
            "1100x2600x208",
            "816x2232x1992",
            "1400x3080x2056",
            "200x136x20000",
            "16x4096x4096",
        ],
        _ if problem == "scan_segmented_i32" => &["1", "37", "1000003"],
        _ => &[
            "1x1",
            "301x33",
            "67x4099",
            "9x32768",
            "5x100003",
            "2x1048583",
        ],
    }
}

/// A diff that adds the lines to one file.
pub fn adding(file: &str, lines: &[&str]) -> String {
    let added: String = lines.iter().map(|line| format!("+{line}\n")).collect();
    format!(
        "diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -1,0 +1,{} @@ void f()\n{added}",
        lines.len()
    )
}

/// The same text as Windows tools save it.
pub fn windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// One field of each object in a list, as text.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| plain(&item[field]))
        .collect()
}

/// Runs a program that must succeed, and returns its output.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The deadline only turns a hang into a failure; it is no measure of speed.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
