//! Nothing outlives its step.

use std::path::PathBuf;

use px_tests::World;
use serde_json::json;

use super::{confined, guarded, implement};
use crate::support::{Drive, PX, Printed, assert_has, eventually};

with_each_mechanism!(
    a_daemon_ends_with_its_step,
    a_daemon_ends_when_px_is_killed,
    an_interrupted_agent_has_time_to_end_by_itself,
    a_gate_is_stopped_at_its_limits,
);

/// It leaves the process group and the session, and keeps no variable and no pipe.
fn daemon(world: &World) -> String {
    ["setsid", "env"].into_iter().for_each(|tool| world.install(tool));
    let root = world.root.path.display();
    format!(
        "setsid -f env -i /bin/sh -c 'true > $0; while [ -e $0 ]; do /bin/sleep 0.1; done' \
         {root}/home/out/daemon </dev/null >/dev/null 2>&1
         until [ -e ~/out/daemon ]; do sleep 0.02; done"
    )
}

/// By its command line, since its id inside a namespace is not the one outside.
fn is_running(world: &World) -> bool {
    let ending = format!("{}/home/out/daemon\0", world.root.path.display());
    let has_it = |process: PathBuf| {
        std::fs::read(process.join("cmdline")).is_ok_and(|line| line.ends_with(ending.as_bytes()))
    };
    std::fs::read_dir("/proc").unwrap().flatten().any(|entry| has_it(entry.path()))
}

fn a_daemon_ends_with_its_step(mechanism: &str) {
    for level in ["guarded", "strict", "off"] {
        let world = confined(mechanism, json!({"level": level}));
        let daemon = daemon(&world);
        implement(&world, &format!("touch x; {daemon}"));
        world.gate(&format!("rm ~/out/daemon; {daemon}"));
        world.px(&["run", "Work"]).success();
        eventually("the daemon has ended", || !is_running(&world));
    }
}

fn a_daemon_ends_when_px_is_killed(mechanism: &str) {
    let world = guarded(mechanism);
    implement(&world, &format!("{}; once ready; await never", daemon(&world)));
    let mut px = world.start(PX, &["run", "Work"]);
    eventually("the daemon runs", || world.root.has("records/once-ready") && is_running(&world));
    px.kill().unwrap();
    px.wait().unwrap();
    eventually("the daemon has ended", || !is_running(&world));
}

fn an_interrupted_agent_has_time_to_end_by_itself(mechanism: &str) {
    let world = guarded(mechanism);
    implement(&world, "trap 'sleep 0.2; once tidy; exit 1' TERM; set +e; once ready; await never");
    let mut px = world.start(PX, &["run", "Work"]);
    eventually("the agent runs", || world.root.has("records/once-ready"));
    world.sh(&format!("kill -TERM {}", px.id()));
    assert_eq!(px.wait().unwrap().code(), Some(130));
    assert!(world.root.has("records/once-tidy"));
}

fn a_gate_is_stopped_at_its_limits(mechanism: &str) {
    let cases = [
        ("for n in $(seq 30); do sleep 100 & done; wait", "limit of 20 processes"),
        ("text=$(seq 9000000); sleep 100; echo $text", "limit of 30 MiB"),
    ];
    for (gate, said) in cases {
        let world = confined(mechanism, json!({"gateProcesses": 20, "gateMemoryMb": 4000}));
        world.configure(json!({
            "verification": {"command": gate},
            "review": {"maxFixRounds": 0},
            "sandbox": {"gateMemoryMb": 30, "gateProcesses": 1000},
        }));
        assert_has(world.px(&["run", "Work"]).code(2).err(), said);
    }
}
