//! Understanding the ticket, and splitting it into slices.

use px_agents::Step;
use px_agents::text::{headline, printable};
use schemars::JsonSchema;
use serde::Deserialize;

use super::record::{Request, Slice};
use super::run::Run;
use super::{TddError, ticket};
use crate::{Question, Result};

const MAX_SLICES: usize = 50;
/// How many of the latest items the planner of a rolling run is told of.
const CARRIED_ITEMS: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Intake {
    summary: String,
    edge_cases: Option<Vec<String>>,
    assumptions: Option<Vec<String>>,
    open_questions: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Decomposition {
    slices: Vec<PlannedSlice>,
}

#[derive(Deserialize, JsonSchema)]
struct PlannedSlice {
    title: String,
    behavior: Option<String>,
}

pub(super) async fn intake(run: &mut Run) -> Result<()> {
    let Request { selector, text, .. } = &run.record.request;
    run.record.ticket = match text {
        Some(text) => selector.iter().fold(text.clone(), |text, word| format!("{text}\n\n{word}")),
        None => ticket::look_up(&run.user_repo, &run.settings, selector.as_deref()).await?,
    };
    let git = ticket::git_context(&run.user_repo)?;
    let intake: Intake = run.ask(Step::Intake, run.tip()?, &[], &[("GIT CONTEXT", &git)]).await?;
    let mut notes = vec![intake.summary];
    notes.extend(intake.edge_cases.iter().flatten().map(|case| format!("Edge case: {case}")));
    notes.extend(intake.assumptions.iter().flatten().map(|assumed| format!("Assumed: {assumed}")));
    for question in intake.open_questions.into_iter().flatten() {
        let answer = answer(run, &question)
            .await?
            .unwrap_or_else(|| "none; take the simplest reading".into());
        notes.push(format!("Question: {question}\nThe user's answer: {answer}"));
    }
    let notes = notes.join("\n");
    run.keep("intake.md", format!("{}\n\n{notes}\n", run.record.ticket))?;
    run.record.intake = Some(notes);
    run.save()
}

async fn answer(run: &Run, question: &str) -> Result<Option<String>> {
    let context = &run.user_repo.context;
    let answer = context.ask(&Question::Open(question.to_owned())).await?;
    if answer.is_none() {
        context.warn(format!("no one can answer this open question: {question}"));
    }
    Ok(answer.filter(|answer| !answer.is_empty()))
}

pub(super) async fn plan(run: &mut Run) -> Result<()> {
    let latest = run.record.slices.iter().rev().take(CARRIED_ITEMS).rev();
    let done = latest.map(|slice| format!("- {}", slice.title)).collect::<Vec<_>>().join("\n");
    let Decomposition { mut slices } =
        run.ask(Step::Decompose, run.tip()?, &[], &[("ITEMS DONE SO FAR", &done)]).await?;
    match slices.len() {
        _ if run.record.request.is_rolling => slices.truncate(1),
        0 => return Err(TddError::NoSlices.into()),
        count if count > MAX_SLICES => {
            return Err(TddError::TooManySlices { count, limit: MAX_SLICES }.into());
        }
        _ => {}
    }
    run.record.is_planned = slices.is_empty() || !run.record.request.is_rolling;
    run.record.slices.extend(slices.into_iter().map(|PlannedSlice { title, behavior }| Slice {
        title: printable(&headline(&title, 100)),
        behavior: behavior.as_deref().map(printable),
        ..Slice::default()
    }));
    run.save()
}
