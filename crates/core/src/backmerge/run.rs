//! One run: each commit in turn, with the work branch moved past those that pass.

use std::collections::{HashMap, HashSet};

use super::carrier::Carrier;
use super::clean_picks::CleanPicks;
use super::folder::RunFolder;
use super::memory::{self, Memory};
use super::planned::Planned;
use super::setup::RunSetup;
use super::{Decided, Decision, RunEvent, Summary, companions, triage};
use crate::Result;
use crate::shared::records::Records;

pub(super) async fn run(plan: &mut Planned) -> Result<Summary> {
    let Planned { repo, options, work_branch, .. } = &*plan;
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
    if options.forget && !options.dry_run {
        memory::forget_verdicts(&records)?;
    }
    triage::triage(plan, &setup).await?;
    decide_all(plan, setup, records).await
}

async fn decide_all(plan: &Planned, setup: RunSetup, records: Records) -> Result<Summary> {
    let Planned { context, repo, options, work_branch, .. } = plan;
    let triage_usage = setup.take_usage().unwrap_or_default();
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
    let mut run = Carrier {
        plan,
        setup,
        folder,
        memory,
        records,
        tip: plan.start,
        carried: HashSet::new(),
        follow_ups: companions::follow_ups(&plan.commits),
    };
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
        usage: triage_usage,
        ..Summary::default()
    };
    // The journal is written before the branch moves, so the branch has the last word.
    earlier.retain(|_, decided: &mut Decided| {
        decided
            .new_commit
            .is_none_or(|commit| repo.is_ancestor(commit, plan.start).unwrap_or(false))
    });
    let mut clean_picks = CleanPicks::default();
    let mut open = chosen;
    while let [index, ..] = *open {
        context.check_cancelled()?;
        let mut decisions = Vec::from_iter(earlier.remove(&plan.commits[index].commit.id));
        if decisions.is_empty() && CleanPicks::are_batched(&run) {
            let is_new = |index: &&usize| !earlier.contains_key(&plan.commits[**index].commit.id);
            decisions = clean_picks
                .decide(&mut run, &open[..open.iter().take_while(is_new).count()])
                .await?;
        }
        if decisions.is_empty() {
            decisions.push(run.decide(index).await?);
        }
        open = &open[decisions.len()..];
        for decided in decisions {
            if !matches!(decided.decision, Decision::Failed | Decision::Skip) {
                run.carried.insert(decided.commit);
            }
            run.report(RunEvent::Decision(Box::new(decided.clone())))?;
            summary.add(decided);
        }
    }
    run.close_ledgers_left_open(&summary)?;
    summary.warnings = companions::left_behind(plan, &summary.decisions, &run.carried)?;
    summary.warnings.iter().for_each(|warning| context.warn(warning.clone()));
    run.report(RunEvent::Summary(summary.clone()))?;
    run.folder.finish(plan, &summary)?;
    Ok(summary)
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
