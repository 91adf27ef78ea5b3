//! The variables of a process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The variables that px reads, and that the programs it starts inherit.
#[derive(Clone, Default)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    /// The value of a variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The value of a variable, as trimmed text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str().map(str::trim)
    }

    /// A copy with one variable set.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
        self
    }

    /// A copy without some variables.
    #[must_use]
    pub fn without(mut self, names: &[&str]) -> Self {
        Arc::make_mut(&mut self.0).retain(|name, _| !names.iter().any(|removed| name == removed));
        self
    }

    /// The folder for temporary files.
    pub fn temp_dir(&self) -> &Path {
        Path::new(self.get("TMPDIR").unwrap_or("/tmp".as_ref()))
    }

    /// Every variable.
    pub fn vars(&self) -> impl Iterator<Item = (OsString, OsString)> + '_ {
        self.0.iter().map(|(name, value)| (name.clone(), value.clone()))
    }

    /// Looks for a program on the `PATH`. A name with a slash is taken from `base`.
    pub fn find_program(&self, name: &str, base: &Path) -> Option<PathBuf> {
        // A relative entry would find a program in whichever repository is being worked on.
        let folders = std::env::split_paths(self.get("PATH").unwrap_or_default());
        let path = std::env::join_paths(folders.filter(|folder| folder.is_absolute())).ok();
        which::which_in(name, path, base).ok()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(vars: I) -> Self {
        Self(Arc::new(vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Values are left out: some are credentials.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
