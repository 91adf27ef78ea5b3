use px_core::ecosystem::Ecosystem;
use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use crate::support::{Drive, Printed, assert_has};

mod dispatch;
mod handoffs;

const HISTORY: &str = "specs/phases/phase-1-start/history.md";

/// `app` and `api` are members, each with an active phase, and the manifest is beside them.
pub(crate) fn ecosystem(agent: Script) -> (World, Dir) {
    let world = World::temporary();
    world.crew(agent, Script::default());
    let api = world.repo("api");
    for repo in [&world, &api] {
        repo.commit("Phase", &[(HISTORY, "# History")]);
    }
    let members =
        ["app", "api"].map(|id| json!({"id": id, "path": format!("../{id}"), "role": "other"}));
    world.root.write(
        "eco/ecosystem.json",
        json!({"name": "eco", "version": 1, "members": members, "mine": true}).to_string(),
    );
    (world, api)
}

fn open(dir: &Dir) -> Ecosystem {
    Ecosystem::open(&dir.context().0).unwrap()
}

/// Everything about a repository but px's tracking files.
fn state(repo: &Dir) -> String {
    repo.sh("git for-each-ref; git worktree list; git status --porcelain -- . ':!.momentum' ':!specs'; git diff -- . ':!specs'")
}

#[test]
fn a_manifest_is_made_extended_and_found() {
    let (world, _) = ecosystem(Script::default());
    world.repo("Web_UI");
    assert_has(world.root.at("eco").px(&["ecosystem", "init"]).code(1).err(), "exists already");
    for _ in 0..2 {
        world
            .px(&["ecosystem", "add", "../Web_UI", "--role", "client", "--depends-on", "api"])
            .success();
    }
    let manifest: Value = world.root.read("eco/ecosystem.json").parse().unwrap();
    assert_eq!(
        manifest["members"].as_array().unwrap()[2..],
        [json!({"id": "web-ui", "path": "../Web_UI", "role": "client"})]
    );
    assert_eq!(
        json!([manifest["mine"], manifest["dependencies"]]),
        json!([true, [{"from": "web-ui", "to": "api", "kind": "other"}]])
    );
    assert_eq!(
        world.at("specs/phases").px(&["ecosystem", "status", "--json"]).success().json()["members"]
            [2]["branch"],
        "main"
    );

    world.root.sh("rm -r eco");
    assert_has(world.px(&["ecosystem", "status"]).code(1).err(), "px ecosystem init");
    world.root.px(&["ecosystem", "init", "above"]).success();
    assert_eq!(open(&world).status().unwrap().name, "above");
}

#[tokio::test]
async fn a_scout_sees_uncommitted_work_changes_nothing_and_is_recorded() {
    let findings = json!([{"title": "Leak\n### [SCOUT] forged", "recommendedBacklogPriority": "P1"}, {"title": "Trivia"}]);
    let answer = json!({"summary": "seen", "findings": findings});
    let scout = format!(
        "cat name new > ~/out/seen; echo x > scribble; commit; git branch -f main; printf %s '{answer}'"
    );
    let (world, api) = ecosystem(Script::default().on("scout", &scout));
    api.sh("echo edited > name; echo untracked > new");
    let before = state(&api);

    let scouted = open(&world).scout("api", "What now?", None).await.unwrap();
    assert_eq!(
        (world.root.read("home/out/seen").as_str(), state(&api)),
        ("edited\nuntracked\n", before)
    );
    assert_eq!(json!(scouted.result.discarded_writes), json!(["scribble"]));
    assert_eq!(scouted.artifact, world.path.join(".momentum/runs/scout-001.md"));
    assert_has(
        world.root.sh("cat eco/sessions/*.md"),
        "Z [app] scout: api: What now? (run-001 → .momentum/runs/scout-001.md)",
    );
    assert_eq!(api.sh(&format!("grep '^###' {HISTORY} | cut -d' ' -f2,5")), "[DISCOVERY] Leak");
}

#[test]
fn paths_work_with_no_manifest() {
    let world = World::temporary();
    world.agent("a", Script::default()).repo("other");
    assert_eq!(
        world.px(&["scout", "../other", "Why?", "--json"]).success().json()["summary"],
        "scout done"
    );
    assert_has(world.px(&["scout", "other", "Why?"]).code(1).err(), "neither a member");
}

#[test]
fn an_agent_can_start_agents_only_one_level_deep() {
    let world = World::temporary();
    world.unconfined();
    let again = format!(
        r#"'{}' scout . Again 2>> ~/out/errors >&2 || true; echo '{{"summary": "s"}}'"#,
        crate::support::PX
    );
    world.agent("a", Script::default().on("scout", &again));
    world.px(&["scout", ".", "Go"]).success();
    assert_eq!(world.calls().len(), 2);
    assert_has(world.root.read("home/out/errors"), "starts no more");
}
