//! What a backmerge reports. These types are also its JSON.

use std::fmt;

use px_agents::{AgentName, Usage};
use px_git::{BranchName, CommitId, Evidence, Prerequisites, Presence, RepoPath, SourceCommit};
use px_review::{GateRun, OwnTests, Review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Exit;

/// A commit in range, and what git alone can say of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Candidate {
    /// The source commit.
    pub commit: CommitId,
    /// Its subject.
    pub subject: String,
    /// Whether the target has its change.
    pub present: bool,
    /// How that is known.
    pub evidence: Option<Evidence>,
    /// The target commit that holds it, or that held it until it was reverted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_commit: Option<CommitId>,
    /// The target commit that reverted it, or the merge that dropped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<CommitId>,
    /// A target commit that says it was picked from it, and changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_by: Option<CommitId>,
    /// If it is present, the paths whose change did not come, or only in part.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<RepoPath>,
    /// Why it cannot be told whether the target has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<Unknown>,
    /// Why a run would leave it out, though it is not known to be present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<Reason>,
    /// Whether a run would try to carry it.
    pub carry: bool,
}

/// A file that this clone lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Unknown {
    /// Its path.
    pub path: RepoPath,
    /// How to get it.
    pub remedy: String,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this clone lacks a version of {}: {}", self.path, self.remedy)
    }
}

/// The size of the commits after which another picks cleanly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Price {
    /// How many they are.
    pub commits: usize,
    /// How many lines they add and remove.
    pub lines: usize,
}

impl Price {
    /// That of `prerequisites`, if there are any.
    pub fn of(prerequisites: &Prerequisites) -> Option<Self> {
        let Prerequisites { commits, lines, .. } = prerequisites;
        (!commits.is_empty()).then_some(Self { commits: commits.len(), lines: *lines })
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = |count| if count == 1 { "" } else { "s" };
        let Self { commits, lines } = *self;
        write!(f, "{commits} commit{}, {lines} line{}", ending(commits), ending(lines))
    }
}

impl Candidate {
    pub(crate) fn of(source: &SourceCommit, skip: Option<Reason>) -> Self {
        let (evidence, target_commit, reverted_by) = match source.presence {
            Presence::Present { evidence, by } => (Some(evidence), Some(by), None),
            Presence::Reverted { taken, by } => (None, Some(taken), Some(by)),
            _ => (None, None, None),
        };
        let commit = source.commit.id;
        let subject = source.commit.subject();
        Self {
            commit,
            subject,
            present: evidence.is_some(),
            evidence,
            target_commit,
            reverted_by,
            named_by: if let Presence::OnlyNamed { by } = source.presence {
                Some(by)
            } else {
                None
            },
            left_out: source.left_out.clone(),
            unknown: None,
            skip,
            carry: evidence.is_none() && skip.is_none(),
        }
    }
}

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// It is on the work branch now.
    Applied,
    /// A real run would try to apply it.
    WouldApply,
    /// Its change was there already.
    AlreadyApplied,
    /// It was left out on purpose.
    Skip,
    /// It could not be carried.
    Failed,
}

/// Who made the carried commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Git, or mergiraf.
    Pick,
    /// An agent.
    Agent,
    /// A person, in the interface.
    Hand,
    /// A rule of `--resolve`.
    Resolve,
}

/// Why a commit was not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// An agent found the change on the target, and git or a second agent bore that out.
    Analysis,
    /// A `skip` rule in the config matches it.
    Rule,
    /// The user skipped it, in this run or an earlier one.
    User,
    /// It and its own revert are both in range.
    RevertPair,
    /// It changes no file.
    Empty,
    /// Git could not do it, and no agent was allowed.
    NeedsAgent,
    /// A check on its content did not pass.
    CheckFailed,
    /// A gate did not pass.
    GateFailed,
    /// The reviewer did not approve.
    ReviewRejected,
    /// An agent failed, or its answer could not be read.
    AgentFailed,
    /// An agent found the change on the target, and neither git nor a second agent bore that out.
    Unconfirmed,
    /// Its budget is spent. The next run goes on from the work so far.
    OverBudget,
    /// An agent found that the target does not need it, and a second agent agreed.
    NotApplicable,
    /// The agent that applied the policy of `--triage` left it out.
    Triage,
    /// This clone lacks a version of one of its files.
    Unreadable,
}

macro_rules! display_as_json {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_json!(Decision, Method, Reason);

/// The one decision on a commit, with all that led to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Decided {
    /// The source commit.
    pub commit: CommitId,
    /// Its subject.
    pub subject: String,
    /// What became of it.
    pub decision: Decision,
    /// Who made the new commit, or would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// The commit on the work branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_commit: Option<CommitId>,
    /// How git knows that it was there already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The target commit that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_commit: Option<CommitId>,
    /// The target commit that had reverted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<CommitId>,
    /// If it was there already, the paths whose change did not come, or only in part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<RepoPath>,
    /// Why it was not applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// More about that, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The files on which git's pick conflicted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<RepoPath>,
    /// Earlier source commits that the target lacks, and after which it picks cleanly.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prerequisites: Vec<CommitId>,
    /// Their size. Where they would dwarf it, this is given without them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prerequisites_price: Option<Price>,
    /// Later source commits that say they fix or revert it, and that the target lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<CommitId>,
    /// Why the agent of `--triage` chose it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_because: Option<String>,
    /// What its agent says that a person should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The agent that last worked on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    /// The gates that its last candidate ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<GateRun>,
    /// What its own tests show on the target, if gates ran on it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<OwnTests>,
    /// The review of that candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// What all its agents used, where any ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Decided {
    pub(crate) fn new(source: &SourceCommit, decision: Decision) -> Self {
        let Candidate { commit, subject, reverted_by, .. } = Candidate::of(source, None);
        Self {
            commit,
            subject,
            decision,
            method: None,
            new_commit: None,
            evidence: None,
            target_commit: None,
            reverted_by,
            left_out: Vec::new(),
            prerequisites_price: None,
            proof: None,
            reason: None,
            detail: None,
            conflicts: Vec::new(),
            prerequisites: Vec::new(),
            follow_ups: Vec::new(),
            chosen_because: None,
            warnings: Vec::new(),
            agent: None,
            gates: Vec::new(),
            review: None,
            usage: None,
        }
    }

    pub(crate) fn present(source: &SourceCommit, evidence: Evidence, by: Option<CommitId>) -> Self {
        Self {
            evidence: Some(evidence),
            target_commit: by,
            left_out: source.left_out.clone(),
            ..Self::new(source, Decision::AlreadyApplied)
        }
    }

    pub(crate) fn skipped(source: &SourceCommit) -> Self {
        Self::new(source, Decision::Skip).because(Decision::Skip, Reason::User, None)
    }

    pub(crate) fn because(
        self,
        decision: Decision,
        reason: Reason,
        detail: Option<String>,
    ) -> Self {
        Self { decision, reason: Some(reason), detail, ..self }
    }

    /// The grounds for the decision, in a few words.
    pub fn grounds(&self) -> String {
        let mut parts = Vec::new();
        parts.extend(self.method.map(|method| method.to_string()));
        parts.extend(self.evidence.map(|evidence| evidence.to_string()));
        parts.extend(self.reason.map(|reason| reason.to_string()));
        parts.extend(self.new_commit.or(self.target_commit).map(|id| id.short()));
        parts.extend(self.reverted_by.map(|id| format!("(had been reverted by {})", id.short())));
        parts.extend((!self.left_out.is_empty()).then(|| "(in part)".into()));
        parts.join(" ")
    }

    /// What else a person should know: the detail, what is left out, the prerequisites, the proof
    /// and the agent's warnings.
    pub fn notes(&self) -> Vec<String> {
        let ids: Vec<_> = self.prerequisites.iter().map(CommitId::short).collect();
        let needs = match (&ids[..], self.prerequisites_price) {
            ([], None) => None,
            ([], Some(price)) => Some(format!("better adapted: a clean pick would take {price}")),
            (_, price) => {
                let price = price.map(|price| format!(" ({price})")).unwrap_or_default();
                Some(format!("picks cleanly after {}{price}", ids.join(", ")))
            }
        };
        let left_out = (!self.left_out.is_empty()).then(|| {
            let commit = self.commit.short();
            format!(
                "left out: {}; --include {commit} carries the rest",
                RepoPath::list(&self.left_out)
            )
        });
        let proof =
            self.proof.iter().filter(|it| **it != OwnTests::NoTests).map(ToString::to_string);
        let chosen = self.chosen_because.iter().map(|reason| format!("chosen because: {reason}"));
        let warnings = self.warnings.iter().map(|warning| format!("its agent warns: {warning}"));
        let facts = self.detail.iter().cloned().chain(left_out).chain(needs).chain(proof);
        facts.chain(chosen).chain(warnings).collect()
    }
}

/// How a run went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Summary {
    /// The run's id.
    pub run_id: String,
    /// The run folder.
    pub run_dir: String,
    /// The work branch.
    pub work_branch: String,
    /// The branch that it is for.
    pub target_ref: String,
    /// Commits that are on the work branch now.
    pub applied: usize,
    /// Commits that a real run would try.
    pub would_apply: usize,
    /// Commits that were there already.
    pub already_applied: usize,
    /// Commits left out on purpose.
    pub skipped: usize,
    /// Commits that could not be carried.
    pub failed: usize,
    /// Merge commits in range, which are not replayed.
    pub merges: usize,
    /// What the agents used.
    pub usage: Usage,
    /// What was left behind that belongs with what was carried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The page of the pull request, with `--open-pr`. The batch output has it as its own event.
    #[serde(skip)]
    pub pull_request: Option<String>,
    /// Every decision, oldest commit first. The batch output has each as its own event.
    #[serde(skip_serializing)]
    pub decisions: Vec<Decided>,
}

impl Summary {
    /// Counts one more decision.
    pub fn add(&mut self, decided: Decided) {
        *match decided.decision {
            Decision::Applied => &mut self.applied,
            Decision::WouldApply => &mut self.would_apply,
            Decision::AlreadyApplied => &mut self.already_applied,
            Decision::Skip => &mut self.skipped,
            Decision::Failed => &mut self.failed,
        } += 1;
        self.usage += decided.usage.unwrap_or_default();
        self.decisions.push(decided);
    }

    /// The commands to type next, for a shell, each with what it is for.
    pub fn next_commands(&self) -> Vec<(String, &'static str)> {
        let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let range = quoted(&format!("{}..{}", self.target_ref, self.work_branch));
        let commands = [
            (format!("git log {range}"), "read what was carried"),
            (format!("git push origin {}", quoted(&self.work_branch)), "publish it"),
        ];
        commands.into_iter().filter(|_| self.applied > 0 && self.pull_request.is_none()).collect()
    }

    /// How the program exits.
    pub fn exit(&self) -> Exit {
        if self.failed == 0 { Exit::Done } else { Exit::DidNotPass }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.would_apply {
            0 => write!(f, "{} applied", self.applied)?,
            count => write!(f, "{count} would apply")?,
        }
        let Self { already_applied, skipped, failed, merges, .. } = self;
        write!(f, ", {already_applied} already there, {skipped} skipped, {failed} failed")?;
        write!(f, "; merge commits, not replayed: {merges}")
    }
}

/// One line of the batch output, and of `results.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum RunEvent {
    /// A commit in range, when listing.
    Candidate(Candidate),
    /// A run begins, or an interrupted one goes on.
    Start {
        run_id: String,
        source_ref: String,
        target_ref: String,
        work_branch: BranchName,
        commits: usize,
        resumed: bool,
    },
    /// Someone else moved the work branch. The run goes on from their commit.
    BranchMoved { work_branch: BranchName, expected: CommitId, found: CommitId },
    /// A commit is decided.
    Decision(Box<Decided>),
    /// The run is over.
    Summary(Summary),
    /// The work branch is in this pull request.
    PullRequest { number: u64, url: String },
    /// One of several targets could not be served.
    TargetFailed { error: String },
}

impl RunEvent {
    /// Its line of output, which also names the `target` that it is about.
    pub fn about<'a>(&'a self, target: &'a str) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            event: &'a RunEvent,
            target: &'a str,
        }
        Line { event: self, target }
    }
}

impl fmt::Display for RunEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Candidate(candidate) => {
                write!(f, "{} {}", candidate.commit.short(), candidate.subject)
            }
            Self::Start { source_ref, target_ref, work_branch, commits, resumed, .. } => write!(
                f,
                "{} {source_ref} to {work_branch} (for {target_ref}); commits to decide: {commits}",
                if *resumed { "resuming: carrying" } else { "carrying" },
            ),
            Self::BranchMoved { work_branch, expected, found } => write!(
                f,
                "someone else moved {work_branch} from {} to {}; going on from their commit",
                expected.short(),
                found.short(),
            ),
            Self::Decision(decided) => {
                let Decided { commit, subject, decision, .. } = &**decided;
                write!(f, "{} {decision} ({}): {subject}", commit.short(), decided.grounds())?;
                decided.notes().iter().try_for_each(|note| write!(f, "\n  {note}"))
            }
            Self::Summary(summary) => summary.fmt(f),
            Self::PullRequest { url, .. } => write!(f, "pull request: {url}"),
            Self::TargetFailed { error } => f.write_str(error),
        }
    }
}
