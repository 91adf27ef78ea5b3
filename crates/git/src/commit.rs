//! Reading and writing commits.

use gix::bstr::{BString, ByteSlice};
use jiff::ZonedDateTime;

use crate::repo::Identity;
use crate::{CommitId, Error, Repo, Result, TreeId};

/// Who made a commit, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature(pub(crate) gix::actor::Signature);

impl Signature {
    /// Seconds since the Unix epoch.
    pub fn seconds(&self) -> i64 {
        self.0.time.seconds
    }

    /// The name and the address.
    pub fn name_and_email(&self) -> [String; 2] {
        [self.0.name.to_string(), self.0.email.to_string()]
    }
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} <{}>", self.0.name, self.0.email)
    }
}

/// A commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    pub id: CommitId,
    /// Its files.
    pub tree: TreeId,
    /// Its parents, the first one first.
    pub parents: Vec<CommitId>,
    /// Who wrote it.
    pub author: Signature,
    /// The message, in the commit's own encoding.
    pub message: Vec<u8>,
    encoding: Option<BString>,
    /// When it was committed, in seconds since the Unix epoch.
    pub(crate) committed: i64,
}

impl Commit {
    pub(crate) fn parse(id: CommitId, bytes: &[u8]) -> Result<Self> {
        let commit =
            gix::objs::CommitRef::from_bytes(bytes, id.0.kind()).map_err(Error::storage)?;
        let author = commit.author().map_err(Error::storage)?;
        Ok(Self {
            id,
            tree: TreeId(commit.tree()),
            parents: commit.parents().map(CommitId).collect(),
            author: Signature(gix::actor::Signature {
                name: author.name.into(),
                email: author.email.into(),
                time: author.time().unwrap_or_default(),
            }),
            message: commit.message.to_vec(),
            encoding: commit.encoding.map(Into::into),
            committed: commit.committer().map_or(0, |committer| committer.seconds()),
        })
    }

    /// The first line of the message.
    pub fn subject(&self) -> String {
        self.subject_bytes().to_str_lossy().into_owned()
    }

    pub(crate) fn subject_bytes(&self) -> &[u8] {
        self.message.trim_ascii_start().lines().next().unwrap_or_default().trim_ascii_end()
    }

    /// The whole message, as text.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.message.to_str_lossy()
    }

    /// Whether it has more than one parent.
    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }
}

/// A commit to be written.
#[derive(Clone, Debug)]
pub struct NewCommit {
    tree: TreeId,
    parent: CommitId,
    message: Vec<u8>,
    author: Option<Signature>,
    encoding: Option<BString>,
}

impl NewCommit {
    /// A commit of `tree` on `parent`, by the user.
    pub fn new(tree: TreeId, parent: CommitId, message: impl Into<Vec<u8>>) -> Self {
        let mut message = message.into();
        if !message.ends_with(b"\n") {
            message.push(b'\n');
        }
        Self { tree, parent, message, author: None, encoding: None }
    }

    /// Keeps the author of `original`, and the encoding of its message.
    #[must_use]
    pub fn authored_like(mut self, original: &Commit) -> Self {
        self.author = Some(original.author.clone());
        self.encoding.clone_from(&original.encoding);
        self
    }
}

impl Repo {
    /// Reads a commit.
    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        Commit::parse(id, &self.object(id.0)?)
    }

    /// The tree of a commit.
    pub fn tree_of(&self, id: CommitId) -> Result<TreeId> {
        Ok(self.commit(id)?.tree)
    }

    /// The tree with no files.
    pub fn empty_tree(&self) -> TreeId {
        TreeId(gix::ObjectId::empty_tree(self.gix().object_hash()))
    }

    /// The tree that `commit` changed: its first parent's, or the empty one.
    pub fn parent_tree(&self, commit: &Commit) -> Result<TreeId> {
        match commit.parents.first() {
            Some(parent) => self.tree_of(*parent),
            None => Ok(self.empty_tree()),
        }
    }

    /// The user's name and address, or [`Error::NoIdentity`] where git would refuse to commit.
    pub fn user(&self) -> Result<Signature> {
        Ok(Signature(self.identity()?.committer.clone()))
    }

    fn identity(&self) -> Result<&Identity> {
        if let Some(identity) = self.cached_identity().get() {
            return Ok(identity);
        }
        let ask = |words| {
            let line = self.git(words).run().map_err(|_| Error::NoIdentity)?;
            let signature = gix::actor::SignatureRef::from_bytes(line.trim_ascii_end());
            signature.ok().and_then(|parsed| parsed.to_owned().ok()).ok_or(Error::NoIdentity)
        };
        let identity = Identity {
            author: ask("var GIT_AUTHOR_IDENT")?,
            committer: ask("var GIT_COMMITTER_IDENT")?,
        };
        Ok(self.cached_identity().get_or_init(|| identity))
    }

    pub(crate) fn committer(&self, now: &ZonedDateTime) -> Result<gix::actor::Signature> {
        Ok(self.dated(&self.identity()?.committer, "GIT_COMMITTER_DATE", now))
    }

    /// `who` at `now`, unless the environment has fixed the date.
    fn dated(
        &self,
        who: &gix::actor::Signature,
        fixed: &str,
        now: &ZonedDateTime,
    ) -> gix::actor::Signature {
        let mut who = who.clone();
        if self.program().var(fixed).is_none() {
            who.time = gix::date::Time::new(now.timestamp().as_second(), now.offset().seconds());
        }
        who
    }

    /// Writes a commit that no branch points to yet, signed if `commit.gpgSign` asks for it.
    /// No hook runs.
    pub fn write_commit(&self, new: NewCommit, now: &ZonedDateTime) -> Result<CommitId> {
        let author = match new.author {
            Some(author) => author.0,
            None => self.dated(&self.identity()?.author, "GIT_AUTHOR_DATE", now),
        };
        let commit = gix::objs::Commit {
            tree: new.tree.0,
            parents: [new.parent.0].into(),
            author,
            committer: self.committer(now)?,
            encoding: new.encoding,
            message: new.message.into(),
            extra_headers: Vec::new(),
        };
        if self.config_flag("commit.gpgsign")? {
            return self.write_signed(commit);
        }
        self.write_unsigned(&commit)
    }

    fn write_unsigned(&self, commit: &gix::objs::Commit) -> Result<CommitId> {
        self.write_object(commit).map(CommitId)
    }

    fn write_signed(&self, commit: gix::objs::Commit) -> Result<CommitId> {
        let encoding = commit.encoding.unwrap_or_else(|| "UTF-8".into());
        let mut call = self
            .program()
            .call_in_foreground(self.command_dir(), "-c")
            .arg(format!("i18n.commitEncoding={encoding}"))
            .args(["commit-tree", "-S", &commit.tree.to_string()])
            .args(commit.parents.iter().flat_map(|id| ["-p".to_owned(), id.to_string()]));
        for (role, who) in [("AUTHOR", &commit.author), ("COMMITTER", &commit.committer)] {
            call = call
                .env(format!("GIT_{role}_NAME"), px_os::path(&who.name))
                .env(format!("GIT_{role}_EMAIL"), px_os::path(&who.email))
                .env(format!("GIT_{role}_DATE"), format!("@{}", who.time));
        }
        match call.input(commit.message).text() {
            Ok(id) => id.parse(),
            Err(Error::Git { output, .. }) => {
                Err(Error::Git { command: "commit-tree -S".into(), output })
            }
            Err(other) => Err(other),
        }
    }

    /// Writes a commit that only carries `tree` to a checkout or a git command. It needs no
    /// identity, and is never signed.
    pub fn scaffold(&self, tree: TreeId, parent: Option<CommitId>) -> Result<CommitId> {
        self.scaffold_on(tree, parent)
    }

    pub(crate) fn scaffold_on(
        &self,
        tree: TreeId,
        parents: impl IntoIterator<Item = CommitId>,
    ) -> Result<CommitId> {
        let nobody = gix::actor::Signature {
            name: "px".into(),
            email: "px@localhost".into(),
            time: gix::date::Time::new(1, 0),
        };
        let commit = gix::objs::Commit {
            tree: tree.0,
            parents: parents.into_iter().map(|parent| parent.0).collect(),
            author: nobody.clone(),
            committer: nobody,
            encoding: None,
            message: "Temporary commit\n".into(),
            extra_headers: Vec::new(),
        };
        self.write_unsigned(&commit)
    }
}
