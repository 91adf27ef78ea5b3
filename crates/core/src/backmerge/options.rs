//! What one backmerge is asked to do.

use std::path::PathBuf;

use px_agents::AgentName;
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
    /// The branch that receives them; by default `backmerge/<target>`.
    pub work_branch: Option<String>,
    /// Start the work branch again from the target.
    pub reset_work_branch: bool,
    /// The config file, in place of the repository's own.
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Fetch every remote first.
    #[serde(skip)]
    pub fetch: bool,
    /// Decide what would be done, and move nothing.
    pub dry_run: bool,
    /// Only these commits.
    pub commits: Vec<String>,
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
