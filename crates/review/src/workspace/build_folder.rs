//! Keeping Cargo from taking another checkout's build for this one's.
//!
//! Cargo names a workspace's own crates without their folder, and compares only the times of files.
//! In a build folder that checkouts share, it runs whichever was built last.

use std::path::{Path, PathBuf};

use px_agents::{Environment, store};
use px_git::Checkout;

/// Among a checkout's own files.
pub(super) const NAME: &str = "cargo-target";

/// The second still counts where the sandbox takes the first away.
pub(super) const VARIABLES: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// A build folder for `checkout` alone, if the user's settings would have it share one.
pub(super) fn own(checkout: &Checkout, env: &Environment) -> Option<PathBuf> {
    let leads_out = |path: &Path| path.is_absolute() || path.starts_with("..");
    let by_variable =
        VARIABLES.iter().filter_map(|name| env.get(name)).any(|it| leads_out(it.as_ref()));
    let home = env.get("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(Path::new(env.get("HOME")?).join(".cargo")));
    let folders = checkout.path().ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let mut files = folders.flat_map(|folder| ["config.toml", "config"].map(|it| folder.join(it)));
    let sets_one = |file: PathBuf| {
        let text = Some(&file).filter(|file| file.is_file()).and_then(|it| store::read(it).ok()?);
        let config: toml::Table = toml::from_slice(&text.unwrap_or_default()).unwrap_or_default();
        let value = |key| config.get("build")?.get(key)?.as_str();
        // A path may begin with a variable, such as `{cargo-cache-home}`.
        let is_shared = |folder: &str| {
            !file.starts_with(checkout.path())
                || leads_out(folder.as_ref())
                || folder.starts_with('{')
        };
        ["target-dir", "build-dir"].into_iter().filter_map(value).any(is_shared)
    };
    (by_variable || files.any(sets_one)).then(|| checkout.own_file(NAME))
}
