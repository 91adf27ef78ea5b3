//! Why a command stops. One type holds every reason, so that a frontend handles them alike.

mod backmerge;
mod ecosystem;
mod mission;
mod review_code;
mod tdd;
mod top;

pub use self::backmerge::BackmergeError;
pub use self::ecosystem::EcosystemError;
pub use self::mission::MissionError;
pub use self::review_code::ReviewError;
pub use self::tdd::TddError;
pub use self::top::{Error, Result};
