//! Every prompt, as an agent gets it.

use std::path::{Path, PathBuf};

use px_tests::{Script, Workflow, World};
use serde_json::json;

use crate::support::{Drive, REFS};

/// Compares the last prompt of each of `calls` with its snapshot.
fn assert_prompts(scene: &str, world: &World, calls: &[&str]) {
    let root = regex::escape(world.root.path.to_str().unwrap());
    let filters = vec![
        (&*root, "[root]"),
        (r"\b[0-9a-f]{40}\b", "[id]"),
        (r"\b[0-9a-f]{10}\b", "[short id]"),
        (r" [0-9a-f]{16}>>>", " [fence]>>>"),
        (r"index [0-9a-f]+\.\.[0-9a-f]+", "index [ids]"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
    ];
    insta::with_settings!({filters => filters, snapshot_path => "prompts", prepend_module_to_snapshot => false, omit_expression => true}, {
        for call in calls {
            let prompt = world.prompt(call);
            assert!(!prompt.is_empty(), "there was no {call}");
            insta::assert_snapshot!(format!("{scene}-{call}"), prompt);
        }
    });
}

#[test]
fn of_a_mission() {
    let world = World::temporary();
    let draft = r#"cp "$PX_MISSION_DIR/MISSION.md" "$RECORDS/prompt-plan"; plan"#;
    let author = Script::implementing("echo mission >> README.md").on("draft", draft);
    world.crew(author, Script::default());
    world.gate("test -e README.md");
    world.px(&["run", "Work", "--no-integrate"]).success();
    assert_prompts(
        "mission",
        &world,
        &["author-draft-work", "author-active-work", "critic-review-work"],
    );

    assert_prompts("mission", &world, &["plan"]);

    world.px(&["review", "work", "--request-changes", "Say it twice"]).success();
    world.px(&["active", "work"]).code(2);
    assert_prompts("sent-back", &world, &["author-active-work", "critic-review-work"]);

    world.commit("Meanwhile", &[("README.md", "# App\nbase\n")]);
    world.px(&["resolve-conflict", "work"]).success();
    assert_prompts("mission", &world, &["author-conflict-resolution-work"]);
}

#[test]
fn after_a_hook_has_refused_the_message() {
    let world = World::temporary();
    world.crew(Script::default(), Script::default());
    world.hook(".git/hooks/commit-msg", "echo 'Start with a type'; false");
    world.px(&["run", "Work"]).code(2);
    assert_prompts("refused-message", &world, &["author-active-work"]);
}

#[test]
fn after_a_question_and_a_rejection() {
    let world = World::temporary();
    let work = r#"if once 1; then echo '{"status": "question", "reason": "Which?"}'; else touch f; echo Mended; fi"#;
    let review = "if once 2; then reject 'It is empty'; else approve; fi";
    world.crew(Script::default().on("active", work), Script::default().on("review", review));
    world.px(&["run", "--quick", "Work"]).code(2);
    world.px(&["tell", "work", "The first"]).success();
    world.px(&["run", "Work"]).success();
    assert_prompts("answered", &world, &["author-active-work", "critic-review-work"]);
}

#[test]
fn after_a_finding_of_the_proof() {
    let world =
        crate::support::crewed(Script::implementing("echo false > code; echo true > tests/all"));
    world.write("code", "true\n");
    world.write("tests/all", "cat code | sh\n");
    let verification = serde_json::json!({"command": "cat tests/* | sh"});
    world.configure(
        serde_json::json!({"verification": verification, "review": {"maxFixRounds": 1}}),
    );
    world.px(&["run", "Work"]).code(2);
    assert_prompts("finding", &world, &["author-active-work", "critic-review-work"]);
}

#[test]
fn after_an_agent_has_failed_for_a_moment() {
    let world = World::temporary();
    let first = "if once crash; then exit 1; fi; hit_limit";
    world.agent("first", Script::default().on("active", first)).agent("second", Script::default());
    world.agent(
        "critic",
        Script::default().on("review", "if once vague; then echo Fine; else approve; fi"),
    );
    world.px(&["run", "Work"]).failure();
    world.px(&["run", "Work"]).success();
    assert_prompts("retried", &world, &["second-active-work", "critic-review-work"]);
}

#[test]
fn of_a_backmerge() {
    let world = World::temporary();
    Workflow::Backmerge.prepare(&world);
    world.write("AGENTS.md", "Keep lines short.\n");
    world.write(".backmerge.json", json!({"promptHints": ["The release has no log."]}).to_string());
    let args = [REFS[0], REFS[1], "--commit=main~", "--verify=test -e f", "--reset-work-branch"];
    world.xab(&args).success();
    assert_prompts("backmerge", &world, &["author-analyze", "author-apply", "critic-review"]);

    let claim = r#"echo '{"status": "present", "reason": "It is in f."}'"#;
    world.crew(Script::default().on("analyze", claim), Script::default());
    world.xab(&args).success();
    assert_prompts("waiver", &world, &["critic-review"]);

    world.crew(Script::default().on("triage", r#"echo '{"commits": []}'"#), Script::default());
    world.xab(&[&args[..], &["--triage=Only fixes"]].concat()).success();
    assert_prompts("triage", &world, &["author-triage"]);
}

#[test]
fn of_test_first_work() {
    let world = World::temporary();
    Workflow::Tdd.prepare(&world);
    let commands = [
        "for t in tests/*.sh; do sh $t || exit; done",
        "[ ! -e src/one ] || echo 'not ok 1 - new'; false",
    ];
    world.write("workflow.config.json", json!({"forge": {"testCommands": commands}}).to_string());
    let classed = json!({"failures": [{"command": commands[1], "relation": "unrelated"}]});
    world.agent(
        "a",
        Script::test_first().on("final-verify", &format!("cat <<'END'\n{classed}\nEND")),
    );
    world.px(&["tdd", "--text", "Work"]).success();
    let calls = [
        "a-intake",
        "a-decompose",
        "a-red",
        "a-verify-red",
        "a-green",
        "a-refactor",
        "a-final-verify",
    ];
    assert_prompts("tdd", &world, &calls);
}

#[test]
fn of_a_code_review() {
    let world = World::temporary();
    let finding = json!({"verdict": "approve", "findings": [{"severity": "critical", "title": "It leaks", "file": "a", "line": 1}]});
    let approval = json!({"verdict": "approve", "findings": []});
    let critic = format!(
        r#"cp "$PROMPT" "$RECORDS/prompt-$PX_ROLE"
        if grep -q mended a; then echo '{approval}'; else echo '{finding}'; fi"#
    );
    world.crew(
        Script::default().on("apply", "echo mended > a"),
        Script::default().on("review", &critic),
    );
    world.commit("Rules", &[("CLAUDE.md", "Keep lines short.\n")]);
    world.git("checkout -q -b topic");
    world.commit("Code", &[("a", "code\n"), ("Cargo.lock", "locked\n")]);
    world.px(&["review-code", "--fix", "critical"]).success();
    assert_prompts(
        "review-code",
        &world,
        &["security", "qa", "arch", "author-apply", "critic-review"],
    );
}

#[test]
fn of_work_across_repositories() {
    let world = World::temporary();
    Workflow::Dispatch.prepare(&world);
    world.px(&["scout", "../api", "Who calls it?"]).success();
    world.px(&["dispatch", "../api", "../web", "--prompt=Fix it", "--jobs=1"]).success();
    let calls = ["author-scout", "author-dispatch", "critic-review", "author-synthesis"];
    assert_prompts("ecosystem", &world, &calls);
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn every_template_shows_in_a_snapshot() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |file: &PathBuf| std::fs::read_to_string(file).unwrap();
    let snapshots: String = files_in(&tests.join("suite/prompts")).iter().map(read).collect();
    let is_template = |file: &PathBuf| file.components().any(|part| part.as_os_str() == "prompts");
    let mut templates = files_in(&tests.join("../crates"));
    templates.retain(is_template);
    assert!(!templates.is_empty());
    templates.retain(|template| {
        let text = read(template);
        let words = text.split(['\n', '{', '}']).filter(|part| part.len() > 20);
        !words.into_iter().any(|part| snapshots.contains(part))
    });
    assert_eq!(templates, [] as [PathBuf; 0]);
}
