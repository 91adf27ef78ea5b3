//! Landing on a real Gitea whose base is protected, and needs the check `ci`.

use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use super::connected;
use super::server::Server;
use crate::missions::{assert_no_leftovers, state};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

struct Team {
    server: Server,
    world: World,
    dir: Dir,
}

impl Team {
    /// Each turn of the agent adds a line to `work`.
    async fn new() -> Self {
        let server = Server::start().await;
        let (world, dir) = connected(&server, Script::implementing("echo turn >> work")).await;
        let token = server.token("agent");
        dir.git(&format!("-c 'http.extraHeader=Authorization: token {token}' push -q review main"));
        let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["ci"]});
        server.retry("agent", "POST", "repos/agent/app/branch_protections", rule).await;
        server.retry("agent", "GET", "repos/agent/app/branches/main", json!({})).await;
        let team = Self { server, world, dir };
        team.api("agent", "PUT", "collaborators/stranger", json!({"permission": "read"})).await;
        team
    }

    async fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.server.api(user, method, &format!("repos/agent/app/{path}"), body).await
    }

    /// Waits until the forge has the branch after this many turns, and gives its commit.
    fn pushed(&self, slug: &str, turns: usize) -> String {
        let proposed = || {
            let state: Value =
                self.dir.read(&format!(".git/px/missions/{slug}/state.json")).parse().ok()?;
            let commit = state["proposed"]["commit"].as_str()?.to_owned();
            (self.dir.git(&format!("show {commit}:work")).lines().count() == turns)
                .then_some(commit)
        };
        eventually("the branch is pushed", || proposed().is_some());
        proposed().unwrap()
    }

    async fn check(&self, commit: &str, state: &str, description: &str) {
        let status = json!({"context": "ci", "state": state, "description": description});
        self.api("person", "POST", &format!("statuses/{commit}"), status).await;
    }

    async fn review(&self, event: &str) -> Value {
        self.api("person", "POST", "pulls/1/reviews", json!({"event": event, "body": event})).await
    }
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn an_issue_becomes_a_merged_pull_request_through_a_failed_check_a_comment_and_a_kill() {
    let team = Team::new().await;
    let Team { server, world, dir } = &team;
    team.api("agent", "POST", "issues", json!({"title": "Another"})).await;
    team.api("stranger", "POST", "issues", json!({"title": "Add work", "body": "Do it. Fixes #1"}))
        .await;
    let before = server.branches();
    let mut px = dir.start(PX, &["run", "--pr", "#2"]);

    team.check(&team.pushed("issue-2", 1), "failure", "lint: one line is too few").await;
    let second = team.pushed("issue-2", 2);
    assert_has(world.prompt("author-active-issue-2"), "lint: one line is too few");
    px.kill().unwrap();
    px.wait().unwrap();
    for user in ["stranger", "person"] {
        team.api(user, "POST", "issues/3/comments", json!({"body": format!("From a {user}")}))
            .await;
    }
    team.check(&second, "success", "").await;
    assert_has(server.branches(), &before);

    let mut px = dir.start(PX, &["run", "#2"]);
    team.check(&team.pushed("issue-2", 3), "success", "").await;
    assert!(px.wait().unwrap().success());
    let prompt = world.prompt("author-active-issue-2");
    assert!(prompt.contains("From a person") && !prompt.contains("From a stranger"));

    let pull = team.api("agent", "GET", "pulls/3", json!({})).await;
    assert_eq!(json!([pull["merged"], pull["merge_commit_sha"]]), json!([true, dir.id("main")]));
    ["Closes #2", "## Plan", "critic approved"]
        .iter()
        .for_each(|part| assert_has(&pull["body"], part));
    assert_eq!(team.api("agent", "GET", "issues/2", json!({})).await["state"], "closed");
    assert_eq!(team.api("agent", "GET", "issues/1", json!({})).await["state"], "open");
    assert_eq!(server.branches(), format!("{} main", dir.id("main")));
    assert_eq!(dir.git("log -1 --format=%s"), "Add work (#3)");
    assert_no_leftovers(dir);
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_wait_is_left_to_a_later_run_and_no_unpushed_commit_goes_along() {
    let team = Team::new().await;
    let dir = &team.dir;
    dir.commit("Private", &[("private", "")]);
    let left = dir.px(&["run", "Work", "--pr", "--no-wait", "--json"]).success().json();
    assert_has(&left["missions"][0]["pullRequest"], "/agent/app/pulls/1");
    team.review("REQUEST_CHANGES").await;
    dir.px(&["run", "Work", "--no-wait"]).success();
    let commit = team.pushed("work", 2);
    team.check(&commit, "success", "").await;
    for _ in 0..2 {
        eventually("the request holds it", || {
            dir.px(&["integrate", "work", "--no-wait"])
                .success()
                .err()
                .contains("a request for changes stands")
        });
    }
    team.review("APPROVED").await;
    assert_has(dir.px(&["integrate", "work"]).success().err(), "`git pull --rebase` gets it");
    assert_eq!((state(dir, "work"), team.pushed("work", 2)), ("done".into(), commit));
    assert_eq!(dir.git("ls-tree --name-only review/main private work"), "work");
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_protected_base_is_not_pushed_and_each_reviewer_s_latest_word_counts() {
    let team = Team::new().await;
    let dir = &team.dir;
    let before = team.server.branches();
    dir.commit("Unpushed", &[]);
    assert_has(dir.px(&["run", "Work", "--no-integrate"]).success().err(), "/agent/app/pulls/1");

    let dismissed = team.review("REQUEST_CHANGES").await["id"].clone();
    team.api(
        "agent",
        "POST",
        &format!("pulls/1/reviews/{dismissed}/dismissals"),
        json!({"message": "No"}),
    )
    .await;
    dir.px(&["active", "work"]).success();
    assert_eq!(team.world.calls().len(), 3);

    team.review("REQUEST_CHANGES").await;
    for _ in 0..2 {
        dir.px(&["run", "Work"]).code(2);
    }
    team.review("APPROVED").await;
    assert_has(dir.px(&["integrate", "work"]).success().err(), "it is protected");
    assert_has(team.server.branches(), &before);
    assert_eq!(team.api("agent", "GET", "pulls/1", json!({})).await["state"], "open");
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn one_quick_status_does_not_end_the_wait_for_checks_to_start() {
    let team = Team::new().await;
    super::wait_for_checks(&team.dir, 3600);
    let run = || team.dir.px(&["run", "--pr", "--no-wait", "Work"]).success().err();
    run();
    team.check(&team.pushed("work", 1), "success", "quick").await;
    eventually("px has seen the status", || run().contains("more checks may start"));
    assert_eq!(state(&team.dir, "work"), "approved");
}
