//! Removing what landed missions and killed processes have left.

use std::collections::HashSet;

use px_git::Ancestry;
use px_review::landings;
use serde::Serialize;

use crate::mission::claim::{Claim, MissionView};
use crate::mission::land::cleanup;
use crate::mission::project::{Options, Recorded, Repository, landed, repository};
use crate::mission::record::stored::ledger_name;
use crate::mission::run::Action;
use crate::mission::run::action::perform;
use crate::shared::model::{Slug, State};
use crate::{Error, Result};

/// What [`Project::clean`](super::Project::clean) did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Cleaned {
    /// The landed missions whose branch and worktree are gone now.
    pub removed: Vec<Slug>,
    /// Those that hold something unsaved, or that another process is working on.
    pub kept: Vec<Slug>,
}

pub(crate) async fn clean(project: &Repository) -> Result<Cleaned> {
    let Repository { repo, context, .. } = project;
    project.scratch.sweep();
    let change_loop = project.change_loop(None);
    change_loop.runner().discard_builds();
    change_loop.runner().discard_old_results();
    let Recorded { readable, damaged } = repository::read_all(repo)?;
    for (_, error) in damaged {
        context.warn(format!("{error}; {}", error.hint().unwrap_or_default()));
    }
    let mut cleaned = Cleaned::default();
    let mut on_base = HashSet::new();
    let ancestry = Ancestry::default();
    for record in readable {
        let has_landed =
            record.progress.state == State::Done || landed::has_landed(project, &record)?;
        if !has_landed || landed::lost_commit(project, &record, &ancestry)?.is_some() {
            continue;
        }
        on_base.insert(ledger_name(&record.slug));
        let seen = MissionView::of(project, record.clone())?;
        if record.progress.closed && !cleanup::has_leftovers(&seen)? {
            continue;
        }
        match Claim::take(project, record, &Options::default()) {
            Err(Error::Busy(_)) => {}
            mission => {
                perform(&mut mission?.into(), Action::Integrate(&Default::default())).await?
            }
        }
        let list =
            if cleanup::has_leftovers(&seen)? { &mut cleaned.kept } else { &mut cleaned.removed };
        list.push(seen.record.slug);
    }
    let branches = repo.branches()?;
    landings::release_kept(repo, |name, commit| {
        on_base.contains(name)
            || branches.iter().any(|(_, tip)| repo.is_ancestor(commit, *tip).unwrap_or(false))
    })?;
    Ok(cleaned)
}
