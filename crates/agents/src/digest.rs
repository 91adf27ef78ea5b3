//! The one hash for names and keys that outlast a process.

use std::hash::{Hash, Hasher};

/// A digest of `value` that later builds agree on. It is no defence against an attacker.
pub fn digest(value: impl Hash) -> u64 {
    // The standard library's hasher may change. This is the one that it had for px 0.1.
    let mut hasher = siphasher::sip::SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::digest;

    #[test]
    fn stored_names_are_found_again() {
        assert_eq!(digest("Fix it"), 0xdf62_58cf_af26_4db2);
        assert_eq!(digest(Path::new("/src/app/.git")), 0xb912_a277_2f8d_f16f);
    }
}
