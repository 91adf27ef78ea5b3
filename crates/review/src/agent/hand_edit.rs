//! A throwaway checkout for a person to edit.

use std::path::Path;

use px_git::TreeId;

use crate::model::Result;
use crate::workspace::Workspace;

/// A checkout for a person to edit. Their edits are saved even if this is dropped.
pub struct HandEdit<'a> {
    pub(crate) workspace: Box<dyn Workspace + 'a>,
    pub(crate) name: String,
    pub(crate) loaded: TreeId,
}

impl HandEdit<'_> {
    /// Its folder.
    pub fn path(&self) -> &Path {
        self.workspace.path()
    }

    /// The files that it started with.
    pub fn loaded(&self) -> TreeId {
        self.loaded
    }

    /// Takes the checkout back, and gives the files as they are now.
    pub fn finish(self) -> Result<TreeId> {
        self.workspace.save_edits(&self.name)
    }
}
