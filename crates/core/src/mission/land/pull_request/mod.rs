//! Landing through the forge: px proposes the verified commit, and the forge merges it by its own
//! rules. The base is never pushed.

mod look;
mod propose;
mod wait;

pub(crate) use self::wait::{Progress, is_merged};
