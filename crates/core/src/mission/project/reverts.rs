//! Which landings have been reverted, by `px undo` or by `git revert`.

use std::collections::HashMap;

use px_git::{BranchName, Commit, CommitId};

use super::landed;
use super::repository::Repository;
use crate::Result;
use crate::mission::record::Record;
use crate::shared::model::State;

/// The reverts on each base.
pub(crate) struct Reverts(HashMap<BranchName, OnBase>);

#[derive(Default)]
struct OnBase {
    /// The commits whose message names what they revert.
    named: Vec<Commit>,
    /// What `px undo` reverted, and as which commit. A forge's squash may have another message.
    undone: Vec<(CommitId, CommitId)>,
}

impl Reverts {
    /// Those that can concern `records`.
    pub(crate) fn of(project: &Repository, records: &[Record]) -> Result<Self> {
        let mut done: Vec<_> =
            records.iter().filter(|it| it.progress.state == State::Done).collect();
        // Whatever the others landed comes after the commit that the first began on.
        done.sort_by_key(|record| record.progress.started_at);
        let mut bases = HashMap::new();
        for Record { base, progress, .. } in done {
            let began = progress.began_on.or(progress.fork).filter(|_| !bases.contains_key(base));
            if let Some(began) = began
                && let Some(tip) = project.repo.branch(base)?
                // A base that was rewritten may have let that commit go.
                && let Ok(mut named) = project.repo.range(&[began], tip)
            {
                named.retain(Commit::is_revert);
                bases.insert(base.clone(), OnBase { named, undone: Vec::new() });
            }
        }
        for record in if bases.is_empty() { Vec::new() } else { project.records()? } {
            if let Some((undone, on_base)) = record.progress.undoes.zip(bases.get_mut(&record.base))
            {
                let by = landed::commit(project, &record)?.filter(|by| *by != undone.commit);
                on_base.undone.extend(by.map(|by| (undone.commit, by)));
            }
        }
        Ok(Self(bases))
    }

    /// The commit that has reverted the landing of `record`, unless that was reverted in turn.
    pub(crate) fn of_landing(&self, record: &Record) -> Option<CommitId> {
        let progress = &record.progress;
        let has_landed = progress.state == State::Done && !progress.landed_nothing;
        self.0.get(&record.base)?.of(progress.landing.filter(|_| has_landed)?.commit)
    }
}

impl OnBase {
    fn of(&self, commit: CommitId) -> Option<CommitId> {
        let named = self.named.iter().filter(|it| it.reverts(commit)).map(|it| it.id);
        let undone = self.undone.iter().filter(|(it, _)| *it == commit).map(|(_, by)| *by);
        named.chain(undone).find(|by| self.of(*by).is_none())
    }
}

pub(crate) fn reverted_by(project: &Repository, record: &Record) -> Result<Option<CommitId>> {
    Ok(Reverts::of(project, std::slice::from_ref(record))?.of_landing(record))
}

/// `record`, or a new mission for its request if its landing has been reverted.
pub(crate) fn or_reopened(project: &Repository, record: Record) -> Result<Record> {
    let is_over =
        reverted_by(project, &record)?.is_some() && project.repo.branch(&record.branch)?.is_none();
    Ok(if is_over { record.reopened() } else { record })
}
