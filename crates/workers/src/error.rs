use std::path::PathBuf;

use px_agents::store::FileError;

/// The result of working with workers.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a step could not go to a worker, or a worker could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Git(#[from] px_git::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Agent(#[from] px_agents::Error),
    #[error("{} has no `workers` setting", .0.display())]
    NotConfigured(PathBuf),
    #[error("workers.{key} {problem}")]
    Setting { key: &'static str, problem: &'static str },
    #[error("the connection to {0} would not be encrypted")]
    Plain(String),
    #[error("cannot use the Temporal server at {server}: {problem}")]
    Server { server: String, problem: String },
    #[error("cannot use the exchange repository: {0}")]
    Exchange(px_git::Error),
    #[error("worker {worker} runs px {theirs}, and this is px {ours}")]
    OtherVersion { worker: String, theirs: String, ours: &'static str },
    #[error("the workers gave up on a step: {0}")]
    GaveUp(String),
    #[error("commit {0} on the exchange is not in the form that px and its workers use")]
    Malformed(px_git::CommitId),
    #[error("a worker's name and labels are letters, digits and `._-=`, and `{0}` is not")]
    Word(String),
    #[error("a worker called {0} is already running on this machine")]
    NameTaken(String),
    #[error("the names of this worker's agents and labels take more than {0} bytes")]
    TooMuchToOffer(usize),
}

impl Error {
    /// What the user can do next, where there is something.
    pub(crate) fn hint(&self) -> Option<String> {
        Some(
            match self {
                Self::Git(error) => return error.hint(),
                Self::File(error) => return error.hint(),
                Self::Agent(error) => return error.hint(),
                Self::NotConfigured(_) => {
                    r#"add "workers": {"server": "host:7233", "exchange": "<git URL>"}"#
                }
                Self::Plain(_) => {
                    "set workers.tls, or workers.allowPlain on a network that you trust"
                }
                Self::Server { .. } => {
                    "px needs Temporal 1.31 or newer, with worker heartbeats on, and with \
                     `activity.enableStandalone` set to true in its dynamic config"
                }
                Self::Exchange(_) => {
                    "git must fetch from it and push to it without asking for a password"
                }
                Self::OtherVersion { .. } => "install the same version on both",
                Self::GaveUp(_) => "look at what the workers printed, then run the command again",
                Self::NameTaken(_) => "give this one another with --name",
                _ => return None,
            }
            .into(),
        )
    }
}

impl From<Error> for px_agents::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Agent(error) => error,
            error => Self::Workers { hint: error.hint(), source: error.into() },
        }
    }
}
