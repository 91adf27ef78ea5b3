//! The pull request of a work branch.

use px_agents::text::headline;
use px_forge::{NewPull, PullNumber, PullState};
use px_git::{BranchName, Commit, CommitId, NewCommit, Pick, Repo};
use serde::{Deserialize, Serialize};

use super::planned::Planned;
use super::{
    BackmergeError, Config, Options, RunEvent, Summary, memory, phrases, report, target_name,
};
use crate::shared::forge::Connection;
use crate::{Context, EventKind, Result};

const RECORD: &str = "pull-request.json";

/// What this clone last proposed.
#[derive(Serialize, Deserialize)]
struct Proposed {
    number: PullNumber,
    commit: CommitId,
}

/// Takes the forge's target for the run, so that no unpushed commit goes along. The work branch goes
/// on from its open pull request, and starts afresh after one that was merged, with the commits that
/// were made since.
pub(super) async fn catch_up(
    context: &Context,
    connection: &Connection,
    options: &mut Options,
) -> Result<()> {
    let repo = context.repo()?;
    let target_ref = options.target_ref.clone().ok_or(BackmergeError::MissingRef("target"))?;
    let name = target_name::short(&repo, &target_ref)?;
    let base = name.parse::<BranchName>().ok().map(|base| connection.fetch(&base)).transpose()?;
    let target = base.flatten().ok_or_else(|| BackmergeError::NoBase(name.clone()))?;
    options.target_on_forge = Some(target);
    let named = options.work_branch.clone().or(Config::load(context, &repo, options)?.work_branch);
    let branch = target_name::work_branch(&repo, named.as_deref(), &target_ref, target)?;
    if branch.as_str() == name {
        return Err(BackmergeError::WorkIsTarget(branch).into());
    }
    if options.dry_run || options.reset_work_branch {
        return Ok(());
    }

    let records = memory::records(&repo, &branch);
    let _lock = records.claim(format_args!("branch {branch}"))?;
    let here = repo.branch(&branch)?;
    let mut start = None;
    if connection.forge.find_pull(&branch).await?.is_some() {
        start = connection.fetch(&branch)?;
        if let Some((here, there)) = here.zip(start) {
            start = start.filter(|_| repo.is_ancestor(here, there).unwrap_or(false));
        }
    } else if let Some(last) = records.load_or_set_aside::<Proposed>(RECORD, context)?
        && let PullState::Merged(_) = connection.forge.pull(last.number).await?.state
        && let Some(here) =
            here.filter(|here| repo.is_ancestor(last.commit, *here).unwrap_or(false))
    {
        // After a squash, git would not know that the target has these commits.
        start = Some(carried_on(context, &repo, &branch, last.commit, target)?);
        context.note(format!(
            "pull request {} was merged, so {branch} starts afresh; it was at {}",
            last.number,
            here.short()
        ));
    }
    if let Some(start) = start.filter(|start| here != Some(*start)) {
        repo.ensure_not_checked_out(&branch)?;
        repo.move_branch(&branch, here, start, "xab: follow the forge", &context.now())?;
    }
    Ok(())
}

/// `tip`, with copies of the commits that `branch` has gained since it was `proposed`.
fn carried_on(
    context: &Context,
    repo: &Repo,
    branch: &BranchName,
    proposed: CommitId,
    mut tip: CommitId,
) -> Result<CommitId> {
    for commit in repo.range(&[proposed, tip], repo.branch_tip(branch)?)? {
        let before = repo.tree_of(tip)?;
        let picked = (!commit.is_merge()).then(|| repo.pick(&commit, before, &[])).transpose()?;
        let Some(Pick::Clean(tree)) = picked else {
            let branch = branch.clone();
            return Err(BackmergeError::LaterWork { branch, proposed, commit: commit.id }.into());
        };
        if tree != before {
            context.note(format!("carrying on {} {}", commit.id.short(), commit.subject()));
            let copy = NewCommit::new(tree, tip, commit.message.clone()).authored_like(&commit);
            tip = repo.write_commit(copy, &context.now())?;
        }
    }
    Ok(tip)
}

/// Gives the page of the pull request. There is none if the work branch changes nothing.
pub(super) async fn publish(
    plan: &Planned,
    connection: &Connection,
    summary: &Summary,
) -> Result<Option<String>> {
    let Planned { context, repo, work_branch, .. } = plan;
    let tip = repo.branch_tip(work_branch)?;
    if repo.tree_of(tip)? == repo.tree_of(repo.merge_base(plan.target, tip)?)? {
        context.note(format!("{work_branch} has nothing to propose"));
        return Ok(None);
    }
    let records = memory::records(repo, work_branch);
    let open = connection.forge.find_pull(work_branch).await?;
    let there = connection.fetch(work_branch)?;
    if let Some(there) = there.filter(|there| *there != tip) {
        let is_free = (open.is_none() || plan.options.reset_work_branch)
            && has_only_picks(repo, plan.target, there)?;
        if !is_free && !repo.is_ancestor(there, tip)? {
            return Err(BackmergeError::ForeignWork(work_branch.clone()).into());
        }
    }
    if there != Some(tip) {
        connection.remote.replace(work_branch, there, Some(tip)).inspect_err(|error| {
            if error.to_string().contains("workflow") {
                context.warn("GitHub takes a change to a workflow file only from a token with the `workflow` scope");
            }
        })?;
    }

    let records_say = records.load_or_set_aside::<Proposed>(RECORD, context)?;
    let is_described =
        there == Some(tip) && summary.failed == 0 && records_say.is_none_or(|it| it.commit == tip);
    let pull = match open.filter(|_| is_described) {
        Some(pull) => pull,
        None => {
            let commits = repo.range(&[plan.target], tip)?;
            let secrets = px_review::Secrets::of(&context.host.env);
            let body = secrets.removed_from(&report::for_a_pull_request(plan, summary, &commits));
            let base = plan.target_name.parse()?;
            let new = NewPull {
                head: work_branch,
                base: &base,
                title: &title(plan, summary, &commits),
                body: &body,
            };
            connection.forge.ensure_pull(new).await?
        }
    };
    records.save(RECORD, &Proposed { number: pull.number, commit: tip })?;
    context.emit(EventKind::Backmerge(RunEvent::PullRequest {
        number: pull.number.0,
        url: pull.url.clone(),
    }));
    Ok(Some(pull.url))
}

/// Whether all that `tip` adds to `target` can be carried again, so that replacing it loses nothing.
fn has_only_picks(repo: &Repo, target: CommitId, tip: CommitId) -> Result<bool> {
    Ok(repo
        .range(&[target], tip)?
        .iter()
        .all(|it| it.is_merge() || it.text().contains(phrases::PICKED_FROM)))
}

fn title(plan: &Planned, summary: &Summary, commits: &[Commit]) -> String {
    let source_of =
        |commit: &Commit| summary.decisions.iter().find(|it| it.new_commit == Some(commit.id));
    let what = match (commits, &plan.options.pull_requests[..]) {
        ([only], _) => {
            source_of(only).map_or_else(|| only.subject(), |source| source.subject.clone())
        }
        (_, [number]) if commits.len() == summary.applied => format!("Backport #{number}"),
        _ => format!("Backport {} commits", commits.len()),
    };
    headline(&format!("[{}] {what}", plan.target_name), 200)
}
