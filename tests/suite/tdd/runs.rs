//! Whole runs: slices, resuming, rolling, missions and models.

use std::sync::Arc;

use px_core::tdd::{Options, Tdd};
use px_core::{Asker, Question};
use serde_json::json;

use super::{GREEN, RED, agent, changed, project, starts, tdd, tdd_with};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

const TWO: (&str, &str) = (
    "decompose",
    r#"echo '{"slices": [{"title": "one", "behavior": "It exists."}, {"title": "two"}]}'"#,
);

#[test]
fn each_slice_is_one_conventional_commit_and_the_checkout_is_untouched() {
    let world = project(&[TWO, ("red", &format!("{RED}; commit"))]);
    let result = world.px(&["tdd", "--text", "Work", "--json"]).success().json();
    assert_eq!(
        json!([result["branch"], result["slices"][1]["title"], result["slices"][1]["commit"]]),
        json!(["tdd/work", "two", world.id("tdd/work")])
    );
    assert_eq!(world.git("log --format=%B main..tdd/work"), "feat: two\n\nfeat: one\n\nIt exists.");
    assert_eq!(
        world.calls()[..6],
        ["a intake", "a decompose", "a red", "a verify-red", "a green", "a refactor"]
    );
    assert_eq!(
        (world.git("status --porcelain"), world.git("worktree list").lines().count()),
        (String::new(), 1)
    );
    assert_has(
        world.px(&["tdd", "--text", "More", "--branch", "main"]).code(1).err(),
        "is checked out",
    );
}

#[tokio::test]
async fn a_killed_run_goes_on_after_its_last_slice() {
    let world = project(&[
        TWO,
        ("green", &format!("if [ $NAME = two ] && once stuck; then sleep 600; fi; {GREEN}")),
    ]);
    let mut px = world.start(PX, &["tdd", "--text", "Work"]);
    eventually("the second green runs", || world.root.has("records/once-stuck"));
    px.kill().unwrap();
    px.wait().unwrap();
    for _ in 0..2 {
        assert!(tdd(&world).await.unwrap().complete);
    }
    assert_eq!(
        (
            world.git("rev-list --count main..tdd/work").as_str(),
            starts(&world, "decompose"),
            starts(&world, "red")
        ),
        ("2", 1, 2)
    );
}

#[tokio::test]
async fn a_phase_that_is_cut_off_goes_on_from_its_work() {
    for (step, work, file) in [("red", RED, "tests/half"), ("green", GREEN, "src/half")] {
        for signal in ["TERM", "KILL"] {
            let cut =
                format!("if once cut; then touch {file}; kill -{signal} $PPID; sleep 600; fi");
            let world = project(&[(step, &format!("{cut}; {work}"))]);
            world.guarded().px(&["tdd", "--text", "Work"]).failure();
            tdd(&world).await.unwrap();
            assert_has(changed(&world), file);
            assert_eq!(starts(&world, "red") + starts(&world, "green"), 3);
        }
    }
}

#[tokio::test]
async fn rolling_plans_one_item_at_a_time_up_to_its_limit() {
    let plan = r#"if [ -e src/item3 ]; then echo '{"slices": []}'; else echo "{\"slices\": [{\"title\": \"item$(($(ls src | wc -l)))\"}, {\"title\": \"unused\"}]}"; fi"#;
    let world = project(&[("decompose", plan)]);
    let (progress, _) = tdd_with(&world, |options| options.rolling = Some(2)).await.unwrap();
    assert_eq!((progress.slices.len(), progress.complete), (2, false));
    assert_eq!(
        world.px(&["rolling", "--text", "Work", "--json"]).success().json()["complete"],
        true
    );
    assert_has(world.prompt("a-decompose"), "- item1\n- item2\n- item3");
    assert_eq!(world.git("rev-list --count main..tdd/work"), "3");
}

#[tokio::test]
async fn open_questions_go_to_the_user_when_there_is_one() {
    struct User;
    #[async_trait::async_trait]
    impl Asker for User {
        async fn answer(&self, question: &Question) -> Option<String> {
            Some(format!("yes to {question}"))
        }
    }
    let world =
        project(&[("intake", r#"echo '{"summary": "s", "openQuestions": ["Empty too?"]}'"#)]);
    assert_has(
        tdd_with(&world, |_| {}).await.unwrap().1,
        "no one can answer this open question: Empty too?",
    );
    let mut context = world.context().0;
    let mut options = Options::default();
    context.asker = Some(Arc::new(User));
    options.text = Some("Again".into());
    Tdd::open(&context, &options).unwrap().run().await.unwrap();
    assert_has(world.prompt("a-green"), "yes to Empty too?");
}

#[test]
fn a_mission_can_be_implemented_test_first() {
    let world = project(&[TWO]);
    world.px(&["draft", "Work"]).success();
    assert_eq!(
        world.px(&["active", "work", "--tdd", "--json"]).success().json()["state"],
        "approved"
    );
    assert_has(world.git("log --format=%s mission/work"), "feat: two\nfeat: one");
    world.px(&["integrate", "work"]).success();
    assert_has(
        world.read("missions/work/CP-1.md"),
        "| two | px saw this fail and then pass: sh run.sh |",
    );
    assert_eq!((starts(&world, "active"), starts(&world, "review")), (0, 1));
}

#[test]
fn a_mission_s_fix_rounds_stay_test_first_where_a_test_can_show_the_fault() {
    let plan = r#"if grep -q 'Mind the name' "$PROMPT"; then echo '{"slices": []}'
        elif grep -q 'It lacks two' "$PROMPT"; then echo '{"slices": [{"title": "two"}]}'
        else echo '{"slices": [{"title": "one"}]}'; fi"#;
    let review = "if [ ! -e src/two ]; then reject 'It lacks two'
        elif [ ! -e src/named ]; then reject 'Mind the name'; else approve; fi";
    let rest = r#"if grep -q 'Mind the name' "$PROMPT"; then touch src/named; fi"#;
    let world = project(&[("decompose", plan), ("review", review), ("active", rest)]);
    world.px(&["draft", "Work"]).success();
    world.px(&["active", "work", "--tdd"]).success();
    assert_has(world.git("log --format=%s --grep=^feat mission/work"), "feat: two\nfeat: one");
    assert_eq!(["red", "active", "review"].map(|step| starts(&world, step)), [2, 2, 3]);
}

#[tokio::test]
async fn local_mode_asks_ollama_what_it_has() {
    let world = project(&[]);
    let table = "NAME  ID  SIZE  MODIFIED\nhere:latest  1a  4.7 GB  now\ncopy:9b  2b  -  now";
    world.program("ollama", &format!("[ $1 = list ] && echo '{table}'"));
    world.program(
        "opencode",
        r#"echo "$*" | sed 's/.*--model=\([^ ]*\).*/\1/' >> ~/out/tried; exit 1"#,
    );
    let local = async |models: [&str; 2]| {
        let settings = json!({"forge": {"localModels": models}});
        world.root.write("home/.pi/agent/settings.json", settings.to_string());
        tdd_with(&world, |options| options.local = true).await.unwrap_err()
    };
    assert_has(local(["ollama/here", "ollama/copy:9b"]).await, "ollama/copy:9b to its cloud");
    assert!(!world.root.has("home/out/tried"));
    local(["ollama/gone", "ollama/here"]).await;
    assert_eq!(world.root.read("home/out/tried"), "ollama/here\nollama/gone\n");
}

#[tokio::test]
async fn phases_have_profiles_skills_and_roles_that_can_be_replaced() {
    let record = r#"echo "$PX_STEP $PX_MODEL $PX_EFFORT" >> ~/out/models"#;
    let world = project(&[("red", &format!("{record}; {RED}")), ("refactor", record)]);
    let adapters = json!({"agents": {"models": {"a": {"model": "large", "steps": {"cheap": "small"}}}}, "verification": {"command": "sh run.sh"}});
    world.write(
        "workflow.config.json",
        json!({"adapters": adapters, "forge": {"skills": {"verifyRed": ["diagnose"]}}}).to_string(),
    );
    world.write(".pi/agents/forge-red.md", "---\r\ntools: edit\r\n---\r\nPROJECT RED");
    world.root.write("agents/forge-red.md", "USER RED");
    world.root.write("agents/forge-green.md", "USER GREEN");
    tdd(&world.with("PI_FORGE_USER_AGENTS_DIR", "../agents")).await.unwrap();
    assert_eq!(world.root.read("home/out/models"), "red large medium\nrefactor small low\n");
    assert!(
        world.prompt("a-red").starts_with("PROJECT RED\n")
            && world.prompt("a-green").starts_with("USER GREEN\n")
    );
    assert_has(world.prompt("a-green"), "Change only production code");
    assert_has(world.prompt("a-verify-red"), "diagnose");
}

#[tokio::test]
async fn local_mode_goes_down_its_list_and_never_to_a_hosted_agent() {
    let world = project(&[]);
    let local = async |models: &[&str]| {
        world.root.write(
            "home/.pi/agent/settings.json",
            json!({"forge": {"localModels": models}}).to_string(),
        );
        tdd_with(&world, |options| options.local = true).await
    };
    assert_has(local(&["ollama/x"]).await.unwrap_err(), "no installed agent that can be held");
    world.program("opencode", r#"echo "$* $OPENCODE_CONFIG_CONTENT" >> ~/out/tried; exit 1"#);
    for hosted in ["openai/y", "ollama/y:cloud", "ollama/y:120b-cloud"] {
        assert_has(local(&["ollama/x", hosted]).await.unwrap_err(), "local model number 2");
    }
    assert_has(
        local(&["ollama/x", "lmstudio/y"]).await.unwrap_err(),
        "all eligible agents exhausted",
    );
    assert_eq!(
        world.root.sh(
            r#"sed 's/.*--model=\([^ ]*\).*"enabled_providers":\([^,]*\).*/\1 \2/' home/out/tried"#
        ),
        "ollama/x [\"ollama\"]\nlmstudio/y [\"lmstudio\"]"
    );
    assert!(world.calls().is_empty());

    world
        .agent("mine", agent(&[]))
        .edit_agents(|file| file["agents"]["mine"]["local"] = json!(true));
    local(&["ollama/x"]).await.unwrap();
    assert!(world.calls().iter().all(|call| call.starts_with("mine (ollama/x) ")));
}
