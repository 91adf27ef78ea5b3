//! The one account of a change: who touched it, what stands against it, and what it may still cost.

mod history;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use px_agents::store::FileError;
use px_agents::{AgentName, Family, Step};
use px_git::{CommitId, Repo, TreeId};

pub use self::history::{Approval, EarlierReview, History, Waiver};
pub(crate) use self::history::{Progress, Proven, Thread};
use crate::model::{
    Attention, Candidate, Error, FindingWaiver, GateRun, Objection, OwnFiles, Result, Source,
};

/// How often a change may go back to its authors in one command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// This many fix rounds in all, whoever objects and whichever step mends it.
    Shared(u32),
    /// This many for each step, and anew when it [starts over](Ledger::start_over).
    EachStep(u32),
}

/// What a person says of a change.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum FromPerson<'a> {
    /// These withdraw any approval, and go to the next run of the step.
    Objects {
        /// The step that is to mend the change.
        step: Step,
        /// They stop every landing until a person closes them.
        requests: &'a [Objection],
        /// They stop nothing.
        remarks: &'a [Objection],
    },
    /// The author of this request takes it back.
    Withdraws(&'a Objection),
    /// A finding of the proof is meant.
    Waives {
        /// Its id.
        finding: &'a str,
        /// Why.
        reason: &'a str,
    },
    /// They have merged the change on a forge, which closes all requests.
    Merged,
}

/// Keeps a history for the next process. It is given `None` when there is no more to keep.
type Store = Arc<dyn Fn(Option<&History>) -> Result<(), FileError> + Send + Sync>;

/// Reads what people have said, the oldest first.
type Inbox = Arc<dyn Fn() -> Result<Vec<String>, FileError> + Send + Sync>;

/// The account of one change. Clones share it. Each entry is stored before it is acted on.
#[derive(Clone)]
pub struct Ledger {
    repo: Repo,
    name: String,
    budget: Budget,
    store: Option<Store>,
    whole: Option<Box<Ledger>>,
    inbox: Option<(Step, Inbox)>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    history: History,
    spent: BTreeMap<Option<Step>, u32>,
    has_refs: bool,
    /// How it has failed gates that its base fails too.
    old_failures: BTreeSet<BTreeSet<String>>,
    /// Whether the last round only failed in one of those ways again.
    is_stuck: bool,
}

impl Ledger {
    /// A new account, kept in memory. `name` is part of the names of refs, and no other change that
    /// is under way may have it.
    pub fn new(repo: &Repo, name: impl Into<String>, budget: Budget) -> Self {
        let name = name.into();
        Self {
            repo: repo.clone(),
            name,
            budget,
            store: None,
            whole: None,
            inbox: None,
            state: Arc::default(),
        }
    }

    /// Goes on from `history`, and gives each later one to `store`: `None` once the change is over.
    #[must_use]
    pub fn stored(
        mut self,
        history: History,
        store: impl Fn(Option<&History>) -> Result<(), FileError> + Send + Sync + 'static,
    ) -> Self {
        self.state().history = history;
        self.store = Some(Arc::new(store));
        self
    }

    /// Has every step that writes, and every reviewer, told what `inbox` gives. Nothing lands before
    /// `reader` has had all of it. A sender adds to it under [`landings::exclude`](crate::landings::exclude).
    #[must_use]
    pub fn with_inbox(
        mut self,
        reader: Step,
        inbox: impl Fn() -> Result<Vec<String>, FileError> + Send + Sync + 'static,
    ) -> Self {
        self.inbox = Some((reader, Arc::new(inbox)));
        self
    }

    /// What people have said, the oldest first.
    pub fn messages(&self) -> Result<Vec<String>> {
        match (&self.inbox, &self.whole) {
            (Some((_, inbox)), _) => Ok(inbox()?),
            (None, Some(whole)) => whole.messages(),
            (None, None) => Ok(Vec::new()),
        }
    }

    /// Whether a message has come since its reader last ran.
    pub fn has_unread(&self) -> Result<bool> {
        let Some((reader, inbox)) = &self.inbox else { return Ok(false) };
        let messages = inbox()?.len();
        Ok(self.state().history.has_unread(*reader, messages))
    }

    /// What an agent waits for, unless a person has said something since.
    pub fn attention(&self) -> Result<Option<Attention>> {
        let messages = self.messages()?.len();
        Ok(self.state().history.attention(messages).cloned())
    }

    /// Makes this the account of a part of a larger change, whose authors its authors are too.
    #[must_use]
    pub fn part_of(mut self, whole: &Self) -> Self {
        self.whole = Some(Box::new(whole.clone()));
        self
    }

    /// The `<name>` of each ledger `<folder>/<name>` that holds work in `repo`.
    pub fn open_in(repo: &Repo, folder: &str) -> Result<BTreeSet<String>> {
        let folder = format!("changes/{folder}");
        let name = |held: &String| Some(held[folder.len() + 1..].rsplit_once('/')?.0.to_owned());
        Ok(repo.held_in(&folder)?.iter().filter_map(name).collect())
    }

    /// All that is on record.
    pub fn history(&self) -> History {
        self.state().history.clone()
    }

    /// The change from `base` to `commit`, by the authors on record.
    pub fn candidate(&self, base: CommitId, commit: CommitId) -> Result<Candidate> {
        Candidate::new(&self.repo, base, commit, self.state().history.authors())
    }

    /// Records that `families` have had a hand in the change.
    pub fn add_authors(&self, families: &[Family]) -> Result<(), FileError> {
        if let Some(whole) = &self.whole {
            whole.add_authors(families)?;
        }
        self.update(|history| history.add_authors(families))
    }

    /// Records that `agent` has done `step` by other means than the loop's.
    pub fn credit(&self, step: Step, agent: AgentName) -> Result<()> {
        self.update_thread(step, |thread| thread.conversation = Some(agent.into()))
    }

    /// Forgets the authors if `candidate` changes nothing but `own_files`. An agent that has only
    /// written a plan may review the work.
    pub fn forget_planners(&self, candidate: &Candidate, own_files: &OwnFiles) -> Result<()> {
        let Candidate { base_tree, tree, .. } = *candidate;
        if own_files.left_out(&self.repo, base_tree, tree)? == base_tree {
            self.update(|history| history.authors.clear())?;
        }
        Ok(())
    }

    /// Replaces what checks, gates and reviewers hold against `step`. What people have said stays.
    pub fn set_objections(&self, step: Step, objections: &[Objection]) -> Result<()> {
        let is_person_s = |objection: &Objection| objection.source == Source::Person;
        self.update_thread(step, |thread| {
            thread.objections.retain(is_person_s);
            thread.objections.extend(objections.iter().filter(|it| !is_person_s(it)).cloned());
        })
    }

    /// Records what a person says. They approve through
    /// [`Goal::ApprovedByPerson`](crate::Goal::ApprovedByPerson).
    pub fn hear(&self, said: FromPerson<'_>) -> Result<()> {
        if let FromPerson::Waives { finding, reason } = said {
            let is_known = self.waive_finding(finding, None, reason)?;
            return is_known.then_some(()).ok_or_else(|| Error::NoSuchFinding(finding.into()));
        }
        Ok(self.update(|history| match said {
            FromPerson::Waives { .. } => {}
            FromPerson::Objects { step, requests, remarks } => {
                history.approval = None;
                history.person_approval = None;
                history.is_waiting = false;
                history.person_objections.extend_from_slice(requests);
                history
                    .steps
                    .entry(step)
                    .or_default()
                    .objections
                    .extend([requests, remarks].concat());
            }
            FromPerson::Withdraws(request) => history.close_objections(|it| it == request),
            FromPerson::Merged => history.close_objections(|it| it.source == Source::Person),
        })?)
    }

    /// Says whether the latest proof has the finding `id`. An agent's waiver never replaces another.
    pub(crate) fn waive_finding(
        &self,
        id: &str,
        agent: Option<&AgentName>,
        reason: &str,
    ) -> Result<bool> {
        let mut is_known = false;
        self.update(|history| {
            let findings = history.proven.iter_mut().flat_map(|it| &mut it.proof.findings);
            for finding in findings.filter(|finding| finding.id == id.trim()) {
                is_known = true;
                if agent.is_none() || finding.waiver.is_none() {
                    let reason = px_agents::text::printable(reason.trim());
                    finding.waiver = Some(FindingWaiver { agent: agent.cloned(), reason });
                }
            }
        })?;
        Ok(is_known)
    }

    /// Whether `candidate` is the change that was last approved, perhaps on a newer base.
    pub fn approves(&self, candidate: &Candidate, own_files: &OwnFiles) -> bool {
        let approval = self.state().history.approval;
        self.covers(approval, candidate, own_files)
    }

    /// The same, for the last approval by a person.
    pub fn person_approves(&self, candidate: &Candidate, own_files: &OwnFiles) -> bool {
        let approval = self.state().history.person_approval;
        self.covers(approval, candidate, own_files)
    }

    fn covers(&self, approval: Option<Approval>, candidate: &Candidate, own: &OwnFiles) -> bool {
        approval.is_some_and(|it| candidate.repeats(&self.repo, (it.base_tree, it.tree), own))
    }

    /// Records a person's approval of `candidate`, which closes people's objections.
    pub(crate) fn set_person_approval(&self, candidate: &Candidate) -> Result<()> {
        self.hold("approved-by-person", candidate.commit)?;
        self.set_approval(Some(candidate))?;
        Ok(self.update(|history| {
            history.person_approval = history.approval;
            history.close_objections(|it| it.source == Source::Person);
        })?)
    }

    /// Records that `candidate` is what was approved, or that nothing is.
    pub(crate) fn set_approval(&self, candidate: Option<&Candidate>) -> Result<()> {
        if let Some(candidate) = candidate {
            self.hold("approved", candidate.commit)?;
        }
        let approval =
            candidate.map(|seen| Approval { base_tree: seen.base_tree, tree: seen.tree });
        Ok(self.update(|history| history.approval = approval)?)
    }

    /// Records a claim that excuses work, with the grounds on which it is accepted.
    pub fn waive(&self, waiver: Waiver) -> Result<()> {
        Ok(self.update(|history| history.waivers.push(waiver))?)
    }

    /// Has the next run of `step` begin as if it were the first. Its authors stay on record.
    pub fn start_over(&self, step: Step) -> Result<()> {
        self.state().spent.remove(&Some(step));
        Ok(self.update(|history| drop(history.steps.remove(&step)))?)
    }

    /// Gives the change its whole budget again, as a new command does.
    pub fn renew_budget(&self) {
        let mut state = self.state();
        state.spent.clear();
        state.old_failures.clear();
        state.is_stuck = false;
    }

    /// The files that `step` has saved from a throwaway checkout.
    pub fn saved_work(&self, step: Step) -> Result<Option<TreeId>> {
        let saved = self.repo.held(&self.ref_for(step.as_str()))?;
        Ok(saved.map(|commit| self.repo.tree_of(commit)).transpose()?)
    }

    /// Lets git have the saved work back. The history stays.
    pub fn release_refs(&self) -> Result<()> {
        Ok(self.repo.release(&self.repo.held_in(&format!("changes/{}", self.name))?)?)
    }

    /// Ends the account of a change that has landed or is given up. Nothing of it is resumed.
    pub fn close(&self) -> Result<()> {
        let State { history, has_refs, .. } = std::mem::take(&mut *self.state());
        let has_entries = history != History::default();
        if has_entries || has_refs {
            self.release_refs()?;
        }
        match &self.store {
            Some(store) if has_entries => Ok(store(None)?),
            _ => Ok(()),
        }
    }

    /// Hears of a round, with the `symptoms` of a gate that the base fails too. Says whether those
    /// are as before, which ends the fix rounds.
    pub(crate) fn note_old_failure(&self, symptoms: Option<BTreeSet<String>>) -> bool {
        let mut state = self.state();
        state.is_stuck = symptoms.is_some_and(|symptoms| !state.old_failures.insert(symptoms));
        state.is_stuck
    }

    pub(crate) fn note_flaky_gates(&self, runs: &[GateRun]) -> Result<()> {
        let flaky = runs.iter().filter(|run| run.flaky).map(|run| run.command.clone());
        Ok(self.update(|history| history.flaky_gates.extend(flaky))?)
    }

    /// The number of the next fix round and the limit, if the budget has one left.
    pub(crate) fn next_fix_round(&self, step: Option<Step>) -> Option<(u32, u32)> {
        let (account, limit) = self.account(step);
        let state = self.state();
        let spent = state.spent.get(&account).copied().unwrap_or(0);
        (spent < limit && !state.is_stuck).then_some((spent + 1, limit))
    }

    /// Like [`Self::next_fix_round`], and takes it from the budget.
    pub(crate) fn spend_fix_round(&self, step: Option<Step>) -> Option<(u32, u32)> {
        let (number, limit) = self.next_fix_round(step)?;
        self.state().spent.insert(self.account(step).0, number);
        Some((number, limit))
    }

    fn account(&self, step: Option<Step>) -> (Option<Step>, u32) {
        match self.budget {
            Budget::Shared(limit) => (None, limit),
            Budget::EachStep(limit) => (step, limit),
        }
    }

    pub(crate) fn thread(&self, step: Step) -> Thread {
        self.state().history.steps.get(&step).cloned().unwrap_or_default()
    }

    pub(crate) fn update_thread(&self, step: Step, edit: impl FnOnce(&mut Thread)) -> Result<()> {
        Ok(self.update(|history| edit(history.steps.entry(step).or_default()))?)
    }

    pub(crate) fn update(&self, edit: impl FnOnce(&mut History)) -> Result<(), FileError> {
        let mut state = self.state();
        let mut history = state.history.clone();
        edit(&mut history);
        if let Some(store) = self.store.as_ref().filter(|_| history != state.history) {
            store(Some(&history))?;
        }
        state.history = history;
        Ok(())
    }

    /// The name, under `refs/px/`, of the ref for one `part` of the change.
    pub(crate) fn ref_for(&self, part: &str) -> String {
        self.state().has_refs = true;
        format!("changes/{}/{part}", self.name)
    }

    /// Keeps `commit` from `git gc` under the name `part`, until the refs are released.
    pub fn hold(&self, part: &str, commit: CommitId) -> Result<()> {
        Ok(self.repo.hold(&self.ref_for(part), commit)?)
    }

    /// The name that its landed commit is kept under. A part lands only within its whole.
    pub(crate) fn landed_name(&self) -> Option<&str> {
        self.whole.is_none().then_some(&self.name)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
