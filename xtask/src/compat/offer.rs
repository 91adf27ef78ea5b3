//! What a version offers to scripts, as facts that a later one must keep.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use px_core::agents::text::bullets;

/// What was taken away on purpose. The changelog has an upgrade step for each.
const WITHDRAWN: [&str; 1] = ["the schema agents has .agents.commits"];

#[derive(Default)]
pub(super) struct Offer(BTreeSet<String>);

impl Offer {
    pub(super) fn read(file: &Path) -> Result<Self> {
        Ok(Self(std::fs::read_to_string(file)?.lines().map(Into::into).collect()))
    }

    pub(super) fn write(&self, file: &Path) -> Result<()> {
        Ok(std::fs::write(file, self.0.iter().flat_map(|fact| [fact, "\n"]).collect::<String>())?)
    }

    pub(super) fn add(&mut self, fact: String) {
        self.0.insert(fact);
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn ensure_kept_by(&self, later: &Self) -> Result<()> {
        ensure!(!self.0.is_empty(), "nothing was found to compare");
        let lost = self.0.difference(&later.0).filter(|fact| !WITHDRAWN.contains(&fact.as_str()));
        let lost: Vec<_> = lost.collect();
        ensure!(lost.is_empty(), "this is no longer true:{}", bullets(&lost));
        Ok(())
    }
}
