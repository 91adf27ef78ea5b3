//! A way of implementing that one workflow lends to another.

use async_trait::async_trait;
use px_agents::AgentName;
use px_git::BranchName;
use px_review::Ledger;

use crate::Result;
use crate::shared::UserRepo;
use crate::shared::model::Slug;

/// Work to be committed on a branch that is checked out, and that has nothing uncommitted.
pub struct Assignment {
    pub(crate) user_repo: UserRepo,
    pub(crate) slug: Slug,
    pub(crate) branch: BranchName,
    pub(crate) request: String,
    pub(crate) agent: Option<AgentName>,
    /// That of the whole change, which learns of each author.
    pub(crate) ledger: Ledger,
    /// Whether it mends earlier work. Then what the method cannot do may be left.
    pub(crate) is_fix: bool,
}

/// What came of an [`Assignment`].
pub struct Delivery {
    pub(crate) agent: Option<AgentName>,
    /// What was achieved, each with its evidence.
    pub(crate) evidence: Vec<(String, String)>,
}

/// Takes the place of a mission's implementer. [`TestFirst`](crate::tdd::TestFirst) is one.
#[async_trait]
pub trait Method: Send + Sync + std::fmt::Debug {
    /// Does the work. After an interruption it goes on from where it stopped.
    async fn implement(&self, assignment: Assignment) -> Result<Delivery>;
}
