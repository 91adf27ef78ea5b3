//! An issue of the forge as a mission's request.

use px_forge::{Issue, IssueNumber};

use super::repository::Repository;
use super::subject;
use crate::Result;
use crate::mission::record::Record;
use crate::shared::model::Slug;

/// The mission for `request`, if that is `#` and a number. An issue is read once, so what is written
/// there later does not reach an agent.
pub(crate) async fn resolve(project: &Repository, request: &str) -> Result<Option<Record>> {
    let Some(number) = request.trim().strip_prefix('#').and_then(|it| it.parse().ok()) else {
        return Ok(None);
    };
    let number = IssueNumber(number);
    let (latest, free) = find(project, number)?;
    if latest.is_some() {
        return Ok(latest);
    }
    let issue = project.required_forge()?.forge.issue(number).await?;
    new_record(project, free, number, &issue.title, &request_of(&issue)).map(Some)
}

pub(crate) fn name_of(number: IssueNumber) -> Result<Slug> {
    Ok(format!("issue-{number}").parse()?)
}

/// The latest mission for an issue, and the name for its next one.
pub(crate) fn find(project: &Repository, number: IssueNumber) -> Result<(Option<Record>, Slug)> {
    let name = name_of(number)?;
    let mut latest = None;
    for slug in name.variants() {
        match subject::existing(project, &slug)? {
            Some(record) if record.progress.issue == Some(number) => latest = Some(record),
            Some(_) => {}
            None => return Ok((latest, slug)),
        }
    }
    Ok((latest, name.clone()))
}

pub(crate) fn request_of(issue: &Issue) -> String {
    format!("{}\n\n{}", issue.title, issue.body).trim().to_owned()
}

pub(crate) fn new_record(
    project: &Repository,
    slug: Slug,
    number: IssueNumber,
    title: &str,
    request: &str,
) -> Result<Record> {
    let mut record = subject::new_record(project, slug, title, request)?;
    record.progress.issue = Some(number);
    Ok(record)
}
