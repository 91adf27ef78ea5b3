//! Refusing a change that holds a copy of one of the user's SSH keys.
//!
//! A guarded step can read them, because logins must work. This stops a plain copy, and no more.

use std::path::{Path, PathBuf};

use px_agents::{Environment, store};
use px_git::{Change, Repo};
use px_review::{Candidate, Check, Objection, Result};

/// The first lines of a key are the same in all keys of its kind, and the last may be short.
const SHARED_LINES: usize = 3;
const SHORTEST_LINE: usize = 40;

/// A line of each key, with the key's file.
pub(crate) struct PrivateKeys(Vec<(String, PathBuf)>);

impl PrivateKeys {
    /// The check, if the user has any keys.
    pub(crate) fn of(env: &Environment) -> Option<Self> {
        let files = Path::new(env.get("HOME")?).join(".ssh").read_dir().ok()?.flatten();
        let telling_line = |path: PathBuf| {
            let bytes = store::read(Some(&path).filter(|path| path.is_file())?).ok()??;
            let text = store::decode(&bytes);
            let mut lines = text.lines().map(str::trim);
            lines.next().filter(|first| first.ends_with("PRIVATE KEY-----"))?;
            let line = lines.skip(SHARED_LINES).find(|line| line.len() >= SHORTEST_LINE)?;
            Some((line.to_owned(), path))
        };
        let keys: Vec<_> = files.filter_map(|file| telling_line(file.path())).collect();
        (!keys.is_empty()).then_some(Self(keys))
    }

    /// Which file of `changes` holds which key, if one does.
    pub(crate) fn find_in(&self, repo: &Repo, changes: &[Change]) -> Result<Option<String>> {
        for change in changes {
            let Some(entry) = change.new.filter(|entry| entry.kind.is_file()) else { continue };
            for (line, key) in &self.0 {
                if repo.contains_text(entry, line.as_bytes())? {
                    return Ok(Some(format!(
                        "{} holds the user's key {}",
                        change.path,
                        key.display()
                    )));
                }
            }
        }
        Ok(None)
    }
}

impl Check for PrivateKeys {
    fn inspect(&self, repo: &Repo, _: &Candidate, changes: &[Change]) -> Result<Option<Objection>> {
        Ok(self.find_in(repo, changes)?.map(|detail| Objection::check("private-key", detail)))
    }
}
