//! `xab --open-pr` and `--pr`, on a real Gitea.

use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use super::connected;
use super::server::Server;
use crate::support::{Drive, PX, Printed, XAB, assert_has};

struct Project {
    server: Server,
    world: World,
    dir: Dir,
}

impl Project {
    /// The forge has `main`, `release-1` and `release-2`.
    async fn new() -> Self {
        let server = Server::start().await;
        let (world, dir) = connected(&server, Script::default()).await;
        let project = Self { server, world, dir };
        project.git("push -q review main main:refs/heads/release-1 main:refs/heads/release-2");
        // It has no pull requests to list until it has taken the push in.
        project.server.retry("agent", "GET", "repos/agent/app/pulls", json!({})).await;
        project
    }

    fn git(&self, words: &str) -> String {
        let token = self.server.token("agent");
        self.dir.git(&format!("-c 'http.extraHeader=Authorization: token {token}' {words}"))
    }

    async fn api(&self, method: &str, path: &str, body: Value) -> Value {
        self.server.api("agent", method, &format!("repos/agent/app/{path}"), body).await
    }

    async fn post(&self, path: &str, body: Value) {
        self.server.retry("agent", "POST", &format!("repos/agent/app/{path}"), body).await;
    }

    async fn open(&self) -> Vec<String> {
        let pulls = self.api("GET", "pulls?state=open&sort=oldest", json!({})).await;
        pulls
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["number"], it["title"].as_str().unwrap()))
            .collect()
    }

    fn xab(&self, args: &[&str]) -> assert_cmd::assert::Assert {
        self.dir.xab(&[&["--source-ref=main", "--no-agent", "--open-pr"], args].concat())
    }
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_rebased_pull_request_goes_to_the_branches_that_its_labels_name() {
    let project = Project::new().await;
    let dir = &project.dir;
    dir.git("checkout -q -b topic");
    dir.commit("One", &[("one", "")]);
    dir.commit("Two, which fixes #9 for @person", &[("two", "")]);
    dir.git("checkout -q main");
    dir.commit("Unrelated", &[("unrelated", "")]);
    project.git("push -q review main topic");
    let mut labels = Vec::new();
    for name in ["backport 1", "backport 2", "bug"] {
        labels.push(
            project.api("POST", "labels", json!({"name": name, "color": "#000000"})).await["id"]
                .clone(),
        );
    }
    project
        .post("pulls", json!({"head": "topic", "base": "main", "title": "Topic", "labels": labels}))
        .await;
    assert_has(project.xab(&["--pr=1"]).code(1).err(), "pull request 1 is not merged");
    project.post("pulls/1/merge", json!({"Do": "rebase"})).await;
    project.git("pull -q --ff-only review main");

    for _ in 0..2 {
        assert_has(project.xab(&["--pr=#1"]).success().out(), "/agent/app/pulls/3");
        assert_eq!(
            project.open().await,
            ["2 [release-1] Backport 2 commits", "3 [release-2] Backport 2 commits"]
        );
    }
    assert_eq!(dir.git("diff --name-only review/release-2 review/backmerge/release-2"), "one\ntwo");
    let body = project.api("GET", "pulls/2", json!({})).await["body"].to_string();
    assert_has(body, "fixes #&#8203;9 for @&#8203;person");

    dir.commit("Squashed (#1)", &[("squashed", "")]);
    dir.commit("Names no pull request (#99)", &[("other", "")]);
    let list = |label| {
        dir.xab(&["--source-ref=main", "--target-ref=review/release-1", "--list-only", label])
            .success()
            .out()
    };
    // The forge says that the last one is not the pull request, whatever its subject says.
    for flag in ["--label=bug", "--pr=1"] {
        let listed = list(flag);
        assert!(
            listed.contains("0 missing, 2 present") && !listed.contains("Squashed"),
            "{listed}"
        );
    }
    assert_eq!(list("--label=none"), "");
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_scheduled_run_follows_its_pull_request_in_this_clone_or_a_fresh_one() {
    let project = Project::new().await;
    let dir = &project.dir;
    let run = || project.xab(&["--target-ref=review/release-1"]).success();
    let forget = || dir.sh("git branch -qD backmerge/release-1; rm -r .git/px/backmerge");
    assert_has(run().err(), "nothing to propose");
    dir.commit("One", &[("one", "")]);
    run();
    let first = dir.id("backmerge/release-1");

    forget();
    dir.commit("Two", &[("two", "")]);
    run();
    assert_eq!(dir.id("review/backmerge/release-1~"), first);
    assert_eq!(project.open().await, ["1 [release-1] Backport 2 commits"]);

    for (number, name) in [(1, "Three"), (2, "Four")] {
        let head = dir.id("backmerge/release-1");
        project
            .post(&format!("pulls/{number}/merge"), json!({"Do": "squash", "head_commit_id": head}))
            .await;
        if number == 2 {
            forget();
        }
        assert_has(run().err(), "nothing to propose");
        dir.commit(name, &[(name, "")]);
        run();
        assert_eq!(project.open().await, [format!("{} [release-1] {name}", number + 1)]);
    }
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn no_one_s_work_is_overwritten_and_no_unpushed_commit_goes_along() {
    let project = Project::new().await;
    let dir = &project.dir;
    dir.git("checkout -q -b release-1");
    dir.commit("Private", &[("private", "")]);
    project.git("push -q review HEAD:refs/heads/backmerge/release-2");
    dir.git("checkout -q main");
    dir.commit("Fix", &[("fix", "")]);
    let said = project.xab(&["--target-ref=release-2", "--target-ref=release-1"]).code(2).err();
    assert_has(said, "may be someone's work");
    assert_eq!(dir.id("review/backmerge/release-2"), dir.id("release-1"));
    assert_eq!(dir.git("diff --name-only review/release-1 review/backmerge/release-1"), "fix");
    assert_has(
        project.xab(&["--target-ref=release-2", "--work-branch=release-2"]).code(1).err(),
        "never pushed",
    );
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn the_action_s_script_opens_the_pull_requests_and_no_gate_sees_its_token() {
    let Project { server, world, dir } = &Project::new().await;
    world.program("px", &format!("exec '{PX}' \"$@\""));
    world.program("xab", &format!("exec '{XAB}' \"$@\""));
    dir.commit("Mend it (#7)", &[("fix", "")]);
    dir.git("update-ref refs/remotes/origin/main main");
    let token = server.token("agent");
    let gate = format!("! env | grep -F \"$(echo {}-{} | tr -d -)\"", &token[..20], &token[20..]);
    let inputs = [
        ("SOURCE", "main"),
        ("TARGETS", "release-1\nrelease-2\n"),
        ("PR", "7"),
        ("VERIFY", &gate),
        ("ARGUMENTS", "--no-agent\n--subject=[{target}] {subject}"),
        ("PROVIDER", "forgejo"),
        ("TOKEN", token),
        ("GITHUB_SERVER_URL", &server.url),
        ("GITHUB_REPOSITORY", "agent/app"),
        ("SCRIPT", concat!(env!("CARGO_MANIFEST_DIR"), "/../actions/backmerge/run.sh")),
    ];
    let runner = inputs.iter().fold(Dir::clone(world), |dir, (name, value)| dir.with(name, value));
    for _ in 0..2 {
        assert_has(runner.sh(r#"bash "$SCRIPT""#), "/agent/app/pulls/2");
    }
    assert_eq!(
        dir.git("log -1 --format=%s review/backport/7-to-release-2"),
        "[release-2] Mend it (#7)"
    );
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_commit_made_after_the_merged_pull_request_is_carried_on_or_stops_its_target() {
    for conflicts in [false, true] {
        let project = Project::new().await;
        let dir = &project.dir;
        let run = || project.xab(&["--target-ref=review/release-1"]);
        dir.commit("One", &[("one", "")]);
        run().success();
        let head = dir.id("backmerge/release-1");
        project.post("pulls/1/merge", json!({"Do": "squash", "head_commit_id": head})).await;
        dir.git("checkout -q backmerge/release-1");
        let later = dir.commit("Later", &[("later", "mine")]);
        if conflicts {
            project.git("fetch -q review");
            dir.git("checkout -q --detach review/release-1");
            dir.commit("Theirs", &[("later", "theirs")]);
            project.git("push -q review HEAD:release-1");
        }
        dir.git("checkout -q main");
        if conflicts {
            assert_has(run().failure().err(), "cannot be carried on");
            assert_eq!(dir.id("backmerge/release-1"), later);
        } else {
            run().success();
            assert_eq!(dir.git("log --format=%s review/release-1..backmerge/release-1"), "Later");
        }
    }
}
