//! Looking at a mission or a project without moving it on.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use px_git::{DiffStat, Repo, TreeId};
use px_review::{Gate, GateRun, PathSet, Purpose};

use super::status;
use crate::Result;
use crate::mission::claim::{MissionView, Page, gates};
use crate::mission::project::{Repository, subject};
use crate::mission::record::{Record, plan};
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::settings::{EVERY_AREA, NO_GATE};
use crate::shared::{Finding, sandbox_trial};

fn unlocked(project: &Repository, slug: Option<&str>) -> Result<MissionView> {
    MissionView::of(project, subject::named(project, slug)?)
}

pub(crate) fn page(project: &Repository, slug: Option<&str>) -> Result<Page> {
    let mission = unlocked(project, slug)?;
    let measured = status::status(project, Some(mission.record.slug.as_str()))?.pop();
    let (repo, old, new) = trees(&mission)?;
    Page::of(&mission, measured.unwrap_or_else(|| mission.summary()), repo.diff_stat(old, new)?)
}

/// `paths` are files, folders or globs, from the current folder. With none, it is the whole change.
pub(crate) fn diff(
    project: &Repository,
    slug: Option<&str>,
    paths: &[String],
) -> Result<(String, DiffStat)> {
    let mission = unlocked(project, slug)?;
    let (repo, old, new) = trees(&mission)?;
    let wanted = (!paths.is_empty()).then(|| from_root(project, paths)).transpose()?;
    let in_notes = mission.project.config.keeps_records_in_notes();
    let mut left_out = repo.changes(old, new)?;
    left_out.retain(|change| {
        (in_notes && change.path.is_within(&mission.dir()))
            || wanted.as_ref().is_some_and(|wanted| !wanted.contains(&change.path))
    });
    let edits: Vec<_> = left_out.into_iter().map(|change| (change.path, change.old)).collect();
    let new = repo.edit_tree(new, &edits)?;
    let patch = repo.readable_patch(old, new)?;
    let bookkeeping = project.bookkeeping_folders()?;
    let headers = bookkeeping.map(|folder| format!("diff --git a/{folder}/"));
    let mut files: Vec<_> = px_git::files_of(&patch).collect();
    files.sort_by_key(|file| headers.iter().any(|header| file.starts_with(header)));
    Ok((files.concat(), repo.diff_stat(old, new)?))
}

fn from_root(project: &Repository, paths: &[String]) -> Result<PathSet> {
    let cwd = project.context.cwd.canonicalize().unwrap_or_default();
    let root = project.context.repo()?.opened_checkout().map(|checkout| checkout.path().to_owned());
    let inside = |typed: &String| {
        let mut path = PathBuf::new();
        for part in cwd.join(typed).components() {
            if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
        }
        match path.strip_prefix(root.as_ref().unwrap_or(&cwd)).map(Path::to_string_lossy) {
            Ok(inside) if inside.is_empty() => "**".to_owned(),
            Ok(inside) => inside.into_owned(),
            Err(_) => typed.clone(),
        }
    };
    Ok(PathSet::new(paths.iter().map(inside))?)
}

pub(crate) async fn verify(
    project: &Repository,
    slug: Option<&str>,
    area: Option<&str>,
) -> Result<Vec<GateRun>> {
    let (slug, area) = match area.filter(|_| slug.is_none()) {
        Some(word) if !is_area(project, word)? => (Some(word), None),
        _ => (slug, area),
    };
    if slug.is_none() && project.here.is_none() {
        return run_gates(
            project,
            project.home(),
            &project.config.verification(area, &BTreeSet::new())?,
        )
        .await;
    }
    run_verification(&unlocked(project, slug)?, area).await
}

/// Whether the one word after `px verify` is an area. If not, it can only be a mission.
fn is_area(project: &Repository, word: &str) -> Result<bool> {
    let is_folder = word == EVERY_AREA || project.home().join(word).is_dir();
    let has_areas = project.config.has_areas();
    let mission = word.parse().ok().map(|slug| subject::existing(project, &slug)).transpose()?;
    match mission.flatten().filter(|it| !(is_folder && it.progress.state == State::Done)) {
        Some(record) if is_folder && has_areas => {
            Err(MissionError::AreaOrMission(record.slug).into())
        }
        Some(_) => Ok(false),
        None => Ok(is_folder || has_areas || project.here.is_some()),
    }
}

async fn run_gates(project: &Repository, dir: &Path, gates: &[Gate]) -> Result<Vec<GateRun>> {
    let context = &project.context;
    if gates.is_empty() {
        context.warn(NO_GATE);
    }
    Ok(project.change_loop(None).runner().in_checkout(&project.repo.checkout(dir), gates).await?)
}

pub(crate) fn preflight(project: &Repository, slug: Option<&str>) -> Result<Vec<Finding>> {
    let mission = unlocked(project, slug)?;
    let Record { slug, branch, base, worktree, .. } = &mission.record;
    if mission.state() == State::Done {
        return Err(MissionError::AlreadyDone(slug.clone()).into());
    }
    let on_branch =
        mission.checkout_on_branch().map(|_| format!("{} is on {branch}", worktree.display()));
    let text = mission.read_plan()?;
    let file = mission.dir_on_disk().join(plan::FILE_NAME);
    let file = file.display();
    let plan = match plan::is_filled_in(&text) {
        true => Finding::ok("plan", file.to_string()),
        false => Finding::warning(
            "plan",
            format!("{file} is not filled in"),
            format!("edit it, or run `px draft {slug}`"),
        ),
    };
    Ok(vec![
        Finding::of("worktree", on_branch),
        Finding::of("base", mission.base_tip().map(|tip| format!("{base} is at {}", tip.short()))),
        Finding::of(
            "identity",
            project.repo.user().map(|user| user.to_string()).map_err(Into::into),
        ),
        plan,
        gate_finding(&mission.project),
    ])
}

/// The config, the gate, the sandbox, the backlog and the forge, for `px doctor`.
pub(crate) async fn findings(project: &Repository) -> Vec<Finding> {
    let file = project.config.source.as_ref().map(|(path, _)| path.display().to_string());
    let base = project
        .repo
        .branch_tip(&project.base)
        .map(|_| format!("missions start from {}", project.base));
    let mut findings = vec![
        Finding::ok("config", file.unwrap_or_else(|| "none; the defaults apply".into())),
        Finding::of("base", base.map_err(Into::into)),
        gate_finding(project),
    ];
    findings
        .extend(ensure_gates_test_missions(project).err().map(|it| Finding::of("gate", Err(it))));
    let Repository { context, repo, config, .. } = project;
    findings.extend(sandbox_trial::findings(context, repo, config, project.home()).await);
    match project.backlog().and_then(|backlog| backlog.tasks()) {
        Ok(tasks) => findings.extend(
            tasks
                .unreadable
                .into_iter()
                .map(|(_, error)| Finding::of("backlog", Err(error.into()))),
        ),
        Err(error) => findings.push(Finding::of("backlog", Err(error))),
    }
    findings.push(match probe_forge(project).await {
        Ok(true) => Finding::ok("forge", "it answers"),
        Ok(false) => Finding::ok("forge", "none; reviews stay local"),
        Err(error) => Finding::warning(
            "forge",
            error.to_string(),
            "check the server and the token, or run `px setup-review`",
        ),
    });
    findings
}

/// Says whether a forge is configured, and fails unless it answers.
pub(crate) async fn probe_forge(project: &Repository) -> Result<bool> {
    let Some(connection) = project.forge()? else { return Ok(false) };
    connection.forge.probe().await?;
    Ok(true)
}

fn gate_finding(project: &Repository) -> Finding {
    let gates = gates::pipelines(project, None)
        .and_then(|_| project.config.verification(None, &BTreeSet::new()));
    match gates.map(|gates| gates.into_iter().next()).transpose() {
        Some(gate) => Finding::of("gate", gate.map(|gate| gate.command)),
        None if project.config.ensure_gate().is_ok() => {
            Finding::ok("gate", "none: there are no tests")
        }
        None => Finding::warning("gate", "none, so no agent's change can land", "run `px setup`"),
    }
}

/// With a set-up command, only a checkout that has had it can show what a gate would reach.
fn ensure_gates_test_missions(project: &Repository) -> Result<()> {
    let gates = &project.config.verification(None, &BTreeSet::new()).unwrap_or_default();
    let base = project.repo.branch(&project.base)?.filter(|_| !gates.is_empty());
    let Some(base) = base.filter(|_| project.config.adapters.missions.setup_command.is_none())
    else {
        return Ok(());
    };
    // Inside a step, px can make no checkout.
    let Ok(lease) = project.scratch.lease(Purpose::Gating, base) else { return Ok(()) };
    Ok(project.change_loop(None).runner().ensure_gates_test(lease.checkout(), gates)?)
}

/// The files before the mission's change and with it, and the repository that has both.
fn trees(mission: &MissionView) -> Result<(Repo, TreeId, TreeId)> {
    let repo = &mission.project.repo;
    if let Some(landing) =
        mission.record.progress.landing.filter(|_| mission.state() == State::Done)
    {
        return Ok((
            repo.clone(),
            repo.tree_of(landing.base(repo)?)?,
            repo.tree_of(landing.commit)?,
        ));
    }
    let candidate = mission.candidate()?;
    let checkout = mission.checkout();
    if !checkout.is_intact() {
        return Ok((repo.clone(), candidate.base_tree, candidate.tree));
    }
    // Inside a confined step, only its private repository can be written to.
    let checkout = checkout.for_committing()?.unwrap_or(checkout);
    Ok((checkout.repo().clone(), candidate.base_tree, checkout.snapshot()?))
}

async fn run_verification(mission: &MissionView, area: Option<&str>) -> Result<Vec<GateRun>> {
    if mission.state() == State::Done {
        return Err(MissionError::AlreadyDone(mission.record.slug.clone()).into());
    }
    let (repo, old, new) = trees(mission)?;
    let gates = mission
        .project
        .config
        .verification(area, &gates::areas(mission, &repo.changes(old, new)?))?;
    run_gates(&mission.project, &mission.record.worktree, &gates).await
}
