//! `.backmerge.json`.

use px_agents::Models;
use px_agents::store::FileError;
use px_git::{PathRemap, Repo};
use px_review::{Gate, Strictness};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::shared::settings::{self, Place, SettingsFile, UnknownKey, UserSide, limits};
use crate::{Context, Result};

const FILE_NAMES: [&str; 3] =
    [".backmerge.json", ".backmerge/config.json", "backmerge.config.json"];

/// A repository's backmerge settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The branch to take commits from.
    pub(super) source_ref: Option<String>,
    /// The branch that lacks them.
    pub(super) target_ref: Option<String>,
    /// The branch that receives them.
    pub(super) work_branch: Option<String>,
    /// Documents for every commit, beyond `AGENTS.md` and `CLAUDE.md`.
    pub(super) instruction_files: Vec<String>,
    /// Documents for some commits.
    pub(super) doc_routes: Vec<DocRoute>,
    /// How many bytes of documents one prompt may hold.
    pub(super) doc_budget_bytes: usize,
    /// Notes for every agent.
    pub(super) prompt_hints: Vec<String>,
    /// Which findings block a change that its reviewer approved.
    pub(super) review_strictness: Strictness,
    /// Have the panel of `px review-code` review, in place of one reviewer.
    pub(super) review_panel: bool,
    /// How many times an agent may start on one commit.
    pub(super) max_attempts: u32,
    /// What goes before the subject of each carried commit. It may be empty.
    pub(super) commit_prefix: String,
    /// The subject of each carried commit, with `{subject}` and `{target}`. It replaces the prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) subject_template: Option<String>,
    /// A regular expression for the labels that ask for a backport. Its first group names the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) label_pattern: Option<String>,
    /// Files that `--resolve` makes anew when they conflict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) regenerate: Vec<Regenerate>,
    /// Paths that the target has under other names.
    pub(super) path_remaps: Vec<Remap>,
    /// Shell commands that every candidate must pass.
    pub(super) verify_commands: Vec<String>,
    /// How long each of them may run.
    pub(super) verify_timeout_seconds: u64,
    /// Commits that are never carried.
    pub(super) skip: Vec<SkipRule>,
    /// The model and effort of each agent.
    pub(super) models: Models,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            source_ref: None,
            target_ref: None,
            work_branch: None,
            instruction_files: Vec::new(),
            doc_routes: Vec::new(),
            doc_budget_bytes: 64 << 10,
            prompt_hints: Vec::new(),
            review_strictness: Strictness::default(),
            review_panel: false,
            max_attempts: 2,
            commit_prefix: "backmerge:".into(),
            subject_template: None,
            label_pattern: None,
            regenerate: Vec::new(),
            path_remaps: Vec::new(),
            verify_commands: Vec::new(),
            verify_timeout_seconds: Gate::DEFAULT_SECONDS,
            skip: Vec::new(),
            models: Models::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DocRoute {
    /// The route is taken when a changed path matches one of these.
    #[serde(default)]
    pub(super) path_globs: Vec<String>,
    /// Or when the commit's message has one of these words.
    #[serde(default)]
    pub(super) keywords: Vec<String>,
    /// The documents.
    pub(super) docs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Remap {
    /// A file or folder in the source.
    source: String,
    /// Its path in the target.
    target: String,
    /// What agents should know about it.
    #[serde(default)]
    note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Regenerate {
    /// A file, a folder or a glob.
    pub(super) path: String,
    /// The shell command that writes it.
    pub(super) command: String,
}

/// A commit is skipped when it meets every condition that the rule has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SkipRule {
    /// Its id, or at least the first seven digits.
    #[serde(alias = "id")]
    pub(super) commit: Option<String>,
    /// A regular expression that its message matches.
    pub(super) message: Option<String>,
    /// A glob that all of its paths match.
    pub(super) path: Option<String>,
    /// Why, for the report.
    pub(super) reason: Option<String>,
}

impl Config {
    /// Reads the file that `options` names, or the one in the user's checkout or on the target.
    pub(super) fn load(context: &Context, repo: &Repo, options: &Options) -> Result<Self> {
        let target = options.target_ref.as_deref().unwrap_or("HEAD");
        let tip = repo.resolve_branch(target).ok();
        tip.filter(|_| options.fetch).map(|tip| repo.fetch_files(tip, tip)).transpose()?;
        if let Some(path) = &options.config {
            let missing = || FileError::io(path)(std::io::ErrorKind::NotFound.into());
            return Ok(settings::load(context, &context.cwd.join(path))?.ok_or_else(missing)?);
        }
        let checkout = repo.opened_checkout().map(|dir| Place::Folder(dir.path().to_owned()));
        let committed = tip.and_then(|tip| repo.tree_of(tip).ok());
        let committed = committed.map(|tree| Place::Tree(tree, target.to_owned()));
        Ok(UserSide::new(context, repo, [checkout, committed])
            .load(&FILE_NAMES)?
            .unwrap_or_default())
    }

    pub(super) fn remaps(&self) -> Vec<PathRemap> {
        let folder = |path: &str| path.trim().trim_end_matches('*').into();
        let remap = |remap: &Remap| PathRemap::new(folder(&remap.source), folder(&remap.target));
        self.path_remaps.iter().map(remap).collect()
    }
}

impl SettingsFile for Config {
    const GUARDS: &[&str] = &["verifyCommands", "reviewStrictness", "reviewPanel", "skip"];

    fn guard_meant_by(&self, unknown: &UnknownKey) -> Option<&'static str> {
        let is_gate = self.verify_commands.is_empty()
            && !unknown.is_slip()
            && unknown.key.to_lowercase().contains("verif");
        unknown.near_miss(Self::GUARDS).or(is_gate.then_some("verifyCommands"))
    }

    fn problem(&self) -> Option<String> {
        let is_id = |id: &str| id.len() >= 7 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        for rule in &self.skip {
            if rule.commit.is_none() && rule.message.is_none() && rule.path.is_none() {
                return Some("a skip rule needs a commit, a message or a path".into());
            }
            if let Some(id) = rule.commit.as_deref().filter(|id| !is_id(id.trim())) {
                return Some(format!(
                    "`{id}` in a skip rule is not seven or more digits of a commit id"
                ));
            }
        }
        let leaves = |path: &str| path.split('/').any(|part| part == ".." || part == ".git");
        if let Some(remap) = self.path_remaps.iter().find(|remap| leaves(&remap.target)) {
            return Some(format!("the remap to `{}` leaves the repository's files", remap.target));
        }
        limits::outside("maxAttempts", self.max_attempts.into(), limits::ATTEMPTS).or_else(|| {
            limits::outside(
                "verifyTimeoutSeconds",
                self.verify_timeout_seconds,
                limits::GATE_SECONDS,
            )
        })
    }
}
