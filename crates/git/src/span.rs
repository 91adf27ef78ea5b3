//! The shape of a range of commits, which is known before any of them is read whole.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::CommitId;

pub(crate) struct Span {
    pub(crate) tip: CommitId,
    /// Of each commit in the range. It may be empty, and then lacks the tip.
    pub(crate) parents: HashMap<CommitId, Vec<CommitId>>,
}

impl Span {
    pub(crate) fn len(&self) -> usize {
        self.parents.len()
    }

    pub(crate) fn is_merge(&self, commit: CommitId) -> bool {
        self.parents.get(&commit).is_some_and(|parents| parents.len() > 1)
    }

    pub(crate) fn has_a_root(&self) -> bool {
        self.parents.values().any(Vec::is_empty)
    }

    /// The commits at which it ends. They have all that the tip shares with what was hidden.
    pub(crate) fn boundary(&self) -> Vec<CommitId> {
        let reached = self.parents.values().flatten().chain([&self.tip]);
        let outside: BTreeSet<_> = reached.filter(|id| !self.parents.contains_key(id)).collect();
        outside.into_iter().copied().collect()
    }

    /// Parents before their children, and a first parent's history before the others'.
    pub(crate) fn in_order(&self) -> Vec<CommitId> {
        let mut seen = HashSet::with_capacity(self.len());
        let mut visit = |id| self.parents.get_key_value(id).filter(|_| seen.insert(id));
        let mut ordered = Vec::with_capacity(self.len());
        let mut path = Vec::from_iter(visit(&self.tip));
        while let Some((_, parents)) = path.last() {
            match parents.iter().find_map(&mut visit) {
                Some(parent) => path.push(parent),
                None => ordered.extend(path.pop().map(|(id, _)| *id)),
            }
        }
        ordered
    }
}
