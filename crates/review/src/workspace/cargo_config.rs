//! What the user's settings for Cargo mean for a step.
//!
//! Cargo names a workspace's own crates without their folder, and compares only the times of files.
//! In a build folder that checkouts share, it runs whichever was built last.

use std::path::{Path, PathBuf};

use px_agents::{Environment, store};
use px_git::Checkout;

/// Among a checkout's own files.
pub(super) const BUILD_FOLDER: &str = "cargo-target";

/// The second still counts where the sandbox takes the first away.
pub(super) const BUILD_VARIABLES: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// A build folder for `checkout` alone, if the user's settings would have it share one.
pub(super) fn own_build_folder(checkout: &Checkout, env: &Environment) -> Option<PathBuf> {
    let leads_out = |path: &Path| path.is_absolute() || path.starts_with("..");
    let by_variable =
        BUILD_VARIABLES.iter().filter_map(|name| env.get(name)).any(|it| leads_out(it.as_ref()));
    let sets_one = |(file, config): (PathBuf, toml::Table)| {
        let value = |key| config.get("build")?.get(key)?.as_str();
        // A path may begin with a variable, such as `{cargo-cache-home}`.
        let is_shared = |folder: &str| {
            !file.starts_with(checkout.path())
                || leads_out(folder.as_ref())
                || folder.starts_with('{')
        };
        ["target-dir", "build-dir"].into_iter().filter_map(value).any(is_shared)
    };
    (by_variable || files(checkout.path(), env).any(sets_one))
        .then(|| checkout.own_file(BUILD_FOLDER))
}

/// The variables that name the program through which Cargo starts tests on this machine.
pub(super) fn runner_variables() -> impl Iterator<Item = String> {
    let machine = std::env::consts::ARCH.to_uppercase();
    let systems = ["UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN"];
    systems.into_iter().map(move |system| format!("CARGO_TARGET_{machine}_{system}_RUNNER"))
}

/// Whether the user has named such a program, for any machine.
pub(super) fn has_runner(root: &Path, env: &Environment) -> bool {
    let names_one = |(_, config): (_, toml::Table)| {
        let targets = config.get("target").and_then(toml::Value::as_table);
        targets.is_some_and(|targets| targets.values().any(|it| it.get("runner").is_some()))
    };
    runner_variables().any(|name| env.get(&name).is_some()) || files(root, env).any(names_one)
}

fn files(root: &Path, env: &Environment) -> impl Iterator<Item = (PathBuf, toml::Table)> {
    let home = env.get("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(Path::new(env.get("HOME")?).join(".cargo")));
    let folders = root.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let files = folders.flat_map(|folder| ["config.toml", "config"].map(|it| folder.join(it)));
    files.filter(|file| file.is_file()).filter_map(|file| {
        let config = toml::from_slice(&store::read(&file).ok()??).ok()?;
        Some((file, config))
    })
}
