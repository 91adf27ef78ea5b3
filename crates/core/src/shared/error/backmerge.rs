use px_git::{BranchName, CommitId};

/// Why a backmerge could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum BackmergeError {
    #[error("no {0} branch is named")]
    MissingRef(&'static str),
    #[error("the work branch {0} is the source")]
    WorkIsSource(BranchName),
    #[error("commit {} is not in the history of {source_ref}", .commit.short())]
    NotInSource { commit: CommitId, source_ref: String },
    #[error("commit {} is a merge, and merges are not replayed", .0.short())]
    Merge(CommitId),
    #[error("`{pattern}` is not a valid regular expression: {problem}")]
    Pattern { pattern: String, problem: String },
    #[error("someone deleted the work branch {0}, or keeps moving it")]
    WorkBranchLost(BranchName),
    #[error(transparent)]
    NoAgent(px_agents::Error),
}

impl BackmergeError {
    pub(crate) fn hint(&self) -> Option<String> {
        Some(match self {
            Self::MissingRef(which) => {
                format!("pass --{which}-ref <ref>, or set {which}Ref in .backmerge.json")
            }
            Self::WorkIsSource(_) => "name one with --work-branch".into(),
            Self::NotInSource { .. } => "`xab --list-only` shows the commits in range".into(),
            Self::Merge(_) => "name the commits that it merged instead".into(),
            Self::Pattern { .. } => return None,
            Self::WorkBranchLost(_) => "run xab again when the branch is quiet".into(),
            Self::NoAgent(error) => format!(
                "{}; or pass --no-agent to carry only what git picks cleanly",
                error.hint().unwrap_or_default()
            ),
        })
    }
}
