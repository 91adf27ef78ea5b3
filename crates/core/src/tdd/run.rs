//! What every phase of one run works with.

use px_agents::store::{self, FileError, Lock};
use px_agents::{AgentName, Step};
use px_git::{BranchName, CommitId};
use px_review::{AgentStep, ChangeLoop, Gate, Gates, Ledger, Policy, landings, render};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::outcome::Outcome;
use super::record::{Record, Request};
use super::settings::Settings;
use super::{Options, TddError, ollama, prompt};
use crate::shared::model::Slug;
use crate::shared::records::Records;
use crate::shared::settings::detect;
use crate::shared::{TestFirstBranch, UserRepo};
use crate::{Error, Event, EventKind, Result};

const STATE: &str = "state.json";

/// A run that no other px process can work on while this exists.
pub(super) struct Run {
    pub(super) user_repo: UserRepo,
    pub(super) settings: Settings,
    pub(super) roles: Vec<(Step, String)>,
    pub(super) gates: Vec<Gate>,
    pub(super) change_loop: ChangeLoop,
    pub(super) pinned: Option<AgentName>,
    options: Options,
    pub(super) record: Record,
    pub(super) folder: Records,
    pub(super) slug: Slug,
    pub(super) branch: BranchName,
    /// That of the mission that this implements, whose worktree has the branch.
    pub(super) whole: Option<Ledger>,
    pub(super) max_items: usize,
    _lock: Lock,
}

impl Run {
    pub(super) fn at(
        mut user_repo: UserRepo,
        name: &Slug,
        request: Request,
        options: &Options,
        whole: Option<Ledger>,
    ) -> Result<Self> {
        // Python trusts a compiled file whose source has the same size and the same second.
        user_repo.context.host.env =
            user_repo.context.host.env.with("PYTHONDONTWRITEBYTECODE", "1");
        user_repo.context.observer = user_repo.context.observer.wrap(without_blame);
        user_repo.repo.user()?;
        let settings = Settings::load(&user_repo)?;
        let gates = test_commands(&user_repo, &settings)?;
        let mut launcher = user_repo.launcher()?;
        let mut pinned = options.agent.clone();
        if options.local {
            launcher = launcher.only_local(&settings.local_models, pinned.take().as_ref())?;
        }
        prompt::PHASES
            .iter()
            .try_for_each(|(step, _)| launcher.ensure_installed(*step, pinned.as_ref()))?;

        let runs = Records::at(user_repo.checkout.path().join(".tmp/.forge/runs"));
        let stored = |slug: &Slug| runs.entry(slug.as_str()).load::<Record>(STATE);
        let mut slug = name.clone();
        for variant in name.variants() {
            slug = variant;
            if stored(&slug)?.is_none_or(|stored| stored.request == request) {
                break;
            }
        }
        let branch = request.branch.clone().map_or_else(|| format!("tdd/{slug}").parse(), Ok)?;
        if whole.is_none() {
            user_repo.repo.ensure_not_checked_out(&branch)?;
        }
        let lock = Records::of(&user_repo.repo, "tdd").entry(slug.as_str()).claim(&slug)?;
        // Another process may have moved the run on before the lock was had, or taken its name.
        let stored = stored(&slug)?;
        if stored.as_ref().is_some_and(|stored| stored.request != request) {
            return Err(Error::Busy(slug.to_string()));
        }
        // It ignores itself too, so that nothing here shows in `git status`.
        store::write(&runs.file(".gitignore"), b"*\n")?;
        Ok(Self {
            roles: prompt::roles(&user_repo)?,
            change_loop: user_repo.change_loop(&launcher),
            record: stored.unwrap_or(Record { request, ..Record::default() }),
            folder: runs.entry(slug.as_str()),
            max_items: options.rolling.unwrap_or(usize::MAX),
            options: options.clone(),
            _lock: lock,
            user_repo,
            settings,
            gates,
            pinned,
            branch,
            whole,
            slug,
        })
    }

    /// Puts the local models in the order in which they are worth trying.
    pub(super) async fn probe_local_models(&mut self) -> Result<()> {
        if self.options.local {
            let models = ollama::probe(&self.user_repo, &self.settings).await?;
            let launcher = self.user_repo.launcher()?;
            let launcher = launcher.only_local(&models, self.options.agent.as_ref())?;
            self.change_loop = self.user_repo.change_loop(&launcher);
        }
        Ok(())
    }

    pub(super) fn save(&self) -> Result<()> {
        self.save_as(&self.record)
    }

    pub(super) fn save_as(&self, record: &Record) -> Result<()> {
        self.folder.save(STATE, record)
    }

    pub(super) fn tip(&self) -> Result<CommitId> {
        Ok(self.user_repo.repo.branch_tip(&self.branch)?)
    }

    pub(super) fn start_branch(&mut self) -> Result<()> {
        let UserRepo { context, repo, checkout, .. } = &self.user_repo;
        landings::recover(repo, &self.branch)?;
        if repo.branch(&self.branch)?.is_none() {
            let fork = checkout.head()?;
            self.describe_branch(checkout.branch()?, fork, false)?;
            repo.move_branch(
                &self.branch,
                None,
                fork,
                "px: start test-first work",
                &context.now(),
            )?;
        }
        let tip = self.tip()?;
        for slice in &mut self.record.slices {
            slice.commit.take_if(|commit| !repo.is_ancestor(*commit, tip).unwrap_or(false));
        }
        Ok(())
    }

    /// Tells missions how far the branch has come, if px made it. Gives its name as one.
    pub(super) fn publish_branch(&self) -> Result<Option<Slug>> {
        let mission = TestFirstBranch::mission_of(&self.slug)?;
        let known = TestFirstBranch::of_mission(&self.user_repo.repo, &mission)?;
        let Some(known) = known.filter(|it| it.branch == self.branch) else { return Ok(None) };
        self.describe_branch(known.base, known.fork, self.is_complete()).map(|()| Some(mission))
    }

    fn describe_branch(
        &self,
        base: Option<BranchName>,
        fork: CommitId,
        is_complete: bool,
    ) -> Result<()> {
        let Record { ticket, agent, families, .. } = self.record.clone();
        let branch = self.branch.clone();
        TestFirstBranch { branch, base, fork, ticket, agent, families, is_complete }
            .save(&self.user_repo.repo, &self.slug)
    }

    /// Asks a read-only phase, in a throwaway checkout of `commit`.
    pub(super) async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        step: Step,
        commit: CommitId,
        authors: &[px_agents::Family],
        material: &[(&str, &str)],
    ) -> Result<T> {
        let mut call = self.step(step, material)?;
        call.task.authors = authors.to_vec();
        Ok(self.change_loop.ask(commit, None, call).await?.value)
    }

    /// What the agent of `step` is asked. `material` follows the ticket, each piece under its label.
    pub(super) fn step(&self, step: Step, material: &[(&str, &str)]) -> Result<AgentStep> {
        let warnings = self.settings.warnings.join("\n");
        let common = [
            ("TICKET DATA", self.record.ticket.as_str()),
            ("CONTEXT FROM THE USER", &self.record.request.context),
            ("NOTES FROM INTAKE", self.record.intake.as_deref().unwrap_or_default()),
            ("SETTINGS WARNINGS", if step == Step::Intake { &warnings } else { "" }),
        ];
        let material: Vec<_> =
            common.iter().chain(material).filter(|(_, text)| !text.is_empty()).collect();
        let values = json!({
            "role": self.roles.iter().find(|(own, _)| *own == step).map(|(_, role)| role),
            "step": step,
            "skills": self.settings.skills.get(&step),
            "material": material,
            "commands": self.gates.iter().map(|gate| &gate.command).collect::<Vec<_>>(),
            "rolling": self.record.request.is_rolling,
        });
        let mut call =
            AgentStep::new(step, render(include_str!("../../prompts/tdd/frame.md"), values)?);
        call.task.pinned.clone_from(&self.pinned);
        call.task.transcripts = Some(self.folder.file("transcripts"));
        Ok(call)
    }

    /// Runs the commands at these positions on exactly `commit`.
    pub(super) async fn test(
        &self,
        commit: CommitId,
        which: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Outcome>> {
        let runs =
            self.change_loop.runner().on_commit(self.tip()?, commit, &self.commands(which)).await?;
        Ok(Outcome::of_all(&runs))
    }

    /// The policy of a phase that is judged by how the commands at these positions end.
    pub(super) fn policy(&self, which: impl IntoIterator<Item = usize>) -> Result<Policy> {
        let mut policy = self.user_repo.config.policy(Vec::new())?;
        policy.gates = Gates::Examined(self.commands(which));
        Ok(policy)
    }

    fn commands(&self, which: impl IntoIterator<Item = usize>) -> Vec<Gate> {
        which.into_iter().map(|index| self.gates[index].clone()).collect()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.record.is_planned && self.record.slices.iter().all(|slice| slice.commit.is_some())
    }

    /// Writes a file of the run's record.
    pub(super) fn keep(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), FileError> {
        store::write(&self.folder.file(name), content.as_ref())
    }
}

/// Here a test that fails may be just what is wanted, so it is not called a failed gate.
fn without_blame(event: Event) -> Event {
    let EventKind::Loop(px_review::Event::GateFinished(run)) = &event.kind else { return event };
    let ending = if run.passed { "passes" } else { "fails" };
    Event { kind: EventKind::Note(format!("`{}` {ending}", run.command)), ..event }
}

/// The configured commands, or else the project's gate, or else its detected test runner.
fn test_commands(user_repo: &UserRepo, settings: &Settings) -> Result<Vec<Gate>> {
    let mut commands = settings.test_commands.clone();
    if commands.is_empty() {
        commands.extend(
            user_repo
                .config
                .verification(None, &Default::default())?
                .into_iter()
                .map(|gate| gate.command),
        );
    }
    if commands.is_empty() {
        let detected = detect(user_repo.checkout.path(), &user_repo.context.host.env).recipes;
        let usable = detected.into_iter().find(|recipe| !recipe.needs_its_set_up());
        let test = usable.ok_or(TddError::NoTestCommand)?.test;
        // Cargo would stop at the first crate with a failing test, which may be an old one.
        let is_cargo = test.starts_with("cargo ");
        commands.push(if is_cargo { format!("{test} --no-fail-fast") } else { test });
    }
    Ok((1..)
        .zip(commands)
        .map(|(number, command): (u32, _)| user_repo.config.gate(&number.to_string(), &command))
        .collect())
}
