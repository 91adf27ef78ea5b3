//! What comparisons keep in the git folder. All of it can be worked out again, so a file that cannot
//! be read or written only costs time.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

/// Its number must rise with each change to a rule or to what is stored.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " 2");
/// Of one file. What the last comparison did not use goes first.
const MAX_BYTES: usize = 24 << 20;

/// Values that never change, by the digest of all that they depend on.
pub(super) struct Stored {
    /// There is none where nothing is to be kept.
    path: Option<PathBuf>,
    old: OnceLock<Loaded>,
    new: Mutex<Vec<(u128, Vec<u8>)>>,
}

#[derive(Default)]
struct Loaded {
    bytes: Vec<u8>,
    /// Where each value is, and whether it was used.
    places: HashMap<u128, (Range<usize>, AtomicBool)>,
}

pub(super) fn key(parts: &[&[u8]]) -> u128 {
    xxh3_128(&parts.join(&0))
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, xxh3_64(VERSION.as_bytes())).to_le_bytes()
}

impl Stored {
    pub(super) fn at(path: Option<PathBuf>) -> Self {
        Self { path, old: OnceLock::new(), new: Mutex::default() }
    }

    pub(super) fn get<'a, T: Deserialize<'a>>(&'a self, key: u128) -> Option<T> {
        let Loaded { bytes, places } = self.loaded();
        let (place, is_used) = places.get(&key)?;
        is_used.store(true, Relaxed);
        postcard::from_bytes(&bytes[place.clone()]).ok()
    }

    pub(super) fn put(&self, key: u128, value: &impl Serialize) {
        let bytes = self.path.as_ref().and_then(|_| postcard::to_stdvec(value).ok());
        self.new.lock().unwrap_or_else(PoisonError::into_inner).extend(bytes.map(|it| (key, it)));
    }

    /// Writes the file anew, if at least `worthwhile` values are new.
    pub(super) fn save(&self, worthwhile: usize) {
        let new = self.new.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(path) = self.path.as_ref().filter(|_| new.len() >= worthwhile) else { return };
        let Loaded { bytes, places } = self.loaded();
        let old = |wanted: bool| {
            let places = places.iter().filter(move |(_, (_, used))| used.load(Relaxed) == wanted);
            places.map(|(key, (place, _))| (*key, &bytes[place.clone()]))
        };
        let all = new.iter().map(|(key, value)| (*key, &value[..])).chain(old(true));
        let mut room = MAX_BYTES - size_of::<u64>();
        let mut body = Vec::new();
        for (key, value) in all.chain(old(false)) {
            if let Some(left) = room.checked_sub(size_of::<u128>() + size_of::<u32>() + value.len())
            {
                room = left;
                body.extend(key.to_le_bytes());
                body.extend((value.len() as u32).to_le_bytes());
                body.extend_from_slice(value);
            }
        }
        let write = || {
            let folder = path.parent().unwrap_or(path);
            std::fs::create_dir_all(folder)?;
            // One name, so that kills leave no pile. Two writers at once only spoil the checksum.
            let unfinished = path.with_extension("new");
            let mut file = std::fs::File::create(&unfinished)?;
            file.write_all(&checksum(&body))?;
            file.write_all(&body)?;
            std::fs::rename(unfinished, path)
        };
        if let Err(error) = write() {
            tracing::debug!(%error, ?path, "a comparison keeps nothing");
        }
    }

    fn loaded(&self) -> &Loaded {
        let load = || Loaded::parse(std::fs::read(self.path.as_ref()?).ok()?);
        self.old.get_or_init(|| load().unwrap_or_default())
    }
}

impl Loaded {
    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (_, mut rest) = bytes.split_first_chunk().filter(|(sum, it)| **sum == checksum(it))?;
        let mut places = HashMap::new();
        while let Some((key, after)) = rest.split_first_chunk() {
            let (length, after) = after.split_first_chunk()?;
            rest = after.get(u32::from_le_bytes(*length) as usize..)?;
            let place = bytes.len() - after.len()..bytes.len() - rest.len();
            places.insert(u128::from_le_bytes(*key), (place, AtomicBool::new(false)));
        }
        Some(Self { bytes, places })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_drops_what_was_not_used_and_a_damaged_one_has_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("values");
        let open = || Stored::at(Some(path.clone()));
        let value = "x".repeat(MAX_BYTES * 2 / 5);
        let has = |stored: &Stored, key| stored.get::<&str>(key).is_some_and(|it| it == value);
        let first = open();
        [1, 2].into_iter().for_each(|key| first.put(key, &value));
        first.save(1);
        let second = open();
        assert!(has(&second, 2));
        second.put(3, &value);
        second.save(1);
        assert_eq!([1, 2, 3].map(|key| has(&open(), key)), [false, true, true]);

        let mut bytes = std::fs::read(&path).unwrap();
        bytes[100] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        assert!(open().get::<&str>(2).is_none() && open().get::<&str>(3).is_none());
    }
}
