//! Starting a new home's caches from the user's. Only what the checkout's lock files name is copied,
//! so a step sees nothing of the user's other projects, and cannot change what the user runs.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::places::{self, Place};
use crate::Environment;

/// The folders of a home that tools fill again by themselves. A step never shares the user's.
pub(super) const DOWNLOADS: &[&str] = &[
    ".bun/install/cache",
    ".cache/go-build",
    ".cache/node",
    ".cache/node-gyp",
    ".cache/pip",
    ".cache/pnpm",
    ".cache/pypoetry",
    ".cache/uv",
    ".cache/yarn",
    ".cargo",
    ".config/go",
    ".local/share/pnpm/store",
    ".local/state/pnpm",
    ".npm",
    "go/pkg",
];

/// More folders that ordinary builds write to.
pub(super) const BUILD_FOLDERS: &[&str] = &[".cache", ".gradle", ".m2/repository", ".yarn"];

/// Variables that would lead a tool past the step's own caches.
pub(super) const VARIABLES: &[&str] = &[
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "npm_config_cache",
];

/// Gives the paths in a cache that belong to a lock file's text.
type Wanted = fn(&str, &Path) -> Vec<PathBuf>;

/// A lock file, a variable that moves its cache, and that cache's usual place.
const KINDS: [(&str, &str, &str, Wanted); 5] = [
    ("Cargo.lock", "", "CARGO_HOME/registry", crates),
    ("go.sum", "GOMODCACHE", "GOPATH/pkg/mod", go_modules),
    ("package-lock.json", "npm_config_cache", "HOME/.npm", npm_packages),
    ("pnpm-lock.yaml", "", "XDG_DATA_HOME/pnpm/store", pnpm_packages),
    ("uv.lock", "UV_CACHE_DIR", "XDG_CACHE_HOME/uv", uv_wheels),
];

/// Fills the new `home` for the checkout `dir`. What cannot be copied is downloaded.
pub(super) fn fill(home: &Path, dir: &Path, users_checkout: Option<&Path>, users: &Environment) {
    // With these, set-up has been copied from another checkout.
    let is_installed = |lock: &str| {
        (lock.contains("-lock.") && dir.join("node_modules").exists())
            || (lock == "uv.lock" && dir.join(".venv").exists())
    };
    for (lock, variable, usual, wanted) in KINDS.into_iter().filter(|it| !is_installed(it.0)) {
        let read = |checkout: &Path| places::text(&checkout.join(lock));
        let Some(text) = read(dir).or_else(|| read(users_checkout?)) else { continue };
        let Some(Place { path, in_home: Some(own) }) = Place::of(usual, users) else { continue };
        let cache = users.get(variable).map_or(path, PathBuf::from);
        for path in wanted(&text, &cache) {
            copy(&cache, &home.join(&own), &path);
        }
    }
}

/// The lock file may be an agent's, so `path` may lead anywhere.
fn copy(cache: &Path, own: &Path, path: &Path) {
    let from = cache.join(path);
    let to = own.join(path);
    let is_inside = path.components().all(|it| matches!(it, std::path::Component::Normal(_)));
    let Some(found) = from.symlink_metadata().ok().filter(|_| is_inside) else { return };
    if found.is_dir() {
        let _ = std::fs::create_dir_all(&to);
        return names(&from).for_each(|name| copy(cache, own, &path.join(name)));
    }
    let _ = std::fs::create_dir_all(to.parent().unwrap_or(own));
    if found.is_file() {
        let _ = std::fs::copy(from, to);
    } else if let Some((real, root)) = from.canonicalize().ok().zip(cache.canonicalize().ok())
        && let Ok(target) = real.strip_prefix(root)
        && px_os::symlink(&own.join(target), &to).is_ok()
    {
        copy(cache, own, target);
    }
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// The names and versions in Cargo's or uv's lock file.
fn packages(lock: &str) -> impl Iterator<Item = (&str, &str)> {
    fn value<'a>(package: &'a str, key: &str) -> Option<&'a str> {
        let line = package.lines().find_map(|line| line.strip_prefix(key))?;
        line.split('"').nth(1).filter(|text| text.is_ascii() && !text.is_empty())
    }
    lock.split("[[package]]").filter_map(|it| value(it, "name =").zip(value(it, "version =")))
}

fn crates(lock: &str, cache: &Path) -> Vec<PathBuf> {
    let mut wanted = Vec::new();
    for registry in names(&cache.join("cache")) {
        wanted.push(format!("index/{registry}/config.json"));
        for (name, version) in packages(lock) {
            let lower = name.to_lowercase();
            let folder = match lower.len() {
                length @ (1 | 2) => length.to_string(),
                3 => format!("3/{}", &lower[..1]),
                _ => format!("{}/{}", &lower[..2], &lower[2..4]),
            };
            if !name.contains('/') {
                wanted.push(format!("index/{registry}/.cache/{folder}/{lower}"));
                wanted.push(format!("cache/{registry}/{name}-{version}.crate"));
            }
        }
    }
    wanted.into_iter().map(Into::into).collect()
}

fn go_modules(sums: &str, _: &Path) -> Vec<PathBuf> {
    let mut wanted = Vec::new();
    for line in sums.lines() {
        // Go writes a capital as `!` and the small letter.
        let line: String = line
            .chars()
            .flat_map(|it| [it.is_ascii_uppercase().then_some('!'), Some(it.to_ascii_lowercase())])
            .flatten()
            .collect();
        let [module, version, ..] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let (version, endings): (_, &[_]) = match version.strip_suffix("/go.mod") {
            Some(version) => (version, &["mod"]),
            None => (version, &["info", "zip", "ziphash"]),
        };
        let file = |ending| format!("cache/download/{module}/@v/{version}.{ending}").into();
        wanted.extend(endings.iter().map(file));
    }
    wanted
}

/// The SHA-512 sums in `text`, in hexadecimal.
fn sums(text: &str) -> impl Iterator<Item = String> {
    const LENGTH: usize = 88;
    let decoded =
        text.split("sha512-").filter_map(|it| BASE64_STANDARD.decode(it.get(..LENGTH)?).ok());
    decoded.map(|bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn npm_packages(lock: &str, _: &Path) -> Vec<PathBuf> {
    let file = |sum: String| {
        format!("_cacache/content-v2/sha512/{}/{}/{}", &sum[..2], &sum[2..4], &sum[4..]).into()
    };
    sums(lock).map(file).collect()
}

/// The store of pnpm 10 has an index file for each package, which names its files.
fn pnpm_packages(lock: &str, store: &Path) -> Vec<PathBuf> {
    let mut wanted = Vec::new();
    for sum in sums(lock) {
        let folder = Path::new("v10/index").join(&sum[..2]);
        for name in names(&store.join(&folder)).filter(|name| name.starts_with(&sum[2..64])) {
            let index = crate::store::read_json::<Value>(&store.join(&folder).join(&name));
            let index = index.ok().flatten().unwrap_or_default();
            for file in index["files"].as_object().into_iter().flat_map(|files| files.values()) {
                let runs = file["mode"].as_u64().is_some_and(|mode| mode & 0o111 != 0);
                let ending = if runs { "-exec" } else { "" };
                let path =
                    |sum: String| format!("v10/files/{}/{}{ending}", &sum[..2], &sum[2..]).into();
                wanted.extend(sums(file["integrity"].as_str().unwrap_or_default()).map(path));
            }
            wanted.push(folder.join(name));
        }
    }
    wanted
}

/// Each wheel has a record, and a link to its unpacked files.
fn uv_wheels(lock: &str, cache: &Path) -> Vec<PathBuf> {
    let mut indexes = Vec::new();
    for wheels in names(cache).filter(|name| name.starts_with("wheels-v")).map(PathBuf::from) {
        let mirrors = wheels.join("index");
        indexes.extend(names(&cache.join(&mirrors)).map(|name| mirrors.join(name)));
        indexes.push(wheels.join("pypi"));
    }
    let mut wanted = Vec::new();
    for (name, version) in packages(lock) {
        for folder in indexes.iter().map(|index| index.join(name)) {
            let of_version =
                names(&cache.join(&folder)).filter(|it| it.starts_with(&format!("{version}-")));
            wanted.extend(of_version.map(|file| folder.join(file)));
        }
    }
    wanted
}
