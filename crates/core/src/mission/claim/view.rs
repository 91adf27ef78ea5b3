//! What can be read of one mission.

use std::path::PathBuf;

use px_agents::{AgentName, Step, store};
use px_git::{Checkout, CommitId, RepoPath};
use px_review::{AuthorWorktree, Budget, Candidate, Ledger, Objection, Proof};

use crate::mission::project::{Repository, fork};
use crate::mission::record::stored::ledger_name;
use crate::mission::record::{MESSAGES, Record, Summary, plan};
use crate::shared::backlog::Backlog;
use crate::shared::error::MissionError;
use crate::shared::model::State;
use crate::shared::records::Records;
use crate::{Error, Result};

/// A mission as it stands. Another process may be working on it, and only a `Claim` saves it.
pub(crate) struct MissionView {
    /// The repository, with the settings of this mission's base.
    pub(crate) project: Repository,
    pub(crate) backlog: Backlog,
    pub(crate) record: Record,
    pub(crate) ledger: Ledger,
    pub(crate) records: Records,
}

impl MissionView {
    pub(crate) fn of(project: &Repository, record: Record) -> Result<Self> {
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

    pub(crate) fn implementer(&self) -> Option<AgentName> {
        self.ledger.history().agent(Step::Active).cloned()
    }

    /// Its name, who wrote and reviewed it, and what they waived, as trailers.
    pub(crate) fn credits(&self) -> Vec<String> {
        let implementer = self.implementer().map(|agent| format!("Implementer: {agent}"));
        let reviewer = self.record.progress.reviewer().map(|agent| format!("Reviewer: {agent}"));
        let waivers = self.ledger.history().proof().map(Proof::waivers).unwrap_or_default();
        [format!("Mission: {}", self.record.slug)]
            .into_iter()
            .chain(implementer)
            .chain(reviewer)
            .chain(waivers.into_iter().map(|waiver| format!("Waived: {waiver}")))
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
        // The landing has it reviewed.
        let is_handed_over = self.record.progress.is_test_first && state == State::Review;
        if state != State::Approved && !is_handed_over && self.ledger.history().approval().is_none()
        {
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
}
