//! Writing a tree with some paths changed.

use gix::bstr::{BStr, ByteSlice};
use gix::objs::tree::Editor;
use gix::objs::{Data, Find, Kind, TreeRef};
use gix::validate::path::component;

use crate::{Entry, Error, FileKind, Repo, RepoPath, Result, TreeId};

/// Git's own rules on this system, for names that would stand for `.git`.
const NAMES: component::Options = component::Options {
    protect_windows: cfg!(windows),
    protect_hfs: cfg!(target_os = "macos"),
    protect_ntfs: true,
};

impl Repo {
    /// `tree` with each path set to an entry, or removed.
    pub fn edit_tree(&self, tree: TreeId, edits: &[(RepoPath, Option<Entry>)]) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let root = self.tree_or_blob(tree.0)?;
        let root = TreeRef::from_bytes(&root, tree.0.kind()).map_err(Error::storage)?;
        // The editor of `gix::Repository` would look on disk for every neighbour of each path.
        let trees = Trees(self);
        let mut editor = Editor::new(root.into(), &trees, tree.0.kind());
        // Removals go first, so that a folder can take the place of a file.
        for (path, _) in edits.iter().filter(|(_, entry)| entry.is_none()) {
            editor.remove(names(path)).map_err(|error| self.explain_missing(error))?;
        }
        for (path, entry) in edits.iter().filter_map(|(path, entry)| Some((path, (*entry)?))) {
            self.ensure_fit(path, entry)?;
            editor
                .upsert(names(path), entry.kind.to_gix(), entry.id.0)
                .map_err(|error| self.explain_missing(error))?;
        }
        editor.write(|tree| self.write_object(tree)).map(TreeId)
    }

    fn ensure_fit(&self, path: &RepoPath, entry: Entry) -> Result<()> {
        let mut link = (entry.kind == FileKind::Symlink).then_some(component::Mode::Symlink);
        for name in path.0.rsplit_str("/").map(BStr::new) {
            component(name, link.take(), NAMES)
                .map_err(|why| Error::storage(format!("git allows no file {path}: {why}")))?;
        }
        if entry.kind != FileKind::Submodule && !self.has_stored(entry.id.0) {
            return Err(self.explain_missing(format!("no object {} for {path}", entry.id)));
        }
        Ok(())
    }
}

fn names(path: &RepoPath) -> impl Iterator<Item = &BStr> {
    path.0.split_str("/").map(BStr::new)
}

/// Gives the editor its folders from the repository's caches.
struct Trees<'a>(&'a Repo);

impl Find for Trees<'_> {
    fn try_find<'a>(
        &self,
        id: &gix::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix::Result<Option<Data<'a>>> {
        let Some(bytes) = self.0.at_hand(id.into()) else {
            return self.0.gix().objects.try_find(id, buffer);
        };
        buffer.clone_from(&bytes);
        Ok(Some(Data { kind: Kind::Tree, object_hash: id.kind(), data: buffer }))
    }
}
