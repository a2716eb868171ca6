use serde_json::{Value, json};

use crate::support::{Client, Project, column, need};

fn tools() -> Value {
    Project::new().serve().request("tools/list", json!({}))["result"]["tools"].take()
}

#[test]
fn the_tool_list_is_the_contract() {
    let mut tools = tools();
    // The hints depend on this machine's sandbox, and have a test of their own.
    for tool in tools.as_array_mut().unwrap() {
        tool.as_object_mut().unwrap().shift_remove("annotations");
    }
    insta::assert_json_snapshot!(tools);
}

#[test]
fn the_tool_list_stays_small() {
    let reply = Project::new().serve().request("tools/list", json!({}));
    let bytes = reply.to_string().len();
    assert!(bytes <= 26_000, "tools/list has {bytes} bytes");
}

#[test]
#[ignore = "needs Landlock"]
fn each_tool_has_a_title_and_hints_that_follow_the_sandbox() {
    need(&["sandbox"]);
    let hinted = |tools: &Value, hint: &str, value: bool| {
        let tools = tools.as_array().unwrap().iter();
        let found = tools.filter(|tool| tool["annotations"][hint].as_bool().unwrap() == value);
        column(&found.cloned().collect(), "name").join(" ")
    };
    let confined = tools();
    for tool in confined.as_array().unwrap() {
        assert!(!tool["title"].as_str().unwrap().is_empty());
        assert_eq!(tool["title"], tool["annotations"]["title"]);
    }
    let on_gpu = "run_kernel benchmark_kernels evaluate_kernel profile_kernel tune_kernel \
        profile_model evaluate_model";
    let with_code = format!("compile_kernel {on_gpu} export_kernel");
    let fetching = "grep_upstream read_upstream";
    assert_eq!(
        hinted(&confined, "readOnlyHint", false),
        format!("{with_code} job")
    );
    assert_eq!(hinted(&confined, "idempotentHint", false), on_gpu);
    assert_eq!(hinted(&confined, "destructiveHint", true), "export_kernel");
    assert_eq!(hinted(&confined, "openWorldHint", true), fetching);

    let project = Project::new().flag_only("no-sandbox");
    let open = &project.serve().request("tools/list", json!({}))["result"]["tools"];
    assert_eq!(hinted(open, "destructiveHint", true), with_code);
    assert_eq!(
        hinted(open, "openWorldHint", true),
        format!("{fetching} {with_code}")
    );
}

#[test]
fn every_schema_is_portable() {
    fn check(schema: &Value, place: &str) {
        assert!(schema["type"].is_string(), "{place} needs one type");
        for key in schema.as_object().unwrap().keys() {
            let allowed = [
                "type",
                "description",
                "properties",
                "required",
                "items",
                "enum",
            ];
            assert!(allowed.contains(&key.as_str()), "{place} has {key}");
        }
        if schema["type"] == "array" {
            check(&schema["items"], place);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                property["description"].is_string(),
                "{place}.{name} is not described"
            );
            check(property, &format!("{place}.{name}"));
        }
    }
    for tool in tools().as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        check(&tool["inputSchema"], name);
        assert!(
            tool["description"].as_str().unwrap().len() <= 2000,
            "{name}"
        );
        assert!(tool["inputSchema"].to_string().len() <= 5000, "{name}");
        assert!(tool["annotations"]["readOnlyHint"].is_boolean(), "{name}");
    }
}

#[test]
fn the_handshake_era_gets_its_version_and_instructions_that_name_every_tool() {
    let project = Project::new();
    let names = column(&tools(), "name");
    for version in ["2024-11-05", "2025-11-25"] {
        let info = Client::spawn(project.command()).initialize(version);
        assert_eq!(info["protocolVersion"], version);
        assert_eq!(info["serverInfo"]["name"], "warpsmith");
        let instructions = info["instructions"].as_str().unwrap();
        assert!(instructions.len() <= 2000);
        for name in &names {
            assert!(instructions.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn the_newest_era_needs_no_handshake() {
    let project = Project::new();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "query", "arguments": {"query": "coalescing"}, "_meta": meta});
    let reply = Client::spawn(project.command()).request("tools/call", params);
    assert!(
        reply["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("skill-coalescing")
    );
}

#[test]
fn markdown_comes_alone_and_json_comes_twice() {
    let project = Project::new();
    let mut client = project.serve();
    let markdown = client.call("query", json!({"query": "ilp"}));
    assert!(markdown.get("structuredContent").is_none());
    let json = client.call("query", json!({"query": "ilp", "format": "json"}));
    let text: Value = serde_json::from_str(json["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(text["hits"][0]["id"], "skill-ilp");
    assert_eq!(json["structuredContent"]["hits"][0]["id"], "skill-ilp");
}

#[test]
fn arguments_may_come_as_strings_or_empty() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let lenient =
        json!({"query": "warp", "limit": "2", "compact": "True", "tag": "", "type": null});
    let strict = json!({"query": "warp", "limit": 2, "compact": true});
    assert_eq!(client.json("query", lenient), client.json("query", strict));
    let facts = json!({"operator": "sum", "facts": "{\"elements\": \"2^20\", \"op\": null}"});
    assert_eq!(client.json("routing_decision", facts)["scope"], "grid");
    client.refuses(
        "benchmark_kernels",
        json!({"names": "[\"nope\"]"}),
        "unknown lane `nope`",
    );
}

#[test]
fn bad_input_is_refused_by_name_and_the_server_lives_on() {
    let project = Project::new();
    let mut client = project.serve();
    client.refuses(
        "query",
        json!({"qurey": "x"}),
        "`qurey`. Valid, nearest first: query",
    );
    client.refuses(
        "query",
        json!({"limit": -1}),
        "`limit` must be a whole number",
    );
    client.refuses("query", json!({"format": "xml"}), "unknown format `xml`");
    client.refuses(
        "query",
        json!({"query": "x".repeat(5000)}),
        "limits.query_bytes",
    );
    client.refuses("get_page", json!({}), "get_page needs `id`");
    client.refuses("job", json!({"id": "job-1"}), "unknown job `job-1`");
    let unknown = client.request("tools/call", json!({"name": "qeury"}));
    assert!(
        unknown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("query")
    );
    client.write_line("{not json");
    let error = client.call("get_page", json!({"id": "nope", "format": "json"}));
    assert_eq!(error["structuredContent"]["error"]["retryable"], false);
}

#[test]
fn extreme_numbers_never_reach_a_bug() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let valid = [
        ("query", json!({"query": "warp"})),
        ("get_page", json!({"id": "skill-ilp"})),
        ("occupancy", json!({"device": "h100", "threads": 128})),
        ("hardware_specs", json!({"device": "h100"})),
        ("list_upstream", json!({})),
        ("history", json!({})),
        ("list_kernels", json!({"name": "ada_gemm"})),
    ];
    let tools = tools();
    for (name, arguments) in valid {
        let tool = tools
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap();
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        for (key, _) in properties
            .iter()
            .filter(|(_, p)| p["type"] == "integer" || p["type"] == "number")
        {
            for number in [0, 1, u64::MAX] {
                let mut arguments = arguments.clone();
                arguments[key] = number.into();
                let text = client.call(name, arguments)["content"][0]["text"].to_string();
                assert!(
                    !text.contains("internal error"),
                    "{name} {key}={number}: {text}"
                );
            }
        }
    }
}

#[test]
fn pages_are_resources() {
    let project = Project::new();
    let mut client = project.serve();
    let listed = client.request("resources/list", json!({}));
    let uri = "warpsmith://page/skill-ilp";
    assert!(column(&listed["result"]["resources"], "uri").contains(&uri.to_owned()));
    let read = client.request("resources/read", json!({"uri": uri}));
    let body = client.json("get_page", json!({"id": "skill-ilp"}))["body"].take();
    assert_eq!(read["result"]["contents"][0]["text"], body);
    let missing = client.request(
        "resources/read",
        json!({"uri": "warpsmith://page/skill-ilpp"}),
    );
    assert!(
        missing["error"]["message"]
            .as_str()
            .unwrap()
            .contains("skill-ilp,")
    );
}
