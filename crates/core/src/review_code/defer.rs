//! Filing findings as Backlog.md tasks.

use px_agents::store;
use px_agents::text::{headline, printable};
use px_git::RepoPath;
use px_review::{PanelFinding, Severity};
use serde_json::json;

use super::subject::Subject;
use crate::Result;
use crate::shared::UserRepo;
use crate::shared::backlog::Backlog;
use crate::shared::model::{Slug, State};

/// 0 to 3. A finding about security, or one that several roles raised, is a step more urgent.
fn priority(found: &PanelFinding) -> usize {
    let is_pressing = found.roles.len() > 1 || found.roles.iter().any(|role| role == "security");
    let usual = match found.finding.severity {
        Severity::Critical => 1,
        Severity::Important => 2,
        _ => 3,
    };
    usual - usize::from(is_pressing)
}

pub(super) fn defer(subject: &Subject, findings: &[&PanelFinding]) -> Result<Vec<RepoPath>> {
    let UserRepo { context, checkout, side, config, .. } = &subject.user_repo;
    let backlog = Backlog::of(config, side)?;
    let tasks = backlog.tasks()?.tasks;
    let mut written = Vec::new();
    for found in findings {
        let mark = format!("Review finding {}.", found.id);
        if tasks.iter().any(|task| store::decode(&task.bytes).contains(&mark)) {
            continue;
        }
        let id = backlog.next_id()?;
        let priority = priority(found);
        let title = printable(&headline(&found.finding.title, 120));
        let front = [
            ("id", id.to_uppercase()),
            ("title", json!(title).to_string()),
            ("status", json!(backlog.status_for(State::Backlog).unwrap_or_default()).to_string()),
            ("assignee", "[]".into()),
            ("created_date", format!("'{}'", context.now().date())),
            ("labels", format!("[review, P{priority}]")),
            ("dependencies", "[]".into()),
            ("priority", ["high", "high", "medium", "low"][priority].into()),
        ];
        let front: String = front.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        let description = printable(&found.tagged().to_string()).replace('\n', "\n> ");
        let path = backlog.open.join(format!("{id} - {}.md", Slug::from_words(&title)));
        let text = format!("---\n{front}---\n\n## Description\n\n{mark}\n\n> {description}\n");
        store::write(&checkout.path().join(path.as_path()), text.as_bytes())?;
        written.push(path);
    }
    Ok(written)
}
