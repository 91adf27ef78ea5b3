//! Files that say both what the code needs and how it is tested.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

/// The keys of `package.json` that the code needs. Any other may be a runner's.
const PACKAGE_KEYS: &str = "author bin browser bugs contributors dependencies description \
    devDependencies engines exports files funding homepage imports keywords license main module \
    name optionalDependencies overrides packageManager peerDependencies peerDependenciesMeta pnpm \
    private publishConfig repository resolutions sideEffects type types typings version workspaces";

/// The tools in `pyproject.toml` that build and install the code. Any other may test it.
const PYTHON_BUILDERS: [&str; 10] = [
    "cibuildwheel",
    "flit",
    "hatch",
    "maturin",
    "pdm",
    "poetry",
    "scikit-build",
    "setuptools",
    "setuptools_scm",
    "uv",
];

pub(super) const NAMES: [&str; 3] = ["package.json", "pyproject.toml", "Cargo.toml"];

/// The manifest `code`, with what `tests` says of testing. `name` is one of [`NAMES`].
pub(super) fn combine(name: &str, code: &str, tests: &str) -> Option<String> {
    if name == "package.json" {
        return package(code, tests);
    }
    let mut own: DocumentMut = code.parse().ok()?;
    let other: DocumentMut = tests.parse().ok()?;
    let keys = |table: &str| {
        let tables = [&own, &other].map(|it| it.get(table).and_then(Item::as_table_like));
        let keys = tables.into_iter().flatten().flat_map(TableLike::iter);
        keys.map(|(key, _)| key.to_owned()).collect::<Vec<_>>()
    };
    let mut paths: Vec<String> = Vec::new();
    if name == "Cargo.toml" {
        let of_tests =
            "test profile.test profile.dev lib.test lib.doctest lib.harness package.autotests";
        paths.extend(of_tests.split(' ').map(str::to_owned));
        // The other tests may need what these no longer do.
        let is_gone =
            |key: &String| own.get("dev-dependencies").and_then(|it| it.get(key)).is_none();
        paths.extend(
            keys("dev-dependencies")
                .into_iter()
                .filter(is_gone)
                .map(|key| format!("dev-dependencies.{key}")),
        );
    } else {
        let tools = keys("tool").into_iter().filter(|tool| !PYTHON_BUILDERS.contains(&&**tool));
        paths.extend(tools.map(|tool| format!("tool.{tool}")));
        paths.extend(
            ["project.entry-points.pytest11", "tool.hatch.envs", "tool.pdm.scripts"]
                .map(str::to_owned),
        );
    }
    for path in paths {
        take(own.as_item_mut(), other.as_item(), &path.split('.').collect::<Vec<_>>());
    }
    Some(own.to_string())
}

/// Makes what `own` has at `path` that which `other` has there.
fn take(own: &mut Item, other: &Item, path: &[&str]) -> Option<()> {
    let text_at = |item: &Item| {
        let item = path.iter().try_fold(item, |item, key| item.get(key))?;
        Some(item.clone().into_value().ok()?.to_string().split_whitespace().collect::<String>())
    };
    if text_at(own) == text_at(other) {
        return None;
    }
    let (last, parents) = path.split_last()?;
    let table = parents.iter().try_fold(own, |item, key| {
        Some(item.as_table_like_mut()?.entry(key).or_insert(toml_edit::table()))
    })?;
    let table = table.as_table_like_mut()?;
    match path.iter().try_fold(other, |item, key| item.get(key)) {
        Some(wanted) => drop(table.insert(last, wanted.clone())),
        None => drop(table.remove(last)),
    }
    Some(())
}

fn package(code: &str, tests: &str) -> Option<String> {
    let [own, other] =
        [code, tests].map(|text| serde_json::from_str::<serde_json::Map<String, Value>>(text).ok());
    let own = own?;
    let other = other?;
    let is_code_s = |key: &str| PACKAGE_KEYS.split_whitespace().any(|it| it == key);
    let mut combined = own.clone();
    combined.retain(|key, _| is_code_s(key) || other.contains_key(key));
    combined.extend(other.into_iter().filter(|(key, _)| !is_code_s(key)));
    match combined == own {
        true => Some(code.to_owned()),
        false => Some(serde_json::to_string_pretty(&combined).ok()? + "\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_are_the_code_s_and_settings_are_the_tests() {
        let python =
            |needs: &str, more: &str| format!("[project]\ndependencies = [{needs}]\n{more}");
        let strict = "[tool.pytest.ini_options]\naddopts = '-x'\n";
        let combined = |code: &str, tests: &str| combine("pyproject.toml", code, tests).unwrap();
        let lax = python("'new'", "[tool.pytest.ini_options]\naddopts = '-k no'\n");
        assert_eq!(combined(&lax, &python("", strict)), python("'new'", strict));
        assert_eq!(combined(&lax, &python("", "")), python("'new'", ""));
        assert_eq!(
            combined(&python("'new'", strict), &python("", strict)),
            python("'new'", strict)
        );

        let cargo = combine("Cargo.toml", "[lib]\ntest = false\n", "[dev-dependencies]\na = '1'\n")
            .unwrap();
        assert!(!cargo.contains("test") && cargo.contains("a = '1'"), "{cargo}");

        let code = r#"{"version": "2", "scripts": {"test": "true"}, "jest": {}}"#;
        let node =
            combine("package.json", code, r#"{"version": "1", "scripts": {"test": "jest"}}"#)
                .unwrap();
        assert_eq!(
            node.split_whitespace().collect::<String>(),
            r#"{"version":"2","scripts":{"test":"jest"}}"#
        );
    }
}
