//! The bytes of objects that were used lately, for all threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) type Bytes = Arc<Vec<u8>>;

/// What a whole generation has not used is dropped, so it holds between one and two of them.
pub(crate) struct Cache<K> {
    generation_bytes: usize,
    generations: Mutex<Generations<K>>,
}

struct Generations<K> {
    young: HashMap<K, Bytes>,
    old: HashMap<K, Bytes>,
    young_bytes: usize,
}

impl<K: Eq + Hash> Cache<K> {
    pub(crate) fn new(generation_bytes: usize) -> Self {
        let empty = Generations { young: HashMap::new(), old: HashMap::new(), young_bytes: 0 };
        Self { generation_bytes, generations: Mutex::new(empty) }
    }

    pub(crate) fn get(&self, key: K) -> Option<Bytes> {
        let mut generations = self.lock();
        if let Some(bytes) = generations.young.get(&key) {
            return Some(Arc::clone(bytes));
        }
        let old = generations.old.remove(&key);
        drop(generations);
        old.inspect(|bytes| self.put(key, bytes))
    }

    pub(crate) fn put(&self, key: K, bytes: &Bytes) {
        let mut generations = self.lock();
        generations.young_bytes += bytes.len();
        generations.young.insert(key, Arc::clone(bytes));
        if generations.young_bytes > self.generation_bytes {
            generations.old = std::mem::take(&mut generations.young);
            generations.young_bytes = 0;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Generations<K>> {
        self.generations.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::{Bytes, Cache};

    #[test]
    fn what_a_generation_has_not_used_is_dropped() {
        let cache = Cache::new(3);
        let two_bytes = Bytes::new(vec![0; 2]);
        cache.put("used", &two_bytes);
        cache.put("unused", &two_bytes);
        assert!(cache.get("used").is_some());
        cache.put("new", &two_bytes);
        assert_eq!(["used", "unused"].map(|key| cache.get(key).is_some()), [true, false]);
    }
}
