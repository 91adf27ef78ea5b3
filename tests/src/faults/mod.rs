//! Killing px and xab outright, running them again, and comparing with a run that was left alone.

mod scene;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

pub use self::scene::Workflow;
use crate::{Dir, World};

/// All that a run leaves in a repository. The review's record is left out, since it names commits.
const STATE: &str = r#"
for branch in $(git for-each-ref --format='%(refname)' refs/heads); do
    echo "$branch"
    git ls-tree -r "$branch" | grep -v review-state.json
    git log --format=%s "$branch" | sort
done
git worktree list --porcelain | grep -c '^worktree '
git status --porcelain -- . ':!.momentum'
git fsck --no-dangling --no-progress 2>&1
bash -c 'shopt -s nullglob; echo locks: .git/{,*/,*/*/,*/*/*/}*.lock' | tr ' ' '\n' | grep -v '^.git/px/'"#;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// A workflow, and how it ends when nothing disturbs it.
#[derive(Debug)]
pub struct Trial {
    workflow: Workflow,
    program: PathBuf,
    expected: String,
    duration: Duration,
}

impl Trial {
    /// Runs `workflow` undisturbed. `find` gives the path of `px` or `xab`.
    pub fn new(workflow: Workflow, find: impl Fn(&str) -> PathBuf) -> Self {
        let program = find(workflow.command()[0]);
        let mut trial =
            Self { workflow, program, expected: String::new(), duration: Duration::ZERO };
        let world = World::temporary();
        let repos = workflow.prepare(&world);
        let before = state(&repos);
        let start = Instant::now();
        trial.finish(&world).unwrap();
        trial.duration = start.elapsed();
        trial.expected = state(&repos);
        assert_ne!(before, trial.expected, "{workflow:?} changed nothing");
        trial
    }

    /// Kills one run at a moment that `seed` chooses, and often its repeat too, then lets one
    /// finish. Gives the number of kills, or what differs from the undisturbed run.
    pub fn round(&self, seed: u64) -> Result<u32, String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut longest = self.duration;
        let wanted = random.u32(1..=2);
        loop {
            let world = World::temporary();
            let repos = self.workflow.prepare(&world);
            let mut kills = 0;
            while kills < wanted
                && self.kill_after(&world, longest.mul_f64(random.f64()), random.bool())?
            {
                kills += 1;
            }
            if kills == 0 {
                // It was done before its moment came, so the round has shown nothing.
                longest = longest.mul_f64(0.9);
                continue;
            }
            let said = if kills == wanted { self.finish(&world)? } else { String::new() };
            wait_for_orphans(&world)?;
            return match state(&repos) {
                found if found == self.expected => Ok(kills),
                found => {
                    Err(format!("expected:\n{}\nfound:\n{found}\nafter:\n{said}", self.expected))
                }
            };
        }
    }

    fn command(&self, world: &World) -> Command {
        let mut command = world.command(&self.program);
        command.args(&self.workflow.command()[1..]);
        command
    }

    /// Whether it was still running. With its group, the git that it has started dies too.
    fn kill_after(&self, world: &World, wait: Duration, with_group: bool) -> Result<bool, String> {
        let log = std::fs::File::create(world.root.path.join("records/stderr")).unwrap();
        let mut child =
            self.command(world).stdout(Stdio::null()).stderr(log).process_group(0).spawn().unwrap();
        std::thread::sleep(wait);
        // The child is not reaped yet, so its id cannot have passed to anyone else.
        if with_group {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        child.kill().unwrap();
        match child.wait().unwrap().code() {
            None => Ok(true),
            Some(0) => Ok(false),
            Some(code) => Err(format!("exit code {code}:\n{}", world.root.read("records/stderr"))),
        }
    }

    fn finish(&self, world: &World) -> Result<String, String> {
        let output = self.command(world).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() { Ok(said) } else { Err(format!("{}:\n{said}", output.status)) }
    }
}

fn state(repos: &[Dir]) -> String {
    repos.iter().map(|repo| repo.sh(&format!("set +e; {STATE}; true")) + "\n").collect()
}

/// Finds a world's processes by their `HOME`, where the system has `/proc`.
fn wait_for_orphans(world: &World) -> Result<(), String> {
    let home = format!("HOME={}/home\0", world.root.path.display());
    let start = Instant::now();
    let read = |path: PathBuf| {
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
    };
    loop {
        let mut processes =
            std::fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        match processes.find(|process| read(process.join("environ")).contains(&home)) {
            None => return Ok(()),
            Some(orphan) if start.elapsed() > PATIENCE => {
                return Err(format!("still running: {}", read(orphan.join("cmdline"))));
            }
            Some(_) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}
