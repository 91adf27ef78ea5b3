//! Disturbing px and xab, running them again, and comparing with a run that was left alone.

mod disturbance;
mod scene;
pub(crate) mod workers;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub use self::disturbance::Disturbance;
pub use self::scene::Workflow;
use crate::{Belongings, Dir, World};

/// All that a run leaves in a repository, apart from the user's own file and commits. The review's
/// record is left out, since it names commits.
const STATE: &str = r#"
for branch in $(git for-each-ref --format='%(refname)' refs/heads); do
    echo "$branch"
    git ls-tree -r "$branch" | grep -v -e review-state.json -e 'mine$'
    git log --format=%s "$branch" | grep -v 'Mine [0-9]' | sort
done
git worktree list --porcelain | grep -c '^worktree '
git status --porcelain -- . ':!.momentum' ':!mine'
git fsck --no-dangling --no-reflogs --no-progress 2>/dev/null | grep -e missing -e broken
bash -c 'shopt -s nullglob; echo locks: .git/{,*/,*/*/,*/*/*/}*.lock' | tr ' ' '\n' | grep -v '^.git/px/'"#;

/// Names each commit and edit of the user's that is gone, and each commit that took more than theirs.
const LOSSES: &str = r#"
touch ~/committed ~/edited
for n in $(cat ~/committed); do
    [ "$(git log --format= --name-only --grep="^Mine $n" main)" = mine ] || echo "the user's commit $n"
done
for n in $(cat ~/edited); do
    grep -q $n mine || git stash list -p | grep -q $n || echo "the user's edit $n"
done"#;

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

struct Disturbed {
    disturbances: u32,
    succeeded: bool,
    said: String,
}

impl Trial {
    /// Runs `workflow` undisturbed. `find` gives the path of `px` or `xab`.
    pub fn new(workflow: Workflow, find: impl Fn(&str) -> PathBuf) -> Self {
        let program = find(workflow.command()[0]);
        let mut trial =
            Self { workflow, program, expected: String::new(), duration: Duration::ZERO };
        let (world, repos) = trial.scene();
        let before = state(&repos);
        let start = Instant::now();
        trial.finish(&world).unwrap();
        trial.duration = start.elapsed();
        trial.expected = state(&repos);
        assert_ne!(before, trial.expected, "{workflow:?} changed nothing");
        trial
    }

    /// Disturbs one run at moments that `seed` chooses, and often its repeat too, then lets one
    /// finish. Gives the number of disturbances, or what differs from the undisturbed run.
    pub fn round(&self, disturbance: Disturbance, seed: u64) -> Result<u32, String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut longest = self.duration;
        loop {
            let (world, repos) = self.scene();
            let users = &repos[repos.len() - 1];
            let belongings = leave_belongings(users, &mut random);
            let mut run = self.disturbed(&world, users, disturbance, longest, &mut random)?;
            if run.disturbances == 0 {
                // It was done before its moment came, so the round has shown nothing.
                longest = longest.mul_f64(0.9);
                continue;
            }
            if !run.succeeded && random.bool() {
                let again = self.disturbed(&world, users, disturbance, longest, &mut random)?;
                run.disturbances += again.disturbances;
                run.said += &again.said;
            }
            if !disturbance.must_be_outlasted() {
                run.said += &self.finish(&world).map_err(|error| run.said.clone() + &error)?;
            }
            wait_for_orphans(&world)?;
            let found =
                state(&repos) + &users.sh(LOSSES) + &belongings.lost(&world.root).join("\n");
            if found != self.expected {
                let Self { expected, .. } = self;
                return Err(format!(
                    "expected:\n{expected}\nfound:\n{found}\nafter:\n{}",
                    run.said
                ));
            }
            return Ok(run.disturbances);
        }
    }

    /// The user works in the last repository, on the file `mine`.
    fn scene(&self) -> (World, Vec<Dir>) {
        let world = World::temporary();
        world.commit("Theirs", &[("mine", "mine\n")]);
        let repos = self.workflow.prepare(&world);
        for other in &repos[1..] {
            other.commit("Theirs", &[("mine", "mine\n")]);
        }
        if self.workflow.starts_approved() {
            let approved =
                self.command(&world).args(["--quick", "--no-integrate"]).output().unwrap();
            assert!(approved.status.success(), "{approved:?}");
        }
        (world, repos)
    }

    /// A write past the limit fails, as on a full disk, and does not kill the writer.
    fn command(&self, world: &World) -> Command {
        let mut command = world.command("sh");
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(&self.program);
        command.args(&self.workflow.command()[1..]);
        command
    }

    fn disturbed(
        &self,
        world: &World,
        users: &Dir,
        disturbance: Disturbance,
        longest: Duration,
        random: &mut fastrand::Rng,
    ) -> Result<Disturbed, String> {
        let (mut output, input) = std::io::pipe().unwrap();
        let mut command = self.command(world);
        command.stdout(input.try_clone().unwrap()).stderr(input).process_group(0);
        let mut px = command.spawn().unwrap();
        drop(command);

        let times = disturbance.times(random);
        let mut disturbances = 0;
        while disturbances < times {
            std::thread::sleep(longest.mul_f64(random.f64() * 2.0 / f64::from(times + 1)));
            if px.try_wait().unwrap().is_some() {
                break;
            }
            disturbance.happen(&mut px, users, random);
            disturbances += 1;
        }
        let mut said = Vec::new();
        output.read_to_end(&mut said).unwrap();
        let said = String::from_utf8_lossy(&said).into_owned();
        let status = px.wait().unwrap();
        let is_allowed = match disturbance {
            Disturbance::Kill => status.code().is_none(),
            _ => !disturbance.must_be_outlasted() && matches!(status.code(), Some(1 | 2)),
        };
        if !status.success() && !is_allowed {
            return Err(format!("{status}:\n{said}"));
        }
        Ok(Disturbed { disturbances, succeeded: status.success(), said })
    }

    fn finish(&self, world: &World) -> Result<String, String> {
        let output = self.command(world).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() { Ok(said) } else { Err(format!("{}:\n{said}", output.status)) }
    }
}

/// In the user's checkout, and in the worktree of each mission that has one by now.
fn leave_belongings(users: &Dir, random: &mut fastrand::Rng) -> Belongings {
    let mut belongings = Belongings::default();
    Belongings::prepare(users);
    let worktrees = users.git("worktree list --porcelain");
    for path in worktrees.lines().filter_map(|line| line.strip_prefix("worktree ")) {
        belongings.leave_unseen(&users.at(path), random);
    }
    belongings
}

fn state(repos: &[Dir]) -> String {
    repos.iter().map(|repo| repo.sh(&format!("set +e; {STATE}; true")) + "\n").collect()
}

/// Finds a world's processes by their `HOME`, which for a step is its own. It needs `/proc`.
fn wait_for_orphans(world: &World) -> Result<(), String> {
    let home = format!("HOME={}/", world.root.path.display());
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
