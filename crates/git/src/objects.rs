//! Reading and writing the bytes of objects.

use std::sync::Arc;

use gix::ObjectId;
use gix::objs::{Find, Kind, Write, WriteTo};

use crate::cache::Bytes;
use crate::{Entry, Error, FileKind, Repo, Result};

const WRITE_RETRIES: u32 = 3;
/// A larger loose object is not kept in memory.
const MAX_CACHED_BYTES: usize = 256 << 10;

/// While this lives, new objects are held in memory. They go to disk together when git, a walk
/// through history or a ref next needs them.
#[derive(Debug)]
pub struct Packing<'a>(&'a Repo);

impl Drop for Packing<'_> {
    fn drop(&mut self) {
        self.0.staged().set_on(false);
    }
}

impl Repo {
    /// For a run of many new commits.
    pub fn packing(&self) -> Packing<'_> {
        self.staged().set_on(true);
        Packing(self)
    }

    /// Whether this clone has the content of `entry`.
    pub fn has_file(&self, entry: Entry) -> bool {
        entry.kind == FileKind::Submodule
            || entry.id.0.is_empty_blob()
            || self.has_stored(entry.id.0)
    }

    pub(crate) fn has_stored(&self, id: ObjectId) -> bool {
        self.staged().get(id).is_some() || self.gix().has_object(id)
    }

    /// Writes a tree or a commit.
    pub(crate) fn write_object(&self, object: &impl WriteTo) -> Result<ObjectId> {
        let mut bytes = Vec::new();
        object.write_to(&mut bytes).map_err(Error::storage)?;
        self.write_bytes(object.kind(), &bytes)
    }

    pub(crate) fn write_bytes(&self, kind: Kind, bytes: &[u8]) -> Result<ObjectId> {
        let gix = self.gix();
        if self.staged().takes_more() {
            let id =
                gix::objs::compute_hash(gix.object_hash(), kind, bytes).map_err(Error::storage)?;
            self.staged().put(id, kind, bytes);
            return Ok(id);
        }
        let write = || gix.write_buf(kind, bytes).map_err(Error::storage);
        // `git gc` removes empty folders, even one that was just made for this.
        let id = (0..WRITE_RETRIES).fold(write(), |written, _| written.or_else(|_| write()))?;
        if bytes.len() <= MAX_CACHED_BYTES {
            self.loose().put(id, &Arc::new(bytes.to_vec()));
        }
        Ok(id)
    }

    /// The bytes of a tree or a blob.
    pub(crate) fn tree_or_blob(&self, id: ObjectId) -> Result<Bytes> {
        if let Some(bytes) = self.at_hand(id) {
            return Ok(bytes);
        }
        let bytes = self.object(id)?;
        if bytes.len() <= MAX_CACHED_BYTES {
            self.loose().put(id, &bytes);
        }
        Ok(bytes)
    }

    /// The bytes of a tree or a blob of an ordinary size, if it is packed or was just used.
    pub(crate) fn at_hand(&self, id: ObjectId) -> Option<Bytes> {
        self.packs().read(id).or_else(|| self.in_memory(id))
    }

    fn in_memory(&self, id: ObjectId) -> Option<Bytes> {
        self.staged().get(id).or_else(|| self.loose().get(id))
    }

    /// The bytes of any object.
    pub(crate) fn object(&self, id: ObjectId) -> Result<Bytes> {
        if id.is_empty_tree() || id.is_empty_blob() {
            return Ok(Bytes::default());
        }
        if let Some(bytes) = self.in_memory(id) {
            return Ok(bytes);
        }
        let mut buffer = Vec::new();
        let found = self.gix().objects.try_find(&id, &mut buffer).map_err(Error::storage)?;
        let length =
            found.ok_or_else(|| self.explain_missing(format!("no object {id}")))?.data.len();
        buffer.truncate(length);
        Ok(Arc::new(buffer))
    }
}
