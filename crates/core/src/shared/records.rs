//! The one store of px's own records: versioned JSON files, logs of JSON lines, and their locks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::store::{self, FileError, Lock};
use px_git::Repo;
use px_review::{History, Ledger};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Result};

/// The format of every state file that this px writes.
const VERSION: u64 = 1;
const LOCK: &str = "lock";

#[derive(Serialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    state: T,
}

/// One folder of records.
#[derive(Clone, Debug)]
pub(crate) struct Records(PathBuf);

impl Records {
    /// The folder `name` in the git folder, which is outside every checkout.
    pub(crate) fn of(repo: &Repo, name: &str) -> Self {
        Self(repo.common_dir().join("px").join(name))
    }

    /// A folder whose place other tools know.
    pub(crate) fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// The folder inside it for `key`. A slash in that becomes `~`, which no branch's name has.
    pub(crate) fn entry(&self, key: &str) -> Self {
        Self(self.0.join(key.replace('/', "~")))
    }

    /// The folders inside it.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Self> + use<> {
        std::fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| Self(entry.path()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Takes the lock that lets one process at a time work on `what`.
    pub(crate) fn claim(&self, what: impl std::fmt::Display) -> Result<Lock> {
        // `px status` takes the lock for an instant, to see whether anyone has it.
        for _ in 0..5 {
            if let Some(lock) = Lock::attempt(&self.file(LOCK))? {
                return Ok(lock);
            }
            std::thread::sleep(Duration::from_millis(40));
        }
        Err(Error::Busy(what.to_string()))
    }

    pub(crate) fn is_claimed(&self) -> bool {
        let lock = self.file(LOCK);
        lock.exists() && matches!(Lock::attempt(&lock), Ok(None))
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        load(&self.file(name))
    }

    /// For a record whose loss costs only work that can be done again: a damaged one is set aside.
    pub(crate) fn load_or_set_aside<T: DeserializeOwned>(
        &self,
        name: &str,
        context: &Context,
    ) -> Result<Option<T>> {
        match self.load(name) {
            Err(Error::File(error @ FileError::Malformed { .. })) => {
                let kept = self.set_aside(name)?;
                context.warn(format!(
                    "{error}; going on without it, and keeping it as {}",
                    kept.display()
                ));
                Ok(None)
            }
            loaded => loaded,
        }
    }

    /// Renames a file, and gives its new path.
    pub(crate) fn set_aside(&self, name: &str) -> Result<PathBuf, FileError> {
        let file = self.file(name);
        let kept = self.file(&format!("{name}.damaged"));
        std::fs::rename(&file, &kept).map_err(FileError::io(&file))?;
        Ok(kept)
    }

    pub(crate) fn save(&self, name: &str, state: &impl Serialize) -> Result<()> {
        save(&self.file(name), state)
    }

    /// Removes a file, if it exists.
    pub(crate) fn remove(&self, name: &str) -> Result<(), FileError> {
        match std::fs::remove_file(self.file(name)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(FileError::io(&self.file(name))),
        }
    }

    /// Adds one line to a JSON Lines file.
    pub(crate) fn append(&self, name: &str, record: &impl Serialize) -> Result<()> {
        self.append_all(name, [record])
    }

    /// Like [`Self::append`], with one write for all.
    pub(crate) fn append_all(
        &self,
        name: &str,
        records: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<()> {
        let path = self.file(name);
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, &record)
                .map_err(|error| FileError::invalid(&path, error))?;
            lines.push(b'\n');
        }
        Ok(store::append_line(&path, &lines)?)
    }

    /// The records of a JSON Lines file. A line that a kill cut short is no record.
    pub(crate) fn replay<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, FileError> {
        let path = self.file(name);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes.map_err(FileError::io(&path))?,
        };
        let lines = bytes.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Has `ledger` go on from the file `name`, and write to it.
    pub(crate) fn resume(&self, name: &str, ledger: Ledger, context: &Context) -> Result<Ledger> {
        let history = self.load_or_set_aside(name, context)?.unwrap_or_default();
        Ok(self.keep(name, ledger, history))
    }

    /// Has `ledger` go on from `history`, and write to the file `name`.
    pub(crate) fn keep(&self, name: &str, ledger: Ledger, history: History) -> Ledger {
        let records = self.clone();
        let name = name.to_owned();
        ledger.stored(history, move |history| match history {
            Some(history) => write(&records.file(&name), history),
            None => records.remove(&name),
        })
    }
}

/// Reads a state file, if it exists. One of a newer format is refused by name.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let Some(bytes) = store::read(path)? else { return Ok(None) };
    let Header { version } = store::parse_json(path, &bytes)?;
    if version > VERSION {
        return Err(Error::NewerFormat { path: path.to_owned(), found: version, known: VERSION });
    }
    Ok(Some(store::parse_json(path, &bytes)?))
}

/// Replaces a state file in one step, and gives it the current format's version.
pub fn save(path: &Path, state: &impl Serialize) -> Result<()> {
    Ok(write(path, state)?)
}

fn write(path: &Path, state: &impl Serialize) -> Result<(), FileError> {
    store::write_json(path, &Versioned { version: VERSION, state })
}
