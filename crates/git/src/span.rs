//! The shape of a range of commits, which is known before any of them is read whole.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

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

    /// For each merge, the commits that only its first parent has, and those that only the others
    /// have. `order` is [`Self::in_order`].
    pub(crate) fn sides_of_merges(
        &self,
        order: &[CommitId],
    ) -> HashMap<CommitId, Vec<Vec<CommitId>>> {
        const BOTH: usize = 3;
        let places: HashMap<_, _> = order.iter().zip(0..).collect();
        let parents_of = |id: &CommitId| self.parents[id].iter().map(|it| places.get(it).copied());
        let parents: Vec<Vec<Option<usize>>> =
            order.iter().map(|id| parents_of(id).collect()).collect();
        let sides = |merge: usize| {
            let mut own = vec![Vec::new(), Vec::new()];
            // By place, with a bit for each side that reaches it. Children are taken first.
            let mut open = BTreeMap::<usize, usize>::new();
            for (number, parent) in parents[merge].iter().enumerate() {
                parent.iter().for_each(|it| *open.entry(*it).or_default() |= 1 << number.min(1));
            }
            while open.values().any(|bits| *bits != BOTH)
                && let Some((place, bits)) = open.pop_last()
            {
                own.get_mut(bits - 1).into_iter().for_each(|own| own.push(order[place]));
                parents[place]
                    .iter()
                    .flatten()
                    .for_each(|it| *open.entry(*it).or_default() |= bits);
            }
            (order[merge], own)
        };
        (0..order.len()).filter(|place| parents[*place].len() > 1).map(sides).collect()
    }
}
