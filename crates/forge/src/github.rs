//! GitHub and GitHub Enterprise, through `gh`.

use async_trait::async_trait;
use px_agents::Environment;
use px_git::BranchName;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{encoded, paragraphs, text};
use crate::github_style::{Repository, merge_method, squash_message};
use crate::transport::{Transport, server};
use crate::{
    Check, CheckState, Error, Forge, Issue, IssueNumber, Merge, Merging, NewPull, Pull, PullNumber,
    Remark, Result,
};

const QUEUE: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { isMergeQueueEnabled isInMergeQueue } } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) { \
    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } } }";

/// A repository on GitHub.
pub struct GitHub {
    repository: Repository,
    graphql: String,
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
        Ok(Self { repository, graphql })
    }

    /// Only GraphQL knows of the merge queue.
    async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let request = json!({"query": query, "variables": variables});
        self.repository.api.send_to(Method::POST, &self.graphql, request).await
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
        self.repository.issue(number).await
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
        let mut writers = Vec::new();
        for (login, post) in posts.by_author() {
            // That says less: a member may only be able to read.
            let belongs =
                matches!(text(&post["author_association"]), "OWNER" | "MEMBER" | "COLLABORATOR");
            writers.extend(
                self.repository.may_write(login).await?.unwrap_or(belongs).then_some(login),
            );
        }
        Ok(posts.remarks(&writers))
    }

    async fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let Some(head) = pull.head else { return Ok(Vec::new()) };
        let runs = self
            .repository
            .api
            .list_in(&format!("/commits/{head}/check-runs"), "/check_runs")
            .await?;
        let mut checks: Vec<_> = runs.iter().map(check_of).collect();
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
            _ => {}
        }

        let api = &self.repository.api;
        let keys = ["allow_squash_merge", "allow_rebase_merge", "allow_merge_commit"];
        let method = merge_method(&api.get("").await?, keys, how.message.is_some());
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

fn check_of(run: &Value) -> Check {
    let state = match text(&run["conclusion"]) {
        "success" | "neutral" | "skipped" => CheckState::Passed,
        "failure" | "timed_out" | "cancelled" | "startup_failure" => CheckState::Failed,
        _ => CheckState::Pending,
    };
    let output = &run["output"];
    Check {
        name: text(&run["name"]).into(),
        state,
        summary: paragraphs(&[
            &output["title"],
            &output["summary"],
            &output["text"],
            &run["html_url"],
        ]),
        // A job of GitHub Actions has the id of its check.
        job: run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
    }
}
