use px_review::FindingId;

/// Why a review could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ReviewError {
    #[error("`{0}` is neither a revision nor a path of this repository")]
    UnknownScope(String),
    #[error("cannot tell which branch to compare with")]
    NoBase,
    #[error("there is no finding {0}")]
    UnknownFinding(FindingId),
    #[error(
        "each fix is a commit of its own, so the reviewed changes must be committed, on the branch that is checked out"
    )]
    CannotFix,
}

impl ReviewError {
    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::UnknownScope(_) => "give `staged`, `working`, a revision, a range or a path",
            Self::NoBase => "name one with --base",
            Self::UnknownFinding(_) => "`px review-code` lists the findings with their ids",
            Self::CannotFix => "commit them, and run `px review-code` on the branch",
        }
    }
}
