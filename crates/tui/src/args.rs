//! The command line.

use std::path::PathBuf;

use clap::Parser;
use px_core::BudgetFlags;
use px_core::backmerge::{Options, Request};

const EXAMPLES: &str = "\
Examples:
  xab
  xab --missions
  xab --source-ref main --target-ref release --list-only
  xab --source-ref main --target-ref release --no-agent --verify 'make test'
  xab --source-ref main --pr 7 --target-ref 1.2.x --target-ref 1.3.x --open-pr
  xab ~/src/app --batch --fetch

Exit codes: 0 done, 1 could not run, 2 some commit failed, 130 interrupted.";

/// Carry the commits that one branch lacks over from another: git first, agents for the rest.
#[derive(Debug, Parser)]
#[command(name = "xab", bin_name = "xab", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Args {
    /// The repository [default: the current folder]
    pub(crate) repo: Option<PathBuf>,

    /// The branch to take commits from
    #[arg(long, value_name = "REF", help_heading = "Branches")]
    source_ref: Option<String>,
    /// The branch that lacks them; it never moves (repeatable)
    #[arg(long, value_name = "REF", help_heading = "Branches")]
    target_ref: Vec<String>,
    /// The branch that receives them [default: backmerge/{target}]
    #[arg(long, value_name = "NAME", help_heading = "Branches")]
    work_branch: Option<String>,
    /// Start the work branch again from the target
    #[arg(long, help_heading = "Branches")]
    reset_work_branch: bool,
    /// Fetch every remote first, and what a shallow or partial clone lacks
    #[arg(long, short, help_heading = "Branches")]
    fetch: bool,

    /// Print one JSON object a line, and never ask
    #[arg(long, short, help_heading = "Modes")]
    pub(crate) batch: bool,
    /// Print progress as lines, as with no terminal, and open no interface
    #[arg(long, conflicts_with = "batch", help_heading = "Modes")]
    pub(crate) plain: bool,
    /// Open on the mission board
    #[arg(long, conflicts_with_all = ["batch", "list_only"], help_heading = "Modes")]
    pub(crate) missions: bool,
    /// Decide what would be done, and move no branch
    #[arg(long, help_heading = "Modes")]
    dry_run: bool,
    /// List the commits and whether the target has each; start no agent
    #[arg(long, help_heading = "Modes")]
    pub(crate) list_only: bool,

    /// Only this commit, or all that this merge brought in (repeatable)
    #[arg(long = "commit", value_name = "REV", help_heading = "Choosing commits")]
    commits: Vec<String>,
    /// Only this merged pull request; with no target, its labels name them (repeatable)
    #[arg(long = "pr", value_name = "NUMBER", value_parser = pull_number, help_heading = "Choosing commits")]
    pull_requests: Vec<u64>,
    /// Only pull requests with this label on the forge (repeatable)
    #[arg(long = "label", value_name = "NAME", help_heading = "Choosing commits")]
    labels: Vec<String>,
    /// Only commits of this kind: fixes, stable, cve, or a conventional type such as fix (repeatable)
    #[arg(
        long = "kind",
        value_name = "KIND",
        value_delimiter = ',',
        help_heading = "Choosing commits"
    )]
    kinds: Vec<String>,
    /// Have an agent choose the commits by this policy
    #[arg(
        long,
        value_name = "POLICY",
        conflicts_with = "no_agent",
        help_heading = "Choosing commits"
    )]
    triage: Option<String>,
    /// Also carry what a chosen commit needs to pick cleanly
    #[arg(long, help_heading = "Choosing commits")]
    with_prerequisites: bool,
    /// Only the commits that this one does not have in its history
    #[arg(long, value_name = "REV", help_heading = "Choosing commits")]
    start_after: Option<String>,
    /// Stop after this many commits that need work
    #[arg(long, value_name = "N", help_heading = "Choosing commits")]
    limit: Option<usize>,
    /// Only commits that change this file, folder or glob (repeatable)
    #[arg(long = "path", value_name = "GLOB", help_heading = "Choosing commits")]
    paths: Vec<String>,
    /// Only commits whose message matches (repeatable)
    #[arg(long, value_name = "REGEX", help_heading = "Choosing commits")]
    grep: Vec<String>,
    /// Only commits whose author's name or address matches (repeatable)
    #[arg(long = "author", value_name = "REGEX", help_heading = "Choosing commits")]
    authors: Vec<String>,
    /// Skip this commit, now and in later runs on this work branch (repeatable)
    #[arg(long, value_name = "REV", help_heading = "Choosing commits")]
    skip: Vec<String>,
    /// Carry this commit, even if it seems present or would be left out (repeatable)
    #[arg(long, value_name = "REV", help_heading = "Choosing commits")]
    include: Vec<String>,
    /// Forget earlier skips, and what earlier analyses found present
    #[arg(long, help_heading = "Choosing commits")]
    forget: bool,
    /// Ask about every commit
    #[arg(long, help_heading = "Choosing commits")]
    no_auto_skip: bool,

    /// Carry each merge or pull request as one commit
    #[arg(long, help_heading = "New commits")]
    squash: bool,
    /// The subject of each, such as '[{target}] {subject}'
    #[arg(long, value_name = "TEMPLATE", help_heading = "New commits")]
    subject: Option<String>,
    /// Add a Signed-off-by line in your name
    #[arg(long, help_heading = "New commits")]
    signoff: bool,
    /// Run your commit hooks on each
    #[arg(long, help_heading = "New commits")]
    hooks: bool,
    /// Push the work branch, and open or update its pull request
    #[arg(long, conflicts_with = "list_only", help_heading = "New commits")]
    open_pr: bool,

    /// Try to resolve conflicts with no model; needs a gate or a review
    #[arg(long, help_heading = "Checks and agents")]
    resolve: bool,
    /// A command that every candidate must pass (repeatable)
    #[arg(long, value_name = "COMMAND", help_heading = "Checks and agents")]
    verify: Vec<String>,
    /// Gate a run of clean picks once, and bisect if that fails; each is then not proven alone
    #[arg(long, help_heading = "Checks and agents")]
    verify_together: bool,

    /// Run a gate even on a tree that has passed it
    #[arg(long, help_heading = "Checks and agents")]
    pub(crate) no_cache: bool,

    /// Have the workers in agents.json run the agents and gates
    #[arg(long, help_heading = "Checks and agents")]
    pub(crate) on_workers: bool,

    /// Start no agent and no review; a commit that needs one fails
    #[arg(long, conflicts_with_all = ["curate", "agent", "reviewer"], help_heading = "Checks and agents")]
    no_agent: bool,
    /// Start no review
    #[arg(long, help_heading = "Checks and agents")]
    no_review: bool,
    /// Send clean picks through analysis and an agent too
    #[arg(long, help_heading = "Checks and agents")]
    curate: bool,
    /// The agent that analyses and applies [default: codex]
    #[arg(long, value_name = "NAME", help_heading = "Checks and agents")]
    agent: Option<String>,
    /// The agent that reviews [default: claude]
    #[arg(long, value_name = "NAME", help_heading = "Checks and agents")]
    reviewer: Option<String>,
    /// How many times an agent may start on one commit [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100), help_heading = "Checks and agents")]
    max_attempts: Option<u32>,
    /// When every agent is out, sleep until the first reset
    #[arg(long, help_heading = "Checks and agents")]
    pub(crate) wait: bool,
    /// Start a new run even if the last one was interrupted
    #[arg(long)]
    no_resume: bool,
    /// The config file [default: .backmerge.json]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show what xab does on stderr, unless the interface is there; twice, each git command too
    #[arg(long, short, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print a script that completes xab's flags in a shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub(crate) completions: Option<clap_complete::Shell>,

    #[command(flatten)]
    pub(crate) budget: BudgetFlags,
}

impl Args {
    pub(crate) fn request(&self) -> Request {
        let mut request = Request::default();
        request.options = self.options();
        request.targets.clone_from(&self.target_ref);
        request.labels.clone_from(&self.labels);
        request.opens_pulls = self.open_pr;
        request
    }

    /// Whether it asks for more than the interface does: one target, and no forge.
    pub(crate) fn needs_lines(&self) -> bool {
        self.batch
            || self.plain
            || self.list_only
            || self.open_pr
            || self.target_ref.len() > 1
            || !self.labels.is_empty()
            || !self.pull_requests.is_empty()
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.source_ref.clone_from(&self.source_ref);
        options.work_branch.clone_from(&self.work_branch);
        options.reset_work_branch = self.reset_work_branch;
        options.config.clone_from(&self.config);
        options.fetch = self.fetch;
        options.dry_run = self.dry_run;
        options.commits.clone_from(&self.commits);
        options.start_after.clone_from(&self.start_after);
        options.pull_requests.clone_from(&self.pull_requests);
        options.kinds.clone_from(&self.kinds);
        options.triage.clone_from(&self.triage);
        options.with_prerequisites = self.with_prerequisites;
        options.squash = self.squash;
        options.subject.clone_from(&self.subject);
        options.signoff = self.signoff;
        options.hooks = self.hooks;
        options.resolve = self.resolve;
        options.for_listing = self.list_only;
        options.limit = self.limit;
        options.paths.clone_from(&self.paths);
        options.grep.clone_from(&self.grep);
        options.authors.clone_from(&self.authors);
        options.skip.clone_from(&self.skip);
        options.include.clone_from(&self.include);
        options.forget = self.forget;
        options.no_agent = self.no_agent;
        options.no_review = self.no_review;
        options.curate = self.curate;
        options.ask = self.no_auto_skip;
        options.no_resume = self.no_resume;
        options.max_attempts = self.max_attempts;
        options.verify.clone_from(&self.verify);
        options.verify_together = self.verify_together;
        options.agent = self.agent.as_deref().map(Into::into);
        options.reviewer = self.reviewer.as_deref().map(Into::into);
        options
    }
}

/// As forges show it, or bare.
fn pull_number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.trim().trim_start_matches(['#', '!']).parse()
}
