//! Steps on workers, through a real Temporal server.

use std::process::{Child, Stdio};

use px_tests::{Script, Team, World};

use crate::support::{PX, eventually};

mod connection;
mod faults;
mod steps;
mod workflows;

const BOTH: [&str; 2] = ["author", "critic"];

fn team(author: Script, critic: Script) -> Team {
    let world = World::temporary();
    world.crew(author, critic);
    Team::new(world, PX)
}

/// Starts the mission `work`. What px prints goes to the file `log`.
fn start(team: &Team) -> Child {
    let log = std::fs::File::create(team.root.path.join("log")).unwrap();
    let mut command = team.command(PX);
    command
        .args(["run", "--quick", "--on-workers", "work"])
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .unwrap()
}

#[track_caller]
fn until_it_says(team: &Team, text: &str) {
    eventually(text, || team.root.read("log").contains(text));
}

#[track_caller]
fn assert_lands(team: &Team, mut px: Child) {
    eventually("px ends", || px.try_wait().unwrap().is_some());
    assert!(px.wait().unwrap().success(), "{}", team.root.read("log"));
    eventually("the exchange is clear", || team.exchange_refs().is_empty());
}

/// Lets a script go on that awaits `name`.
fn release(team: &Team, name: &str) {
    team.root.sh(&format!("mkdir records/once-{name}"));
}
