//! What px asks of an adapter, and the helpers that adapters share.

use std::path::Path;

use serde_json::Value;

use super::Transcript;
use crate::process::Process;
use crate::sandbox::ProgramNeeds;
use crate::{Access, ModelChoice, Usage};

pub(crate) trait Adapter: Sync {
    /// Adds the program's arguments and variables. The prompt is already on its stdin.
    fn prepare(&self, launch: &Launch<'_>, process: Process) -> std::io::Result<Process>;

    /// Takes in one line of the program's JSON stream.
    fn read(&self, event: &Value, transcript: &mut Transcript);

    /// Takes in one line of stderr, and says whether it is worth showing.
    fn read_log(&self, _line: &str, _transcript: &mut Transcript) -> bool {
        true
    }

    /// Takes in what the program left in the scratch folder.
    fn collect(&self, _scratch: &Path, _transcript: &mut Transcript) {}

    /// The provider's HTTP status, where the exit code tells it.
    fn status_in(&self, _exit_code: i32) -> Option<u16> {
        None
    }

    /// One run's own use, given what the program reported for it and for the run that it resumed.
    fn usage_since(&self, _earlier: Usage, reported: Usage) -> Usage {
        reported
    }

    /// Whether stdout is a stream of events, as opposed to the reply itself.
    fn streams_json(&self) -> bool {
        true
    }

    /// Whether the program is spoken to in the Agent Client Protocol.
    fn speaks_acp(&self) -> bool {
        false
    }

    /// Whether the program can be held to a local model.
    fn runs_locally(&self) -> bool {
        false
    }

    /// The oldest version that is known to work. `docs/agents.md` says how it was found.
    fn oldest(&self) -> Option<&'static str> {
        None
    }

    /// What its sandbox must allow.
    fn needs(&self) -> Option<&'static ProgramNeeds> {
        None
    }

    /// The arguments that open conversation `id` for a person, if the program can do that.
    fn reopen(&self, _id: &str) -> Option<Vec<String>> {
        None
    }

    /// How the operator logs in.
    fn login(&self) -> &'static str;
}

/// What one run needs of its program.
pub(crate) struct Launch<'a> {
    pub(crate) access: Access,
    pub(crate) full_access: bool,
    pub(crate) choice: &'a ModelChoice,
    /// Set where no other model may be used, for anything.
    pub(crate) local_model: Option<&'a str>,
    pub(crate) resume: Option<&'a str>,
    pub(crate) schema: Option<&'a Value>,
    /// A folder outside the checkout that lasts as long as the run.
    pub(crate) scratch: &'a Path,
    /// Whether px confines it. A program's own sandbox cannot start inside px's.
    pub(crate) is_confined: bool,
}

/// `--name=value`, in one argument, so that no value can be taken for a flag.
pub(super) fn option(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
    value.map(|value| format!("--{name}={value}"))
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
