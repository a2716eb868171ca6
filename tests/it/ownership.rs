//! Warpsmith deletes and overwrites only what it made, and keeps its state to its owner.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::git::commit_all;
use crate::support::{Project, run};

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_repository_that_lies_where_its_copy_would_go_survives() {
    let project = Project::new().flag("home", ".");
    project.page("corpora/team/wiki/a.md", "a", "", "");
    commit_all(&project.path("corpora/team"), "One");
    let draft = project.write("corpora/team/draft.txt", "uncommitted");

    let added = project.cli_text(&["corpus", "add", "team", "corpora/team"]);
    assert!(added.starts_with("team: 1 pages"), "{added}");
    project.page("corpora/team/wiki/b.md", "b", "", "");
    commit_all(&project.path("corpora/team"), "Two");
    project.cli_text(&["corpus", "update"]);
    project.cli_text(&["get-page", "b"]);
    project.cli_text(&["corpus", "remove", "team"]);
    assert_eq!(text(&draft), "uncommitted");
    assert!(project.path("corpora/team/.git/HEAD").is_file());
    assert_eq!(fs::read_dir(project.path("corpora")).unwrap().count(), 1);
}

#[test]
fn files_beside_a_copy_or_edited_in_it_survive() {
    let project = Project::new();
    project.page("source/wiki/a.md", "a", "", "");
    project.page("source/wiki/b.md", "b", "", "");
    commit_all(&project.path("source"), "One");
    let mine = ["team/notes/mine.txt", ".staging/mine.txt"]
        .map(|name| project.write(&format!("../home/corpora/{name}"), "mine"));
    let added = project.cli_json(&["corpus", "add", "team", "source"]);
    let copy = Path::new(added["corpora"][0]["path"].as_str().unwrap());
    fs::write(copy.join("wiki/a.md"), "edited").unwrap();

    assert!(
        project
            .cli_text(&["corpus", "remove", "team"])
            .contains("edited in")
    );
    assert_eq!(mine.map(|file| text(&file)), ["mine", "mine"]);
    assert_eq!(text(&copy.join("wiki/a.md")), "edited");
    assert!(!copy.join("wiki/b.md").exists());
}

#[test]
fn an_import_replaces_no_file() {
    let project = Project::new();
    project.write("demo/src/a.cu", "int a;\n");
    commit_all(&project.path("demo"), "Add a (#1)");
    let import =
        |name, into| project.cli(&["corpus", "import", name, "demo", "HEAD", "--into", into]);
    assert!(import("one", "first").status.success());
    let diff = glob::glob(project.path("first/**/review.diff").to_str().unwrap());
    let diff = diff.unwrap().next().unwrap().unwrap();
    let place = diff.strip_prefix(project.path("first")).unwrap();
    let mine = project.write(&format!("second/{}", place.display()), "mine");

    let refused = import("two", "second");
    assert_eq!(
        (refused.status.code(), text(&mine)),
        (Some(2), "mine".to_owned())
    );
    assert!(String::from_utf8_lossy(&refused.stderr).contains("never replaced"));

    let ledger = project.path("first/candidates/demo.yaml");
    let commented = format!("# my notes\n{}", text(&ledger));
    fs::write(&ledger, &commented).unwrap();
    project.write("demo/src/b.cu", "int b;\n");
    commit_all(&project.path("demo"), "Add b (#2)");
    assert!(import("one", "first").status.success());
    assert_eq!(text(&ledger.with_extension("yaml.edited")), commented);
}

#[test]
fn a_report_replaces_only_an_unedited_report() {
    let project = Project::new();
    let code = |output| project.cli(&["report", "--output", output]).status.code();
    let kernel = project.write("kernel.cu", "mine");
    assert_eq!(
        (code("kernel.cu"), text(&kernel)),
        (Some(2), "mine".to_owned())
    );

    assert_eq!([code("r.html"), code("r.html")], [Some(0), Some(0)]);
    let edited = text(&project.path("r.html")).replace("</body>", "My notes</body>");
    let report = project.write("r.html", &edited);
    assert_eq!((code("r.html"), text(&report)), (Some(2), edited));
}

#[test]
fn pruning_a_cache_steps_round_the_users_own_folders() {
    let project = Project::with_lanes(&[("a", "true", json!({}))]).limits("build_cache_bytes = 1");
    let mine = ["builds/mine", "jobs/tmp-mine", "bundled/tmp-mine"].map(|folder| {
        let file = project.write(&format!("../home/cache/{folder}/work.txt"), "mine");
        let long_ago = SystemTime::now() - Duration::from_secs(30 * 86_400);
        let folder = File::open(file.parent().unwrap()).unwrap();
        folder.set_modified(long_ago).unwrap();
        file
    });
    project.cli_text(&["compile-kernel", "a"]);
    project.cli_text(&["list-kernels", "--problem", "softmax_bf16"]);
    assert_eq!(mine.map(|file| text(&file)), ["mine"; 3]);
}

#[test]
fn state_is_private_whatever_the_umask_and_the_users_files_follow_it() {
    let project = Project::with_lanes(&[("a", "true", json!({}))]);
    for arguments in [
        "compile-kernel a",
        "query ilp",
        "history",
        "report --output out/r.html",
    ] {
        let own = project.command();
        let script = format!("umask 002; exec \"$@\" {arguments}");
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &script, "sh"])
            .arg(own.get_program())
            .args(own.get_args());
        run(shell
            .current_dir(project.path(""))
            .env("WARPSMITH_HOME", project.path("../home")));
    }
    let state: Vec<_> = walkdir::WalkDir::new(project.path("../home"))
        .into_iter()
        .flatten()
        .collect();
    let open: Vec<_> = state
        .iter()
        .filter(|entry| mode(entry.path()) & 0o077 != 0)
        .collect();
    assert!(state.len() > 10 && open.is_empty(), "{open:?}");
    assert_eq!(
        ["out", "out/r.html"].map(|name| mode(&project.path(name))),
        [0o775, 0o664]
    );
}

#[test]
fn our_own_open_folder_is_tightened_and_one_shared_with_the_user_is_not() {
    for (is_shared, expected) in [(false, 0o700), (true, 0o755)] {
        let project = Project::new();
        project.cli_text(&["history"]);
        let [home, history] = ["../home", "../home/history.sqlite"].map(|name| project.path(name));
        if is_shared {
            project.write("../home/notes.txt", "");
        }
        fs::set_permissions(&home, Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(&history, Permissions::from_mode(0o644)).unwrap();
        project.cli_text(&["history"]);
        assert_eq!((mode(&home), mode(&history)), (expected, 0o600));
    }
}
