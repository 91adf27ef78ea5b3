//! Confining a process and all that it starts, by the system's own means.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod connections;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;
mod mechanism;
#[cfg(target_os = "linux")]
mod notifications;
mod paths;
#[cfg(target_os = "linux")]
mod relay;
pub mod seatbelt;
#[cfg(target_os = "linux")]
mod syscalls;

#[cfg(target_os = "linux")]
pub use self::linux::{Confined, serve_as_relay};
#[cfg(not(target_os = "linux"))]
pub use self::macos::{Confined, serve_as_relay};
pub use self::mechanism::{Mechanism, Rules};
pub use self::paths::{Access, PathRules, real_path};
