//! One run: each commit in turn, with the work branch moved after each that passes.

use std::collections::{HashMap, HashSet};

use px_git::{BranchName, CommitId, Evidence, Pick, Presence, SourceCommit};
use px_review::{Budget, CheckedOut, Ledger, Retries};

use super::carry::{Carried, Carry};
use super::folder::RunFolder;
use super::memory::{self, Memory, Remembered};
use super::planned::Planned;
use super::setup::RunSetup;
use super::{BackmergeError, Decided, Decision, Reason, RunEvent, Summary, hand, settle};
use crate::shared::records::Records;
use crate::{Choice, Error, EventKind, Question, Result};

/// How often each attempt at a commit goes back to its agent.
const FIX_ROUNDS: u32 = 2;

struct Run<'a> {
    plan: &'a Planned,
    setup: RunSetup,
    folder: RunFolder,
    memory: Memory,
    records: Records,
    /// The work branch's commit; in a dry run, the commit that it would have.
    tip: CommitId,
    /// The commits that this run has found present or made present.
    carried: HashSet<CommitId>,
}

pub(super) async fn run(plan: &Planned) -> Result<Summary> {
    let Planned { context, repo, options, work_branch, .. } = plan;
    let records = memory::records(repo, work_branch);
    if !options.dry_run {
        repo.user()?;
        repo.ensure_not_checked_out(work_branch)?;
    }
    let setup = RunSetup::new(plan)?;
    let _lock = match options.dry_run {
        true => None,
        false => Some(records.claim(format_args!("branch {work_branch}"))?),
    };
    if !options.dry_run {
        start_work_branch(plan)?;
        if setup.gates.is_empty() && plan.commits.iter().any(|source| plan.needs_work(source)) {
            context.warn("nothing will be built or tested: set a gate with --verify \"<command>\"");
        }
    }
    if options.ask && context.asker.is_none() {
        context.warn("there is no one to ask about each commit, so each gets the default answer");
    }

    let resumed = RunFolder::resume(plan)?;
    let is_resumed = resumed.is_some();
    let (folder, mut earlier) = match resumed {
        Some(resumed) => resumed,
        None => (RunFolder::create(plan)?, HashMap::new()),
    };
    let last_run = Some(folder.records.path().into());
    let memory = Memory { commits: plan.memory.commits.clone(), last_run };
    let mut run =
        Run { plan, setup, folder, memory, records, tip: plan.start, carried: HashSet::new() };
    run.save_memory()?;

    let chosen = plan.within_limit(|commit| earlier.contains_key(&commit));
    run.report(RunEvent::Start {
        run_id: run.folder.id.clone(),
        source_ref: plan.source_ref.clone(),
        target_ref: plan.target_ref.clone(),
        work_branch: work_branch.clone(),
        commits: chosen.len(),
        resumed: is_resumed,
    })?;
    let mut summary = Summary {
        run_id: run.folder.id.clone(),
        run_dir: run.folder.records.path().to_string_lossy().into_owned(),
        work_branch: work_branch.to_string(),
        target_ref: plan.target_ref.clone(),
        merges: plan.merges,
        ..Summary::default()
    };
    for &index in chosen {
        context.check_cancelled()?;
        let source = &plan.commits[index];
        // The journal is written before the branch moves, so the branch has the last word.
        let happened = |decided: &Decided| match decided.new_commit {
            Some(commit) => repo.is_ancestor(commit, plan.start).unwrap_or(false),
            None => true,
        };
        let decided = match earlier.remove(&source.commit.id).filter(happened) {
            Some(decided) => decided,
            None => run.decide(index).await?,
        };
        if !matches!(decided.decision, Decision::Failed | Decision::Skip) {
            run.carried.insert(decided.commit);
        }
        run.report(RunEvent::Decision(Box::new(decided.clone())))?;
        summary.add(decided);
    }
    run.close_ledgers_left_open(&summary)?;
    run.report(RunEvent::Summary(summary.clone()))?;
    run.folder.finish(plan, &summary)?;
    Ok(summary)
}

fn ledger_folder(work_branch: &BranchName) -> String {
    format!("backmerge/{work_branch}")
}

fn start_work_branch(plan: &Planned) -> Result<()> {
    let Planned { context, repo, work_branch, found, start, .. } = plan;
    if plan.memory.last_run.is_some() || found.is_none() {
        repo.clear_abandoned_lock(work_branch)?;
    }
    if *found != Some(*start) {
        let reason = format!("xab: start from {}", plan.target_ref);
        repo.move_branch(work_branch, *found, *start, &reason, &context.now())?;
        if let Some(old) = found.filter(|_| plan.options.reset_work_branch) {
            context
                .note(format!("reset {work_branch}; its reflog has the old tip, {}", old.short()));
        }
    }
    Ok(())
}

impl Run<'_> {
    fn report(&self, event: RunEvent) -> Result<()> {
        self.folder.log(&event)?;
        self.plan.context.emit(EventKind::Backmerge(event));
        Ok(())
    }

    fn save_memory(&self) -> Result<()> {
        if self.plan.options.dry_run { Ok(()) } else { self.memory.save(&self.records) }
    }

    fn remember(&mut self, commit: CommitId, what: Remembered) -> Result<()> {
        self.memory.commits.insert(commit, what);
        self.save_memory()
    }

    async fn decide(&mut self, index: usize) -> Result<Decided> {
        let source = &self.plan.commits[index];
        if let Some(decided) = self.plan.left_out.get(&source.commit.id) {
            return Ok(decided.clone());
        }
        if let Some(steering) = &self.plan.steering {
            steering.hold(&self.plan.context).await?;
        }
        let is_wanted = self.is_wanted(source).await?;
        match source.presence {
            // An empty pick was judged on the old tip, and this run may have changed that.
            Presence::Present { evidence: Evidence::EmptyPick, .. } if self.tip != self.plan.start => {}
            Presence::Present { evidence, by } if !is_wanted => {
                return Ok(Decided::present(source, evidence, Some(by)));
            }
            _ if !is_wanted => {
                self.remember(source.commit.id, Remembered::Skipped)?;
                let decided = Decided::skipped(source);
                self.folder.intend(&decided)?;
                return Ok(decided);
            }
            Presence::Reverted { by, .. } => self.plan.context.warn(format!(
                "the target had {0} and reverted it in {1}; it counts as missing (--skip {0} leaves it out)",
                source.commit.id.short(),
                by.short(),
            )),
            _ => {}
        }
        self.carry_and_land(index).await
    }

    async fn is_wanted(&self, source: &SourceCommit) -> Result<bool> {
        let present = match source.presence {
            Presence::Present { evidence, .. } => Some(evidence),
            _ => None,
        };
        if !self.plan.options.ask || self.plan.included.contains(&source.commit.id) {
            return Ok(self.plan.needs_work(source));
        }
        let question =
            Question::Carry { commit: source.commit.id, subject: source.commit.subject(), present };
        Ok(self.plan.context.choose(&question).await? == Choice::Yes)
    }

    fn ledger(&self, commit: CommitId) -> Result<Ledger> {
        let Planned { context, repo, options, work_branch, .. } = self.plan;
        let name = format!("{}/{commit}", ledger_folder(work_branch));
        let ledger = Ledger::new(repo, name, Budget::EachStep(FIX_ROUNDS));
        if options.dry_run {
            return Ok(ledger);
        }
        let ledger = self.records.resume(&format!("ledger-{commit}.json"), ledger, context)?;
        if options.no_resume || options.reset_work_branch {
            ledger.close()?;
        }
        Ok(ledger)
    }

    /// Those of commits that an earlier run was cut off in, and that have since landed or been skipped.
    fn close_ledgers_left_open(&self, summary: &Summary) -> Result<()> {
        let Planned { repo, options, work_branch, .. } = self.plan;
        for name in Ledger::open_in(repo, &ledger_folder(work_branch))? {
            let is_decided = |id: &CommitId| {
                summary
                    .decisions
                    .iter()
                    .any(|it| it.commit == *id && it.reason != Some(Reason::OverBudget))
            };
            if let Some(commit) = name.parse().ok().filter(|id| !options.dry_run && is_decided(id))
            {
                let ledger = self.ledger(commit)?;
                ledger.release_refs()?;
                ledger.close()?;
            }
        }
        Ok(())
    }

    async fn carry_and_land(&mut self, index: usize) -> Result<Decided> {
        let Planned { context, repo, work_branch, .. } = self.plan;
        let ledger = self.ledger(self.plan.commits[index].commit.id)?;
        let mut retries = Retries::default();
        loop {
            let error = match self.try_once(index, &ledger).await {
                // The next run goes on from its saved work.
                Ok(decided) if decided.reason == Some(Reason::OverBudget) => return Ok(decided),
                Ok(decided) => return Ok(ledger.close().map(|()| decided)?),
                Err(Error::Git(error)) => error,
                Err(error) => return Err(error),
            };
            let is_retried = !context.cancel.is_cancelled() && retries.allow(repo, &error);
            match error {
                px_git::Error::BranchMoved { found: Some(found), .. } if is_retried => {
                    let work_branch = work_branch.clone();
                    self.report(RunEvent::BranchMoved { work_branch, expected: self.tip, found })?;
                    self.tip = found;
                }
                px_git::Error::BranchMoved { .. } => {
                    return Err(BackmergeError::WorkBranchLost(work_branch.clone()).into());
                }
                _ if is_retried => {}
                _ => return Err(error.into()),
            }
        }
    }

    async fn try_once(&mut self, index: usize, ledger: &Ledger) -> Result<Decided> {
        let (mut decided, carried) = self.carry(index, ledger).await?;
        decided.usage = self.setup.take_usage();
        if decided.reason == Some(Reason::Analysis) {
            let reason = decided.detail.clone();
            self.remember(
                decided.commit,
                Remembered::Present { seen: self.tip, reason, confirmed: true },
            )?;
        } else if decided.reason == Some(Reason::User) {
            self.remember(decided.commit, Remembered::Skipped)?;
        }
        if !self.plan.commits[index].presence.is_present()
            || decided.decision != Decision::AlreadyApplied
        {
            self.folder.intend(&decided)?;
        }
        match carried {
            Carried::Nothing => {}
            Carried::Pretended(commit) => self.tip = commit,
            Carried::Verified(verified) => {
                let landing = self.setup.change_loop.prepare_landing(*verified)?;
                self.tip = landing.publish(&self.plan.work_branch, CheckedOut::Refuse)?;
            }
        }
        Ok(decided)
    }

    /// Carries commit `index` onto the tip.
    async fn carry(&self, index: usize, ledger: &Ledger) -> Result<(Decided, Carried)> {
        let Self { plan, setup, folder, carried, .. } = self;
        let tip = self.tip;
        let repo = &plan.repo;
        let source = &plan.commits[index];
        let tip_tree = repo.tree_of(tip)?;
        let pick = repo.pick(&source.commit, tip_tree, &setup.remaps)?;
        if pick == Pick::Clean(tip_tree) {
            let decided = match source.presence {
                Presence::Present { evidence, by } => Decided::present(source, evidence, Some(by)),
                _ => Decided::present(source, Evidence::EmptyPick, None),
            };
            return Ok((decided, Carried::Nothing));
        }

        let files = folder.commit(source.commit.id)?;
        files.write(
            "source.patch",
            repo.patch(repo.parent_tree(&source.commit)?, source.commit.tree)?,
        )?;
        let mut decided = Decided::new(source, Decision::Failed);
        if let Pick::Conflict(conflict) = &pick {
            decided.conflicts = conflict.paths();
            decided.prerequisites = plan.prerequisites(index, conflict, carried)?;
        }
        let docs = setup.documents.route(source);
        let change_loop = &setup.change_loop.for_a_change();
        let mut carry = Carry {
            plan,
            setup,
            change_loop,
            source,
            ledger,
            tip,
            files,
            docs,
            decided,
            last_tree: None,
        };
        let carried = match &plan.steering {
            Some(steering) => hand::attended(&mut carry, steering, &pick).await?,
            None => {
                let outcome = settle::settle(&mut carry, &pick).await;
                carry.or_failed(outcome)?
            }
        };
        Ok((carry.decided, carried))
    }
}
