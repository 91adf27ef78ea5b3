//! What one backmerge is asked to do.

use std::path::PathBuf;

use px_agents::AgentName;
use px_git::CommitId;
use serde::{Deserialize, Serialize};

/// The settings of one run. Those left empty come from the [`Config`](super::Config).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Options {
    /// The branch to take commits from.
    pub source_ref: Option<String>,
    /// The branch that lacks them. It never moves.
    pub target_ref: Option<String>,
    /// The branch that receives them; by default `backmerge/<target>`. It may have `{target}` in it.
    pub work_branch: Option<String>,
    /// Start the work branch again from the target.
    pub reset_work_branch: bool,
    /// The config file, in place of the repository's own.
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Fetch every remote first, and what a shallow or partial clone lacks.
    #[serde(skip)]
    pub fetch: bool,
    #[serde(skip)]
    pub(super) has_fetched_branches: bool,
    /// Decide what would be done, and move nothing.
    pub dry_run: bool,
    /// Only these commits. A merge stands for all that it brought in.
    pub commits: Vec<String>,
    /// Only these merged pull requests, which the source's history must name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<u64>,
    /// Carry each merge or pull request that is named as one commit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub squash: bool,
    /// Only commits of one of these kinds: a conventional type, `fixes`, `stable` or `cve`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// Have an agent choose the commits by this policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triage: Option<String>,
    /// Also carry the commits that a chosen one needs to pick cleanly.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub with_prerequisites: bool,
    /// Try to resolve conflicts with no model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resolve: bool,
    /// Add a `Signed-off-by` line in the user's name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signoff: bool,
    /// The subject of each new commit, with `{subject}` and `{target}` in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Run the user's commit hooks on each candidate.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hooks: bool,
    /// The plan is only to be listed, so it need not know the commits that it does not choose. A run
    /// of it may then name no prerequisites or follow-ups.
    #[serde(skip)]
    pub for_listing: bool,
    /// Where the forge has the target, if that is to count in place of this clone's.
    #[serde(skip)]
    pub(super) target_on_forge: Option<CommitId>,
    /// Only the commits after this one.
    pub start_after: Option<String>,
    /// Stop after this many commits that need work.
    pub limit: Option<usize>,
    /// Only commits that change a path matching one of these globs.
    pub paths: Vec<String>,
    /// Only commits whose message matches one of these regular expressions.
    pub grep: Vec<String>,
    /// Only commits whose author matches one of these regular expressions.
    pub authors: Vec<String>,
    /// Skip these commits, in this run and later ones.
    pub skip: Vec<String>,
    /// Carry these commits, even if they seem present or would be left out.
    pub include: Vec<String>,
    /// Forget earlier skips, and what earlier analyses found present.
    pub forget: bool,
    /// Start no agent and no review.
    pub no_agent: bool,
    /// Start no review.
    pub no_review: bool,
    /// Send clean picks through analysis and an agent too.
    pub curate: bool,
    /// Ask about every commit.
    pub ask: bool,
    /// Start a new run even if the last was interrupted.
    #[serde(skip)]
    pub no_resume: bool,
    /// How many times an agent may start on one commit.
    pub max_attempts: Option<u32>,
    /// Gates, beyond those of the config.
    pub verify: Vec<String>,
    /// Gate a run of clean picks once. Each is then not proven alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub verify_together: bool,
    /// The agent that analyses and applies.
    #[serde(skip)]
    pub agent: Option<AgentName>,
    /// The agent that reviews.
    #[serde(skip)]
    pub reviewer: Option<AgentName>,
}

impl Options {
    /// Whether the user has named the commits, which overrides rules and memory.
    pub(super) fn names_commits(&self) -> bool {
        !self.commits.is_empty() || !self.pull_requests.is_empty()
    }
}
