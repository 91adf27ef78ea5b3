//! The tests that need real repositories and real processes. One binary, so that it links once.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod agents;
mod backmerge;
mod change_loop;
mod doors;
mod ecosystem;
mod embedding;
mod faults;
mod git;
mod interface;
mod missions;
mod programs;
mod prompts;
mod proof;
mod review_code;
#[cfg(target_os = "linux")]
mod sandbox;
mod structure;
mod support;
mod tdd;
mod workers;
