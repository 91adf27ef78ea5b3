//! Comparing the repository before and after a step.
//!
//! The user goes on working meanwhile, so a change alone proves nothing, and px only warns of one
//! that everyday commands do not make.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use px_git::{Checkout, CommitId, ControlChange, Controls, Repo, RepoPath};

use super::files_lock;
use crate::model::Result;

/// A repository as it was when a step began.
pub(super) struct Watch {
    repo: Repo,
    controls: Controls,
    users: Option<(Checkout, Uncommitted)>,
}

struct Uncommitted {
    head: CommitId,
    files: BTreeSet<(RepoPath, Option<(u64, SystemTime)>)>,
}

impl Watch {
    /// `users` is the user's checkout, if that is to be compared too.
    pub(super) fn begin(repo: &Repo, users: Option<&Path>) -> Result<Self> {
        // A checkout that cannot be read is no reason to stop the work.
        let look = |checkout: Checkout| Some((checkout.clone(), uncommitted(&checkout).ok()?));
        Ok(Self {
            repo: repo.clone(),
            controls: repo.controls()?,
            users: users.map(|path| repo.checkout(path)).and_then(look),
        })
    }

    /// The changes to branches, hooks and settings that the user's everyday work does not explain.
    pub(super) fn unexplained(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for change in self.repo.control_changes(&self.controls)? {
            found.extend(match change {
                ControlChange::Branch { name, from, to, reason } => {
                    let is_suspect = reason.is_none()
                        && self.repo.config("core.logallrefupdates")? == Some("true");
                    let from = from.map_or("nowhere".into(), |from| from.short());
                    is_suspect.then(|| format!("branch {name} went from {from} to {}", to.short()))
                }
                ControlChange::Wrecked(name) => {
                    Some(format!("branch {name} can no longer be read"))
                }
                ControlChange::Hook(path) => Some(format!("the hook {} changed", path.display())),
                ControlChange::Setting(key) => Some(format!("the git setting {key} changed")),
                _ => None,
            });
        }
        Ok(found)
    }

    /// A warning, if files of the user's checkout have changed.
    pub(super) fn stray_edits(&self) -> Option<String> {
        let (checkout, before) = self.users.as_ref()?;
        let after = uncommitted(checkout).ok()?;
        // A commit or a landing takes files off the list.
        let gone = before.files.difference(&after.files).filter(|_| before.head == after.head);
        let changed = after.files.difference(&before.files).chain(gone);
        let files: BTreeSet<_> = changed.map(|(path, _)| path.clone()).collect();
        (!files.is_empty()).then(|| {
            format!(
                "your checkout {} changed while an agent or a gate ran: {}. If that was not you, \
                 it strayed from its own",
                checkout.path().display(),
                RepoPath::list(&Vec::from_iter(files))
            )
        })
    }
}

fn uncommitted(checkout: &Checkout) -> Result<Uncommitted> {
    let _lock = files_lock::take(checkout.repo())?;
    let stamp = |path: RepoPath| {
        let file = checkout.path().join(path.as_path()).symlink_metadata().ok();
        // Missions' worktrees may lie inside it, and git shows each as a folder.
        let is_folder = file.as_ref().is_some_and(|file| file.is_dir());
        (!is_folder).then(|| (path, file.and_then(|it| Some((it.len(), it.modified().ok()?)))))
    };
    let files = checkout.status()?.paths().into_iter().filter_map(stamp).collect();
    Ok(Uncommitted { head: checkout.head()?, files })
}
