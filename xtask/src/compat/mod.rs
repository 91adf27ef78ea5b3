//! Holding this commit against each release: its API, flags, JSON, MCP tools and stored files.
//!
//! A release is built from git's history, and both versions are then asked the same. So nothing is
//! recorded that could be recorded again to make the check pass.

mod api;
mod flags;
mod json;
mod mcp;
mod offer;
mod stored;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::offer::Offer;
use crate::programs::Programs;
use crate::workspace;

/// Each version, with its commit.
const RELEASES: &[(&str, &str)] = &[("0.1.0", "02af0a5")];
const LIBRARIES: &[&str] =
    &["px-os", "px-git", "px-agents", "px-review", "px-core", "px-cli", "xab"];

type Survey = fn(&Programs) -> Result<Offer>;
const SURVEYS: [(&str, Survey); 3] =
    [("flags", flags::offer), ("JSON keys", json::offer), ("MCP tools", mcp::offer)];

pub(crate) fn run() -> Result<()> {
    for (version, commit) in RELEASES {
        // Both are built in one target folder, where only the version tells them apart.
        ensure!(*version != env!("CARGO_PKG_VERSION"), "{version} is released; raise the version");
        let source = check_out(commit)?;
        let released = Programs::build_from(&source, "dev")?.copy_to(&source.join("programs"))?;
        let current = Programs::build("dev")?;
        for (subject, survey) in SURVEYS {
            let promised = survey(&released)?;
            promised
                .ensure_kept_by(&survey(&current)?)
                .with_context(|| format!("the {subject}"))?;
            println!("{version}: {subject}: all {} facts hold", promised.len());
        }
        for scene in stored::SCENES {
            scene.check(&released, &current)?;
            println!("{version}: stored files: {}", scene.name);
        }
        api::check(&source, workspace::root(), LIBRARIES, &workspace::target("compat"))?;
        println!("{version}: the API of {} libraries holds", LIBRARIES.len());
    }
    Ok(())
}

fn check_out(commit: &str) -> Result<PathBuf> {
    let folder = workspace::target("compat").join(commit);
    if !folder.join("Cargo.toml").exists() {
        let git = |dir: &Path| {
            let mut git = Command::new("git");
            git.current_dir(dir);
            git
        };
        let _ = std::fs::remove_dir_all(&folder);
        let clone = ["clone", "--quiet", "--no-checkout", "."];
        workspace::output(git(workspace::root()).args(clone).arg(&folder))?;
        workspace::output(git(&folder).args(["checkout", "--quiet", "--detach", commit]))
            .context("a shallow clone lacks the release; run `git fetch --unshallow`")?;
    }
    Ok(folder)
}
