//! Finding a scenario's test, and tagging that test where the match is certain.

use px_agents::store;
use px_git::{Checkout, RepoPath};
use serde::Serialize;

use super::layout::{Layout, tests_in};
use super::settings::Settings;
use crate::Result;
use crate::shared::UserRepo;

const FILLER: &[&str] = &["a", "an", "the", "test", "should", "it"];

/// Whether a scenario has a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Coverage {
    /// A test has its tag, or exactly its name.
    Covered,
    /// Some tests have a similar name, or several have the same.
    Ambiguous,
    /// None comes near.
    Uncovered,
}

/// The tests of a checkout.
pub(super) struct Tests {
    files: Vec<TestFile>,
    tests: Vec<Test>,
}

struct TestFile {
    path: RepoPath,
    text: String,
}

struct Test {
    file: usize,
    line: usize,
    name: String,
    words: Vec<String>,
    /// Those of the scenarios that have exactly its name.
    missing_tags: Vec<String>,
}

impl Tests {
    pub(super) fn of(user_repo: &UserRepo) -> Result<Self> {
        let layout = Layout::new(&Settings::load(user_repo)?, Vec::new())?;
        let mut all = Self { files: Vec::new(), tests: Vec::new() };
        for (path, entry) in user_repo.repo.files(user_repo.checkout.snapshot()?, &"".into())? {
            let has_ending =
                |wanted: &str| path.as_path().extension().is_some_and(|it| it == wanted);
            if (layout.is_test(&path) && !has_ending("feature")) || has_ending("rs") {
                let text = store::decode(&user_repo.repo.bounded_content(entry)?).into_owned();
                let file = all.files.len();
                let before = all.tests.len();
                all.tests.extend(tests_in(&text).map(|(name, line)| Test {
                    file,
                    line,
                    name: name.to_owned(),
                    words: words(name),
                    missing_tags: Vec::new(),
                }));
                all.files.extend((all.tests.len() > before).then_some(TestFile { path, text }));
            }
        }
        Ok(all)
    }

    /// The test of the scenario with this `tag` and `name`, or the ones that might be.
    pub(super) fn link(&mut self, tag: &str, name: &str) -> (Coverage, Vec<String>) {
        let has_tag = |file: &&TestFile| {
            let mut words = file.text.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c)));
            file.text.contains(tag) && words.any(|word| word == tag)
        };
        let by_tag: Vec<_> =
            self.files.iter().filter(has_tag).map(|it| it.path.to_string()).collect();
        if !by_tag.is_empty() {
            return (Coverage::Covered, by_tag);
        }

        let wanted = words(name);
        // One word is too common a name to go by.
        let mut found = self.matching(|words| words == wanted && wanted.len() > 1);
        let mut coverage = Coverage::Ambiguous;
        if let [only] = found[..] {
            coverage = Coverage::Covered;
            self.tests[only].missing_tags.push(tag.to_owned());
        } else if found.is_empty() {
            found = self.matching(|words| {
                let shared = wanted.iter().filter(|word| words.contains(word)).count();
                3 * shared >= 2 * wanted.len().max(words.len()).max(1)
            });
        }
        let tests = found.iter().map(|index| &self.tests[*index]);
        let names = tests.map(|test| format!("{}::{}", self.files[test.file].path, test.name));
        (if found.is_empty() { Coverage::Uncovered } else { coverage }, names.collect())
    }

    /// The indexes of the tests that match, at the lowest level that has any.
    fn matching(&self, is_match: impl Fn(&[String]) -> bool) -> Vec<usize> {
        let level = |index: &usize| level(&self.files[self.tests[*index].file].path);
        let mut found: Vec<_> =
            (0..self.tests.len()).filter(|index| is_match(&self.tests[*index].words)).collect();
        let lowest = found.iter().map(level).min();
        found.retain(|index| Some(level(index)) == lowest);
        found
    }

    pub(super) fn missing_tags(&self) -> Vec<String> {
        self.tests.iter().flat_map(|test| test.missing_tags.clone()).collect()
    }

    /// Puts each in a comment above its test. A file that is not UTF-8 stays as it is.
    pub(super) fn add_missing_tags(&self, checkout: &Checkout) -> Result<()> {
        // From the end, so that the lines above keep their numbers.
        for test in self.tests.iter().rev().filter(|test| !test.missing_tags.is_empty()) {
            let path = &self.files[test.file].path;
            checkout.ensure_no_links(path)?;
            let file = checkout.path().join(path.as_path());
            let Some(bytes) = store::read(&file)?.filter(|it| str::from_utf8(it).is_ok()) else {
                continue;
            };
            let body = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let mut lines: Vec<_> =
                body.split_inclusive(|it| *it == b'\n').map(Vec::from).collect();
            let uses_hash = file.extension().is_some_and(|end| end == "py" || end == "rb");
            let sign = if uses_hash { "#" } else { "//" };
            let comment = format!("{sign} @{}", test.missing_tags.join(" @"));
            if let Some(line) = lines.get_mut(test.line) {
                *line = with_line_above(line, &comment, &bytes);
            }
            store::write(&file, &[&bytes[..bytes.len() - body.len()], &lines.concat()].concat())?;
        }
        Ok(())
    }
}

/// `line` with `text` on a line above it, in its indentation and the file's line ending.
pub(super) fn with_line_above(line: &[u8], text: &str, file: &[u8]) -> Vec<u8> {
    let indent = &line[..line.len() - line.trim_ascii_start().len()];
    let ending: &[u8] = if file.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" };
    [indent, text.as_bytes(), ending, line].concat()
}

/// The words of a sentence or an identifier, in their order.
fn words(name: &str) -> Vec<String> {
    let spaced = heck::AsSnakeCase(name.replace(['\'', '’'], "")).to_string();
    let words = spaced.split('_').filter(|word| !word.is_empty() && !FILLER.contains(word));
    words.map(str::to_owned).collect()
}

/// 0 for a unit test, 1 for an integration test and 2 for one from end to end.
fn level(path: &RepoPath) -> usize {
    let is_in = |folder: &str| path.as_path().components().any(|part| part.as_os_str() == folder);
    if is_in("e2e") { 2 } else { is_in("integration").into() }
}
