//! Adding to a plan the commits that its own need.

use std::collections::HashSet;

use px_git::Pick;

use super::Price;
use super::memory::Remembered;
use super::planned::Planned;
use crate::Result;

pub(super) fn add(plan: &mut Planned) -> Result<()> {
    let mut asked = HashSet::new();
    // What is added goes before commits that were tried without it, so all are tried again.
    while let Some(needed) = next_need(plan, &mut asked)? {
        plan.chosen.extend(needed);
        plan.chosen.sort_unstable();
        plan.chosen.dedup();
        plan.settle_left_out()?;
    }
    Ok(())
}

/// The prerequisites of the first commit that has some, and that is not yet among those `asked`.
fn next_need(plan: &Planned, asked: &mut HashSet<usize>) -> Result<Option<Vec<usize>>> {
    let trials = plan.repo.for_trials()?;
    let remaps = plan.config.remaps();
    let start = trials.tree_of(plan.start)?;
    let mut tree = start;
    // What the user has skipped stays out, as if it had been dealt with.
    let skipped = plan.memory.commits.iter().filter(|(_, it)| matches!(it, Remembered::Skipped));
    let mut settled: HashSet<_> = skipped.map(|(id, _)| *id).collect();
    for &index in
        plan.within_limit(|_| false).iter().filter(|it| plan.needs_work(&plan.commits[**it]))
    {
        plan.context.check_cancelled()?;
        let commit = &plan.commits[index].commit;
        if plan.absent_file(&plan.commits[index], start).is_some() {
            continue;
        }
        if let Pick::Clean(picked) = trials.pick(commit, tree, &remaps)? {
            tree = picked;
            settled.insert(commit.id);
        } else if asked.insert(index) {
            let needed = plan.prerequisites(trials, index, tree, &settled)?;
            let places =
                (0..index).filter(|at| needed.advised().contains(&plan.commits[*at].commit.id));
            let places: Vec<_> = places.filter(|at| !plan.chosen.contains(at)).collect();
            let id = commit.id.short();
            match Price::of(&needed) {
                Some(price) if needed.dwarf_it => plan.context.warn(format!(
                    "{id} brings nothing along, since a clean pick would take {price}"
                )),
                Some(price) if !places.is_empty() => {
                    plan.context.note(format!("{id} brings its prerequisites along: {price}"));
                    return Ok(Some(places));
                }
                _ => {}
            }
        }
    }
    Ok(None)
}
