//! The targets that a pull request's labels ask for.

use px_forge::Pull;
use px_git::Repo;

use super::{Config, select};
use crate::Result;

/// As in `backport 1.3`, `backport/9.1.x` and `backport-to-stable`.
const PATTERN: &str = r"(?i)^backport(?:[ /:-]+to)?[ /:-]+(\S+)$";
/// What may stand before the version in a branch's name.
const PREFIXES: [&str; 5] = ["", "release-", "release/", "v", "stable/"];

/// Each is a branch of this clone, where one fits. A name that fits none fails as that target.
pub(super) fn targets(repo: &Repo, config: &Config, pull: &Pull) -> Result<Vec<String>> {
    let patterns =
        select::compile([&config.label_pattern.clone().unwrap_or_else(|| PATTERN.into())])?;
    let local = repo.branches()?;
    let remote = repo.remote_branches()?;
    let find = |name: String| {
        let mut tracking = remote.iter().map(|(full, _)| full);
        let is_local = local.iter().any(|(branch, _)| branch.as_str() == name);
        let tracking = tracking.find(|full| full.split_once('/').is_some_and(|(_, it)| it == name));
        if is_local { Some(name) } else { tracking.cloned() }
    };
    let target = |label: &String| {
        let named = patterns.first()?.captures(label.trim())?.get(1)?.as_str();
        PREFIXES
            .iter()
            .find_map(|prefix| find(format!("{prefix}{named}")))
            .or_else(|| Some(named.into()))
    };
    Ok(pull.labels.iter().filter_map(target).collect())
}
