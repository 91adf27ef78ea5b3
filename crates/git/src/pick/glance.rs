//! Telling how a pick would go, with no process started and nothing written.

use super::{PathRemap, attributes};
use crate::lines::is_binary;
use crate::three_way::ThreeWay;
use crate::{Change, Repo, RepoPath, Result, TreeId};

/// What reading the files says of a pick. Only [`Repo::pick`] is sure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Glance {
    /// No edits meet.
    Clean,
    /// Both sides have changed the same lines. These are the files in which edits meet.
    Conflict(Vec<RepoPath>),
    /// It depends on renames, drivers or how lines are aligned.
    Unsure,
}

impl Repo {
    /// How `changes` would pick onto `onto`.
    pub fn glance(&self, changes: &[Change], onto: TreeId, remaps: &[PathRemap]) -> Result<Glance> {
        let mut meeting = Vec::new();
        let mut overlaps = false;
        let mut is_unsure = false;
        for change in changes {
            let path = PathRemap::apply(remaps, &change.path);
            let current = self.entry(onto, &path)?;
            if current == change.old || current == change.new {
                continue;
            }
            let (Some(base), Some(ours), Some(theirs)) = (change.old, current, change.new) else {
                is_unsure = true;
                continue;
            };
            let texts = [base, ours, theirs].map(|entry| self.bounded_content(entry));
            let texts = texts.into_iter().collect::<Result<Vec<_>>>()?;
            if texts.iter().any(|text| is_binary(text)) {
                is_unsure = true;
                continue;
            }
            let edits = ThreeWay::new(&texts[0], &texts[1], &texts[2]);
            if edits.meetings().next().is_none() {
                continue;
            }
            is_unsure = true;
            if !attributes::affect_merge(self, onto, &path)? {
                // A line of theirs that we have nowhere rules out that we made their edit too.
                overlaps |= edits.meetings().any(|[ours, theirs]| {
                    ours.overlaps(theirs)
                        && theirs.lines.iter().any(|line| !has_line(&texts[1], line))
                });
                meeting.push(path);
            }
        }
        Ok(match (overlaps, is_unsure) {
            (true, _) => Glance::Conflict(meeting),
            (false, true) => Glance::Unsure,
            (false, false) => Glance::Clean,
        })
    }
}

fn has_line(text: &[u8], line: &[u8]) -> bool {
    text.split_inclusive(|byte| *byte == b'\n').any(|other| other == line)
}
