//! What px asks of a forge.

use std::time::Duration;

use async_trait::async_trait;
use px_git::BranchName;

use crate::{
    Check, CommentId, Discussion, Error, Issue, IssueNumber, Merge, Merging, NewPull, Pull,
    PullNumber, Remark, Result,
};

const PUSH_WAITS: u32 = 20;
const PUSH_WAIT: Duration = Duration::from_millis(500);

/// One repository on a forge.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Succeeds if the repository exists and the credentials can see it.
    async fn probe(&self) -> Result<()>;

    /// Whether the forge has rules for what may reach `branch`.
    async fn is_protected(&self, branch: &BranchName) -> Result<bool>;

    /// An issue.
    async fn issue(&self, number: IssueNumber) -> Result<Issue>;

    /// The open issues with `label`.
    async fn labelled(&self, label: &str) -> Result<Vec<Issue>>;

    /// An issue, with who gave it `label`, and its comments.
    async fn discussion(&self, number: IssueNumber, label: &str) -> Result<Discussion>;

    /// Adds a comment of px's own to an issue, or replaces the text of an `existing` one.
    async fn write_comment(
        &self,
        number: IssueNumber,
        existing: Option<CommentId>,
        text: &str,
    ) -> Result<CommentId>;

    /// Deletes a comment on an issue, if it is still there.
    async fn delete_comment(&self, number: IssueNumber, comment: CommentId) -> Result<()>;

    /// Every open pull request.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;

    /// The open pull request from the repository's own branch `head`.
    async fn find_pull(&self, head: &BranchName) -> Result<Option<Pull>>;

    /// Opens a pull request.
    async fn open_pull(&self, new: NewPull<'_>) -> Result<Pull>;

    /// Replaces the title and the body.
    async fn describe_pull(&self, number: PullNumber, title: &str, body: &str) -> Result<()>;

    /// A pull request as it is now.
    async fn pull(&self, number: PullNumber) -> Result<Pull>;

    /// The messages of its commits, in no fixed order.
    async fn messages(&self, number: PullNumber) -> Result<Vec<String>>;

    /// Adds a comment, which [`Self::remarks`] will know for px's own. It is never a review, which
    /// GitHub refuses from a pull request's author.
    async fn comment(&self, number: PullNumber, text: &str) -> Result<()>;

    /// Closes a pull request.
    async fn close(&self, number: PullNumber) -> Result<()>;

    /// What people with write access have said. Of each reviewer's verdicts, only the latest counts.
    async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>>;

    /// The latest run of each check on its last commit.
    async fn checks(&self, pull: &Pull) -> Result<Vec<Check>>;

    /// What a check printed, if the forge has that.
    async fn log(&self, check: &Check) -> Result<Option<String>>;

    /// Merges by the forge's own rules, and never with an administrator's right to pass them over.
    async fn merge(&self, pull: &Pull, how: Merge<'_>) -> Result<Merging>;

    /// Whether it is in the forge's own merge queue.
    async fn is_queued(&self, pull: &Pull) -> Result<bool>;

    /// The open pull request from `new.head`, described as `new` says. It is made if there is none.
    async fn ensure_pull(&self, new: NewPull<'_>) -> Result<Pull> {
        let mut waits = 0;
        loop {
            let outcome = match self.find_pull(new.head).await {
                Ok(Some(pull)) => {
                    self.describe_pull(pull.number, new.title, new.body).await.map(|()| pull)
                }
                Ok(None) => self.open_pull(new).await,
                Err(error) => Err(error),
            };
            match outcome {
                // Forgejo takes a push in through a queue, and until then knows nothing of its branches.
                Err(Error::Refused { status: 404, .. }) if waits < PUSH_WAITS => waits += 1,
                outcome => return outcome,
            }
            tokio::time::sleep(PUSH_WAIT).await;
        }
    }
}
