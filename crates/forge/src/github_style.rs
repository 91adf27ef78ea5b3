//! The part of GitHub's API that Gitea and Forgejo have too.

use px_git::BranchName;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Api, encoded, ensure_plain, paragraphs, text};
use crate::model::own_comment;
use crate::transport::Transport;
use crate::{
    Check, CheckState, CommentId, Error, Issue, IssueNumber, NewPull, Pull, PullNumber, PullState,
    Remark, Result, markdown,
};

pub(crate) struct Repository {
    pub(crate) api: Api,
    pub(crate) name: String,
}

/// All that has been said on a pull request, by anyone.
pub(crate) struct Posts {
    pub(crate) comments: Vec<Value>,
    pub(crate) reviews: Vec<Value>,
    pub(crate) on_lines: Vec<Value>,
}

impl Repository {
    /// `api` is empty, or ends in a slash.
    pub(crate) fn new(transport: Transport, api: &str, name: &str) -> Result<Self> {
        ensure_plain(name, 0)?;
        Ok(Self { api: Api::new(transport, format!("{api}repos/{name}")), name: name.into() })
    }

    pub(crate) async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        let branch = encoded(branch.as_str()).replace("%2F", "/");
        Ok(self.api.find(&format!("/branches/{branch}")).await?["protected"] == true)
    }

    pub(crate) async fn raw_issue(&self, number: IssueNumber) -> Result<Value> {
        let issue = self.api.get(&format!("/issues/{number}")).await?;
        if issue["pull_request"].is_null() { Ok(issue) } else { Err(Error::NoIssue(number.0)) }
    }

    /// Gitea ignores a label that the repository lacks, and GitHub lists pull requests too.
    pub(crate) async fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let path = format!("/issues?state=open&type=issues&labels={}", encoded(label));
        let listed = self.api.list(&path).await?;
        let issues = listed.iter().filter(|raw| raw["pull_request"].is_null()).map(Issue::of);
        let mut issues = issues.collect::<Result<Vec<_>>>()?;
        issues.retain(|issue| issue.has_label(label));
        Ok(issues)
    }

    pub(crate) async fn write_comment(
        &self,
        number: IssueNumber,
        existing: Option<CommentId>,
        text: &str,
    ) -> Result<CommentId> {
        let (method, path) = match existing {
            Some(CommentId(id)) => (Method::PATCH, format!("/issues/comments/{id}")),
            None => (Method::POST, format!("/issues/{number}/comments")),
        };
        let written = self.api.send(method, &path, own_comment(text)).await?;
        Ok(CommentId::deserialize(&written["id"])?)
    }

    pub(crate) async fn delete_comment(&self, CommentId(id): CommentId) -> Result<()> {
        self.api.delete(&format!("/issues/comments/{id}")).await
    }

    pub(crate) async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.api.list("/pulls?state=open").await?.into_iter().map(pull_of).collect()
    }

    /// `query` narrows the list, on a forge that can.
    pub(crate) async fn find_pull(&self, head: &BranchName, query: &str) -> Result<Option<Pull>> {
        let is_ours = |pull: &Value| {
            pull["head"]["ref"] == head.as_str()
                && text(&pull["head"]["repo"]["full_name"]).eq_ignore_ascii_case(&self.name)
        };
        let open = self.api.list(&format!("/pulls?state=open{query}")).await?;
        open.into_iter().find(is_ours).map(pull_of).transpose()
    }

    pub(crate) async fn open_pull(&self, new: NewPull<'_>) -> Result<Pull> {
        let NewPull { head, base, title, body } = new;
        let new = json!({"head": head, "base": base, "title": title, "body": markdown::fit(body)});
        pull_of(self.api.send(Method::POST, "/pulls", new).await?)
    }

    pub(crate) async fn describe_pull(
        &self,
        number: PullNumber,
        title: &str,
        body: &str,
    ) -> Result<()> {
        let new = json!({"title": title, "body": markdown::fit(body)});
        self.api.send(Method::PATCH, &format!("/pulls/{number}"), new).await.map(drop)
    }

    pub(crate) async fn pull(&self, number: PullNumber) -> Result<Pull> {
        pull_of(self.api.get(&format!("/pulls/{number}")).await?)
    }

    pub(crate) async fn messages(&self, number: PullNumber) -> Result<Vec<String>> {
        let commits = self.api.list(&format!("/pulls/{number}/commits")).await?;
        Ok(commits.iter().map(|it| text(&it["commit"]["message"]).to_owned()).collect())
    }

    pub(crate) async fn comment(&self, number: PullNumber, text: &str) -> Result<()> {
        let path = format!("/issues/{number}/comments");
        self.api.send(Method::POST, &path, own_comment(text)).await.map(drop)
    }

    pub(crate) async fn close(&self, number: PullNumber) -> Result<()> {
        let body = json!({"state": "closed"});
        self.api.send(Method::PATCH, &format!("/pulls/{number}"), body).await.map(drop)
    }

    /// The comments and the reviews. Each forge has its own way to those on lines.
    pub(crate) async fn posts(&self, number: PullNumber) -> Result<Posts> {
        let comments = self.api.list(&format!("/issues/{number}/comments")).await?;
        let mut reviews = self.api.list(&format!("/pulls/{number}/reviews")).await?;
        reviews.retain(|review| review["state"] != "PENDING");
        Ok(Posts { comments, reviews, on_lines: Vec::new() })
    }

    /// Whether `login` may write, if the forge tells this user.
    pub(crate) async fn may_write(&self, login: &str) -> Result<Option<bool>> {
        let answer =
            self.api.find(&format!("/collaborators/{}/permission", encoded(login))).await?;
        Ok(answer["permission"].as_str().map(|it| ["write", "admin", "owner"].contains(&it)))
    }

    /// The latest status in each context.
    pub(crate) async fn statuses(&self, pull: &Pull) -> Result<Vec<Check>> {
        let Some(head) = pull.head else { return Ok(Vec::new()) };
        let mut all = self.api.list(&format!("/commits/{head}/statuses")).await?;
        all.sort_by_key(|status| std::cmp::Reverse(status["id"].as_u64()));
        let mut checks: Vec<Check> = Vec::new();
        for status in all {
            let state = match text(status.get("state").unwrap_or(&status["status"])) {
                "success" | "warning" | "skipped" => CheckState::Passed,
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Pending,
            };
            let name = text(&status["context"]).to_owned();
            if checks.iter().all(|newer| newer.name != name) {
                let summary = paragraphs(&[&status["description"], &status["target_url"]]);
                checks.push(Check { name, state, summary, needs_person: false, job: None });
            }
        }
        Ok(checks)
    }
}

impl Posts {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Value> {
        self.comments.iter().chain(&self.reviews).chain(&self.on_lines)
    }

    /// Anyone can comment on a public repository, and only `writers` may steer its agents.
    pub(crate) fn remarks(&self, writers: &[&str]) -> Vec<Remark> {
        let asks =
            |post: &Value| matches!(text(&post["state"]), "REQUEST_CHANGES" | "CHANGES_REQUESTED");
        let is_verdict =
            |post: &Value| asks(post) || matches!(text(&post["state"]), "APPROVED" | "DISMISSED");
        let stands = |review: &Value| {
            let verdicts =
                self.reviews.iter().filter(|it| author(it) == author(review) && is_verdict(it));
            // A review has its id from when it was begun.
            let latest = verdicts.max_by_key(|it| (text(&it["submitted_at"]), it["id"].as_u64()));
            asks(review) && review["dismissed"] != true && latest == Some(review)
        };
        let kinds =
            [("comment", &self.comments), ("review", &self.reviews), ("line", &self.on_lines)];
        let posts =
            kinds.into_iter().flat_map(|(kind, posts)| posts.iter().map(move |it| (kind, it)));
        let counts =
            |post: &Value| writers.contains(&author(post)) && (!is_verdict(post) || stands(post));
        let remark = |(kind, post): (&str, &Value)| {
            let id = format!("{kind}-{}", post["id"]);
            Remark::of(id, author(post), post["path"].as_str(), text(&post["body"]), asks(post))
        };
        posts.filter(|(_, post)| counts(post)).filter_map(remark).collect()
    }
}

pub(crate) fn author(post: &Value) -> &str {
    post["user"]["login"].as_str().unwrap_or("someone")
}

fn pull_of(raw: Value) -> Result<Pull> {
    let state = match () {
        () if !raw["merged_at"].is_null() => {
            PullState::Merged(text(&raw["merge_commit_sha"]).parse().ok())
        }
        () if raw["state"] == "closed" => PullState::Closed,
        () => PullState::Open,
    };
    let labels = raw["labels"].as_array().into_iter().flatten();
    Ok(Pull {
        number: PullNumber::deserialize(&raw["number"])?,
        url: text(&raw["html_url"]).into(),
        title: text(&raw["title"]).into(),
        head: text(&raw["head"]["sha"]).parse().ok(),
        has_conflicts: raw["mergeable"] == false,
        labels: labels.map(|label| text(&label["name"]).into()).collect(),
        state,
        raw,
    })
}

/// The first way of merging that `repository` does not forbid. `keys` say whether it allows a squash,
/// a rebase and a merge commit.
pub(crate) fn merge_method(
    repository: &Value,
    keys: [&str; 3],
    wants_squash: bool,
) -> &'static str {
    let mut methods: Vec<_> = ["squash", "rebase", "merge"].into_iter().zip(keys).collect();
    methods.rotate_left(usize::from(!wants_squash));
    methods.into_iter().find(|(_, key)| repository[key] != false).map_or("merge", |(name, _)| name)
}

/// The subject of a squash, with the number that people expect there, and its body.
pub(crate) fn squash_message(message: &str, number: PullNumber) -> (String, &str) {
    let (subject, body) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
    (format!("{subject} (#{number})"), body.trim())
}
