//! Well-known files of a user's account. Each is written as a variable, and a path inside what that
//! names.

use std::path::{Path, PathBuf};

use crate::Environment;

/// Where in the home folder each variable leads when it is not set. In a step, it leads to that
/// place in the step's own home.
pub(super) const MOVED: [(&str, &str); 15] = [
    ("CARGO_HOME", ".cargo"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("GEMINI_CLI_HOME", ""),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("HOME", ""),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("PI_CODING_AGENT_DIR", ".pi/agent"),
    ("VIBE_HOME", ".vibe"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

/// A file of the user's, which need not exist.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) path: PathBuf,
    /// Where a program would look for it in a home folder.
    pub(super) in_home: Option<PathBuf>,
}

impl Place {
    pub(super) fn of(place: &str, env: &Environment) -> Option<Self> {
        let (variable, inside) = place.split_once('/').unwrap_or((place, ""));
        let tidy = |path: PathBuf| path.components().collect::<PathBuf>();
        let usual = MOVED.iter().find(|(name, _)| *name == variable);
        let in_home = usual.map(|(_, folder)| tidy(Path::new(folder).join(inside)));
        let path = match env.get(variable) {
            Some(named) => tidy(Path::new(named).join(inside)),
            None => Path::new(env.get("HOME")?).join(in_home.as_ref()?),
        };
        path.is_absolute().then_some(Self { path, in_home })
    }

    pub(super) fn at(path: PathBuf, env: &Environment) -> Self {
        let in_home = env.get("HOME").and_then(|home| path.strip_prefix(home).ok());
        Self { in_home: in_home.map(Path::to_owned), path }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Self> {
        self.path.read_dir().into_iter().flatten().flatten().map(|entry| Self {
            path: entry.path(),
            in_home: self.in_home.as_ref().map(|folder| folder.join(entry.file_name())),
        })
    }
}

pub(super) fn find(places: &[&str], env: &Environment) -> Vec<Place> {
    places.iter().filter_map(|place| Place::of(place, env)).collect()
}

pub(super) fn paths(places: &[&str], env: &Environment) -> Vec<PathBuf> {
    find(places, env).into_iter().map(|place| place.path).collect()
}

/// The text of a plain file. Reading a pipe would never end.
pub(super) fn text(file: &Path) -> Option<String> {
    let bytes = crate::store::read(Some(file).filter(|file| file.is_file())?).ok()??;
    Some(crate::store::decode(&bytes).into_owned())
}
