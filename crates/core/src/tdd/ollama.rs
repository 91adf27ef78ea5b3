//! What Ollama says of the local models.

use super::settings::Settings;
use super::{TddError, query};
use crate::Result;
use crate::shared::UserRepo;

/// The local models, with those that Ollama lacks last: an agent may use another server than the
/// one that `ollama` asks.
pub(super) async fn probe(user_repo: &UserRepo, settings: &Settings) -> Result<Vec<String>> {
    let models = &settings.local_models;
    if !models.iter().any(|model| model.starts_with("ollama/")) {
        return Ok(models.clone());
    }
    let context = &user_repo.context;
    let listed = query::ask(user_repo, settings, &["ollama", "list"]).await;
    context.check_cancelled()?;
    let table = match listed {
        Ok(table) => table,
        Err(why) => {
            context.warn(format!("`ollama list` failed, so its models are not checked: {why}"));
            return Ok(models.clone());
        }
    };
    let mut present = Vec::new();
    let mut missing = Vec::new();
    for model in models.iter().cloned() {
        match model.strip_prefix("ollama/").map(|name| (name, size_of(name, &table))) {
            // A copy of a cloud model can have any name, but it has no size.
            Some((_, Some("-"))) => return Err(TddError::CloudModel(model).into()),
            Some((name, None)) => {
                context.warn(format!("Ollama does not have {name}; `ollama pull` gets it"));
                missing.push(model);
            }
            _ => present.push(model),
        }
    }
    Ok([present, missing].concat())
}

/// The columns are the name, the id and the size.
fn size_of<'a>(model: &str, table: &'a str) -> Option<&'a str> {
    let tagged = format!("{model}:latest");
    table.lines().find_map(|line| {
        let mut cells = line.split_whitespace();
        let name = cells.next()?;
        cells.nth(1).filter(|_| [model, &tagged].iter().any(|it| it.eq_ignore_ascii_case(name)))
    })
}
