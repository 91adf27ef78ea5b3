//! Reading packed trees and blobs through one cache, which keeps every link of a delta chain.
//!
//! gix caches only the object that was asked for, and only for one thread. Comparing branches reads
//! thousands of neighbouring versions, and would resolve each one's chain nearly from its root.

use std::path::PathBuf;
use std::sync::Arc;

use gix::ObjectId;
use gix::odb::pack::Bundle;
use gix::odb::pack::data::Entry;
use gix::odb::pack::data::entry::Header;

use crate::cache::{Bytes, Cache};

const CACHE_BYTES: usize = 20 << 20;
/// Larger objects, and longer chains than git writes, are left to gix.
const MAX_OBJECT_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 4096;

/// The packs that existed when they were first needed.
pub(crate) struct Packs {
    bundles: Vec<Bundle>,
    /// By pack and offset.
    cache: Cache<(usize, u64)>,
}

impl Packs {
    pub(crate) fn open(
        object_dirs: impl IntoIterator<Item = PathBuf>,
        hash: gix::hash::Kind,
    ) -> Self {
        let files = object_dirs
            .into_iter()
            .flat_map(|dir| std::fs::read_dir(dir.join("pack")))
            .flatten()
            .flatten();
        let indexes = files
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|end| end == "idx"));
        let mut bundles: Vec<_> =
            indexes.filter_map(|index| Bundle::at(index, hash).ok()).collect();
        bundles.sort_by_key(|bundle| std::cmp::Reverse(bundle.index.num_objects()));
        Self { bundles, cache: Cache::new(CACHE_BYTES) }
    }

    /// `None` leaves the object to gix, which also says what is wrong with a corrupt one.
    pub(crate) fn read(&self, id: ObjectId) -> Option<Bytes> {
        let mut packs = self.bundles.iter().enumerate();
        let (pack, bundle, mut offset) =
            packs.find_map(|(pack, bundle)| Some((pack, bundle, offset_of(bundle, id)?)))?;
        let mut deltas = Vec::new();
        let mut bytes = loop {
            if let Some(bytes) = self.cache.get((pack, offset)) {
                break bytes;
            }
            let entry = bundle.pack.entry(offset).ok().filter(|_| deltas.len() < MAX_DEPTH)?;
            let base = match entry.header {
                Header::OfsDelta { base_distance } => offset.checked_sub(base_distance)?,
                Header::RefDelta { base_id } => offset_of(bundle, base_id)?,
                _ => {
                    let bytes = Arc::new(inflate(bundle, &entry)?);
                    self.cache.put((pack, offset), &bytes);
                    break bytes;
                }
            };
            deltas.push((std::mem::replace(&mut offset, base), entry));
        };
        for (offset, delta) in deltas.iter().rev() {
            bytes = Arc::new(apply(&bytes, &inflate(bundle, delta)?)?);
            self.cache.put((pack, *offset), &bytes);
        }
        Some(bytes)
    }
}

fn offset_of(bundle: &Bundle, id: ObjectId) -> Option<u64> {
    Some(bundle.index.pack_offset_at_index(bundle.index.lookup(id)?))
}

fn inflate(bundle: &Bundle, entry: &Entry) -> Option<Vec<u8>> {
    thread_local!(static INFLATE: std::cell::RefCell<gix::zlib::Inflate> = Default::default());
    let size =
        usize::try_from(entry.decompressed_size).ok().filter(|size| *size <= MAX_OBJECT_BYTES)?;
    let mut bytes = vec![0; size];
    INFLATE
        .with_borrow_mut(|inflate| bundle.pack.decompress_entry(entry, inflate, &mut bytes))
        .ok()?;
    Some(bytes)
}

/// Follows a delta, as `gitformat-pack` describes it: two sizes, then copies and insertions.
fn apply(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let mut size = || {
        let digits = delta.split_off(..=delta.iter().take(4).position(|byte| byte & 0x80 == 0)?)?;
        Some(digits.iter().rev().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7f)))
    };
    let base_size = size()?;
    let size = size().filter(|size| *size <= MAX_OBJECT_BYTES)?;
    let mut result = Vec::with_capacity(size);
    while let Some(&command) = delta.split_off_first().filter(|_| result.len() <= size) {
        if command & 0x80 == 0 {
            result.extend_from_slice(
                delta.split_off(..usize::from(command)).filter(|_| command != 0)?,
            );
            continue;
        }
        // Each bit of the command says whether one byte of the offset or the length follows.
        let mut number = |bits: std::ops::Range<u8>| {
            let mut present = bits.clone().filter(|bit| command >> bit & 1 == 1);
            present.try_fold(0, |number, bit| {
                Some(number | usize::from(*delta.split_off_first()?) << (8 * (bit - bits.start)))
            })
        };
        let start = number(0..4)?;
        let length = number(4..7)?;
        result.extend_from_slice(
            base.get(start..)?.get(..if length == 0 { 0x10000 } else { length })?,
        );
    }
    (base.len() == base_size && result.len() == size).then_some(result)
}

#[cfg(test)]
mod tests {
    use super::apply;

    #[test]
    fn a_delta_copies_and_inserts_and_a_broken_one_gives_nothing() {
        let delta = [6, 5, 0x91, 2, 3, 2, b'x', b'y'];
        assert_eq!(apply(b"abcdef", &delta).unwrap(), b"cdexy");
        assert_eq!(apply(b"abcde", &delta), None);
        assert!((0..delta.len()).all(|end| apply(b"abcdef", &delta[..end]).is_none()));
        assert_eq!(apply(b"abcdef", &[6, 5, 0x91, 4, 5]), None);
    }
}
