//! The one reader of settings files: it parses, checks the limits, and looks for unknown keys.

use std::path::Path;

use px_agents::store::{self, FileError};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{UnknownKey, keys};
use crate::Context;

/// The content of a settings file.
pub(crate) trait SettingsFile: DeserializeOwned + JsonSchema {
    /// The keys that guard a landing, with dots. A near miss of one is an error.
    const GUARDS: &[&str] = &[];

    /// The guard that a key which is ignored was probably meant to be.
    fn guard_meant_by(&self, unknown: &UnknownKey) -> Option<&'static str> {
        unknown.near_miss(Self::GUARDS)
    }

    /// What is wrong with a file that parses, if anything.
    fn problem(&self) -> Option<String> {
        None
    }
}

/// A file whose keys are another program's, or are judged one by one.
impl SettingsFile for Map<String, Value> {}

/// The file at `path`, if there is one.
pub(crate) fn load<T: SettingsFile>(
    context: &Context,
    path: &Path,
) -> Result<Option<T>, FileError> {
    store::read(path)?.map(|bytes| load_bytes(context, path, &bytes)).transpose()
}

/// Like [`load`] with no warnings, for a file that may turn out to be none of px's business.
pub(crate) fn read<T: SettingsFile>(path: &Path) -> Result<Option<T>, FileError> {
    store::read(path)?.map(|bytes| parse(path, &bytes)).transpose()
}

/// `path` names the file in messages.
pub(super) fn load_bytes<T: SettingsFile>(
    context: &Context,
    path: &Path,
    bytes: &[u8],
) -> Result<T, FileError> {
    let settings: T = parse(path, bytes)?;
    check::<T>(context, path, bytes, |unknown| settings.guard_meant_by(unknown))?;
    Ok(settings)
}

fn parse<T: SettingsFile>(path: &Path, bytes: &[u8]) -> Result<T, FileError> {
    let settings: T = store::parse_json(path, bytes)?;
    tracing::debug!(?path, "settings read");
    settings.problem().map_or(Ok(settings), |problem| Err(FileError::invalid(path, problem)))
}

/// For a file that has been read already. `guards` are as in [`SettingsFile::GUARDS`].
pub(crate) fn check_keys<T: JsonSchema>(
    context: &Context,
    path: &Path,
    guards: &[&'static str],
) -> Result<(), FileError> {
    let Ok(Some(bytes)) = store::read(path) else { return Ok(()) };
    check::<T>(context, path, &bytes, |unknown| unknown.near_miss(guards))
}

/// Warns once, however often the file is read.
fn check<T: JsonSchema>(
    context: &Context,
    path: &Path,
    bytes: &[u8],
    guard_meant_by: impl Fn(&UnknownKey) -> Option<&'static str>,
) -> Result<(), FileError> {
    context.check_once(std::any::type_name::<T>(), bytes, || {
        let file = store::parse_json(path, bytes).unwrap_or_default();
        let unknown = keys::unknown(&keys::schema_of::<T>(), &file);
        if let Some((UnknownKey { key, nearest }, guard)) =
            unknown.iter().find_map(|it| Some((it, guard_meant_by(it)?)))
        {
            let guard = if guard.ends_with('*') { nearest } else { guard };
            let problem = format!(
                "the key `{key}` is unknown, and looks like `{guard}`, which guards what lands. \
                 Correct it, or start it with `_` to have it ignored"
            );
            return Err(FileError::invalid(path, problem));
        }
        for unknown in unknown.iter().take(keys::MAX_REPORTED) {
            context.warn(format!("{}: {unknown}", path.display()));
        }
        Ok(())
    })
}
