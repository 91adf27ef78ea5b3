//! A backmerge to several targets, with what only the forge knows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use px_forge::{Pull, PullNumber, PullState};
use px_git::{Commit, CommitId, Repo};

use super::{BackmergeError, Config, Options, Target, labels, pulls, target_name};
use crate::shared::forge::Connection;
use crate::shared::settings::{self, Place, UserSide};
use crate::{Context, Error, Result};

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
        if options.fetch {
            repo.fetch_all()?;
            options.has_fetched_branches = true;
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
                let naming = pulls::in_history(&lookup.repo, source, number)?;
                let commits = lookup.commits_of(number, &naming).await?;
                match &naming[..] {
                    [only] if commits == [only.id] => options.pull_requests.push(number),
                    _ => options.commits.extend(commits.iter().map(ToString::to_string)),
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

    /// The commits of pull request `number`, given those `naming` it. Anyone can end a subject in
    /// `(#7)`, so unless there is just its merge, the forge decides.
    async fn commits_of(&mut self, number: u64, naming: &[Commit]) -> Result<Vec<CommitId>> {
        let by_message = pulls::only_one(naming, number, &self.source_ref).map(|id| vec![id]);
        let is_sure = by_message.is_ok() && naming.iter().all(Commit::is_merge);
        let ask = async {
            if is_sure || !self.has_forge()? {
                return Ok(None);
            }
            let pull = self.pull(number).await?;
            let source = (&*self.source_ref.clone(), self.source);
            pulls::by_forge(&*self.connect()?.forge, &self.repo, &pull, source).await.map(Some)
        };
        match ask.await {
            Ok(Some(commits)) => Ok(commits),
            Ok(None) => by_message,
            Err(error @ Error::Backmerge(_)) => Err(error),
            Err(error) if by_message.is_ok() => {
                self.context
                    .warn(format!("the forge cannot confirm which commit #{number} is: {error}"));
                by_message
            }
            Err(error) => Err(error),
        }
    }

    /// The commits that `target` lacks, and whose pull request has one of `labels`.
    async fn labelled(&mut self, target: &str, labels: &[String]) -> Result<Vec<String>> {
        let mut by_number = BTreeMap::<_, Vec<_>>::new();
        for commit in self.repo.range(&[self.repo.resolve_branch(target)?], self.source)? {
            if let Some(number) = pulls::number_of(&commit) {
                by_number.entry(number).or_default().push(commit);
            }
        }
        let mut found = Vec::new();
        for (number, naming) in by_number {
            self.context.check_cancelled()?;
            let pull = match self.pull(number).await {
                // The number was an issue's.
                Err(Error::Forge(px_forge::Error::Refused { status: 404, .. })) => continue,
                pull => pull?,
            };
            let is_wanted =
                |label: &String| labels.iter().any(|it| it.trim().eq_ignore_ascii_case(label));
            if pull.labels.iter().any(is_wanted) && matches!(pull.state, PullState::Merged(_)) {
                found.extend(
                    self.commits_of(number, &naming).await?.iter().map(ToString::to_string),
                );
            }
        }
        Ok(found)
    }
}
