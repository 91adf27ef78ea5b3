//! Whether a commit can be published. Nothing here publishes or tags.

mod audit;
mod licences;
mod macos;
mod packages;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::workspace::{self, output};
use crate::{compat, generated};

type Check = fn(&Release) -> Result<()>;

/// The quick ones come first.
const CHECKS: [(&str, Check); 8] = [
    ("the tree is clean", Release::ensure_clean),
    ("the crates, the changelog and the tag have one version", Release::ensure_one_version),
    ("each crate lists what it includes", Release::ensure_allowlists),
    ("the generated files are current", |release| {
        generated::ensure_current(&release.root, &release.generated)
    }),
    ("every dependency's licence is accepted", licences::ensure_accepted),
    ("the packages hold no secrets, local files or fixtures", audit::ensure_nothing_private),
    ("the docs build without warnings", Release::ensure_documented),
    (
        "the packages install outside the checkout, and their programs run",
        packages::ensure_installable,
    ),
];

pub(crate) fn run() -> Result<()> {
    let release =
        Release::of(workspace::root(), workspace::target("release-check"), generated::files())?;
    let macos: (_, Check) = ("the crates type-check for macOS", macos::ensure_type_checked);
    let compat: (_, Check) =
        ("what the releases' programs store opens", |_| compat::ensure_with_real_releases());
    for (what, check) in CHECKS.into_iter().chain([macos, compat]) {
        check(&release).with_context(|| format!("it is not so that {what}"))?;
        println!("ok: {what}");
    }
    let version = release.version();
    println!("\nTo release {version}, run these yourself:\n\n  cargo publish --workspace --locked");
    println!(
        "  git tag --annotate v{version} --message 'px {version}'\n  git push origin v{version}"
    );
    Ok(())
}

struct Release {
    root: PathBuf,
    /// Cargo's target folder for the checks.
    target: PathBuf,
    generated: Vec<generated::File>,
    /// Those that are published. There is at least one.
    crates: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    manifest_path: PathBuf,
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Release {
    fn of(root: &Path, target: PathBuf, generated: Vec<generated::File>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            packages: Vec<Crate>,
        }
        let listed =
            output(workspace::cargo(root).args(["metadata", "--no-deps", "--format-version=1"]))?;
        let Metadata { packages: mut crates } = serde_json::from_str(&listed)?;
        crates.retain(|member| {
            member.publish.as_ref().is_none_or(|registries| !registries.is_empty())
        });
        ensure!(!crates.is_empty(), "no crate is published");
        Ok(Self { root: root.to_owned(), target, generated, crates })
    }

    fn version(&self) -> &str {
        &self.crates[0].version
    }

    /// A cargo command on the published crates.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = workspace::cargo(&self.root);
        cargo.args([subcommand, "--locked"]).env("CARGO_TARGET_DIR", &self.target);
        cargo.args(self.crates.iter().map(|member| format!("--package={}", member.name)));
        cargo
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        output(Command::new("git").current_dir(&self.root).args(args))
    }

    fn ensure_clean(&self) -> Result<()> {
        let changes = self.git(&["status", "--porcelain", "--untracked-files=normal"])?;
        ensure!(changes.is_empty(), "these are not committed:\n{changes}");
        Ok(())
    }

    fn ensure_one_version(&self) -> Result<()> {
        let version = self.version();
        let first = &self.crates[0].name;
        for Crate { name, version: other, .. } in &self.crates {
            ensure!(other == version, "{name} is at {other}, and {first} at {version}");
        }
        let changelog =
            std::fs::read_to_string(self.root.join("CHANGELOG.md")).context("CHANGELOG.md")?;
        let newest =
            changelog.lines().find_map(|line| line.strip_prefix("## ")?.split_whitespace().next());
        ensure!(newest == Some(version), "CHANGELOG.md does not start with `## {version}`");

        let tag = format!("v{version}");
        let here = self.git(&["tag", "--points-at=HEAD", "--list", "v[0-9]*"])?;
        ensure!(
            here.lines().all(|name| name == tag),
            "this commit is tagged {here}, and not only {tag}"
        );
        ensure!(
            self.git(&["tag", "--list", &tag])? == here,
            "{tag} names another commit; raise the version"
        );
        Ok(())
    }

    fn ensure_allowlists(&self) -> Result<()> {
        for Crate { name, manifest_path, .. } in &self.crates {
            let manifest: toml::Table = std::fs::read_to_string(manifest_path)?.parse()?;
            let include =
                manifest.get("package").and_then(|package| package.get("include")?.as_array());
            let names_something = |pattern: &toml::Value| {
                pattern.as_str().is_some_and(|text| text.contains(char::is_alphanumeric))
            };
            let is_a_list =
                include.is_some_and(|list| !list.is_empty() && list.iter().all(names_something));
            ensure!(is_a_list, "{name} needs an `include` that names its files");
        }
        Ok(())
    }

    fn ensure_documented(&self) -> Result<()> {
        let mut doc = self.cargo("doc");
        output(
            doc.args(["--no-deps", "--lib", "--all-features"]).env("RUSTDOCFLAGS", "-D warnings"),
        )
        .map(drop)
    }
}
