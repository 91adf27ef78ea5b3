use px_tests::Script;

use super::{ESCAPE, REFS, assert_screens, diverged, xab};
use crate::support::{assert_has, eventually, has_ended};

const PLANNED: &str = "2 commits to carry, about 4 agent calls\n";

fn subjects(world: &px_tests::World) -> String {
    world.git("log --format=%s release..backmerge/release")
}

#[test]
fn from_the_pickers_to_a_landed_commit() {
    let author = Script::default()
        .on("apply", "keep_both_sides; printf 'Merging \\033[41mboth\\n'; once first || await go");
    let critic = Script::default().on(
        "review",
        r#"if grep -q 'line ten' "$PROMPT" && once no; then reject 'Say why'; else approve; fi"#,
    );
    let world = diverged(author, critic);
    let mut screen = xab(&world, &["--verify", "echo tested"]);

    screen.until("three counts", |text| text.matches("behind").count() == 3);
    assert_screens(&mut screen, "source");
    screen.press("mn\r").sees("Target:").press("rel").sees("3 behind").sees("Target: rel");
    screen.until("two counts", |text| text.matches("behind").count() == 2);
    assert_screens(&mut screen, "target");
    screen.press("\r").sees("a new branch").sees("behind");
    assert_screens(&mut screen, "work-branch");

    screen.press("\r").sees(PLANNED).press("G").sees("+main");
    assert_screens(&mut screen, "plan");
    screen.press("?").sees("Keys");
    assert_screens(&mut screen, "help");
    screen.press("?\r").sees("Start the run?");
    assert_screens(&mut screen, "confirmation");

    screen.press("y").until("the fix round", |text| {
        text.split_once("fix round 1").is_some_and(|(_, later)| later.contains("| Merging both"))
    });
    assert_screens(&mut screen, "run");
    screen.press("d").until("both changes", |text| text.matches("+main").count() == 2);
    assert_screens(&mut screen, "changes");
    world.root.sh("mkdir records/once-go");

    screen.sees("Result:").press("G").sees("applied: agent").sees("Adapted for release");
    assert_screens(&mut screen, "result");
    screen.press("\t").sees("finished");
    assert_screens(&mut screen, "runs");
    screen.press("\r").sees("2 applied  1 present").sees("Decisions");

    assert_eq!(screen.press("q").exit_code(), 0);
    assert_has(screen.text(), "Next:   git log release..backmerge/release");
    assert_has(subjects(&world), "backmerge: Change line ten");
    for sequence in ["\x1b]0;", "\x1b[5m", "\x1b[41m"] {
        assert!(!screen.written().contains(sequence), "{sequence:?} got through");
    }
}

#[test]
fn the_plan_is_searched_filtered_and_changed() {
    let world = diverged(Script::default(), Script::default());
    let mut screen = xab(&world, &REFS);
    screen.sees(PLANNED).sees("Present in");
    screen.press("ff").sees("Only: conflict").sees("1 of 1").press(" ");
    screen.sees("1 commit to carry, about 1 agent call\n").sees("0 of 0");
    screen.press("ff").sees("you skipped it").press("I").sees(PLANNED);
    screen.press(ESCAPE).sees("of 3");

    screen.press("/TEN\r").sees("1 of 1").press("\r").sees("Those shown: 1 commit").press("y");
    assert_eq!(screen.sees("Result:").press("q").exit_code(), 0);
    assert_eq!(subjects(&world), "backmerge: Change line ten");
}

#[test]
fn a_fix_by_hand_is_checked_and_reviewed() {
    let world = diverged(Script::default().on("apply", "exit 3"), Script::default());
    world.program(
        "mend",
        r#"sed '/^|||||||/,/^=======/d; /^[<>]\{7\}/d' "$2" > "$2.new"; mv "$2.new" "$2""#,
    );
    let args = [
        &REFS[..],
        &["--max-attempts", "1", "--verify", "! grep -x release f || ! grep -x main f"],
    ]
    .concat();
    let mut screen = xab(&world.with("EDITOR", "mend --quietly").with("PS1", "ready>"), &args);
    screen.sees(PLANNED).press("\ry").sees("This commit failed (agent-failed)");
    assert_screens(&mut screen, "failure");

    screen.press("f").sees("Files: f");
    assert_screens(&mut screen, "mending");
    screen.press("c").sees("This commit failed (check-failed)").sees("conflict markers");
    screen.press("f").sees("Files: f").press("ec").sees("This commit failed (gate-failed)");
    screen.press("f").sees("Files: f").press("!").sees("ready>");
    screen.press("grep -vx release f > g; mv g f; exit\r").sees("Files: f").press("c");

    assert_eq!(screen.sees("2 applied").sees("Result:").press("q").exit_code(), 0);
    assert_has(world.git("show backmerge/release:f"), "line 9\nmain\nline 11");
    assert_eq!(world.calls().last().unwrap(), "critic review");
    assert_has(world.sh("cat .backmerge/runs/*/summary.json"), r#""method": "hand""#);
}

#[test]
fn a_run_is_paused_retried_and_skipped_under_a_flood() {
    let author = Script::default().on("apply", r#"echo $$ >> "$RECORDS/pids"; yes flood"#);
    let world = diverged(author, Script::default().on("review", "await go; approve"));
    let mut screen = xab(&world, &REFS);
    screen.sees(PLANNED).press("\ry").sees("review: critic").press("p").sees("pauses after");
    world.root.sh("mkdir records/once-go");
    screen.sees("Stage:  paused");
    assert_eq!(world.calls(), ["critic review"]);

    screen.press("p").sees("| flood").press("r").sees("Retry").press("y");
    eventually("the agent starts again", || world.root.read("records/pids").lines().count() == 2);
    screen.press("s").sees("Skip").press("y").sees("1 skipped").sees("Result:");
    world
        .root
        .read("records/pids")
        .lines()
        .for_each(|pid| eventually("it ends", || has_ended(pid)));
    screen.press("p").sees("0 commits to carry").sees("1 left out");
}

#[test]
fn each_commit_is_asked_about_without_auto_skip() {
    let world = diverged(Script::default(), Script::default());
    let mut screen = xab(&world, &[&REFS[..], &["--no-auto-skip", "--no-agent"]].concat());
    screen.sees("2 commits to carry").press("\ry").sees("It seems present").press("n");
    screen.sees("Carry this commit?").sees("+b ");
    assert_screens(&mut screen, "question");
    screen.press("n").sees("+main").press("y").sees("failed (needs-agent)").press("n");
    assert_eq!(
        screen
            .sees("0 applied  1 failed  1 skipped  1 present")
            .sees("Result:")
            .press("q")
            .exit_code(),
        2
    );
}

#[test]
fn a_failover_shows_a_countdown_and_an_interrupted_run_is_offered() {
    let world = diverged(
        Script::default().on("analyze", "hit_limit"),
        Script::default().on("apply", "await go; keep_both_sides"),
    );
    let mut screen = xab(&world, &REFS);
    screen.sees(PLANNED).press("\ry").sees("apply: critic").sees("author back in ");
    assert_eq!(screen.press("q").sees("Work is going on").press("y").exit_code(), 130);

    world.root.sh("mkdir records/once-go");
    let mut screen = xab(&world, &[]);
    assert_screens(screen.sees("A run was interrupted"), "resume");
    assert_eq!(screen.press("y").sees("Result:").press("q").exit_code(), 0);
    assert_eq!(subjects(&world).lines().count(), 2);
    assert_eq!(world.sh("ls .backmerge/runs").lines().count(), 1);
}

#[test]
fn a_run_that_cannot_start_leaves_the_plan_as_it_was() {
    let world = diverged(Script::default(), Script::default());
    let mut screen = xab(&world, &[&REFS[..], &["--agent", "codex"]].concat());
    screen.sees(PLANNED).press("\ry").sees("codex is not installed").press("\r").loses("Error");
    assert_eq!(screen.sees(PLANNED).press("q").exit_code(), 0);

    let mut screen = xab(&world, &["--source-ref", "main", "--target-ref", "nowhere"]);
    assert_eq!(screen.exit_code(), 1);
    assert_has(screen.text(), "nowhere");
}
