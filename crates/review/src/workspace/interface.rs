//! All that the loop asks of a place to work in.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use px_agents::{Recorder, Reply, Task, TurnOrder, TurnReport};
use px_git::{Checkout, CommitId, Pick, RepoPath, TreeId};

use crate::model::{AgentStep, Gate, GateRun, Result};

/// A checkout that is ready, and the means to run programs in it.
#[async_trait]
pub(crate) trait Workspace: Send + Sync {
    /// Its folder.
    fn path(&self) -> &Path;

    /// Replaces its files. A conflict stands as a stopped cherry-pick would leave it.
    fn load(&self, files: &Pick) -> Result<()>;

    /// Gives `step` to one agent after another, and has each recorded before it starts.
    async fn run_agent(&self, step: AgentStep, record: Recorder<'_>) -> Result<Reply>;

    /// Waits until some agent may take `task`. Only workers come and go.
    async fn wait_for_agent(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Gives one agent the turn that another machine has ordered.
    async fn take_turn(&self, order: TurnOrder) -> Result<TurnReport>;

    async fn run_gate(&self, gate: &Gate) -> Result<GateRun>;

    /// Runs `gates` in one place, in order, up to the first that fails unless it `runs_all`.
    async fn run_gates(&self, gates: &[Gate], runs_all: bool) -> Result<Vec<GateRun>> {
        let mut runs: Vec<GateRun> = Vec::new();
        for gate in gates {
            if runs_all || runs.iter().all(|run| run.passed) {
                runs.push(self.run_gate(gate).await?);
            }
        }
        Ok(runs)
    }

    /// Fails if `gate` would test the code of another checkout.
    fn ensure_tests_its_own(&self, gate: &Gate) -> Result<()>;

    /// Its checkout.
    fn checkout(&self) -> &Checkout;

    /// From now on, whatever changes is saved under the ref `name`, as edits to `loaded` on `base`.
    /// That holds even if this is dropped, or px is killed.
    fn track_edits(&self, name: &str, base: CommitId, loaded: TreeId) -> Result<()>;

    /// Saves the edits that are tracked under `name`, and gives the files with them.
    fn save_edits(&self, name: &str) -> Result<TreeId>;

    /// The paths that differ from `tree`.
    fn written_since(&self, tree: TreeId) -> Result<Vec<RepoPath>>;

    /// Runs a command that makes the checkout ready, and fails unless that succeeds. Gives the time
    /// that it took.
    async fn run_set_up(&self, command: &Gate) -> Result<Duration>;

    /// Commits what is loaded, with the user's hooks and with no signature.
    async fn commit_with_hooks(&self, message: &str) -> Result<CommitAttempt>;
}

/// How `git commit` ended. A refusal has what was printed.
pub(crate) enum CommitAttempt {
    Made(CommitId),
    FilesRefused(String),
    MessageRefused(String),
}
