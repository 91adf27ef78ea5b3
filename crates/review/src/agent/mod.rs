//! One step that writes, by an agent or by a person, and what it is told.

pub(crate) mod briefing;
mod fix_round;
mod hand_edit;
pub(crate) mod step;

pub use self::fix_round::fix_prompt;
pub use self::hand_edit::HandEdit;
