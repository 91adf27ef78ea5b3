use px_tests::{Script, Team, Victim, WorkersTrial};
use rustix::process::{Pid, Signal, kill_process};

use super::{BOTH, assert_lands, release, start, team, until_it_says};
use crate::support::{PX, assert_has, eventually};

/// The first to get the step saves some work, and waits. Whoever comes next finishes at once.
const SLOW_AT_FIRST: &str = r#"
if once first; then echo "$PX_WORKER" > begun; echo halfway; await go; fi
echo "$PX_WORKER" > finished"#;

/// The mission is halfway on worker `a`, and `b` is free.
fn halfway() -> (Team, std::process::Child) {
    let mut team = team(Script::implementing(SLOW_AT_FIRST), Script::default());
    team.worker("a", &BOTH, &[]);
    let px = start(&team);
    until_it_says(&team, "halfway");
    team.worker("b", &BOTH, &[]);
    (team, px)
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_dead_worker_s_step_goes_on_elsewhere_from_its_saved_work() {
    let (mut team, px) = halfway();
    team.kill_worker("a");
    assert_lands(&team, px);
    assert_eq!([team.read("begun"), team.read("finished")], ["a\n", "b\n"]);
    assert_has(team.prompt("author-active-work"), "cut off");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn the_late_result_of_a_worker_that_was_cut_off_is_ignored() {
    let (team, mut px) = halfway();
    team.signal("a", Signal::STOP);
    release(&team, "go");
    eventually("px ends", || px.try_wait().unwrap().is_some());
    team.signal("a", Signal::CONT);
    let log = || team.machine("a").read("log");
    eventually("it has ended the step", || log().contains(": done") || log().contains(": stopped"));
    assert_lands(&team, px);
    assert_eq!([team.read("begun"), team.read("finished")], ["a\n", "b\n"]);
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_worker_drains_on_a_signal_and_hands_over_on_a_second() {
    let (mut team, px) = halfway();
    team.signal("a", Signal::TERM);
    eventually("it drains", || team.machine("a").read("log").contains("draining"));
    release(&team, "go");
    assert!(team.wait_for_worker("a"));
    assert_lands(&team, px);
    assert_eq!(team.read("finished"), "a\n");
    assert_has(team.root.read("log"), "review: critic is on worker b");

    let (mut team, px) = halfway();
    team.signal("a", Signal::TERM);
    eventually("it drains", || team.machine("a").read("log").contains("draining"));
    team.signal("a", Signal::TERM);
    assert!(team.wait_for_worker("a"));
    assert_lands(&team, px);
    assert_eq!([team.read("begun"), team.read("finished")], ["a\n", "b\n"]);
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_px_that_was_killed_picks_up_each_kind_of_step_and_pays_for_none_twice() {
    let hold =
        |name: &str| format!("echo in-{name}; until [ -e ~/out/{name} ]; do sleep 0.05; done");
    let critic = Script::default().on("review", &format!("{}; approve", hold("review")));
    let mut team = team(Script::implementing(&format!("{}; touch new", hold("work"))), critic);
    team.gate(&format!("echo >> ~/out/runs; {}", hold("gate")));
    team.worker("a", &BOTH, &["--jobs=2"]);
    let mut px = start(&team);
    for step in ["work", "gate", "review"] {
        until_it_says(&team, &format!("| in-{step}"));
        px.kill().unwrap();
        px.wait().unwrap();
        px = start(&team);
        until_it_says(&team, &format!("| in-{step}"));
        team.machine("a").write(&format!("home/out/{step}"), "");
    }
    assert_lands(&team, px);
    assert_eq!(team.calls(), ["author active", "critic review"]);
    assert_eq!(team.machine("a").read("home/out/runs"), "\n");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn an_interrupt_stops_the_step_there_and_keeps_its_work() {
    let (team, mut px) = halfway();
    kill_process(Pid::from_child(&px), Signal::INT).unwrap();
    assert_eq!(px.wait().unwrap().code(), Some(130));
    eventually("the worker stops", || team.machine("a").read("log").contains(": stopped"));
    assert_lands(&team, start(&team));
    assert_eq!(team.read("begun"), "a\n");
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn the_server_may_restart_with_its_data_or_without() {
    for loses_its_data in [false, true] {
        let (mut team, px) = halfway();
        team.kill_server();
        until_it_says(&team, "waiting for the Temporal server");
        if loses_its_data {
            team.root.sh("rm temporal.db*");
        }
        team.start_server();
        release(&team, "go");
        assert_lands(&team, px);
        assert_eq!(team.read("begun"), "a\n");
    }
}

#[test]
#[ignore = "needs temporal on the PATH"]
fn a_mission_lands_once_whoever_is_killed() {
    let mut trial = WorkersTrial::new(PX.as_ref());
    for (seed, victim) in (0..).zip([Victim::Worker, Victim::Server, Victim::Px]) {
        trial.round(victim, seed).unwrap();
    }
}
