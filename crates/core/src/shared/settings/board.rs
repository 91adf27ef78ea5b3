//! Backlog.md's own settings, looked for where Backlog.md looks.

use std::path::Path;

use px_agents::store;
use px_git::RepoPath;
use serde::de::DeserializeOwned;

use super::UserSide;
use crate::Result;
use crate::shared::keyed_lines::KeyedLines;

const ROOT_FILE: &str = "backlog.config.yml";
const FILES_IN_FOLDER: [&str; 2] = ["config.yml", "config.yaml"];
const FOLDERS: [&str; 2] = ["backlog", ".backlog"];

/// What px needs of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Board {
    pub(crate) statuses: Vec<String>,
    /// The status of a new task.
    pub(crate) default_status: Option<String>,
    pub(crate) task_prefix: Option<String>,
    folder: Option<String>,
    has_name: bool,
}

impl Board {
    /// Those for the backlog in `folder`.
    pub(crate) fn load(side: &UserSide, folder: &Path) -> Result<Self> {
        let at_root = Self::at_root(side)?;
        let own = || Self::read(side, &FILES_IN_FOLDER.map(|name| folder.join(name)));
        Ok(at_root.map_or_else(own, |board| Ok(Some(board)))?.unwrap_or_default())
    }

    /// The folder in which Backlog.md would keep the tasks, if there is one.
    pub(super) fn find_folder(side: &UserSide) -> Result<Option<String>> {
        let stays_inside = |folder: &String| {
            !folder.starts_with('/') && folder.split('/').all(|part| part != "..")
        };
        let named = Self::at_root(side)?.and_then(|board| board.folder);
        let named = named.map(|folder| folder.replace('\\', "/")).filter(stays_inside);
        if let Some(folder) = named.filter(|it| !RepoPath::from(&**it).as_bytes().is_empty()) {
            return Ok(Some(folder));
        }
        for folder in FOLDERS {
            if side.read(&FILES_IN_FOLDER.map(|name| Path::new(folder).join(name)))?.is_some() {
                return Ok(Some(folder.into()));
            }
        }
        for folder in FOLDERS {
            if side.has_folder(&folder.into())? {
                return Ok(Some(folder.into()));
            }
        }
        Ok(None)
    }

    /// Backlog.md takes this file for its own only if it names the project.
    fn at_root(side: &UserSide) -> Result<Option<Self>> {
        Ok(Self::read(side, &[ROOT_FILE])?.filter(|board| board.has_name))
    }

    fn read(side: &UserSide, names: &[impl AsRef<Path>]) -> Result<Option<Self>> {
        let Some((label, bytes)) = side.read(names)? else { return Ok(None) };
        let text = store::decode(&bytes);
        let lines = KeyedLines::of(text.as_bytes());
        Ok(Some(Self {
            statuses: value(&lines, "statuses", &label)?.unwrap_or_default(),
            default_status: value(&lines, "defaultstatus", &label)?,
            task_prefix: value(&lines, "taskprefix", &label)?,
            folder: value(&lines, "backlogdirectory", &label)?,
            has_name: lines.field("projectname").is_some(),
        }))
    }
}

fn value<T: DeserializeOwned>(
    lines: &KeyedLines<'_>,
    name: &str,
    label: &Path,
) -> Result<Option<T>> {
    Ok(lines.field(name).map(|field| lines.value(&field, label)).transpose()?.flatten())
}
