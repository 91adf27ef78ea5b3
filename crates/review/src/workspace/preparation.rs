//! Making a new checkout ready to build in.

use std::path::{Path, PathBuf};

use px_agents::store::FileError;
use px_agents::{CancellationToken, Environment, Observer};
use px_git::{Checkout, RepoPath};

use super::Workspace;
use crate::{Event, Gate, Result};

/// What a new checkout needs before it can be built in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Preparation {
    /// The user's checkout, and the ignored files to copy from it.
    pub copy: Option<(PathBuf, Vec<RepoPath>)>,
    /// A command to run last, such as one that installs dependencies.
    pub command: Option<Gate>,
}

impl Preparation {
    /// Checks out submodules, copies the files, and runs the command, unconfined.
    pub async fn apply(
        &self,
        checkout: &Checkout,
        env: &Environment,
        cancel: &CancellationToken,
        observer: &Observer<Event>,
    ) -> Result<()> {
        self.add_files(checkout)?;
        let Some(setup) = &self.command else { return Ok(()) };
        setup.ensure_set_up(&setup.execute(checkout.path(), env, None, cancel, observer).await?)
    }

    /// Like [`Self::apply`], in `workspace`. It first runs the hook that git runs in a new worktree.
    pub(super) async fn apply_in(
        &self,
        workspace: &dyn Workspace,
        checkout: &Checkout,
    ) -> Result<()> {
        if checkout.has_hook(&["post-checkout"])? {
            let head = checkout.head()?.to_string();
            let command =
                format!("git hook run post-checkout -- {} {head} 1", "0".repeat(head.len()));
            workspace.run_set_up(&Gate::new("post-checkout", command)).await?;
        }
        self.add_files(checkout)?;
        match &self.command {
            Some(command) => workspace.run_set_up(command).await,
            None => Ok(()),
        }
    }

    fn add_files(&self, checkout: &Checkout) -> Result<()> {
        checkout.update_submodules()?;
        if let Some((source, files)) = self.copy.as_ref().filter(|(_, files)| !files.is_empty()) {
            // A file that is not ignored there would be committed along with the work.
            for file in checkout.ignored(files)? {
                copy(&source.join(file.as_path()), &checkout.path().join(file.as_path()))?;
            }
        }
        Ok(())
    }
}

fn copy(from: &Path, to: &Path) -> Result<(), FileError> {
    if from.is_file() && to.symlink_metadata().is_err() {
        std::fs::create_dir_all(to.parent().unwrap_or(to)).map_err(FileError::io(to))?;
        std::fs::copy(from, to).map_err(FileError::io(from))?;
    }
    Ok(())
}
