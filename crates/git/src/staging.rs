//! Holding new objects in memory, to write them as one pack. A file for each costs several times more.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::data::{Version, header};
use gix::zlib::Compression;
use gix::zlib::stream::deflate;
use rayon::prelude::*;

use crate::cache::Bytes;

/// As with git's own `unpackLimit`, fewer objects get no pack.
const FEWEST_IN_A_PACK: usize = 100;
const MAX_BYTES: usize = 32 << 20;

/// The objects that are not on disk yet.
#[derive(Debug, Default)]
pub(crate) struct Staged(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    is_on: bool,
    bytes: usize,
    objects: HashMap<ObjectId, (Kind, Bytes)>,
}

impl Staged {
    pub(crate) fn set_on(&self, is_on: bool) {
        self.state().is_on = is_on;
    }

    pub(crate) fn takes_more(&self) -> bool {
        let state = self.state();
        state.is_on && state.bytes < MAX_BYTES
    }

    pub(crate) fn put(&self, id: ObjectId, kind: Kind, bytes: &[u8]) {
        let mut state = self.state();
        state.bytes += bytes.len();
        state.objects.insert(id, (kind, bytes.to_vec().into()));
    }

    pub(crate) fn get(&self, id: ObjectId) -> Option<Bytes> {
        self.state().objects.get(&id).map(|(_, bytes)| bytes.clone())
    }

    /// Gives `store` the words of a git command, and the pack for it to read.
    pub(crate) fn write_out(
        &self,
        store: impl FnOnce(&'static str, Vec<u8>) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let objects = self.state().objects.clone();
        let Some(hash) = objects.keys().next().map(ObjectId::kind) else { return Ok(()) };
        let words = match objects.len() < FEWEST_IN_A_PACK {
            true => "unpack-objects -q",
            false => "index-pack --stdin",
        };
        store(words, pack(&objects, hash).map_err(crate::Error::storage)?)?;
        let mut state = self.state();
        state.objects.retain(|id, _| !objects.contains_key(id));
        state.bytes = 0;
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn pack(
    objects: &HashMap<ObjectId, (Kind, Bytes)>,
    hash: gix::hash::Kind,
) -> std::io::Result<Vec<u8>> {
    let objects: Vec<_> = objects.values().collect();
    let entries = |objects: &[&(Kind, Bytes)]| {
        let mut entries = Vec::new();
        let mut compressor = deflate::Compress::new(Compression::BEST_SPEED);
        for (kind, bytes) in objects {
            let header = match kind {
                Kind::Tree => Header::Tree,
                Kind::Blob => Header::Blob,
                Kind::Commit => Header::Commit,
                Kind::Tag => Header::Tag,
            };
            header.write_to(bytes.len() as u64, &mut entries)?;
            // Deflate never grows its input by more.
            let start = entries.len();
            entries.resize(start + bytes.len() + bytes.len() / 4 + 64, 0);
            compressor.reset();
            let status =
                compressor.compress(bytes, &mut entries[start..], deflate::FlushCompress::Finish);
            if !matches!(status, Ok(gix::zlib::Status::StreamEnd)) {
                return Err(std::io::Error::other("an object cannot be compressed"));
            }
            entries.truncate(start + compressor.total_out() as usize);
        }
        Ok(entries)
    };
    let mut pack = header::encode(Version::V2, objects.len() as u32).to_vec();
    for part in objects.par_chunks(64).map(entries).collect::<std::io::Result<Vec<_>>>()? {
        pack.write_all(&part)?;
    }
    let mut hasher = gix::hash::hasher(hash);
    hasher.update(&pack);
    pack.extend(hasher.try_finalize().map_err(std::io::Error::other)?.as_bytes());
    Ok(pack)
}
