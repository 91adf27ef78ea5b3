//! What the tests, the demo and the benchmarks build their scenes from: real git repositories
//! and scripted agents, in a [`World`] that sees nothing of the machine's settings or agents.
#![allow(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "it is not published")]
#![allow(clippy::unwrap_used, reason = "a scene that cannot be built should stop its test")]

mod belongings;
mod dir;
mod faults;
mod history;
mod script;
mod team;
mod terminal;
mod world;

pub use belongings::Belongings;
pub use dir::Dir;
pub use faults::workers::{Victim, WorkersTrial};
pub use faults::{Disturbance, Trial, Workflow};
pub use history::History;
pub use script::Script;
pub use team::Team;
pub use terminal::Terminal;
pub use world::World;
