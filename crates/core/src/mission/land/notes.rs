//! Keeping a mission's plan and reviews in a git note, so that only its change lands.

use px_agents::store;
use px_git::CommitId;
use px_review::landings;

use crate::Result;
use crate::mission::claim::MissionView;
use crate::mission::forge;
use crate::mission::project::Repository;
use crate::mission::record::{Record, plan};

/// Under `refs/notes/`.
pub(crate) const REF: &str = "px";

/// Attaches the note to the commit that has landed, if there is to be one.
pub(crate) fn write(mission: &MissionView) -> Result<()> {
    let landing = mission.record.progress.landing;
    let Some(landing) = landing.filter(|_| mission.project.config.keeps_records_in_notes()) else {
        return Ok(());
    };
    let Repository { repo, context, .. } = &mission.project;
    let Record { slug, progress, .. } = &mission.record;
    if progress.landed_nothing {
        // The commit is someone else's, and may have a note of its own.
        let name = repo.keep(&format!("records/{slug}"), landing.tip)?;
        context.note(format!("there is no commit for its note, so its records are kept as {name}"));
        return Ok(());
    }
    // A branch that was made anew from a lost commit has none of the records.
    let has_records =
        repo.entry(repo.tree_of(landing.tip)?, &mission.dir().join(plan::FILE_NAME))?;
    let earlier = progress.lost.filter(|_| has_records.is_none()).and_then(|it| repo.note(REF, it));
    let text = earlier.map_or_else(|| text(mission, landing.tip), |text| Ok(text + "\n"))?;
    // Git does not guard the notes' ref against another writer.
    let _lock = landings::exclude(repo)?;
    repo.set_note(REF, landing.commit, &forge::without_secrets(mission, &text))?;
    Ok(repo.let_notes_follow(REF)?)
}

fn text(mission: &MissionView, records: CommitId) -> Result<String> {
    let repo = &mission.project.repo;
    let mut parts = vec![mission.credits().join("\n")];
    let mut files = repo.files(repo.tree_of(records)?, &mission.dir())?;
    files.retain(|(path, _)| path.as_path().extension().is_some_and(|ending| ending == "md"));
    files.sort_by_key(|(path, _)| !path.as_path().ends_with(plan::FILE_NAME));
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
