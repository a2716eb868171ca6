//! SIGKILL at random points: the next start works, and has all that was reported.
//!
//! The seed fixes each kill's share of the work's duration. Set `WARPSMITH_SEED` to try others.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::git::{Host, commit_all, git};
use crate::support::{Client, Project, column};

type Moment<'a> = Option<&'a mut dyn FnMut() -> bool>;

/// Lets the first round finish, to learn how long one takes, and kills the later ones part way.
struct Killer {
    random: fastrand::Rng,
    window: Option<Duration>,
    /// How many more kills must land before the work is reported.
    wanted: usize,
    round: usize,
}

impl Killer {
    fn new(wanted: usize) -> Self {
        let seed = std::env::var("WARPSMITH_SEED").map_or(1, |seed| seed.parse().unwrap());
        Self {
            random: fastrand::Rng::with_seed(seed),
            window: None,
            wanted,
            round: 0,
        }
    }

    fn next_round(&mut self) -> Option<usize> {
        self.round += 1;
        (self.wanted > 0).then_some(self.round)
    }

    /// False in the round that is left to finish. Chance seldom hits a short `moment`, so every
    /// other round waits for it.
    fn wait(&mut self, moment: Moment) -> bool {
        let Some(window) = self.window else {
            return false;
        };
        let (since, delay) = (Instant::now(), window.mul_f64(self.random.f64()));
        match moment.filter(|_| self.round % 2 == 1) {
            Some(has_come) => while !has_come() && since.elapsed() < window {},
            None => std::thread::sleep(delay),
        }
        println!("round {}: killed after {:?}", self.round, since.elapsed());
        true
    }

    fn record(&mut self, started: Instant, finished: bool) {
        match finished {
            true => self.window = Some(started.elapsed()),
            false => self.wanted -= 1,
        }
    }

    /// The reply, if the server gave it before it died.
    fn call(&mut self, project: &Project, tool: &str, arguments: Value) -> Option<Value> {
        self.calls(project.serve(), tool, vec![arguments], None)
            .pop()
    }

    /// The replies that were given.
    fn calls(
        &mut self,
        mut client: Client,
        tool: &str,
        calls: Vec<Value>,
        moment: Moment,
    ) -> Vec<Value> {
        let (started, count) = (Instant::now(), calls.len());
        for mut arguments in calls {
            arguments["format"] = "json".into();
            client.send("tools/call", json!({"name": tool, "arguments": arguments}));
        }
        let replies = if self.wait(moment) {
            client.kill()
        } else {
            (0..count).map(|_| client.read()).collect()
        };
        self.record(started, replies.len() == count);
        let served = |mut reply: Value| {
            assert_eq!(reply["result"]["isError"], false, "{reply}");
            reply["result"]["structuredContent"].take()
        };
        replies.into_iter().map(served).collect()
    }

    /// Whether the command finished.
    fn run(&mut self, project: &Project, arguments: &[&str], moment: Moment) -> bool {
        let (started, mut command) = (Instant::now(), project.command());
        let command = command.args(arguments).stdout(Stdio::null());
        let mut child = command.spawn().unwrap();
        if self.wait(moment) {
            child.kill().unwrap();
        }
        let code = child.wait().unwrap().code();
        assert!(code.is_none_or(|code| code == 0), "exit code {code:?}");
        self.record(started, code.is_some());
        code.is_some()
    }
}

const FILES: usize = 60;

/// Commits pages that all name the round, and are otherwise too random to pack well.
fn commit_round(project: &Project, round: usize) -> String {
    let mut random = fastrand::Rng::with_seed(round as u64);
    for at in 0..FILES {
        let noise: String = (0..1500).map(|_| random.alphanumeric()).collect();
        let (path, title) = (format!("host/r/wiki/{at}.md"), format!("title: r{round}"));
        project.page(&path, &format!("p{at}"), &title, &format!("zebra\n{noise}"));
    }
    commit_all(&project.path("host/r"), "Round")
}

#[test]
fn a_killed_clone_leaves_a_whole_commit_even_with_the_host_gone() {
    let project = Project::new().flag("upstream-index", "index.json");
    let host = Host::serve(project.path("host"));
    let repo = json!({"id": "r", "url": format!("{}/r", host.url)});
    project.write("index.json", json!({"frameworks": [repo]}).to_string());
    let grep = |update| json!({"repo": "r", "pattern": "title:", "update": update, "limit": FILES});
    let (mut killer, mut titles) = (Killer::new(8), BTreeMap::new());
    while let Some(round) = killer.next_round() {
        let head = commit_round(&project, round);
        titles.insert(head.clone(), format!("title: r{round}"));
        // Every other kill is of a first clone.
        let is_first = round % 2 == 0;
        if is_first {
            std::fs::remove_dir_all(project.path("../home/cache/upstream")).unwrap();
        }
        if killer.call(&project, "grep_upstream", grep(true)).is_some() {
            titles.retain(|commit, _| *commit == head);
        }

        let mut client = project.serve();
        for update in [is_first, true] {
            host.down.store(!update, SeqCst);
            let found = client.json("grep_upstream", grep(update));
            let commit = found["hits"][0]["commit"].as_str().unwrap();
            assert_eq!(column(&found["hits"], "text"), [&*titles[commit]; FILES]);
            assert!(!update || commit == head);
        }
        titles.retain(|commit, _| *commit == head);
    }

    // The moment between an update's two renames is too short to hit by chance.
    let clones = project.path("../home/cache/upstream").read_dir().unwrap();
    let home = clones.flatten().next().unwrap().path();
    std::fs::rename(home.join("clone.git"), home.join("old.git")).unwrap();
    host.down.store(true, SeqCst);
    let found = project.serve().json("grep_upstream", grep(false));
    assert_eq!(found["total"], FILES);
}

#[test]
fn a_killed_corpus_update_leaves_pages_and_citations_of_one_commit() {
    let project = Project::new();
    let host = Host::serve(project.path("host"));
    let mut commits = BTreeMap::from([("r0".to_owned(), commit_round(&project, 0))]);
    project.cli_text(&["corpus", "add", "team", &format!("{}/r", host.url)]);
    let mut killer = Killer::new(8);
    while let Some(round) = killer.next_round() {
        let head = commit_round(&project, round);
        let (staging, mut seen) = (project.path("../home/corpora/.staging"), false);
        let mut just_renamed = || std::mem::replace(&mut seen, staging.exists()) && !seen;
        if killer.run(&project, &["corpus", "update"], Some(&mut just_renamed)) {
            commits.clear();
        }
        commits.insert(format!("r{round}"), head);
        let found = project.cli_json(&["query", "zebra", "--corpus=team", "--limit=10"]);
        assert_eq!(found["total"], FILES, "{found}");
        let title = found["hits"][0]["title"].as_str().unwrap();
        assert_eq!(column(&found["hits"], "title"), [title; 10]);
        let citation = found["hits"][0]["citation"].as_str().unwrap();
        assert!(citation.ends_with(&commits[title]), "{title}: {citation}");
    }
    project.cli_text(&["corpus", "update"]);
    let copies = project.path("../home/corpora/team").read_dir().unwrap();
    assert_eq!(copies.count(), 1);
}

#[test]
fn a_killed_import_is_finished_by_the_next() {
    let (project, mut killer) = (Project::new(), Killer::new(10));
    let (host, repository) = (Host::serve(project.path("host")), project.path("host/r"));
    let url = format!("{}/r", host.url);
    let import = ["corpus", "import", "work", &url, "HEAD"];
    while let Some(round) = killer.next_round() {
        project.write("host/r/k.cu", format!("// round {round}\n"));
        commit_all(&repository, "Change");
        // git locks each ref that it moves.
        for at in 0..12 {
            git(&repository, &["branch", "-f", &format!("b{at}")]);
        }
        let clones = project.path("../home/cache/upstream").read_dir();
        let clone = clones.into_iter().flatten().flatten().next();
        let refs = clone.map(|clone| clone.path().join("history.git/refs"));
        let mut ref_is_locked = || {
            let mut files = refs.iter().flat_map(walkdir::WalkDir::new).flatten();
            files.any(|file| file.path().extension().is_some_and(|end| end == "lock"))
        };
        match (round, &refs) {
            // A busy machine may never be caught at that moment, so one round leaves a lock itself.
            (2, Some(refs)) => std::fs::write(refs.join("heads/upstream.lock"), "").unwrap(),
            _ => drop(killer.run(&project, &import, Some(&mut ref_is_locked))),
        }
        let again = project.cli_json(&import);
        let count = |key: &str| again[key].as_u64().unwrap_or_else(|| panic!("{again}")) as usize;
        assert_eq!(count("added") + count("already_there"), round);
        assert!(count("added") <= 1);
    }
    let diffs = project.cli_json(&["search-pr-diffs", "round"]);
    assert_eq!(diffs["total"], killer.round - 1);
}

#[test]
fn a_killed_index_build_leaves_no_page_out() {
    const PAGES: usize = 200;
    let (project, mut killer) = (Project::new().mounting("big"), Killer::new(6));
    while let Some(round) = killer.next_round() {
        let word = format!("zebra{}", "x".repeat(round));
        for at in 0..PAGES {
            let folder = ["wiki", "sources/prs/r"][at % 2];
            let body = format!("{word} {}", format!("filler{at} ").repeat(50));
            project.page(
                &format!("big/{folder}/{at}.md"),
                &format!("p{at}"),
                "",
                &body,
            );
        }
        let query = json!({"query": format!(r"\b{word}\b"), "regex": true, "corpus": "big"});
        killer.call(&project, "query", query.clone());
        let mut client = project.serve();
        assert_eq!(client.json("query", query)["total"], PAGES);
        let indexed = client.json("query", json!({"query": word, "corpus": "big"}));
        assert_eq!(indexed["total"], PAGES);
    }
}

#[test]
fn a_killed_compile_is_never_taken_for_a_finished_one() {
    let slow = json!({"compile_cmd": "sh {source} {build_dir}/{name}"});
    let project = Project::with_lanes(&[("slow", "", slow)]);
    let lane = || json!({"name": "slow"});
    let mut killer = Killer::new(8);
    while let Some(round) = killer.next_round() {
        let lines: Vec<String> = (0..20).map(|at| format!("line{at}={round}")).collect();
        let step = |line| format!("echo 'echo {line}' >> \"$1\"; sleep 0.003\n");
        project.write("lanes/slow.sh", lines.iter().map(step).collect::<String>());
        let reported = killer.call(&project, "compile_kernel", lane());

        let mut client = project.serve();
        let again = client.json("compile_kernel", lane());
        assert!(again["ok"] == true && (reported.is_none() || again["cached"] == true));
        let run = client.json("run_kernel", lane());
        assert_eq!(run["output"].as_str().unwrap().trim(), lines.join("\n"));
    }
}

#[test]
fn a_kill_during_history_writes_loses_no_reported_run_and_reuses_no_id() {
    // A compiler that refuses everything at once, so that the server's time goes to the history.
    const NVCC: &str = "#!/bin/sh\ncase $1 in\n--version) echo 'release 13.0, V13.0.0';;\n\
        --list-gpu-code) echo sm_80 sm_90;;\n--dryrun) ;;\n*) echo 'k.cu(1): error: no'; exit 1;;\nesac\n";
    let project = Project::new().without_gpu();
    let nvcc = project.write("cuda/bin/nvcc", NVCC);
    std::fs::set_permissions(&nvcc, PermissionsExt::from_mode(0o755)).unwrap();
    let project = project.flag("nvcc", nvcc);
    let journal = project.path("../home/history.sqlite-journal");
    let (mut killer, mut reported) = (Killer::new(8), BTreeMap::new());
    while let Some(round) = killer.next_round() {
        let call = |at| json!({"problem": "scan_sum_f32", "source": format!("// {round} {at}")});
        let calls = (0..6).map(call).collect();
        // A write that is under way, with up to two before it.
        let (mut begun, mut seen) = (0, false);
        let mut in_a_write = || {
            begun += usize::from(!std::mem::replace(&mut seen, journal.exists()) && seen);
            begun > round % 3
        };
        let moment: Moment = Some(&mut in_a_write);
        for reply in killer.calls(project.serve(), "evaluate_kernel", calls, moment) {
            let id = reply["run_id"].as_str().unwrap().to_owned();
            assert_eq!(reported.insert(id, round), None);
        }

        let mut client = project.serve();
        let listed = client.json("history", json!({"limit": 100}));
        assert!(listed["total"].as_u64().unwrap() >= reported.len() as u64);
        for (id, round) in &reported {
            let run = client.json("history", json!({"run_id": id}));
            let source = run["source"].as_str().unwrap();
            assert!(source.starts_with(&format!("// {round} ")), "{run}");
            assert_eq!(run["result"]["verdict"], "compile_error");
        }
    }
    let database = rusqlite::Connection::open(project.path("../home/history.sqlite")).unwrap();
    let check = database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert_eq!(check.unwrap(), "ok");
}
