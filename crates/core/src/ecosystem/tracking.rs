//! The record of each run: its numbered file, a line in the session log, and the phase's history.

use std::path::{Path, PathBuf};
use std::time::Duration;

use px_agents::store::{self, FileError, Lock};
use px_agents::text::one_line;
use serde_json::{Map, Value};

use super::Discovery;
use super::repositories::Repositories;
use crate::Result;

/// momentum's own lock on a session log is a folder, which it holds for milliseconds.
const SESSION_LOCK_TRIES: u32 = 100;
const SESSION_LOCK_PAUSE: Duration = Duration::from_millis(20);

/// The only kinds of entry in a history.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Discovery,
    Note,
    Decision,
}

pub(super) struct Entry<'a> {
    pub(super) kind: Kind,
    pub(super) title: String,
    pub(super) topics: String,
    pub(super) affects: &'a str,
    pub(super) detail: String,
}

pub(super) fn relative(path: &Path, from: &Path) -> PathBuf {
    pathdiff::diff_paths(path, from)
        .filter(|path| !path.as_os_str().is_empty())
        .unwrap_or_else(|| ".".into())
}

/// The number in `<verb>-NNN.md`.
pub(super) fn number_in(path: &Path, verb: &str) -> Option<u64> {
    path.file_name()?
        .to_str()?
        .strip_suffix(".md")?
        .strip_prefix(verb)?
        .strip_prefix('-')?
        .parse()
        .ok()
}

/// Writes `<verb>-NNN.md` in `.momentum/<folder>` of `repo`, with a number that was never used there.
pub(super) fn write_numbered(
    repo: &Path,
    folder: &str,
    verb: &str,
    body: impl FnOnce(&str) -> String,
) -> Result<(String, PathBuf)> {
    let home = repo.join(".momentum");
    let _lock = Lock::wait(&home.join("runs/.lock"))?;
    let counters_path = home.join("runs/.counters.json");
    // The files themselves say as much as a counter that is lost or broken.
    let mut counters: Map<String, Value> =
        store::read_json(&counters_path).ok().flatten().unwrap_or_default();
    let files = [home.join(folder), home.join(folder).join("read")]
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    let used = files
        .filter_map(|file| number_in(&file.path(), verb))
        .chain(counters.get(verb).and_then(Value::as_u64));
    let number = used.max().unwrap_or(0).saturating_add(1);
    counters.insert(verb.into(), number.into());
    store::write_json(&counters_path, &counters)?;
    let id = format!("{number:03}");
    let path = home.join(folder).join(format!("{verb}-{id}.md"));
    store::write(&path, body(&id).as_bytes())?;
    Ok((id, path))
}

/// The phase folder that changed last, as momentum chooses it.
pub(super) fn active_phase(repo: &Path) -> Option<String> {
    let folders = std::fs::read_dir(repo.join("specs/phases"))
        .ok()?
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let phases = folders.filter_map(|entry| {
        Some((entry.metadata().ok()?.modified().ok()?, entry.file_name().into_string().ok()?))
    });
    phases.filter(|(_, name)| name.starts_with("phase-")).max().map(|(_, name)| name)
}

/// The work itself is done by now, so a record that cannot be kept costs a warning.
fn or_warn(repos: &Repositories, written: Result<(), FileError>) {
    written.unwrap_or_else(|error| repos.context.warn(error.to_string()));
}

pub(super) fn log_session(repos: &Repositories, verb: &str, summary: &str, id: &str, file: &Path) {
    let Some(manifest) = &repos.manifest else { return };
    let now = repos.context.now().timestamp();
    let date = now.strftime("%Y-%m-%d");
    let file = relative(file, &repos.origin.path);
    let summary = px_agents::text::headline(&one_line(summary), 300);
    let line = format!(
        "{}Z [{}] {verb}: {summary} (run-{id} → {})\n",
        now.strftime("%H:%M"),
        repos.origin.name,
        file.display()
    );
    let write = || {
        let log = manifest.root.join(format!("sessions/{date}.md"));
        let state = manifest.root.join(".state");
        let _lock = Lock::wait(&state.join("px.lock"))?;
        std::fs::create_dir_all(manifest.root.join("sessions")).map_err(FileError::io(&log))?;
        let theirs = log.with_extension("md.lock");
        for _ in (0..SESSION_LOCK_TRIES).take_while(|_| std::fs::create_dir(&theirs).is_err()) {
            std::thread::sleep(SESSION_LOCK_PAUSE);
        }
        let initiative = store::read(&state.join("active-initiative"))
            .ok()
            .flatten()
            .map(|name| one_line(&store::decode(&name)));
        let initiative = initiative
            .filter(|name| !name.is_empty())
            .map(|name| format!("Active initiative: {name}\n"));
        let header = if log.exists() {
            String::new()
        } else {
            format!("# Session {date}\n{}\n", initiative.unwrap_or_default())
        };
        let appended = store::append_line(&log, (header + &line).as_bytes());
        // One that outlasted the wait has no living owner.
        let _ = std::fs::remove_dir(theirs);
        appended.and_then(|()| {
            store::write(&state.join("last-session"), format!("{date}\n").as_bytes())
        })
    };
    or_warn(repos, write());
}

/// Adds to the active phase's `history.md`, if `repo` has one.
pub(super) fn add_history(repos: &Repositories, repo: &Path, entry: &Entry<'_>) {
    let Some(phase) = active_phase(repo) else { return };
    let history = repo.join("specs/phases").join(&phase).join("history.md");
    if !history.canonicalize().is_ok_and(|real| real.starts_with(repo)) {
        return;
    }
    let kind = format!("{:?}", entry.kind).to_uppercase();
    let date = repos.context.now().timestamp().strftime("%Y-%m-%d").to_string();
    let [title, topics, affects, detail] =
        [&entry.title, &entry.topics, entry.affects, &entry.detail].map(one_line);
    let text = format!(
        "\n### [{kind}] {date} — {title}\nTopics: orchestration, {topics}\nAffects-phases: {phase}\nAffects-specs: {affects}\nDetail: {detail}\n\n---\n"
    );
    or_warn(repos, store::append_line(&history, text.as_bytes()));
}

/// Only a finding with a backlog type or priority is worth an entry.
pub(super) fn add_discoveries(
    repos: &Repositories,
    repo: &Path,
    verb: &str,
    findings: &[Discovery],
) {
    for finding in findings.iter().filter(|finding| !finding.title.trim().is_empty()) {
        let kind = finding
            .recommended_backlog_type
            .as_deref()
            .filter(|kind| ["bug", "tech-debt", "enhancement", "feature"].contains(kind));
        let priority = finding
            .recommended_backlog_priority
            .as_deref()
            .filter(|priority| ["P0", "P1", "P2", "P3"].contains(priority));
        let advice = kind.into_iter().chain(priority).collect::<Vec<_>>().join(" / ");
        if !advice.is_empty() {
            let detail = format!(
                "{} (backlog candidate: {advice})",
                finding.detail.as_ref().unwrap_or(&finding.title)
            );
            let topics = [verb, "discovery"].into_iter().chain(kind).collect::<Vec<_>>().join(", ");
            add_history(
                repos,
                repo,
                &Entry {
                    kind: Kind::Discovery,
                    title: finding.title.clone(),
                    topics,
                    affects: "none",
                    detail,
                },
            );
        }
    }
}
