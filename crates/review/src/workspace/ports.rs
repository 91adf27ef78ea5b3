//! A range of ports for each step, which no other step of this user has meanwhile.

use std::path::Path;

use px_agents::store::Lock;

/// The ranges lie below those from which Linux and macOS take the ports of clients.
const FIRST: u16 = 20_000;
const RANGES: u16 = 120;
const COUNT: u16 = 100;

/// Holds how many ports there are. It also shows a px that it runs inside a step.
pub(super) const COUNT_VARIABLE: &str = "PX_PORT_COUNT";

pub(super) struct Ports {
    first: u16,
    _lock: Lock,
}

impl Ports {
    /// There are none where `locks` cannot be written to, as inside a step, which has its own.
    pub(super) fn take(locks: &Path) -> Option<Self> {
        // Each px folder starts somewhere else, as their locks do not know of each other.
        let start = (px_agents::digest(locks) % u64::from(RANGES)) as u16;
        (0..RANGES).find_map(|step| {
            let first = FIRST + (start + step) % RANGES * COUNT;
            let lock = Lock::attempt(&locks.join(format!("ports-{first}"))).ok()??;
            Some(Self { first, _lock: lock })
        })
    }

    pub(super) fn vars(&self) -> [(&'static str, String); 2] {
        [("PX_PORT", self.first.to_string()), (COUNT_VARIABLE, COUNT.to_string())]
    }
}
