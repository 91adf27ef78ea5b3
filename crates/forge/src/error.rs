/// The result of asking a forge.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the forge could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("`{0}` is not a repository of the form owner/name")]
    InvalidRepository(String),
    #[error("`{0}` is not the address of a server, such as https://forge.example")]
    InvalidAddress(String),
    #[error("the {0} program is not on the PATH")]
    NoProgram(&'static str),
    #[error("cannot reach the forge: {0}")]
    Unreachable(String),
    #[error("the forge refused {request}: {status} {answer}")]
    Refused { request: String, status: u16, answer: String },
    #[error("the forge's rate limit is used up")]
    RateLimited,
    #[error("cannot read the forge's answer: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("#{0} is a pull request, and no issue")]
    NoIssue(u64),
}

impl Error {
    /// Whether a later try may do better.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::RateLimited | Self::Refused { status: 500.., .. }
        )
    }
}
