//! The projects whose own Pi settings count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_agents::store::Lock;
use serde::{Deserialize, Serialize};

use crate::shared::model::paths::Exact;
use crate::shared::records::Records;
use crate::{Context, Result};

const FILE_NAME: &str = "trusted.json";

#[derive(Default, Serialize, Deserialize)]
struct Trusted {
    /// Their git folders.
    projects: BTreeSet<Exact>,
}

pub(super) fn is_trusted(context: &Context, git_folder: &Path) -> Result<bool> {
    let trusted: Trusted = Records::at(&context.host.home).load(FILE_NAME)?.unwrap_or_default();
    Ok(trusted.projects.contains(&git_folder.into()))
}

/// Lets the project's `.pi/settings.json` count, or stops that. Gives the project's git folder.
pub fn trust(context: &Context, is_trusted: bool) -> Result<PathBuf> {
    let project = context.repo()?.common_dir().to_owned();
    let records = Records::at(&context.host.home);
    let _lock = Lock::wait(&records.file("trusted.lock"))?;
    let mut trusted: Trusted = records.load(FILE_NAME)?.unwrap_or_default();
    trusted.projects.remove(&project.as_path().into());
    trusted.projects.extend(is_trusted.then(|| project.as_path().into()));
    records.save(FILE_NAME, &trusted)?;
    Ok(project)
}
