//! Resolutions that the user's `git rerere` has recorded. Running it would add to its records, so
//! they are read as git's `Documentation/technical/rerere` describes them.

use super::{ConflictedFile, Pick, ort};
use crate::{Entry, Error, FileKind, Repo, Result, TreeId};

const MARKER_LENGTH: usize = 7;

impl Repo {
    /// `file` as the user has resolved the same conflict before.
    pub fn recorded_resolution(&self, file: &ConflictedFile) -> Result<Option<Entry>> {
        let records = self.common_dir().join("rr-cache");
        let is_off =
            self.config("rerere.enabled")?.is_some() && !self.config_flag("rerere.enabled")?;
        if is_off || !records.is_dir() {
            return Ok(None);
        }
        let alone = |entry| self.edit_tree(self.empty_tree(), &[(file.path.clone(), entry)]);
        let trees = [alone(file.base)?, alone(file.ours)?, alone(file.theirs)?];
        // Where a conflict begins and ends, and so its id, depends on the style of the markers.
        let Pick::Conflict(conflict) = ort::merge_in_users_style(self, trees)? else {
            return Ok(None);
        };
        let Some(marked) = self.entry(conflict.tree, &file.path)? else { return Ok(None) };
        let Some((text, sides)) = normalized(&self.bounded_content(marked)?) else {
            return Ok(None);
        };
        let mut id = gix::hash::hasher(marked.id.0.kind());
        id.update(&sides);
        let record = records.join(id.try_finalize().map_err(Error::storage)?.to_string());

        let tree_with = |text: &[u8]| -> Result<TreeId> {
            alone(Some(self.write_file(FileKind::Regular, text)?))
        };
        for entry in std::fs::read_dir(&record).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(variant) = name.to_str().and_then(|name| name.strip_prefix("postimage"))
            else {
                continue;
            };
            let before = std::fs::read(record.join(format!("preimage{variant}")));
            let (Ok(before), Ok(after)) = (before, std::fs::read(entry.path())) else { continue };
            if let Pick::Clean(tree) =
                self.merge_trees(tree_with(&before)?, tree_with(&text)?, tree_with(&after)?)?
            {
                return Ok(self
                    .entry(tree, &file.path)?
                    .map(|entry| Entry { kind: marked.kind, ..entry }));
            }
        }
        Ok(None)
    }
}

/// `marked` with no labels, no ancestor, and the sides of each conflict in order; and those sides,
/// each ended by a zero byte.
fn normalized(marked: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut lines = marked.split_inclusive(|byte| *byte == b'\n');
    let mut text = Vec::new();
    let mut all_sides = Vec::new();
    while let Some(line) = lines.next() {
        if !is_marker(line, b'<') {
            text.extend(line);
            continue;
        }
        let inside: Vec<_> = lines.by_ref().take_while(|line| !is_marker(line, b'>')).collect();
        let middle = inside.iter().position(|line| is_marker(line, b'='))?;
        let ancestor = inside[..middle].iter().position(|line| is_marker(line, b'|'));
        let mut sides =
            [inside[..ancestor.unwrap_or(middle)].concat(), inside[middle + 1..].concat()];
        sides.sort();
        text.extend([b"<<<<<<<\n", &sides[0][..], b"=======\n", &sides[1], b">>>>>>>\n"].concat());
        all_sides.extend([&sides[0][..], b"\0", &sides[1], b"\0"].concat());
    }
    (!all_sides.is_empty()).then_some((text, all_sides))
}

fn is_marker(line: &[u8], sign: u8) -> bool {
    line.strip_prefix(&[sign; MARKER_LENGTH])
        .and_then(<[u8]>::first)
        .is_some_and(u8::is_ascii_whitespace)
}
