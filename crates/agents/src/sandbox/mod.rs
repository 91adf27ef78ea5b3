//! Confining agents and gates. `docs/safety.md` says what each level allows.
//!
//! A [`Sandbox`](crate::Sandbox) holds what is the same for every step of a command. It gives a
//! [`Confinement`] for one step, which goes into that step's [`Task`](crate::Task) or
//! [`Process`](crate::process::Process).

mod caches;
mod confinement;
mod denial;
mod enclosure;
mod home;
mod home_files;
mod hosts;
mod login;
mod places;
mod programs;
mod provisions;
mod proxy;
pub mod secrets;
mod settings;
mod tool_settings;
mod toolchains;
mod variables;

pub use px_os::sandbox::{Mechanism, serve_as_relay};

pub use self::confinement::Confinement;
pub use self::denial::Denial;
pub(crate) use self::enclosure::Enclosure;
pub use self::home::{Home, discard_unused_homes};
pub use self::hosts::HostPattern;
pub(crate) use self::programs::{
    CLAUDE, CODEX, GEMINI, OPENCODE, PI, ProgramNeeds, VIBE, needs_of,
};
pub use self::settings::{Allowed, Level, MechanismChoice, Settings, Tightening, UserPath};
pub(crate) use self::variables::CONFINED;
