//! Pull requests: against a real Gitea, whose API Forgejo forked, and through the real `gh` and `glab`.

mod backports;
mod dialects;
mod github;
mod gitlab;
mod night;
mod protected;
mod server;
mod stand_in;

use px_tests::{Dir, Script, World};
use serde_json::json;

use self::server::Server;
use super::secrets::TOKEN;
use super::{approve, assert_no_leftovers, crewed, integrate, mission, run};
use crate::support::{Drive, Printed, assert_has};

/// A world whose missions are shown on `server`, and its repository with the token set.
async fn connected(server: &Server, author: Script) -> (World, Dir) {
    server.api("agent", "POST", "user/repos", json!({"name": "app", "private": true})).await;
    server
        .api("agent", "PUT", "repos/agent/app/collaborators/person", json!({"permission": "write"}))
        .await;
    let world = crewed(author);
    world.root.write("token", format!("{}\r\n", server.token("agent")));
    let dir = world.with("FORGEJO_TOKEN_FILE", world.root.path.join("token"));
    assert_eq!(
        dir.px(&["setup-review", "--base-url", &server.url, "--repo", "agent/app"]).success().err(),
        ""
    );
    wait_for_checks(&dir, 0);
    (world, dir)
}

fn wait_for_checks(dir: &Dir, seconds: u32) {
    let mut config: serde_json::Value = dir.read("workflow.config.json").parse().unwrap();
    config["adapters"]["review"]["checkStartSeconds"] = seconds.into();
    config["adapters"]["review"]["pushBase"] = true.into();
    dir.commit("Configure", &[("workflow.config.json", &config.to_string())]);
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_branch_is_not_pushed_while_any_of_its_commits_holds_a_secret() {
    let server = Server::start().await;
    let author = format!("echo {} > key; commit; echo clean > key", TOKEN.concat());
    let (world, dir) = connected(&server, Script::implementing(&author)).await;
    dir.px(&["run", "Work", "--no-integrate"]).code(2);
    assert_has(world.prompt("author-active-work"), "key holds what looks like a secret");
    assert_eq!(dir.git("branch --remotes --list '*/mission/*'"), "");
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn the_user_s_unpushed_commits_are_pushed_only_when_that_is_asked_for() {
    let server = Server::start().await;
    let (_world, dir) = connected(&server, Script::default()).await;
    run(&dir, "First").await.unwrap();
    let pushed = server.branches();
    let config = dir.read("workflow.config.json").replace(r#""pushBase":true"#, r#""_":0"#);
    dir.commit("Private", &[("workflow.config.json", &config)]);
    assert_has(run(&dir, "Second").await.unwrap(), "adapters.review.pushBase");
    assert!(dir.has("second.txt"));
    assert_eq!(server.branches(), pushed);
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn people_s_remarks_reach_the_agent_and_the_landing_closes_the_pull_request() {
    let server = Server::start().await;
    let (world, dir) =
        connected(&server, Script::implementing(r#"echo "x$FORGEJO_TOKEN_FILE" >> x"#)).await;
    approve(&dir, "Work").await;
    for number in 0..55 {
        server
            .api(
                "person",
                "POST",
                "repos/agent/app/issues/1/comments",
                json!({"body": format!("remark {number}")}),
            )
            .await;
    }
    let lines = json!([{"path": "x", "new_position": 1, "body": "on this line"}]);
    let review = json!({"event": "REQUEST_CHANGES", "body": "rename it", "comments": lines});
    server.api("person", "POST", "repos/agent/app/pulls/1/reviews", review).await;
    assert_has(integrate(&dir, "work").await.unwrap_err(), "rename it");

    dir.commit("Meanwhile", &[("other", "")]);
    assert_has(run(&dir, "Work").await.unwrap_err(), "waits for a person's approval");
    mission(&dir, "work").approve().await.unwrap();
    let said = run(&dir, "Work").await.unwrap();
    assert!(!said.contains("without the forge"), "{said}");
    let prompt = world.prompt("author-active-work");
    ["remark 0", "remark 54", "rename it", "on this line"]
        .iter()
        .for_each(|remark| assert_has(&prompt, remark));
    assert!(!prompt.contains("Review round"));

    let get = async |path: &str| {
        server.api("agent", "GET", &format!("repos/agent/app/{path}"), json!({})).await
    };
    let pulls = get("pulls?state=all").await;
    assert_eq!(
        json!([pulls.as_array().unwrap().len(), pulls[0]["state"], pulls[0]["base"]["ref"]]),
        json!([1, "closed", "main"])
    );
    assert_has(get("issues/1/comments").await, "Review round 1: `critic` approved");
    assert_eq!(server.branches(), format!("{} main", dir.id("main")));
    assert_eq!(dir.read("x"), "x\nx\n");
    assert_eq!(
        dir.sh(&format!("grep -rl {} . ../state ../records || true", server.token("agent"))),
        ""
    );
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_pull_request_that_was_merged_there_is_followed_and_not_landed_again() {
    let server = Server::start().await;
    let (world, dir) = connected(&server, Script::default()).await;
    world.task(1, "One", &[]);
    dir.commit("Plan", &[]);
    approve(&dir, "task-1").await;
    server.merge(1).await;
    integrate(&dir, "task-1").await.unwrap();
    assert_eq!(dir.git("log --format=%an -- task-1.txt"), "agent");
    assert_has(dir.git("reflog main"), "px: merged on the forge");
    assert_has(dir.read("backlog/completed/task-1 - Task.md"), "status: done");
    assert_eq!((server.branches(), world.calls().len()), (format!("{} main", dir.id("main")), 3));
    assert_no_leftovers(&dir);
}

#[tokio::test]
#[ignore = "needs gitea on the PATH"]
async fn a_baseline_that_has_diverged_is_never_overwritten() {
    let server = Server::start().await;
    let (_world, dir) = connected(&server, Script::default()).await;
    let said = run(&dir, "First").await.unwrap();
    assert!(!said.contains("without the forge"), "{said}");
    dir.git("commit -q --amend -m Rewritten");
    let before = server.branches();
    assert_has(run(&dir, "Second").await.unwrap(), "has diverged");
    assert_eq!(server.branches(), before);
}

#[tokio::test]
async fn a_forge_that_is_down_costs_one_warning() {
    let world = crewed(Script::default());
    // A server of the test's own, which hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    world
        .configure(json!({"review": {"provider": "forgejo", "baseUrl": url, "repo": "agent/app"}}));
    world.git(&format!("remote add review {url}/agent/app.git"));
    let said = run(&world.with("FORGEJO_TOKEN", "dummy"), "Work").await.unwrap();
    assert_eq!(said.matches("going on without the forge").count(), 1, "{said}");
}

#[tokio::test]
async fn github_is_reached_through_gh_and_strangers_cannot_steer_the_agent() {
    let world = crewed(Script::default());
    world.sh("git init -q --bare ../hub.git; git remote add review ../hub.git");
    world.configure(json!({"review": {"provider": "github", "repo": "o/r", "pushBase": true}}));
    let pull = json!({"number": 5, "html_url": "page", "merged_at": null, "head": {"ref": "mission/work"}});
    let comments = json!([
        {"id": 1, "user": {"login": "a"}, "body": "from a member", "author_association": "MEMBER"},
        {"id": 2, "user": {"login": "b"}, "body": "from a stranger", "author_association": "NONE"},
    ]);
    world.program(
        "gh",
        &format!(
            r#"echo "$3 $4 $(cat)" >> ~/out/requests
        case "$3 $4" in
        "GET repos/o/r/issues/5/comments?page=1&"*) echo '{comments}' ;;
        GET*page=*) echo '[]' ;;
        *) echo '{pull}' ;;
        esac"#
        ),
    );
    run(&world, "Work").await.unwrap();
    let prompt = world.prompt("author-active-work");
    let requests = world.root.read("home/out/requests");
    assert!(prompt.contains("from a member") && !prompt.contains("from a stranger"));
    assert_eq!(
        requests.matches(r#"POST repos/o/r/pulls {"head":"mission/work","base":"main""#).count(),
        1
    );
    assert_has(requests, r#"PATCH repos/o/r/pulls/5 {"state":"closed"}"#);
    assert_eq!(
        world.git("ls-remote review"),
        format!("{0}\tHEAD\n{0}\trefs/heads/main", world.id("main"))
    );
}
