//! Asking one agent a question about another repository.

use std::path::PathBuf;

use px_agents::text::one_line;
use px_agents::{AgentName, Step};
use serde::Serialize;

use super::repositories::Repositories;
use super::request::Request;
use super::result::quoted;
use super::{EcosystemError, RepoResult, tracking, visit};
use crate::Result;
use crate::shared::settings::limits;

/// A scout's result, and its record.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scouted {
    /// The result.
    #[serde(flatten)]
    pub result: RepoResult,
    /// The file that records it.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub artifact: PathBuf,
}

pub(super) async fn scout(
    repos: &Repositories,
    repo: &str,
    prompt: &str,
    agent: Option<&AgentName>,
) -> Result<Scouted> {
    let place = repos.resolve(repo)?;
    let start = repos.context.now().timestamp();
    limits::ensure_fits(prompt)?;
    if prompt.trim().is_empty() {
        return Err(EcosystemError::Empty("prompt").into());
    }
    let request = Request {
        step: Step::Scout,
        text: prompt.into(),
        earlier: String::new(),
        may_write: false,
        agent: agent.cloned(),
        reviewer: None,
    };
    let result = visit::visit(&repos.protecting(&[]), &place, &request).await?;
    let took = repos.context.now().timestamp().duration_since(start).as_millis();
    let read: String =
        result.files_read.iter().map(|file| format!("  - {}\n", one_line(file))).collect();
    let (id, artifact) = tracking::write_numbered(&repos.origin.path, "runs", "scout", |id| {
        format!(
            "# scout-{id} — {}\n\n**Prompt:** {}\n**Duration:** {took}ms\n**Files read ({}):**\n{read}\n## Summary\n\n{}\n## Findings\n\n{}",
            place.path.display(),
            one_line(prompt),
            result.files_read.len(),
            quoted(&result.summary),
            result.findings_as_list(),
        )
    })?;
    tracking::log_session(repos, "scout", &format!("{}: {prompt}", place.name), &id, &artifact);
    tracking::add_discoveries(repos, &place.path, "scout", &result.findings);
    Ok(Scouted { result, artifact })
}
