//! What frontends call. Each method hands on to the module that does the work.

use px_git::{BranchName, RepoPath};
use px_review::{PanelFinding, PanelReport};

use super::subject::Subject;
use super::{Fix, Options, Selection, defer, fix, report};
use crate::shared::UserRepo;
use crate::{Context, Result};

/// One review of the repository at a context's folder.
pub struct CodeReview(Subject);

impl CodeReview {
    /// Opens the repository. No agent starts.
    pub fn open(context: &Context, options: Options) -> Result<Self> {
        Ok(Self(Subject { user_repo: UserRepo::open(context)?, options }))
    }

    /// Writes a task for each finding that has none yet, and gives the new files. They are left
    /// uncommitted.
    pub fn defer(&self, findings: &[&PanelFinding]) -> Result<Vec<RepoPath>> {
        defer::defer(&self.0, findings)
    }

    /// The branch that fixes would go on. It fails where none could be made.
    pub fn branch_to_fix(&self) -> Result<BranchName> {
        fix::branch_to_fix(&self.0)
    }

    /// Has an agent fix each finding in a throwaway checkout. A fix that passes the gate becomes a
    /// commit on the user's branch, and one that does not leaves the others to go on.
    pub async fn fix(&self, findings: &[&PanelFinding]) -> Result<Vec<Fix>> {
        fix::fix(&self.0, findings).await
    }

    /// The panel's report, or `None` if there is no change to review. A role that did not finish is
    /// named in the report; it is an error only if no agent could be started for any.
    pub async fn review(&self) -> Result<Option<PanelReport>> {
        report::review(&self.0).await
    }

    /// The last report on this branch, if `selection` is ids and that report has them all. A model
    /// words its findings differently each time, so ids that the user has read must come from there.
    pub fn report_with(&self, selection: &Selection) -> Result<Option<PanelReport>> {
        report::report_with(&self.0, selection)
    }
}
