//! From each role's findings to one list.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use px_git::{Repo, RepoPath};
use serde::{Deserialize, Serialize};

use crate::model::{Candidate, Finding, Result, Severity};

/// How many lines apart two reviewers may place one problem.
const NEAR: u64 = 3;

/// Names a finding by its file and title, so that it keeps its name when others come and go.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FindingId(String);

impl From<&str> for FindingId {
    fn from(id: &str) -> Self {
        Self(id.trim().to_ascii_uppercase())
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Whether the place that a finding names exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Location {
    /// It does, or the finding names none.
    Valid,
    /// There is no such file, before the change or after it.
    NoSuchFile,
    /// The file has no such line.
    NoSuchLine,
}

/// One problem, whoever raised it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PanelFinding {
    /// Its id.
    pub id: FindingId,
    /// The problem, with the highest severity that any role gave it.
    #[serde(flatten)]
    pub finding: Finding,
    /// The roles that raised it.
    pub roles: Vec<String>,
    /// Each role's severity, if they are not all the same.
    pub disagreement: Option<BTreeMap<String, Severity>>,
    /// Whether its file and line exist.
    pub location: Location,
}

impl PanelFinding {
    /// The finding, with its roles before its title.
    pub fn tagged(&self) -> Finding {
        let tags: String = self.roles.iter().map(|role| format!("[{role}]")).collect();
        Finding { title: format!("{tags} {}", self.finding.title), ..self.finding.clone() }
    }
}

fn words(title: &str) -> BTreeSet<String> {
    title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// One line can have two problems, and one title can fit two lines, so both must agree.
fn is_same(one: &Finding, other: &Finding) -> bool {
    let ones = words(&one.title);
    let others = words(&other.title);
    let is_alike = 3 * ones.intersection(&others).count() >= 2 * ones.union(&others).count();
    // Each role words one bug in its own way, but names the same things on the same line.
    let stems = |words: &BTreeSet<String>| -> BTreeSet<String> {
        words.iter().filter(|word| word.len() > 3).map(|it| it.chars().take(5).collect()).collect()
    };
    let shared = stems(&ones).intersection(&stems(&others)).count();
    let is_alike = is_alike || (one.line.is_some() && one.line == other.line && shared >= 2);
    let is_near = one.line.zip(other.line).is_none_or(|(a, b)| a.abs_diff(b) <= NEAR);
    one.file == other.file && is_near && is_alike
}

pub(super) fn merge(
    repo: &Repo,
    candidate: &Candidate,
    raised: Vec<(String, Finding)>,
) -> Result<Vec<PanelFinding>> {
    let mut groups: Vec<Vec<(String, Finding)>> = Vec::new();
    for (role, mut finding) in raised {
        finding.file = finding
            .file
            .map(|file| tidy(repo, candidate, &file))
            .transpose()?
            .filter(|file| !file.is_empty());
        // What one role lists twice at different lines is two problems.
        let joins = |group: &&mut Vec<(String, Finding)>| {
            is_same(&group[0].1, &finding)
                && group.iter().all(|(own, other)| *own != role || *other == finding)
        };
        match groups.iter_mut().find(joins) {
            Some(group) => group.push((role, finding)),
            None => groups.push(vec![(role, finding)]),
        }
    }
    groups
        .sort_by_key(|group| (group[0].1.file.clone(), group[0].1.line, group[0].1.title.clone()));

    let mut merged: Vec<PanelFinding> = Vec::new();
    for group in groups {
        let mut finding = group[0].1.clone();
        let mut roles = Vec::new();
        let mut details = Vec::new();
        for (role, raised) in &group {
            finding.severity = finding.severity.max(raised.severity);
            finding.line = finding.line.or(raised.line);
            roles.extend((!roles.contains(role)).then(|| role.clone()));
            details.extend(raised.detail.clone().filter(|detail| !details.contains(detail)));
        }
        finding.detail = (!details.is_empty()).then(|| details.join("\n"));
        let differ = group.iter().any(|(_, raised)| raised.severity != finding.severity);
        let disagreement = differ
            .then(|| group.iter().map(|(role, raised)| (role.clone(), raised.severity)).collect());
        let id = free_id(&finding, &merged);
        let location = locate(repo, candidate, &finding)?;
        merged.push(PanelFinding { id, finding, roles, disagreement, location });
    }
    merged.sort_by_key(|merged| std::cmp::Reverse(merged.finding.severity));
    Ok(merged)
}

/// FNV-1a, because the standard hasher may change between releases of Rust.
fn free_id(finding: &Finding, taken: &[PanelFinding]) -> FindingId {
    let text =
        finding.file.iter().cloned().chain(words(&finding.title)).collect::<Vec<_>>().join(" ");
    let hash = text
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let mut id = FindingId(format!("F{:05X}", hash >> 12));
    for number in 2.. {
        if taken.iter().all(|other| other.id != id) {
            break;
        }
        id = FindingId(format!("F{:05X}-{number}", hash >> 12));
    }
    id
}

/// Reviewers copy paths from the diff, with git's `a/` or `b/` before them.
fn tidy(repo: &Repo, candidate: &Candidate, file: &str) -> Result<String> {
    let file = file.trim();
    for path in [Some(file), file.strip_prefix("a/"), file.strip_prefix("b/")]
        .into_iter()
        .flatten()
        .map(RepoPath::from)
    {
        if repo.entry(candidate.tree, &path)?.is_some() {
            return Ok(path.to_string());
        }
    }
    Ok(file.to_owned())
}

fn locate(repo: &Repo, candidate: &Candidate, finding: &Finding) -> Result<Location> {
    let Some(path) = finding.file.as_deref().map(RepoPath::from) else {
        return Ok(Location::Valid);
    };
    let Some(entry) =
        repo.entry(candidate.tree, &path)?.or(repo.entry(candidate.base_tree, &path)?)
    else {
        return Ok(Location::NoSuchFile);
    };
    let lines = repo.bounded_content(entry)?.split_inclusive(|byte| *byte == b'\n').count() as u64;
    Ok(if finding.line.is_none_or(|line| (1..=lines).contains(&line)) {
        Location::Valid
    } else {
        Location::NoSuchLine
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bug_in_other_words_is_one_finding_and_two_on_a_line_are_two() {
        let on_line = |title: &str| -> Finding {
            let finding =
                serde_json::json!({"severity": "minor", "title": title, "file": "f", "line": 3});
            serde_json::from_value(finding).unwrap()
        };
        let first = on_line("SQL injection in the user query");
        assert!(is_same(&first, &on_line("The name is injected into the query unescaped")));
        assert!(!is_same(&first, &on_line("The query has no test")));
    }
}
