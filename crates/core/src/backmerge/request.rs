//! A backmerge to several targets, with what only the forge knows.

use std::collections::HashMap;
use std::sync::Arc;

use px_forge::{Pull, PullNumber};
use px_git::{CommitId, Repo};

use super::{BackmergeError, Config, Options, Target, labels, pulls, target_name};
use crate::shared::forge::Connection;
use crate::shared::settings::{self, Place, UserSide};
use crate::{Context, Result};

/// What one command asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// For every target. Its pull requests may also be ones that only the forge can find.
    pub options: Options,
    /// With none here, in the options or in the config, the pull requests' labels name them.
    pub targets: Vec<String>,
    /// Only the merged pull requests that have one of these labels.
    pub labels: Vec<String>,
    /// Open or update a pull request for each target.
    pub opens_pulls: bool,
}

/// The repository and its forge, which is asked about each pull request once.
struct Lookup<'a> {
    context: &'a Context,
    repo: Repo,
    source_ref: String,
    source: CommitId,
    pulls: HashMap<u64, Pull>,
    connection: Option<Arc<Connection>>,
}

impl Request {
    /// Each target with what it is to get. Apart from a fetch, this changes nothing.
    pub async fn targets(self, context: &Context) -> Result<Vec<Target>> {
        let Self { mut options, mut targets, labels, opens_pulls } = self;
        targets.extend(options.target_ref.take());
        options.target_ref = targets.first().cloned();
        if targets.len() <= 1
            && options.pull_requests.is_empty()
            && labels.is_empty()
            && !opens_pulls
        {
            return Ok(vec![Target::new(options, None)]);
        }
        let repo = context.repo()?;
        if std::mem::take(&mut options.fetch) {
            repo.fetch_all()?;
        }
        let config = Config::load(context, &repo, &options)?;
        if targets.is_empty() {
            targets.extend(config.target_ref.clone());
        }
        let source_ref = options.source_ref.clone().or_else(|| config.source_ref.clone());
        let source_ref = source_ref.ok_or(BackmergeError::MissingRef("source"))?;
        let source = repo.resolve_branch(source_ref.trim())?;
        let mut lookup =
            Lookup { context, repo, source_ref, source, pulls: HashMap::new(), connection: None };
        let connection = if opens_pulls { Some(lookup.connect()?) } else { None };

        let numbers = std::mem::take(&mut options.pull_requests);
        let mut wanted: Vec<(String, Vec<u64>)> = Vec::new();
        let mut want =
            |target: String, numbers: &[u64]| match wanted.iter_mut().find(|it| it.0 == target) {
                Some((_, known)) => known.extend(numbers),
                None => wanted.push((target, numbers.to_vec())),
            };
        if targets.is_empty() && !numbers.is_empty() && lookup.has_forge()? {
            for &number in &numbers {
                let pull = lookup.pull(number).await?;
                labels::targets(&lookup.repo, &config, &pull)?
                    .into_iter()
                    .for_each(|it| want(it, &[number]));
            }
        }
        targets.into_iter().for_each(|target| want(target.trim().into(), &numbers));
        if wanted.is_empty() {
            return Err(BackmergeError::MissingRef("target").into());
        }
        ensure_apart(
            &lookup.repo,
            &wanted,
            options.work_branch.as_ref().or(config.work_branch.as_ref()),
        )?;

        let mut all = Vec::new();
        for (target, numbers) in wanted {
            let mut options = Options { target_ref: Some(target.clone()), ..options.clone() };
            for number in numbers {
                match pulls::in_history(&lookup.repo, source, number)? {
                    Some(_) => options.pull_requests.push(number),
                    None => options.commits.extend(lookup.rebased(number).await?),
                }
            }
            if !labels.is_empty() {
                options.commits.extend(lookup.labelled(&target, &labels).await?);
                if !options.names_commits() {
                    context.note(format!("{target} lacks no pull request with such a label"));
                    continue;
                }
            }
            all.push(Target::new(options, connection.clone()));
        }
        Ok(all)
    }
}

fn ensure_apart(
    repo: &Repo,
    wanted: &[(String, Vec<u64>)],
    work_branch: Option<&String>,
) -> Result<()> {
    let mut seen = HashMap::new();
    for (target, _) in wanted {
        let short = target_name::short(repo, target)?;
        let name =
            work_branch.map_or_else(|| short.clone(), |name| name.replace("{target}", &short));
        if let Some(other) = seen.insert(name, target) {
            return Err(BackmergeError::SharedWorkBranch(other.clone(), target.clone()).into());
        }
    }
    Ok(())
}

impl Lookup<'_> {
    fn settings(&self) -> Result<settings::Config> {
        let own = self.repo.opened_checkout().map(|it| Place::Folder(it.path().to_owned()));
        let source = Place::Tree(self.repo.tree_of(self.source)?, self.source_ref.clone());
        settings::Config::load(&UserSide::new(self.context, &self.repo, [own, Some(source)]))
    }

    fn has_forge(&self) -> Result<bool> {
        Ok(self.connection.is_some()
            || Connection::of(self.context, &self.repo, &self.settings()?)?.is_some())
    }

    fn connect(&mut self) -> Result<Arc<Connection>> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => Arc::new(Connection::required(self.context, &self.repo, &self.settings()?)?),
        };
        Ok(Arc::clone(self.connection.insert(connection)))
    }

    async fn pull(&mut self, number: u64) -> Result<Pull> {
        let pull = match self.pulls.remove(&number) {
            Some(pull) => pull,
            None => self.connect()?.forge.pull(PullNumber(number)).await?,
        };
        self.pulls.insert(number, pull.clone());
        Ok(pull)
    }

    async fn rebased(&mut self, number: u64) -> Result<Vec<String>> {
        if !self.has_forge()? {
            return Err(BackmergeError::UnknownPull {
                number,
                source_ref: self.source_ref.clone(),
            }
            .into());
        }
        let pull = self.pull(number).await?;
        let connection = self.connect()?;
        let commits =
            pulls::by_forge(&*connection.forge, &self.repo, &pull, (&self.source_ref, self.source))
                .await?;
        Ok(commits.iter().map(ToString::to_string).collect())
    }

    /// The merges and squashes that `target` lacks, and whose pull request has one of `labels`.
    async fn labelled(&mut self, target: &str, labels: &[String]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for commit in self.repo.range(&[self.repo.resolve_branch(target)?], self.source)? {
            self.context.check_cancelled()?;
            let Some(number) = pulls::number_of(&commit) else { continue };
            let has = match self.pull(number).await {
                // The number was an issue's.
                Err(crate::Error::Forge(px_forge::Error::Refused { status: 404, .. })) => continue,
                pull => pull?.labels,
            };
            if has
                .iter()
                .any(|label| labels.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(label)))
            {
                found.push(commit.id.to_string());
            }
        }
        Ok(found)
    }
}
