use px_core::ecosystem::DispatchOptions;
use px_tests::{Script, World};
use serde_json::{Value, json};

use super::{HISTORY, ecosystem, open, state};
use crate::support::{Drive, Printed, assert_has};

fn by_repo(cases: &str) -> Script {
    let answer = r#"echo "{\"summary\": \"about $name\", \"filesWritten\": [\"claimed\"], \"branch\": \"claimed\"}""#;
    Script::default()
        .on("dispatch", &format!("name=$(cat name); case $name in {cases} esac; {answer}"))
}

#[test]
fn a_crash_a_limit_and_a_write_are_all_reported_and_no_checkout_changes() {
    let world = World::temporary();
    // The others have started by the time that the limit blocks their agent.
    let cases = "crash) once 1; echo boom >&2; exit 3 ;; writes) once 2; touch junk; commit ;; limit) await 1; await 2; hit_limit ;;";
    world.agent("a", by_repo(cases)).agent("b", Script::default());
    world.edit_agents(|file| file["steps"]["dispatch"] = json!({"eligible": ["a"]}));
    let repos = ["crash", "limit", "writes"].map(|name| world.repo(name));
    let before = repos.each_ref().map(state);

    let args = [
        "dispatch",
        "../crash",
        "../limit",
        "../writes",
        "../nowhere",
        "--prompt",
        "Audit",
        "--read-only",
        "--json",
    ];
    let ran = world.px(&args).code(2);
    let done = ran.json();
    assert_has(ran.err(), "warning: `../nowhere` is neither");
    assert_has(&done["failures"][0]["error"]["message"], "exit code 3: boom");
    assert_has(&done["failures"][1]["error"]["message"], "usage limit");
    let result = &done["results"][0];
    assert_eq!(
        json!([result["discardedWrites"], result["filesWritten"], result["branch"]]),
        json!([["junk"], [], null])
    );
    for part in
        ["synthesis done", "crash failed", "limit failed", "writes: the agent wrote although"]
    {
        assert_has(&done["synthesis"], part);
        assert_has(world.read(".momentum/runs/dispatch-001.md"), part);
    }
    assert_eq!(repos.each_ref().map(state), before);
    assert_has(
        world.px(&["dispatch", "x", "y", "--prompt", "Audit"]).code(1).err(),
        "none of the repositories exists",
    );
}

#[tokio::test]
async fn a_change_gets_a_new_branch_only_if_it_passes_that_repository_s_gate_and_a_review() {
    let world = World::temporary();
    let critic = "if [ $(cat name) = rejected ]; then reject no; else approve; fi";
    world.crew(by_repo("audit) ;; *) touch fix ;;"), Script::default().on("review", critic));
    let [good, gated, rejected, audit] =
        ["good", "gated", "rejected", "audit"].map(|name| world.repo(name));
    gated.commit(
        "Gate",
        &[("workflow.config.json", r#"{"adapters": {"verification": {"command": "false"}}}"#)],
    );
    good.sh("git branch dispatch/fix-it; echo mine > note");

    let mut how = DispatchOptions::default();
    how.prompt = "Fix it".into();
    let repos = ["../good", "../gated", "../rejected", "../audit"].map(String::from);
    let done = json!(open(&world).dispatch(&repos, &how).await.unwrap());
    let facts = |result: &Value| json!([result["name"], result["branch"], result["filesWritten"]]);
    assert_eq!(
        json!([facts(&done["results"][0]), facts(&done["results"][1])]),
        json!([["good", "dispatch/fix-it-2", ["fix"]], ["audit", null, []]])
    );
    assert_eq!(
        good.sh("git diff --name-only main dispatch/fix-it-2; git status --short --branch"),
        "fix\n## main\n?? note"
    );
    for repo in [&gated, &rejected, &audit] {
        assert_eq!(repo.git("branch"), "* main");
    }
    assert_eq!(
        rejected.git("diff --name-only main $(git for-each-ref --format='%(refname)' refs/px)"),
        "fix"
    );
}

#[test]
fn ordered_follows_the_dependencies_and_passes_results_on() {
    let (world, _) =
        ecosystem(by_repo(r#"*) echo $name >> ~/out/order; cp "$PROMPT" ~/out/$name ;;"#));
    for (name, needs) in [("lib", "api"), ("web", "lib")] {
        world.repo(name);
        world.px(&["ecosystem", "add", &format!("../{name}"), "--depends-on", needs]).success();
    }
    let args = ["dispatch", "web", "api", "--prompt", "Trace it", "--ordered", "--read-only"];
    world.px(&args).success();
    assert_eq!(world.root.read("home/out/order"), "api\nweb\n");
    assert_has(world.root.read("home/out/web"), "api: about api");
    assert_has(world.read(HISTORY), "### [NOTE]");

    world.px(&["ecosystem", "add", "../api", "--depends-on", "web"]).success();
    assert_has(world.px(&args).code(1).err(), "cycle: web, api");
}
