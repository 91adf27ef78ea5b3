//! Trying a set-up command and a gate in the sandbox, and finding out what they lack there.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use px_agents::sandbox::{Allowed, Denial};
use px_agents::{Observer, text};
use px_git::CommitId;
use px_review::{GateRun, GateTrial};
use serde::Serialize;

use crate::mission::project::Repository;
use crate::{Event, EventKind, Question, Result};

/// How much of a failed gate's output is shown.
const SHOWN_BYTES: usize = 1000;
/// A gate may lack something else on each run, such as a file with a random name.
const MAX_QUESTIONS: usize = 12;

/// What came of trying a set-up command and a gate on the base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Trial {
    /// The gate passes, and fails once the source files are broken.
    Proven {
        /// Whether that failure came from running the code, and not from a compiler or a linter.
        ran_the_code: bool,
    },
    /// It passes even then.
    CannotFail,
    /// It, or the set-up command, does not pass.
    Failed {
        /// Why.
        problem: String,
    },
}

impl Trial {
    pub(crate) fn can_fail(&self) -> bool {
        matches!(self, Self::Proven { .. })
    }
}

/// A gate, and the command that prepares a checkout for it.
#[derive(Clone, Default)]
pub(crate) struct Commands {
    pub(crate) gate: Option<String>,
    pub(crate) set_up: Option<String>,
}

/// Asks about each thing that they lack, and adds what the user allows to `allowed`.
pub(crate) async fn run(
    project: &Repository,
    base: CommitId,
    commands: &Commands,
    allowed: &mut Allowed,
) -> Result<(Trial, Vec<GateRun>)> {
    let mut project = project.clone();
    project.config.adapters.verification.command.clone_from(&commands.gate);
    project.config.adapters.missions.setup_command.clone_from(&commands.set_up);
    project.context.observer = without_output(project.context.observer.clone());
    let gates = project.config.verification(None, &BTreeSet::new())?;
    let mut questions = 0..MAX_QUESTIONS;
    loop {
        let error = match project.change_loop(None).runner().trial(base, &gates).await {
            Ok(trial) => return Ok((judge(&trial), trial.gates)),
            Err(error) => error,
        };
        project.context.check_cancelled()?;
        if let px_review::Error::Agent(px_agents::Error::Denied { who, denial }) = &error
            && questions.next().is_some()
            && allow(&project, who, denial, allowed).await?
        {
            continue;
        }
        let hint = error.hint().map(|hint| format!("\n{hint}")).unwrap_or_default();
        return Ok((Trial::Failed { problem: format!("{error}{hint}") }, Vec::new()));
    }
}

/// Says whether the user has allowed something new.
async fn allow(
    project: &Repository,
    who: &str,
    denial: &Denial,
    allowed: &mut Allowed,
) -> Result<bool> {
    let mut all = allowed.clone();
    denial.remedy().into_iter().for_each(|more| all.extend(more));
    if all == *allowed {
        return Ok(false);
    }
    let question = format!("{who} needs to {denial}. Allow that in this repository? [y/N]");
    let answer = project.context.ask(&Question::Open(question)).await?.unwrap_or_default();
    let is_yes = ["y", "yes"].contains(&&*answer.to_lowercase());
    if is_yes {
        project.sandbox().allow(all.clone())?;
        *allowed = all;
    }
    Ok(is_yes)
}

fn judge(trial: &GateTrial) -> Trial {
    match (trial.gates.iter().find(|run| !run.passed), trial.can_fail) {
        (Some(run), _) => {
            let said = text::ending(run.output.trim(), SHOWN_BYTES);
            let problem = format!("`{}` fails there: {}\n{said}", run.command, run.ending);
            Trial::Failed { problem: problem.trim_end().into() }
        }
        (None, Some(true)) => Trial::Proven { ran_the_code: trial.ran_the_code },
        (None, _) => Trial::CannotFail,
    }
}

/// The commands' output would bury the result, and end in a failure that was wanted.
fn without_output(observer: Observer<Event>) -> Observer<Event> {
    let is_broken = AtomicBool::new(false);
    Observer::new(move |event: Event| match &event.kind {
        EventKind::Loop(px_review::Event::CommandOutput(_)) => {}
        EventKind::Loop(px_review::Event::GateOnBrokenCode { .. }) => {
            is_broken.store(true, Ordering::Relaxed);
            observer.emit(event);
        }
        EventKind::Loop(_) if is_broken.load(Ordering::Relaxed) => {}
        _ => observer.emit(event),
    })
}
