//! What git can say about a backmerge before anything is changed or paid for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use px_git::{BranchName, CommitId, CompareOptions, Repo, SourceCommit};

use super::memory::{self, Memory, Remembered};
use super::merges::Ends;
use super::planned::Planned;
use super::{
    BackmergeError, Candidate, Config, Forecast, Options, Steering, Summary, run, select,
    target_name, with_prerequisites,
};
use crate::{Context, Result};

/// The commits of a backmerge, and which of them the target has.
#[derive(Clone)]
pub struct Plan(pub(super) Planned);

impl Plan {
    /// Compares the branches of the repository at `context.cwd`. Apart from a fetch that
    /// `options` ask for, it changes no ref and no checkout, and it starts no agent.
    pub fn new(context: &Context, options: Options) -> Result<Self> {
        let repo = context.repo()?;
        if options.fetch && !options.has_fetched_branches {
            repo.fetch_all()?;
        }
        let config = Config::load(context, &repo, &options)?;
        let named = |flag: &Option<String>, key: &Option<String>| {
            flag.as_ref().or(key.as_ref()).map(|name| name.trim().to_owned())
        };
        let source_ref = named(&options.source_ref, &config.source_ref)
            .ok_or(BackmergeError::MissingRef("source"))?;
        let target_ref = named(&options.target_ref, &config.target_ref)
            .ok_or(BackmergeError::MissingRef("target"))?;
        let source = repo.resolve_branch(&source_ref)?;
        let target =
            options.target_on_forge.map_or_else(|| repo.resolve_branch(&target_ref), Ok)?;
        let work_branch = named(&options.work_branch, &config.work_branch);
        let work_branch =
            target_name::work_branch(&repo, work_branch.as_deref(), &target_ref, target)?;
        if [work_branch.to_string(), work_branch.full()].contains(&source_ref) {
            return Err(BackmergeError::WorkIsSource(work_branch).into());
        }

        let found = repo.branch(&work_branch)?;
        let start = match found.filter(|_| !options.reset_work_branch) {
            // A work branch that was merged into the target catches up with it.
            Some(tip) if !repo.is_ancestor(tip, target)? => tip,
            _ => target,
        };
        let mut how = CompareOptions::default();
        how.remaps = config.remaps();
        how.also_target = (!repo.is_ancestor(target, start)?).then_some(target);
        if options.for_listing && options.pull_requests.is_empty() && !options.with_prerequisites {
            how.only =
                options.commits.iter().map(|it| repo.resolve(it)).collect::<Result<_, _>>()?;
        }
        if options.fetch {
            repo.fetch_files(source, target)?;
        }
        let comparison = repo.compare(source, start, &how)?;
        let mut commits = comparison.commits;
        let chosen =
            select::choose(&repo, &mut commits, &options, &source_ref, Ends { source, start })?;

        let records = memory::records(&repo, &work_branch);
        let policy = options.triage.as_deref().filter(|_| !options.forget);
        let verdicts = policy.map(|policy| memory::verdicts(&records, policy)).transpose()?;
        let mut memory = Memory::load(&repo, &records, start)?;
        if options.forget {
            memory.commits.clear();
        }
        for revision in &options.skip {
            memory.commits.insert(repo.resolve(revision)?, Remembered::Skipped);
        }
        let included = options.include.iter().map(|revision| repo.resolve(revision));
        let included: HashSet<_> = included.collect::<Result<_, _>>()?;
        memory.commits.retain(|commit, _| !included.contains(commit));
        // A run of named commits leaves no merge out: one that is named is carried.
        let merges = if options.names_commits() { 0 } else { comparison.merges };
        let mut plan = Planned {
            context: context.clone(),
            target_name: target_name::short(&repo, &target_ref)?,
            repo,
            options,
            config,
            source_ref,
            target_ref,
            source,
            target,
            work_branch,
            found,
            start,
            commits: commits.into(),
            chosen,
            left_out: HashMap::new(),
            included,
            steering: None,
            memory,
            verdicts: verdicts.unwrap_or_default(),
            merges,
        };
        if plan.subject_template().is_some_and(|it| !it.contains("{subject}") || it.contains('\n'))
        {
            return Err(BackmergeError::SubjectTemplate.into());
        }
        plan.settle_left_out()?;
        if plan.options.with_prerequisites {
            with_prerequisites::add(&mut plan)?;
        }
        Ok(Self(plan))
    }

    /// The work branch for a target, where none is named. A new one lacks the name of a remote.
    pub fn usual_work_branch(
        repo: &Repo,
        target_ref: &str,
        target: CommitId,
    ) -> Result<BranchName> {
        target_name::work_branch(repo, None, target_ref, target)
    }

    /// Has `commits` carried or left out, as [`Options::include`] and [`Options::skip`] do.
    pub fn set_carried(&mut self, commits: &[CommitId], carry: bool) -> Result<()> {
        for commit in commits {
            let id = commit.to_string();
            self.0.options.include.retain(|named| *named != id);
            self.0.options.skip.retain(|named| *named != id);
            self.0.included.remove(commit);
        }
        for commit in commits.iter().filter(|_| carry) {
            self.0.memory.commits.remove(commit);
        }
        self.0.settle_left_out()?;
        let named: HashSet<_> = commits.iter().collect();
        let all = Arc::clone(&self.0.commits);
        for source in all.iter().filter(|source| named.contains(&source.commit.id)) {
            let id = source.commit.id;
            if carry && !self.0.needs_work(source) {
                self.0.included.insert(id);
                self.0.options.include.push(id.to_string());
            } else if !carry && self.0.needs_work(source) {
                self.0.memory.commits.insert(id, Remembered::Skipped);
                self.0.options.skip.push(id.to_string());
            }
        }
        self.0.settle_left_out()
    }

    /// Keeps only `commits` for this run, as [`Options::commits`] does.
    pub fn narrow(&mut self, commits: &[CommitId]) -> Result<()> {
        self.0.chosen.retain(|index| commits.contains(&self.0.commits[*index].commit.id));
        self.0.options.pull_requests.clear();
        self.0.options.commits = commits.iter().map(ToString::to_string).collect();
        self.0.settle_left_out()
    }

    /// Says that a person attends the run. They can steer it through what this gives, and are
    /// [asked](crate::Question::Failed) about each commit that fails.
    pub fn steer(&mut self) -> Steering {
        self.0.steering.get_or_insert_default().clone()
    }

    /// The context that it runs in.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The same plan, reporting to another context.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self(Planned { context, ..self.0 })
    }

    /// The chosen commits, oldest first.
    pub fn candidates(&self) -> Vec<Candidate> {
        let sources = self.0.within_limit(|_| false).iter().map(|index| &self.0.commits[*index]);
        let reason = |source: &SourceCommit| self.0.left_out.get(&source.commit.id)?.reason;
        let candidate = |source: &SourceCommit| Candidate {
            carry: self.0.needs_work(source),
            unknown: source.unreadable.as_ref().map(|path| self.0.unknown(path)),
            ..Candidate::of(source, reason(source))
        };
        sources.map(candidate).collect()
    }

    /// How many merge commits are in range. They are not replayed.
    pub fn merges(&self) -> usize {
        self.0.merges
    }

    /// The source, as the user named it.
    pub fn source_ref(&self) -> &str {
        &self.0.source_ref
    }

    /// The branch that receives the commits.
    pub fn work_branch(&self) -> &BranchName {
        &self.0.work_branch
    }

    /// What it was asked to do.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The commands that every candidate must pass.
    pub fn gates(&self) -> impl Iterator<Item = &String> {
        self.0.gates()
    }

    /// The target, as the user named it.
    pub fn target_ref(&self) -> &str {
        &self.0.target_ref
    }

    /// Carries the commits over. Each gets exactly one decision, as an event and in the summary.
    pub async fn run(self) -> Result<Summary> {
        run::run(&mut { self.0 }).await
    }

    /// How many times an agent is started for a commit with this forecast, if all goes well.
    pub fn agent_calls(&self, forecast: &Forecast) -> usize {
        let options = &self.0.options;
        let is_adapted = options.curate || matches!(forecast, Forecast::Conflict { .. });
        let reviews = match (options.no_review, self.0.config.review_panel) {
            (true, _) => 0,
            (false, true) => px_review::Panel::default().roles.len(),
            (false, false) => 1,
        };
        match forecast {
            Forecast::Empty => 0,
            _ if options.no_agent => 0,
            _ if options.dry_run => usize::from(is_adapted),
            _ => 2 * usize::from(is_adapted) + reviews,
        }
    }
}
