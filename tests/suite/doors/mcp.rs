//! `px mcp`, with rmcp's client over a real pipe.

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use px_tests::{Dir, Script, World};
use rmcp::model::{CallToolRequestParams, ProgressNotificationParam};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::ecosystem::ecosystem;
use crate::support::{Drive, PX, Printed, assert_has, eventually, has_ended};

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<String>>);

impl ClientHandler for Listener {
    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.0.lock().unwrap().extend(progress.message);
    }
}

type Client = RunningService<RoleClient, Listener>;

async fn connect(dir: &Dir) -> Client {
    let mut command = tokio::process::Command::from(dir.command(PX));
    command.arg("mcp");
    Listener::default()
        .serve(TokioChildProcess::builder(command).stderr(Stdio::null()).spawn().unwrap().0)
        .await
        .unwrap()
}

async fn call(client: &Client, tool: &'static str, arguments: Value) -> (Value, bool) {
    let request =
        CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
    let result = client.call_tool(request).await.unwrap();
    (result.structured_content.unwrap(), result.is_error == Some(true))
}

/// `text` without what differs between two worlds.
fn neutral(world: &World, text: &str) -> String {
    let text = text.replace(world.root.path.to_str().unwrap(), "");
    regex::Regex::new(r"[\d:.T-]+Z(-\d+)?|\d+ms|seconds.:\d+|[0-9a-f]{40}|\d{4}-\d\d-\d\d")
        .unwrap()
        .replace_all(&text, "")
        .into_owned()
}

#[tokio::test]
async fn both_doors_give_the_same_json_and_the_same_files() {
    let requests: [(&str, Value, &[&str]); 9] = [
        ("scout", json!({"repo": "api", "prompt": "--why?"}), &["--", "api", "--why?"]),
        (
            "dispatch",
            json!({"repos": ["api", "app"], "prompt": "Audit", "readOnly": true, "jobs": 1}),
            &["api", "app", "--prompt", "Audit", "--read-only", "-j1"],
        ),
        (
            "handoff",
            json!({"to": "api", "summary": "Go", "decisions": ["a", "b"]}),
            &["--to", "api", "--summary", "Go", "--decision", "a", "--decision", "b"],
        ),
        ("continue", json!({"directory": "../api"}), &["-C", "../api"]),
        ("review_code", json!({"scope": "HEAD~"}), &["HEAD~"]),
        ("run", json!({"requests": ["Work"]}), &["Work"]),
        ("status", json!({"slug": "missing"}), &["missing"]),
        ("tdd", json!({"context": ["words"]}), &["", "words"]),
        (
            "backmerge",
            json!({"sourceRef": "main", "targetRef": "main~", "workBranch": "w"}),
            &["--source-ref=main", "--target-ref=main~", "--work-branch=w"],
        ),
    ];
    let [(by_hand, _), (by_tool, _)] = [(); 2].map(|()| ecosystem(Script::default()));
    let client = connect(&by_tool).await;
    for (tool, mut arguments, words) in requests {
        let ran = by_hand.px(&[&[tool.replace('_', "-").as_str(), "--json"], words].concat());
        arguments["waitSeconds"] = json!(600);
        let (result, is_error) = call(&client, tool, arguments).await;
        assert_eq!(
            neutral(&by_tool, &result.to_string()),
            neutral(&by_hand, ran.out().trim()),
            "{tool}"
        );
        assert_eq!(is_error, !ran.get_output().status.success(), "{tool}");
    }
    let files = |world: &World| {
        neutral(
            world,
            &world.root.sh(
                "cat */.momentum/runs/* */.momentum/inbox/read/* eco/sessions/* */specs/phases/*/*",
            ),
        )
    };
    assert_eq!(files(&by_tool), files(&by_hand));
    assert_has(client.service().0.lock().unwrap(), "the mission is now");
}

#[tokio::test]
async fn tools_are_typed_and_a_person_s_decisions_are_not_among_them() {
    let world = World::temporary();
    let client = connect(&world).await;
    let tools = json!(client.list_all_tools().await.unwrap());
    let tool = |name: &str| {
        tools
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .cloned()
            .unwrap_or_default()
    };
    let dispatch = &tool("dispatch")["inputSchema"];
    assert_eq!(
        json!(["repos", "jobs", "readOnly"].map(|key| &dispatch["properties"][key]["type"])),
        json!(["array", "integer", "boolean"])
    );
    assert_eq!(dispatch["required"], json!(["repos", "prompt"]));
    assert_eq!(
        json!(["status", "integrate"].map(|name| tool(name)["annotations"]["readOnlyHint"].take())),
        json!([true, false])
    );
    assert!(tool("review").is_null());
    for arguments in [json!({"allow": ["workflow.config.json"]}), json!({"wait": "yes"})] {
        assert_has(&call(&client, "active", arguments).await.0["error"], "`");
    }
}

#[tokio::test]
async fn long_work_gives_a_run_id_and_can_be_polled_or_cancelled() {
    let world = World::temporary();
    world.agent(
        "a",
        Script::default().on(
            "scout",
            r#"echo $$ > ~/out/pid; once started || true; await go; echo '{"summary": "late"}'"#,
        ),
    );
    let client = connect(&world).await;
    let start = async || {
        call(&client, "scout", json!({"repo": ".", "prompt": "Slow", "waitSeconds": 0})).await.0["runId"].take()
    };

    let id = start().await;
    eventually("the agent runs", || world.root.has("records/once-started"));
    assert_eq!(call(&client, "run_cancel", json!({"runId": id})).await.0["error"], "interrupted");
    eventually("the agent has ended", || has_ended(&world.root.read("home/out/pid")));

    let id = start().await;
    assert_eq!(
        call(&client, "run_status", json!({"runId": id, "waitSeconds": 0})).await.0["running"],
        true
    );
    world.root.sh("mkdir records/once-go");
    assert_eq!(
        call(&client, "run_status", json!({"runId": id, "waitSeconds": 600})).await.0["summary"],
        "late"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_the_client_cancels_ends_its_agent() {
    let world = World::temporary();
    world.agent("a", Script::default().on("scout", "echo $$ > ~/out/pid; once started; sleep 600"));
    let client = connect(&world).await;
    let arguments =
        json!({"repo": ".", "prompt": "Slow", "waitSeconds": 600}).as_object().unwrap().clone();
    let request = rmcp::model::CallToolRequest::new(
        CallToolRequestParams::new("scout").with_arguments(arguments),
    );
    let handle = client.send_cancellable_request(request.into(), Default::default()).await.unwrap();
    eventually("the agent runs", || world.root.has("records/once-started"));
    handle.cancel(None).await.unwrap();
    eventually("the agent has ended", || has_ended(&world.root.read("home/out/pid")));
}
