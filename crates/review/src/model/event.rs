//! What happens in the loop.

use std::fmt;
use std::path::{Path, PathBuf};

use px_agents::Step;
use px_agents::text::duration;
use px_git::BranchName;

use super::gate_run::GateRun;
use super::objection::Objection;
use super::proof::Proof;
use super::queue_place::QueuePlace;
use super::review::Review;

/// A step of the loop. Its text is untrusted.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Event {
    /// A gate or a set-up command starts.
    CommandStarted { command: String },
    /// It printed a line.
    CommandOutput(String),
    /// A gate ended.
    GateFinished(GateRun),
    /// A gate changed its checkout. The checkout is restored, and the changes are in `patch`.
    LeftoversSetAside { patch: PathBuf },
    /// A check did not pass.
    Objected(Objection),
    /// These files were named to the reviewer, because their diff does not fit a prompt.
    DiffNotPasted { files: usize },
    /// A reviewer answered.
    Reviewed(Review),
    /// The change goes back to its author.
    FixRound { number: u32, of: u32 },
    /// A step that was cut off goes on from its saved work.
    Resuming { step: Step },
    /// Something that the user should look at, though the work goes on.
    Warning(String),
    /// A gate that failed beside others runs again, with none beside it.
    GateRunsAlone { name: String },
    /// A gate runs on the base, without the change.
    GateOnBase { name: String },
    /// It failed there, and runs with copies of the user's ignored files.
    GateWithIgnoredFiles { name: String },
    /// The gates run once more, on other files, for the sake of the proof. This says on which.
    Proving(String),
    /// The proof of a change is complete.
    Proved(Box<Proof>),
    /// The gates run after this many source files were broken on purpose.
    GateOnBrokenCode { files: usize },
    /// A checkout got a copy of what this set-up command made in another.
    SetUpReused { command: String },
    /// The change has a new place in the landing queue.
    Queued(QueuePlace),
    /// Someone has moved the branch while gates ran.
    StartingOver { branch: BranchName },
    /// The gates that follow run on this worker.
    GatesOnWorker { worker: String },
    /// A step cannot start until this is there.
    WaitingForWorker { what: String },
}

impl Event {
    /// The warning that files of `checkout` which px did not make are now in `folder`.
    pub fn set_aside(checkout: &Path, folder: &Path) -> Self {
        Self::Warning(format!(
            "{} held files that git does not have; they are kept in {}",
            checkout.display(),
            folder.display()
        ))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandStarted { command } => write!(f, "running: {command}"),
            Self::CommandOutput(line) | Self::Warning(line) => f.write_str(line),
            Self::GateFinished(run) if run.cached => {
                write!(f, "gate {} has passed on this tree before", run.name)
            }
            Self::StartingOver { branch } => {
                write!(f, "{branch} moved meanwhile; starting over on its new tip")
            }
            Self::GatesOnWorker { worker } => write!(f, "the gates are on worker {worker}"),
            Self::WaitingForWorker { what } => write!(f, "waiting for {what}"),
            Self::Queued(place) => write!(f, "in the queue: {place}"),
            Self::GateFinished(run) if run.passed => {
                write!(f, "gate {} passed in {}", run.name, duration(run.elapsed))
            }
            Self::GateFinished(run) => write!(f, "gate {} failed: {}", run.name, run.ending),
            Self::LeftoversSetAside { patch } => {
                write!(
                    f,
                    "files changed while the gate ran; moved those changes to {}",
                    patch.display()
                )
            }
            Self::Objected(objection) => write!(f, "{objection}"),
            Self::DiffNotPasted { files } => {
                write!(
                    f,
                    "the diff is long: the reviewer is asked to read {files} of its files itself"
                )
            }
            Self::Reviewed(review) => {
                let outcome = if review.approved { "approved" } else { "did not approve" };
                write!(f, "{} {outcome}", review.reviewer)?;
                review.verdict.findings.iter().try_for_each(|finding| write!(f, "\n  {finding}"))
            }
            Self::GateRunsAlone { name } => {
                write!(f, "gate {name} ran beside others; trying it alone")
            }
            Self::GateOnBase { name } => {
                write!(f, "trying gate {name} on the base, without the change")
            }
            Self::GateWithIgnoredFiles { name } => {
                write!(f, "trying gate {name} on the base, with copies of your ignored files")
            }
            Self::Proving(what) => write!(f, "proof: running {what}"),
            Self::Proved(proof) => {
                let findings = proof.findings.iter().map(ToString::to_string);
                let lines: Vec<_> = proof.overview().into_iter().chain(findings).collect();
                write!(f, "proof: {}", lines.join("\nproof: "))
            }
            Self::GateOnBrokenCode { files } => {
                write!(
                    f,
                    "breaking source files ({files}) in a throwaway checkout; the gate should fail"
                )
            }
            Self::SetUpReused { command } => write!(f, "reused what `{command}` made before"),
            Self::FixRound { number, of } => write!(f, "fix round {number} of {of}"),
            Self::Resuming { step } => write!(f, "going on from the saved work of the {step} step"),
        }
    }
}
