//! The first client for forges, as wrappers around [`px_forge`].
#![allow(deprecated, reason = "these are the deprecated items")]

use px_agents::Environment;
use px_git::BranchName;
use serde::{Deserialize, Serialize};

/// Why the forge could not be used.
#[deprecated(since = "0.1.1", note = "use `px_forge::Error`")]
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ForgeError {
    #[error("`{0}` is not a repository of the form owner/name")]
    InvalidRepository(String),
    #[error("cannot reach the forge: {0}")]
    Unreachable(String),
    #[error("the forge refused {request}: {answer}")]
    Refused { request: String, answer: String },
    #[error("cannot read the forge's answer: {0}")]
    Unreadable(#[from] serde_json::Error),
}

impl From<px_forge::Error> for ForgeError {
    fn from(error: px_forge::Error) -> Self {
        match error {
            px_forge::Error::InvalidRepository(name) => Self::InvalidRepository(name),
            px_forge::Error::Unreachable(why) => Self::Unreachable(why),
            px_forge::Error::Unreadable(error) => Self::Unreadable(error),
            px_forge::Error::Refused { request, status, answer } => {
                Self::Refused { request, answer: format!("{status} {answer}") }
            }
            other => Self::Unreachable(other.to_string()),
        }
    }
}

/// The number of a pull request.
#[deprecated(since = "0.1.1", note = "use `px_forge::PullNumber`")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PullNumber(px_forge::PullNumber);

/// A pull request.
#[deprecated(since = "0.1.1", note = "use `px_forge::Pull`")]
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Pull {
    /// Its number.
    pub number: PullNumber,
    /// Its page.
    #[serde(rename = "html_url")]
    pub url: String,
    merged_at: Option<String>,
}

impl Pull {
    fn of(pull: px_forge::Pull) -> Self {
        let merged_at = matches!(pull.state, px_forge::PullState::Merged(_)).then(String::new);
        Self { number: PullNumber(pull.number), url: pull.url, merged_at }
    }

    /// Whether someone merged it on the forge.
    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }
}

/// Something that a person said on a pull request.
#[deprecated(since = "0.1.1", note = "use `px_forge::Remark`")]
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

/// One repository on a forge.
#[deprecated(since = "0.1.1", note = "use `px_forge::Forge`")]
pub struct Forge(Box<dyn px_forge::Forge>);

impl Forge {
    /// `owner/name` on the Forgejo or Gitea server at `base_url`.
    pub fn forgejo(base_url: &str, repository: &str, token: &str) -> Result<Self, ForgeError> {
        Ok(Self(Box::new(px_forge::Gitea::new(base_url, repository, token)?)))
    }

    /// `owner/name` on GitHub, through `gh`.
    pub fn github(env: &Environment, repository: &str) -> Result<Self, ForgeError> {
        Ok(Self(Box::new(px_forge::GitHub::new(env, None, repository)?)))
    }

    /// Succeeds if the repository exists and the credentials can see it.
    pub async fn probe(&self) -> Result<(), ForgeError> {
        Ok(self.0.probe().await?)
    }

    /// The open pull request from `head`, made if there is none.
    pub async fn ensure_pull(
        &self,
        head: &BranchName,
        base: &BranchName,
        title: &str,
        body: &str,
    ) -> Result<Pull, ForgeError> {
        // One that is open keeps its description.
        Ok(Pull::of(match self.0.find_pull(head).await {
            Ok(Some(pull)) => pull,
            _ => self.0.ensure_pull(px_forge::NewPull { head, base, title, body }).await?,
        }))
    }

    /// A pull request as it is now.
    pub async fn pull(&self, number: PullNumber) -> Result<Pull, ForgeError> {
        Ok(Pull::of(self.0.pull(number.0).await?))
    }

    /// Adds a comment, which [`Self::remarks`] will know for px's own.
    pub async fn comment(&self, number: PullNumber, text: &str) -> Result<(), ForgeError> {
        Ok(self.0.comment(number.0, text).await?)
    }

    /// Closes a pull request.
    pub async fn close(&self, number: PullNumber) -> Result<(), ForgeError> {
        Ok(self.0.close(number.0).await?)
    }

    /// People's comments, comments on lines, and requests for changes.
    pub async fn remarks(&self, number: PullNumber) -> Result<Vec<Remark>, ForgeError> {
        let remarks = self.0.remarks(number.0).await?.into_iter();
        let own = |it: px_forge::Remark| Remark {
            id: it.id,
            text: it.text,
            requests_changes: it.requests_changes,
        };
        Ok(remarks.map(own).collect())
    }
}
