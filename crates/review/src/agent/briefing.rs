//! What the ledger adds to a prompt: people's messages, and earlier reviews.

use serde_json::json;

use crate::ledger::{History, Ledger};
use crate::model::Result;
use crate::model::prompt::render;

/// The messages from number `first` on, each after the question that it answers.
pub(crate) fn messages(history: &History, messages: &[String], first: usize) -> Result<String> {
    let entry = |(number, text): (usize, &String)| {
        let asked = history.asked.iter().rfind(|(before, _)| *before == number);
        json!({"text": text, "asked": asked.map(|(_, attention)| &attention.text)})
    };
    let exchange: Vec<_> = messages.iter().enumerate().skip(first).map(entry).collect();
    if exchange.is_empty() {
        return Ok(String::new());
    }
    let section = render(include_str!("../../prompts/messages.md"), json!({"exchange": exchange}))?;
    Ok(format!("\n{section}"))
}

/// What a reviewer is told beyond the workflow's own brief.
pub(crate) fn for_a_reviewer(ledger: &Ledger) -> Result<String> {
    let history = ledger.history();
    let mut brief = String::new();
    let objections: Vec<_> = history.person_objections.iter().map(|it| &it.detail).collect();
    if !objections.is_empty() {
        let values = json!({"objections": objections});
        brief += &format!("\n{}", render(include_str!("../../prompts/person.md"), values)?);
    }
    brief += &messages(&history, &ledger.messages()?, 0)?;
    let reviews: Vec<_> = history.reviews.iter().filter(|it| !it.findings.is_empty()).collect();
    if !reviews.is_empty() {
        let values = json!({"reviews": reviews});
        brief +=
            &format!("\n{}", render(include_str!("../../prompts/earlier_reviews.md"), values)?);
    }
    Ok(brief)
}
