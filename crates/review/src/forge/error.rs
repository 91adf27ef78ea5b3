/// Why the forge could not be used. It costs a warning, never the work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ForgeError {
    #[error("`{0}` is not a repository of the form owner/name")]
    InvalidRepository(String),
    #[error("cannot reach the forge: {0}")]
    Unreachable(String),
    #[error("the forge refused {request}: {answer}")]
    Refused { request: String, answer: String },
    #[error("cannot read the forge's answer: {0}")]
    Unreadable(#[from] serde_json::Error),
}
