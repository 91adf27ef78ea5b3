//! Which of a tree's files decide what a set-up command makes.

use std::sync::LazyLock;

use px_agents::digest;
use px_agents::store;
use px_git::{Checkout, Repo, RepoPath, TreeId};
use regex::bytes::Regex;

use super::editable;
use crate::model::{Gate, Result};

/// The files that say which dependencies a project has.
static MANIFEST: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(?x)(^|/)(
        .*[.-]lock(\.json|\.yaml|b)? | npm-shrinkwrap\.json | package\.json | pnpm-workspace\.yaml
        | \.npmrc | \.yarnrc.* | \.pnpmfile\.cjs | patches/.* | .*\.prisma
        | pyproject\.toml | setup\.(py|cfg) | .*requirements.*\.(txt|in) | constraints.*\.txt
        | Pipfile | \.python-version | Cargo\.toml | go\.(mod|sum|work) | Gemfile | composer\.json
        | mix\.exs | \.gitmodules | \.gitignore
    )$";
    Regex::new(names).expect("the pattern is valid")
});

/// What a package manager makes from those alone.
static DEPENDENCIES: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(?x)(^|/)(
        node_modules | \.pnp\.[a-z.]+ | \.yarn(/.*)? | \.husky/_(/.*)? | \.?venv(/.*)? | .*\.egg-info
        | __pycache__ | _version\.py | vendor(/bundle)? | \.bundle | deps
    )$";
    Regex::new(names).expect("the pattern is valid")
});

/// The digest of the manifests in `tree`, and of the scripts that `command` runs.
pub(super) fn manifests(repo: &Repo, tree: TreeId, command: &Gate) -> Result<u64> {
    let scripts = command.scripts(repo, tree)?;
    let mut files = repo.files(tree, &"".into())?;
    files.retain(|(path, _)| MANIFEST.is_match(path.as_bytes()) || scripts.contains(path));
    Ok(digest(files))
}

/// Whether `products` would be the same for any tree with the same manifests.
pub(super) fn are_dependencies(checkout: &Checkout, products: &[RepoPath]) -> bool {
    products.iter().all(|path| DEPENDENCIES.is_match(path.as_bytes()))
        && !has_installed_copy(checkout)
}

/// Whether the project itself was copied into a Python environment, as `pip install .` does.
pub(super) fn has_installed_copy(checkout: &Checkout) -> bool {
    let environments =
        editable::entries(checkout.path()).filter(|it| it.join("pyvenv.cfg").is_file());
    let folders = environments.flat_map(|prefix| editable::site_folders(&prefix));
    folders.flat_map(|folder| editable::entries(&folder)).any(|package| {
        let file = Some(package.join("direct_url.json")).filter(|file| file.is_file());
        let origin: Option<serde_json::Value> = file.and_then(|it| store::read_json(&it).ok()?);
        origin.is_some_and(|it| it["dir_info"].is_object() && it["dir_info"]["editable"] != true)
    })
}
