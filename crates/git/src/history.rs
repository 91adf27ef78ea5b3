//! Revisions, merge bases and ranges.

use crate::span::Span;
use crate::{BranchName, Commit, CommitId, Error, Repo, Result};

impl Repo {
    /// The commit that a branch, tag, id or other revision names. A name that a branch and a tag
    /// both have is refused, unless they agree.
    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let commit = self.parse_revision(revision)?;
        match self.as_branch(revision)? {
            Some((name, full)) if self.parse_revision(&full).ok() != Some(commit) => {
                Err(Error::AmbiguousName { name })
            }
            _ => Ok(commit),
        }
    }

    /// Like [`Self::resolve`], where a branch is meant: that wins over a tag of its name.
    pub fn resolve_branch(&self, revision: &str) -> Result<CommitId> {
        let full = self.as_branch(revision)?.map(|(_, full)| full);
        self.parse_revision(full.as_deref().unwrap_or(revision))
    }

    /// The branch that `revision` starts with and a tag hides, and `revision` with its full name.
    fn as_branch(&self, revision: &str) -> Result<Option<(BranchName, String)>> {
        let end = revision.find(['~', '^']).unwrap_or(revision.len());
        let Some(name) = BranchName::checked(&revision[..end]) else { return Ok(None) };
        let is_hidden =
            self.read_ref(&format!("refs/tags/{name}"))?.is_some() && self.branch(&name)?.is_some();
        Ok(is_hidden.then(|| (name, format!("refs/heads/{revision}"))))
    }

    fn parse_revision(&self, revision: &str) -> Result<CommitId> {
        let gix = self.gix();
        let id = match self.reftable() {
            Some(_) => {
                let call = self.git("rev-parse --verify --quiet --end-of-options").arg(revision);
                call.text().ok().and_then(|id| id.parse().ok())
            }
            None => gix.rev_parse_single(revision).ok().map(gix::Id::detach),
        };
        let commit = id.and_then(|id| Some(gix.find_object(id).ok()?.peel_to_commit().ok()?.id));
        commit.map(CommitId).ok_or_else(|| {
            let head = self.head_in(self.git_dir()).ok().flatten();
            let branch = head.and_then(|name| BranchName::from_full(&name));
            match branch.filter(|branch| matches!(self.branch(branch), Ok(None))) {
                Some(branch) if revision == "HEAD" || revision == branch.as_str() => {
                    Error::Unborn { branch }
                }
                _ => Error::UnknownRevision { revision: revision.to_owned() },
            }
        })
    }

    /// The best common ancestor of two commits.
    pub fn merge_base(&self, one: CommitId, other: CommitId) -> Result<CommitId> {
        self.program().write_staged()?;
        match self.gix().merge_base(one.0, other.0).map_err(|e| self.explain_missing(e))? {
            Some(base) => Ok(CommitId(base.detach())),
            None if self.is_shallow() => Err(Error::Shallow),
            None => Err(Error::UnrelatedHistories { one, other }),
        }
    }

    /// Whether `descendant` is `ancestor`, or has it in its history.
    pub fn is_ancestor(&self, ancestor: CommitId, descendant: CommitId) -> Result<bool> {
        if ancestor == descendant {
            return Ok(true);
        }
        self.program().write_staged()?;
        self.gix().is_ancestor(ancestor.0, descendant.0).map_err(|e| self.explain_missing(e))
    }

    /// How many commits `tip` has that `base` lacks, and how many it lacks.
    pub fn ahead_behind(&self, tip: CommitId, base: CommitId) -> Result<(usize, usize)> {
        Ok((self.span(&[base], tip)?.len(), self.span(&[tip], base)?.len()))
    }

    /// The commits of `tip` that none of `hidden` has. Parents come before their children, and
    /// the commits that a merge brought in stand together, just before it.
    pub fn range(&self, hidden: &[CommitId], tip: CommitId) -> Result<Vec<Commit>> {
        self.span(hidden, tip)?.in_order().into_iter().map(|id| self.commit(id)).collect()
    }

    pub(crate) fn span(&self, hidden: &[CommitId], tip: CommitId) -> Result<Span> {
        self.program().write_staged()?;
        let gix = self.gix();
        let walk = gix.rev_walk([tip.0]).with_hidden(hidden.iter().map(|id| id.0)).all();
        let parents = walk.map_err(|error| self.explain_missing(error))?.map(|step| {
            let step = step.map_err(|error| self.explain_missing(error))?;
            Ok((CommitId(step.id), step.parent_ids.into_iter().map(CommitId).collect()))
        });
        Ok(Span { tip, parents: parents.collect::<Result<_>>()? })
    }
}
