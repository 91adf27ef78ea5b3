//! Telling an author what was objected to.

use px_agents::{Conversation, Task};
use serde_json::json;

use crate::model::prompt::render;
use crate::model::{Objection, Result, Source};

/// What an author is told at the start of a fix round.
pub fn fix_prompt(objections: &[Objection]) -> Result<String> {
    let has_findings =
        objections.iter().any(|it| it.source == Source::Check(Objection::PROOF.into()));
    let objections = objections.iter().map(|o| json!({"heading": o.heading(), "detail": o.detail}));
    render(
        include_str!("../../prompts/fix.md"),
        json!({"objections": objections.collect::<Vec<_>>(), "has_findings": has_findings}),
    )
}

/// Turns `task` into a fix round, which continues `conversation` where that can be done.
pub(super) fn make_fix_round(
    task: &mut Task,
    objections: &[Objection],
    conversation: Option<Conversation>,
) -> Result<()> {
    let fix = fix_prompt(objections)?;
    task.prompt = format!("{}\n# Fix round\n\n{fix}", task.prompt);
    task.follow_up = conversation.map(|conversation| (conversation, fix));
    Ok(())
}
