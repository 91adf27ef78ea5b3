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
    #[error("commit {} is a merge of unrelated histories", .0.short())]
    Merge(CommitId),
    #[error("`{pattern}` is not a valid regular expression: {problem}")]
    Pattern { pattern: String, problem: String },
    #[error("someone deleted the work branch {0}, or keeps moving it")]
    WorkBranchLost(BranchName),
    #[error(transparent)]
    NoAgent(px_agents::Error),
    #[error("no commit of {source_ref} says that it merges pull request {number}")]
    UnknownPull { number: u64, source_ref: String },
    #[error("several commits say that they are pull request {number}:{commits}")]
    AmbiguousPull { number: u64, commits: String },
    #[error("pull request {0} is not merged")]
    NotMerged(u64),
    #[error("--resolve makes guesses, and nothing would check them")]
    UncheckedGuess,
    #[error("{0} and {1} would share one work branch")]
    SharedWorkBranch(String, String),
    #[error("the work branch {0} is the target, which is never pushed")]
    WorkIsTarget(BranchName),
    #[error("the forge has no branch {0}")]
    NoBase(String),
    #[error("{0} has commits on the forge that this clone's lacks, and that may be someone's work")]
    ForeignWork(BranchName),
    #[error(
        "the pull request of {branch} was merged, and its later commit {} cannot be carried on",
        .commit.short()
    )]
    LaterWork { branch: BranchName, proposed: CommitId, commit: CommitId },
    #[error("a subject template must be one line, with {{subject}} in it")]
    SubjectTemplate,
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
            Self::Pattern { .. } | Self::NotMerged(_) | Self::SubjectTemplate => return None,
            Self::UnknownPull { .. } => {
                "pass --fetch or --commit; for a rebased one, `px setup-review` lets xab ask the forge".into()
            }
            Self::AmbiguousPull { .. } => {
                "name the right ones with --commit; or `px setup-review` lets xab ask the forge".into()
            }
            Self::UncheckedGuess => "set a gate with --verify \"<command>\", or allow a review".into(),
            Self::SharedWorkBranch(..) => "put {target} in --work-branch, or run xab once for each".into(),
            Self::WorkIsTarget(_) | Self::ForeignWork(_) => "name another with --work-branch".into(),
            Self::LaterWork { branch, proposed, .. } => format!(
                "move it yourself, with `git rebase --onto <target> {} {branch}`",
                proposed.short()
            ),
            Self::NoBase(_) => "--open-pr needs a branch as its target".into(),
            Self::WorkBranchLost(_) => "run xab again when the branch is quiet".into(),
            Self::NoAgent(error) => format!(
                "{}; or pass --no-agent to carry only what git picks cleanly",
                error.hint().unwrap_or_default()
            ),
        })
    }
}
