//! The runs that make up a proof.

use px_agents::{Observer, text};
use px_git::{CommitId, TreeId};

use super::definitions::Definitions;
use super::findings::{self, census_of};
use super::lost;
use super::test_files::TestFiles;
use crate::gates::{OnFailure, base_gate, gating};
use crate::model::{
    Candidate, Census, Error, Event, FindingKind, Gate, GateRun, NewTests, OwnFiles, OwnTests,
    Proof, ProofFinding, Result, TestCounts, TestId,
};
use crate::workspace::Workspaces;

/// Each costs a run of the gates.
const MAX_HUNKS: usize = 50;

/// Proves one candidate.
pub(crate) struct Prover<'a> {
    /// They show the user nothing of what gates print, since some of these runs are meant to fail.
    quiet: Workspaces,
    observer: &'a Observer<Event>,
    candidate: &'a Candidate,
    gates: &'a [Gate],
    own_files: &'a OwnFiles,
    /// The runs on the base, once they are needed.
    base: Option<Vec<GateRun>>,
}

impl<'a> Prover<'a> {
    pub(crate) fn new(
        workspaces: &'a Workspaces,
        candidate: &'a Candidate,
        gates: &'a [Gate],
        own_files: &'a OwnFiles,
    ) -> Self {
        let outer = workspaces.observer.clone();
        let observer = Observer::new(move |event| match event {
            Event::CommandStarted { .. } | Event::CommandOutput(_) | Event::GateFinished(_) => {}
            event => outer.emit(event),
        });
        let quiet = Workspaces { observer, ..workspaces.building_on(candidate.base) };
        Self { quiet, observer: &workspaces.observer, candidate, gates, own_files, base: None }
    }

    /// Takes the census of the base, if it may have one. That comes before the candidate's gates,
    /// which can then start from what it has built.
    pub(crate) async fn begin(&mut self) -> Result<()> {
        if base_gate::may_have_tests(&self.quiet, self.candidate.base_tree)? {
            self.base().await?;
        }
        Ok(())
    }

    /// Whether a proof would need a run of the gates.
    pub(crate) fn has_work(&self) -> Result<bool> {
        Ok(base_gate::may_have_tests(&self.quiet, self.candidate.base_tree)?
            || !self.test_files(&Census::default())?.paths.is_empty())
    }

    /// Fails each of `runs` that ended well before the tests that it ran on the base.
    pub(crate) fn overrule_early_exits(&self, runs: &mut [GateRun]) {
        for (run, then) in runs.iter_mut().zip(self.base.iter().flatten()) {
            let is_early = (run.census.is_empty() && then.census.passes() > 0)
                || (run.census.is_cut_off && !then.census.is_cut_off);
            if run.passed && is_early {
                let count = then.census.passes();
                run.overrule(&format!("before its tests had run. On the base, {count} pass"));
                self.observer.emit(Event::GateFinished(run.clone()));
            }
        }
    }

    /// For a change outside any round, whose gates have yet to run.
    pub(crate) async fn prove_alone(mut self, hunks: bool) -> Result<Proof> {
        self.begin().await?;
        let mut runs =
            self.run("the gate on the change", self.candidate.commit, OnFailure::TryAlone).await?;
        self.overrule_early_exits(&mut runs);
        let Some(failed) = runs.iter().find(|run| !run.passed) else {
            return self.prove(&runs, hunks).await;
        };
        let base = self.base().await?;
        let was_red = base.iter().any(|run| !run.passed && run.command == failed.command);
        let note = if was_red { ", as it does on the base" } else { "" };
        let line = format!("the gate `{}` fails{note}: {}", failed.command, failed.ending);
        let detail =
            format!("{line}\n\n{}", text::ending(failed.output.trim(), findings::OUTPUT_BYTES));
        Ok(Proof {
            findings: vec![ProofFinding::new(FindingKind::GateFails, &failed.command, detail)],
            tests: counts(&census_of(&base), &census_of(&runs)),
            ..Proof::default()
        })
    }

    /// `runs` are those of the gates on the candidate.
    pub(crate) async fn prove(mut self, runs: &[GateRun], hunks: bool) -> Result<Proof> {
        let Candidate { base_tree, tree, .. } = *self.candidate;
        let head = census_of(runs);
        if !head.is_empty() {
            self.base().await?;
        }
        let base = census_of(self.base.as_deref().unwrap_or_default());
        let files = self.test_files(&base)?;
        let definitions = Definitions::of(&self.quiet.repo, base_tree, tree)?;
        let difference = lost::compare(&base, &head, &definitions);
        let mut proof = Proof { tests: counts(&base, &head), ..Proof::default() };
        proof.findings = findings::of_lost(&difference, &definitions);

        for &judge in &files.base_s_tests {
            proof.test_files.clone_from(&files.paths);
            let found = self.judge_by(judge, &head, &definitions).await?;
            // The failure says more than that the test is gone.
            proof
                .findings
                .retain(|it| it.test.is_none() || found.iter().all(|new| new.test != it.test));
            let has_failed = !found.is_empty();
            proof.findings.extend(found);
            if has_failed {
                break;
            }
        }
        if let Some(tree) = files.base_s_code.filter(|_| !difference.new.is_empty()) {
            proof.new_tests = Some(self.try_new_tests(tree, &difference.new).await?);
        }
        if hunks {
            proof.unnoticed_hunks = Some(self.unnoticed_hunks(&files).await?);
        }
        Ok(proof)
    }

    /// Tries the candidate's tests on the code of its base. `runs` are those that it has passed.
    pub(crate) async fn own_tests(&self, runs: &[GateRun]) -> Result<OwnTests> {
        let after = census_of(runs);
        let Some(tree) = self.test_files(&after)?.base_s_code else { return Ok(OwnTests::NoTests) };
        let what = "its tests without its code";
        let runs = self.run(what, self.commit_of(tree)?, OnFailure::Accept).await?;
        let before = census_of(&runs);
        let mended = before.failed().filter(|test| after.tally(*test).passes() > 0);
        let tests: Vec<_> = mended.map(|test| test.to_string()).collect();
        Ok(match runs.iter().all(|run| run.passed) {
            _ if !tests.is_empty() => OwnTests::Proven { tests },
            true => OwnTests::PassBefore,
            false => OwnTests::GateFailsBefore,
        })
    }

    fn test_files(&self, base: &Census) -> Result<TestFiles> {
        TestFiles::of(&self.quiet.repo, self.candidate, self.gates, self.own_files, base)
    }

    async fn base(&mut self) -> Result<Vec<GateRun>> {
        if self.base.is_none() {
            let runs = base_gate::runs(&self.quiet, self.candidate.base, self.gates).await;
            // The change may be what mends a set-up that fails there.
            self.base = Some(runs.or_else(set_up_as_failed_run)?);
        }
        Ok(self.base.clone().unwrap_or_default())
    }

    /// What fails on `tree`, which has the changed code and the tests of the base.
    async fn judge_by(
        &mut self,
        tree: TreeId,
        head: &Census,
        definitions: &Definitions,
    ) -> Result<Vec<ProofFinding>> {
        let what = "the base's tests on the changed code";
        let mut runs = self.run(what, self.commit_of(tree)?, OnFailure::TryAlone).await?;
        self.overrule_early_exits(&mut runs);
        let base = match runs.iter().all(|run| run.passed) {
            true => self.base.clone().unwrap_or_default(),
            false => self.base().await?,
        };
        Ok(findings::of_base_s_tests(&base, &runs, head, definitions))
    }

    async fn try_new_tests(&self, tree: TreeId, new: &[TestId<'_>]) -> Result<NewTests> {
        let what = "the new tests on the base's code";
        let census = census_of(&self.run(what, self.commit_of(tree)?, OnFailure::Accept).await?);
        let mut tests = NewTests::default();
        for test in new {
            let list = match census.tally(*test) {
                tally if tally.has_failed() => &mut tests.failed,
                tally if tally.passes() > 0 => &mut tests.passed,
                _ => &mut tests.did_not_run,
            };
            list.push(test.to_string());
        }
        Ok(tests)
    }

    async fn unnoticed_hunks(&self, files: &TestFiles) -> Result<Vec<String>> {
        let repo = &self.quiet.repo;
        let mut hunks = Vec::new();
        for change in &files.code {
            let without = repo.without_each_hunk(change)?.into_iter();
            hunks.extend(without.map(|(line, file)| (change.path.clone(), line, file)));
        }
        if hunks.len() > MAX_HUNKS {
            let text = format!("of {} hunks, only the first {MAX_HUNKS} are tried", hunks.len());
            self.observer.emit(Event::Warning(text));
        }
        let mut unnoticed = Vec::new();
        for (path, line, file) in hunks.into_iter().take(MAX_HUNKS) {
            let place = format!("{path}:{line}");
            let commit = self.commit_of(repo.edit_tree(self.candidate.tree, &[(path, file)])?)?;
            let what = format!("the gate without the hunk at {place}");
            let runs = self.run(&what, commit, OnFailure::Accept).await?;
            unnoticed.extend(runs.iter().all(|run| run.passed).then_some(place));
        }
        Ok(unnoticed)
    }

    fn commit_of(&self, tree: TreeId) -> Result<CommitId> {
        Ok(self.quiet.repo.scaffold(tree, Some(self.candidate.commit))?)
    }

    async fn run(
        &self,
        what: &str,
        commit: CommitId,
        on_failure: OnFailure,
    ) -> Result<Vec<GateRun>> {
        self.observer.emit(Event::Proving(what.into()));
        let runs = gating::run_new(&self.quiet, commit, self.gates, on_failure).await;
        let runs = runs.or_else(set_up_as_failed_run)?;
        // Whatever stopped px may be what made them fail.
        self.quiet.ensure_not_cancelled().map(|()| runs)
    }
}

fn set_up_as_failed_run(error: Error) -> Result<Vec<GateRun>> {
    match error {
        Error::Setup { command, output } => Ok(vec![GateRun::of_failed_set_up(&command, output)]),
        error => Err(error),
    }
}

fn counts(base: &Census, head: &Census) -> TestCounts {
    let [base, head] = [base, head].map(|it| (!it.is_empty()).then(|| it.passes()));
    TestCounts { base, head }
}
