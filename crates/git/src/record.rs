//! Committing what is in a checkout, on behalf of someone else. No hook runs.

use gix::bstr::ByteSlice;
use jiff::ZonedDateTime;

use crate::program::fields;
use crate::{Checkout, Entry, Error, FileKind, NewCommit, RepoPath, Result, TreeId};

impl Checkout {
    /// Commits everything that is not ignored, unless nothing has changed.
    pub fn commit_all(&self, message: &str, now: &ZonedDateTime) -> Result<()> {
        self.stage_everything()?;
        self.commit_tree(self.staged()?, message, now)
    }

    /// Commits these files as they are on disk, unless none has changed. Other changes stay
    /// uncommitted, staged or not.
    pub fn commit_paths(
        &self,
        paths: &[RepoPath],
        message: &str,
        now: &ZonedDateTime,
    ) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git("update-index --add --remove --replace -z --stdin")
            .input(RepoPath::nul_separated(paths))
            .run()?;
        let call = self.git("--literal-pathspecs ls-files --stage -z --");
        let listed = call.args(paths.iter().map(RepoPath::as_path)).run()?;
        let staged = |record: &[u8]| {
            let (info, path) = record.split_once_str("\t")?;
            let mut words = info.split_str(" ");
            let kind = FileKind::from_mode(words.next()?)?;
            Some((
                path.into(),
                Some(Entry { kind, id: words.next()?.to_str().ok()?.parse().ok()? }),
            ))
        };
        let mut edits: Vec<_> = fields(&listed).filter_map(staged).collect();
        let repo = self.repo();
        let before = self.repo().tree_of(self.head()?)?;
        for path in paths {
            if !edits.iter().any(|(staged, _)| staged == path)
                && repo.entry(before, path)?.is_some()
            {
                edits.push((path.clone(), None));
            }
        }
        self.commit_tree(repo.edit_tree(before, &edits)?, message, now)
    }

    fn commit_tree(&self, tree: TreeId, message: &str, now: &ZonedDateTime) -> Result<()> {
        let repo = self.repo();
        let parent = self.head()?;
        if tree == repo.tree_of(parent)? {
            return Ok(());
        }
        let commit = repo.write_commit(NewCommit::new(tree, parent, message), now)?;
        match self.branch()? {
            Some(branch) => repo.move_branch(&branch, Some(parent), commit, message, now),
            None => self
                .git("update-ref HEAD")
                .args([commit, parent].map(|id| id.to_string()))
                .run()
                .map(drop),
        }
    }

    /// Fails if `path` is a symbolic link or lies behind one.
    pub fn ensure_no_links(&self, path: &RepoPath) -> Result<()> {
        let mut places =
            path.folders().chain([path.clone()]).map(|part| self.path().join(part.as_path()));
        places.find(|place| place.is_symlink()).map_or(Ok(()), |path| Err(Error::Link { path }))
    }
}
