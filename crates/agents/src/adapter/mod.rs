//! One adapter for each agent program: its command line, and the meaning of its output.
//!
//! `docs/agents.md` has the versions with which each has been run.

pub(crate) mod acp;
mod claude;
mod codex;
mod command;
mod gemini;
mod interface;
mod opencode;
mod pi;
mod reader;
mod transcript;
mod vibe;

pub(crate) use self::claude::Claude;
pub(crate) use self::codex::Codex;
pub(crate) use self::command::Command;
pub(crate) use self::gemini::Gemini;
pub(crate) use self::interface::{Adapter, Launch};
pub(crate) use self::opencode::Opencode;
pub(crate) use self::pi::Pi;
pub(crate) use self::reader::Reader;
pub(crate) use self::transcript::Transcript;
pub(crate) use self::vibe::Vibe;
