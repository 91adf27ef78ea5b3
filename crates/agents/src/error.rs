use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::sandbox::Denial;
use crate::store::FileError;
use crate::text::bullets;
use crate::{AgentName, OverBudget, Step};

const OFF: &str = r#"put "sandbox": {"level": "off"} in agents.json"#;

/// The result of choosing or running an agent.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why no agent did a task. [`Error::hint`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("there is no agent called `{name}`; the agents are {}", .known.join(", "))]
    UnknownAgent { name: AgentName, known: Vec<String> },
    #[error("agent {agent} is not installed: `{program}` was not found")]
    NotInstalled { agent: AgentName, program: String },
    #[error("no agent is installed for the {step} step; looked for: {}", .programs.join(", "))]
    NoneInstalled { step: Step, programs: Vec<String>, file: PathBuf },
    #[error(
        "local model number {position} is a cloud model, or not of the form ollama/*, lmstudio/* or local/*"
    )]
    NotLocal { position: usize },
    #[error("there is no local model, or no installed agent that can be held to one")]
    NoLocalAgent,
    #[error("px is running under {limit} levels of agents that px started, and starts no more")]
    TooDeep { limit: u32 },
    #[error("all eligible agents exhausted for the {step} step:{}", bullets(.agents))]
    Exhausted { step: Step, agents: Vec<Unavailable> },
    #[error("{agent} is not logged in: {said}")]
    NotLoggedIn { agent: AgentName, said: String, login: &'static str },
    #[error("{agent} failed in the {step} step: {how}")]
    Failed { agent: AgentName, step: Step, how: String },
    #[error("{agent} twice gave an answer that px cannot read in the {step} step: {problem}")]
    Unreadable { agent: AgentName, step: Step, problem: String },
    #[error("the prompt for the {step} step has {} MiB, over the limit of {} MiB", .bytes >> 20, .limit >> 20)]
    PromptTooLarge { step: Step, bytes: usize, limit: usize },
    #[error("cannot start {}: {source}", .program.display())]
    Spawn { program: PathBuf, source: std::io::Error },
    #[error("interrupted")]
    Cancelled,
    #[error("{who} failed because its sandbox did not let it {denial}")]
    Denied { who: String, denial: Denial },
    #[error("px starts no agent or gate, because nothing here can confine them: {why}")]
    NoSandbox { why: String },
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("{source}")]
    Workers { source: Box<dyn std::error::Error + Send + Sync>, hint: Option<String> },
    #[error("local models cannot be used on workers")]
    LocalOnWorkers,
}

impl Error {
    /// What the user can do next, where there is something.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::File(error) => return error.hint(),
            Self::NotInstalled { .. } => {
                "install it, or choose one that `px agents` lists as installed".into()
            }
            Self::NoneInstalled { file, .. } => {
                format!("install one of them, or define your own in {}", file.display())
            }
            Self::Exhausted { .. } => "run the command again after a reset, or add --wait; \
                                       `px agents unblock <agent>` lifts a block"
                .into(),
            Self::NotLoggedIn { login, .. } => format!("log in: {login}"),
            Self::Workers { hint, .. } => return hint.clone(),
            Self::LocalOnWorkers => "leave out --local or --on-workers".into(),
            Self::TooDeep { .. } => "do the work yourself".into(),
            Self::NotLocal { .. } => "correct forge.localModels".into(),
            Self::NoLocalAgent => {
                "install opencode, or mark your own agent with \"local\": true in agents.json"
                    .into()
            }
            Self::PromptTooLarge { .. } => "split the work into smaller changes".into(),
            Self::Denied { denial, .. } => match denial.remedy() {
                Some(allowed) => format!(
                    "if it should be allowed that, run `px allow {}` in that repository, and then \
                     this command again; no fix round was spent",
                    allowed.flags().join(" ")
                ),
                None => format!("that works only with no sandbox: {OFF}. No fix round was spent"),
            },
            Self::NoSandbox { .. } => format!(
                "install bubblewrap, or use Linux 6.2 or newer with Landlock. To let agents do all \
                 that you can, {OFF}"
            ),
            Self::OverBudget(_) => "the work is kept; run the command again to go on".into(),
            _ => return None,
        })
    }

    /// Whether an agent had the task and did not do it, as opposed to px being unable to go on.
    pub fn is_failed_work(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Unreadable { .. } | Self::PromptTooLarge { .. })
    }
}

/// An agent that cannot take a task now.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unavailable {
    /// The agent.
    pub agent: AgentName,
    /// When it is expected back, if ever.
    pub back_at: Option<Timestamp>,
    /// Why it is out, and until when.
    pub why: String,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.agent, self.why)
    }
}
