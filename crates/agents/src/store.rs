//! Files that people edit and that several processes share.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest settings, state or task file that px reads.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// How the name of a file starts until it is whole.
const UNFINISHED: &str = ".px-unfinished-";

/// Why a file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum FileError {
    #[error("cannot use {}: {source}", .path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("{}:{line}:{column}: {problem}", .path.display())]
    Malformed { path: PathBuf, line: usize, column: usize, problem: String },
    #[error("{}: {problem}", .path.display())]
    Invalid { path: PathBuf, problem: String },
}

impl FileError {
    /// For `map_err`: an I/O error on `path`.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    /// A file that parses, and says something impossible.
    pub fn invalid(path: &Path, problem: impl std::fmt::Display) -> Self {
        Self::Invalid { path: path.to_owned(), problem: problem.to_string() }
    }

    /// What the user can do next, where there is something.
    pub fn hint(&self) -> Option<String> {
        let by_hand = !matches!(self, Self::Io { .. });
        by_hand.then(|| "correct the file and run the command again; px has not changed it".into())
    }
}

/// The bytes of a file, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    let file = match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        file => file.map_err(FileError::io(path))?,
    };
    read_limited(file, path).map(Some)
}

/// All that `source` has, up to the limit of a file. `path` names it in an error.
pub fn read_limited(source: impl Read, path: &Path) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(FileError::io(path))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(FileError::invalid(path, format!("larger than the limit of {limit} MiB")));
    }
    Ok(bytes)
}

/// The text of a file: UTF-8, or whatever its byte-order mark says.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Parses JSON. `path` names the file in an error.
pub fn parse_json<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, FileError> {
    let text = decode(bytes);
    let parsed = serde_json::from_str(&text);
    // Serde would also read a struct from an array, by position.
    let is_array = text.trim_start().starts_with('[');
    let (line, column, problem) = match parsed {
        _ if is_array => (1, 1, "expected an object, in `{` and `}`".to_owned()),
        Ok(value) => return Ok(value),
        Err(error) => {
            let position = format!(" at line {} column {}", error.line(), error.column());
            let problem = cause(&text, &error).map(str::to_owned);
            let problem = problem.unwrap_or_else(|| error.to_string().replace(&position, ""));
            (error.line(), error.column(), problem)
        }
    };
    Err(FileError::Malformed { path: path.to_owned(), line, column, problem })
}

/// What people type that JSON does not have, where that is why the parser stopped.
fn cause(text: &str, error: &serde_json::Error) -> Option<&'static str> {
    let line = text.split('\n').nth(error.line().checked_sub(1)?).filter(|_| error.is_syntax())?;
    Some(match line.get(error.column().checked_sub(1)?..)?.chars().next()? {
        '/' | '#' => "JSON has no comments; remove this one, or make it a key that starts with `_`",
        '\'' | '“' | '”' | '‘' | '’' => "JSON needs straight double quotes around a text",
        '\u{a0}' => "JSON does not allow this no-break space",
        _ => return None,
    })
}

/// Reads a JSON file, or gives `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, FileError> {
    read(path)?.map(|bytes| parse_json(path, &bytes)).transpose()
}

/// `value` as an indented JSON file.
pub fn to_json(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Replaces a JSON file in one step.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), FileError> {
    write(path, &to_json(value).map_err(FileError::io(path))?)
}

/// Replaces a file in one step, so that a reader sees all of the old or all of the new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let replace = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let permissions =
            path.metadata().map_or(px_os::default_permissions(), |old| old.permissions());
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(permissions)
            .tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    replace().map_err(FileError::io(path))
}

/// Removes what a process left in `folder` when it was killed in [`write`](fn@write). No other may
/// be writing there.
pub fn remove_unfinished(folder: &Path) {
    for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

/// Adds `bytes` to the end of a file, in one write.
pub fn append(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    open(path)?.write_all(bytes).map_err(FileError::io(path))
}

/// Like [`append`], in a file whose last line an editor or a kill may have left unfinished.
pub fn append_line(path: &Path, line: &[u8]) -> Result<(), FileError> {
    let last_byte = || {
        let mut file = File::open(path).ok()?;
        let mut last = [0];
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last)).ok()?;
        Some(last[0])
    };
    let gap: &[u8] = if last_byte().is_some_and(|last| last != b'\n') { b"\n" } else { b"" };
    append(path, &[gap, line].concat())
}

fn open(path: &Path) -> Result<File, FileError> {
    let open = || File::options().append(true).create(true).open(path);
    let opened = open().or_else(|_| {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        open()
    });
    opened.map_err(FileError::io(path))
}

/// An exclusive lock between processes. The system releases it when its holder dies, so it is
/// never stale.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock.
    pub fn wait(path: &Path) -> Result<Self, FileError> {
        let file = open(path)?;
        file.lock().map_err(FileError::io(path))?;
        Ok(Self(file))
    }

    /// Takes the lock, unless someone has it.
    pub fn attempt(path: &Path) -> Result<Option<Self>, FileError> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(FileError::io(path)(error)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that another thread is starting holds a copy of the file until it execs.
        let _ = self.0.unlock();
    }
}
