//! Leaving a handoff in another repository, and picking one up.

use std::path::{Path, PathBuf};

use px_agents::store::{self, FileError};
use px_agents::{AgentName, Step};
use px_git::RepoPath;

use super::repositories::{Repositories, folder_name};
use super::request::Request;
use super::tracking::{self, Entry, Kind};
use super::{EcosystemError, Handoff, RepoResult, visit};
use crate::Result;
use crate::shared::UserRepo;

/// The files of the handoffs that wait in `repo`, oldest first.
pub(super) fn waiting(repo: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(repo.join(".momentum/inbox"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path());
    let mut files: Vec<_> =
        files.filter_map(|path| Some((tracking::number_in(&path, "handoff")?, path))).collect();
    files.sort();
    files.into_iter().map(|(_, path)| path).collect()
}

pub(super) fn hand_off(repos: &Repositories, to: &str, mut handoff: Handoff) -> Result<Handoff> {
    let origin = &repos.origin.path;
    let to = repos.resolve(to)?;
    if to.path == *origin {
        return Err(EcosystemError::HandoffToSelf.into());
    } else if handoff.summary.trim().is_empty() {
        return Err(EcosystemError::Empty("summary").into());
    }
    if handoff.files_touched.is_empty() {
        handoff.files_touched = changed_files(repos)?.iter().map(ToString::to_string).collect();
    }
    handoff.from_repo = origin.display().to_string();
    handoff.to_repo = to.path.display().to_string();
    handoff.created_at = format!("{:.3}", repos.context.now().timestamp());
    handoff.originating_phase = tracking::active_phase(origin).unwrap_or_default();
    let (id, path) = tracking::write_numbered(&to.path, "inbox", "handoff", |id| {
        id.clone_into(&mut handoff.handoff_id);
        handoff.render()
    })?;

    tracking::log_session(
        repos,
        "handoff",
        &format!("to {}: {}", to.name, handoff.summary),
        &id,
        &path,
    );
    let file = tracking::relative(&path, origin);
    let entry = Entry {
        kind: Kind::Decision,
        title: format!("Handoff #{id} → {}", to.name),
        topics: format!("handoff, handoff-{id}"),
        affects: &file.to_string_lossy(),
        detail: handoff.summary.clone(),
    };
    tracking::add_history(repos, origin, &entry);
    Ok(Handoff { inbox_path: path, ..handoff })
}

/// What is uncommitted, and what the branch has changed since it left the primary one.
fn changed_files(repos: &Repositories) -> Result<Vec<RepoPath>> {
    let Ok(UserRepo { repo, checkout, config, .. }) = UserRepo::open(&repos.context) else {
        return Ok(Vec::new());
    };
    let mut files = checkout.status()?.paths();
    let fork = || {
        let head = checkout.head().ok()?;
        Some((repo.merge_base(repo.branch(&config.primary(&repo).ok()??).ok()??, head).ok()?, head))
    };
    if let Some((fork, head)) = fork() {
        files.extend(
            repo.changes(repo.tree_of(fork)?, repo.tree_of(head)?)?
                .into_iter()
                .map(|change| change.path),
        );
    }
    files.retain(|file| !file.is_within(&".momentum".into()));
    files.sort();
    files.dedup();
    Ok(files)
}

pub(super) fn handoffs(repos: &Repositories) -> Result<Vec<Handoff>> {
    let mut handoffs = Vec::new();
    for path in waiting(&repos.origin.path) {
        let Some(bytes) = store::read(&path)? else { continue };
        match Handoff::parse(&store::decode(&bytes)) {
            Some(handoff) => handoffs.push(Handoff { inbox_path: path, ..handoff }),
            None => repos.context.warn(format!(
                "{} lacks its MOMENTUM_HANDOFF lines, so it was left alone",
                path.display()
            )),
        }
    }
    Ok(handoffs)
}

pub(super) fn mark_read(repos: &Repositories, handoff: &mut Handoff) -> Result<()> {
    let origin = &repos.origin.path;
    let old = &handoff.inbox_path;
    let folder = old.with_file_name("read");
    let name = folder_name(&old.with_extension(""));
    std::fs::create_dir_all(&folder).map_err(FileError::io(&folder))?;
    // momentum starts its numbers again when its counter is lost.
    let names =
        std::iter::once(format!("{name}.md")).chain((2..).map(|copy| format!("{name}.{copy}.md")));
    let new = names.map(|name| folder.join(name)).find(|path| !path.exists()).unwrap_or_default();
    std::fs::rename(old, &new).map_err(FileError::io(old))?;

    let sender = folder_name(handoff.from_repo.as_ref());
    tracking::log_session(
        repos,
        "continue",
        &format!("from {sender}: {}", handoff.summary),
        &handoff.handoff_id,
        &new,
    );
    let file = tracking::relative(&new, origin);
    let entry = Entry {
        kind: Kind::Note,
        title: format!("Picked up {name} from {sender}"),
        topics: format!("handoff-pickup, {name}"),
        affects: &file.to_string_lossy(),
        detail: handoff.summary.clone(),
    };
    tracking::add_history(repos, origin, &entry);
    handoff.inbox_path = new;
    Ok(())
}

pub(super) async fn work_on(
    repos: &Repositories,
    handoff: &Handoff,
    agent: Option<&AgentName>,
) -> Result<RepoResult> {
    let lists = [
        ("Decided", &handoff.decisions),
        ("Changed in the sending repository", &handoff.files_touched),
        ("Open question", &handoff.open_questions),
    ];
    let lines = lists
        .iter()
        .flat_map(|(label, items)| items.iter().map(move |item| format!("\n{label}: {item}")));
    let text = format!("{}\n{}", handoff.summary, lines.collect::<String>());
    let request = Request {
        step: Step::Dispatch,
        text,
        earlier: String::new(),
        may_write: true,
        agent: agent.cloned(),
        reviewer: None,
    };
    visit::visit(repos, &repos.origin, &request).await
}
