//! What a confined process may do, and what holds it to that.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::PathRules;

/// A means of confinement.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mechanism {
    /// Linux namespaces, set up by the `bwrap` program at this path.
    Bubblewrap(PathBuf),
    /// Linux's Landlock.
    Landlock,
    /// macOS's `sandbox-exec`.
    Seatbelt,
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        })
    }
}

/// What a confined process may do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rules {
    /// What it may do to files.
    pub paths: PathRules,
    /// The ports on loopback that it may connect to, if it is cut off from all else but its own
    /// servers.
    pub ports: Option<Vec<u16>>,
    /// What is hidden whatever `paths` say, each with what bubblewrap shows there if that exists.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
}

impl Rules {
    /// Rules that leave the network open.
    pub fn new(paths: PathRules) -> Self {
        Self { paths, ports: None, stand_ins: BTreeMap::new() }
    }
}
