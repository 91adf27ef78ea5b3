//! Installing an agent program into a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Program;
use crate::workspace::{self, output};

/// Vibe pins every dependency, even its certificates, and a pin of those may leave the index.
const VIBE_REQUIREMENTS: &str = "from importlib.metadata import requires
for line in requires('mistral-vibe'): print('certifi' if line.startswith('certifi==') else line)";

/// Gives the program's path. Without a version it takes the newest, afresh each time.
pub(super) fn install(program: Program, version: Option<&str>) -> Result<PathBuf> {
    let name = format!("{}-{}", program.name(), version.unwrap_or("latest"));
    let folder = workspace::target("conformance").join(&name);
    let bin = if program == Program::Vibe { "bin" } else { "node_modules/.bin" };
    let done = folder.join("installed");
    if version.is_none() || !done.exists() {
        println!("installing {name}");
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        let package = program.package().0;
        match program {
            Program::Vibe => from_pypi(
                &folder,
                &format!(
                    "{package}{}",
                    version.map(|version| format!("=={version}")).unwrap_or_default()
                ),
            )?,
            _ => from_npm(&folder, &format!("{package}@{}", version.unwrap_or("latest")))?,
        }
        std::fs::write(done, "")?;
    }
    Ok(folder.join(bin).join(program.name()))
}

fn from_npm(folder: &Path, package: &str) -> Result<()> {
    output(
        Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", package, "--prefix"])
            .arg(folder),
    )
    .map(drop)
}

fn from_pypi(folder: &Path, package: &str) -> Result<()> {
    if output(Command::new("python3.12").args(["-m", "venv"]).arg(folder)).is_err() {
        let mut create = Command::new("micromamba");
        output(
            create
                .args([
                    "create",
                    "--yes",
                    "--channel=conda-forge",
                    "python=3.12",
                    "pip",
                    "--prefix",
                ])
                .arg(folder),
        )?;
    }
    let python = |args: &[&str]| {
        output(Command::new(folder.join("bin/python")).current_dir(folder).args(args))
    };
    python(&["-m", "pip", "install", "--no-deps", package])?;
    std::fs::write(folder.join("requirements.txt"), python(&["-c", VIBE_REQUIREMENTS])?)?;
    python(&["-m", "pip", "install", "--requirement=requirements.txt"]).map(drop)
}
