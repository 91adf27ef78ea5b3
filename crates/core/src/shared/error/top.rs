use std::path::PathBuf;

use px_agents::store::FileError;

use super::{BackmergeError, EcosystemError, MissionError, ReviewError, TddError};
use crate::shared::model::{Exit, InvalidSlug};

/// The result of a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command stopped. [`Error::hint`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Git(#[from] px_git::Error),
    #[error(transparent)]
    Agent(#[from] px_agents::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Loop(px_review::Error),
    #[error(transparent)]
    Mission(#[from] MissionError),
    #[error(transparent)]
    Backmerge(#[from] BackmergeError),
    #[error(transparent)]
    ReviewCode(#[from] ReviewError),
    #[error(transparent)]
    Tdd(#[from] TddError),
    #[error(transparent)]
    Ecosystem(#[from] EcosystemError),
    #[error("`{0}` is not the name of an area")]
    InvalidArea(String),
    #[error("{} is a bare repository", .0.display())]
    NoCheckout(PathBuf),
    #[error("another px process is working on {0}")]
    Busy(String),
    #[error("{} has format version {found}, and this px reads up to {known}", .path.display())]
    NewerFormat { path: PathBuf, found: u64, known: u64 },
    #[error("the request is over the limit of {} MiB", .limit >> 20)]
    RequestTooLarge { limit: usize },
    #[error("neither PARALLIX_HOME nor HOME is set")]
    NoHome,
    #[error("there is no commit to prove")]
    NothingToProve,
    #[error("the base has no gate, and px finds no test command in it")]
    NoTestCommand,
    #[error(transparent)]
    Forge(#[from] px_forge::Error),
}

/// An error has one variant, whichever layer it came through.
impl From<px_review::Error> for Error {
    fn from(error: px_review::Error) -> Self {
        match error {
            px_review::Error::Git(error) => Self::Git(error),
            px_review::Error::Agent(error) => Self::Agent(error),
            px_review::Error::File(error) => Self::File(error),
            other => Self::Loop(other),
        }
    }
}

impl From<InvalidSlug> for Error {
    fn from(InvalidSlug(name): InvalidSlug) -> Self {
        MissionError::Unknown(name).into()
    }
}

impl Error {
    /// What the user can do next, where there is something.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Agent(px_agents::Error::Cancelled) => {
                Some("run the command again to resume".into())
            }
            Self::Git(error) => error.hint(),
            Self::Agent(error) => error.hint(),
            Self::File(error) => error.hint(),
            Self::Loop(error) => error.hint(),
            Self::Mission(error) => error.hint(),
            Self::Backmerge(error) => error.hint(),
            Self::ReviewCode(error) => Some(error.hint().into()),
            Self::Tdd(error) => Some(error.hint().into()),
            Self::Ecosystem(error) => error.hint().map(Into::into),
            Self::InvalidArea(_) => Some("use letters, digits, `-`, `_`, `.` and `/`".into()),
            Self::NoCheckout(_) => Some("run px in one of its checkouts".into()),
            Self::Busy(_) => {
                Some("wait for it to end, or stop it; `px stop` does that for a mission".into())
            }
            Self::NewerFormat { .. } => Some("upgrade px".into()),
            Self::RequestTooLarge { .. } => {
                Some("commit the long part as a file, and name that in the request".into())
            }
            Self::Forge(_) => {
                Some("`px doctor` checks the forge; run the command again to go on".into())
            }
            Self::NothingToProve => Some("name the commits, as in `px prove main..HEAD`".into()),
            Self::NoTestCommand => Some("give one with --command".into()),
            Self::NoHome => Some("set PARALLIX_HOME to a folder for px's own files".into()),
        }
    }

    /// How a program that stops on this error exits.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Agent(px_agents::Error::Cancelled) | Self::Mission(MissionError::Stopped(_)) => {
                Exit::Interrupted
            }
            Self::Agent(error) if error.is_failed_work() => Exit::DidNotPass,
            Self::Agent(px_agents::Error::Denied { .. } | px_agents::Error::OverBudget(_))
            | Self::Loop(
                px_review::Error::PersonObjects(_)
                | px_review::Error::NeedsPerson(_)
                | px_review::Error::NeedsWaiver(_)
                | px_review::Error::UnreadMessages
                | px_review::Error::NeedsIgnoredFiles { .. },
            ) => Exit::DidNotPass,
            Self::Mission(error) if error.is_failed_work() => Exit::DidNotPass,
            Self::Tdd(error) if error.is_failed_work() => Exit::DidNotPass,
            Self::Ecosystem(EcosystemError::NotAccepted { .. }) => Exit::DidNotPass,
            _ => Exit::CouldNotRun,
        }
    }
}
