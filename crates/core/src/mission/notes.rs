//! Keeping a mission's plan and reviews in a git note, so that only its change lands.
//!
//! Its files are on its branch while agents and reviewers need them, and leave it for the landing.

use px_agents::store;
use px_git::{CommitId, NewCommit, TreeId};
use px_review::Landing;

use super::session::Session;
use crate::Result;
use crate::shared::settings::RecordsPlace;

/// Under `refs/notes/`.
pub(super) const REF: &str = "px";

/// Makes the mission's folder on its branch as the base has it.
pub(super) fn take_out(mission: &mut Session) -> Result<()> {
    if mission.project.config.adapters.missions.records != RecordsPlace::Notes {
        return Ok(());
    }
    let candidate = mission.candidate()?;
    mission.ledger.hold("records", candidate.commit)?;
    mission.record.progress.records_at = Some(candidate.commit);
    mission.save()?;
    set_folder(mission, candidate.base_tree, "leave the records out of the landing")
}

/// Undoes [`take_out`], after a landing that did not happen.
pub(super) fn put_back(mission: &mut Session) -> Result<()> {
    let Some(commit) = mission.record.progress.records_at else { return Ok(()) };
    set_folder(mission, mission.project.repo.tree_of(commit)?, "put the records back")?;
    mission.record.progress.records_at = None;
    mission.save()
}

fn set_folder(mission: &Session, like: TreeId, why: &str) -> Result<()> {
    let repo = &mission.project.repo;
    let tip = mission.tip()?;
    let tree = repo.tree_of(tip)?;
    let changes =
        repo.changes(tree, like)?.into_iter().filter(|it| it.path.is_within(&mission.dir()));
    let edits: Vec<_> = changes.map(|change| (change.path, change.new)).collect();
    if edits.is_empty() {
        return Ok(());
    }
    let now = mission.project.context.now();
    let message = format!("workflow({}): {why}", mission.record.slug);
    let commit =
        repo.write_commit(NewCommit::new(repo.edit_tree(tree, &edits)?, tip, &*message), &now)?;
    mission.ledger.hold("candidate", commit)?;
    Ok(mission.checkout_on_branch()?.advance(
        &mission.record.branch,
        tip,
        commit,
        &message,
        &now,
    )?)
}

/// Attaches the note to the commit that has landed, if there is to be one.
pub(super) fn write(mission: &Session) -> Result<()> {
    let progress = &mission.record.progress;
    let Some((records, landing)) = progress.records_at.zip(progress.landing) else { return Ok(()) };
    let text = text(mission, records)?;
    // Git does not guard the notes' ref against another writer.
    let _lock = Landing::exclude(&mission.project.repo)?;
    Ok(mission.project.repo.set_note(REF, landing.commit, &text)?)
}

fn text(mission: &Session, records: CommitId) -> Result<String> {
    let repo = &mission.project.repo;
    let mut parts = vec![mission.credits().join("\n")];
    let mut files = repo.files(repo.tree_of(records)?, &mission.dir())?;
    files.retain(|(path, _)| path.as_path().extension().is_some_and(|ending| ending == "md"));
    files.sort_by_key(|(path, _)| !path.as_path().ends_with(super::plan::FILE_NAME));
    for (_, entry) in files {
        parts.push(store::decode(&repo.bounded_content(entry)?).trim().to_owned());
    }
    for message in mission.ledger.messages()? {
        parts.push(format!("# A message from a person\n\n{message}"));
    }
    for review in mission.ledger.history().reviews() {
        let outcome = if review.approved { "approved" } else { "changes asked for" };
        let findings: String = review.findings.iter().map(|it| format!("\n- {it}")).collect();
        parts.push(format!("# Review by {}: {outcome}\n{findings}", review.reviewer).trim().into());
    }
    Ok(px_agents::text::printable(&parts.join("\n\n")) + "\n")
}
