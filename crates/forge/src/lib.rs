//! Pull requests, checks and issues on a forge, behind the one trait [`Forge`].
//!
//! [`Gitea`] speaks HTTP with a token, and serves Forgejo too. [`GitHub`] and [`GitLab`] go through
//! `gh` and `glab`, so that px never holds the user's login.

mod api;
mod error;
mod forge;
mod gitea;
mod github;
mod github_checks;
mod github_style;
mod gitlab;
mod issue;
pub mod markdown;
mod model;
mod transport;
mod visible;

pub use error::{Error, Result};
pub use forge::Forge;
pub use gitea::Gitea;
pub use github::GitHub;
pub use gitlab::GitLab;
pub use issue::{Comment, CommentId, Discussion, Issue, IssueNumber, Labelling};
pub use model::{Check, CheckState, Merge, Merging, NewPull, Pull, PullNumber, PullState, Remark};
