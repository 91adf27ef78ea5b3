//! What a candidate must pass, and the checks that code makes of it.

pub(crate) mod commit_hooks;
mod policy;
mod secrets;
pub(crate) mod soundness;

pub(crate) use self::commit_hooks::HookVerdict;
pub use self::policy::{Gated, Gates, Policy};
pub use self::secrets::Secrets;
