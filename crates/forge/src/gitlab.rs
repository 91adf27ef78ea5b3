//! GitLab, through `glab`.

use std::collections::HashSet;

use async_trait::async_trait;
use px_agents::Environment;
use px_git::BranchName;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Api, absent_as_none, encoded, ensure_plain, paragraphs, text, time};
use crate::issue::is_label;
use crate::model::own_comment;
use crate::transport::{Transport, server};
use crate::{
    Check, CheckState, Comment, CommentId, Discussion, Error, Forge, Issue, IssueNumber, Labelling,
    Merge, Merging, NewPull, Pull, PullNumber, PullState, Remark, Result, markdown,
};

const MAX_SUBGROUPS: usize = 20;
/// The lowest role that may push.
const DEVELOPER: u64 = 30;
/// How the system notes of an edit to an issue begin.
const EDITS: [&str; 2] = ["changed the description", "changed title"];

/// A project on GitLab.
pub struct GitLab(Api);

impl GitLab {
    /// `group/name` on the server at `base_url`, or else on the one that `glab` takes by default.
    pub fn new(env: &Environment, base_url: Option<&str>, repository: &str) -> Result<Self> {
        ensure_plain(repository, MAX_SUBGROUPS)?;
        let mut env = env.clone();
        if let Some((url, _)) = base_url.map(server).transpose()? {
            if url.starts_with("http:") {
                env = env.with("API_PROTOCOL", "http").with("GLAB_API_PROTOCOL", "http");
            }
            env = env.with("GITLAB_HOST", url);
        }
        let root = format!("projects/{}", encoded(repository));
        Ok(Self(Api::new(Transport::program("glab", env)?, root)))
    }

    /// The pipelines that `pipeline` has started in its own `project`, each with its job's name.
    async fn children(&self, pipeline: u64, project: &Value) -> Result<Vec<(String, Value)>> {
        let list =
            async |name| self.0.find_list(&format!("/pipelines/{pipeline}/{name}"), "").await;
        // GitLab 19.2 gave the list its second name.
        let jobs = match list("bridges").await? {
            Some(jobs) => jobs,
            None => list("trigger_jobs").await?.unwrap_or_default(),
        };
        let child = |job: &Value| {
            let child = job.get("downstream_pipeline").filter(|child| child.is_object())?;
            let is_own =
                child.get("project_id").is_none_or(|id| id == project || project.is_null());
            (is_own && job["allow_failure"] != true)
                .then(|| (text(&job["name"]).into(), child.clone()))
        };
        Ok(jobs.iter().filter_map(child).collect())
    }

    /// Those of `users` who have write access.
    async fn writers(&self, users: HashSet<u64>) -> Result<Vec<u64>> {
        let mut writers = Vec::new();
        for user in users {
            let member = self.0.find(&format!("/members/all/{user}")).await?;
            writers.extend((member["access_level"].as_u64() >= Some(DEVELOPER)).then_some(user));
        }
        Ok(writers)
    }

    async fn edit(&self, number: PullNumber, fields: Value) -> Result<()> {
        self.0.send(Method::PUT, &format!("/merge_requests/{number}"), fields).await.map(drop)
    }
}

#[async_trait]
impl Forge for GitLab {
    async fn probe(&self) -> Result<()> {
        self.0.get("").await.map(drop)
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        let path = format!("/repository/branches/{}", encoded(branch.as_str()));
        Ok(self.0.find(&path).await?["protected"] == true)
    }

    async fn issue(&self, number: IssueNumber) -> Result<Issue> {
        Issue::of(&self.0.get(&format!("/issues/{number}")).await?)
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let path = format!("/issues?state=opened&labels={}", encoded(label));
        self.0.list(&path).await?.iter().map(Issue::of).collect()
    }

    async fn discussion(&self, number: IssueNumber, label: &str) -> Result<Discussion> {
        // The text is read first, so that no edit can come after the look for one.
        let issue = self.issue(number).await?;
        let events = self.0.list(&format!("/issues/{number}/resource_label_events")).await?;
        let added = events
            .iter()
            .filter(|it| it["action"] == "add" && is_label(text(&it["label"]["name"]), label))
            .max_by_key(|event| event["id"].as_u64());
        let notes = self.0.list(&format!("/issues/{number}/notes?sort=asc")).await?;
        let users = notes.iter().map(|note| &note["author"]).chain(added.map(|it| &it["user"]));
        let writers = self.writers(users.filter_map(|user| user["id"].as_u64()).collect()).await?;
        let is_writer = |user: &Value| user["id"].as_u64().is_some_and(|id| writers.contains(&id));

        let (system, posts): (Vec<_>, Vec<_>) = notes.iter().partition(|it| it["system"] == true);
        let labelling = added.and_then(|added| {
            let at = time(&added["created_at"])?;
            let is_strangers_edit = |note: &&Value| {
                EDITS.iter().any(|words| text(&note["body"]).contains(words))
                    && time(&note["created_at"]).is_none_or(|edited| edited >= at)
                    && !is_writer(&note["author"])
            };
            Some(Labelling {
                id: added["id"].as_u64()?,
                by: text(&added["user"]["username"]).into(),
                at,
                is_by_writer: is_writer(&added["user"]),
                was_edited_since: system.iter().any(is_strangers_edit),
            })
        });
        // An internal note is not for a public pull request.
        let heard =
            posts.into_iter().filter(|it| is_writer(&it["author"]) && it["internal"] != true);
        let comments = heard.map(|post| Comment::of(post, text(&post["author"]["username"])));
        Ok(Discussion { issue, labelling, comments: comments.collect::<Result<_>>()? })
    }

    async fn write_comment(
        &self,
        number: IssueNumber,
        existing: Option<CommentId>,
        text: &str,
    ) -> Result<CommentId> {
        let (method, path) = match existing {
            Some(CommentId(id)) => (Method::PUT, format!("/issues/{number}/notes/{id}")),
            None => (Method::POST, format!("/issues/{number}/notes")),
        };
        let written = self.0.send(method, &path, own_comment(text)).await?;
        Ok(CommentId::deserialize(&written["id"])?)
    }

    async fn delete_comment(&self, number: IssueNumber, CommentId(id): CommentId) -> Result<()> {
        self.0.delete(&format!("/issues/{number}/notes/{id}")).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.0.list("/merge_requests?state=opened").await?.into_iter().map(pull_of).collect()
    }

    async fn find_pull(&self, head: &BranchName) -> Result<Option<Pull>> {
        let path = format!("/merge_requests?state=opened&source_branch={}", encoded(head.as_str()));
        let is_ours = |it: &Value| it["source_project_id"] == it["target_project_id"];
        self.0.list(&path).await?.into_iter().find(is_ours).map(pull_of).transpose()
    }

    async fn open_pull(&self, new: NewPull<'_>) -> Result<Pull> {
        let new = json!({
            "source_branch": new.head, "target_branch": new.base,
            "title": new.title, "description": markdown::fit(new.body),
        });
        pull_of(self.0.send(Method::POST, "/merge_requests", new).await?)
    }

    async fn describe_pull(&self, number: PullNumber, title: &str, body: &str) -> Result<()> {
        self.edit(number, json!({"title": title, "description": markdown::fit(body)})).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        pull_of(self.0.get(&format!("/merge_requests/{number}")).await?)
    }

    async fn messages(&self, number: PullNumber) -> Result<Vec<String>> {
        let commits = self.0.list(&format!("/merge_requests/{number}/commits")).await?;
        Ok(commits.iter().map(|it| text(&it["message"]).to_owned()).collect())
    }

    async fn comment(&self, number: PullNumber, text: &str) -> Result<()> {
        let path = format!("/merge_requests/{number}/notes");
        self.0.send(Method::POST, &path, own_comment(text)).await.map(drop)
    }

    async fn close(&self, number: PullNumber) -> Result<()> {
        self.edit(number, json!({"state_event": "close"})).await
    }

    async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>> {
        let mut said = Vec::new();
        for note in self.0.list(&format!("/merge_requests/{number}/notes?sort=asc")).await? {
            let author = text(&note["author"]["username"]);
            let file = note["position"]["new_path"].as_str();
            let remark = Remark::of(
                format!("comment-{}", note["id"]),
                author,
                file,
                text(&note["body"]),
                false,
            );
            said.extend(
                remark
                    .filter(|_| note["system"] != true)
                    .map(|it| (note["author"]["id"].as_u64(), it)),
            );
        }
        // It keeps only each reviewer's latest state.
        let reviewers =
            absent_as_none(self.0.list(&format!("/merge_requests/{number}/reviewers")).await)?;
        for reviewer in reviewers.iter().flatten().filter(|it| it["state"] == "requested_changes") {
            let user = &reviewer["user"];
            let remark = Remark::of(
                format!("review-{}", user["id"]),
                text(&user["username"]),
                None,
                "",
                true,
            );
            said.extend(remark.map(|it| (user["id"].as_u64(), it)));
        }

        let writers = self.writers(said.iter().filter_map(|(user, _)| *user).collect()).await?;
        said.retain(|(user, _)| user.is_some_and(|user| writers.contains(&user)));
        Ok(said.into_iter().map(|(_, remark)| remark).collect())
    }

    async fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let pipeline = &pull.raw["head_pipeline"];
        if !pipeline["id"].is_u64() {
            return Ok(Vec::new());
        }
        // One for merged results runs on a commit of its own, which has the head as a parent.
        let mut is_current = pipeline["sha"] == pull.raw["sha"];
        if !is_current {
            let path = format!("/repository/commits/{}", encoded(text(&pipeline["sha"])));
            is_current = self.0.find(&path).await?["parent_ids"][1] == pull.raw["sha"];
        }
        if !is_current {
            let earlier = check_of("pipeline", pipeline, CheckState::Pending);
            return Ok(vec![Check { needs_person: false, ..earlier }]);
        }
        // A pipeline does not wait for its children, or fail with them, unless it is told to.
        let mut checks = Vec::new();
        let mut pending = vec![("pipeline".to_owned(), pipeline.clone())];
        let mut seen = HashSet::new();
        while let Some((name, pipeline)) = pending.pop() {
            let Some(id) = pipeline["id"].as_u64().filter(|id| seen.insert(*id)) else { continue };
            let children = self.children(id, &pipeline["project_id"]).await?;
            let mut jobs = Vec::new();
            if state_of(&pipeline) == CheckState::Failed {
                jobs = self.0.list(&format!("/pipelines/{id}/jobs?scope=failed")).await?;
                jobs.retain(|job| job["allow_failure"] != true);
            }
            let failed = |job: &Value| Check {
                job: job["id"].as_u64(),
                ..check_of(text(&job["name"]), job, CheckState::Failed)
            };
            checks.extend(jobs.iter().map(failed));
            if jobs.is_empty() && children.iter().all(|(_, it)| state_of(it) != CheckState::Failed)
            {
                checks.push(check_of(&name, &pipeline, state_of(&pipeline)));
            }
            pending.extend(children);
        }
        Ok(checks)
    }

    async fn log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        self.0.text(&format!("/jobs/{job}/trace")).await
    }

    async fn merge(&self, pull: &Pull, how: Merge<'_>) -> Result<Merging> {
        if self.is_queued(pull).await? {
            return Ok(Merging::Queued);
        }
        match text(&pull.raw["detailed_merge_status"]) {
            "mergeable" | "" => {}
            "need_rebase" => return Ok(Merging::Behind),
            status => return Ok(Merging::NotYet(format!("its state is `{status}`"))),
        }
        // Whether it squashes, and with which message, is the project's own setting.
        let request = json!({"sha": how.head});
        let outcome = if self.0.get("").await?["merge_trains_enabled"] == true {
            let path = format!("/merge_trains/merge_requests/{}", pull.number);
            self.0.send(Method::POST, &path, request).await.map(|_| Merging::Queued)
        } else {
            let path = format!("/merge_requests/{}/merge", pull.number);
            self.0.send(Method::PUT, &path, request).await.map(|_| Merging::Done)
        };
        match outcome {
            Err(Error::Refused { status: 400 | 405 | 409 | 422, answer, .. }) => {
                Ok(Merging::NotYet(answer))
            }
            outcome => outcome,
        }
    }

    async fn is_queued(&self, pull: &Pull) -> Result<bool> {
        let car = self.0.find(&format!("/merge_trains/merge_requests/{}", pull.number)).await?;
        Ok(car["status"].is_string())
    }
}

fn pull_of(raw: Value) -> Result<Pull> {
    let commit = |key: &str| text(&raw[key]).parse().ok();
    let state = match text(&raw["state"]) {
        // A fast-forward makes no commit of its own.
        "merged" => PullState::Merged(
            ["merge_commit_sha", "squash_commit_sha", "sha"].into_iter().find_map(commit),
        ),
        "closed" => PullState::Closed,
        _ => PullState::Open,
    };
    let labels = raw["labels"].as_array().into_iter().flatten();
    Ok(Pull {
        number: PullNumber::deserialize(&raw["iid"])?,
        url: text(&raw["web_url"]).into(),
        title: text(&raw["title"]).into(),
        head: commit("sha"),
        has_conflicts: raw["has_conflicts"] == true,
        labels: labels.map(|label| text(label).into()).collect(),
        state,
        raw,
    })
}

fn state_of(pipeline: &Value) -> CheckState {
    match text(&pipeline["status"]) {
        "success" | "skipped" => CheckState::Passed,
        "failed" | "canceled" => CheckState::Failed,
        _ => CheckState::Pending,
    }
}

fn check_of(name: &str, about: &Value, state: CheckState) -> Check {
    let summary = paragraphs(&[&about["failure_reason"], &about["web_url"]]);
    Check {
        name: name.into(),
        state,
        summary,
        needs_person: about["status"] == "manual",
        job: None,
    }
}
