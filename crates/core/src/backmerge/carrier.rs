//! Deciding one commit, and moving the work branch past it.

use std::collections::{HashMap, HashSet};

use px_git::{BranchName, CommitId, Evidence, Glance, Pick, Presence, SourceCommit, TreeId};
use px_review::{Budget, Gated, Ledger, Retries};

use super::carry::{Carried, Carry};
use super::folder::RunFolder;
use super::memory::{Memory, Remembered};
use super::planned::Planned;
use super::setup::RunSetup;
use super::{
    BackmergeError, Decided, Decision, Price, Reason, RunEvent, Summary, hand, resolutions, settle,
};
use crate::shared::records::Records;
use crate::{Choice, Error, EventKind, Question, Result};

/// How often each attempt at a commit goes back to its agent.
const FIX_ROUNDS: u32 = 2;

pub(super) struct Carrier<'a> {
    pub(super) plan: &'a Planned,
    pub(super) setup: RunSetup,
    pub(super) folder: RunFolder,
    pub(super) memory: Memory,
    pub(super) records: Records,
    /// The work branch's commit; in a dry run, the commit that it would have.
    pub(super) tip: CommitId,
    /// The commits that this run has found present or made present.
    pub(super) carried: HashSet<CommitId>,
    pub(super) follow_ups: HashMap<CommitId, Vec<CommitId>>,
}

fn ledger_folder(work_branch: &BranchName) -> String {
    format!("backmerge/{work_branch}")
}

impl Carrier<'_> {
    pub(super) fn report(&self, event: RunEvent) -> Result<()> {
        self.folder.log(&event.about(&self.plan.target_ref))?;
        self.plan.context.emit(EventKind::Backmerge(event));
        Ok(())
    }

    pub(super) fn save_memory(&self) -> Result<()> {
        if self.plan.options.dry_run { Ok(()) } else { self.memory.save(&self.records) }
    }

    fn remember(&mut self, commit: CommitId, what: Remembered) -> Result<()> {
        self.memory.commits.insert(commit, what);
        self.save_memory()
    }

    pub(super) async fn decide(&mut self, index: usize) -> Result<Decided> {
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
                self.folder.intend([&decided])?;
                return Ok(decided);
            }
            Presence::Reverted { by, .. } => self.plan.context.warn(format!(
                "the target had {0} and reverted or dropped it in {1}; it counts as missing (--skip {0} leaves it out)",
                source.commit.id.short(),
                by.short(),
            )),
            Presence::OnlyNamed { by } => self.plan.context.warn(format!(
                "{1} names {0}, but changes nothing; it counts as missing (--skip {0} leaves it out)",
                source.commit.id.short(),
                by.short(),
            )),
            _ => {}
        }
        let unknown = source.unreadable.as_ref().map(|path| self.plan.unknown(path));
        let tree = self.plan.repo.tree_of(self.tip)?;
        if let Some(unknown) = unknown.or_else(|| self.plan.absent_file(source, tree)) {
            let detail = Some(unknown.to_string());
            let failed = Decided::new(source, Decision::Failed);
            return Ok(failed.because(Decision::Failed, Reason::Unreadable, detail));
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

    pub(super) fn ledger(&self, commit: CommitId) -> Result<Ledger> {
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
    pub(super) fn close_ledgers_left_open(&self, summary: &Summary) -> Result<()> {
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
        let (mut decided, carried) = self.carry(index, ledger, self.tip, None).await?;
        self.record(&mut decided)?;
        if !self.plan.commits[index].presence.is_present()
            || decided.decision != Decision::AlreadyApplied
        {
            self.folder.intend([&decided])?;
        }
        match carried {
            Carried::Nothing => {}
            Carried::Pretended(commit) => self.tip = commit,
            Carried::Passed(change, commit) => {
                self.setup.change_loop.land_together(vec![*change], &self.plan.work_branch).await?;
                self.tip = commit;
            }
        }
        Ok(decided)
    }

    /// Adds to a decision what it has cost, and keeps what later runs can use of it.
    pub(super) fn record(&mut self, decided: &mut Decided) -> Result<()> {
        decided.usage = self.setup.take_usage();
        resolutions::keep(self.plan, decided)?;
        if decided.reason == Some(Reason::Analysis) {
            let reason = decided.detail.clone();
            self.remember(
                decided.commit,
                Remembered::Present { seen: self.tip, reason, confirmed: true },
            )?;
        } else if decided.reason == Some(Reason::NotApplicable) {
            self.remember(
                decided.commit,
                Remembered::NotApplicable { reason: decided.detail.clone() },
            )?;
        } else if decided.reason == Some(Reason::User) {
            self.remember(decided.commit, Remembered::Skipped)?;
        }
        Ok(())
    }

    /// A conflict that nothing will work on is not stored, so that a repeated run writes no objects.
    pub(super) fn pick(&self, source: &SourceCommit, onto: TreeId) -> Result<Pick> {
        let Self { plan, setup, .. } = self;
        if !setup.mends_conflicts
            && plan.repo.glance(&source.changes, onto, &setup.remaps)? != Glance::Clean
        {
            let tried = plan.repo.for_trials()?.pick(&source.commit, onto, &setup.remaps)?;
            if let Pick::Conflict(_) = tried {
                return Ok(tried);
            }
        }
        Ok(plan.repo.pick(&source.commit, onto, &setup.remaps)?)
    }

    /// Carries commit `index` onto `tip`. In a batch, its `picked` tree is known, and its gates run later.
    pub(super) async fn carry(
        &self,
        index: usize,
        ledger: &Ledger,
        tip: CommitId,
        picked: Option<TreeId>,
    ) -> Result<(Decided, Carried)> {
        let Self { plan, setup, folder, carried, .. } = self;
        let repo = &plan.repo;
        let source = &plan.commits[index];
        let tip_tree = repo.tree_of(tip)?;
        let pick = picked.map_or_else(|| self.pick(source, tip_tree), |it| Ok(Pick::Clean(it)))?;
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
        decided.follow_ups = self.follow_ups.get(&source.commit.id).cloned().unwrap_or_default();
        decided.chosen_because = plan
            .verdicts
            .get(&source.commit.id)
            .filter(|it| it.carry)
            .and_then(|it| it.reason.clone());
        let mut related = Vec::new();
        if let Pick::Conflict(conflict) = &pick {
            decided.conflicts = conflict.paths();
            let needed = plan.prerequisites(plan.repo.for_trials()?, index, tip_tree, carried)?;
            decided.prerequisites = needed.advised().to_vec();
            decided.prerequisites_price = Price::of(&needed);
            if setup.has_agents {
                related = repo.prerequisites(
                    &source.commit,
                    conflict,
                    &plan.missing_before(index, carried),
                )?;
            }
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
            related,
            picks: if picked.is_some() { Gated::Later } else { Gated::Candidate },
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
