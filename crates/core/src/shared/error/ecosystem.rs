use std::path::PathBuf;

use px_agents::text::bullets;
use px_review::Objection;

/// Why work across repositories could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum EcosystemError {
    #[error("`{0}` is neither a member of the ecosystem nor the path of a checkout")]
    UnknownRepository(String),
    #[error("none of the repositories exists")]
    NoRepositories,
    #[error("there is no ecosystem.json here, above, or in a sibling folder")]
    NoManifest,
    #[error("{} exists already", .0.display())]
    ManifestExists(PathBuf),
    #[error("the id `{0}` is another member's")]
    IdTaken(String),
    #[error("`{0}` cannot be an id or a name")]
    InvalidId(String),
    #[error("these members depend on each other in a cycle: {}", .0.join(", "))]
    Cycle(Vec<String>),
    #[error("a handoff cannot go to the repository that it comes from")]
    HandoffToSelf,
    #[error("the {0} is empty")]
    Empty(&'static str),
    #[error("its change did not pass, and is kept at {kept}:{}", bullets(.objections))]
    NotAccepted { kept: String, objections: Vec<Objection> },
}

impl EcosystemError {
    pub(crate) fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::UnknownRepository(_) | Self::NoRepositories => {
                "`px ecosystem status` lists the members"
            }
            Self::NoManifest => "make one with `px ecosystem init`",
            Self::ManifestExists(_) => "add to it with `px ecosystem add <path>`",
            Self::IdTaken(_) => "choose another with --id",
            Self::InvalidId(_) => {
                "use lower-case letters, digits and dashes, and start with a letter"
            }
            Self::Cycle(_) => "correct `dependencies` in ecosystem.json, or leave out --ordered",
            Self::HandoffToSelf => "name another with --to",
            Self::Empty(_) | Self::NotAccepted { .. } => return None,
        })
    }
}
