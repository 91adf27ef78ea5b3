//! The licences of all that is built into the published crates.

use anyhow::{Result, ensure};
use spdx::{Expression, ParseMode};

use super::Release;
use crate::workspace::output;

/// None of them puts a condition on px's own code. MPL-2.0 covers only the files that have it.
const ACCEPTED: [&str; 12] = [
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "MIT-0",
    "MPL-2.0",
    "Unicode-3.0",
    "Zlib",
];

/// These name no licence, only a file. It is the MIT licence.
const WITH_A_LICENCE_FILE: [&str; 8] = [
    "temporalio-client",
    "temporalio-common",
    "temporalio-common-wasm",
    "temporalio-macros",
    "temporalio-protos",
    "temporalio-sdk",
    "temporalio-sdk-core",
    "temporalio-workflow",
];

pub(super) fn ensure_accepted(release: &Release) -> Result<()> {
    let mut tree = release.cargo("tree");
    tree.args(["--edges=normal,build", "--all-features", "--prefix=none", "--format={p}|{l}|"]);
    let listed =
        output(tree.args(["--target=x86_64-unknown-linux-gnu", "--target=aarch64-apple-darwin"]))?;
    for line in listed.lines().filter(|line| !line.is_empty()) {
        let mut fields = line.split('|');
        let package = fields.next().unwrap_or_default();
        let licence = fields.next().unwrap_or_default();
        let name = package.split(' ').next().unwrap_or_default();
        let is_known = licence.is_empty() && WITH_A_LICENCE_FILE.contains(&name);
        ensure!(is_known || is_accepted(licence), "{package} has the licence `{licence}`");
    }
    Ok(())
}

fn is_accepted(licence: &str) -> bool {
    Expression::parse_mode(licence, ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|term| term.license.id().is_some_and(|id| ACCEPTED.contains(&id.name)))
    })
}
