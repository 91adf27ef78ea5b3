//! One slice: red, then green, refactor and the final verification, then one commit.

use px_agents::Step;
use px_git::CommitId;
use px_review::{Budget, CheckedOut, Destination, Goal, Ledger, Retries};

use super::TddError;
use super::implementation::Implementation;
use super::layout::Layout;
use super::outcome::Outcome;
use super::phase::{Phase, SliceWork};
use super::proof::Proof;
use super::run::Run;
use crate::shared::UserRepo;
use crate::shared::change_loop::may_retry;
use crate::{Error, Result};

/// Every command at one commit.
pub(super) struct Baseline {
    commit: CommitId,
    outcomes: Vec<Outcome>,
}

/// Records what fails before any agent has worked.
pub(super) async fn baseline(run: &Run) -> Result<Baseline> {
    let commit = run.tip()?;
    let outcomes = run.test(commit, 0..run.gates.len()).await?;
    run.keep(
        "baseline.log",
        outcomes.iter().map(|outcome| outcome.log(usize::MAX)).collect::<String>(),
    )?;
    let failing: Vec<_> = outcomes
        .iter()
        .filter(|outcome| !outcome.run.passed)
        .map(|o| o.run.command.as_str())
        .collect();
    if !outcomes.iter().any(Outcome::is_telling) {
        return Err(TddError::NothingPasses(failing.join("; ")).into());
    }
    if !failing.is_empty() {
        run.user_repo.context.warn(format!("this fails already: {}", failing.join("; ")));
    }
    Ok(Baseline { commit, outcomes })
}

/// Lands slice `index`, and makes `baseline` that of the next.
pub(super) async fn land(run: &mut Run, index: usize, baseline: &mut Baseline) -> Result<()> {
    let UserRepo { context, repo, .. } = run.user_repo.clone();
    let budget = Budget::EachStep(u32::from(run.settings.max_attempts) - 1);
    let mut ledger = Ledger::new(&repo, format!("tdd/{}/{}", run.slug, index + 1), budget);
    if let Some(whole) = &run.whole {
        ledger = ledger.part_of(whole);
    }
    let ledger = run.folder.entry(&folder(index)).resume("ledger.json", ledger, &context)?;
    let mut retries = Retries::default();
    let outcome = loop {
        match try_once(run, index, &ledger, baseline).await {
            Err(error) if may_retry(&mut retries, &context, &repo, &error) => {}
            outcome => break outcome,
        }
    };
    // A slice that did not pass is begun anew; one that was cut off goes on.
    if matches!(outcome, Ok(()) | Err(Error::Tdd(TddError::NotAccepted { .. }))) {
        ledger.close()?;
    }
    outcome
}

async fn try_once(
    run: &mut Run,
    index: usize,
    ledger: &Ledger,
    before: &mut Baseline,
) -> Result<()> {
    if before.commit != run.tip()? {
        *before = baseline(run).await?;
    }
    let start = before.commit;
    let slice = run.record.slices[index].clone();
    let work = SliceWork {
        run,
        ledger,
        index,
        title: slice.title.clone(),
        layout: layout(run, start)?,
        brief: format!("{}\n{}", slice.title, slice.behavior.as_deref().unwrap_or_default()),
        folder: folder(index),
        baseline: &before.outcomes,
    };
    let mut red = Phase::new(&work, Step::Red, start, Proof::default());
    let red_commit = red.pass().await?;
    run.user_repo.context.note("the new test fails, as it should");
    let mut implementation = Implementation::new(&work, start, red_commit, red.proof);
    let checked_out = if run.whole.is_some() { CheckedOut::Update } else { CheckedOut::Refuse };
    let goal = Goal::Landed(Destination::Branch(run.branch.clone(), checked_out));
    let commit = work.pass(Step::FinalVerify, &mut implementation, &goal).await?.commit;
    let Implementation { record, outcomes, .. } = implementation;
    run.record = record;
    run.user_repo.context.note(format!(
        "slice {} landed on {} as {}",
        index + 1,
        run.branch,
        commit.short()
    ));
    *before = Baseline { commit, outcomes };
    Ok(())
}

fn layout(run: &Run, start: CommitId) -> Result<Layout> {
    let repo = &run.user_repo.repo;
    let mut scripts = Vec::new();
    for gate in &run.gates {
        scripts.extend(gate.scripts(repo, repo.tree_of(start)?)?.iter().map(ToString::to_string));
        for (program, files) in [
            ("make", "**/{Makefile,makefile,GNUmakefile,*.mk}"),
            ("just", "**/{justfile,Justfile}"),
        ] {
            scripts.extend(
                gate.command
                    .split_whitespace()
                    .any(|word| word == program)
                    .then(|| files.to_owned()),
            );
        }
    }
    Layout::new(&run.settings, scripts)
}

/// The folder of slice `index` in the run's record.
fn folder(index: usize) -> String {
    format!("slice-{}", index + 1)
}
