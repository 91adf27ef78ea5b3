//! Files that are too large to hold in memory. px knows them by their ids.

use std::sync::Arc;

use gix::bstr::ByteSlice;

use crate::{Change, Entry, FileKind, Repo, RepoPath, Result, TreeId};

/// A file with more bytes than this is large.
pub const LARGE_FILE_BYTES: u64 = 8 << 20;

impl Repo {
    /// Whether `entry` has more than [`LARGE_FILE_BYTES`].
    pub fn is_large(&self, entry: Entry) -> bool {
        // One that is missing is reported when it is read.
        let size = || self.gix().find_header(entry.id.0).map_or(0, |header| header.size());
        entry.kind.is_file() && size() > LARGE_FILE_BYTES
    }

    /// Like [`Self::content`]. A large file reads as a short binary one that holds its id.
    pub fn bounded_content(&self, entry: Entry) -> Result<Vec<u8>> {
        match self.small_packed(entry.id.0).filter(|_| entry.kind != FileKind::Submodule) {
            Some(bytes) => Ok(Arc::unwrap_or_clone(bytes)),
            None if self.is_large(entry) => Ok(format!("\0{}", entry.id).into_bytes()),
            None => self.content(entry),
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

    /// `new` without those of `changes` that concern a large file.
    pub(crate) fn without_large(&self, new: TreeId, changes: &[Change]) -> Result<TreeId> {
        let is_large = |it: &&Change| it.old.into_iter().chain(it.new).any(|it| self.is_large(it));
        let undone: Vec<(RepoPath, _)> =
            changes.iter().filter(is_large).map(|it| (it.path.clone(), it.old)).collect();
        self.edit_tree(new, &undone)
    }
}
