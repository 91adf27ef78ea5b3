//! What frontends call. Each method hands on to the module that does the work.

use std::path::{Path, PathBuf};

use px_agents::sandbox::Allowed;
use px_git::DiffStat;
use px_review::GateRun;

use crate::mission::claim::{Claim, NewCheckpoint, Page, checkpoint};
use crate::mission::land::{Preview, cleanup, integrate, notes};
use crate::mission::project::{
    IntegrateOptions, LogEntry, Options, Repository, Schedule, log, schedule, subject,
};
use crate::mission::record::Summary;
use crate::mission::run::action::perform;
use crate::mission::run::{Action, MissionResult, RunOptions, many, notify};
use crate::mission::session::Session;
use crate::mission::upkeep::{
    Cleaned, ReviewSetup, Setup, Told, UndoOptions, clean, repair, setup, stop, tell, undo,
};
use crate::mission::view::{Card, Revision, board, inspect, status};
use crate::mission::watch::{self, WatchOptions, Watched};
use crate::mission::work::{active, draft, takeover};
use crate::shared::Finding;
use crate::shared::model::Slug;
use crate::shared::settings::Setting;
use crate::{Context, Result};

/// A repository, with the settings of one base branch.
#[derive(Clone)]
pub struct Project(Repository);

/// A mission that no other px process can work on while this exists. Each call has the whole budget
/// of fix rounds.
pub struct Mission(Session);

impl Project {
    /// Opens the repository at `context.cwd`. New missions start from the branch checked out
    /// there, or from the primary branch where there is none.
    pub fn open(context: &Context) -> Result<Self> {
        Repository::open(context).map(Self)
    }

    /// The same project, reporting to another context.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self(Repository { context, ..self.0 })
    }

    /// Every setting in force, with its source.
    pub fn settings(&self) -> Vec<Setting> {
        self.0.config.settings(&self.0.primary)
    }

    /// The user's own checkout.
    pub fn home(&self) -> &Path {
        self.0.home()
    }

    /// The mission for a task's id, an issue's `#123` or free text: a new one, or the open one with that text.
    /// With `needs_agent`, nothing is made unless an agent could [draft](Mission::draft) it.
    pub async fn start(&self, text: &str, options: &Options, needs_agent: bool) -> Result<Mission> {
        self.0.recover_base()?;
        let mut mission =
            Mission(draft::claim_new(&self.0, text, options, needs_agent).await?.into());
        mission.perform(Action::Create).await?;
        Ok(mission)
    }

    /// Takes the mission that `slug` names, or the one whose worktree px was started in.
    pub fn mission(&self, slug: Option<&str>, options: &Options) -> Result<Mission> {
        Claim::take(&self.0, subject::named(&self.0, slug)?, options)
            .map(|claim| Mission(claim.into()))
    }

    /// The name of the mission that [`Self::mission`] would take.
    pub fn find(&self, slug: Option<&str>) -> Result<Slug> {
        subject::named(&self.0, slug).map(|record| record.slug)
    }

    /// Whether any process is working on a mission.
    pub fn is_running(&self, slug: &Slug) -> bool {
        self.0.records_of(slug).is_claimed()
    }

    /// Like [`Self::mission`], after rebuilding a damaged record from the mission's branch. Without
    /// a branch the record is only set aside, and there is no mission to take.
    pub fn repair(&self, slug: Option<&str>) -> Result<(Slug, Option<Mission>)> {
        let (slug, mission) = repair::claim_repaired(&self.0, slug)?;
        Ok((slug, mission.map(|claim| Mission(claim.into()))))
    }

    /// Writes a checkpoint and commits it, with everything else in the worktree. An agent may call
    /// this while px runs it. Gives the file.
    pub fn checkpoint(&self, slug: Option<&str>, new: &NewCheckpoint) -> Result<PathBuf> {
        checkpoint::write_unlocked(&self.0, slug, new)
    }

    /// Sends a person's message to a mission, even one that a process is working on. One that has
    /// landed gets a new mission that follows it up. Gives the mission that has the message.
    pub async fn tell(&self, slug: &str, text: &str) -> Result<Slug> {
        match tell::tell(&self.0, slug, text)? {
            Told::Open(slug) => Ok(slug),
            Told::FollowUp(claim) => {
                let mut mission = Mission(Session::from(*claim));
                mission.perform(Action::Create).await?;
                Ok(mission.summary().slug)
            }
        }
    }

    /// Ends the turn of a mission's agent, in whichever process, so that it reads its messages now.
    pub fn interrupt(&self, slug: &Slug) -> Result<()> {
        stop::interrupt(&self.0, slug)
    }

    /// Has whichever process works on a mission stop, and waits for that. The work is kept. Gives the
    /// mission, and whether it was running.
    pub async fn stop(&self, slug: Option<&str>) -> Result<(Slug, bool)> {
        stop::stop(&self.0, slug).await
    }

    /// Reverts a mission's landing, through a mission that passes the gates like any other. Gives
    /// that one, and then the first if it was opened again.
    pub async fn undo(&self, slug: &str, how: &UndoOptions) -> Result<Vec<MissionResult>> {
        undo::undo(&self.0, slug, how).await
    }

    /// Works on the issues that writers label, or else on the backlog, until it is cancelled. With
    /// `once` or `dry_run` it ends by itself, and gives how each stands.
    pub async fn watch(&self, how: &WatchOptions) -> Result<Vec<Watched>> {
        watch::watch(&self.0, how).await
    }

    /// The git note with the plan and the reviews of a mission that has landed, if it has one.
    pub fn note(&self, slug: Option<&str>) -> Result<Option<String>> {
        let landing = subject::named(&self.0, slug)?.progress.landing;
        Ok(landing.and_then(|landing| self.0.repo.note(notes::REF, landing.commit)))
    }

    /// Removes what landed missions and killed processes have left. Nothing unsaved is removed.
    pub async fn clean(&self) -> Result<Cleaned> {
        clean::clean(&self.0).await
    }

    /// Drafts, implements and lands each mission. One that fails holds back only those that
    /// depend on it. The results are in the schedule's order.
    pub async fn run(&self, schedule: Schedule, how: &RunOptions) -> Result<Vec<MissionResult>> {
        many::run(&self.0, schedule, how).await
    }

    /// A mission's change as a patch, uncommitted work included, and its size. The work comes
    /// before the plan, the checkpoints and the task.
    pub fn diff(&self, slug: Option<&str>) -> Result<(String, DiffStat)> {
        inspect::diff(&self.0, slug, &[])
    }

    /// Like [`Self::diff`], for these files, folders or globs, given from the current folder.
    pub fn diff_of(&self, slug: Option<&str>, paths: &[String]) -> Result<(String, DiffStat)> {
        inspect::diff(&self.0, slug, paths)
    }

    /// All that a person needs to decide on a mission.
    pub fn page(&self, slug: Option<&str>) -> Result<Page> {
        inspect::page(&self.0, slug)
    }

    /// Runs the gate on the files as they are: in a mission's worktree, or else in the user's
    /// checkout. It stops at the first that fails.
    pub async fn verify(&self, slug: Option<&str>, area: Option<&str>) -> Result<Vec<GateRun>> {
        inspect::verify(&self.0, slug, area).await
    }

    /// Whether everything is in place to work on a mission.
    pub fn preflight(&self, slug: Option<&str>) -> Result<Vec<Finding>> {
        inspect::preflight(&self.0, slug)
    }

    /// Every task and mission: those under way, then the backlog, then those that have landed.
    pub fn board(&self) -> Result<Vec<Card>> {
        board::board(&self.0)
    }

    /// It changes when a branch moves, a task is edited, or a process starts, reports or ends.
    pub fn revision(&self) -> Result<Revision> {
        board::revision(&self.0)
    }

    /// What has happened to a mission, and the folder with all that its agents printed.
    pub fn log(&self, slug: Option<&str>) -> Result<(Vec<LogEntry>, PathBuf)> {
        log::log(&self.0, slug)
    }

    /// What has happened to a mission, with the latest output of its agents and gates in between.
    pub fn live_log(&self, slug: &Slug) -> Result<Vec<LogEntry>> {
        log::live_log(&self.0, slug)
    }

    /// The missions for these task ids, slugs or texts.
    pub fn schedule(&self, requests: &[String]) -> Result<Schedule> {
        self.0.recover_base()?;
        schedule::schedule(&self.0, requests, &Default::default())
    }

    /// Like [`Self::schedule`], where `#123` stands for that issue of the forge.
    pub async fn schedule_with_issues(&self, requests: &[String]) -> Result<Schedule> {
        self.0.recover_base()?;
        schedule::schedule_with_issues(&self.0, requests).await
    }

    /// The missions for every task that is to do, or whose mission is under way.
    pub fn schedule_backlog(&self) -> Result<Schedule> {
        self.0.recover_base()?;
        schedule::schedule_backlog(&self.0)
    }

    /// The missions with these names, or with none all that are approved. It is for
    /// [`RunOptions::only_integrate`].
    pub fn schedule_landings(&self, slugs: &[String]) -> Result<Schedule> {
        self.0.recover_base()?;
        schedule::schedule_landings(&self.0, slugs)
    }

    /// Every task and mission in order of name, or only the one called `slug`.
    pub fn status(&self, slug: Option<&str>) -> Result<Vec<Summary>> {
        status::status(&self.0, slug)
    }

    /// The missions that are in a landing queue, in its order, and then the other approved ones.
    pub fn queue(&self) -> Result<Vec<Summary>> {
        status::queue(&self.0)
    }

    /// Sets the gate to `command`. Without one, it detects the gate if none is set yet.
    pub fn setup(&self, command: Option<&str>) -> Result<Setup> {
        setup::setup(&self.0, command)
    }

    /// Like [`Self::setup`], and tries the commands in a new checkout of the base. Of those that it
    /// detects, it takes the first that passes there and fails on broken code.
    pub async fn setup_with_trial(&self, command: Option<&str>) -> Result<Setup> {
        setup::setup_with_trial(&self.0, command).await
    }

    /// Like [`Self::setup_with_trial`], under the `strict` sandbox. If the gate passes, the
    /// repository asks for that level.
    pub async fn setup_strict(&self, command: Option<&str>) -> Result<Setup> {
        setup::setup_strict(&self.0, command).await
    }

    /// Writes in the config that the repository has no tests, so that changes land with no gate.
    pub fn setup_without_tests(&self) -> Result<Setup> {
        setup::setup_without_tests(&self.0)
    }

    /// Allows this repository's steps `more`. Gives all that they are allowed, and its file.
    pub fn allow(&self, more: Allowed) -> Result<(Allowed, std::path::PathBuf)> {
        Ok(self.0.sandbox().allow(more)?)
    }

    /// Writes the forge's settings, points the remote at it, and warns unless it answers.
    /// Gives the remote's address.
    pub async fn setup_review(&self, wanted: &ReviewSetup) -> Result<Option<String>> {
        setup::setup_review(&self.0, wanted).await
    }

    pub(crate) async fn findings(&self) -> Vec<Finding> {
        inspect::findings(&self.0).await
    }
}

impl Mission {
    /// Where it stands.
    pub fn summary(&self) -> Summary {
        self.0.mission.summary()
    }

    /// Has an agent fill in the plan, unless that is done. The mission is `refined` once no
    /// placeholder is left.
    pub async fn draft(&mut self) -> Result<()> {
        self.perform(Action::Draft).await
    }

    /// Implements, hands off and reviews until the mission is approved or its fix rounds are
    /// spent. It goes on from wherever an earlier run stopped.
    pub async fn active(&mut self) -> Result<()> {
        self.perform(Action::Active).await
    }

    /// Runs the checks and gates on what is in the worktree, and leaves the mission in `review`.
    /// It first commits the mission's own files and catches up with the base, where that is needed.
    pub async fn handoff(&mut self) -> Result<()> {
        self.perform(Action::Handoff).await
    }

    /// Hands off, and has an agent review the result once.
    pub async fn review(&mut self) -> Result<()> {
        self.perform(Action::Review).await
    }

    /// Lets a person work in its worktree on this terminal, confined as its agent is: in the agent's
    /// own program, on its last conversation, or else in their shell. Call [`Self::hand_back`] next.
    pub async fn take_over(&mut self) -> Result<()> {
        takeover::run(&mut self.0.mission).await
    }

    /// Commits what a person has left in the worktree, and has it checked and reviewed.
    pub async fn hand_back(&mut self) -> Result<()> {
        self.perform(Action::HandBack).await
    }

    /// Hands off, and takes the user's word in place of a review. The checks and gates still count.
    /// It closes people's objections.
    pub async fn approve(&mut self) -> Result<()> {
        self.perform(Action::Approve).await
    }

    /// Rebases on the local base. A conflict is an error, and changes nothing.
    pub async fn rebase(&mut self) -> Result<()> {
        self.perform(Action::Rebase).await
    }

    /// Rebases on the local base, has an agent resolve any conflict, and runs the gate on that.
    pub async fn resolve_conflict(&mut self) -> Result<()> {
        self.perform(Action::ResolveConflict).await
    }

    /// Withdraws any approval, and keeps `text` for the next fix round. The mission cannot land until
    /// a person [approves](Self::approve) it.
    pub async fn request_changes(&mut self, text: &str) -> Result<()> {
        active::request_changes(&mut self.0, text).await
    }

    /// Takes the user's word that these `findings` of its proof are meant. That holds for as long as
    /// the change is the same.
    pub async fn waive(&mut self, findings: &[String], reason: &str) -> Result<()> {
        active::waive(&mut self.0, findings, reason).await
    }

    /// What [`Self::integrate`] would do. It moves no ref, and runs no gate and no agent.
    pub fn preview(&self, how: &IntegrateOptions) -> Result<Preview> {
        integrate::preview(&self.0.mission, how)
    }

    /// Rebases, resolves conflicts, runs the gates on the result, and moves the base to one squash
    /// commit. Then the branch and the worktree go. Run again after a kill, it lands only once.
    pub async fn integrate(&mut self, how: &IntegrateOptions) -> Result<()> {
        self.perform(Action::Integrate(how)).await
    }

    /// Gives the mission up: its branch, worktree and pull request go, and its task is as it was.
    /// Its commits stay reachable from the ref that this gives. Uncommitted work stops it, unless
    /// `force` is set, and then that is kept there too.
    pub async fn abandon(mut self, force: bool) -> Result<Option<String>> {
        integrate::reopen_if_lost(&mut self.0.mission)?;
        cleanup::abandon(&self.0.mission, &mut self.0.forge, force).await
    }

    async fn perform(&mut self, action: Action<'_>) -> Result<()> {
        self.0.mission.ledger.renew_budget();
        let before = self.summary();
        let outcome = perform(&mut self.0, action).await;
        notify::after(&self.0.mission, &before, &outcome).await;
        outcome
    }
}
