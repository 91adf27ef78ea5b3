//! Which parts of a project are its tests, its test runner's settings, and its production code.

use std::sync::LazyLock;

use px_agents::store;
use px_git::RepoPath;
use px_review::PathSet;
use regex::Regex;
use serde_json::Value;

use super::inline::{self, Parts};
use super::settings::Settings;
use crate::Result;
use crate::shared::settings::POLICY_FILES;

const TESTS: &[&str] = &[
    "**/{test,tests,__tests__,__mocks__,__snapshots__,spec,e2e,fixtures,__fixtures__,testdata,snapshots}/**",
    "**/tests.{rs,py}",
    "*_{test,tests}.rs",
    "**/test_*.{py,sh}",
    "*_test.{py,go,sh}",
    "**/conftest.py",
    "*.{test,spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}",
    "*{Test,Tests}.{java,kt}",
    "*.feature",
    "*.snap",
];

const RUNNER: &[&str] = &[
    "**/{pytest,.pytest}.{ini,toml}",
    "**/{tox.ini,setup.cfg,noxfile.py,sitecustomize.py,usercustomize.py}",
    "*.pth",
    // With `python -m`, these would stand in for the runner itself.
    "{pytest,_pytest,unittest}{,.py}",
    "**/{jest,vitest,vite,karma,playwright,babel}.{config,setup,workspace}.*",
    "**/{.mocharc*,.babelrc,.npmrc}",
    "**/.cargo/config{,.toml}",
    "**/.config/nextest.toml",
    "**/rust-toolchain{,.toml}",
    "**/{pom.xml,build.gradle,build.gradle.kts,settings.gradle,settings.gradle.kts}",
    ".mvn",
    "go.work",
    ".pi",
];

/// They follow from the manifests, so every phase may change them.
const LOCKS: &[&str] = &["*.lock", "**/{package-lock.json,pnpm-lock.yaml,go.sum}"];

/// For each manifest, the keys that belong to the tests, and those that steer the runner.
const MANIFESTS: &[(&str, &[&str], &[&str])] = &[
    (
        "Cargo.toml",
        &["/dev-dependencies"],
        &[
            "/test",
            "/profile",
            "/package/autotests",
            "/package/autolib",
            "/workspace/members",
            "/workspace/default-members",
            "/workspace/exclude",
            "/lib/test",
            "/lib/doctest",
            "/lib/harness",
            "/lib/path",
            "/patch",
        ],
    ),
    (
        "pyproject.toml",
        &["/dependency-groups"],
        &["/tool/pytest", "/tool/tox", "/tool/coverage", "/project/entry-points/pytest11"],
    ),
    (
        "package.json",
        &["/devDependencies"],
        &["/scripts", "/jest", "/mocha", "/ava", "/vitest", "/workspaces"],
    ),
];

static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"#\[(?:\w+::)*(?:test|rstest)\b[^\n]*?\]\s*(?:#\[[^\n]*\]\s*)*(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
        r"^\s*(?:async\s+)?def\s+(test\w*)",
        r"^func\s+((?:Test|Fuzz|Example)\w*)\(",
        r#"^\s*(?:it|test)\s*\(\s*(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)"#,
        r"@(?:Test|ParameterizedTest)\b[^{;]*?(?:void|fun)\s+(\w+)",
    ];
    Regex::new(&format!("(?m){}", forms.join("|"))).expect("the pattern is valid")
});

/// The names of the tests that `text` defines.
pub(super) fn test_names(text: &str) -> Vec<&str> {
    tests_in(text).map(|(name, _)| name).collect()
}

/// Each test's name, and the index of the line on which its definition starts.
pub(super) fn tests_in(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut counted = 0;
    let mut line = 0;
    TEST_NAME.captures_iter(text).filter_map(move |found| {
        let whole = found.get(0)?;
        let start = whole.end() - whole.as_str().trim_start().len();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        Some((found.iter().skip(1).flatten().next()?.as_str(), line))
    })
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    policy: PathSet,
    own_tests: PathSet,
    runner: PathSet,
    tests: PathSet,
    locks: PathSet,
}

impl Layout {
    /// `scripts` are the files that the test commands run.
    pub(super) fn new(settings: &Settings, scripts: Vec<String>) -> Result<Self> {
        let runner = RUNNER.iter().map(|glob| (*glob).to_owned()).chain(scripts);
        Ok(Self {
            policy: PathSet::new(
                POLICY_FILES
                    .iter()
                    .copied()
                    .chain(settings.runner_globs.iter().map(String::as_str)),
            )?,
            own_tests: PathSet::new(&settings.test_globs)?,
            runner: PathSet::new(runner)?,
            tests: PathSet::new(TESTS)?,
            locks: PathSet::new(LOCKS)?,
        })
    }

    /// The user's own globs come before the usual paths.
    fn is_runner(&self, path: &RepoPath) -> bool {
        self.policy.contains(path) || (self.runner.contains(path) && !self.own_tests.contains(path))
    }

    pub(super) fn is_test(&self, path: &RepoPath) -> bool {
        !self.is_runner(path) && (self.own_tests.contains(path) || self.tests.contains(path))
    }

    /// The error says why a file that holds several kinds cannot be taken apart.
    pub(super) fn parts(&self, path: &RepoPath, content: Option<&[u8]>) -> Result<Parts, String> {
        let Some(content) = content else { return Ok(Parts::default()) };
        // An empty file differs from an absent one.
        let whole = [b"file ", content].concat();
        let manifest = MANIFESTS.iter().find(|(name, ..)| path.as_path().ends_with(name));
        Ok(match manifest {
            _ if self.is_runner(path) => Parts { runner: whole, ..Parts::default() },
            _ if self.is_test(path) => Parts { tests: whole, ..Parts::default() },
            _ if self.locks.contains(path) => Parts::default(),
            Some((name, tests, runner)) => {
                let text = store::decode(content);
                let mut file: Value = match name.ends_with(".toml") {
                    true => toml::from_str(&text).map_err(|error| error.message().to_owned())?,
                    false => serde_json::from_str(&text).map_err(|error| error.to_string())?,
                };
                let tests = take(&mut file, tests);
                let runner = take(&mut file, runner);
                Parts { production: file.to_string().into(), tests, runner }
            }
            None if path.as_path().extension().is_some_and(|end| end == "rs") => {
                inline::split(&store::decode(content)).map_err(|error| error.to_string())?
            }
            None => Parts { production: whole, ..Parts::default() },
        })
    }
}

/// Removes the values at `pointers` from `file`, and gives them.
fn take(file: &mut Value, pointers: &[&str]) -> Vec<u8> {
    let mut take = |pointer: &&str| {
        let (parent, key) = pointer.rsplit_once('/')?;
        Some(format!("{pointer}={}", file.pointer_mut(parent)?.as_object_mut()?.shift_remove(key)?))
    };
    pointers.iter().filter_map(&mut take).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_test_paths_are_known_and_lookalikes_are_not() {
        let layout = Layout::new(&Settings::default(), vec!["tests/run.sh".into()]).unwrap();
        let tests = [
            "tests/a.rs",
            "src/a/tests.rs",
            "test_a.py",
            "a/b_test.go",
            "src/a.spec.ts",
            "src/test/java/A.java",
            "a/testdata/x",
        ];
        assert!(tests.iter().all(|path| layout.is_test(&(*path).into())));
        let others = [
            "src/contest.rs",
            "latest/a.py",
            "src/Contest.java",
            "tests/run.sh",
            "tests/pytest.ini",
        ];
        assert!(others.iter().all(|path| !layout.is_test(&(*path).into())));
    }

    #[test]
    fn tests_are_named_in_each_language() {
        let text = "#[tokio::test]\n#[ignore]\nasync fn a() {}\n  def test_b():\nfunc TestC(t) {\n it('d e', f)\n@Test\n public void f() {";
        assert_eq!(test_names(text), ["a", "test_b", "TestC", "d e", "f"]);
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::test_names;

    proptest! {
        #[test]
        fn a_test_is_found_among_any_lines(noise in r"(def |it\(|#\[test\]|fn |\n|(?s:.)){0,20}", name in "test_[a-z]{1,8}") {
            let text = format!("def {name}():\n{noise}");
            prop_assert!(test_names(&text).iter().any(|found| name.ends_with(found)));
        }
    }
}
