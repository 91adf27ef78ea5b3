//! Files that are too large to hold in memory. px knows them by their ids.

use std::sync::Arc;

use gix::bstr::ByteSlice;

use crate::cache::Bytes;
use crate::{Change, Entry, FileKind, Repo, RepoPath, Result, TreeId};

/// A file with more bytes than this is large.
pub(crate) const LARGE_FILE_BYTES: u64 = 8 << 20;

impl Repo {
    /// Whether `entry` has more than 8 MiB.
    pub fn is_large(&self, entry: Entry) -> bool {
        // One that is missing is reported when it is read.
        let size = || self.gix().find_header(entry.id.0).map_or(0, |header| header.size());
        entry.kind.is_file() && size() > LARGE_FILE_BYTES
    }

    /// Like [`Self::content`]. A large file reads as a short binary one that holds its id.
    pub fn bounded_content(&self, entry: Entry) -> Result<Vec<u8>> {
        self.content_or_empty(Some(entry)).map(Arc::unwrap_or_clone)
    }

    /// Like [`Self::bounded_content`], with no copy made.
    pub(crate) fn content_or_empty(&self, entry: Option<Entry>) -> Result<Bytes> {
        let Some(entry) = entry else { return Ok(Bytes::default()) };
        match self.at_hand(entry.id.0).filter(|_| entry.kind != FileKind::Submodule) {
            Some(bytes) => Ok(bytes),
            None if self.is_large(entry) => Ok(format!("\0{}", entry.id).into_bytes().into()),
            None => self.content(entry).map(Arc::new),
        }
    }

    /// Whether a file of any size has `text` in it.
    pub fn contains_text(&self, entry: Entry, text: &[u8]) -> Result<bool> {
        if !self.is_large(entry) {
            return Ok(self.content(entry)?.contains_str(text));
        }
        self.git("cat-file blob").arg(entry.id.to_string()).converse(|_, output| {
            let mut window = Vec::new();
            let mut is_found = false;
            while let piece @ [_, ..] = output.fill_buf()? {
                let length = piece.len();
                window.drain(..window.len().saturating_sub(text.len()));
                window.extend_from_slice(piece);
                is_found |= window.contains_str(text);
                output.consume(length);
            }
            Ok(is_found)
        })
    }

    /// `new` without those of `changes` that concern a large file, and a patch that names them.
    pub(crate) fn without_large(
        &self,
        new: TreeId,
        changes: &[Change],
    ) -> Result<(TreeId, String)> {
        let is_large = |it: &&Change| it.old.into_iter().chain(it.new).any(|it| self.is_large(it));
        let large: Vec<_> = changes.iter().filter(is_large).collect();
        let undone: Vec<_> = large.iter().map(|it| (it.path.clone(), it.old)).collect();
        let null = new.0.kind().null().to_string();
        Ok((self.edit_tree(new, &undone)?, large.iter().map(|it| by_ids(it, &null)).collect()))
    }
}

/// What `git diff --full-index` prints for a binary file. Git would read both versions for that.
fn by_ids(change: &Change, null: &str) -> String {
    let [a, b] = ["a", "b"].map(|side| quoted(side, &change.path));
    let [old, new] =
        [change.old, change.new].map(|it| it.map_or(null.into(), |it| it.id.to_string()));
    let (modes, from, to) = match [change.old, change.new].map(|it| it.map(|it| it.kind.mode())) {
        [None, Some(mode)] => (format!("new file mode {mode}\n"), "/dev/null", &*b),
        [Some(mode), None] => (format!("deleted file mode {mode}\n"), &*a, "/dev/null"),
        [Some(old), Some(new)] if old != new => {
            (format!("old mode {old}\nnew mode {new}\n"), &*a, &*b)
        }
        _ => (String::new(), &*a, &*b),
    };
    format!("diff --git {a} {b}\n{modes}index {old}..{new}\nBinary files {from} and {to} differ\n")
}

fn quoted(side: &str, path: &RepoPath) -> String {
    let name = [side.as_bytes(), b"/", path.as_bytes()].concat();
    gix::quote::ansi_c::quote(name.as_bstr()).to_string()
}
