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
pub mod markdown;
mod model;
mod transport;

pub use error::{Error, Result};
pub use forge::Forge;
pub use gitea::Gitea;
pub use github::GitHub;
pub use gitlab::GitLab;
pub use model::{
    Check, CheckState, Issue, IssueNumber, Merge, Merging, NewPull, Pull, PullNumber, PullState,
    Remark,
};
