//! The libraries' API, judged by cargo-semver-checks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// Fails if a library of the workspace `new` breaks a program that was written against `old`.
pub(super) fn check(old: &Path, new: &Path, libraries: &[&str], target: &Path) -> Result<()> {
    workspace::output(workspace::cargo(new).args(["semver-checks", "--version"]))
        .context("run `cargo install --locked cargo-semver-checks`")?;
    let released = describe(old, libraries, target, "released")?;
    let current = describe(new, libraries, target, "current")?;
    for ((library, released), current) in libraries.iter().zip(released).zip(current) {
        let verdict = workspace::cargo(new)
            .args(["semver-checks", "--release-type=minor", "--baseline-rustdoc"])
            .arg(released)
            .arg("--current-rustdoc")
            .arg(current)
            .output()?;
        let said = String::from_utf8_lossy(&[verdict.stdout, verdict.stderr].concat()).into_owned();
        ensure!(verdict.status.success(), "the API of {library}:\n{said}");
    }
    Ok(())
}

/// rustdoc's JSON for each library. Left to itself, cargo-semver-checks would build the
/// dependencies anew for every library of both versions.
fn describe(root: &Path, libraries: &[&str], target: &Path, label: &str) -> Result<Vec<PathBuf>> {
    // Both versions write to the same names, so cargo must not take a file there for its own.
    let _ = std::fs::remove_dir_all(target.join("doc"));
    let flags = "-Z unstable-options --output-format=json --document-private-items \
                 --document-hidden-items --cap-lints=allow";
    workspace::output(
        workspace::cargo(root)
            .args(["doc", "--lib", "--no-deps", "--all-features", "--target-dir"])
            .arg(target)
            .args(libraries.iter().map(|library| format!("--package={library}")))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTDOCFLAGS", flags),
    )?;
    let keep = |library: &&str| {
        let name = format!("{}.json", library.replace('-', "_"));
        let kept = target.join(format!("{label}-{name}"));
        std::fs::rename(target.join("doc").join(name), &kept)?;
        Ok(kept)
    };
    libraries.iter().map(keep).collect()
}
