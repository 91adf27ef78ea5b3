//! `px continue`.

use px_core::Result;
use px_core::ecosystem::{Ecosystem, Handoff};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only look, and leave them waiting
    #[arg(long, conflicts_with = "agent")]
    list: bool,
    /// Have this agent, or any, do the work on a new branch
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
    agent: Option<String>,
    /// Print the announcement of an agent program's start-up hook
    #[arg(long, hide = true)]
    hook: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    if args.hook {
        return Ok(announcement(
            Ecosystem::open(&session.context)
                .and_then(|here| here.handoffs())
                .map_or(0, |all| all.len()),
        ));
    }
    let ecosystem = Ecosystem::open(&session.context)?;
    let mut handoffs = ecosystem.handoffs()?;
    let mut text = String::new();
    let mut results = Vec::new();
    let mut errors = Vec::new();
    for handoff in &mut handoffs {
        text += &describe(handoff);
        if let Some(name) = &args.agent {
            let agent = (!name.is_empty()).then(|| name.as_str().into());
            match ecosystem.work_on(handoff, agent.as_ref()).await {
                Ok(result) => {
                    text += &format!("{}\n{}\n", result.summary, result.observations().join("\n"));
                    results.push(result);
                }
                // It goes on waiting, and so do those that may build on it.
                Err(error) => {
                    errors.push(error);
                    break;
                }
            }
        }
        if !args.list {
            errors.extend(ecosystem.mark_read(handoff).err());
        }
    }
    let text = if handoffs.is_empty() { "No handoff is waiting.".into() } else { text };
    Ok(Report::new(json!({}), text)
        .with("handoffs", handoffs)
        .with("results", results)
        .failing(errors))
}

/// It has nothing of the handoffs' own text, because it goes into an agent's context unasked.
fn announcement(count: usize) -> Report {
    let message = format!(
        "Handoffs waiting in this repository: {count}. /continue or `px continue` picks them up."
    );
    let hook = json!({"systemMessage": message, "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": message}});
    if count == 0 { Report::new(json!({}), "") } else { Report::new(&hook, hook.to_string()) }
}

fn describe(handoff: &Handoff) -> String {
    let lists = [
        ("Decisions", &handoff.decisions),
        ("Files touched", &handoff.files_touched),
        ("Suggested commands, which px has not run", &handoff.verification_commands),
        ("Open questions", &handoff.open_questions),
    ];
    let lists = lists
        .iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(label, items)| format!("{label}:\n  - {}\n", items.join("\n  - ")));
    format!(
        "handoff-{} from {}, {}\n\n{}\n\n{}\n",
        handoff.handoff_id,
        handoff.from_repo,
        handoff.created_at,
        handoff.summary,
        lists.collect::<String>()
    )
}
