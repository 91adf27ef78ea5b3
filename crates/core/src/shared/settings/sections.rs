//! The sections of `workflow.config.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use px_agents::sandbox::Tightening;
use px_agents::{Models, Pools};
use px_git::{BranchName, RepoPath};
use px_review::{Gate, Strictness, Waivers};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SettingsFile;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Adapters {
    pub(crate) tasks: Tasks,
    pub(crate) agents: Agents,
    pub(crate) missions: Missions,
    pub(crate) verification: Verification,
    pub(crate) review: Review,
    pub(crate) watch: super::Watch,
    /// Tightens the sandbox of `agents.json` for this repository.
    pub(crate) sandbox: Tightening,
    /// `path` names a CSV file in the main checkout that gets this repository's statistics too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stats: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Tasks {
    /// The Backlog.md folder.
    pub(crate) storage: Storage,
    /// The backlog's own names for px's states: a JSON file, or the map itself.
    pub(crate) state_map: StateMap,
    /// px does not use it: tasks are always those of Backlog.md.
    #[serde(rename = "provider", default, skip_serializing)]
    #[schemars(with = "Option<Value>")]
    _provider: IgnoredAny,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            storage: Storage::Root("backlog".into()),
            state_map: StateMap::File("config/state-map.json".into()),
            _provider: IgnoredAny,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a folder, or an object with tasksDir and completedDir")]
pub(crate) enum Storage {
    Root(String),
    #[serde(rename_all = "camelCase")]
    Folders {
        tasks_dir: String,
        completed_dir: Option<String>,
    },
}

impl Storage {
    /// The folders of open and of completed tasks.
    pub(crate) fn folders(&self) -> [RepoPath; 2] {
        let (tasks, completed) = match self {
            Self::Root(root) if Path::new(root).ends_with("tasks") => (PathBuf::from(root), None),
            Self::Root(root) => (Path::new(root).join("tasks"), None),
            Self::Folders { tasks_dir, completed_dir } => {
                (tasks_dir.into(), completed_dir.as_ref())
            }
        };
        let completed = completed.map_or_else(|| tasks.with_file_name("completed"), PathBuf::from);
        [tasks.as_path().into(), completed.as_path().into()]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a file's path, or an object of status names")]
pub(crate) enum StateMap {
    File(String),
    Inline(StateNames),
}

/// The backlog's own name for each of px's states. With null, a task keeps the status that it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("propertyNames" = {"enum": ["backlog", "draft", "refined", "ready", "active", "review", "approved", "done"]}))]
pub(crate) struct StateNames(pub(crate) BTreeMap<String, Option<String>>);

impl SettingsFile for StateNames {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Agents {
    /// The model and effort of each agent.
    pub(crate) models: Models,
    /// Who does each step, among those whom `agents.json` allows.
    pub(crate) steps: Pools,
    pub(crate) subagents: Subagents,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Subagents {
    /// How many missions `px run` works on at once.
    pub(crate) max_parallel: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Missions {
    /// The folder with each mission's plan and checkpoints.
    pub(crate) base_dir: String,
    /// What goes before the slug in a mission's branch.
    pub(crate) branch_prefix: String,
    /// A mission's worktree, from the main checkout, with `<repo>` and `<slug>` filled in.
    pub(crate) worktree_pattern: String,
    /// The trunk. It is detected where this is not set.
    #[schemars(with = "Option<String>")]
    pub(crate) primary_branch: Option<BranchName>,
    /// A shell command that makes a new worktree ready to build in.
    pub(crate) setup_command: Option<String>,
    /// Ignored files and folders to copy into a new worktree from the user's checkout.
    pub(crate) copy_files: Vec<String>,
    /// Let a new worktree have a copy of what the set-up command made in another, in place of a run.
    pub(crate) reuse_setup: bool,
    /// Where a mission's plan and reviews go when it lands.
    pub(crate) records: RecordsPlace,
    /// Land the agent's own commits one by one, and not as one.
    pub(crate) keep_commits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RecordsPlace {
    /// Into the commit, as files.
    Commit,
    /// Into a git note on the commit.
    Notes,
}

impl Default for Missions {
    fn default() -> Self {
        Self {
            base_dir: "missions".into(),
            branch_prefix: "mission/".into(),
            worktree_pattern: "../<repo>-<slug>".into(),
            primary_branch: None,
            setup_command: None,
            copy_files: Vec::new(),
            reuse_setup: true,
            records: RecordsPlace::Commit,
            keep_commits: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Verification {
    /// The gate: a shell command that every candidate must pass.
    pub(crate) command: Option<String>,
    /// The repository has no tests, so an agent's change may land with no gate.
    #[serde(rename = "none")]
    pub(crate) no_tests: bool,
    /// Files that may hold tokens and keys, as globs.
    pub(crate) secret_fixtures: Vec<String>,
    /// What `{{area}}` in the command stands for, instead of each folder that changed.
    pub(crate) default_area: Option<String>,
    /// How long a gate or the set-up command may run.
    pub(crate) timeout_seconds: u64,
    /// Run each gate in a new checkout, with nothing built in it.
    pub(crate) clean_checkout: bool,
    /// The JUnit XML reports that the gate writes, as globs, for a runner that px does not know.
    pub(crate) junit: Vec<String>,
    /// Who may waive a finding of the proof.
    pub(crate) waivers: Waivers,
    /// Take back each hunk of a change in turn, and list those that no test notices.
    pub(crate) hunks: bool,
    /// Under `--on-workers`, the labels that a worker needs to run the gates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) labels: Vec<String>,
}

impl Default for Verification {
    fn default() -> Self {
        let timeout_seconds = Gate::DEFAULT_SECONDS;
        Self {
            command: None,
            no_tests: false,
            secret_fixtures: Vec::new(),
            default_area: None,
            timeout_seconds,
            clean_checkout: false,
            junit: Vec::new(),
            waivers: Waivers::default(),
            hunks: false,
            labels: Vec::new(),
        }
    }
}

impl Verification {
    pub(crate) fn command(&self) -> Option<&str> {
        self.command.as_deref().map(str::trim).filter(|command| !command.is_empty())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Review {
    /// The forge that shows each mission as a pull request.
    pub(crate) provider: Option<Provider>,
    /// The address of its server. GitHub and GitLab need one only for a server of your own.
    pub(crate) base_url: Option<String>,
    /// The repository there, as `owner/name`.
    pub(crate) repo: Option<String>,
    /// The git remote that points to it.
    pub(crate) remote: String,
    /// Push the base to the forge, with all that you have committed on it.
    pub(crate) push_base: bool,
    /// Which findings block a change that its reviewer approved.
    pub(crate) strictness: Strictness,
    /// Have the panel of `px review-code` review, in place of one reviewer.
    pub(crate) panel: bool,
    /// How many times a change goes back to its agent in one command.
    pub(crate) max_fix_rounds: u32,
    /// Whose approval a mission needs to land. By default an agent's will do, except under `px watch`.
    pub(crate) approval: Option<Approver>,
    /// How a mission lands.
    pub(crate) landing: LandingPlace,
    /// How long one command waits for a pull request to be merged.
    pub(crate) wait_seconds: u64,
    /// How long after a push the forge has to start its checks. Nothing is merged before that.
    pub(crate) check_start_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LandingPlace {
    /// On the local base.
    Local,
    /// Through a pull request, which the forge merges.
    Pr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Approver {
    /// The reviewing agent's.
    Agent,
    /// A person's, after the agent's.
    Person,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            provider: None,
            base_url: None,
            repo: None,
            remote: "review".into(),
            strictness: Strictness::default(),
            panel: false,
            max_fix_rounds: 3,
            push_base: false,
            approval: None,
            landing: LandingPlace::Local,
            wait_seconds: 3600,
            check_start_seconds: 30,
        }
    }
}

/// A kind of forge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// Forgejo or Gitea, over HTTP.
    #[serde(alias = "gitea")]
    Forgejo,
    /// GitHub, through the `gh` program.
    Github,
    /// No forge.
    #[default]
    None,
    /// GitLab, through the `glab` program.
    Gitlab,
}
