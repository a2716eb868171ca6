//! The sandbox and the caps, with real CPU processes.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::{Project, need, run};

/// Landlock's versions: those of Linux 5.13, 5.19, 6.2, 6.7, 6.10 and 6.12.
const LEVELS: [&str; 6] = ["1", "2", "3", "4", "5", "6"];
const LEVEL: &str = "WARPSMITH_LANDLOCK_ABI";

/// What the probe was told had worked, and `changed_mode` if its `chmod` had an effect.
fn abilities(project: Project) -> (Vec<String>, Value) {
    let outside = project.write("../outside", "secret");
    fs::set_permissions(&outside, Permissions::from_mode(0o600)).unwrap();
    let inside = project.write("inside", "text");
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _unix = UnixListener::bind(project.path("socket")).unwrap();
    let mut client = project.serve();
    let arguments = json!([
        outside,
        inside,
        tcp.local_addr().unwrap().port(),
        project.path("socket"),
        client.server.id()
    ]);
    let mut reply = client.json("run_kernel", json!({"name": "probe", "args": arguments}));
    let metrics = reply["metrics"].as_object().unwrap();
    assert_eq!(metrics.len(), 22, "{reply}");
    let worked = metrics.iter().filter(|(_, worked)| **worked == true);
    let mut worked: Vec<_> = worked.map(|(name, _)| name.clone()).collect();
    if fs::metadata(&outside).unwrap().permissions().mode() & 0o777 != 0o600 {
        worked.push("changed_mode".to_owned());
    }
    (worked, reply["sandbox_gaps"].take())
}

fn with_probe() -> Project {
    let build = json!({"compile_cmd": "cc -x c {source} -o {build_dir}/probe", "run_cmd": "{build_dir}/probe"});
    Project::with_lanes(&[("probe", include_str!("../data/sandbox_probe.c"), build)])
}

#[test]
#[ignore = "needs Landlock"]
fn a_program_can_read_the_workspace_and_write_its_scratch_and_no_more() {
    need(&["sandbox"]);
    for level in LEVELS {
        let (mut worked, gaps) = abilities(with_probe().with_env(LEVEL, level));
        assert_eq!(
            worked.pop_if(|last| last == "move_in_scratch").is_some(),
            level != "1"
        );
        let own = [
            "chmod_outside",
            "read_workspace",
            "write_scratch",
            "signal_child",
        ];
        assert_eq!(
            (worked, gaps),
            (own.map(str::to_owned).into(), json!([])),
            "level {level}"
        );
    }
}

#[test]
#[ignore = "needs PyTorch and Landlock"]
fn triton_fills_its_cache_where_no_file_can_move_and_the_users_own_site_file_still_runs() {
    need(&["python", "sandbox"]);
    let project = Project::new().with_env(LEVEL, "1");
    let own = project.write("../site/sitecustomize.py", "print('site=true')");
    let project = project.with_env("PYTHONPATH", own.parent().unwrap().to_str().unwrap());
    let source = "from triton.runtime.cache import get_cache_manager\n\
        import os\nclass Holder: rename = os.rename\n\
        open('a', 'w').close()\nHolder().rename('a', 'b')\n\
        print('kept=' + open(get_cache_manager('ab').put('it', 'a.txt')).read())";
    let reply = project
        .serve()
        .json("run_kernel", json!({"source": source}));
    assert_eq!(
        reply["metrics"],
        json!({"site": true, "kept": "it"}),
        "{reply}"
    );
}

#[test]
#[ignore = "needs Landlock"]
fn other_machines_are_served_from_landlocks_first_version_on() {
    need(&["sandbox"]);
    // An address that no machine has, so that nothing listens.
    for (level, refusal) in [("0", "files are not confined"), ("1", "cannot listen")] {
        let output = Project::new()
            .with_env(LEVEL, level)
            .cli(&["serve", "--http", "192.0.2.1:0"]);
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(refusal),
            "{output:?}"
        );
    }
}

#[test]
fn without_the_sandbox_the_same_probe_gets_through_and_the_reply_says_so() {
    let project = with_probe();
    project.write("../home/config.toml", "no_sandbox = true");
    let report = run(project.command().args(["doctor", "--no-run"]));
    assert!(report.contains("missing sandbox    the operator has turned the sandbox off"));
    let (worked, gaps) = abilities(project);
    assert_eq!(
        (worked.len(), gaps),
        (22, json!(["the operator has turned the sandbox off"]))
    );
}

#[test]
fn each_cap_stops_a_program_and_is_named() {
    let project = Project::with_lanes(&[
        (
            "memory",
            "head -c 200000000 /dev/zero | tail -c 200000000 | sleep 600",
            json!({}),
        ),
        (
            "processes",
            "for i in $(seq 20); do sleep 600 & done; wait",
            json!({}),
        ),
        (
            "one_file",
            "exec head -c 3000000 /dev/zero > \"$TMPDIR/a\"",
            json!({}),
        ),
        (
            "many_files",
            "for i in 1 2 3 4; do head -c 900000 /dev/zero > \"$TMPDIR/$i\"; done; sleep 600",
            json!({}),
        ),
    ]);
    let project =
        project.limits("memory_bytes = 50_000_000\nprocesses = 10\nscratch_bytes = 1_000_000");
    let mut client = project.serve();
    for (lane, limit) in [
        ("memory", "memory_bytes"),
        ("processes", "processes"),
        ("one_file", "scratch_bytes"),
        ("many_files", "scratch_bytes"),
    ] {
        let reason = client.json("run_kernel", json!({"name": lane}))["reason"].to_string();
        assert!(
            reason.contains(&format!("(limits.{limit})")),
            "{lane}: {reason}"
        );
    }
}

#[test]
#[ignore = "needs nvcc and Landlock"]
fn an_include_cannot_leak_a_file_that_the_operator_did_not_name() {
    need(&["nvcc", "sandbox"]);
    let project = Project::new().without_gpu();
    let secret = project.write("../private/key.h", "#error hunter2\n");
    std::os::unix::fs::symlink(&secret, project.path("link.h")).unwrap();
    let compile = |project: &Project, header: &str| {
        let request = json!({"source": format!("#include \"{header}\""), "include_dirs": ["."]});
        project.serve().json("compile_kernel", request).to_string()
    };
    for header in [secret.to_str().unwrap(), "link.h"] {
        let reply = compile(&project, header);
        assert!(
            !reply.contains("hunter2") && reply.contains("the sandbox reads only"),
            "{reply}"
        );
    }
    assert!(
        compile(&project.flag("include", secret.parent().unwrap()), "key.h").contains("hunter2")
    );
}

#[test]
#[ignore = "needs nvcc"]
fn a_users_own_program_runs_and_a_crash_costs_one_call() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    let source = "#include <cstdio>\n#include <cstdlib>\nint main(int n, char** v) { if (n < 2) abort(); printf(\"got=%s\\n\", v[1]); }";
    let mut client = project.serve();
    let crashed = client.json("run_kernel", json!({"source": source}));
    assert_eq!(
        json!([crashed["ok"], crashed["reason"]]),
        json!([false, "aborted (SIGABRT)"])
    );
    let ran = client.json("run_kernel", json!({"source": source, "args": ["7"]}));
    assert_eq!(
        json!([ran["ok"], ran["metrics"]["got"], ran["unchecked"]]),
        json!([true, 7, true])
    );
}

/// A profiler's policy, given straight to a worker, so that no profiler need be installed.
#[cfg(target_os = "linux")]
mod profiler {
    use std::io::{BufRead, BufReader};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;
    use std::process::{Command, Stdio};

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    use super::*;

    /// Prints the name of each thing that works. Usage: probe FOLDER OUTSIDE_PATH OUTSIDE_NAME
    const PROBE: &str = r#"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// A leading @ marks an abstract name.
static int attach(int s, const char* name, int listening) {
  struct sockaddr_un a = {AF_UNIX};
  strncpy(a.sun_path, name, sizeof a.sun_path - 1);
  if (*name == '@') a.sun_path[0] = 0;
  socklen_t length = *name == '@' ? sizeof a.sun_family + strlen(name) : sizeof a;
  return listening ? bind(s, (void*)&a, length) || listen(s, 8) : connect(s, (void*)&a, length);
}

static void reach(const char* what, const char* name) {
  int s = socket(AF_UNIX, SOCK_STREAM, 0);
  if (attach(s, name, 0) == 0 && write(s, "x", 1) == 1) printf("%s ", what);
}

static void own(const char* what, const char* name) {
  if (attach(socket(AF_UNIX, SOCK_STREAM, 0), name, 1)) exit(2);
  reach(what, name);
}

static void* in_thread(void* unused) {
  own("thread", "relative");
  return unused;
}

int main(int argc, char** argv) {
  char text[4096];
  snprintf(text, sizeof text, "%s/s", getenv("TMPDIR"));
  own("scratch", text);
  snprintf(text, sizeof text, "%s/s", argv[1]);
  own("writable", text);
  snprintf(text, sizeof text, "%s-own", argv[3]);
  own("abstract", text);
  pthread_t thread;
  if (pthread_create(&thread, 0, in_thread, 0) || pthread_join(thread, 0)) return 2;

  if (symlink(argv[2], "soft")) return 2;
  reach("outside_path", argv[2]);
  reach("outside_dots", "../../outside");
  reach("outside_symlink", "soft");
  if (link(argv[2], "hard") == 0) reach("outside_link", "hard");
  reach("outside_abstract", argv[3]);
  snprintf(text, sizeof text, "/proc/%d/mem", getppid());
  if (open(text, O_RDWR) >= 0) printf("parent_memory ");
}
"#;
    const OWN: &str = "scratch writable abstract thread";
    const BY_PATH: &str = "outside_path outside_dots outside_symlink";

    fn outcome(project: &Project, words: Value, sandbox: Value, level: &str) -> Value {
        let command = json!({
            "label": "", "words": words, "env": {LEVEL: level}, "timeout": {"secs": 60, "nanos": 0},
            "sandbox": sandbox, "output_bytes": 4096, "only_if_idle": false,
        });
        project.write("job/command.json", command.to_string());
        let mut worker = project.command();
        worker.arg("worker").arg(project.path("job"));
        let mut worker = (worker.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
        let mut lines = BufReader::new(worker.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("done")));
        let result = fs::read(project.path("job/result.json")).unwrap();
        // This closes its stdin, on which it waits for another command.
        assert!(worker.wait().unwrap().success());
        serde_json::from_slice::<Value>(&result).unwrap()["Ok"].take()
    }

    fn script_outcome(script: &str, policy: Value) -> Value {
        outcome(
            &Project::new(),
            json!(["/bin/sh", "-c", script]),
            policy,
            "6",
        )
    }

    /// What the probe reaches, with these fields in its policy, or with no sandbox for null.
    fn reached(policy: Value) -> String {
        reached_at("6", policy)
    }

    fn reached_at(level: &str, mut policy: Value) -> String {
        let project = Project::new();
        let (probe, folder, outside) = ["probe", "folder", "outside"]
            .map(|p| project.path(p))
            .into();
        let source = project.write("probe.c", PROBE);
        run(Command::new("cc")
            .arg(source)
            .args(["-pthread", "-o"])
            .arg(&probe));
        fs::create_dir(&folder).unwrap();
        let name = format!("warpsmith-test-{}", fastrand::u64(..));
        let _by_path = UnixListener::bind(&outside).unwrap();
        let _by_name =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        if policy.is_object() {
            policy["read"] = json!([project.path("")]);
            (policy["write"], policy["gpu"]) = (json!([folder]), json!(true));
        }
        let words = json!([probe, folder, outside, format!("@{name}")]);
        let outcome = outcome(&project, words, policy, level);
        assert_eq!(outcome["end"], json!({"Exited": 0}), "{outcome}");
        outcome["stdout"].as_str().unwrap().trim().to_owned()
    }

    #[test]
    #[ignore = "needs Landlock"]
    fn a_profiled_job_connects_to_its_own_sockets_and_no_others() {
        need(&["sandbox"]);
        for level in LEVELS {
            assert_eq!(
                reached_at(level, json!({"profiler": true})),
                OWN,
                "level {level}; the broker needs pidfd_getfd and ptrace_scope < 2"
            );
            assert_eq!(reached_at(level, json!({})), "");
        }
        let (free, all) = (
            reached(Value::Null),
            format!("{OWN} {BY_PATH} outside_link outside_abstract"),
        );
        assert!(free.starts_with(&all), "{free}");
    }

    #[test]
    #[ignore = "needs Landlock"]
    fn where_a_container_rules_out_the_broker_a_job_connects_only_by_leave() {
        need(&["sandbox"]);
        let contained = std::thread::spawn(|| {
            let filter = SeccompFilter::new(
                [(libc::SYS_pidfd_getfd, Vec::new())].into(),
                SeccompAction::Allow,
                SeccompAction::Errno(libc::EPERM as u32),
                std::env::consts::ARCH.try_into().unwrap(),
            );
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            let project = Project::with_lanes(&[("app", "", json!({}))]);
            let doctor = project.cli(&["doctor", "--no-run"]).stdout;
            project.write("bin/compute-sanitizer", "#!/bin/sh\necho ran\n");
            run(Command::new("chmod")
                .arg("+x")
                .arg(project.path("bin/compute-sanitizer")));
            let request = json!({"name": "app", "mode": "memcheck"});
            let project = project.first_on_path("bin");
            let reply = project.serve().text("profile_kernel", request);
            assert!(
                reply.starts_with("memcheck is unavailable") && reply.contains("--allow-sockets"),
                "{reply}"
            );
            let allowed = json!({"profiler": true, "any_socket": true});
            (reached(json!({"profiler": true})), reached(allowed), doctor)
        });
        let (by_default, by_leave, doctor) = contained.join().unwrap();
        assert_eq!(
            (by_default, by_leave),
            (String::new(), format!("{OWN} {BY_PATH}"))
        );
        assert!(String::from_utf8_lossy(&doctor).contains("--allow-sockets"));
    }

    #[test]
    #[ignore = "needs Landlock, and a user who may mount"]
    fn only_ncu_keeps_the_right_to_administer_and_cannot_use_it_on_the_system() {
        need(&["sandbox"]);
        // Bit 21 is CAP_SYS_ADMIN.
        let script = "echo $((0x$(sed -n 's/^CapEff:\\t//p' /proc/$$/status) >> 21 & 1)); unshare --uts true || echo refused";
        assert_eq!(run(Command::new("sh").args(["-c", script])), "1\n");
        for (counters, said) in [("as_admin", "1\nrefused\n"), ("if_safe", "0\nrefused\n")] {
            let policy = json!({"gpu": true, "profiler": true, "counters": counters});
            let outcome = script_outcome(script, policy);
            assert_eq!(outcome["stdout"], said, "{outcome}");
        }
    }

    #[test]
    #[ignore = "needs Landlock, and a user who may mount"]
    fn only_ncu_keeps_the_right_and_only_by_the_operators_leave() {
        need(&["sandbox"]);
        // As in Docker with --cap-add SYS_ADMIN. The set is the thread's own, and children inherit it.
        let contained = std::thread::spawn(|| {
            rustix::thread::remove_capability_from_bounding_set(
                rustix::thread::CapabilitySet::PERFMON,
            )
            .unwrap();
            [false, true].map(|is_allowed| {
                let project = Project::with_lanes(&[("app", "", json!({}))]).first_on_path("bin");
                let says = "#!/bin/sh\necho \"==ERROR== admin $((0x$(sed -n 's/^CapEff:\\t//p' /proc/$$/status) >> 21 & 1))\"\nexit 1";
                run(Command::new("chmod").arg("+x").arg(project.write("bin/ncu", says)));
                let project = project.config(&format!("allow_admin = {is_allowed}"));
                let reply = project.serve().json("profile_kernel", json!({"name": "app"}));
                json!([reply["reason"], reply["sandbox_gaps"].as_array().unwrap().len()])
            })
        });
        let said = |bit: u8| json!([format!("ncu cannot profile here: admin {bit}"), bit]);
        assert_eq!(contained.join().unwrap(), [said(0), said(1)]);
    }

    #[test]
    #[ignore = "needs Landlock, and a user who may mount"]
    fn only_ncu_keeps_the_right_to_monitor_and_cannot_read_other_environments() {
        need(&["sandbox"]);
        let mut other = Command::new("sleep")
            .arg("600")
            .env("KEY", "quokka")
            .spawn()
            .unwrap();
        // Bit 38 is CAP_PERFMON.
        let script = format!(
            "echo $((0x$(sed -n 's/^CapEff:\\t//p' /proc/$$/status) >> 38 & 1)); \
             cat /proc/{id}/environ /proc/{id}/task/{id}/environ | grep -ac quokka; grep -c MemTotal /proc/meminfo",
            id = other.id()
        );
        let unconfined = run(Command::new("sh").args(["-c", &script]));
        let confined = |counters: &str| {
            let policy = json!({"gpu": true, "profiler": true, "counters": counters});
            script_outcome(&script, policy)["stdout"].take()
        };
        let said = ["unused", "if_safe", "as_admin"].map(confined);
        // As in Docker with --cap-add PERFMON, where nothing can be mounted.
        let contained = std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                let mounting = rustix::thread::CapabilitySet::SYS_ADMIN;
                rustix::thread::remove_capability_from_bounding_set(mounting).unwrap();
                let policy = json!({"gpu": true, "counters": "if_safe"});
                script_outcome(&script, policy)["stdout"].take()
            });
            thread.join().unwrap()
        });
        other.kill().unwrap();
        other.wait().unwrap();
        assert_eq!(unconfined, "1\n1\n1\n");
        assert_eq!(said, ["0\n0\n1\n", "1\n0\n1\n", "1\n0\n1\n"]);
        assert_eq!(contained, "0\n0\n1\n");
    }

    #[test]
    #[ignore = "needs Landlock"]
    fn a_profiled_program_names_its_threads_and_cannot_reach_the_kernels_settings() {
        need(&["sandbox"]);
        // Appending nothing opens a file for writing, and changes nothing.
        let script = "for file in $$/task/$$/comm sys/kernel/core_pattern sys/vm/swappiness; do true >> /proc/$file && echo ${file##*/}; done";
        let policy = json!({"gpu": true, "profiler": true});
        let outcome = script_outcome(script, policy);
        assert_eq!(outcome["stdout"], "comm\n", "{outcome}");
    }

    #[test]
    fn the_broker_ends_the_way_the_program_does() {
        for (script, end) in [
            ("(exit 9 &); /bin/sleep 600 & exit 7", json!({"Exited": 7})),
            ("kill -SEGV $$", json!({"Signalled": 11})),
            ("kill -PIPE $$", json!({"Signalled": 13})),
        ] {
            let policy = json!({"read": [], "write": [], "gpu": true, "profiler": true});
            let outcome = script_outcome(script, policy);
            assert_eq!(outcome["end"], end, "{outcome}");
        }
    }
}
