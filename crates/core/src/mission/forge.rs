//! A mission's pull request. The forge is a viewer: whatever fails here costs a warning.

use std::path::Path;

use px_agents::store::{self, FileError};
use px_git::{CommitId, Remote};
use px_review::forge::Forge;
use px_review::{Objection, Review, Source};

use super::record::Record;
use super::repository::Repository;
use super::session::Session;
use super::{MissionError, State, progress};
use crate::Result;
use crate::shared::settings::Provider;

/// Which of people's remarks send a mission back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remarks {
    All,
    /// Only a formal request for changes does, and it takes the other remarks along.
    Blocking,
}

pub(super) struct Connection {
    pub(super) forge: Forge,
    pub(super) remote: Remote,
}

/// The configured forge, if there is one. Nothing is sent yet.
pub(super) fn connect(project: &Repository) -> Result<Option<Connection>> {
    let settings = &project.config.adapters.review;
    let missing = |what: &str| MissionError::ForgeSettings(format!("{what} is not set"));
    let repository = || settings.repo.as_deref().ok_or_else(|| missing("adapters.review.repo"));
    let remote = project.repo.remote(&settings.remote);
    let (forge, remote) = match settings.provider.unwrap_or_default() {
        Provider::None => return Ok(None),
        Provider::Github => (Forge::github(&project.context.host.env, repository()?), remote),
        Provider::Forgejo => {
            let url =
                settings.base_url.as_deref().ok_or_else(|| missing("adapters.review.baseUrl"))?;
            let token = forgejo_token(project)?
                .ok_or_else(|| missing("FORGEJO_TOKEN or FORGEJO_TOKEN_FILE"))?;
            (
                Forge::forgejo(url, repository()?, &token),
                remote.authorized(url, &format!("token {token}")),
            )
        }
    };
    if remote.url().is_none() {
        return Err(missing(&format!("the git remote `{}`", settings.remote)).into());
    }
    Ok(Some(Connection { forge: forge.map_err(MissionError::from)?, remote }))
}

fn forgejo_token(project: &Repository) -> Result<Option<String>> {
    let env = &project.context.host.env;
    if let Some(token) = env.text("FORGEJO_TOKEN") {
        return Ok(Some(token.to_owned()));
    }
    let Some(path) = env.get("FORGEJO_TOKEN_FILE").map(Path::new) else { return Ok(None) };
    let bytes = std::fs::read(project.context.cwd.join(path)).map_err(FileError::io(path))?;
    Ok(Some(store::decode(&bytes).trim().to_owned()))
}

fn connection(mission: &mut Session) -> Option<Connection> {
    if mission.forge_is_down {
        return None;
    }
    let connection = connect(&mission.project);
    or_warn(mission, connection).flatten()
}

fn or_warn<T>(mission: &mut Session, result: Result<T>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    mission.project.context.warn(format!("going on without the forge: {error}"));
    mission.forge_is_down = true;
    None
}

/// Fast-forwards the forge's copy of the base. One that has diverged is left as it is.
fn sync_baseline(mission: &Session, remote: &Remote) -> Result<()> {
    let repo = &mission.project.repo;
    let base = &mission.record.base;
    let local = mission.base_tip()?;
    match remote.fetch(base)? {
        Some(there) if repo.is_ancestor(local, there)? => {}
        Some(there) if !repo.is_ancestor(there, local)? => mission.project.context.warn(format!(
            "{base} on the forge has diverged from the local one, and was not pushed"
        )),
        _ => remote.push(base, local)?,
    }
    Ok(())
}

/// Shows the mission's branch in its one pull request.
pub(super) async fn publish(mission: &mut Session) {
    let Some(connection) = connection(mission) else { return };
    let published = push_and_open(mission, &connection).await;
    or_warn(mission, published);
}

async fn push_and_open(
    mission: &mut Session,
    Connection { forge, remote }: &Connection,
) -> Result<()> {
    sync_baseline(mission, remote)?;
    let tip = mission.tip()?;
    let there = remote.fetch(&mission.record.branch)?;
    if is_own(mission, there, tip)? {
        mission.record.progress.pushed.push(tip);
        mission.save()?;
        remote.replace(&mission.record.branch, there, Some(tip))?;
    } else {
        let branch = &mission.record.branch;
        mission
            .project
            .context
            .warn(format!("someone else pushed to {branch} on the forge, so px did not"));
    }
    if mission.record.progress.pull.is_none() {
        let Record { slug, branch, base, title, .. } = &mission.record;
        let body =
            format!("Mission `{slug}`. Its plan and checkpoints are in `{}`.", mission.dir());
        let pull =
            forge.ensure_pull(branch, base, title, &body).await.map_err(MissionError::from)?;
        mission.project.context.note(format!("pull request: {}", pull.url));
        mission.record.progress.pull = Some(pull.number);
    }
    mission.save()
}

/// Whether replacing the branch on the forge loses nobody's commit.
fn is_own(mission: &Session, there: Option<CommitId>, tip: CommitId) -> Result<bool> {
    let Some(there) = there else { return Ok(true) };
    Ok(mission.record.progress.pushed.contains(&there)
        || mission.project.repo.is_ancestor(there, tip)?)
}

pub(super) async fn post(mission: &mut Session, text: &str) {
    let Some(pull) = mission.record.progress.pull else { return };
    let Some(connection) = connection(mission) else { return };
    let posted = connection.forge.comment(pull, text).await;
    or_warn(mission, posted.map_err(|error| MissionError::from(error).into()));
}

pub(super) async fn post_review(mission: &mut Session, review: &Review) {
    let round = mission.record.progress.round.as_ref().map_or(1, |round| round.number);
    let outcome = if review.approved { "approved" } else { "requested changes" };
    // Indented, a reviewer's words stay text: no mention, link or image comes alive.
    let findings = review.verdict.findings.iter();
    let findings = findings
        .map(|finding| format!("\n\n    {}", finding.to_string().replace(['\r', '\n'], "\n    ")));
    let text = format!("Review round {round}: `{}` {outcome}.", review.reviewer);
    post(mission, &(text + &findings.collect::<String>())).await;
}

/// Turns what people have newly said into objections, and says whether there were any.
pub(super) async fn take_remarks(mission: &mut Session, which: Remarks) -> Result<bool> {
    let Some(pull) = mission.record.progress.pull else { return Ok(false) };
    let Some(connection) = connection(mission) else { return Ok(false) };
    let remarks =
        connection.forge.remarks(pull).await.map_err(|error| MissionError::from(error).into());
    let mut remarks = or_warn(mission, remarks).unwrap_or_default();
    remarks.retain(|remark| !mission.record.progress.seen_remarks.contains(&remark.id));
    remarks
        .iter()
        .for_each(|remark| mission.project.context.note(format!("on the forge, {}", remark.text)));
    if !remarks.iter().any(|remark| which == Remarks::All || remark.requests_changes) {
        return Ok(false);
    }
    mission.record.progress.seen_remarks.extend(remarks.iter().map(|remark| remark.id.clone()));
    let said = |requests_changes: bool| -> Vec<_> {
        let of_kind = remarks.iter().filter(|remark| remark.requests_changes == requests_changes);
        of_kind.map(|remark| Objection::new(Source::Person, &remark.text)).collect()
    };
    progress::hear_people(mission, &said(true), &said(false))?;
    Ok(true)
}

/// The forge's tip of the base, if a person has merged the pull request there.
pub(super) async fn merged_tip(mission: &mut Session) -> Option<CommitId> {
    let connection = connection(mission)?;
    let fetched = fetch_if_merged(mission, &connection).await;
    or_warn(mission, fetched).flatten()
}

async fn fetch_if_merged(
    mission: &Session,
    Connection { forge, remote }: &Connection,
) -> Result<Option<CommitId>> {
    let Some(pull) = mission.record.progress.pull else { return Ok(None) };
    if !forge.pull(pull).await.map_err(MissionError::from)?.is_merged() {
        return Ok(None);
    }
    Ok(remote.fetch(&mission.record.base)?)
}

/// After a landing or when the mission is given up.
pub(super) async fn close_pull(mission: &mut Session) {
    let Some(connection) = connection(mission) else { return };
    let closed = close_on(mission, &connection).await;
    or_warn(mission, closed);
}

async fn close_on(mission: &Session, Connection { forge, remote }: &Connection) -> Result<()> {
    let Record { branch, base, progress, .. } = &mission.record;
    let landed = progress.landing.filter(|_| progress.state == State::Done);
    if landed.is_some() {
        sync_baseline(mission, remote)?;
    }
    let Some(pull) = progress.pull else { return Ok(()) };
    if !forge.pull(pull).await.map_err(MissionError::from)?.is_merged() {
        let text = landed.map_or("Abandoned.".into(), |landing| {
            format!("Landed on `{base}` as {}.", landing.commit)
        });
        forge.comment(pull, &text).await.map_err(MissionError::from)?;
        forge.close(pull).await.map_err(MissionError::from)?;
    }
    if let Some(there) = remote.fetch(branch)?.filter(|there| progress.pushed.contains(there)) {
        remote.replace(branch, Some(there), None)?;
    }
    Ok(())
}
