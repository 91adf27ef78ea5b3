//! One agent's visit to one repository.

use std::sync::{Arc, Mutex, PoisonError};

use px_agents::{Launcher, Observer};
use px_git::RepoPath;

use super::repositories::{Place, Repositories};
use super::request::Request;
use super::result::Answer;
use super::{RepoResult, change};
use crate::Result;
use crate::shared::UserRepo;

pub(super) async fn visit(
    repos: &Repositories,
    place: &Place,
    request: &Request,
) -> Result<RepoResult> {
    let mut context = repos.context.clone();
    context.cwd.clone_from(&place.path);
    let user_repo = UserRepo::open(&context)?;
    let limited = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&limited);
    let outer = context.agent_observer();
    let launcher =
        user_repo.launcher()?.observed_by(Observer::new(move |event: px_agents::Event| {
            if matches!(event.kind, px_agents::EventKind::LimitHit { .. }) {
                seen.lock().unwrap_or_else(PoisonError::into_inner).push(event.agent.clone());
            }
            outer.emit(event);
        }));

    let before = user_repo.checkout.snapshot()?;
    let outcome = match request.may_write {
        true => change::make(&user_repo, &launcher, &place.name, request).await,
        false => look(&user_repo, &launcher, &place.name, request, before).await,
    };
    let changes = user_repo
        .repo
        .changes(before, user_repo.checkout.snapshot()?)?
        .into_iter()
        .map(|change| change.path);
    let changed_meanwhile: Vec<_> =
        changes.filter(|path| !path.is_within(&".momentum".into())).collect();
    if !changed_meanwhile.is_empty() {
        context.warn(format!(
            "{} changed while an agent ran: {}",
            place.path.display(),
            RepoPath::list(&changed_meanwhile)
        ));
    }
    let limited = limited.lock().unwrap_or_else(PoisonError::into_inner).clone();
    Ok(RepoResult {
        repo: place.path.clone(),
        name: place.name.clone(),
        limited,
        changed_meanwhile,
        ..outcome?
    })
}

/// The copy has the user's commit checked out, with their uncommitted files on top.
async fn look(
    user_repo: &UserRepo,
    launcher: &Launcher,
    name: &str,
    request: &Request,
    files: px_git::TreeId,
) -> Result<RepoResult> {
    let head = user_repo.checkout.head().or_else(|_| user_repo.repo.scaffold(files, None))?;
    let step = request.step(&user_repo.repo, name)?;
    let said = user_repo.change_loop(launcher).ask::<Answer>(head, Some(files), step).await?;
    let result = RepoResult::of(said.value, said.reply.conversation.agent);
    Ok(RepoResult { discarded_writes: said.discarded_writes, ..result })
}
