//! The message of the commit that lands.

use px_agents::text::printable;
use px_git::CommitId;
use px_review::Work;
use serde::Deserialize;

use super::record::Record;
use super::session::Session;
use crate::Result;

/// A longer request stays in `MISSION.md`, and out of the commit's message.
const MAX_BODY_BYTES: usize = 4 << 10;

#[derive(Deserialize)]
struct Answer {
    message: String,
}

pub(super) fn compose(mission: &Session) -> String {
    let Record { slug, progress, .. } = &mission.record;
    let text = progress.message.clone().unwrap_or_else(|| of_request(&mission.record));
    let mut message = format!("{}\n\nMission: {slug}\n", text.trim());
    for (role, agent) in
        [("Implementer", mission.implementer().as_ref()), ("Reviewer", progress.reviewer())]
    {
        message.extend(agent.map(|agent| format!("{role}: {agent}\n")));
    }
    message
}

fn of_request(Record { title, request, task_file, .. }: &Record) -> String {
    let has_body = task_file.is_none() && request != title && request.len() <= MAX_BODY_BYTES;
    let body = request.strip_prefix(title.as_str()).unwrap_or(request).trim();
    format!("{title}\n\n{}", printable(if has_body { body } else { "" }))
}

/// Keeps the message that an agent gave in its answer, or else in a commit on top of `before`.
pub(super) fn take(mission: &mut Session, work: &Work, before: CommitId) -> Result<()> {
    let answered = work.answer::<Answer>().ok().map(|answer| answer.message);
    let tip = mission.tip()?;
    let committed = (tip != before).then(|| mission.project.repo.commit(tip)).transpose()?;
    let message = answered.or(committed.map(|commit| commit.text().into_owned()));
    if let Some(message) = message.filter(|message| !message.trim().is_empty()) {
        mission.record.progress.message = Some(printable(&message));
    }
    mission.save()
}
