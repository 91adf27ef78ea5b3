//! `px watch`: missions for the issues that writers label, with no one at the terminal.
//!
//! Each issue or task has a `ticket`. A `poll` reads the `tracker` and the `pulls`, and says which
//! tickets are ready. A `job` takes one as far as it can go without a person, and a `comment` shows
//! that. `limits` says whether any may start, `state` keeps all of it, and `service` is the loop.

mod comment;
mod job;
mod limits;
mod options;
mod poll;
mod pulls;
mod service;
mod state;
mod ticket;
mod tracker;

pub use self::options::{WatchOptions, Watched};
pub(crate) use self::service::watch;
pub use self::ticket::Standing;
