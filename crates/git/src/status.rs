//! What a checkout holds that is not committed.

use crate::program::fields;
use crate::{Checkout, RepoPath, Result};

/// A path that differs from the checkout's commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirtyFile {
    /// The path.
    pub path: RepoPath,
    /// Whether git has never been told of it.
    pub untracked: bool,
}

/// Everything uncommitted in a checkout, apart from ignored files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The staged, changed and untracked files.
    pub files: Vec<DirtyFile>,
}

impl Status {
    /// Whether there is nothing to commit.
    pub fn is_clean(&self) -> bool {
        self.files.is_empty()
    }

    /// The paths of all the files.
    pub fn paths(&self) -> Vec<RepoPath> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }
}

impl Checkout {
    /// Asks git what is uncommitted, without writing to the index.
    pub fn status(&self) -> Result<Status> {
        self.status_within(&[])
    }

    /// Like [`Self::status`], for these files and folders alone, or for all if there are none.
    pub(crate) fn status_within(&self, paths: &[RepoPath]) -> Result<Status> {
        let words = "--literal-pathspecs status --porcelain -z --no-renames --untracked-files=all";
        let is_untrusted = self.is_untrusted();
        let call = self.git(words).args(is_untrusted.then_some("--ignore-submodules=dirty"));
        let listed = call.arg("--").args(paths.iter().map(RepoPath::as_path)).run()?;
        let files = fields(&listed).filter_map(|record| {
            Some(DirtyFile { path: record.get(3..)?.into(), untracked: record.starts_with(b"??") })
        });
        let mut files: Vec<_> = files.collect();
        for (path, submodule) in if is_untrusted { self.submodules()? } else { Vec::new() } {
            let is_asked = paths.is_empty() || paths.iter().any(|asked| path.is_within(asked));
            let is_listed = files.iter().any(|file| file.path == path);
            if is_asked && !is_listed && !submodule.status()?.is_clean() {
                files.push(DirtyFile { path, untracked: false });
            }
        }
        Ok(Status { files })
    }

    /// The ignored files and folders that are here. What is inside such a folder is not listed.
    pub fn ignored_entries(&self) -> Result<Vec<RepoPath>> {
        let words = "status --porcelain -z --no-renames --ignore-submodules --untracked-files=all \
                     --ignored=matching";
        let listed = self.git(words).run()?;
        Ok(fields(&listed).filter_map(|it| it.strip_prefix(b"!! ")).map(RepoPath::from).collect())
    }

    /// Those of `paths` that git ignores here.
    pub fn ignored(&self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let mut call = self.git("check-ignore -z --stdin").input(RepoPath::nul_separated(paths));
        let output = call.output()?;
        match output.status.code() {
            Some(0 | 1) => Ok(fields(&output.stdout).map(RepoPath::from).collect()),
            _ => Err(call.failure(&output)),
        }
    }
}
