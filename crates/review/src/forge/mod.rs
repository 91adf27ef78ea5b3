//! A forge as a viewer: one pull request for each change, and what people say on it.
//!
//! Forgejo and GitHub agree on the few endpoints that px needs, so one client serves both over
//! two transports: HTTP with a token, and the `gh` program with the operator's own login.

mod error;
mod transport;

use px_agents::Environment;
use px_git::BranchName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::error::ForgeError;
use self::transport::{Method, Transport};

/// Marks px's own comments, which may be posted from a person's account.
const OWN_MARK: &str = "<!-- px -->";
const PAGE_SIZE: usize = 50;
/// A server that ignores paging would otherwise be read for ever.
const MAX_PAGES: usize = 200;
const PUSH_WAITS: u32 = 20;
const PUSH_WAIT: std::time::Duration = std::time::Duration::from_millis(500);

/// The number of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PullNumber(u64);

/// A pull request.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Pull {
    /// Its number.
    pub number: PullNumber,
    /// Its page.
    #[serde(rename = "html_url")]
    pub url: String,
    merged_at: Option<String>,
    head: Side,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    #[serde(default)]
    repo: Value,
}

impl Pull {
    /// Whether someone merged it on the forge.
    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }
}

/// Something that a person said on a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// Tells it from every other remark on that pull request.
    pub id: String,
    /// Who said what, and about which file.
    pub text: String,
    /// Whether it is a formal request for changes.
    pub requests_changes: bool,
}

/// A comment or a review, in either forge's form.
#[derive(Deserialize)]
struct Post {
    id: u64,
    body: Option<String>,
    #[serde(default)]
    user: Value,
    state: Option<String>,
    path: Option<String>,
    author_association: Option<String>,
    #[serde(default)]
    dismissed: bool,
    #[serde(default)]
    comments_count: u64,
}

impl Post {
    fn remark(&self, kind: &str) -> Option<Remark> {
        let body = self.body.as_deref().unwrap_or_default().trim();
        let state = self.state.as_deref();
        let requests_changes = matches!(state, Some("REQUEST_CHANGES" | "CHANGES_REQUESTED"));
        // Anyone can comment on a public GitHub repository, and must not steer its agents.
        let role = self.author_association.as_deref();
        let trusted = matches!(role, None | Some("OWNER" | "MEMBER" | "COLLABORATOR"));
        let counts =
            !self.dismissed && !matches!(state, Some("APPROVED" | "PENDING" | "DISMISSED"));
        let says_something = requests_changes || !(body.is_empty() || body.starts_with(OWN_MARK));
        let author = self.user["login"].as_str().unwrap_or("someone");
        let place = self.path.as_ref().map(|path| format!(" on {path}")).unwrap_or_default();
        (trusted && counts && says_something).then(|| Remark {
            id: format!("{kind}-{}", self.id),
            text: format!(
                "{author}{place}: {}",
                if body.is_empty() { "changes requested" } else { body }
            ),
            requests_changes,
        })
    }
}

/// One repository on a forge.
pub struct Forge {
    transport: Transport,
    repository: String,
}

impl Forge {
    /// `owner/name` on the Forgejo or Gitea server at `base_url`.
    pub fn forgejo(base_url: &str, repository: &str, token: &str) -> Result<Self, ForgeError> {
        Self::new(Transport::http(base_url, token)?, repository)
    }

    /// `owner/name` on GitHub, through `gh`.
    pub fn github(env: &Environment, repository: &str) -> Result<Self, ForgeError> {
        Self::new(Transport::gh(env)?, repository)
    }

    fn new(transport: Transport, repository: &str) -> Result<Self, ForgeError> {
        let plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match repository.split_once('/') {
            Some((owner, name)) if plain(owner) && plain(name) => {
                Ok(Self { transport, repository: repository.to_owned() })
            }
            _ => Err(ForgeError::InvalidRepository(repository.to_owned())),
        }
    }

    /// Succeeds if the repository exists and the credentials can see it.
    pub async fn probe(&self) -> Result<(), ForgeError> {
        self.call::<Value>(Method::Get, "", None).await.map(drop)
    }

    /// The open pull request from `head`, made if there is none.
    pub async fn ensure_pull(
        &self,
        head: &BranchName,
        base: &BranchName,
        title: &str,
        body: &str,
    ) -> Result<Pull, ForgeError> {
        // Forgejo takes a push in through a queue, and until then knows nothing of its branches.
        for _ in 0..PUSH_WAITS {
            match self.find_or_open(head, base, title, body).await {
                Err(ForgeError::Refused { answer, .. }) if answer.starts_with("404") => {}
                outcome => return outcome,
            }
            tokio::time::sleep(PUSH_WAIT).await;
        }
        self.find_or_open(head, base, title, body).await
    }

    async fn find_or_open(
        &self,
        head: &BranchName,
        base: &BranchName,
        title: &str,
        body: &str,
    ) -> Result<Pull, ForgeError> {
        let is_ours = |pull: &Pull| {
            let from = pull.head.repo["full_name"].as_str();
            pull.head.branch == head.as_str()
                && from.is_some_and(|from| from.eq_ignore_ascii_case(&self.repository))
        };
        if let Some(pull) = self.list::<Pull>("/pulls?state=open&").await?.into_iter().find(is_ours)
        {
            return Ok(pull);
        }
        let new = json!({"head": head, "base": base, "title": title, "body": body});
        self.call(Method::Post, "/pulls", Some(new)).await
    }

    /// A pull request as it is now.
    pub async fn pull(&self, number: PullNumber) -> Result<Pull, ForgeError> {
        self.call(Method::Get, &format!("/pulls/{}", number.0), None).await
    }

    /// Adds a comment, which [`Self::remarks`] will know for px's own.
    pub async fn comment(&self, number: PullNumber, text: &str) -> Result<(), ForgeError> {
        let body = json!({"body": format!("{OWN_MARK}\n{text}")});
        let path = format!("/issues/{}/comments", number.0);
        self.call::<Value>(Method::Post, &path, Some(body)).await.map(drop)
    }

    /// Closes a pull request.
    pub async fn close(&self, number: PullNumber) -> Result<(), ForgeError> {
        let path = format!("/pulls/{}", number.0);
        let body = json!({"state": "closed"});
        self.call::<Value>(Method::Patch, &path, Some(body)).await.map(drop)
    }

    /// People's comments, comments on lines, and requests for changes.
    pub async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>, ForgeError> {
        let number = number.0;
        let comments: Vec<Post> = self.list(&format!("/issues/{number}/comments?")).await?;
        let reviews: Vec<Post> = self.list(&format!("/pulls/{number}/reviews?")).await?;
        let mut on_lines: Vec<Post> = Vec::new();
        if matches!(self.transport, Transport::Gh { .. }) {
            on_lines = self.list(&format!("/pulls/{number}/comments?")).await?;
        }
        let submitted = |review: &&Post| review.state.as_deref() != Some("PENDING");
        for review in reviews.iter().filter(submitted).filter(|review| review.comments_count > 0) {
            on_lines.extend(
                self.list(&format!("/pulls/{number}/reviews/{}/comments?", review.id)).await?,
            );
        }
        let kinds = [("comment", comments), ("review", reviews), ("line", on_lines)];
        Ok(kinds
            .iter()
            .flat_map(|(kind, posts)| posts.iter().filter_map(|p| p.remark(kind)))
            .collect())
    }

    /// Reads pages until one brings nothing new. A short page proves nothing, because servers cap
    /// the size, and some of Forgejo's lists give everything on every page.
    async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ForgeError> {
        let mut items: Vec<Value> = Vec::new();
        for page in 1..=MAX_PAGES {
            let path = format!("{path}page={page}&limit={PAGE_SIZE}&per_page={PAGE_SIZE}");
            let mut page: Vec<Value> = self.call(Method::Get, &path, None).await?;
            page.retain(|item| !items.iter().any(|seen| seen["id"] == item["id"]));
            if page.is_empty() {
                break;
            }
            items.append(&mut page);
        }
        Ok(serde_json::from_value(items.into())?)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, ForgeError> {
        let path = format!("repos/{}{path}", self.repository);
        Ok(serde_json::from_slice(&self.transport.send(method, &path, body).await?)?)
    }
}
