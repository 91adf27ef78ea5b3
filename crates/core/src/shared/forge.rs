//! The forge of a repository's settings, and the git remote that points to it.

use std::path::Path;

use px_agents::store::{self, FileError, Lock};
use px_forge::{Forge, GitHub, GitLab, Gitea};
use px_git::{BranchName, CommitId, Remote, Repo};

use super::error::MissionError;
use super::settings::{Config, Provider};
use crate::{Context, Error, Result};

pub(crate) struct Connection {
    pub(crate) forge: Box<dyn Forge>,
    pub(crate) remote: Remote,
    repo: Repo,
}

impl Connection {
    /// The configured forge, if there is one. Nothing is sent yet.
    pub(crate) fn of(context: &Context, repo: &Repo, config: &Config) -> Result<Option<Self>> {
        let settings = &config.adapters.review;
        let name = || settings.repo.as_deref().ok_or_else(|| missing("adapters.review.repo"));
        let url = settings.base_url.as_deref();
        let env = &context.host.env;
        let mut remote = repo.remote(&settings.remote);
        let forge: Box<dyn Forge> = match settings.provider.unwrap_or_default() {
            Provider::None => return Ok(None),
            Provider::Github => Box::new(GitHub::new(env, url, name()?)?),
            Provider::Gitlab => Box::new(GitLab::new(env, url, name()?)?),
            Provider::Forgejo => {
                let url = url.ok_or_else(|| missing("adapters.review.baseUrl"))?;
                let token = forgejo_token(context)?;
                let token = token.ok_or_else(|| missing("FORGEJO_TOKEN or FORGEJO_TOKEN_FILE"))?;
                remote = remote.authorized(url, &format!("token {token}"));
                Box::new(Gitea::new(url, name()?, &token)?)
            }
        };
        if remote.url().is_none() {
            return Err(missing(&format!("the git remote `{}`", settings.remote)));
        }
        Ok(Some(Self { forge, remote, repo: repo.clone() }))
    }

    /// For what cannot be done without one.
    pub(crate) fn required(context: &Context, repo: &Repo, config: &Config) -> Result<Self> {
        Self::of(context, repo, config)?.ok_or_else(|| missing("adapters.review.provider"))
    }

    /// Fetches `branch`, and gives its tip there. Of two fetches at once, git fails one.
    pub(crate) fn fetch(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        let _turn = Lock::wait(&self.repo.common_dir().join("px/locks/fetch"))?;
        Ok(self.remote.fetch(branch)?)
    }
}

fn missing(what: &str) -> Error {
    MissionError::ForgeSettings(format!("{what} is not set")).into()
}

fn forgejo_token(context: &Context) -> Result<Option<String>> {
    let env = &context.host.env;
    if let Some(token) = env.text("FORGEJO_TOKEN") {
        return Ok(Some(token.to_owned()));
    }
    let Some(path) = env.get("FORGEJO_TOKEN_FILE").map(Path::new) else { return Ok(None) };
    let bytes = std::fs::read(context.cwd.join(path)).map_err(FileError::io(path))?;
    Ok(Some(store::decode(&bytes).trim().to_owned()))
}
