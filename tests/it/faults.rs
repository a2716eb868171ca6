//! Unparsable requests, damaged state and output that cannot be written.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Client, Project};

fn full() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

#[test]
fn a_line_that_is_not_json_gets_a_parse_error_and_the_server_goes_on() {
    let project = Project::new();
    let mut client = Client::spawn(project.command());
    let half_a_pair = r#"{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{"name":"query","arguments":{"query":"\ud83d"}}}"#;
    for (line, id) in [("{\"jsonrpc\": ", json!(null)), (half_a_pair, json!(77))] {
        client.write_line(line);
        // A server that ignored the line would answer this first.
        client.send("ping", json!({}));
        let reply = client.read();
        assert_eq!(
            (&reply["error"]["code"], &reply["id"]),
            (&json!(-32700), &id)
        );
        assert_eq!(client.read()["result"], json!({}));
    }
    client.initialize("2025-06-18");
    assert_eq!(
        client.request("tools/call", json!(5))["error"]["code"],
        -32600
    );
    assert!(
        client
            .text("query", json!({"query": "ilp"}))
            .contains("skill-ilp")
    );
}

#[test]
fn damaged_state_is_left_alone_and_blocks_only_what_needs_it() {
    let foreign = Project::new();
    let other = rusqlite::Connection::open(foreign.write("other", "")).unwrap();
    other.execute_batch("CREATE TABLE mine (a)").unwrap();
    let cases: [(&str, &[u8], &[&str]); 5] = [
        (
            "history.sqlite",
            &b"not a database; ".repeat(99),
            &["history"],
        ),
        (
            "history.sqlite",
            &fs::read(foreign.path("other")).unwrap(),
            &["history"],
        ),
        (
            "corpora.json",
            b"{\"version\": 1, \"corp",
            &["corpus", "add", "c", "c"],
        ),
        ("corpora.json", b"", &["corpus", "list"]),
        ("corpora.json", b"{\"version\": 1}", &["corpus", "update"]),
    ];
    for (name, content, needs_it) in cases {
        let project = Project::new();
        project.page("c/wiki/a.md", "a", "", "");
        let file = project.write(&format!("../home/{name}"), content);
        let error = project.cli_json(needs_it)["error"].take();
        let message = error["message"].as_str().unwrap();
        assert!(
            message.contains(file.to_str().unwrap()) && message.contains("move it away"),
            "{error}"
        );
        assert_eq!(error["retryable"], false);
        assert_eq!(fs::read(&file).unwrap(), content);
        for arguments in [&["query", "ilp"][..], &["list-upstream"], &["list-kernels"]] {
            project.cli_text(arguments);
        }
    }
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let project = Project::new();
    for arguments in [
        &["query", "ilp"][..],
        &["--help"],
        &["completions", "bash"],
        &["corpus", "list"],
    ] {
        let output = project
            .command()
            .args(arguments)
            .stdout(full())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(4), "{arguments:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"));
    }
    let unheard = |arguments: &[&str]| {
        project
            .command()
            .args(arguments)
            .stderr(full())
            .output()
            .unwrap()
    };
    assert_eq!(unheard(&["get-page", "absent"]).status.code(), Some(2));
    assert_eq!(unheard(&["setup", "cursor"]).status.code(), Some(4));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = project
        .command()
        .arg("list-kernels")
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((unread.status.code(), unread.stderr.len()), (Some(4), 0));

    let mut server = project.command();
    let mut server = server
        .arg("serve")
        .stdin(Stdio::piped())
        .stdout(full())
        .spawn()
        .unwrap();
    writeln!(server.stdin.take().unwrap(), "{{").unwrap();
    assert_eq!(server.wait().unwrap().code(), Some(4));
}
