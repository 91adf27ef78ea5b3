//! What an agent is asked, and what it replies.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::answer::MAX_ANSWER_BYTES;
use crate::sandbox::Confinement;
use crate::{Access, AgentName, Family, Step, UnreadableAnswer, Usage, parse_answer};

/// One piece of work for whichever agent is chosen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// The kind of work.
    pub step: Step,
    /// What the agent may do; by default, what the step needs.
    pub access: Access,
    /// The checkout to work in.
    pub dir: PathBuf,
    /// Everything that an agent needs to know, if it has seen nothing before.
    pub prompt: String,
    /// An earlier conversation to continue, and what to say in it instead of `prompt`.
    pub follow_up: Option<(Conversation, String)>,
    /// Variables for the agent, beyond those that every step gets.
    pub vars: Vec<(String, OsString)>,
    /// The agent that the user asked for. A block still passes it over.
    pub pinned: Option<AgentName>,
    /// The agent to try first where the operator has not set a pool for the step.
    pub favourite: Option<AgentName>,
    /// The families whose work this task judges. Another is chosen where there is one.
    pub authors: Vec<Family>,
    /// The folder for transcripts.
    pub transcripts: Option<PathBuf>,
    /// Agents that may not take it, even if no other can.
    pub excluded: Vec<AgentName>,
    /// How the agent is confined. By default, as `agents.json` says, in its folder.
    pub confinement: Option<Confinement>,
    /// How many fix rounds in a row have failed. Each moves it one up in a list of models.
    pub failed_fix_rounds: usize,
    pub(crate) answer: Option<AnswerForm>,
}

/// The JSON that a reply must end with.
#[derive(Clone, Debug)]
pub(crate) struct AnswerForm {
    pub(crate) schema: serde_json::Value,
    pub(crate) check: fn(&Reply) -> Result<(), UnreadableAnswer>,
}

impl Task {
    /// A task for any agent in the step's pool.
    pub fn new(step: Step, dir: &Path, prompt: String) -> Self {
        Self {
            step,
            access: step.access(),
            dir: dir.to_owned(),
            prompt,
            follow_up: None,
            vars: Vec::new(),
            pinned: None,
            favourite: None,
            authors: Vec::new(),
            transcripts: None,
            excluded: Vec::new(),
            confinement: None,
            failed_fix_rounds: 0,
            answer: None,
        }
    }

    /// Asks for an answer of type `T`. One that cannot be read is asked for once more.
    #[must_use]
    pub fn expecting<T: DeserializeOwned + JsonSchema>(mut self) -> Self {
        let check = |reply: &Reply| reply.answer::<T>().map(drop);
        self.answer = Some(AnswerForm { schema: crate::answer::schema::<T>(), check });
        self
    }
}

/// Who did a task, and the program's own id for the exchange where it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conversation {
    /// The agent.
    pub agent: AgentName,
    /// The id to resume with.
    pub id: Option<String>,
    /// What the program last reported. Some count it again when they resume.
    #[serde(default)]
    pub(crate) reported: Usage,
}

impl From<AgentName> for Conversation {
    fn from(agent: AgentName) -> Self {
        Self { agent, id: None, reported: Usage::default() }
    }
}

/// What the agent that finished a task said.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// Who really did it, after any failover.
    pub conversation: Conversation,
    /// The families of all the agents that had a turn at it.
    pub families: Vec<Family>,
    /// Its final message.
    pub text: String,
    /// Whether that message was too long to keep whole.
    pub(crate) is_cut: bool,
}

impl Reply {
    /// The answer that it ends with, which may follow any amount of other output.
    pub fn answer<T: DeserializeOwned>(&self) -> Result<T, UnreadableAnswer> {
        parse_answer(&self.text).map_err(|problem| match self.is_cut {
            true => UnreadableAnswer::TooLarge { limit: MAX_ANSWER_BYTES },
            false => problem,
        })
    }
}
