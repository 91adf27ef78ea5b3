//! The bytes of objects that were used lately, for all threads.

use std::hash::{Hash, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use clru::{CLruCache, CLruCacheConfig, WeightScale};

pub(crate) type Bytes = Arc<Vec<u8>>;

pub(crate) struct Cache<K>(Mutex<CLruCache<K, Bytes, RandomState, ByLength>>);

struct ByLength;

impl<K> WeightScale<K, Bytes> for ByLength {
    fn weight(&self, _: &K, bytes: &Bytes) -> usize {
        bytes.len()
    }
}

impl<K: Clone + Eq + Hash> Cache<K> {
    pub(crate) fn new(bytes: usize) -> Self {
        let config = CLruCacheConfig::new(NonZeroUsize::MIN.saturating_add(bytes));
        Self(Mutex::new(CLruCache::with_config(config.with_scale(ByLength))))
    }

    pub(crate) fn get(&self, key: K) -> Option<Bytes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    /// What is larger than the whole cache is not kept.
    pub(crate) fn put(&self, key: K, bytes: &Bytes) {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = cache.put_with_weight(key, Arc::clone(bytes));
    }
}
