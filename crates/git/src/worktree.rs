//! The repository's list of worktrees.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::program::Call;
use crate::{BranchName, Checkout, CommitId, Error, Repo, Result, layout, untrusted};

/// Several missions may make checkouts at once.
const MOST_CHECKOUT_WORKERS: usize = 4;

/// A checkout that git knows of. Its folder may have been deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Worktree {
    /// Its folder.
    pub path: PathBuf,
    /// The branch that it has checked out, or is rebasing or bisecting.
    pub branch: Option<BranchName>,
    /// Whether it is the repository's original checkout.
    pub is_main: bool,
}

impl Repo {
    /// The checkout at `path`, which is the top of one of this repository's worktrees.
    pub fn checkout(&self, path: &Path) -> Checkout {
        let git_dir = match self.work_dir() {
            Some(opened) if opened == path => self.git_dir().to_owned(),
            _ => layout::git_dir_of(path, self.common_dir()),
        };
        Checkout::new(self.clone(), path.to_owned(), git_dir)
    }

    /// The checkout that the repository was opened in. A bare repository has none.
    pub fn opened_checkout(&self) -> Option<Checkout> {
        self.work_dir().map(|path| self.checkout(path))
    }

    /// Every worktree, the main one first. It is quick enough to guard each ref move.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut worktrees = Vec::new();
        let common = self.common_dir();
        if !self.config_flag("core.bare")? {
            let opened = self.opened_checkout().filter(|checkout| checkout.git_dir() == common);
            let path = match opened {
                Some(checkout) => checkout.path().to_owned(),
                None if common.ends_with(".git") => common.parent().unwrap_or(common).to_owned(),
                None => common.join(self.config("core.worktree")?.unwrap_or_default()),
            };
            worktrees.push(Worktree { path, branch: branch_in_use(self, common), is_main: true });
        }
        for git_dir in layout::linked_git_dirs(common) {
            // Another process may be adding or removing this one.
            let Some(path) = layout::recorded_checkout(&git_dir) else { continue };
            worktrees.push(Worktree {
                path,
                branch: branch_in_use(self, &git_dir),
                is_main: false,
            });
        }
        Ok(worktrees)
    }

    /// The checkout that has `branch`, if one exists on disk.
    pub fn checkout_of(&self, branch: &BranchName) -> Result<Option<Checkout>> {
        let mut worktrees = self.worktrees()?.into_iter();
        let found = worktrees.find(|w| w.branch.as_ref() == Some(branch) && w.path.is_dir());
        Ok(found.map(|worktree| self.checkout(&worktree.path)))
    }

    /// Fails if any checkout has `branch`, whose files would no longer match it after a move.
    pub fn ensure_not_checked_out(&self, branch: &BranchName) -> Result<()> {
        match self.checkout_of(branch)? {
            Some(checkout) => {
                Err(Error::CheckedOut { branch: branch.clone(), path: checkout.path().to_owned() })
            }
            None => Ok(()),
        }
    }

    /// Checks out `branch` in the new folder `path`.
    pub fn add_worktree(&self, path: &Path, branch: &BranchName) -> Result<Checkout> {
        self.make_room(path, Some(branch))?;
        let needs_key = self.common_dir().join(layout::GIT_CRYPT).exists();
        let settings = if needs_key { untrusted::filters(self) } else { Vec::new() };
        let call =
            self.program().call_with(self.command_dir(), &settings, "worktree add --quiet --");
        self.add(call, path, branch.as_str())
    }

    /// Checks out `commit`, or `branch` where that is, in the new folder `path`, for agents and
    /// gates to work in. No git command of px's runs a hook there, or any of its files.
    pub fn add_untrusted_worktree(
        &self,
        path: &Path,
        branch: Option<&BranchName>,
        commit: CommitId,
    ) -> Result<Checkout> {
        self.make_room(path, branch)?;
        // The settings reach the git that fills the folder.
        let mut settings = untrusted::settings(self);
        // A gate must see the whole tree, however sparse the user's own checkout is.
        settings.push("core.sparseCheckout=false".into());
        settings.push(format!("checkout.workers={}", self.checkout_workers()?).into());
        let call = self.program().call_with(self.command_dir(), &settings, "worktree add --quiet");
        let checkout = match branch {
            Some(branch) => self.add(call.arg("--"), path, branch.as_str())?,
            None => self.add(call.args(["--detach", "--"]), path, &commit.to_string())?,
        };
        checkout.distrust()?;
        Ok(checkout)
    }

    /// How many processes write the files of a new checkout. Git's own default is one.
    pub(crate) fn checkout_workers(&self) -> Result<String> {
        let usual = || rayon::current_num_threads().min(MOST_CHECKOUT_WORKERS).to_string();
        Ok(self.config("checkout.workers")?.map_or_else(usual, str::to_owned))
    }

    fn add(&self, call: Call, path: &Path, revision: &str) -> Result<Checkout> {
        call.arg(path).arg(revision).run()?;
        let checkout = self.checkout(&path.canonicalize().map_err(Error::io(path))?);
        layout::share_keys(self.common_dir(), checkout.git_dir()).map_err(Error::io(path))?;
        Ok(checkout)
    }

    fn make_room(&self, path: &Path, branch: Option<&BranchName>) -> Result<()> {
        for stale in self.worktrees()? {
            if branch.is_some() && stale.branch.as_ref() == branch && !stale.path.exists() {
                self.forget_worktree(&stale.path)?;
            }
        }
        self.forget_worktree(path)
    }

    /// Drops git's record of a worktree whose folder is gone. Unlike `git worktree prune`, it
    /// leaves alone the user's worktrees on disks that are not mounted.
    pub fn forget_worktree(&self, path: &Path) -> Result<()> {
        if !path.exists() && self.worktrees()?.iter().any(|worktree| worktree.path == path) {
            self.git("worktree remove --force --force --").arg(path).run()?;
        }
        Ok(())
    }
}

fn branch_in_use(repo: &Repo, git_dir: &Path) -> Option<BranchName> {
    let read = |name| std::fs::read(git_dir.join(name)).ok();
    if let Some(name) = repo.head_in(git_dir).ok()? {
        return BranchName::from_full(&name);
    }
    match read("rebase-merge/head-name").or_else(|| read("rebase-apply/head-name")) {
        Some(name) => BranchName::from_full(name.trim_ascii()),
        None => read("BISECT_START")?.trim_ascii().to_str().ok()?.parse().ok(),
    }
}
