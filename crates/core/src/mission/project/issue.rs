//! An issue of the forge as a mission's request.

use px_forge::IssueNumber;

use super::repository::Repository;
use super::subject;
use crate::Result;
use crate::mission::record::Record;

/// The mission for `request`, if that is `#` and a number. An issue is read once, so what is written
/// there later does not reach an agent.
pub(crate) async fn resolve(project: &Repository, request: &str) -> Result<Option<Record>> {
    let Some(number) = request.trim().strip_prefix('#').and_then(|it| it.parse().ok()) else {
        return Ok(None);
    };
    let number = IssueNumber(number);
    let name: crate::shared::model::Slug = format!("issue-{number}").parse()?;
    let mut slug = name.clone();
    for variant in name.variants() {
        slug = variant;
        match subject::existing(project, &slug)? {
            Some(record) if record.progress.issue == Some(number) => return Ok(Some(record)),
            Some(_) => {}
            None => break,
        }
    }
    let issue = project.required_forge()?.forge.issue(number).await?;
    let request = format!("{}\n\n{}", issue.title, issue.body);
    let mut record = subject::new_record(project, slug, &issue.title, request.trim())?;
    record.progress.issue = Some(number);
    Ok(Some(record))
}
