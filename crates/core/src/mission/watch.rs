//! Noticing that the user's own checkout changed while an agent ran.

use std::collections::BTreeSet;
use std::time::SystemTime;

use px_git::{CommitId, RepoPath};
use px_review::Landing;

use super::repository::Repository;
use crate::Result;

pub(super) struct Watch {
    project: Repository,
    before: Option<CheckoutState>,
}

struct CheckoutState {
    head: CommitId,
    dirty: BTreeSet<(RepoPath, Option<(u64, SystemTime)>)>,
}

pub(super) fn watch_home(project: &Repository) -> Watch {
    // A checkout that cannot be read is no reason to stop the work.
    Watch { project: project.clone(), before: look(project).ok().flatten() }
}

fn look(project: &Repository) -> Result<Option<CheckoutState>> {
    let Some(home) = &project.home else { return Ok(None) };
    let checkout = project.repo.checkout(home);
    let _lock = Landing::exclude(&project.repo)?;
    // Missions' worktrees may lie inside it, and git shows each as a folder.
    let files =
        checkout.status()?.paths().into_iter().filter(|path| !home.join(path.as_path()).is_dir());
    let stamp = |path: RepoPath| {
        let file = home.join(path.as_path()).symlink_metadata().ok();
        (path, file.and_then(|file| Some((file.len(), file.modified().ok()?))))
    };
    Ok(Some(CheckoutState { head: checkout.head()?, dirty: files.map(stamp).collect() }))
}

impl Watch {
    /// Warns about whatever changed, other than by px's own landings.
    pub(super) fn finish(self) {
        if let Ok(Some(what)) = self.changes() {
            self.project.context.warn(format!(
                "your checkout {} changed while an agent ran: {what}. If that was not you, the \
                 agent strayed from its worktree",
                self.project.home().display()
            ));
        }
    }

    fn changes(&self) -> Result<Option<String>> {
        let (Some(before), Some(after)) = (&self.before, look(&self.project)?) else {
            return Ok(None);
        };
        let changed = before.dirty.symmetric_difference(&after.dirty).map(|(path, _)| path.clone());
        let mut files: Vec<_> = changed.collect();
        files.dedup();
        let mut moved = false;
        if before.head != after.head {
            let records = self.project.records()?;
            let is_landing =
                |id| records.iter().any(|r| r.progress.landing.is_some_and(|l| l.commit == id));
            let added = self.project.repo.range(&[before.head], after.head)?;
            moved = added.is_empty() || !added.iter().all(|commit| is_landing(commit.id));
            // A landing also clears away the uncommitted file of its task.
            files.retain(|file| {
                !records
                    .iter()
                    .filter_map(|r| r.task_file.as_ref())
                    .any(|name| file.as_path().ends_with(name))
            });
        }
        let head = moved
            .then(|| format!("HEAD went from {} to {}", before.head.short(), after.head.short()));
        let parts: Vec<_> =
            (!files.is_empty()).then(|| RepoPath::list(&files)).into_iter().chain(head).collect();
        Ok((!parts.is_empty()).then(|| parts.join("; ")))
    }
}
