//! Plain values that events, errors and records are made of.

mod decision;
mod exit;
pub(crate) mod paths;
mod slug;
mod stage;
mod state;

pub use self::decision::{
    Candidate, Decided, Decision, Method, Price, Reason, RunEvent, Summary, Unknown,
};
pub use self::exit::Exit;
pub(crate) use self::slug::NaturalKey;
pub use self::slug::{InvalidSlug, Slug};
pub use self::stage::Stage;
pub use self::state::State;
