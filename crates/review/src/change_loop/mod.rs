//! The loop, as workflows see it.

mod change;
mod goal;
mod runner;
mod setup;

use px_agents::{Launcher, Reply};
use px_git::{BranchName, CommitId, Pick, Remote, RepoPath, TreeId};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use self::change::Change;
pub use self::goal::{Destination, Goal, Outcome};
pub use self::runner::Runner;
pub use self::setup::Setup;
use crate::agent::step;
use crate::attempt::Rounds;
use crate::landing::{Landing, batch, landings, publishing};
use crate::ledger::Ledger;
use crate::model::{AgentStep, Candidate, Error, Panel, Result, ReviewRequest};
use crate::reviewing::{PanelReport, UnderReview, panel};
use crate::workspace::Workspaces;

/// Runs every agent and gate of a workflow in one repository, and is the only way to a landing.
#[derive(Clone)]
pub struct ChangeLoop(Rounds);

/// What an agent said in a read-only step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The JSON object at the end of its reply.
    pub value: T,
    /// The whole reply.
    pub reply: Reply,
    /// The paths that it wrote to, if it was given uncommitted files. They are thrown away.
    pub discarded_writes: Vec<RepoPath>,
}

impl ChangeLoop {
    /// A loop that works as `setup` says.
    pub fn new(setup: Setup) -> Self {
        Self(setup.into_rounds())
    }

    /// The same loop, whose agents have the budget of one change from now on.
    #[must_use]
    pub fn for_a_change(&self) -> Self {
        let mut own = self.clone();
        own.0.workspaces.launcher = own.0.workspaces.launcher.map(Launcher::for_a_change);
        own
    }

    /// Takes up the change of `ledger`, wherever that stands.
    pub fn open(&self, ledger: &Ledger) -> Change {
        Change::new(self.0.clone(), ledger.clone())
    }

    /// Runs a read-only step in a throwaway checkout of `commit`, with any `uncommitted` files on
    /// top, and reads its answer.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        commit: CommitId,
        uncommitted: Option<TreeId>,
        step: AgentStep,
    ) -> Result<Answer<T>> {
        let workspace = self.0.workspaces.for_reading(commit)?;
        let committed = self.0.workspaces.repo.tree_of(commit)?;
        if let Some(files) = uncommitted.filter(|files| *files != committed) {
            workspace.load(&Pick::Clean(files))?;
        }
        let (value, reply) = step::ask(&*workspace, step).await?;
        let written = uncommitted.map(|files| workspace.written_since(files)).transpose()?;
        Ok(Answer { value, reply, discarded_writes: written.unwrap_or_default() })
    }

    /// Has every role of `panel` review `candidate`, side by side, for a report that approves
    /// nothing. Also gives the errors of the roles that did not finish.
    pub async fn report_on(
        &self,
        candidate: &Candidate,
        request: &ReviewRequest,
        panel: &Panel,
    ) -> Result<(PanelReport, Vec<Error>)> {
        let subject = UnderReview { candidate, gates: &[], request };
        panel::report(&self.0.workspaces, subject, panel).await
    }

    /// Runs commands outside any round. No landing counts what they show.
    pub fn runner(&self) -> Runner<'_> {
        Runner(&self.0.workspaces)
    }

    /// Moves `branch`, which is checked out nowhere, past as many of `changes` as pass their gates
    /// together, and says how many that is. Each has reached [`Goal::Approved`], and builds on the
    /// one before.
    pub async fn land_together(&self, changes: Vec<Change>, branch: &BranchName) -> Result<usize> {
        let prepare = |change: Change| Landing::of(&self.0, change.into_verified()?);
        let landings: Vec<_> = changes.into_iter().map(prepare).collect::<Result<_>>()?;
        batch::land(&self.0.workspaces, &landings, branch).await
    }

    /// Fast-forwards `branch`, and its checkout, from `old` to `tip`. That must have been fetched
    /// from the same branch of `remote`, so no candidate gets past its checks in this way.
    pub fn follow(
        &self,
        branch: &BranchName,
        remote: &Remote,
        (old, tip): (CommitId, CommitId),
    ) -> Result<()> {
        let Workspaces { repo, clock, .. } = &self.0.workspaces;
        if !remote.had(branch, tip)? || !repo.is_ancestor(old, tip)? {
            return Err(Error::NotWhatWasChecked);
        }
        let kept = [(&*format!("forge/{branch}"), tip)];
        let lock = landings::exclude(repo)?;
        let reason = "px: merged on the forge";
        publishing::advance(&lock, repo, branch, (old, tip), &kept, reason, &clock.now())
    }
}
