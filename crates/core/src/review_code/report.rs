//! The panel's report, and the copy of it that later commands choose findings from.

use px_agents::Step;
use px_review::{PanelReport, ReviewRequest};
use serde::{Deserialize, Serialize};

use super::subject::Subject;
use super::{Selection, scope};
use crate::Result;
use crate::shared::settings::panel;

const FILE_NAME: &str = "report.json";

#[derive(Serialize, Deserialize)]
struct Saved {
    report: PanelReport,
}

pub(super) async fn review(subject: &Subject) -> Result<Option<PanelReport>> {
    let Some(candidate) = scope::candidate(subject)? else { return Ok(None) };
    let panel = panel::load(&subject.user_repo.side)?;
    let launcher = subject.user_repo.launcher()?;
    launcher.ensure_installed(Step::Review, subject.options.reviewer.as_ref())?;
    let mut request = ReviewRequest::default();
    let transcripts = subject.records()?.file("transcripts");
    // Only the latest review's are kept. There may be none.
    let _ = std::fs::remove_dir_all(&transcripts);
    request.brief = include_str!("../../prompts/review_code/brief.md").into();
    request.pinned.clone_from(&subject.options.reviewer);
    request.transcripts = Some(transcripts);
    let (report, errors) =
        subject.user_repo.change_loop(&launcher).report_on(&candidate, &request, &panel).await?;

    let errors = errors.into_iter().map(crate::Error::from);
    let mut fatal: Vec<_> =
        errors.filter(|error| error.exit() == crate::Exit::CouldNotRun).collect();
    if fatal.len() == panel.roles.len() {
        return Err(fatal.swap_remove(0));
    }
    let saved = Saved { report };
    subject.records()?.save(FILE_NAME, &saved)?;
    Ok(Some(saved.report))
}

pub(super) fn report_with(subject: &Subject, selection: &Selection) -> Result<Option<PanelReport>> {
    let saved: Option<Saved> =
        subject.records()?.load_or_set_aside(FILE_NAME, &subject.user_repo.context)?;
    let has_them = |report: &PanelReport| {
        matches!(selection, Selection::Ids(_)) && selection.of(report).is_ok()
    };
    Ok(saved.map(|saved| saved.report).filter(has_them))
}
