//! Choosing a run of clean picks for one batch. The commit that breaks such a run is then carried alone.

use px_git::{Evidence, Glance, Pick, Presence, TreeId};

use super::carrier::Carrier;
use super::carry::Carried;
use super::{Decided, Method};
use crate::{Error, Result};

/// It bounds what one failure costs.
const LONGEST_RUN: usize = 256;

pub(super) struct CleanPicks {
    /// How many picks to try at once. It shrinks where failures are frequent.
    length: usize,
    /// The commit that broke the last run.
    culprit: Option<usize>,
    /// The commit that ended it by not being simple.
    other: Option<usize>,
}

impl Default for CleanPicks {
    fn default() -> Self {
        Self { length: LONGEST_RUN, culprit: None, other: None }
    }
}

/// A commit that needs no agent's work.
enum Simple {
    Decided(Box<Decided>),
    /// It picks cleanly, to this tree.
    Picked(TreeId),
}

impl CleanPicks {
    /// They are if the user asks for it, or if no pick would get a gate or a review of its own.
    pub(super) fn are_batched(Carrier { plan, setup, .. }: &Carrier<'_>) -> bool {
        let options = &plan.options;
        let is_unchecked = setup.gates.is_empty() && (!setup.has_agents || options.no_review);
        let is_attended = options.ask || plan.steering.is_some();
        (options.verify_together || is_unchecked)
            && !(options.dry_run || options.curate || options.hooks || is_attended)
    }

    /// Decides as many of `open`, from the first, as go together. That may be none.
    pub(super) async fn decide(
        &mut self,
        run: &mut Carrier<'_>,
        open: &[usize],
    ) -> Result<Vec<Decided>> {
        let plan = run.plan;
        if [self.culprit, self.other].contains(&open.first().copied()) {
            return Ok(Vec::new());
        }
        let change_loop = run.setup.change_loop.clone();
        // A checkout may have a handle of its own on the repository, and would miss those objects.
        let needs_no_checkout = run.setup.gates.is_empty() && !run.setup.has_agents;
        let _packing = needs_no_checkout.then(|| plan.repo.packing());
        let simple = simple_run(run, open, self.length)?;
        let trees: Vec<_> = simple.iter().filter_map(Simple::tree).collect();
        self.other = open.get(simple.len()).copied().filter(|_| trees.len() < self.length);
        let (passing, gates) = if run.setup.gates.is_empty() {
            (trees.len(), Vec::new())
        } else {
            let mut picks = Vec::new();
            for tree in trees {
                picks.push(plan.repo.scaffold(tree, picks.last().copied().or(Some(run.tip)))?);
            }
            // Before any review is paid for.
            change_loop.runner().on_series(run.tip, &picks, &run.setup.gates).await?
        };
        let mut with_picks = open.iter().zip(&simple).filter(|(_, it)| it.tree().is_some());
        self.culprit = with_picks.nth(passing).map(|(index, _)| *index);
        self.length = if self.culprit.is_some() { 2 * passing } else { 2 * self.length }
            .clamp(2, LONGEST_RUN);

        let mut decisions = Vec::new();
        let mut worked_on = Vec::new();
        let mut changes = Vec::new();
        let mut ledgers = Vec::new();
        let mut tip = run.tip;
        for (&index, simple) in
            open.iter().zip(simple).take_while(|(index, _)| Some(**index) != self.culprit)
        {
            let picked = match simple {
                Simple::Picked(tree) => tree,
                Simple::Decided(decided) => {
                    decisions.push(*decided);
                    continue;
                }
            };
            let ledger = run.ledger(plan.commits[index].commit.id)?;
            let (mut decided, carried) = run.carry(index, &ledger, tip, Some(picked)).await?;
            let is_pick = decided.method == Some(Method::Pick);
            if is_pick && !gates.is_empty() {
                decided.gates.clone_from(&gates);
                decided.detail = (passing > 1).then(|| "it was gated together with others".into());
            }
            if let Carried::Passed(change, commit) = carried {
                tip = commit;
                changes.push(*change);
                ledgers.push((decisions.len(), ledger));
            }
            run.record(&mut decided)?;
            worked_on.push(decisions.len());
            decisions.push(decided);
            // A reviewer has objected, so the picks after it would give other trees.
            if !is_pick {
                break;
            }
        }

        if worked_on.is_empty() {
            return Ok(decisions);
        }
        run.folder.intend(worked_on.iter().map(|position| &decisions[*position]))?;
        let landed = match change_loop
            .land_together(changes, &plan.work_branch)
            .await
            .map_err(Error::from)
        {
            // Carried alone, the first of them meets that again, and knows what to do.
            Err(Error::Git(_)) => 0,
            landed => landed?,
        };
        decisions.truncate(ledgers.get(landed).map_or(decisions.len(), |(position, _)| *position));
        ledgers[..landed].iter().try_for_each(|(_, ledger)| ledger.close())?;
        run.tip = decisions.iter().rev().find_map(|it| it.new_commit).unwrap_or(run.tip);
        Ok(decisions)
    }
}

impl Simple {
    fn tree(&self) -> Option<TreeId> {
        if let Self::Picked(tree) = self { Some(*tree) } else { None }
    }
}

/// The first of `open`, up to one that is not simple, with at most `length` picks.
fn simple_run(run: &Carrier<'_>, open: &[usize], mut length: usize) -> Result<Vec<Simple>> {
    let plan = run.plan;
    let repo = &plan.repo;
    let mut simple = Vec::new();
    let mut tree = repo.tree_of(run.tip)?;
    for source in open.iter().map(|index| &plan.commits[*index]) {
        let decided = match (plan.left_out.get(&source.commit.id), source.presence) {
            (Some(decided), _) => decided.clone(),
            (_, Presence::Present { evidence, by })
                if evidence != Evidence::EmptyPick && !plan.needs_work(source) =>
            {
                Decided::present(source, evidence, Some(by))
            }
            (_, Presence::Missing) if length > 0 && source.unreadable.is_none() => {
                // Carried alone, it meets an error again, and knows what to do.
                let pick = match repo.glance(&source.changes, tree, &run.setup.remaps) {
                    Ok(Glance::Clean) => repo.pick(&source.commit, tree, &run.setup.remaps).ok(),
                    Ok(Glance::Unsure) => run.pick(source, tree).ok(),
                    _ => break,
                };
                match pick {
                    Some(Pick::Clean(picked)) if picked != tree => {
                        tree = picked;
                        simple.push(Simple::Picked(tree));
                        length -= 1;
                        continue;
                    }
                    _ => break,
                }
            }
            _ => break,
        };
        simple.push(Simple::Decided(Box::new(decided)));
    }
    Ok(simple)
}
