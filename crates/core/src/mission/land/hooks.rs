//! Getting a verified change past the user's commit hooks.

use px_agents::{Launcher, Step, text};
use px_git::{Commit, NewCommit, TreeId};
use px_review::{Assignment, Candidate, HookVerdict, Landing, Objection, render};
use serde_json::json;

use super::series;
use crate::Result;
use crate::mission::project::{IntegrateOptions, Repository};
use crate::mission::session::{Session, bookkeeping, message, progress};
use crate::mission::work::{LandingTerms, Stage, active, implement, rebase, submission};
use crate::shared::error::MissionError;
use crate::shared::model::State;

/// Verifies the mission for its landing, and makes its commit. Also gives the candidate, and no
/// landing if that changes nothing.
pub(crate) async fn prepare(
    mission: &mut Session,
    terms: LandingTerms,
    how: &IntegrateOptions,
) -> Result<(Candidate, Option<Landing>)> {
    let launcher = mission.project.launcher()?;
    let change_loop = mission.project.change_loop(None);
    // They do not run again on their own result, which a hook that stamps the time would never take.
    let mut accepted: Option<Commit> = None;
    loop {
        let verified = submission::submit(mission, Stage::Landing(terms), &launcher).await?;
        let candidate = verified.candidate().clone();
        if candidate.tree == candidate.base_tree {
            return Ok((candidate, None));
        }
        let text = how.message.clone().unwrap_or_else(|| message::text(mission));
        let message = message::compose(mission, &text, how)?;
        if accepted.is_none() && has_hooks(mission)? {
            match change_loop.run_commit_hooks(&verified, &message).await? {
                HookVerdict::Accepted { commit, tree } => {
                    accepted = Some(commit);
                    if tree != candidate.tree {
                        take_files(mission, &candidate, tree)?;
                        continue;
                    }
                }
                HookVerdict::MessageRefused(refusal) => {
                    if how.message.is_some() || !active::send_back(mission) {
                        let slug = mission.record.slug.clone();
                        return Err(
                            MissionError::MessageRefused { slug, output: refusal.detail }.into()
                        );
                    }
                    ask_for_message(mission, &launcher, &message, refusal).await?;
                    continue;
                }
                HookVerdict::FilesRefused(refusal) => {
                    mission.ledger.set_objections(Step::Active, &[refusal])?;
                    progress::enter(mission, State::Active)?;
                    return Err(mission.not_accepted());
                }
                _ => return Err(px_review::Error::NotWhatWasChecked.into()),
            }
        }
        if series::is_wanted(mission, how)
            && let Some(commits) =
                series::commits(mission, &verified, how, accepted.is_some()).await?
        {
            return Ok((candidate, Some(change_loop.prepare_series(verified, &commits)?)));
        }
        let landing = match &accepted {
            Some(commit) => change_loop.prepare_squash_like(verified, commit)?,
            None => change_loop.prepare_squash(verified, &message, false).await?,
        };
        return Ok((candidate, Some(landing)));
    }
}

/// Hooks in a folder of the checkout may be ones that git ignores, or that the mission has removed.
fn has_hooks(mission: &Session) -> Result<bool> {
    Ok(mission.project.repo.hooks_folder()?.is_some() || mission.checkout().has_commit_hooks()?)
}

/// Puts what a hook has changed on the mission's branch, to be checked like any other change.
fn take_files(mission: &mut Session, candidate: &Candidate, tree: TreeId) -> Result<()> {
    let Repository { repo, context, config, .. } = &mission.project;
    context.note("a commit hook changed files, so the result is checked again");
    let own = mission.candidate()?;
    let tree = match config.keeps_records_in_notes() {
        true => bookkeeping::with_folder_of(mission, tree, own.tree)?,
        false => tree,
    };
    // The branch keeps its commits if it is on that base already.
    let parent = if own.base == candidate.base { own.commit } else { candidate.base };
    let reason = format!("workflow({}): take the changes of a hook", mission.record.slug);
    let commit = repo.write_commit(NewCommit::new(tree, parent, &*reason), &context.now())?;
    rebase::move_to(mission, own.commit, commit, candidate.base)
}

async fn ask_for_message(
    mission: &mut Session,
    launcher: &Launcher,
    refused: &str,
    refusal: Objection,
) -> Result<()> {
    let said = text::ending(&refusal.detail, 500);
    mission.arrival = None;
    mission.project.context.note(format!("a hook refuses the commit's message: {said}"));
    let values = json!({"message": refused, "dir": mission.dir()});
    let prompt = render(include_str!("../../../prompts/mission/message.md"), values)?;
    let step = mission.step(Step::Active, prompt);
    let step = Assignment::InWorktree(step, mission.checkout(), mission.base_tip()?);
    let before = mission.project.repo.commit(mission.tip()?)?;
    // An agent that is resumed hears only this.
    let detail = "A hook refused the message for this work's one commit. Change no file. End your \
                  reply with another, as {\"status\": \"done\", \"message\": \"...\"}.";
    let asked = Objection::new(refusal.source, format!("{detail}\n\n{}", refusal.detail));
    mission.ledger.set_objections(Step::Active, &[asked])?;
    let work = mission.project.change_loop(Some(launcher)).work(&mission.ledger, step).await;
    mission.ledger.set_objections(Step::Active, &[])?;
    let work = work?;
    message::take_another(mission, &work, &before)?;
    implement::record_work(mission, work.agent.as_str())
}
