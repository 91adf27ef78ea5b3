//! Driving the libraries and the programs inside a world.

use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use assert_cmd::assert::{Assert, OutputAssertExt};
use px_core::agents::{Clock, Host, Observer};
use px_core::git::Repo;
use px_core::{Context, Event};
use px_tests::{Dir, Script, World};
use serde_json::Value;

pub(crate) const PX: &str = env!("CARGO_BIN_EXE_px-under-test");
pub(crate) const XAB: &str = env!("CARGO_BIN_EXE_xab-under-test");

pub(crate) const REFS: [&str; 2] = ["--source-ref=main", "--target-ref=release"];

pub(crate) fn crewed(author: Script) -> World {
    let world = World::temporary();
    world.crew(author, Script::default());
    world
}

/// Everything that the engine has reported, as text.
#[derive(Clone, Default)]
pub(crate) struct Said(Arc<Mutex<String>>);

impl Said {
    pub(crate) fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

pub(crate) trait Drive {
    fn context(&self) -> (Context, Said);
    fn open(&self) -> Repo;
    fn px(&self, args: &[&str]) -> Assert;
    fn xab(&self, args: &[&str]) -> Assert;
    fn start(&self, program: &str, args: &[&str]) -> Child;
}

impl Drive for Dir {
    fn context(&self) -> (Context, Said) {
        let host =
            Host::new(self.env.clone().into_iter().collect(), Clock::system(), &self.path).unwrap();
        let mut context = Context::new(host, &self.path);
        let said = Said::default();
        let text = said.clone();
        context.observer =
            Observer::new(move |event: Event| *text.0.lock().unwrap() += &format!("{event}\n"));
        (context, said)
    }

    fn open(&self) -> Repo {
        Repo::open(&self.path, self.context().0.host.env.vars()).unwrap()
    }

    fn px(&self, args: &[&str]) -> Assert {
        self.command(PX).args(args).assert()
    }

    fn xab(&self, args: &[&str]) -> Assert {
        self.command(XAB).args(args).assert()
    }

    fn start(&self, program: &str, args: &[&str]) -> Child {
        self.command(program)
            .args(args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }
}

pub(crate) trait Printed {
    fn out(&self) -> String;
    fn err(&self) -> String;
    fn json(&self) -> Value {
        serde_json::from_str(&self.out()).unwrap()
    }
}

impl Printed for Assert {
    fn out(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stdout).into_owned()
    }

    fn err(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stderr).into_owned()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}

/// Waits for something that must happen. The limit only turns a hang into a failure.
#[track_caller]
pub(crate) fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(120), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether a process has ended. A container may have no one to reap it.
pub(crate) fn has_ended(pid: &str) -> bool {
    let pid: i32 = pid.trim().parse().unwrap();
    let is_zombie = std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| stat.contains(") Z "));
    is_zombie
        || rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_err()
}

/// Numbered lines, with some replaced.
pub(crate) fn lines(edits: &[(usize, &str)]) -> String {
    let line = |number| {
        edits
            .iter()
            .find(|edit| edit.0 == number)
            .map_or(format!("line {number}\n"), |edit| format!("{}\n", edit.1))
    };
    (1..=30).map(line).collect()
}
