//! GitHub and GitHub Enterprise, through `gh`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use jiff::Timestamp;
use px_agents::Environment;
use px_git::BranchName;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{encoded, text, time};
use crate::github_checks::{self, Sight};
use crate::github_style::{Repository, author, merge_method, squash_message};
use crate::issue::is_label;
use crate::transport::{Transport, server};
use crate::{
    Check, Comment, CommentId, Discussion, Error, Forge, Issue, IssueNumber, Labelling, Merge,
    Merging, NewPull, Pull, PullNumber, Remark, Result,
};

const QUEUE: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { isMergeQueueEnabled isInMergeQueue } } }";
const LAST_EDIT: &str =
    "query($id: ID!) { node(id: $id) { ... on Issue { lastEditedAt editor { login } } } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) { \
    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } } }";

/// The ways of merging, as rulesets name them.
const METHODS: [&str; 3] = ["squash", "rebase", "merge"];

/// A repository on GitHub.
pub struct GitHub {
    repository: Repository,
    graphql: String,
    /// Whether the token has been refused the checks of other apps than Actions.
    misses_checks: AtomicBool,
}

impl GitHub {
    /// `owner/name` on the server at `base_url`, or else on the one that `gh` takes by default.
    pub fn new(env: &Environment, base_url: Option<&str>, repository: &str) -> Result<Self> {
        let mut env = env.clone();
        let mut api = String::new();
        let mut graphql = "graphql".to_owned();
        if let Some((url, host)) = base_url.map(server).transpose()? {
            env = env.with("GH_HOST", host);
            // From a host alone, `gh` makes an address with TLS.
            if url.starts_with("http:") {
                api = format!("{url}/api/v3/");
                graphql = format!("{url}/api/graphql");
            }
        }
        let repository = Repository::new(Transport::program("gh", env)?, &api, repository)?;
        Ok(Self { repository, graphql, misses_checks: AtomicBool::new(false) })
    }

    /// Those of the authors of `posts` who have write access.
    async fn writers<'a>(&self, posts: impl Iterator<Item = &'a Value>) -> Result<Vec<&'a str>> {
        let by_author: HashMap<_, _> = posts.map(|post| (author(post), post)).collect();
        let mut writers = Vec::new();
        for (login, post) in by_author {
            // That says less: a member may only be able to read.
            let belongs =
                matches!(text(&post["author_association"]), "OWNER" | "MEMBER" | "COLLABORATOR");
            writers.extend(
                self.repository.may_write(login).await?.unwrap_or(belongs).then_some(login),
            );
        }
        Ok(writers)
    }

    /// Only GraphQL knows of the merge queue, and of edits.
    async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let request = json!({"query": query, "variables": variables});
        self.repository.api.send_to(Method::POST, &self.graphql, request).await
    }

    /// For each of [`METHODS`], whether the repository and every ruleset of the base allow it.
    async fn allowed_methods(&self, pull: &Pull) -> Result<Value> {
        let api = &self.repository.api;
        let settings = api.get("").await?;
        let base = encoded(text(&pull.raw["base"]["ref"])).replace("%2F", "/");
        let rules =
            api.find_list(&format!("/rules/branches/{base}"), "").await?.unwrap_or_default();
        let allows = |rule: &Value, method: &str| {
            let listed = rule["parameters"]["allowed_merge_methods"].as_array();
            listed.is_none_or(|listed| listed.iter().any(|it| it == method))
                && !(rule["type"] == "required_linear_history" && method == "merge")
        };
        let keys = ["allow_squash_merge", "allow_rebase_merge", "allow_merge_commit"];
        let allowed = METHODS.into_iter().zip(keys).map(|(method, key)| {
            (method, settings[key] != false && rules.iter().all(|rule| allows(rule, method)))
        });
        Ok(allowed.collect())
    }

    /// A server too old to have a queue answers with an error, and so with nothing here.
    async fn queue_of(&self, pull: &Pull) -> Result<Value> {
        let answer = self.ask(QUEUE, json!({"id": pull.raw["node_id"]})).await?;
        if answer["errors"][0]["type"] == "RATE_LIMITED" {
            return Err(Error::RateLimited);
        }
        Ok(answer["data"]["node"].clone())
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn probe(&self) -> Result<()> {
        self.repository.api.get("").await.map(drop)
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        self.repository.is_protected(branch).await
    }

    async fn issue(&self, number: IssueNumber) -> Result<Issue> {
        Issue::of(&self.repository.raw_issue(number).await?)
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        self.repository.labelled(label).await
    }

    async fn discussion(&self, number: IssueNumber, label: &str) -> Result<Discussion> {
        let api = &self.repository.api;
        // The text is read first, so that no edit can come after the look for one.
        let raw = self.repository.raw_issue(number).await?;
        let mut events = api.list(&format!("/issues/{number}/events")).await?;
        events.sort_by_key(|event| event["id"].as_u64());
        let is_added =
            |it: &Value| it["event"] == "labeled" && is_label(text(&it["label"]["name"]), label);
        let mut labelling = None;
        if let Some((added, later)) =
            events.iter().rposition(is_added).and_then(|index| events[index..].split_first())
        {
            let at = Timestamp::deserialize(&added["created_at"])?;
            let by = text(&added["actor"]["login"]);
            let renamings = later.iter().filter(|event| event["event"] == "renamed");
            let mut editors: Vec<_> = renamings.map(|it| text(&it["actor"]["login"])).collect();
            let edit = self.ask(LAST_EDIT, json!({"id": raw["node_id"]})).await?;
            let edit = edit["data"].get("node").filter(|node| node.is_object());
            let edit =
                edit.ok_or(Error::Unreachable("it does not say who edited an issue".into()))?;
            if time(&edit["lastEditedAt"]) >= Some(at) {
                editors.push(text(&edit["editor"]["login"]));
            }
            let mut was_edited_since = false;
            for editor in editors {
                was_edited_since |= self.repository.may_write(editor).await? != Some(true);
            }
            labelling = Some(Labelling {
                id: u64::deserialize(&added["id"])?,
                by: by.into(),
                at,
                is_by_writer: self.repository.may_write(by).await? == Some(true),
                was_edited_since,
            });
        }

        let posts = api.list(&format!("/issues/{number}/comments")).await?;
        let writers = self.writers(posts.iter()).await?;
        let mut comments = Vec::new();
        for post in &posts {
            let comment = Comment::of(post, author(post))?;
            // px may post as an app, which is no collaborator.
            let is_own = comment.is_from_px && post["user"]["type"] == "Bot";
            comments.extend((is_own || writers.contains(&author(post))).then_some(comment));
        }
        Ok(Discussion { issue: Issue::of(&raw)?, labelling, comments })
    }

    async fn write_comment(
        &self,
        number: IssueNumber,
        existing: Option<CommentId>,
        text: &str,
    ) -> Result<CommentId> {
        self.repository.write_comment(number, existing, text).await
    }

    async fn delete_comment(&self, _: IssueNumber, comment: CommentId) -> Result<()> {
        self.repository.delete_comment(comment).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.repository.open_pulls().await
    }

    async fn open_pull(&self, new: NewPull<'_>) -> Result<Pull> {
        self.repository.open_pull(new).await
    }

    async fn describe_pull(&self, number: PullNumber, title: &str, body: &str) -> Result<()> {
        self.repository.describe_pull(number, title, body).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        self.repository.pull(number).await
    }

    async fn messages(&self, number: PullNumber) -> Result<Vec<String>> {
        self.repository.messages(number).await
    }

    async fn comment(&self, number: PullNumber, text: &str) -> Result<()> {
        self.repository.comment(number, text).await
    }

    async fn close(&self, number: PullNumber) -> Result<()> {
        self.repository.close(number).await
    }

    async fn find_pull(&self, head: &BranchName) -> Result<Option<Pull>> {
        let owner = self.repository.name.split('/').next().unwrap_or_default();
        self.repository
            .find_pull(head, &format!("&head={}", encoded(&format!("{owner}:{head}"))))
            .await
    }

    async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>> {
        let mut posts = self.repository.posts(number).await?;
        posts.on_lines = self.repository.api.list(&format!("/pulls/{number}/comments")).await?;
        Ok(posts.remarks(&self.writers(posts.all()).await?))
    }

    async fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let Some(head) = pull.head else { return Ok(Vec::new()) };
        let (mut checks, sight) = github_checks::of(&self.repository.api, head).await?;
        self.misses_checks.store(sight == Sight::ActionsOnly, Ordering::Relaxed);
        checks.extend(self.repository.statuses(pull).await?);
        Ok(checks)
    }

    async fn log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        self.repository.api.text(&format!("/actions/jobs/{job}/logs")).await
    }

    async fn merge(&self, pull: &Pull, how: Merge<'_>) -> Result<Merging> {
        let queue = self.queue_of(pull).await?;
        if queue["isInMergeQueue"] == true {
            return Ok(Merging::Queued);
        }
        if queue["isMergeQueueEnabled"] == true {
            let answer =
                self.ask(ENQUEUE, json!({"id": pull.raw["node_id"], "head": how.head})).await?;
            let refusal = answer["errors"][0]["message"].as_str();
            return Ok(refusal.map_or(Merging::Queued, |why| Merging::NotYet(why.into())));
        }
        // The request itself would let an administrator pass the branch's rules over.
        match text(&pull.raw["mergeable_state"]) {
            "behind" => return Ok(Merging::Behind),
            state @ ("blocked" | "dirty" | "draft" | "unknown") => {
                return Ok(Merging::NotYet(format!("its state is `{state}`")));
            }
            "unstable" if self.misses_checks.load(Ordering::Relaxed) => {
                return Ok(Merging::NotYet(
                    "a check that the token cannot read has not passed".into(),
                ));
            }
            _ => {}
        }

        let api = &self.repository.api;
        let method =
            merge_method(&self.allowed_methods(pull).await?, METHODS, how.message.is_some());
        let mut request = json!({"merge_method": method, "sha": how.head});
        if let Some(message) = how.message.filter(|_| method == "squash") {
            let (subject, body) = squash_message(message, pull.number);
            request["commit_title"] = subject.into();
            request["commit_message"] = body.into();
        }
        match api.send(Method::PUT, &format!("/pulls/{}/merge", pull.number), request).await {
            Ok(_) => Ok(Merging::Done),
            Err(Error::Refused { status: 405 | 409, answer, .. }) => Ok(Merging::NotYet(answer)),
            Err(error) => Err(error),
        }
    }

    async fn is_queued(&self, pull: &Pull) -> Result<bool> {
        Ok(self.queue_of(pull).await?["isInMergeQueue"] == true)
    }
}
