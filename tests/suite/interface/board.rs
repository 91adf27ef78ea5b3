use px_tests::{Script, World};

use super::{assert_screens, xab};
use crate::support::{Drive, PX, Printed, assert_has};

fn world() -> World {
    let world = World::temporary();
    let author = Script::implementing(r#"echo "Writing $SLUG"; await go; echo hi >> "$SLUG.txt""#);
    world.crew(author, Script::default()).agent("spare", Script::default());
    world.task(1, "Greet 世界 🎉", &[]);
    world.task(2, "Wave", &[1]);
    world.gate("true");
    world
}

#[test]
fn the_board_follows_another_process_and_lands_its_mission() {
    let world = world();
    world.px(&["agents", "block", "spare"]).success();
    let mut screen = xab(&world, &["--missions"]);
    screen.sees("spare blocked").sees("Not started.");

    let mut other = world.start(PX, &["run", "task-1", "--no-integrate"]);
    screen.sees("| Writing task-1").sees("refined running  author");
    assert_screens(&mut screen, "board");
    world.root.sh("mkdir records/once-go");
    assert!(other.wait().unwrap().success());

    screen.sees("i integrate").press("c").sees("What should change?").press("Be louder?\r");
    screen.sees("to fix").press("vv").sees("| Be louder?").sees("has your request").sees("s start");
    assert_screens(&mut screen, "findings");
    screen.press("a").sees("Approve task-1?").press("y").sees("i integrate");
    screen.press("vv").sees("Diff of").sees("+hi");

    let before = world.id("main");
    screen.press("i").sees("Integrate task-1?").press("\rn").loses("Integrate task-1?");
    assert_eq!(world.id("main"), before);
    screen.press("iy").sees("task-1 has landed on main");
    assert_eq!(world.read("task-1.txt"), "hi\n");
    assert_eq!(screen.press("q").exit_code(), 0);
}

#[test]
fn a_mission_is_made_stopped_started_and_abandoned() {
    let world = world();
    let mut screen = xab(&world, &[]);
    screen.sees("Source:").press("\t\t").sees("Not started.");
    screen.press("jsy").sees("task-2 waits for tasks");
    screen
        .press("nSay hello\r")
        .sees("| Writing say-hello")
        .press("xy")
        .sees("Stopped")
        .sees("s start");
    world.root.sh("mkdir records/once-go");
    screen.press("sy").sees("say-hello is approved").sees("D abandon");

    screen.press("D").sees("Abandon say-hello?").press("y").sees("Kept at refs/");
    assert_eq!(world.git("branch --list 'mission/*'"), "");
    assert_has(world.xab(&["--missions"]).success().out(), "task-1   backlog");
}

#[test]
fn the_board_answers_a_question_and_steers_a_mission() {
    let world = World::temporary();
    let work = r#"grep 'Use blue' "$PROMPT" > colour || echo '{"status": "question", "reason": "Which colour?"}'"#;
    world.crew(Script::default().on("active", work), Script::default());
    world.px(&["run", "Work"]).code(2);
    let mut screen = xab(&world, &["--missions"]);
    screen.sees("for you").sees("t answer").press("t").sees("Answer work").press("Use blue\r");
    screen.sees("work is approved").sees("t tell").press("t").sees("Tell work").press("Darker\r");
    screen.sees("work has your message");
    assert_eq!(screen.press("q").exit_code(), 0);
    world.px(&["run", "Work"]).success();
    assert_has(world.prompt("author-active-work"), "Darker");
}
