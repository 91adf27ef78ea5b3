//! One mission in one process: its lock, its record and its ledger.

use std::path::PathBuf;

use px_agents::store::{self, Lock};
use px_agents::{AgentName, Launcher, Step};
use px_git::{Checkout, CommitId, RepoPath};
use px_review::{
    AgentStep, Arrival, AuthorWorktree, Budget, Candidate, History, Landing, Ledger, Objection,
};

use super::slot::Slot;
use crate::mission::project::{Options, Repository, Turn, fork, log, stats};
use crate::mission::record::stored::ledger_name;
use crate::mission::record::{LEDGER, MESSAGES, Progress, Record, Summary, plan, stored};
use crate::shared::backlog::Backlog;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::records::Records;
use crate::{Error, Result};

pub(crate) struct Session {
    /// The repository, with the settings of this mission's base.
    pub(crate) project: Repository,
    pub(crate) backlog: Backlog,
    pub(crate) record: Record,
    pub(crate) ledger: Ledger,
    pub(crate) options: Options,
    pub(crate) records: Records,
    /// Set after a failure, so that a forge that is down costs one warning and one wait.
    pub(crate) forge_is_down: bool,
    pub(crate) said_no_gate: bool,
    /// Whether this process has had it through the loop, so that what is objected to is current.
    pub(crate) has_been_judged: bool,
    /// Whether it has failed its gates at a landing of this command, and so would fail a batch.
    pub(crate) has_failed_landing: bool,
    /// Held while it is on its way into the queue, with nothing slow to do.
    pub(crate) arrival: Option<Arrival>,
    /// Its share of `--jobs`.
    pub(crate) slot: Slot,
    /// Kept from a conflict until the end of the action that met it.
    pub(crate) turn: Option<Turn>,
    _lock: Option<Lock>,
}

impl Session {
    /// Takes the mission, so that no other px process can work on it.
    pub(crate) fn claim(project: &Repository, record: Record, options: &Options) -> Result<Self> {
        px_review::PathSet::new(&options.allow)?;
        let records = project.records_of(&record.slug);
        let lock = records.claim(&record.slug)?;
        // Another process may have moved it on since it was read, or taken its name.
        let mut record = match project.record(&record.slug)? {
            Some(stored) if stored.request != record.request && stored.task_file.is_none() => {
                return Err(Error::Busy(record.slug.to_string()));
            }
            Some(Record { progress: Progress { landing: Some(landing), .. }, .. })
                if record.progress.reopens == Some(landing.commit) =>
            {
                record
            }
            stored => stored.unwrap_or(record),
        };
        // It is new, or comes from the keys that the next save of `state.json` leaves out.
        if records.load::<History>(LEDGER)?.unwrap_or_default() != record.history {
            records.save(LEDGER, &record.history)?;
        }
        let expected = project.worktree_path(record.slug.as_str());
        match project.repo.reconnect_worktree(&record.worktree, &expected)? {
            Some(found) => record.worktree = found,
            // The repository may have been moved, and then its old place is none of px's.
            None if !record.worktree.exists() => record.worktree = expected,
            None => {}
        }
        let checkout = project.repo.checkout(&record.worktree);
        checkout.clear_abandoned_locks()?;
        for name in checkout.end_abandoned_loan(&project.context.now())?.set_aside {
            project.context.warn(format!("the stash of a step that was cut off is kept as {name}"));
        }
        Landing::recover(&project.repo, &record.branch)?;

        if record.progress.landing.is_some() {
            // The leader of a batch may be landing what a killed process left in the queue.
            drop(Landing::exclude(&project.repo)?);
        }
        let mut mission = Self::view(project, record)?;
        mission.project.change_loop(None).restore(&mission.author_worktree())?;
        mission.ledger =
            records.keep(LEDGER, mission.ledger.clone(), mission.record.history.clone());
        mission.options = options.clone();
        mission._lock = Some(lock);
        let allowed = &mut mission.record.progress.allowed;
        allowed.extend(options.allow.iter().cloned());
        allowed.sort();
        allowed.dedup();
        let context = &mut mission.project.context;
        context.host.meter = context.host.meter.for_a_change();
        context.observer = log::recording(context, &records);
        context.observer = stats::recording(context, project, &mission.record.slug);
        Ok(mission)
    }

    /// A mission to look at, while another process may be working on it. Its record is not saved.
    pub(crate) fn view(project: &Repository, record: Record) -> Result<Self> {
        let mut project = project.on_base(&record.base)?;
        project.context = project.context.for_mission(&record.slug);
        let budget = Budget::Shared(project.config.adapters.review.max_fix_rounds);
        let ledger = Ledger::new(&project.repo, ledger_name(&record.slug), budget);
        let records = project.records_of(&record.slug);
        let ledger = ledger.with_inbox(Step::Active, move || records.replay(MESSAGES));
        Ok(Self {
            backlog: project.backlog()?,
            records: project.records_of(&record.slug),
            ledger: ledger.stored(record.history.clone(), |_| Ok(())),
            options: Options::default(),
            forge_is_down: false,
            said_no_gate: false,
            has_been_judged: false,
            has_failed_landing: false,
            arrival: None,
            slot: Slot::default(),
            turn: None,
            _lock: None,
            project,
            record,
        })
    }

    pub(crate) fn summary(&self) -> Summary {
        let messages = self.ledger.messages().unwrap_or_default().len();
        Summary::of(&Record { history: self.ledger.history(), messages, ..self.record.clone() })
    }

    pub(crate) fn state(&self) -> State {
        self.record.progress.state
    }

    pub(crate) fn lands_through_forge(&self) -> bool {
        self.record.progress.through_forge || self.project.lands_through_forge()
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.record.save(&self.records)
    }

    /// Fails unless each of `steps` has an agent, and gives the launcher.
    pub(crate) fn launcher_for(&self, steps: &[Step]) -> Result<Launcher> {
        self.options.launcher_for(&self.project, steps)
    }

    pub(crate) fn implementer(&self) -> Option<AgentName> {
        self.ledger.history().agent(Step::Active).cloned()
    }

    /// Its name, and who wrote and reviewed it, as trailers.
    pub(crate) fn credits(&self) -> Vec<String> {
        let implementer = self.implementer().map(|agent| format!("Implementer: {agent}"));
        let reviewer = self.record.progress.reviewer().map(|agent| format!("Reviewer: {agent}"));
        [format!("Mission: {}", self.record.slug)]
            .into_iter()
            .chain(implementer)
            .chain(reviewer)
            .collect()
    }

    /// What the implementer's next run has to mend.
    pub(crate) fn objections(&self) -> Vec<Objection> {
        self.ledger.history().objections(Step::Active).to_vec()
    }

    pub(crate) fn not_accepted(&self) -> Error {
        let slug = self.record.slug.clone();
        MissionError::NotAccepted { slug, objections: self.objections() }.into()
    }

    pub(crate) fn ensure_no_person_objects(&self) -> Result<()> {
        let objections = self.ledger.history().person_objections().to_vec();
        if objections.is_empty() {
            return Ok(());
        }
        Err(MissionError::AwaitsPerson { slug: self.record.slug.clone(), objections }.into())
    }

    /// A gate that failed at an earlier landing leaves the approval standing; a rejection does not.
    pub(crate) fn ensure_was_approved(&self) -> Result<()> {
        self.ensure_no_person_objects()?;
        let state = self.state();
        if state != State::Approved && self.ledger.history().approval().is_none() {
            return Err(MissionError::NotApproved { slug: self.record.slug.clone(), state }.into());
        }
        Ok(())
    }

    pub(crate) fn tip(&self) -> Result<CommitId> {
        let Record { slug, branch, .. } = &self.record;
        let gone = || MissionError::BranchGone { slug: slug.clone(), branch: branch.clone() };
        Ok(self.project.repo.branch(branch)?.ok_or_else(gone)?)
    }

    pub(crate) fn base_tip(&self) -> Result<CommitId> {
        let Record { slug, base, .. } = &self.record;
        let gone = || MissionError::BaseGone { slug: slug.clone(), base: base.clone() };
        Ok(self.project.repo.branch(base)?.ok_or_else(gone)?)
    }

    /// The mission's own change.
    pub(crate) fn candidate(&self) -> Result<Candidate> {
        let base = self.base_tip()?;
        let tip = self.tip()?;
        Ok(self.ledger.candidate(fork::find(&self.project, &self.record, base, tip)?, tip)?)
    }

    /// Writes down that the commits from `base` to `commit` are about to land. The base says whether
    /// they did.
    pub(crate) fn announce_landing(&mut self, base: CommitId, commit: CommitId) -> Result<()> {
        self.record.progress.landed_nothing = base == commit;
        let earlier = self.project.repo.range(&[base], commit)?.len().saturating_sub(1);
        self.record.progress.landing = Some(stored::Landing { commit, tip: self.tip()?, earlier });
        self.save()
    }

    pub(crate) fn dir(&self) -> RepoPath {
        self.project.mission_dir(&self.record.slug)
    }

    pub(crate) fn dir_on_disk(&self) -> PathBuf {
        self.record.worktree.join(self.dir().as_path())
    }

    /// `MISSION.md` as it is in the worktree.
    pub(crate) fn read_plan(&self) -> Result<String> {
        let bytes = store::read(&self.dir_on_disk().join(plan::FILE_NAME))?;
        Ok(store::decode(&bytes.unwrap_or_default()).into_owned())
    }

    pub(crate) fn checkout(&self) -> Checkout {
        self.project.repo.checkout(&self.record.worktree)
    }

    pub(crate) fn checkout_on_branch(&self) -> Result<Checkout> {
        let Record { branch, worktree, .. } = &self.record;
        let checkout = self.checkout();
        checkout.ensure_idle()?;
        if !checkout.is_intact() || checkout.branch()?.as_ref() != Some(branch) {
            return Err(
                MissionError::OffBranch { path: worktree.clone(), branch: branch.clone() }.into()
            );
        }
        Ok(checkout)
    }

    pub(crate) fn author_worktree(&self) -> AuthorWorktree {
        AuthorWorktree::new(self.checkout(), self.records.path())
    }

    /// A step for an agent that writes.
    pub(crate) fn step(&self, step: Step, prompt: String) -> AgentStep {
        let mut call = AgentStep::new(step, prompt);
        call.task.pinned = self.options.pinned(step).cloned();
        call.task.transcripts = Some(self.records.file("transcripts"));
        call.path_vars = vec![("PX_MISSION_DIR".into(), self.dir())];
        call
    }
}
