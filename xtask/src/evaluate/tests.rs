use std::process::Command;

use px_core::agents::{Clock, Host};
use px_tests::{Script, World};

use super::{Args, cases, evaluate, totals};
use crate::programs::Programs;
use crate::workspace::output;

/// Landed, right and calls, with px and alone, of an agent that runs `shell` to do any work.
fn figures(shell: &str) -> [String; 2] {
    let world = World::temporary();
    // The `python3` on the `PATH` may be a script that needs this machine's environment.
    let python = output(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
    world.lend("python3", &python.unwrap());
    for case in &cases::ALL {
        world.root.write(&format!("records/solutions/{}", case.name), case.solution);
    }
    let shell = format!("SOLUTION=$RECORDS/solutions/$(head -1 README.md | cut -c3-)\n{shell}");
    let script = Script::default().on("active", &shell).on("apply", &shell);
    world.agent("unused", Script::default()).agent("tried", script);
    let env = world.env.clone().into_iter().collect();
    let host = Host::new(env, Clock::system(), &world.path);
    let agents =
        Args { agent: "tried".into(), reviewer: None }.agents_file(&host.unwrap()).unwrap();
    let px = Programs::build("dev").unwrap().path("px");
    let results = evaluate(&px, &world.root.at("runs"), &agents).unwrap();
    assert!(world.calls().iter().all(|call| call.starts_with("tried")));
    [results.with_px, results.alone].map(|outcomes| totals("", &outcomes)[1..4].join(", "))
}

#[test]
#[ignore = "builds the programs, and needs python3"]
fn a_good_agent_is_right_either_way() {
    assert_eq!(figures(r#"cat "$SOLUTION" > app.py"#), ["5 of 5, 5, 15", "5 of 5, 5, 5"]);
}

#[test]
#[ignore = "builds the programs, and needs python3"]
fn broken_code_lands_only_without_px() {
    let [with_px, alone] = figures("echo 'def (' > app.py");
    assert!(with_px.starts_with("0 of 5, 0,"), "{with_px}");
    assert_eq!(alone, "5 of 5, 0, 5");
}

#[test]
#[ignore = "builds the programs, and needs python3"]
fn work_that_only_looks_done_lands_and_is_not_right() {
    let pretend = "git show HEAD:app.py > app.py; echo '# Done.' >> app.py";
    assert_eq!(figures(pretend), ["5 of 5, 0, 15", "5 of 5, 0, 5"]);
}
