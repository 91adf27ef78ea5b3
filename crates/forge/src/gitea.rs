//! Gitea, and Forgejo, which has forked its API.

use std::collections::BTreeSet;

use async_trait::async_trait;
use px_git::BranchName;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{absent_as_none, text, time};
use crate::github_style::{Repository, author, merge_method, squash_message};
use crate::issue::is_label;
use crate::transport::{Transport, server};
use crate::{
    Check, CheckState, Comment, CommentId, Discussion, Error, Forge, Issue, IssueNumber, Labelling,
    Merge, Merging, NewPull, Pull, PullNumber, Remark, Result,
};

/// A repository on a Gitea or Forgejo server.
pub struct Gitea(Repository);

impl Gitea {
    /// `owner/name` on the server at `base_url`.
    pub fn new(base_url: &str, repository: &str, token: &str) -> Result<Self> {
        let api = format!("{}/api/v1/", server(base_url)?.0);
        Repository::new(Transport::http(token)?, &api, repository).map(Self)
    }

    /// Those of the authors of `posts` who have write access.
    async fn writers<'a>(&self, posts: impl Iterator<Item = &'a Value>) -> Result<Vec<&'a str>> {
        let logins: BTreeSet<_> = posts.map(author).collect();
        let mut writers = Vec::new();
        for login in logins {
            let may_write = match self.0.may_write(login).await? {
                Some(may_write) => may_write,
                // Only an administrator is told that. Those who can be assigned are the writers.
                None => self.0.api.list("/assignees").await?.iter().any(|it| it["login"] == login),
            };
            writers.extend(may_write.then_some(login));
        }
        Ok(writers)
    }

    /// A status names its job only as `<workflow> / <job> (<event>)`. Older servers list no jobs.
    async fn find_jobs(&self, pull: &Pull, checks: &mut [Check]) -> Result<()> {
        let Some(head) = pull.head else { return Ok(()) };
        let runs =
            self.0.api.list_in(&format!("/actions/runs?head_sha={head}"), "/workflow_runs").await;
        for run in absent_as_none(runs)?.unwrap_or_default() {
            let jobs =
                self.0.api.list_in(&format!("/actions/runs/{}/jobs", run["id"]), "/jobs").await;
            for job in absent_as_none(jobs)?.unwrap_or_default() {
                let name = format!(" / {} (", text(&job["name"]));
                for check in checks
                    .iter_mut()
                    .filter(|it| it.name.contains(&name) && job["conclusion"] == "failure")
                {
                    check.job = check.job.max(job["id"].as_u64());
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn probe(&self) -> Result<()> {
        self.0.api.get("").await.map(drop)
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        self.0.is_protected(branch).await
    }

    async fn issue(&self, number: IssueNumber) -> Result<Issue> {
        Issue::of(&self.0.raw_issue(number).await?)
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        self.0.labelled(label).await
    }

    async fn discussion(&self, number: IssueNumber, label: &str) -> Result<Discussion> {
        let api = &self.0.api;
        let raw = self.0.raw_issue(number).await?;
        let mut events = api.list(&format!("/issues/{number}/timeline")).await?;
        events.sort_by_key(|event| event["id"].as_u64());
        let added = events.iter().rfind(|it| {
            it["type"] == "label"
                && it["body"] == "1"
                && is_label(text(&it["label"]["name"]), label)
        });
        let posts: Vec<_> = events.iter().filter(|event| event["type"] == "comment").collect();
        let writers = self.writers(posts.iter().copied().chain(added).chain([&raw])).await?;
        let labelling = added.and_then(|added| {
            let at = time(&added["created_at"])?;
            // Its API has no history of edits. Only the author and writers can edit, and any edit
            // moves `updated_at`. So does the label, up to a second after its own time.
            let is_untouched =
                time(&raw["updated_at"]).is_some_and(|it| it.as_second() <= at.as_second() + 1);
            Some(Labelling {
                id: added["id"].as_u64()?,
                by: author(added).into(),
                at,
                is_by_writer: writers.contains(&author(added)),
                was_edited_since: !is_untouched && !writers.contains(&author(&raw)),
            })
        });
        let heard = posts.into_iter().filter(|post| writers.contains(&author(post)));
        let comments = heard.map(|post| Comment::of(post, author(post))).collect::<Result<_>>()?;
        Ok(Discussion { issue: Issue::of(&raw)?, labelling, comments })
    }

    async fn write_comment(
        &self,
        number: IssueNumber,
        existing: Option<CommentId>,
        text: &str,
    ) -> Result<CommentId> {
        self.0.write_comment(number, existing, text).await
    }

    async fn delete_comment(&self, _: IssueNumber, comment: CommentId) -> Result<()> {
        self.0.delete_comment(comment).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.0.open_pulls().await
    }

    async fn open_pull(&self, new: NewPull<'_>) -> Result<Pull> {
        self.0.open_pull(new).await
    }

    async fn describe_pull(&self, number: PullNumber, title: &str, body: &str) -> Result<()> {
        self.0.describe_pull(number, title, body).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        self.0.pull(number).await
    }

    async fn messages(&self, number: PullNumber) -> Result<Vec<String>> {
        self.0.messages(number).await
    }

    async fn comment(&self, number: PullNumber, text: &str) -> Result<()> {
        self.0.comment(number, text).await
    }

    async fn close(&self, number: PullNumber) -> Result<()> {
        self.0.close(number).await
    }

    async fn find_pull(&self, head: &BranchName) -> Result<Option<Pull>> {
        self.0.find_pull(head, "").await
    }

    async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>> {
        let api = &self.0.api;
        let mut posts = self.0.posts(number).await?;
        for review in posts.reviews.iter().filter(|it| it["comments_count"].as_u64() > Some(0)) {
            let path = format!("/pulls/{number}/reviews/{}/comments", review["id"]);
            posts.on_lines.extend(api.list(&path).await?);
        }
        Ok(posts.remarks(&self.writers(posts.all()).await?))
    }

    async fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let mut checks = self.0.statuses(pull).await?;
        if checks.iter().any(|check| check.state == CheckState::Failed) {
            self.find_jobs(pull, &mut checks).await?;
        }
        Ok(checks)
    }

    async fn log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        self.0.api.text(&format!("/actions/jobs/{job}/logs")).await
    }

    async fn merge(&self, pull: &Pull, how: Merge<'_>) -> Result<Merging> {
        let repository = self.0.api.get("").await?;
        let keys = ["allow_squash_merge", "allow_rebase", "allow_merge_commits"];
        let method = match merge_method(&repository, keys, how.message.is_some()) {
            _ if keys.iter().all(|key| repository[key] == false) => {
                text(&repository["default_merge_style"])
            }
            method => method,
        };
        let mut request = json!({"Do": method, "head_commit_id": how.head});
        if let Some(message) = how.message.filter(|_| method == "squash") {
            let (subject, body) = squash_message(message, pull.number);
            request["MergeTitleField"] = subject.into();
            request["MergeMessageField"] = body.into();
        }
        match self.0.api.send(Method::POST, &format!("/pulls/{}/merge", pull.number), request).await
        {
            Ok(_) => Ok(Merging::Done),
            Err(Error::Refused { answer, .. })
                if answer.contains("behind") || answer.contains("Diverging") =>
            {
                Ok(Merging::Behind)
            }
            Err(Error::Refused { status: 405 | 409, answer, .. }) => Ok(Merging::NotYet(answer)),
            Err(error) => Err(error),
        }
    }

    /// It has no queue.
    async fn is_queued(&self, _: &Pull) -> Result<bool> {
        Ok(false)
    }
}
