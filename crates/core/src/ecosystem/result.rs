//! What comes of one agent's visit to one repository.

use std::path::PathBuf;

use px_agents::AgentName;
use px_agents::text::one_line;
use px_git::{BranchName, CommitId, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that an agent came across.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Discovery {
    /// What sort of thing it is.
    pub kind: Option<String>,
    /// It, in one line.
    pub title: String,
    /// More about it.
    pub detail: Option<String>,
    /// P0, P1, P2 or P3.
    pub recommended_backlog_priority: Option<String>,
    /// bug, tech-debt, enhancement or feature.
    pub recommended_backlog_type: Option<String>,
}

/// What an agent says. Whatever it claims to have written is not read.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    pub(super) summary: String,
    files_read: Option<Vec<String>>,
    findings: Option<Vec<Discovery>>,
}

/// What came of a visit to one repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RepoResult {
    /// Its checkout.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub repo: PathBuf,
    /// Its member id, or its folder's name.
    pub name: String,
    /// The agent that finished.
    pub agent: Option<AgentName>,
    /// Agents that hit a usage limit on the way.
    pub limited: Vec<AgentName>,
    /// The agent's answer.
    pub summary: String,
    /// The files that it says it read.
    pub files_read: Vec<String>,
    /// What it came across.
    pub findings: Vec<Discovery>,
    /// The new branch with its change, if it made one.
    pub branch: Option<BranchName>,
    /// That branch's commit.
    pub commit: Option<CommitId>,
    /// The files that this commit changes.
    pub files_written: Vec<RepoPath>,
    /// What it wrote although it was read-only. That was thrown away.
    pub discarded_writes: Vec<RepoPath>,
    /// Files that changed in the user's own checkout meanwhile, whoever changed them.
    pub changed_meanwhile: Vec<RepoPath>,
}

impl RepoResult {
    pub(super) fn of(answer: Answer, agent: AgentName) -> Self {
        let files_read = answer.files_read.unwrap_or_default();
        let findings = answer.findings.unwrap_or_default();
        Self {
            agent: Some(agent),
            summary: answer.summary,
            files_read,
            findings,
            ..Self::default()
        }
    }

    /// What px itself saw, as opposed to what the agent said.
    pub fn observations(&self) -> Vec<String> {
        let files = |label: &str, files: &[RepoPath]| {
            (!files.is_empty()).then(|| format!("{label}: {}", RepoPath::list(files)))
        };
        let limited = self
            .limited
            .iter()
            .map(|agent| format!("{agent} hit a usage limit, and another agent took over"));
        let seen = [
            self.branch.as_ref().and_then(|branch| {
                files(&format!("changed on the branch {branch}"), &self.files_written)
            }),
            files(
                "the agent wrote although it was read-only, and that was discarded",
                &self.discarded_writes,
            ),
            files("changed in the checkout itself while the agent ran", &self.changed_meanwhile),
        ];
        limited.chain(seen.into_iter().flatten()).collect()
    }

    pub(super) fn findings_as_list(&self) -> String {
        let item = |finding: &Discovery| {
            let detail = finding
                .detail
                .as_ref()
                .map(|detail| format!("\n  {}", one_line(detail)))
                .unwrap_or_default();
            format!(
                "- **{}**: {}{detail}\n",
                one_line(finding.kind.as_deref().unwrap_or("note")),
                one_line(&finding.title)
            )
        };
        self.findings
            .iter()
            .map(item)
            .chain(self.observations().iter().map(|seen| format!("- **px**: {seen}\n")))
            .collect()
    }
}

/// Markdown for text that is someone else's: its headings stay inside the quote.
pub(super) fn quoted(text: &str) -> String {
    format!("> {}\n", px_agents::text::printable(text.trim()).replace('\n', "\n> "))
}
