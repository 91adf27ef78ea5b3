//! Which Gherkin scenarios have a test. Each gets a tag that stays when it is reworded.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use px_agents::store::{self, FileError};
use px_git::RepoPath;
use serde::Serialize;

use super::coverage::{Coverage, Tests, with_line_above};
use crate::shared::UserRepo;
use crate::shared::model::Slug;
use crate::{Context, Result};

/// The scenarios of a project.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpecMap {
    /// Every scenario.
    pub scenarios: Vec<Scenario>,
    /// The tags that were missing.
    pub missing_tags: Vec<String>,
    /// The tags that a test with exactly its scenario's name did not have.
    pub missing_coverage_tags: Vec<String>,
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

    let mut tests = Tests::of(&user_repo)?;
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
                        .for_each(|line| *line = with_line_above(line, &format!("@{tag}"), bytes));
                    taken.insert(tag.clone());
                    map.missing_tags.push(tag.clone());
                    tag
                },
            );
            let Some(scenario) = item.scenario else { continue };
            let (coverage, tests) = tests.link(&tag, item.name);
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
    map.missing_coverage_tags = tests.missing_tags();
    if write {
        tests.add_missing_tags(&user_repo.checkout)?;
    }
    Ok(map)
}

fn feature_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(|error| FileError::io(path)(error.into()))?;
        let is_file = entry.file_type().is_file() || (entry.depth() == 0 && path.is_file());
        if is_file && entry.path().extension().is_some_and(|ending| ending == "feature") {
            files.push(entry.into_path());
        }
    }
    Ok(files)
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
