//! Showing a mission on the forge, and hearing what people say there. Whatever fails here costs a
//! warning.

use px_forge::{NewPull, Pull, PullState, Remark, markdown};
use px_git::CommitId;
use px_review::{FromPerson, Objection, Proof, Review, Secrets, Source};

use crate::Result;
use crate::mission::claim::{Claim, MissionView, gates, progress};
use crate::mission::project::Repository;
use crate::mission::record::Record;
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

/// What one command knows of the forge.
#[derive(Default)]
pub(super) struct ForgeLink {
    /// Set after a failure, so that a forge that is down costs one warning and one wait.
    pub(super) is_down: bool,
}

impl ForgeLink {
    /// Shows the mission's branch in its one pull request. One that lands there is shown only once it
    /// is approved.
    pub(super) async fn publish(&mut self, mission: &mut Claim) {
        let Some(connection) = self.connection(mission).filter(|_| !mission.lands_through_forge())
        else {
            return;
        };
        let published = push_and_open(mission, &connection).await;
        self.or_warn(mission, published);
    }

    pub(super) async fn post(&mut self, mission: &MissionView, text: &str) {
        let Some(pull) = mission.record.progress.pull else { return };
        let Some(connection) = self.connection(mission) else { return };
        let posted = connection.forge.comment(pull, &without_secrets(mission, text)).await;
        self.or_warn(mission, posted.map_err(Into::into));
    }

    pub(super) async fn post_review(&mut self, mission: &MissionView, review: &Review) {
        let round = mission.record.progress.round.as_ref().map_or(1, |round| round.number);
        let outcome = if review.approved { "approved" } else { "requested changes" };
        let findings = review.verdict.findings.iter();
        let findings =
            findings.map(|finding| format!("\n\n{}", markdown::code(&finding.to_string())));
        let text = format!("Review round {round}: `{}` {outcome}.", review.reviewer);
        let waivers = mission.ledger.history().proof().map(Proof::waivers).unwrap_or_default();
        let waivers =
            waivers.iter().map(|it| format!("\n\n{}", markdown::code(&format!("Waived: {it}"))));
        self.post(mission, &(text + &findings.chain(waivers).collect::<String>())).await;
    }

    /// Turns what people have newly said into objections, and says whether there were any.
    pub(super) async fn take_remarks(
        &mut self,
        mission: &mut Claim,
        which: Remarks,
    ) -> Result<bool> {
        let Some(pull) = mission.record.progress.pull else { return Ok(false) };
        let Some(connection) = self.connection(mission) else { return Ok(false) };
        let remarks = connection.forge.remarks(pull).await.map_err(Into::into);
        self.or_warn(mission, remarks).map_or(Ok(false), |remarks| hear(mission, &remarks, which))
    }

    /// The forge's tip of the base, if a person has merged the pull request there.
    pub(super) async fn merged_tip(&mut self, mission: &MissionView) -> Option<CommitId> {
        let connection = self.connection(mission)?;
        let fetched = fetch_if_merged(mission, &connection).await;
        self.or_warn(mission, fetched).flatten()
    }

    /// After a landing or when the mission is given up.
    pub(super) async fn close_pull(&mut self, mission: &MissionView) {
        let Some(connection) = self.connection(mission) else { return };
        let closed = close_on(mission, &connection).await;
        self.or_warn(mission, closed);
    }

    fn connection(&mut self, mission: &MissionView) -> Option<Connection> {
        if self.is_down {
            return None;
        }
        let connection = mission.project.forge();
        self.or_warn(mission, connection).flatten()
    }

    fn or_warn<T>(&mut self, mission: &MissionView, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        mission.project.context.warn(format!("going on without the forge: {error}"));
        self.is_down = true;
        None
    }
}

/// Fast-forwards the forge's copy of the base, if the settings ask for that. Says whether the forge
/// then has all of the local one.
async fn sync_baseline(mission: &MissionView, connection: &Connection) -> Result<bool> {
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
pub(super) fn follow_base(project: &Repository, there: CommitId) -> Result<bool> {
    let Repository { repo, context, base, .. } = project;
    let local = repo.branch_tip(base)?;
    if repo.is_ancestor(there, local)? || !repo.is_ancestor(local, there)? {
        return Ok(repo.is_ancestor(there, local)?);
    }
    let remote = project.required_forge()?.remote;
    project.change_loop(None).follow(base, &remote, (local, there))?;
    context.note(format!("{base} is now at {}, as on the forge", there.short()));
    Ok(true)
}

async fn push_and_open(mission: &mut Claim, connection: &Connection) -> Result<()> {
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

pub(super) fn keep_pull(mission: &mut Claim, pull: Pull) {
    mission.project.context.note(format!("pull request: {}", pull.url));
    mission.record.progress.pull = Some(pull.number);
    mission.record.progress.pull_url = Some(pull.url);
}

/// For text that px puts together, such as a reviewer's findings.
pub(super) fn without_secrets(mission: &MissionView, text: &str) -> String {
    Secrets::of(&mission.project.context.host.env).removed_from(text)
}

/// Points the mission's branch on the forge at `commit`. That may build on a commit `on_forge`.
pub(super) fn push(
    mission: &mut Claim,
    connection: &Connection,
    commit: CommitId,
    on_forge: Option<CommitId>,
) -> Result<()> {
    let there = connection.fetch(&mission.record.branch)?;
    if !is_own(mission, there, mission.tip()?)? {
        return Err(MissionError::PushedByOthers(mission.record.branch.clone()).into());
    }
    let Repository { repo, context, .. } = &mission.project;
    let base = mission.base_tip()?;
    let policy = gates::policy(mission, repo.tree_of(base)?, Vec::new())?;
    let commits = repo.range(&Vec::from_iter(on_forge.into_iter().chain([base])), commit)?;
    if let Some(found) = Secrets::of(&context.host.env).in_commits(repo, &commits, &policy)? {
        return Err(MissionError::SecretInHistory(found).into());
    }
    mission.record.progress.pushed.push(commit);
    mission.save()?;
    Ok(connection.remote.replace(&mission.record.branch, there, Some(commit))?)
}

/// Whether replacing the branch on the forge loses nobody's commit.
fn is_own(mission: &MissionView, there: Option<CommitId>, tip: CommitId) -> Result<bool> {
    let Some(there) = there else { return Ok(true) };
    Ok(mission.record.progress.pushed.contains(&there)
        || mission.project.repo.is_ancestor(there, tip)?)
}

/// Like [`ForgeLink::take_remarks`], with all that is on the forge now.
pub(super) fn hear(mission: &mut Claim, all: &[Remark], which: Remarks) -> Result<bool> {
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
fn close_withdrawn(mission: &mut Claim, all: &[Remark]) -> Result<()> {
    let stands = |id: &String| all.iter().any(|it| it.requests_changes && it.id == *id);
    let progress = &mut mission.record.progress;
    let withdrawn: Vec<_> = progress.requests.extract_if(.., |id, _| !stands(id)).collect();
    // GitLab gives a reviewer's next request the same id.
    progress
        .seen_remarks
        .retain(|id| all.iter().any(|it| it.id == *id) || !id.starts_with("review-"));
    for (_, objection) in &withdrawn {
        mission.ledger.hear(FromPerson::Withdraws(objection))?;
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

async fn fetch_if_merged(
    mission: &MissionView,
    connection: &Connection,
) -> Result<Option<CommitId>> {
    let Some(pull) = mission.record.progress.pull else { return Ok(None) };
    match connection.forge.pull(pull).await?.state {
        PullState::Merged(_) => connection.fetch(&mission.record.base),
        _ => Ok(None),
    }
}

async fn close_on(mission: &MissionView, connection: &Connection) -> Result<()> {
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
