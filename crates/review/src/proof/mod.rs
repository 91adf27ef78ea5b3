//! Having the tests of the base judge a change, so that the change cannot choose its judge.
//!
//! The tests that ran on the base are compared with those that ran on the change (`lost`). If the change
//! touches what decides how tests run (`test_files`), its code also runs under the base's versions.

mod definitions;
mod findings;
mod inline_tests;
mod lost;
mod manifests;
mod prover;
mod test_files;

pub(crate) use self::prover::Prover;
