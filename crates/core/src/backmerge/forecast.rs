use px_git::{Prerequisites, RepoPath};

/// How one commit would pick, after the clean picks before it. An agent's work on an earlier
/// commit may still change that.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forecast {
    /// It would change nothing.
    Empty,
    /// Git can do it.
    Clean,
    /// Someone has to decide.
    Conflict {
        /// Where.
        files: Vec<RepoPath>,
        /// Earlier commits that the target would lack, and after which it picks cleanly.
        prerequisites: Prerequisites,
    },
}
