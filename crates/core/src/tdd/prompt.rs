//! Each phase's role, which the user may replace. The frame around it they may not.

use px_agents::{Step, store};

use super::settings::user_path;
use crate::Result;

pub(super) const PHASES: [(Step, &str); 7] = [
    (Step::Intake, include_str!("../../prompts/tdd/intake.md")),
    (Step::Decompose, include_str!("../../prompts/tdd/decompose.md")),
    (Step::Red, include_str!("../../prompts/tdd/red.md")),
    (Step::VerifyRed, include_str!("../../prompts/tdd/verify-red.md")),
    (Step::Green, include_str!("../../prompts/tdd/green.md")),
    (Step::Refactor, include_str!("../../prompts/tdd/refactor.md")),
    (Step::FinalVerify, include_str!("../../prompts/tdd/final-verify.md")),
];

/// The role of each phase: the project's, or else the user's, or else the bundled one.
pub(super) fn roles(user_repo: &crate::shared::UserRepo) -> Result<Vec<(Step, String)>> {
    let folders = [
        Some(user_repo.checkout.path().join(".pi/agents")),
        user_path(&user_repo.context, "PI_FORGE_USER_AGENTS_DIR", "agents"),
    ];
    let role = |(step, bundled): (Step, &str)| {
        for path in folders.iter().flatten().map(|folder| folder.join(format!("forge-{step}.md"))) {
            if let Some(bytes) = store::read(&path)? {
                user_repo.context.note(format!("{step} uses {}", path.display()));
                return Ok((step, without_front_matter(&store::decode(&bytes))));
            }
        }
        Ok((step, bundled.trim().to_owned()))
    };
    PHASES.into_iter().map(role).collect()
}

/// Pi's agent files start with settings that are Pi's own.
fn without_front_matter(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().collect();
    let is_rule = |line: &&str| line.trim_end() == "---";
    let end = lines
        .first()
        .filter(|first| is_rule(first))
        .and_then(|_| lines[1..].iter().position(is_rule));
    lines[end.map_or(0, |end| end + 2)..].join("\n").trim().to_owned()
}
