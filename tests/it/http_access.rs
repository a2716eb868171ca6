//! Who gets in over HTTP, and keeping the token from the code that the server runs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::support::http::{Client, ERAS, Era, Response, Server};
use crate::support::{Project, need};

const TOKEN: &str = "a-token-made-up-for-this-test";

fn list(client: &mut Client) -> Response {
    client.request("prompts/list", json!({}))
}

/// The exit code and message of a server that must not start.
#[track_caller]
fn refuses_to_start(project: &Project, flags: &[&str], code: i32, expected: &str) {
    let output = project.cli(&[&["serve"], flags].concat());
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && said.contains(expected),
        "{output:?}"
    );
}

/// Its lane prints the files that it is given, and its own environment.
fn with_reader() -> Project {
    let script = "for file; do tr -d '\\0' < \"$file\"; done\nenv\necho read=1";
    Project::with_lanes(&[("reads", script, json!({"run_cmd": "sh {build_dir}/reads"}))])
}

fn read_by_a_lane(server: &Server, file: &Path) -> String {
    let call = json!({"name": "reads", "args": [file]});
    let reply = server.client(Era::Newest, "a").json("run_kernel", call);
    assert_eq!(reply["metrics"]["read"], 1, "{reply}");
    reply.to_string()
}

#[test]
fn only_the_token_opens_the_door_and_its_file_is_private() {
    let project = Project::new();
    let server = Server::start(&project, &[]);
    let (file, token) = (project.path("../home/token"), &server.token);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!((token.len(), server.token_file.as_ref()), (64, Some(&file)));
    for era in ERAS {
        let mut client = server.client(era, "a");
        let wrong = [
            "Bearer".to_owned(),
            format!("Bearer {}", &token[1..]),
            format!("Bearer {token}0"),
            format!("Basic {token}"),
        ];
        for header in wrong.iter().map(|header| Some(&**header)).chain([None]) {
            client.set("Authorization", header);
            let response = list(&mut client);
            response.assert_refusal(401, "token");
            assert!(
                response
                    .header("www-authenticate")
                    .unwrap()
                    .starts_with("Bearer")
            );
        }
        client.set("Authorization", Some(&format!("bearer {token}")));
        assert_eq!(list(&mut client).status, 200);
    }
    assert_ne!(Server::start(&Project::new(), &[]).token, *token);

    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    refuses_to_start(&project, &["--http", "0"], 2, "is not yours alone");
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(project.write("token", TOKEN), &file).unwrap();
    refuses_to_start(&project, &["--http", "0"], 2, "is a symlink");
}

#[test]
fn host_and_origin_are_checked_even_without_a_token() {
    let project = Project::new();
    let flags = [
        "--no-token",
        "--allow-host=gpu.test",
        "--allow-origin=https://app.test",
    ];
    let server = Server::start(&project, &flags);
    let own = format!("http://{}", server.address);
    for era in ERAS {
        for (header, value, remedy) in [
            ("Host", "localhost:1", None),
            ("Host", "GPU.test:443", None),
            ("Host", "other.test", Some("--allow-host")),
            ("Host", "localhost.other.test", Some("--allow-host")),
            ("Origin", &own, None),
            ("Origin", "https://app.test", None),
            ("Origin", "https://app.test:8443", Some("--allow-origin")),
            ("Origin", "http://localhost:1", Some("--allow-origin")),
            ("Origin", "null", Some("--allow-origin")),
        ] {
            let mut client = server.client(era, "a");
            client.set("Authorization", None);
            client.set(header, Some(value));
            match remedy {
                Some(flag) => list(&mut client).assert_refusal(403, flag),
                None => assert_eq!(list(&mut client).status, 200, "{value}"),
            }
        }
    }
}

#[test]
fn unsafe_or_malformed_settings_stop_the_server_from_starting() {
    let project = Project::new();
    let server = Server::start(&project, &[]);
    for (flags, code, expected) in [
        (
            &["--http=0.0.0.0:0", "--no-token"][..],
            2,
            "on loopback alone",
        ),
        (
            &["--http=0.0.0.0:0", "--no-sandbox"],
            3,
            "needs a working sandbox",
        ),
        (&["--http=port"], 2, "give PORT, :PORT or HOST:PORT"),
        (&["--http=0", "--allow-host=*"], 2, "--allow-host `*`"),
        (
            &["--http=0", "--allow-origin=app.test"],
            2,
            "give http://HOST",
        ),
        (&["--no-token"], 2, "--http"),
        (&["--http", &server.address], 3, "Address already in use"),
    ] {
        refuses_to_start(&project, flags, code, expected);
    }
    let mut command = project.command();
    let output = (command
        .env("WARPSMITH_TOKEN", "two words")
        .args(["serve", "--http=0"]))
    .output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(
        said.contains("with no spaces") && !said.contains("two words"),
        "{said}"
    );
}

#[test]
fn a_token_from_the_environment_is_in_no_process_file_or_log() {
    // With no sandbox, so that the lane does read the server's environment.
    let project = with_reader().flag_only("no-sandbox");
    let mut command = project.command();
    command.envs([
        ("WARPSMITH_TOKEN", TOKEN),
        ("WARPSMITH_LOG", "trace"),
        ("SEEN", "by-all"),
    ]);
    let mut server = Server::spawn(&mut command, &[]);
    server.token = format!("{TOKEN}-mistyped");
    assert_eq!(list(&mut server.client(Era::Newest, "a")).status, 401);
    server.token = TOKEN.to_owned();
    assert_eq!(list(&mut server.client(Era::Handshake, "a")).status, 200);

    let environment = format!("/proc/{}/environ", server.process.id());
    let read = read_by_a_lane(&server, environment.as_ref());
    assert!(read.contains("SEEN=by-all") && !read.contains(TOKEN));
    assert!(server.log().contains("TRACE") && !server.log().contains(TOKEN));
    assert!(!project.path("../home/token").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn a_sandboxed_lane_can_read_neither_the_token_file_nor_the_servers_environment() {
    need(&["sandbox"]);
    let project = with_reader();
    project.write("visible", "in the workspace");
    for home in ["../home", "state"] {
        let mut command = project.command();
        command
            .env("WARPSMITH_HOME", project.path(home))
            .env("SEEN", "by-all");
        let mut server = Server::spawn(&mut command, &[]);
        let file = server.token_file.clone().unwrap();
        assert!(read_by_a_lane(&server, &project.path("visible")).contains("in the workspace"));
        for secret in [
            &file,
            Path::new(&format!("/proc/{}/environ", server.process.id())),
        ] {
            let read = read_by_a_lane(&server, secret);
            assert!(read.contains("Permission denied"), "{read}");
            assert!(!read.contains(&server.token) && !read.contains("by-all"));
        }
        assert!(server.stop(Signal::TERM).success());
        assert_eq!(file.exists(), home == "../home");
    }
    assert!(!project.path("state/token").exists());
}

#[test]
fn with_no_safe_place_for_a_token_the_server_does_not_start() {
    let project = Project::new();
    let above = project.path("../");
    let project = project.flag("allow-read", above);
    let mut command = project.command();
    let output = command
        .env("TMPDIR", project.path(""))
        .args(["serve", "--http=0"])
        .output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(
        said.contains("there is no safe place for a token"),
        "{said}"
    );
}
