//! The body of a mission's pull request.

use px_forge::markdown::code;
use px_review::GateRun;

use crate::Result;
use crate::mission::claim::MissionView;

/// The parts that matter most come first, since a long body is cut.
pub(super) fn body(mission: &MissionView, message: &str, gates: &[GateRun]) -> Result<String> {
    let mut parts = Vec::new();
    parts.extend(mission.record.progress.issue.map(|issue| format!("Closes #{issue}\n")));
    parts.push(format!("## Change\n\n{}", code(message)));
    let commands: Vec<_> = gates.iter().map(|gate| gate.command.as_str()).collect();
    parts.push(match commands.is_empty() {
        true => "## Gates\n\nNone is set, so px built and tested nothing.\n".into(),
        false => {
            format!("## Gates\n\nThese passed on this tree:\n\n{}", code(&commands.join("\n")))
        }
    });

    let history = mission.ledger.history();
    if let Some(proof) = history.proof() {
        parts.push(format!("## Proof\n\n{}", code(&proof.overview().join("\n"))));
    }
    let reviews = history.reviews().iter().map(|review| {
        let outcome = if review.approved { "approved" } else { "asked for changes" };
        let findings: String = review.findings.iter().map(|it| format!("- {it}\n")).collect();
        format!("{} {outcome}\n{findings}\n", review.reviewer)
    });
    let account = reviews.collect::<String>() + &mission.credits().join("\n");
    parts.push(format!("## Review\n\n{}", code(&account)));
    let plan = mission.record.progress.plan.clone().map_or_else(|| mission.read_plan(), Ok)?;
    parts.push(format!("## Plan\n\n{}", code(&plan)));
    Ok(parts.join("\n"))
}
