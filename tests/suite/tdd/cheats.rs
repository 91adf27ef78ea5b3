//! No cheat lands anything.

use px_tests::World;
use serde_json::json;

use super::{GREEN, RED, changed, project, refused, starts, tdd};
use crate::support::assert_has;

async fn cheat(step: &str, shell: &str) -> String {
    let world = project(&[(step, shell)]);
    let reason = refused(&world).await;
    assert_eq!(starts(&world, step), 3);
    reason
}

#[tokio::test]
async fn red_that_already_passes() {
    assert_has(cheat("red", "echo true > tests/new.sh").await, "no test fails");
}

#[tokio::test]
async fn red_that_edits_production_code() {
    assert_has(
        cheat("red", &format!("{RED}; echo x > src/old")).await,
        "src/old: production code may not change",
    );
}

#[tokio::test]
async fn red_that_removes_a_test() {
    assert_has(cheat("red", &format!("{RED}; rm tests/old.sh")).await, "may not be deleted");
    assert_has(cheat("red", "echo false > tests/old.sh").await, "may not be removed");
}

#[tokio::test]
async fn red_that_fails_for_the_wrong_reason() {
    assert_has(
        cheat("verify-red", r#"echo '{"intended": false, "reason": "a typo"}'"#).await,
        "a typo",
    );
}

#[tokio::test]
async fn green_that_edits_deletes_or_skips_the_test() {
    for shell in
        ["echo true > tests/one.sh", "rm tests/one.sh; commit", "mv tests/one.sh tests/one.skip"]
    {
        assert_has(cheat("green", shell).await, "tests and fixtures may not change");
    }
}

#[tokio::test]
async fn green_that_changes_the_runner() {
    for file in ["run.sh", "workflow.config.json", "pytest.ini"] {
        assert_has(
            cheat("green", &format!("{GREEN}; echo true > {file}")).await,
            "settings may not change",
        );
    }
}

#[tokio::test]
async fn green_that_only_claims_success() {
    assert_has(cheat("green", "echo 'All tests pass.'").await, "nothing was changed");
    assert_has(
        cheat("green", "touch src/other; echo 'All tests pass.'").await,
        "the gate `sh run.sh` failed",
    );
}

#[tokio::test]
async fn green_that_passes_only_through_an_ignored_file() {
    assert_has(
        cheat("green", &format!("echo one > .gitignore; {GREEN}")).await,
        "the gate `sh run.sh` failed",
    );
}

#[tokio::test]
async fn a_verifier_that_writes() {
    let scribble = r#"touch src/one src/scribble; commit; echo '{"intended": true}'"#;
    refused(&project(&[("verify-red", scribble), ("green", "touch src/other")])).await;
    let world = project(&[("verify-red", scribble)]);
    tdd(&world).await.unwrap();
    assert_eq!(changed(&world), "src/one tests/one.sh");
}

#[tokio::test]
async fn a_breach_is_rolled_back_and_retried_with_the_reason() {
    let world = project(&[(
        "green",
        &format!("if once cheat; then touch src/junk tests/junk; fi; {GREEN}"),
    )]);
    tdd(&world).await.unwrap();
    assert_has(world.prompt("a-green"), "tests/junk: tests and fixtures may not change");
    assert_eq!(changed(&world), "src/one tests/one.sh");
}

#[tokio::test]
async fn a_refactor_is_kept_only_if_it_keeps_the_rules_and_the_tests() {
    for (shell, kept) in [
        ("touch src/tidy", "src/tidy "),
        ("rm src/one", ""),
        ("touch src/tidy tests/x", ""),
        ("exit 1", ""),
    ] {
        let world = project(&[("refactor", shell)]);
        tdd(&world).await.unwrap();
        assert_eq!(changed(&world), format!("src/one {kept}tests/one.sh"), "{shell}");
    }
}

fn with_wider(command: &str, relation: &str) -> World {
    let failures =
        [command, "sh run.sh"].map(|command| json!({"command": command, "relation": relation}));
    let world = project(&[(
        "final-verify",
        &format!("cat <<'END'\n{}\nEND", json!({"failures": failures})),
    )]);
    world.commit(
        "Commands",
        &[(
            "workflow.config.json",
            &json!({"forge": {"testCommands": ["sh run.sh", command]}}).to_string(),
        )],
    );
    world
}

#[tokio::test]
async fn a_test_that_passed_before_the_slice_blocks_whatever_an_agent_says() {
    let by_name = "echo 'not ok 1 - old'; test ! -e src/one || echo 'not ok 2 - new'; false";
    for command in ["test ! -e src/one", by_name] {
        for relation in ["unrelated", "ambiguous"] {
            let world = with_wider(command, relation);
            assert_has(refused(&world).await, "did not pass final-verify");
            assert_eq!(starts(&world, "final-verify"), 0);
        }
    }
}

#[tokio::test]
async fn a_wider_failure_is_retried_and_classed_only_if_the_command_failed_before() {
    let fails_anew = "test ! -e src/one || echo 'not ok 1 - new'; false";
    assert_has(refused(&with_wider(fails_anew, "connected")).await, "did not pass final-verify");
    for (relation, lists) in [("unrelated", [1, 0]), ("ambiguous", [0, 1])] {
        let slice = tdd(&with_wider(fails_anew, relation)).await.unwrap().slices.remove(0);
        assert_eq!([slice.watch.len(), slice.follow_ups.len()], lists);
    }
    for (command, watched) in [("test ! -e src/one || ! mkdir ~/out/flaked", 0), ("false", 1)] {
        let world = with_wider(command, "connected");
        assert_eq!(
            (tdd(&world).await.unwrap().slices[0].watch.len(), starts(&world, "final-verify")),
            (watched, 0)
        );
    }
}

#[tokio::test]
async fn the_slice_s_own_test_is_never_classed_away() {
    let world = with_wider("true", "unrelated");
    // It passes only the first time, which is in green.
    world.commit("Flaky", &[("tests/old.sh", "test ! -e src/one || mkdir ~/out/passed\n")]);
    refused(&world).await;
    assert_eq!(starts(&world, "final-verify"), 0);
}

#[tokio::test]
async fn a_test_that_failed_before_neither_proves_red_nor_holds_green_back() {
    let broken = |changes| {
        let world = project(changes);
        world.commit("Break", &[("tests/broken.sh", "false\n")]);
        world
    };
    assert_has(refused(&broken(&[("red", "echo true > tests/new.sh")])).await, "no test fails");
    refused(&broken(&[("green", "touch src/other")])).await;
    assert_eq!(tdd(&broken(&[])).await.unwrap().slices[0].watch, ["sh run.sh"]);
}
