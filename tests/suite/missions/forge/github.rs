//! The real `gh`, against a stand-in for GitHub Enterprise.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use px_core::forge::{CheckState, Error, Forge, GitHub, Merge, Merging, PullNumber};
use px_tests::{Script, World};
use serde_json::{Value, json};

use super::stand_in::{Reply, StandIn};
use crate::missions::assert_no_leftovers;
use crate::support::{Drive, Printed, assert_has, crewed};

const ROOT: &str = "/api/v3/repos/o/r";
const HEAD: &str = "1111111111111111111111111111111111111111";
const FIVE: PullNumber = PullNumber(5);

fn github() -> (StandIn, GitHub, World) {
    let world = World::temporary();
    let server = StandIn::start(ROOT);
    let forge = GitHub::new(&server.environment(&world, "gh"), Some(&server.url), "o/r").unwrap();
    (server, forge, world)
}

fn pull(head: &str, state: &str) -> Value {
    json!({"number": 5, "node_id": "PR_5", "state": "open", "html_url": "page", "merged_at": null,
           "head": {"sha": head}, "base": {"ref": "main"}, "mergeable_state": state})
}

fn queue(is_enabled: bool, is_in: bool) -> Value {
    json!({"data": {"node": {"isMergeQueueEnabled": is_enabled, "isInMergeQueue": is_in}}})
}

#[tokio::test]
#[ignore = "needs gh on the PATH"]
async fn only_writers_count_and_of_their_verdicts_the_latest() {
    let (server, forge, _world) = github();
    let post = |id: u32, login: &str, state: &str| json!({"id": id, "user": {"login": login}, "body": format!("post {id}"), "state": state, "author_association": "MEMBER"});
    server.set(
        "GET /issues/5/comments",
        json!([post(1, "reader", ""), post(2, "a", ""), post(3, "a", "")]),
    );
    let reviews = [
        post(4, "a", "CHANGES_REQUESTED"),
        post(5, "a", "APPROVED"),
        post(6, "b", "CHANGES_REQUESTED"),
        post(7, "b", "COMMENTED"),
        post(8, "c", "DISMISSED"),
        post(9, "c", "PENDING"),
        post(10, "reader", "CHANGES_REQUESTED"),
    ];
    server.set("GET /pulls/5/reviews", json!(reviews));
    server.set("GET /pulls/5/comments", Value::Null);
    for (login, permission) in [("a", "write"), ("b", "admin"), ("c", "write"), ("reader", "read")]
    {
        server.set(
            &format!("GET /collaborators/{login}/permission"),
            json!({"permission": permission}),
        );
    }
    let remarks = forge.remarks(FIVE).await.unwrap().into_iter();
    assert_eq!(
        json!(remarks.map(|it| (it.text, it.requests_changes)).collect::<Vec<_>>()),
        json!([
            ["a: post 2", false],
            ["a: post 3", false],
            ["b: post 6", true],
            ["b: post 7", false]
        ])
    );
    assert_eq!(server.received("GET /issues/5/comments").len(), 2);
}

#[tokio::test]
#[ignore = "needs gh on the PATH"]
async fn a_short_rate_limit_is_waited_out_and_a_long_one_is_named() {
    let (server, forge, _world) = github();
    let mut status = [200, 403, 429].to_vec();
    server.on("GET", move |_| Reply {
        status: status.pop().unwrap(),
        headers: vec![("Retry-After", "0".into())],
        body: json!({}),
    });
    forge.probe().await.unwrap();
    server.refuse("GET", 403, &[("X-RateLimit-Remaining", "0")]);
    assert!(matches!(forge.probe().await, Err(Error::RateLimited)));
    server.on("GET /branches/main", |_| Reply {
        status: 403,
        headers: Vec::new(),
        body: json!({"message": "You have exceeded a secondary rate limit."}),
    });
    assert!(matches!(forge.is_protected(&"main".parse().unwrap()).await, Err(Error::RateLimited)));
    server.refuse("GET", 403, &[]);
    assert!(matches!(forge.probe().await, Err(Error::Refused { status: 403, .. })));
}

#[tokio::test]
#[ignore = "needs gh on the PATH"]
async fn checks_come_with_their_logs_and_a_blocked_merge_is_not_tried() {
    let (server, forge, _world) = github();
    server.set("GET /pulls/5", pull(HEAD, "blocked"));
    let runs = json!([
        {"id": 7, "name": "test", "conclusion": "failure", "app": {"slug": "github-actions"}},
        {"id": 8, "name": "docs", "conclusion": null},
    ]);
    server.set(
        &format!("GET /commits/{HEAD}/check-runs"),
        json!({"total_count": 2, "check_runs": runs}),
    );
    let statuses = json!([{"id": 2, "context": "ci", "state": "success"}, {"id": 1, "context": "ci", "state": "error"}]);
    server.set(&format!("GET /commits/{HEAD}/statuses"), statuses);
    server.refuse(
        "GET /actions/jobs/7/logs",
        302,
        &[("Location", &format!("{}/blob", server.url))],
    );
    server.set("GET /blob", json!("it \u{1b}[31mbroke"));

    let blocked = forge.pull(FIVE).await.unwrap();
    let checks = forge.checks(&blocked).await.unwrap();
    let states: Vec<_> = checks.iter().map(|check| check.state).collect();
    assert_eq!(states, [CheckState::Failed, CheckState::Pending, CheckState::Passed]);
    assert_eq!(forge.log(&checks[0]).await.unwrap().unwrap(), "it \u{1b}[31mbroke");

    let how = Merge { head: HEAD.parse().unwrap(), message: Some("Work\n\nWhy") };
    server.set("POST /api/graphql", json!({"errors": [{"message": "No such field"}]}));
    server.set("GET", json!({"allow_squash_merge": false}));
    server.set("PUT /pulls/5/merge", json!({"merged": true}));
    assert!(matches!(forge.merge(&blocked, how).await.unwrap(), Merging::NotYet(_)));
    server.set("GET /pulls/5", pull(HEAD, "clean"));
    assert_eq!(forge.merge(&forge.pull(FIVE).await.unwrap(), how).await.unwrap(), Merging::Done);
    assert_eq!(
        server.received("PUT /pulls/5/merge"),
        [json!({"merge_method": "rebase", "sha": HEAD})]
    );
}

#[test]
#[ignore = "needs gh on the PATH"]
fn a_mission_is_pushed_over_ssh_and_lands_through_the_merge_queue() {
    let world = crewed(Script::default());
    let server = StandIn::start(ROOT);
    let dir = server.serve(&world, "gh").with("GIT_SSH_VARIANT", "simple");
    world.program("ssh", r#"cd ~/..; exec sh -c "git ${2#git-}""#);
    world.sh("git init -q --bare ../o/r.git; git remote add origin git@127.0.0.1:o/r.git");
    world.configure(json!({"review": {"landing": "pr", "checkStartSeconds": 0}}));
    server.set("GET", json!({}));
    let set_up =
        dir.px(&["setup-review", "--provider=github", "--repo=o/r", "--base-url", &server.url]);
    assert_has(set_up.success().out(), "git@127.0.0.1:o/r.git");
    dir.commit("Set up", &[]);
    dir.git("push -q origin main");

    let hub = world.root.at("o/r.git");
    let tips = hub.clone();
    server.set("GET /pulls", json!([]));
    server.set("POST /pulls", pull(HEAD, "unknown"));
    server.on("GET /pulls/5", move |_| {
        let mut pull = pull(&tips.id("mission/work"), "blocked");
        pull["merged_at"] =
            json!((tips.id("main") == tips.id("mission/work")).then_some("2027-01-01T00:00:00Z"));
        pull.into()
    });
    ["/issues/5/comments", "/pulls/5/reviews", "/pulls/5/comments"]
        .iter()
        .for_each(|it| server.set(&format!("GET {it}"), json!([])));
    server.refuse("POST /pulls/5/reviews", 422, &[]);
    let is_queued = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&is_queued);
    server.on("POST /api/graphql", move |asked| {
        seen.fetch_or(asked["variables"]["head"].is_string(), Ordering::Relaxed);
        queue(true, seen.load(Ordering::Relaxed)).into()
    });
    // It knows of no such commit until it has the push.
    assert_has(dir.px(&["run", "Work"]).code(1).err(), "404");
    for list in ["check-runs", "statuses"] {
        server.set(&format!("GET /commits/{}/{list}", hub.id("mission/work")), Value::Null);
    }

    assert_has(dir.px(&["run", "Work", "--no-wait"]).success().err(), "in the forge's merge queue");
    is_queued.store(false, Ordering::Relaxed);
    assert_has(dir.px(&["run", "Work"]).code(2).err(), "has left the forge's merge queue");
    dir.px(&["run", "Work", "--no-wait"]).success();
    assert_eq!(hub.id("main"), dir.id("main"));
    hub.git("branch -f main mission/work");
    dir.px(&["run", "Work"]).success();
    assert!(dir.has("work.txt") && server.received("PUT /pulls/5/merge").is_empty());
    assert!(
        server.received("POST /pulls/5/reviews").is_empty()
            && server.received("POST /pulls").len() == 1
    );
    assert_no_leftovers(&dir);
}

async fn states(forge: &GitHub) -> Vec<(String, CheckState)> {
    let checks = forge.checks(&forge.pull(FIVE).await.unwrap()).await.unwrap();
    checks.into_iter().map(|check| (check.name, check.state)).collect()
}

fn workflow(id: u32, conclusion: Option<&str>) -> Value {
    json!({"id": id, "name": "ci", "workflow_id": 1, "event": "pull_request", "check_suite_id": id, "conclusion": conclusion})
}

#[tokio::test]
#[ignore = "needs gh on the PATH"]
async fn only_the_latest_run_of_a_check_counts_and_a_workflow_counts_before_its_jobs() {
    let (server, forge, _world) = github();
    server.set("GET /pulls/5", pull(HEAD, "clean"));
    server.set(&format!("GET /commits/{HEAD}/statuses"), json!([]));
    let set = |workflows: Value, runs: &[(u32, &str)]| {
        let run = |(id, conclusion): &(u32, &str)| json!({"id": id, "name": "test", "conclusion": conclusion, "check_suite": {"id": id}});
        let runs: Vec<_> = runs.iter().map(run).collect();
        server.set("GET /actions/runs", json!({"workflow_runs": workflows}));
        server.set(&format!("GET /commits/{HEAD}/check-runs"), json!({"check_runs": runs}));
    };
    set(json!([]), &[(2, "success"), (1, "cancelled")]);
    assert_eq!(states(&forge).await, [("test".into(), CheckState::Passed)]);
    set(json!([]), &[(2, "success"), (1, "failure")]);
    assert_eq!(states(&forge).await[1].1, CheckState::Failed);
    set(json!([workflow(1, Some("cancelled"))]), &[(1, "cancelled")]);
    assert_eq!(states(&forge).await, [("test".into(), CheckState::Failed)]);
    set(json!([workflow(2, None), workflow(1, Some("cancelled"))]), &[(1, "cancelled")]);
    assert_eq!(states(&forge).await, [("ci".into(), CheckState::Pending)]);

    let before = server.counted();
    assert_eq!(states(&forge).await, [("ci".into(), CheckState::Pending)]);
    assert_eq!(server.counted(), before);
}

#[tokio::test]
#[ignore = "needs gh on the PATH"]
async fn a_fine_grained_token_reads_the_jobs_and_a_ruleset_chooses_the_merge() {
    let (server, forge, _world) = github();
    server.set("GET /pulls/5", pull(HEAD, "unstable"));
    server.set(&format!("GET /commits/{HEAD}/statuses"), json!([]));
    server.refuse(&format!("GET /commits/{HEAD}/check-runs"), 403, &[]);
    server.set("GET /actions/runs", json!({"workflow_runs": [workflow(3, Some("failure"))]}));
    let job = json!({"id": 7, "run_id": 3, "name": "test", "conclusion": "failure"});
    server.set("GET /actions/runs/3/jobs", json!({"jobs": [job]}));
    assert_eq!(states(&forge).await, [("test".into(), CheckState::Failed)]);

    server.set("POST /api/graphql", queue(false, false));
    server.set("GET", json!({}));
    let rule = json!({"type": "pull_request", "parameters": {"allowed_merge_methods": ["merge"]}});
    server.set("GET /rules/branches/main", json!([{"type": "deletion"}, rule]));
    server.set("PUT /pulls/5/merge", json!({"merged": true}));
    let how = Merge { head: HEAD.parse().unwrap(), message: Some("Work") };
    let merge = async || forge.merge(&forge.pull(FIVE).await.unwrap(), how).await.unwrap();
    assert!(matches!(merge().await, Merging::NotYet(_)));
    server.set("GET /pulls/5", pull(HEAD, "clean"));
    assert_eq!(merge().await, Merging::Done);
    assert_eq!(server.received("PUT /pulls/5/merge")[0]["merge_method"], "merge");
}

#[tokio::test]
async fn an_older_gh_is_asked_without_the_flag_that_it_lacks() {
    let world = World::temporary();
    let refuse = "echo 'unknown flag: --allow-escape-sequences' >&2; exit 1";
    world.program("gh", &format!("case $* in *--allow-escape*) {refuse};; esac; echo {{}}"));
    let forge = GitHub::new(&world.env.clone().into_iter().collect(), None, "o/r").unwrap();
    forge.probe().await.unwrap();
}

#[test]
#[ignore = "needs gh on the PATH"]
fn the_action_gives_its_token_to_its_own_server_and_to_no_other_helper() {
    let world = World::temporary();
    world.install("gh");
    world.git("config --global credential.helper store");
    world.program("px", "true");
    let fill = r#"fill() { printf 'protocol=https\nhost=%s\n\n' $1 | git credential fill; }
        fill forge.invalid > ~/out/own; git credential approve < ~/out/own
        fill other.invalid > ~/out/other || true"#;
    world.program("xab", fill);
    let inputs = "PROVIDER=github TOKEN=dummy GITHUB_SERVER_URL=https://forge.invalid GITHUB_REPOSITORY=o/r \
        SOURCE=main PR= VERIFY= TARGETS= ARGUMENTS= GIT_TERMINAL_PROMPT=0 GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false";
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../actions/backmerge/run.sh");
    world.sh(&format!("{inputs} bash '{script}'"));
    assert_has(world.root.read("home/out/own"), "password=dummy");
    assert!(!world.root.read("home/out/other").contains("dummy"));
    assert!(!world.root.has("home/.git-credentials"));
}
