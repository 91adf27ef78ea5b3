//! The panel, by itself and in place of the single reviewer.

use px_core::review::PanelReport;
use px_core::review_code::{CodeReview, Options};
use px_tests::{Dir, Script, World};
use serde_json::{Value, json};

use crate::support::{Drive, Printed, assert_has, lines};

/// Keeps each role's prompts, and lets it answer with the file `~/out/<role>`, if there is one.
const REVIEWER: &str = r#"cat "$PROMPT" >> ~/out/prompt-$PX_ROLE; echo "$PX_ROLE $PX_AGENT" >> ~/out/seats; cat ~/out/$PX_ROLE 2>/dev/null || approve"#;

/// A branch that changes `src/a` and `docs/b`.
fn branch(author: Script) -> World {
    let world = World::temporary();
    world.crew(author, Script::default().on("review", REVIEWER));
    world.git("checkout -q -b topic");
    world.commit("Code", &[("src/a", &lines(&[(1, "in code")]))]);
    world.commit("Docs", &[("docs/b", "in docs\n")]);
    world
}

fn says(world: &World, role: &str, findings: &[(&str, &str, &str, u32)]) {
    let findings = findings.iter().map(|(severity, title, file, line)| json!({"severity": severity, "title": title, "file": file, "line": line}));
    world.root.write(
        &format!("home/out/{role}"),
        json!({"verdict": "approve", "findings": findings.collect::<Vec<_>>()}).to_string(),
    );
}

async fn review(dir: &Dir, scope: Option<&str>) -> px_core::Result<Option<PanelReport>> {
    let mut options = Options::default();
    options.scope = scope.map(Into::into).unwrap_or_default();
    CodeReview::open(&dir.context().0, options)?.review().await
}

fn column(findings: &Value, key: &str) -> Value {
    findings.as_array().unwrap().iter().map(|finding| finding[key].clone()).collect()
}

#[tokio::test]
async fn each_scope_shows_its_own_changes_and_none_starts_no_agent() {
    let world = branch(Script::default());
    for scope in ["staged", "working", "HEAD", "README.md"] {
        assert!(review(&world, Some(scope)).await.unwrap().is_none());
    }
    assert_has(world.px(&["review-code", "staged"]).success().out(), "no changes to review");
    assert_has(review(&world, Some("typo")).await.unwrap_err(), "neither a revision nor a path");
    assert!(world.calls().is_empty());

    world.sh("echo in stage > s; git add s; echo in work >> README.md");
    let cases = [
        (None, "code docs"),
        (Some("staged"), "stage"),
        (Some("working"), "work"),
        (Some("HEAD~"), "docs"),
        (Some("main..HEAD~"), "code"),
        (Some("src"), "code"),
    ];
    let status = world.git("status --porcelain");
    for (scope, shown) in cases {
        world.root.write("home/out/prompt-qa", "");
        review(&world, scope).await.unwrap().unwrap();
        assert_eq!(
            world.root.sh("sed -n 's/^+in //p' home/out/prompt-qa | sort").replace('\n', " "),
            shown,
            "{scope:?}"
        );
    }
    assert_eq!(world.git("status --porcelain"), status);
}

#[tokio::test]
async fn roles_run_at_once_across_families_with_the_rules_and_write_nowhere() {
    let world = branch(Script::default());
    let together =
        format!("once $PX_ROLE; await security; await qa; await perf; touch scribble; {REVIEWER}");
    for name in ["one", "two", "three"] {
        world.agent(name, Script::default().on("review", &together));
    }
    world.edit_agents(|file| file["steps"]["review"]["eligible"] = json!(["one", "two", "three"]));
    world.commit("Rules", &[("CLAUDE.md", "NO GLOBALS"), ("specs/status.md", "PHASE TWO")]);
    for (role, focus) in [("perf", "Mind the loops"), ("qa", "Mind the tests"), ("arch", "")] {
        world.write(&format!("config/review-roles/{role}.md"), focus);
    }
    review(&world, Some("src")).await.unwrap();
    assert_eq!(world.root.sh("cut -d' ' -f2 home/out/seats | sort"), "one\nthree\ntwo");
    ["NO GLOBALS", "PHASE TWO", "Mind the loops"]
        .iter()
        .for_each(|part| assert_has(world.root.read("home/out/prompt-perf"), part));
    assert_has(world.root.read("home/out/prompt-qa"), "Mind the tests");
    assert!(!world.has("scribble"));
}

#[test]
fn one_report_merges_duplicates_and_marks_what_does_not_exist() {
    let world = branch(Script::default());
    says(
        &world,
        "security",
        &[("critical", "Input is not escaped", "src/a", 3), ("minor", "Ghost", "src/ghost", 1)],
    );
    says(
        &world,
        "qa",
        &[
            ("minor", "The input is not escaped.", "b/src/a", 4),
            ("important", "No test", "src/a", 3),
        ],
    );
    says(&world, "arch", &[("minor", "Too far {0} [x](1)", "src/a", 99)]);
    insta::assert_snapshot!(world.px(&["review-code"]).success().out());

    let findings =
        world.px(&["review-code", "--json", "--fail-on", "important"]).code(2).json()["findings"]
            .take();
    assert_eq!(
        column(&findings, "roles"),
        json!([["security", "qa"], ["qa"], ["arch"], ["security"]])
    );
    let sarif = world.px(&["review-code", "--format", "sarif"]).success().json();
    assert_eq!(
        column(&sarif["runs"][0]["results"], "level"),
        json!(["error", "warning", "note", "note"])
    );
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"],
        3
    );

    for result in sarif["runs"][0]["results"].as_array().unwrap() {
        let place = &result["locations"][0]["physicalLocation"];
        assert!(
            place["artifactLocation"]["uri"].is_string() && place["region"]["startLine"].is_u64()
        );
    }

    says(&world, "security", &[]);
    let fewer =
        world.px(&["review-code", "--json", "--fail-on", "critical"]).success().json()["findings"]
            .take();
    assert_eq!(fewer[0]["id"], findings[1]["id"]);
    assert_eq!(world.git("rev-list --count main..topic"), "2");
}

#[test]
fn a_reviewer_that_cannot_be_read_is_asked_once_more_and_then_named() {
    let world = branch(Script::default());
    world.root.write("home/out/qa", "looks fine");
    says(&world, "arch", &[("minor", "Kept", "src/a", 1)]);
    let said = world.px(&["review-code"]).code(2).out();
    assert_has(&said, "The qa reviewer failed");
    assert_has(&said, "Kept");
    assert_eq!(world.root.sh("cut -d' ' -f1 home/out/seats | sort"), "arch\nqa\nqa\nsecurity");
}

#[tokio::test]
async fn a_large_diff_is_split_and_generated_files_are_only_listed() {
    let world = branch(Script::default());
    world.write("config/review-roles/security.md", "");
    world.write("config/review-roles/arch.md", "");
    world.sh("echo 'out/* linguist-generated' > .gitattributes; mkdir out; seq 50000 > big1; seq 50001 140000 > big2");
    world.commit(
        "Large",
        &[
            ("Cargo.lock", "LOCKED"),
            ("out/x", "BUILT"),
            ("api.go", "// Code generated by x. DO NOT EDIT.\nEMITTED"),
        ],
    );
    let report = review(&world, None).await.unwrap().unwrap();
    assert_eq!(json!(report.not_pasted), json!(["Cargo.lock", "api.go", "out/x"]));
    assert_eq!(world.root.sh("grep -c '^+[0-9]*$' home/out/prompt-qa"), "140000");
    assert_eq!(world.root.sh("grep -c 'LOCKED\\|BUILT\\|EMITTED' home/out/prompt-qa || true"), "0");
    assert_has(world.root.read("home/out/prompt-qa"), "part 3 of 3");
}

#[test]
fn each_chosen_fix_is_a_commit_that_passed_the_gate_and_the_rest_can_be_filed() {
    let fixer = r#"name=$(sed -n 's/^\[[a-z]*\] \([a-z]*\) (.*/\1/p' "$PROMPT"); touch $name"#;
    let world = branch(Script::default().on("apply", fixer));
    world.gate("test ! -e breaks");
    world.task(7, "Earlier", &[]);
    says(
        &world,
        "security",
        &[("critical", "first", "src/a", 1), ("critical", "breaks", "src/a", 9)],
    );
    says(&world, "qa", &[("important", "second", "src/a", 20), ("minor", "later", "src/a", 25)]);
    assert_has(
        world.px(&["review-code", "staged", "--fix", "critical"]).code(1).err(),
        "must be committed",
    );

    let result =
        world.px(&["review-code", "--fix", "important", "--defer", "--json"]).code(2).json();
    assert_eq!(
        world.git("log -2 --format=%s --name-only").replace("\n\n", " "),
        "fix: second second\nfix: first first"
    );
    assert_eq!(
        result["tasks"],
        json!(["backlog/tasks/task-8 - breaks.md", "backlog/tasks/task-9 - later.md"])
    );
    assert_has(world.read("backlog/tasks/task-8 - breaks.md"), "labels: [review, P0]");
    assert_eq!(world.px(&["status", "task-9", "--json"]).json()["missions"][0]["title"], "later");

    let reviews = || world.calls().iter().filter(|call| call.ends_with("review")).count();
    let before = reviews();
    let id = result["findings"][3]["id"].as_str().unwrap().to_lowercase();
    world.px(&["review-code", "--fix", &id]).success();
    // The fix is reviewed; the branch is not.
    assert_eq!((world.git("log -1 --format=%s"), reviews()), ("fix: later".into(), before + 1));
    assert_has(
        world.px(&["review-code", "--fix", "F00000"]).code(1).err(),
        "there is no finding F00000",
    );
}

#[test]
fn a_fix_that_is_cut_off_goes_on_from_its_work() {
    for signal in ["TERM", "KILL"] {
        let fixer = format!(
            "if once cut; then touch half; kill -{signal} $PPID; sleep 600; fi; touch rest"
        );
        let world = branch(Script::default().on("apply", &fixer));
        says(&world, "qa", &[("critical", "leak", "src/a", 1)]);
        world.guarded().px(&["review-code", "--fix", "critical"]).failure();
        world.px(&["review-code", "--fix", "critical"]).success();
        assert_eq!(
            world.git("show --format=%s --name-only"),
            "fix: leak\n\nhalf\nrest",
            "{signal}"
        );
    }
}

#[test]
fn missions_and_backmerges_can_use_the_panel() {
    let world = branch(Script::default());
    world.git("checkout -q main");
    world.configure(json!({"review": {"panel": true, "maxFixRounds": 0}}));
    world.write(
        ".backmerge.json",
        r#"{"reviewPanel": true, "sourceRef": "topic~", "targetRef": "main"}"#,
    );
    world.xab(&[]).success();
    assert_eq!(world.root.sh("cut -d' ' -f1 home/out/seats | sort"), "arch\nqa\nsecurity");

    says(&world, "arch", &[("important", "Wrong layer", "work.txt", 1)]);
    assert_has(world.px(&["run", "Work"]).code(2).err(), "[arch] Wrong layer");
    world.root.write("home/out/arch", "nonsense");
    world.px(&["run", "Work"]).code(2);
    says(&world, "arch", &[]);
    world.px(&["run", "Work"]).success();
}
