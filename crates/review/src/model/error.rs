use std::path::PathBuf;

use px_agents::store::FileError;
use px_agents::text::bullets;
use px_git::RepoPath;

use super::attention::Attention;
use super::objection::Objection;
use super::proof::ProofFinding;

/// The result of judging or landing a change.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the loop could not go on. A change that does not pass is an
/// [`Outcome`](crate::Outcome), not an error.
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
    #[error("`{pattern}` is not a valid path pattern: {problem}")]
    Pattern { pattern: String, problem: String },
    #[error("the set-up command `{command}` failed: {output}")]
    Setup { command: String, output: String },
    #[error("the diff would take {parts} prompts for each reviewer, over the limit of {limit}")]
    DiffTooLarge { parts: usize, limit: usize },
    #[error("cannot fill in a prompt: {0}")]
    Template(String),
    #[error("the commit to land is not the one that was checked")]
    NotWhatWasChecked,
    #[error("an agent was asked of a loop that was given no launcher")]
    NoLauncher,
    #[error("a person has objected, and no person has approved since:{}", bullets(.0))]
    PersonObjects(Vec<Objection>),
    #[error("these findings of the proof wait for a person's waiver:{}", bullets(.0))]
    NeedsWaiver(Vec<ProofFinding>),
    #[error("no person has approved this change")]
    NeedsApproval,
    #[error("the proof of this change has no finding `{0}`")]
    NoSuchFinding(String),
    #[error("no agent's change lands, because no gate is set to verify it")]
    NoGate,
    #[error("{} is your own checkout, and a step cannot be confined in it", .0.display())]
    NotItsOwnCheckout(PathBuf),
    #[error("the gate `{command}` would test {}, and not the change, through {way}", .code.display())]
    TestsOtherCheckout { command: String, code: PathBuf, way: String },
    #[error(
        "the gate `{command}` fails in a new checkout of the base, and passes with the ignored \
         files of yours: {}",
        RepoPath::list(.files)
    )]
    NeedsIgnoredFiles { command: String, files: Vec<RepoPath> },
    #[error("{0}")]
    NeedsPerson(Attention),
    #[error("a person has sent a message that the agent has not read")]
    UnreadMessages,
    #[error("it depends on {}, which has not landed", .0.join(", "))]
    DependsOn(Vec<String>),
}

impl Error {
    /// What the user can do next, where there is something.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Git(error) => error.hint(),
            Self::Agent(error) => error.hint(),
            Self::File(error) => error.hint(),
            Self::Setup { .. } => Some("mend the command, then run px again".into()),
            Self::DiffTooLarge { .. } => {
                Some("review one folder or a few commits at a time".into())
            }
            Self::NotWhatWasChecked => Some("a commit hook may have changed a file".into()),
            Self::NeedsWaiver(_) => Some(
                "for a mission, run `px review <slug> --waive <finding> --reason \"...\"`, or ask \
                 for a change with `px tell`"
                    .into(),
            ),
            Self::NoSuchFinding(_) => Some("`px status <slug>` lists the findings".into()),
            Self::NoGate => Some(
                "run `px setup`, or `px setup --no-tests` if the repository has no tests".into(),
            ),
            Self::NotItsOwnCheckout(_) => {
                Some("switch it to another branch, then run px again".into())
            }
            Self::TestsOtherCheckout { .. } => Some(
                "have adapters.missions.setupCommand install the project in each checkout, and use \
                 that in the gate; `px setup` proposes both"
                    .into(),
            ),
            Self::NeedsIgnoredFiles { .. } => Some(
                "in workflow.config.json, have adapters.missions.setupCommand make them, or list \
                 them in adapters.missions.copyFiles; then run the command again"
                    .into(),
            ),
            Self::Pattern { .. }
            | Self::Template(_)
            | Self::NoLauncher
            | Self::NeedsPerson(_)
            | Self::NeedsApproval
            | Self::UnreadMessages
            | Self::DependsOn(_)
            | Self::PersonObjects(_) => None,
        }
    }
}
