//! Names for objects, branches and paths.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub(crate) ObjectId);

        impl $name {
            /// The first ten digits, for people to read.
            pub fn short(&self) -> String {
                self.0.to_hex_with_len(10).to_string()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

object_id! {
    /// The full id of a commit.
    CommitId
}
object_id! {
    /// The full id of a tree.
    TreeId
}
object_id! {
    /// The full id of a file's content, or of a submodule's commit.
    BlobId
}

/// A valid name of a local branch, without `refs/heads/`. It never starts with a dash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BranchName(String);

impl BranchName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name with `refs/heads/`, which no tag can shadow.
    pub fn full(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    pub(crate) fn from_full(name: &[u8]) -> Option<Self> {
        Self::checked(name.strip_prefix(b"refs/heads/")?.to_str().ok()?)
    }

    pub(crate) fn checked(name: &str) -> Option<Self> {
        let branch = Self(name.to_owned());
        let is_valid = gix::validate::reference::name(branch.full().as_bytes().as_bstr()).is_ok();
        (is_valid && !name.starts_with('-') && name != "HEAD").then_some(branch)
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A path from the root of a repository, with `/` between its parts. It need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoPath(pub(crate) BString);

impl RepoPath {
    /// The path as git stores it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path, to join to a checkout's folder or to match against a glob.
    pub fn as_path(&self) -> &Path {
        px_os::path(&self.0)
    }

    /// The path of `name` inside this folder.
    #[must_use]
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.as_path().join(name).as_path().into()
    }

    /// Whether this is `other`, or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.as_path().starts_with(other.as_path())
    }

    /// The first few of `paths`, for a message.
    pub fn list(paths: &[Self]) -> String {
        const SHOWN: usize = 8;
        let names: Vec<_> = paths.iter().take(SHOWN).map(Self::to_string).collect();
        match paths.len().saturating_sub(SHOWN) {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    pub(crate) fn nul_separated(paths: &[Self]) -> Vec<u8> {
        paths.iter().flat_map(|path| path.as_bytes().iter().copied().chain([0])).collect()
    }

    /// The folders that hold this path, outermost first, without the root.
    pub(crate) fn folders(&self) -> impl Iterator<Item = Self> {
        self.0.find_iter("/").map(|end| Self::from(&self.0[..end]))
    }
}

impl From<&[u8]> for RepoPath {
    fn from(path: &[u8]) -> Self {
        let parts = path.split_str("/").filter(|part| !matches!(*part, b"" | b"."));
        Self(gix::bstr::join("/", parts).into())
    }
}

impl From<&str> for RepoPath {
    fn from(path: &str) -> Self {
        Self::from(path.as_bytes())
    }
}

impl From<&Path> for RepoPath {
    fn from(path: &Path) -> Self {
        Self::from(path.as_os_str().as_encoded_bytes())
    }
}

impl FromStr for RepoPath {
    type Err = std::convert::Infallible;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        Ok(path.into())
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_str_lossy())
    }
}
