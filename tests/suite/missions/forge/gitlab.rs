//! The real `glab`, against a stand-in for GitLab.

use px_core::forge::{
    CheckState, Error, Forge, GitLab, IssueNumber, Merge, Merging, NewPull, PullNumber, PullState,
};
use px_tests::World;
use serde_json::{Value, json};

use super::stand_in::StandIn;

const HEAD: &str = "1111111111111111111111111111111111111111";
const FIVE: PullNumber = PullNumber(5);

fn gitlab() -> (StandIn, GitLab, World) {
    let world = World::temporary();
    let server = StandIn::start("/api/v4/projects/o%2Fsub%2Fr");
    let forge =
        GitLab::new(&server.environment(&world, "glab"), Some(&server.url), "o/sub/r").unwrap();
    (server, forge, world)
}

fn request(status: &str, pipeline: Value) -> Value {
    json!({"id": 900, "iid": 5, "state": "opened", "sha": HEAD, "web_url": "page", "source_project_id": 1,
           "target_project_id": 1, "detailed_merge_status": status, "head_pipeline": pipeline})
}

#[tokio::test]
#[ignore = "needs glab on the PATH"]
async fn a_fork_s_request_is_not_ours_and_a_long_body_is_cut() {
    let (server, forge, _world) = gitlab();
    server.set("GET /issues/3", json!({"iid": 3, "title": "Broken", "description": null}));
    assert_eq!(forge.issue(IssueNumber(3)).await.unwrap().title, "Broken");

    server.set(
        "GET /merge_requests",
        json!([{"id": 1, "iid": 1, "source_project_id": 2, "target_project_id": 1}]),
    );
    server.set("POST /merge_requests", request("checking", Value::Null));
    let body = &"é".repeat(70_000);
    let new =
        NewPull { head: &"a/b".parse().unwrap(), base: &"main".parse().unwrap(), title: "T", body };
    assert_eq!(forge.ensure_pull(new).await.unwrap().number, FIVE);
    assert!(
        server.received("POST /merge_requests")[0]["description"].as_str().unwrap().len() < 65_536
    );

    server.refuse("GET", 429, &[("Retry-After", "3600")]);
    assert!(matches!(forge.probe().await, Err(Error::RateLimited)));
}

#[tokio::test]
#[ignore = "needs glab on the PATH"]
async fn only_developers_count() {
    let (server, forge, _world) = gitlab();
    let user = |id: u32| json!({"id": id, "username": format!("user{id}")});
    let note = |id: u32, by, system| json!({"id": id, "author": user(by), "body": format!("note {id}"), "system": system});
    server.set(
        "GET /merge_requests/5/notes",
        json!([note(1, 1, true), note(2, 2, false), note(3, 3, false), note(4, 1, false)]),
    );
    server.set(
        "GET /merge_requests/5/reviewers",
        json!([{"user": user(1), "state": "requested_changes"}]),
    );
    server.set("GET /members/all/1", json!({"access_level": 30}));
    server.set("GET /members/all/2", json!({"access_level": 20}));
    let remarks = forge.remarks(FIVE).await.unwrap().into_iter();
    assert_eq!(
        json!(remarks.map(|it| (it.text, it.requests_changes)).collect::<Vec<_>>()),
        json!([["user1: note 4", false], ["user1: changes requested", true]])
    );
}

#[tokio::test]
#[ignore = "needs glab on the PATH"]
async fn a_pipeline_counts_only_for_its_own_commit_and_a_merge_takes_the_train() {
    let (server, forge, _world) = gitlab();
    let now = async |status: &str, pipeline: Value| {
        server.set("GET /merge_requests/5", request(status, pipeline));
        forge.pull(FIVE).await.unwrap()
    };
    let stale = now("ci_must_pass", json!({"id": 6, "sha": "22", "status": "success"})).await;
    assert_eq!(forge.checks(&stale).await.unwrap()[0].state, CheckState::Pending);

    let failed = now("ci_must_pass", json!({"id": 7, "sha": HEAD, "status": "failed"})).await;
    server.set(
        "GET /pipelines/7/jobs",
        json!([{"id": 1, "name": "may", "allow_failure": true}, {"id": 2, "name": "test"}]),
    );
    server.set("GET /jobs/2/trace", json!("it broke"));
    let [check] = &forge.checks(&failed).await.unwrap()[..] else { panic!("one job counts") };
    assert_eq!(forge.log(check).await.unwrap().unwrap(), "it broke");

    let how = Merge { head: HEAD.parse().unwrap(), message: None };
    assert!(matches!(forge.merge(&failed, how).await.unwrap(), Merging::NotYet(_)));
    assert_eq!(
        forge.merge(&now("need_rebase", Value::Null).await, how).await.unwrap(),
        Merging::Behind
    );
    let ready = now("mergeable", Value::Null).await;
    server.set("POST /merge_trains/merge_requests/5", Value::Null);
    server.set("PUT /merge_requests/5/merge", json!({}));
    for (has_trains, outcome) in [(true, Merging::Queued), (false, Merging::Done)] {
        server.set("GET", json!({"merge_trains_enabled": has_trains}));
        assert_eq!(forge.merge(&ready, how).await.unwrap(), outcome);
    }
    assert_eq!(server.received("PUT /merge_requests/5/merge"), [json!({"sha": HEAD})]);
    server.set("GET /merge_requests/5", json!({"iid": 5, "state": "merged", "sha": HEAD}));
    assert_eq!(forge.pull(FIVE).await.unwrap().state, PullState::Merged(HEAD.parse().ok()));
}

#[tokio::test]
#[ignore = "needs glab on the PATH"]
async fn a_child_pipeline_counts_and_a_manual_one_needs_a_person() {
    let (server, forge, _world) = gitlab();
    let checks = async |status: &str| {
        let pipeline = json!({"id": 7, "project_id": 1, "sha": HEAD, "status": status});
        server.set("GET /merge_requests/5", request("mergeable", pipeline));
        forge.checks(&forge.pull(FIVE).await.unwrap()).await.unwrap()
    };
    assert!(checks("manual").await[0].needs_person);

    let child = json!({"id": 8, "project_id": 1, "status": "failed"});
    server.set(
        "GET /pipelines/7/bridges",
        json!([{"id": 1, "name": "start", "downstream_pipeline": child}]),
    );
    server.set("GET /pipelines/7/jobs", json!([]));
    server.set("GET /pipelines/8/jobs", json!([{"id": 2, "name": "test"}]));
    server.set("GET /jobs/2/trace", json!("it broke"));
    for parent in ["success", "failed", "failed"] {
        let [check] = &checks(parent).await[..] else { panic!("one job counts") };
        assert_eq!(check.state, CheckState::Failed);
        assert_eq!(forge.log(check).await.unwrap().unwrap(), "it broke");
    }
}
