//! Type-checking for macOS, which needs no Mac.

use std::process::Command;

use anyhow::Result;

use super::Release;
use crate::workspace::{self, output};

const TARGET: &str = "aarch64-apple-darwin";
/// conda-forge has that target's standard library for this version.
const RUST: &str = "1.96";

pub(super) fn ensure_type_checked(release: &Release) -> Result<()> {
    let toolchain = workspace::target("tools").join(format!("rust-{RUST}-{TARGET}"));
    if !toolchain.join("lib/rustlib").join(TARGET).exists() {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--channel=conda-forge", "--no-deps", "--prefix"]);
        let packages = ["rust", &format!("rust-std-{TARGET}"), "rust-std-x86_64-unknown-linux-gnu"];
        output(create.arg(&toolchain).args(packages.map(|name| format!("{name}={RUST}"))))?;
    }
    let mut check = release.cargo("check");
    check.args(["--target", TARGET]).env("RUSTC", toolchain.join("bin/rustc"));
    // Nothing is linked, so the dependencies' C code need not be built.
    output(check.env("TARGET_CC", "true").env("TARGET_AR", "true")).map(drop)
}
