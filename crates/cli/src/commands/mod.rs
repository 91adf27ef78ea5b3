//! One file for each command.

// Not declared by the macro below, because rustfmt would not find them.
mod abandon;
mod active;
mod agents;
mod allow;
mod backmerge;
mod checkpoint;
mod clean;
mod config;
mod diff;
mod dispatch;
mod doctor;
mod draft;
mod ecosystem;
mod handoff;
mod install;
mod integrate;
mod log;
mod mission_start;
mod pick_up;
mod prove;
mod queue;
mod rebase;
mod repair;
mod resolve_conflict;
mod review;
mod review_code;
mod rolling;
mod run;
mod schema;
mod scout;
mod setup;
mod setup_review;
mod shell_init;
mod show;
mod specmap;
mod stats;
mod status;
mod stop;
mod takeover;
mod tdd;
mod tell;
mod trust;
mod undo;
mod uninstall;
mod verify;
mod watch;
mod workers;

use clap::Subcommand;
use px_core::{EventKind, Result};

use crate::report::Report;
use crate::session::Session;

macro_rules! commands {
    ($($(#[$doc:meta])* $variant:ident => $module:ident,)*) => {
        #[derive(Debug, Subcommand)]
        pub(crate) enum Command {
            $($(#[$doc])* $variant($module::Args),)*
        }

        impl Command {
            async fn run(self, session: &Session) -> Result<Report> {
                match self {
                    $(Self::$variant(args) => Box::pin($module::run(args, session)).await,)*
                }
            }
        }
    };
}

impl Command {
    /// Runs it, and says what its agents have spent.
    pub(crate) async fn run_and_count(self, session: &Session) -> Report {
        let report = self.run(session).await.unwrap_or_else(Report::from);
        let spent = session.context.host.meter.spent();
        if spent.calls == 0 {
            return report;
        }
        session.context.observer.emit(EventKind::Note(format!("spent: {spent}")).into());
        report.with("spent", spent)
    }
}

commands! {
    /// Draft, implement, review and land tasks or requests
    Run => run,
    /// Work on labelled issues or the backlog, unattended
    Watch => watch,
    /// Start a mission: its branch, its worktree and its plan
    Draft => draft,
    /// Have an agent implement a mission, until its review passes
    Active => active,
    /// Land approved missions on their base, each as one commit
    Integrate => integrate,
    /// Show where the tasks and missions stand
    Status => status,
    /// Show all that you need to decide on a mission
    Show => show,
    /// Show the missions that wait to land, and their batches
    Queue => queue,
    /// Send a mission's agent a message or an answer, at any time
    Tell => tell,
    /// End a mission's agent, from any terminal, and keep its work
    Stop => stop,
    /// Revert a mission that has landed
    Undo => undo,
    /// Work in a mission's worktree yourself, in its agent's own session
    Takeover => takeover,
    /// Show a mission's change
    Diff => diff,
    /// Show what has happened to a mission
    Log => log,
    /// Have a mission reviewed, or give your own verdict
    Review => review,
    /// Check that everything is in place to work on a mission
    MissionStart => mission_start,
    /// Write a checkpoint, and commit the worktree
    Checkpoint => checkpoint,
    /// Run the gate on the files as they are
    Verify => verify,
    /// Pass a mission on to review; or with --to, leave work for another repository
    Handoff => handoff,
    /// Rebase a mission on its local base
    Rebase => rebase,
    /// Rebase a mission, and have an agent resolve its conflicts
    ResolveConflict => resolve_conflict,
    /// Give a mission up; its commits stay reachable
    Abandon => abandon,
    /// Rebuild the damaged record of a mission from its branch
    Repair => repair,
    /// Remove what landed missions and killed processes have left
    Clean => clean,
    /// Have the tests of the base judge a commit or a pull request
    Prove => prove,
    /// Have security, QA and architecture reviewers look at your changes
    ReviewCode => review_code,
    /// Implement a ticket test-first, one commit for each slice
    Tdd => tdd,
    /// Like tdd, planning one slice at a time
    Rolling => rolling,
    /// Tag Gherkin scenarios, and find those that have no test
    Specmap => specmap,
    /// Let this project's .pi/settings.json count
    Trust => trust,
    /// Have an agent answer a question about another repository
    Scout => scout,
    /// Send one request to an agent in each of several repositories
    Dispatch => dispatch,
    /// Pick up the handoffs that wait in this repository
    Continue => pick_up,
    /// Make, extend or show the ecosystem.json that names your repositories
    Ecosystem => ecosystem,
    /// Carry the commits that one branch lacks over from another
    Backmerge => backmerge,
    /// Give an agent program px's commands, tools and start-up hook, in this repository
    Install => install,
    /// Undo `px install`
    Uninstall => uninstall,
    /// List, block and unblock agents
    Agents => agents,
    /// List the workers that take steps from `--on-workers`
    Workers => workers,
    /// Show time, tokens and cost by agent, mission, repository or day
    Stats => stats,
    /// Show each setting, with its source
    Config => config,
    /// Find the test command and the agents, and write workflow.config.json
    Setup => setup,
    /// Allow this repository's agents and gates a path, a host or a variable
    Allow => allow,
    /// Show missions as pull requests on Forgejo, GitHub or GitLab
    SetupReview => setup_review,
    /// Print a shell function that follows px into and out of worktrees
    ShellInit => shell_init,
    /// Print the JSON Schema of a settings file, or of xab's events
    Schema => schema,
    /// Check git, the config, the gate, the agents and the forge
    Doctor => doctor,
}
