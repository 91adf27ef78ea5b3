//! What is done to a run.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Dir;

/// Each has a number in `$N`. Git may refuse the user while px has the index, and then it is as if
/// they had not tried.
const COMMIT: &str =
    r#"echo $N >> mine; if git commit -qam "Mine $N"; then echo $N >> ~/committed; fi"#;
/// `git stash` reads the index and `HEAD` with no lock between. Where any commit falls there, the
/// stash holds that commit's reversal, and this user leaves it unpopped.
const STASH: &str = r#"echo $N >> mine; echo $N >> ~/edited; was=$(git rev-parse HEAD)
git stash -q && [ "$(git rev-parse stash^)" = "$was" ] && git stash pop -q"#;

/// Something that happens while px runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    /// px is killed outright, half of the time with the git that it has started.
    Kill,
    /// From some moment on, no file can grow past a few hundred bytes.
    FullDisk,
    /// The user runs `git commit --all`.
    Commit,
    /// The user runs `git stash` and `git stash pop`.
    Stash,
    /// The user runs `git gc`, half of the time with `--prune=now`.
    Gc,
}

impl Disturbance {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Kill, Self::FullDisk, Self::Commit, Self::Stash, Self::Gc];

    /// Whether the run has to succeed in spite of it, with no second one.
    pub(super) fn must_be_outlasted(self) -> bool {
        matches!(self, Self::Commit | Self::Gc)
    }

    /// How often it happens to one run.
    pub(super) fn times(self, random: &mut fastrand::Rng) -> u32 {
        match self {
            Self::Kill | Self::FullDisk => 1,
            Self::Commit | Self::Gc => random.u32(1..=4),
            Self::Stash => random.u32(1..=12),
        }
    }

    /// `px` has not been reaped, so its id cannot have passed to anyone else.
    pub(super) fn happen(self, px: &mut Child, repo: &Dir, random: &mut fastrand::Rng) {
        let script = match self {
            Self::Kill => {
                if random.bool() {
                    let _ = kill_process_group(Pid::from_child(px), Signal::KILL);
                }
                return px.kill().unwrap();
            }
            Self::FullDisk => return limit_file_size(px, random.u64(..600)),
            Self::Commit => COMMIT,
            Self::Stash => STASH,
            Self::Gc if random.bool() => "git gc -q --prune=now",
            Self::Gc => "git gc -q",
        };
        let user = repo.with("N", random.u64(..).to_string());
        user.command("sh").args(["-c", script]).output().unwrap();
    }
}

#[cfg(target_os = "linux")]
fn limit_file_size(px: &Child, bytes: u64) {
    use rustix::process::{Resource, Rlimit, prlimit};
    let limit = Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // It may have ended just now.
    let _ = prlimit(Some(Pid::from_child(px)), Resource::Fsize, limit);
}

#[cfg(not(target_os = "linux"))]
fn limit_file_size(_: &Child, _: u64) {
    panic!("only Linux can set a limit on a process that is running");
}
