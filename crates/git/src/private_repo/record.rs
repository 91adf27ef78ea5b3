//! What px must know to end a private repository, kept where the step cannot write.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::program::path_from;
use crate::{BranchName, Checkout, CommitId, Error, Result};

/// A checkout as it was before the step.
pub(super) struct Record {
    pub(super) head: CommitId,
    pub(super) branch: Option<BranchName>,
    pub(super) submodules: Vec<Checkout>,
}

fn file(checkout: &Checkout) -> PathBuf {
    checkout.git_dir().join("px-loan")
}

impl Record {
    pub(super) fn exists(checkout: &Checkout) -> bool {
        file(checkout).is_file()
    }

    /// The commit, the branch, and each submodule's git folder and checkout, with NULs between.
    pub(super) fn write(&self, checkout: &Checkout) -> Result<()> {
        let head = self.head.to_string();
        let branch = self.branch.as_ref().map(BranchName::full).unwrap_or_default();
        let mut fields = vec![head.as_bytes(), branch.as_bytes()];
        for submodule in &self.submodules {
            let paths = [submodule.git_dir(), submodule.path()];
            fields.extend(paths.map(|path| path.as_os_str().as_encoded_bytes()));
        }
        replace(&file(checkout), &fields.join(&0))
    }

    pub(super) fn read(checkout: &Checkout) -> Result<Option<Self>> {
        if !Self::exists(checkout) {
            return Ok(None);
        }
        let content = std::fs::read(file(checkout)).map_err(Error::io(file(checkout)))?;
        let mut fields = content.split(|byte| *byte == 0);
        let head = String::from_utf8_lossy(fields.next().unwrap_or_default()).parse()?;
        let branch = fields.next().and_then(BranchName::from_full);
        let mut submodules = Vec::new();
        while let (Some(git_dir), Some(path)) = (fields.next(), fields.next()) {
            let repo = checkout.repo().open_other(&path_from(git_dir), &path_from(path))?;
            submodules.extend(repo.opened_checkout());
        }
        Ok(Some(Self { head, branch, submodules }))
    }

    pub(super) fn remove(checkout: &Checkout) -> Result<()> {
        std::fs::remove_file(file(checkout)).map_err(Error::io(file(checkout)))
    }
}

/// Writes `file` whole or not at all, and never through a link.
pub(super) fn replace(file: &Path, content: &[u8]) -> Result<()> {
    // One name, so that the next write clears away what a killed process has left.
    let draft = file.with_extension("px-new");
    let _ = px_os::remove_all(&draft);
    let written = std::fs::File::create_new(&draft).and_then(|mut new| new.write_all(content));
    written.and_then(|()| std::fs::rename(&draft, file)).map_err(|error| {
        let _ = std::fs::remove_file(&draft);
        Error::io(file)(error)
    })
}
