//! Showing a mission on the forge, and hearing what people say there. Whatever fails here costs a
//! warning.

use px_forge::{NewPull, Pull, PullState, Remark, markdown};
use px_git::CommitId;
use px_review::{Objection, Policy, Review, Secrets, Source};

use crate::Result;
use crate::mission::project::Repository;
use crate::mission::record::Record;
use crate::mission::session::{Session, gates, message, progress};
use crate::shared::error::MissionError;
use crate::shared::forge::Connection;
use crate::shared::model::State;

/// Which of people's remarks send a mission back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remarks {
    All,
    /// Only a formal request for changes does, and it takes the other remarks along.
    Blocking,
}

fn connection(mission: &mut Session) -> Option<Connection> {
    if mission.forge_is_down {
        return None;
    }
    let connection = mission.project.forge();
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

/// Fast-forwards the forge's copy of the base, if the settings ask for that. Says whether the forge
/// then has all of the local one.
async fn sync_baseline(mission: &Session, connection: &Connection) -> Result<bool> {
    let Repository { repo, context, config, .. } = &mission.project;
    let base = &mission.record.base;
    let local = mission.base_tip()?;
    let push = || connection.remote.push(base, local).err().map(|error| error.to_string());
    let refusal = match connection.fetch(base)? {
        Some(there) if repo.is_ancestor(local, there)? => None,
        _ if !config.adapters.review.push_base => {
            context.note(format!(
                "{base} has commits that the forge lacks. Push it, or set adapters.review.pushBase"
            ));
            return Ok(false);
        }
        Some(there) if !repo.is_ancestor(there, local)? => {
            context.warn(format!(
                "{base} on the forge has diverged from the local one, and was not pushed"
            ));
            None
        }
        // An administrator's push would pass its rules over.
        Some(_) => match connection.forge.is_protected(base).await {
            Ok(false) => push(),
            Ok(true) => Some("it is protected".to_owned()),
            Err(error) => Some(format!("it may be protected ({error})")),
        },
        None => push(),
    };
    if let Some(why) = &refusal {
        context.warn(format!(
            "{base} was not pushed to the forge: {why}. `--pr` lands through the forge"
        ));
    }
    Ok(refusal.is_none())
}

/// Brings the local base up to the forge's, which is at `there`. Says whether it now has that commit.
pub(super) fn follow_base(mission: &Session, there: CommitId) -> Result<bool> {
    let Repository { repo, context, .. } = &mission.project;
    let base = &mission.record.base;
    let local = mission.base_tip()?;
    if repo.is_ancestor(there, local)? || !repo.is_ancestor(local, there)? {
        return Ok(repo.is_ancestor(there, local)?);
    }
    let remote = mission.project.required_forge()?.remote;
    mission.project.change_loop(None).follow(base, &remote, there)?;
    context.note(format!("{base} is now at {}, as on the forge", there.short()));
    Ok(true)
}

/// Shows the mission's branch in its one pull request. One that lands there is shown only once it
/// is approved.
pub(super) async fn publish(mission: &mut Session) {
    let Some(connection) = connection(mission).filter(|_| !mission.lands_through_forge()) else {
        return;
    };
    let published = push_and_open(mission, &connection).await;
    or_warn(mission, published);
}

async fn push_and_open(mission: &mut Session, connection: &Connection) -> Result<()> {
    // The mission's branch would take the base's commits along.
    if !sync_baseline(mission, connection).await?
        && !mission.project.config.adapters.review.push_base
    {
        return Ok(());
    }
    match push(mission, connection, mission.tip()?, None) {
        Err(crate::Error::Mission(error @ MissionError::PushedByOthers(_))) => {
            mission.project.context.warn(format!("{error}, so px did not"));
        }
        pushed => pushed?,
    }
    if mission.record.progress.pull.is_none() {
        let Record { slug, branch, base, title, .. } = &mission.record;
        let body =
            &format!("Mission `{slug}`. Its plan and checkpoints are in `{}`.", mission.dir());
        let title = &without_secrets(mission, title);
        let pull =
            connection.forge.ensure_pull(NewPull { head: branch, base, title, body }).await?;
        keep_pull(mission, pull);
    }
    mission.save()
}

pub(super) fn keep_pull(mission: &mut Session, pull: Pull) {
    mission.project.context.note(format!("pull request: {}", pull.url));
    mission.record.progress.pull = Some(pull.number);
    mission.record.progress.pull_url = Some(pull.url);
}

/// For text that px puts together, such as a reviewer's findings.
pub(super) fn without_secrets(mission: &Session, text: &str) -> String {
    Secrets::of(&mission.project.context.host.env).removed_from(text)
}

/// The checks see a change as a whole. Its message lands too, and a push shows each of its commits.
pub(super) fn secret_on_the_way(mission: &Session, policy: &Policy) -> Result<Option<Objection>> {
    let secrets = Secrets::of(&mission.project.context.host.env);
    let mut found = secrets.in_text(&message::text(mission)).map(|secret| {
        format!("the message for this work holds {secret}. End your reply with another `message`")
    });
    let has_forge = mission.project.forge().is_ok_and(|forge| forge.is_some());
    if found.is_none() && has_forge && !mission.lands_through_forge() {
        let in_history = secret_in_history(mission, mission.tip()?, None, policy)?;
        found = in_history.map(|it| format!("{it}. Rewrite the branch, so that no commit has it"));
    }
    Ok(found.map(|detail| Objection::check("secret", detail)))
}

fn secret_in_history(
    mission: &Session,
    tip: CommitId,
    on_forge: Option<CommitId>,
    policy: &Policy,
) -> Result<Option<String>> {
    let repo = &mission.project.repo;
    let commits =
        repo.range(&Vec::from_iter(on_forge.into_iter().chain([mission.base_tip()?])), tip)?;
    Ok(Secrets::of(&mission.project.context.host.env).in_commits(repo, &commits, policy)?)
}

/// Points the mission's branch on the forge at `commit`. That may build on a commit `on_forge`.
pub(super) fn push(
    mission: &mut Session,
    connection: &Connection,
    commit: CommitId,
    on_forge: Option<CommitId>,
) -> Result<()> {
    let there = connection.fetch(&mission.record.branch)?;
    if !is_own(mission, there, mission.tip()?)? {
        return Err(MissionError::PushedByOthers(mission.record.branch.clone()).into());
    }
    let policy = gates::path_policy(mission, mission.project.repo.tree_of(mission.base_tip()?)?)?;
    if let Some(found) = secret_in_history(mission, commit, on_forge, &policy)? {
        return Err(MissionError::SecretInHistory(found).into());
    }
    mission.record.progress.pushed.push(commit);
    mission.save()?;
    Ok(connection.remote.replace(&mission.record.branch, there, Some(commit))?)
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
    let posted = connection.forge.comment(pull, &without_secrets(mission, text)).await;
    or_warn(mission, posted.map_err(Into::into));
}

pub(super) async fn post_review(mission: &mut Session, review: &Review) {
    let round = mission.record.progress.round.as_ref().map_or(1, |round| round.number);
    let outcome = if review.approved { "approved" } else { "requested changes" };
    let findings = review.verdict.findings.iter();
    let findings = findings.map(|finding| format!("\n\n{}", markdown::code(&finding.to_string())));
    let text = format!("Review round {round}: `{}` {outcome}.", review.reviewer);
    post(mission, &(text + &findings.collect::<String>())).await;
}

/// Turns what people have newly said into objections, and says whether there were any.
pub(super) async fn take_remarks(mission: &mut Session, which: Remarks) -> Result<bool> {
    let Some(pull) = mission.record.progress.pull else { return Ok(false) };
    let Some(connection) = connection(mission) else { return Ok(false) };
    let remarks = connection.forge.remarks(pull).await.map_err(Into::into);
    or_warn(mission, remarks).map_or(Ok(false), |remarks| hear(mission, &remarks, which))
}

/// Like [`take_remarks`], with all that is on the forge now.
pub(super) fn hear(mission: &mut Session, all: &[Remark], which: Remarks) -> Result<bool> {
    close_withdrawn(mission, all)?;
    let is_new = |remark: &&Remark| !mission.record.progress.seen_remarks.contains(&remark.id);
    let remarks: Vec<_> = all.iter().filter(is_new).collect();
    remarks
        .iter()
        .for_each(|it| mission.project.context.note(format!("on the forge, {}", it.text)));
    if !remarks.iter().any(|remark| which == Remarks::All || remark.requests_changes) {
        return Ok(false);
    }
    // Where the forge merges, it holds the request itself, and its author must get to see the fix.
    let is_held_here = !mission.lands_through_forge();
    let mut requests = Vec::new();
    let mut others = Vec::new();
    for remark in remarks {
        let objection = Objection::new(Source::Person, &remark.text);
        mission.record.progress.seen_remarks.push(remark.id.clone());
        if remark.requests_changes && is_held_here {
            mission.record.progress.requests.insert(remark.id.clone(), objection.clone());
            requests.push(objection);
        } else {
            others.push(objection);
        }
    }
    progress::hear_people(mission, &requests, &others)?;
    Ok(true)
}

/// Closes each request for changes that its author has since approved, or that was dismissed.
fn close_withdrawn(mission: &mut Session, all: &[Remark]) -> Result<()> {
    let stands = |id: &String| all.iter().any(|it| it.requests_changes && it.id == *id);
    let progress = &mut mission.record.progress;
    let withdrawn: Vec<_> = progress.requests.extract_if(.., |id, _| !stands(id)).collect();
    // GitLab gives a reviewer's next request the same id.
    progress
        .seen_remarks
        .retain(|id| all.iter().any(|it| it.id == *id) || !id.starts_with("review-"));
    for (_, objection) in &withdrawn {
        mission.ledger.person_withdraws(objection)?;
    }
    let is_free = !withdrawn.is_empty() && mission.ensure_no_person_objects().is_ok();
    match is_free
        && mission.state() == State::Review
        && mission.ledger.history().approval().is_some()
    {
        true => progress::enter(mission, State::Approved),
        false => mission.save(),
    }
}

/// The forge's tip of the base, if a person has merged the pull request there.
pub(super) async fn merged_tip(mission: &mut Session) -> Option<CommitId> {
    let connection = connection(mission)?;
    let fetched = fetch_if_merged(mission, &connection).await;
    or_warn(mission, fetched).flatten()
}

async fn fetch_if_merged(mission: &Session, connection: &Connection) -> Result<Option<CommitId>> {
    let Some(pull) = mission.record.progress.pull else { return Ok(None) };
    match connection.forge.pull(pull).await?.state {
        PullState::Merged(_) => connection.fetch(&mission.record.base),
        _ => Ok(None),
    }
}

/// After a landing or when the mission is given up.
pub(super) async fn close_pull(mission: &mut Session) {
    let Some(connection) = connection(mission) else { return };
    let closed = close_on(mission, &connection).await;
    or_warn(mission, closed);
}

async fn close_on(mission: &Session, connection: &Connection) -> Result<()> {
    let Connection { forge, remote, .. } = connection;
    let Record { branch, base, progress, .. } = &mission.record;
    let landed = progress.landing.filter(|_| progress.state == State::Done);
    if landed.is_some()
        && !mission.lands_through_forge()
        && !sync_baseline(mission, connection).await?
    {
        // The pull request is then the change's only way there.
        return Ok(());
    }
    let Some(pull) = progress.pull else { return Ok(()) };
    if forge.pull(pull).await?.state == PullState::Open {
        let text = landed.map_or("Abandoned.".into(), |landing| {
            format!("Landed on `{base}` as {}.", landing.commit)
        });
        forge.comment(pull, &text).await?;
        forge.close(pull).await?;
    }
    if let Some(there) = connection.fetch(branch)?.filter(|there| progress.pushed.contains(there)) {
        remote.replace(branch, Some(there), None)?;
    }
    Ok(())
}
