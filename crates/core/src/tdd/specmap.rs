//! Which Gherkin scenarios have a test. Each gets a tag that stays when it is reworded.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use px_agents::store::{self, FileError};
use px_git::RepoPath;
use serde::Serialize;

use super::layout::{Layout, test_names};
use super::settings::Settings;
use crate::shared::UserRepo;
use crate::shared::model::Slug;
use crate::{Context, Result};

const FILLER: &[&str] = &["a", "an", "the", "test", "should", "it"];

/// The scenarios of a project.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpecMap {
    /// Every scenario.
    pub scenarios: Vec<Scenario>,
    /// The tags that were missing.
    pub missing_tags: Vec<String>,
}

/// One scenario.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scenario {
    /// Its stable tag, without the `@`.
    pub tag: String,
    /// Its name.
    pub name: String,
    /// Its file.
    pub file: RepoPath,
    /// Its steps.
    pub steps: Vec<String>,
    /// Whether a test covers it.
    pub coverage: Coverage,
    /// That test, or the ones that might.
    pub tests: Vec<String>,
}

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

struct TestFile {
    path: RepoPath,
    text: String,
    /// Each test's name, and its words.
    tests: Vec<(String, Vec<String>)>,
}

/// Maps the features under `path`, or under `features`. With `write`, missing tags are added, each on
/// a line of its own; no file is written unless all can be read.
pub fn specmap(context: &Context, path: Option<&Path>, write: bool) -> Result<SpecMap> {
    let user_repo = UserRepo::open(context)?;
    let root = path
        .map_or_else(|| user_repo.checkout.path().join("features"), |path| context.cwd.join(path));
    let mut features = Vec::new();
    for path in feature_files(&root.canonicalize().map_err(FileError::io(&root))?)? {
        let bytes = store::read(&path)?.unwrap_or_default();
        let text = std::str::from_utf8(&bytes)
            .map_err(|_| FileError::invalid(&path, "a feature must be UTF-8"))?;
        let tidy: String = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(|line| format!("{}\n", line.trim_end()))
            .collect();
        let feature = gherkin::Feature::parse(tidy, gherkin::GherkinEnv::default());
        features.push((feature.map_err(|error| FileError::invalid(&path, error))?, bytes, path));
    }
    let all = features.iter().flat_map(|(feature, ..)| items(feature));
    let mut taken: HashSet<String> = all.flat_map(|item| item.tags).cloned().collect();

    let tests = test_files(&user_repo)?;
    let mut map = SpecMap::default();
    for (feature, bytes, path) in &features {
        let mut lines: Vec<Vec<u8>> =
            bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
        for item in items(feature) {
            let prefix = if item.scenario.is_some() { "scenario-" } else { "rule-" };
            let tag = item.tags.iter().find(|tag| tag.starts_with(prefix)).cloned().unwrap_or_else(
                || {
                    let words = Slug::from_words(item.name);
                    let tag = words
                        .variants()
                        .map(|slug| format!("{prefix}{slug}"))
                        .find(|tag| !taken.contains(tag))
                        .unwrap_or_default();
                    lines
                        .get_mut(item.line.saturating_sub(1))
                        .into_iter()
                        .for_each(|line| *line = tagged(line, &tag, bytes));
                    taken.insert(tag.clone());
                    map.missing_tags.push(tag.clone());
                    tag
                },
            );
            let Some(scenario) = item.scenario else { continue };
            let (coverage, tests) = link(&tag, item.name, &tests);
            let steps = scenario
                .steps
                .iter()
                .map(|step| format!("{} {}", step.keyword.trim(), step.value))
                .collect();
            let file = path.strip_prefix(user_repo.checkout.path()).unwrap_or(path).into();
            map.scenarios.push(Scenario {
                tag,
                name: item.name.to_owned(),
                file,
                steps,
                coverage,
                tests,
            });
        }
        if write && lines.concat() != *bytes {
            store::write(path, &lines.concat())?;
        }
    }
    Ok(map)
}

fn feature_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(path
            .extension()
            .filter(|end| *end == "feature")
            .map(|_| path.to_owned())
            .into_iter()
            .collect());
    }
    let entries =
        std::fs::read_dir(path).map_err(FileError::io(path))?.flatten().map(|entry| entry.path());
    let entries: BTreeSet<_> = entries.filter(|path| !path.is_symlink()).collect();
    Ok(entries.iter().map(|path| feature_files(path)).collect::<Result<Vec<_>>>()?.concat())
}

/// A rule or a scenario.
struct Item<'a> {
    name: &'a str,
    tags: &'a [String],
    line: usize,
    scenario: Option<&'a gherkin::Scenario>,
}

fn items(feature: &gherkin::Feature) -> Vec<Item<'_>> {
    let scenarios =
        feature.scenarios.iter().chain(feature.rules.iter().flat_map(|rule| &rule.scenarios));
    let scenarios = scenarios.map(|s| Item {
        name: &s.name,
        tags: &s.tags,
        line: s.position.line,
        scenario: Some(s),
    });
    let rules = feature.rules.iter().map(|r| Item {
        name: &r.name,
        tags: &r.tags,
        line: r.position.line,
        scenario: None,
    });
    scenarios.chain(rules).collect()
}

/// `line` with the tag on a line above it, in its indentation and the file's line ending.
fn tagged(line: &[u8], tag: &str, file: &[u8]) -> Vec<u8> {
    let indent = &line[..line.len() - line.trim_ascii_start().len()];
    let ending: &[u8] = if file.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" };
    [indent, b"@", tag.as_bytes(), ending, line].concat()
}

fn test_files(user_repo: &UserRepo) -> Result<Vec<TestFile>> {
    let layout = Layout::new(&Settings::load(user_repo)?, Vec::new())?;
    let mut files = Vec::new();
    for (path, entry) in user_repo.repo.files(user_repo.checkout.snapshot()?, &"".into())? {
        let has_ending = |wanted: &str| path.as_path().extension().is_some_and(|end| end == wanted);
        if (layout.is_test(&path) && !has_ending("feature")) || has_ending("rs") {
            let text = store::decode(&user_repo.repo.bounded_content(entry)?).into_owned();
            let tests: Vec<_> =
                test_names(&text).into_iter().map(|name| (name.to_owned(), words(name))).collect();
            files.extend((!tests.is_empty()).then_some(TestFile { path, text, tests }));
        }
    }
    Ok(files)
}

/// The words of a sentence or an identifier, in their order.
fn words(name: &str) -> Vec<String> {
    let spaced = heck::AsSnakeCase(name.replace(['\'', '’'], "")).to_string();
    spaced
        .split('_')
        .filter(|word| !word.is_empty() && !FILLER.contains(word))
        .map(str::to_owned)
        .collect()
}

/// 0 for a unit test, 1 for an integration test and 2 for one from end to end.
fn level(path: &RepoPath) -> usize {
    let is_in = |folder: &str| path.as_path().components().any(|part| part.as_os_str() == folder);
    if is_in("e2e") { 2 } else { is_in("integration").into() }
}

fn link(tag: &str, name: &str, files: &[TestFile]) -> (Coverage, Vec<String>) {
    let has_tag = |file: &&TestFile| {
        file.text
            .split(|c: char| !(c.is_alphanumeric() || "-_".contains(c)))
            .any(|word| word == tag)
    };
    let by_tag: Vec<_> = files
        .iter()
        .filter(|file| file.text.contains(tag))
        .filter(has_tag)
        .map(|file| file.path.to_string())
        .collect();
    if !by_tag.is_empty() {
        return (Coverage::Covered, by_tag);
    }
    let wanted = words(name);
    let matching = |is_match: &dyn Fn(&[String]) -> bool| {
        let tests = files.iter().flat_map(|file| file.tests.iter().map(move |test| (file, test)));
        let mut found: Vec<_> = tests.filter(|(_, (_, words))| is_match(words)).collect();
        let lowest = found.iter().map(|(file, _)| level(&file.path)).min();
        found.retain(|(file, _)| Some(level(&file.path)) == lowest);
        found.iter().map(|(file, (name, _))| format!("{}::{name}", file.path)).collect::<Vec<_>>()
    };
    // One word is too common a name to go by.
    let exact = matching(&|words| words == wanted && wanted.len() > 1);
    let similar = || {
        matching(&|words| {
            3 * wanted.iter().filter(|word| words.contains(word)).count()
                >= 2 * wanted.len().max(words.len()).max(1)
        })
    };
    match exact.len() {
        1 => (Coverage::Covered, exact),
        0 => Some(similar())
            .filter(|tests| !tests.is_empty())
            .map_or((Coverage::Uncovered, exact), |tests| (Coverage::Ambiguous, tests)),
        _ => (Coverage::Ambiguous, exact),
    }
}
