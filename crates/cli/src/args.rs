//! The flags that several commands share.

use clap::Args;
use px_core::mission::{IntegrateOptions, Options};

#[derive(Debug, Args)]
pub(crate) struct Which {
    /// The mission [default: the one whose worktree this is]
    slug: Option<String>,
}

impl Which {
    pub(crate) fn slug(&self) -> Option<&str> {
        self.slug.as_deref()
    }
}

#[derive(Debug, Default, Args)]
pub(crate) struct AgentFlags {
    /// The agent for every step that writes
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The agent that implements
    #[arg(long, value_name = "NAME")]
    implementer: Option<String>,
    /// The agent that reviews
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// Let the mission change this protected or restricted path (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Start no agent unless the gate passes on the base
    #[arg(long)]
    require_green_base: bool,
    /// When every agent is out, sleep until the first reset
    #[arg(long)]
    pub(crate) wait: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Implementation {
    /// Implement test-first, as `px tdd` does
    #[arg(long)]
    tdd: bool,
    #[command(flatten)]
    pub(crate) agents: AgentFlags,
}

impl Implementation {
    pub(crate) fn options(&self) -> Options {
        let mut options = self.agents.options();
        options.method =
            self.tdd.then(|| std::sync::Arc::new(px_core::tdd::TestFirst::default()) as _);
        options
    }
}

impl AgentFlags {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.agent = self.agent.as_deref().map(Into::into);
        options.implementer = self.implementer.as_deref().map(Into::into);
        options.reviewer = self.reviewer.as_deref().map(Into::into);
        options.allow.clone_from(&self.allow);
        options.require_green_base = self.require_green_base;
        options
    }
}

#[derive(Debug, Args)]
pub(crate) struct Landing {
    /// Leave out the gates of config/integration-pipelines.json
    #[arg(long)]
    no_integration_gates: bool,
    /// The message of the commit that lands
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Add a Signed-off-by line in your name
    #[arg(long)]
    signoff: bool,

    /// Land the agent's own commits one by one
    #[arg(long, conflicts_with = "message")]
    keep_commits: bool,

    /// Land through a pull request, and never push the base
    #[arg(long)]
    pr: bool,

    /// Leave a pull request that cannot be merged yet to a later run
    #[arg(long)]
    no_wait: bool,
}

impl Landing {
    pub(crate) fn options(&self) -> IntegrateOptions {
        let mut options = IntegrateOptions::default();
        options.no_integration_gates = self.no_integration_gates;
        options.message.clone_from(&self.message);
        options.pull_request = self.pr;
        options.no_wait = self.no_wait;
        options.signoff = self.signoff;
        options.keep_commits = self.keep_commits;
        options
    }
}
