//! The one reader of settings files: it parses, checks the limits, and warns of unknown keys.

use std::path::Path;

use px_agents::store::{self, FileError};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::keys;
use crate::Context;

/// The content of a settings file.
pub(crate) trait SettingsFile: DeserializeOwned + JsonSchema {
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
    let settings = parse(path, bytes)?;
    warn::<T>(context, path, bytes);
    Ok(settings)
}

fn parse<T: SettingsFile>(path: &Path, bytes: &[u8]) -> Result<T, FileError> {
    let settings: T = store::parse_json(path, bytes)?;
    tracing::debug!(?path, "settings read");
    settings.problem().map_or(Ok(settings), |problem| Err(FileError::invalid(path, problem)))
}

/// For a file that has been read already.
pub(crate) fn warn_of_unknown_keys<T: JsonSchema>(context: &Context, path: &Path) {
    if let Ok(Some(bytes)) = store::read(path) {
        warn::<T>(context, path, &bytes);
    }
}

/// Warns once, however often the file is read.
fn warn<T: JsonSchema>(context: &Context, path: &Path, bytes: &[u8]) {
    if context.is_first_read(std::any::type_name::<T>(), bytes) {
        let file = store::parse_json(path, bytes).unwrap_or_default();
        for unknown in keys::unknown(&keys::schema_of::<T>(), &file) {
            context.warn(format!("{}: {unknown}", path.display()));
        }
    }
}
