//! Every mission at a glance, for a screen that stays open while other processes work.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use jiff::Timestamp;
use px_agents::AgentName;
use px_git::DiffStat;
use px_review::Queue;

use super::status;
use crate::Result;
use crate::mission::project::{LogEntry, Repository, log, repository};
use crate::mission::record::{LEDGER, Landing, MESSAGES, STATE, Summary};
use crate::shared::model::State;

/// One task or mission on the board.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Card {
    /// Where it stands.
    pub summary: Summary,
    /// The agent that works on it now, or else its implementer.
    pub agent: Option<AgentName>,
    /// While it runs, the worker that had its latest step.
    pub worker: Option<String>,
    /// When it got its branch.
    pub started_at: Option<Timestamp>,
    /// The size of its commits, without its plan, its checkpoints and its task.
    pub size: Option<DiffStat>,
}

/// A cheap digest of what the board is made from. Only its equality means anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(u64);

pub(crate) fn board(project: &Repository) -> Result<Vec<Card>> {
    let records = project.records()?;
    let card = |summary: Summary| {
        let record = records.iter().find(|record| record.slug == summary.slug);
        let account = || project.records_of(&summary.slug).replay::<LogEntry>(log::ACCOUNT).ok();
        let account = (summary.running == Some(true)).then(account).flatten().unwrap_or_default();
        let latest = || account.iter().rev();
        Card {
            agent: summary
                .working
                .as_ref()
                .map(|it| it.agent.clone())
                .or(summary.implementer.clone()),
            worker: latest().find_map(|entry| entry.worker.clone()),
            started_at: record.and_then(|record| record.progress.started_at),
            // Another process may be landing it, or giving it up.
            size: size_of(project, &summary, record.and_then(|it| it.progress.landing))
                .ok()
                .flatten(),
            summary,
        }
    };
    let mut cards: Vec<_> = status::status(project, None)?.into_iter().map(card).collect();
    let state = |card: &Card| card.summary.state;
    cards.sort_by_key(|card| {
        (matches!(state(card), State::Done | State::Reverted), state(card) == State::Backlog)
    });
    Ok(cards)
}

fn size_of(
    project: &Repository,
    summary: &Summary,
    landing: Option<Landing>,
) -> Result<Option<DiffStat>> {
    let repo = &project.repo;
    let (old, new) = match (summary.commit.zip(landing), &summary.branch) {
        (Some((commit, landing)), _) => {
            (repo.tree_of(Landing { commit, ..landing }.base(repo)?)?, repo.tree_of(commit)?)
        }
        (None, Some(branch)) => {
            let tip = repo.branch_tip(branch)?;
            let fork = repo.merge_base(repo.branch_tip(&summary.base)?, tip)?;
            (repo.tree_of(fork)?, repo.tree_of(tip)?)
        }
        (None, None) => return Ok(None),
    };
    let mut size = repo.diff_stat(old, new)?;
    let bookkeeping = project.bookkeeping_folders()?;
    size.files.retain(|file| !bookkeeping.iter().any(|folder| file.path.is_within(folder)));
    Ok(Some(size))
}

pub(crate) fn revision(project: &Repository) -> Result<Revision> {
    let mut hasher = DefaultHasher::new();
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let stamp = |path: &Path| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
    project.repo.branches()?.hash(&mut hasher);
    Queue::of(&project.repo, &project.base).revision().hash(&mut hasher);
    for mission in repository::all_records(&project.repo).entries() {
        let files = [STATE, LEDGER, MESSAGES, log::ACCOUNT].map(|name| stamp(&mission.file(name)));
        (files, mission.is_claimed()).hash(&mut hasher);
    }
    for task in entries(&project.home().join(project.backlog()?.open.as_path())) {
        stamp(&task.path()).hash(&mut hasher);
    }
    Ok(Revision(hasher.finish()))
}
