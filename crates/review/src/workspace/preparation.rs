//! Making a new checkout ready to build in.

use std::path::{Path, PathBuf};

use px_agents::store::FileError;
use px_agents::{CancellationToken, Environment, Observer, text};
use px_git::{Checkout, RepoPath};

use crate::{Error, Event, Gate, Result};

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
    /// Checks out submodules, copies the files, and runs the command.
    pub async fn apply(
        &self,
        checkout: &Checkout,
        env: &Environment,
        cancel: &CancellationToken,
        observer: &Observer<Event>,
    ) -> Result<()> {
        checkout.update_submodules()?;
        if let Some((source, files)) = self.copy.as_ref().filter(|(_, files)| !files.is_empty()) {
            // A file that is not ignored there would be committed along with the work.
            for file in checkout.ignored(files)? {
                copy(&source.join(file.as_path()), &checkout.path().join(file.as_path()))?;
            }
        }
        let Some(setup) = &self.command else { return Ok(()) };
        let finished = setup.execute(checkout.path(), env, cancel, observer).await?;
        if !finished.ending.is_success() {
            let output = format!("{}\n{}", finished.ending, text::ending(&finished.stdout, 1000));
            return Err(Error::Setup { command: setup.command.clone(), output });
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
