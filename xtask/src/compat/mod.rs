//! Holding this commit to what users have from a release: its flags, JSON, MCP tools and stored files.
//!
//! `xtask/releases` has what each release offered and stored. Only the release's own programs, built
//! from git's history, write there.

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

/// Each version with its commit, the latest last.
const RELEASES: [(&str, &str); 2] = [("0.1.0", "02af0a5"), ("0.1.1", "18a026a")];

type Survey = fn(&Programs) -> Result<Offer>;
const SURVEYS: [(&str, Survey); 3] =
    [("flags", flags::offer), ("json", json::offer), ("mcp", mcp::offer)];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// First build each release, and have it write its folder in xtask/releases anew
    #[arg(long)]
    record: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let folder = workspace::root().join("xtask/releases");
    if args.record {
        record(&folder)?;
    }
    check(&folder, &Programs::build("dev")?)
}

/// Like [`run`], with what the releases write now in place of the committed files.
pub(crate) fn ensure_with_real_releases() -> Result<()> {
    let folder = workspace::target("compat/releases");
    record(&folder)?;
    check(&folder, &Programs::build("dev")?)
}

fn check(folder: &Path, current: &Programs) -> Result<()> {
    for (subject, survey) in SURVEYS {
        let promised = Offer::read(&folder.join(format!("{subject}.txt")))?;
        promised.ensure_kept_by(&survey(current)?).context(subject)?;
        println!("{subject}: all {} facts hold", promised.len());
    }
    for (version, _) in RELEASES {
        for scene in stored::SCENES {
            scene.finish(&folder.join(version), current).context(version)?;
            println!("{version}: stored files: {}", scene.name);
        }
    }
    Ok(())
}

fn record(folder: &Path) -> Result<()> {
    let mut latest = None;
    for (version, commit) in RELEASES {
        // All are built in one target folder, where only the version tells them apart.
        ensure!(version != env!("CARGO_PKG_VERSION"), "{version} is released; raise the version");
        let source = check_out(commit)?;
        let released = Programs::build_from(&source, "dev")?.copy_to(&source.join("programs"))?;
        for scene in stored::SCENES {
            scene.store(&folder.join(version), &released).context(version)?;
        }
        latest = Some(released);
    }
    let latest = latest.context("there is no release")?;
    for (subject, survey) in SURVEYS {
        survey(&latest)?.write(&folder.join(format!("{subject}.txt")))?;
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
