//! The screens. A backmerge goes through `opening`, `choose`, `plan`, `run` and `result`.

mod board;
mod choose;
mod evidence;
mod history;
mod loading;
mod opening;
mod orders;
mod plan;
mod progress;
mod result;
mod run;

pub(super) use board::board;
pub(super) use history::earlier_runs;
pub(super) use opening::{open, opening};
