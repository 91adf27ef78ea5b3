use std::path::PathBuf;

use crate::{BranchName, CommitId, RepoPath};

/// Parts of what git says of an object that is gone, or that it could not put in place.
const SIGNS_OF_GC: [&str; 9] = [
    "object",
    "bad tree",
    "could not parse",
    "could not read",
    "invalid reference",
    "not something we can merge",
    "unable to create temporary file",
    "unable to read",
    "unable to write",
];

/// The result of a git operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a git operation failed. [`Error::hint`] gives the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("the git program is not on the PATH")]
    GitMissing,
    #[error("this git is too old: it has no `merge-tree --write-tree`")]
    GitTooOld,
    #[error("{} is not a git repository", .path.display())]
    NotARepository { path: PathBuf },
    #[error("this repository keeps its refs in the reftable format, which px cannot read")]
    Reftable,
    #[error("branch {branch} has no commits yet")]
    Unborn { branch: BranchName },
    #[error("`{revision}` is not a branch, tag or commit of this repository")]
    UnknownRevision { revision: String },
    #[error("`{name}` is not a valid branch name")]
    InvalidBranchName { name: String },
    #[error("{} and {} have unrelated histories: they share no commit", .one.short(), .other.short())]
    UnrelatedHistories { one: CommitId, other: CommitId },
    #[error("this clone is shallow, and lacks the history that is needed")]
    Shallow,
    #[error("this is a partial clone, and lacks the objects that are needed")]
    PartialClone { remote: String },
    #[error("git has no identity to commit with")]
    NoIdentity,
    #[error("someone else moved branch {branch}")]
    BranchMoved { branch: BranchName, found: Option<CommitId> },
    #[error("branch {branch} is checked out in {}", .path.display())]
    CheckedOut { branch: BranchName, path: PathBuf },
    #[error("{} is in the middle of a {operation}", .path.display())]
    OperationInProgress { path: PathBuf, operation: &'static str },
    #[error("uncommitted changes in {} would be overwritten: {}", .path.display(), RepoPath::list(.files))]
    WouldOverwrite { path: PathBuf, files: Vec<RepoPath> },
    #[error("{} has uncommitted changes: {}", .path.display(), RepoPath::list(.files))]
    UnsavedWork { path: PathBuf, files: Vec<RepoPath> },
    #[error("{} is a symbolic link, and px does not write through one", .path.display())]
    Link { path: PathBuf },
    #[error("`git {command}` failed: {output}")]
    Git { command: String, output: String },
    #[error("cannot use {}: {source}", .path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("cannot read or write the repository: {0}")]
    Storage(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("another git process holds {}", .path.display())]
    IndexLocked { path: PathBuf },
    #[error("`git gc` deleted parts of the new commit {} before a ref held it", .commit.short())]
    Pruned { commit: CommitId },
    #[error("`{name}` is both a branch and a tag, and they differ")]
    AmbiguousName { name: BranchName },
    #[error("git cannot make the branch {wanted} while there is one called {other}")]
    NameClash { wanted: BranchName, other: BranchName },
    #[error("{} belongs to another copy of this repository, in {}", .path.display(), .owner.display())]
    OthersWorktree { path: PathBuf, owner: PathBuf },
}

impl Error {
    /// What the user can do next, where there is something.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::GitMissing | Self::GitTooOld => "install git 2.38 or newer".into(),
            Self::NotARepository { .. } => "go to a repository, or make one with `git init`".into(),
            Self::Reftable => "convert it with `git refs migrate --ref-format=files`".into(),
            Self::Unborn { .. } => "make a first commit with `git commit`".into(),
            Self::UnknownRevision { .. } => {
                "`git branch --all` lists the branches, and `git fetch` brings new ones".into()
            }
            Self::InvalidBranchName { .. } => "`git help check-ref-format` has the rules".into(),
            Self::UnrelatedHistories { .. } => {
                "name two branches that grew from a common commit".into()
            }
            Self::Shallow => "run `git fetch --unshallow`".into(),
            Self::PartialClone { remote } => {
                format!("run `git fetch --refetch --no-filter {remote}`")
            }
            Self::NoIdentity => "run `git config --global user.name \"Your Name\"` and \
                                 `git config --global user.email you@example.com`"
                .into(),
            Self::BranchMoved { .. } => "their commits are kept; run the command again".into(),
            Self::CheckedOut { .. } => {
                "switch that checkout to another branch, or name another branch".into()
            }
            Self::OperationInProgress { operation, .. } => {
                format!("finish or abort the {operation}, then run the command again")
            }
            Self::WouldOverwrite { .. } | Self::UnsavedWork { .. } => {
                "commit or stash them, then run the command again".into()
            }
            Self::Link { .. } => "put a real file or folder in its place".into(),
            Self::IndexLocked { .. } => {
                "let it finish, or delete that file if none is running; then run the command again"
                    .into()
            }
            Self::Pruned { .. } => "run the command again when it has finished".into(),
            Self::AmbiguousName { name } => format!("write refs/heads/{name} or refs/tags/{name}"),
            Self::NameClash { other, .. } => format!(
                "rename it with `git branch -m {other} <new name>`, or have px use another name: \
                 for missions, set adapters.missions.branchPrefix"
            ),
            Self::OthersWorktree { .. } => {
                "go on in that copy; or move that copy away, and run the command again".into()
            }
            Self::Git { .. } | Self::Io { .. } | Self::Storage(_) => return None,
        })
    }

    /// Whether this is how an object that `git gc` has just deleted or moved would show.
    pub fn may_come_from_gc(&self) -> bool {
        match self {
            Self::Pruned { .. } | Self::Storage(_) => true,
            // What a commit prints is its hooks'.
            Self::Git { command, output } if !command.starts_with("commit ") => {
                let output = output.to_lowercase();
                SIGNS_OF_GC.iter().any(|sign| output.contains(sign))
            }
            _ => false,
        }
    }

    pub(crate) fn storage(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Storage(error.into())
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}
