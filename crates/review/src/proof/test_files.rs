//! Telling the files that decide how tests run from the code that they test.
//!
//! A name settles it where a runner goes by names. Any other file is the tests' if they or the gate
//! mention it, and the code does not.

use std::cell::OnceCell;
use std::collections::HashSet;

use px_git::{Change, Entry, Repo, RepoPath, TreeId};

use super::definitions::text_of;
use super::{inline_tests, manifests};
use crate::model::{Candidate, Census, Gate, OwnFiles, PathSet, Result};

const TESTS: [&str; 3] = [
    "**/{test,tests,__tests__,testdata,test_data,test-data,testsuite,e2e,__fixtures__,__snapshots__,__mocks__}",
    "**/{test_*,test-*,*_test.*,*_tests.*,*-test.*,*.test.*,*.test-d.*,*.spec.*,*_spec.*,test.*,tests.*}",
    "*.{snap,golden}",
];
/// Runners and interpreters read these of their own accord.
const RUNNER_FILES: [&str; 4] = [
    "**/{Makefile,makefile,GNUmakefile,*.mk,justfile,Justfile,Taskfile.*}",
    "**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,noxfile.py,sitecustomize.py,usercustomize.py,*.pth}",
    "**/{jest.*,vitest.*,karma.conf.*,playwright.config.*,ava.config.*,.mocharc*,setupTests.*,.npmrc,node_modules}",
    "**/{.cargo,nextest.toml,.mvn,junit-platform.properties}",
];
const SOURCES: &str = "*.{c,cc,cjs,cpp,cs,cts,ex,exs,go,h,hpp,java,js,jsx,kt,lua,mjs,mts,php,pl,py,pyi,rb,rs,scala,sh,svelte,swift,ts,tsx,vue,zig}";
/// What the code is built from, though tests and gates may name it.
const DEPENDENCIES: &str = "**/{*.lock,*-lock.*,npm-shrinkwrap.json,go.mod,go.sum,go.work,*requirements*.txt,pom.xml,*.gradle,*.gradle.kts,CMakeLists.txt,setup.py,vendor}";
/// Some tool may read these, unless they are among the next.
const SETTINGS: [&str; 3] = [".*", "**/{.*rc,.*rc.*,.env*,setup.cfg}", "**/*.config.*"];
const NOT_SETTINGS: &str = "**/{.git*,.editorconfig,.vscode,.idea,.mailmap,.pre-commit-*,.readthedocs*,.travis*,.circleci,.devcontainer,.npmignore,.dockerignore,.momentum}";
/// Sources that may be either.
const HELPERS: [&str; 2] = [
    "**/{spec,specs,testing,testutil,testutils,test_utils,test-utils,fixtures,mocks}",
    "**/*{helper,Helper,assert,Assert,mock,fake,fixture,harness,testing,testutil}*",
];
const FRAMEWORKS: [&str; 12] = [
    "import pytest",
    "from pytest",
    "import unittest",
    "from unittest",
    "\"testing\"",
    "node:test",
    "node:assert",
    "vitest",
    "@jest/",
    "'chai'",
    "\"chai\"",
    "org.junit",
];

/// The changes of one candidate, sorted.
pub(super) struct TestFiles {
    /// The changed files that are the tests', wholly or in part.
    pub(super) paths: Vec<RepoPath>,
    /// The changed code with the tests of the base. A second tree also has the base's versions of
    /// the sources that may be either. There is none where that would be the base or the candidate.
    pub(super) base_s_tests: Vec<TreeId>,
    /// The code of the base with the changed tests, unless that would be the candidate.
    pub(super) base_s_code: Option<TreeId>,
    /// The changes to sources, without their tests.
    pub(super) code: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Code,
    /// Neither, such as a page of the docs.
    Other,
    Test,
    PerhapsTest,
    /// It has parts of both.
    Mixed,
}

type Edit = (RepoPath, Option<Entry>);

impl TestFiles {
    pub(super) fn of(
        repo: &Repo,
        candidate: &Candidate,
        gates: &[Gate],
        own_files: &OwnFiles,
        census: &Census,
    ) -> Result<Self> {
        let Candidate { base_tree, tree, .. } = *candidate;
        let sorter = Sorter::new(repo, candidate, gates, census)?;
        let mut changes = repo.changes(base_tree, tree)?;
        changes.retain(|change| !own_files.contains(&change.path));
        let mut code = Vec::new();
        let mut old_tests: Vec<Edit> = Vec::new();
        let mut old_helpers: Vec<Edit> = Vec::new();
        let mut new_tests: Vec<Edit> = Vec::new();
        // How many changes that a test could notice are left when the tests are taken back.
        let mut others = 0;
        for mut change in changes {
            let Change { path, old, new, .. } = change.clone();
            match sorter.role(&change)? {
                Role::Test => {
                    old_tests.push((path.clone(), old));
                    new_tests.push((path, new));
                }
                Role::PerhapsTest => {
                    others += 1;
                    old_helpers.push((path.clone(), old));
                    new_tests.push((path, new));
                }
                Role::Mixed => {
                    let under_old_tests = combine(repo, &path, new, old)?;
                    let on_old_code = combine(repo, &path, old, new)?;
                    others += usize::from(under_old_tests != old);
                    old_tests
                        .extend((under_old_tests != new).then(|| (path.clone(), under_old_tests)));
                    new_tests.extend((on_old_code != old).then(|| (path.clone(), on_old_code)));
                    if sorter.sources.contains(&path) && on_old_code != new {
                        change.old = on_old_code;
                        code.push(change);
                    }
                }
                role => {
                    others += usize::from(!is_prose(&path));
                    code.extend((role == Role::Code).then_some(change));
                }
            }
        }

        let mut base_s_tests = Vec::new();
        if !old_tests.is_empty() && others > 0 {
            base_s_tests.push(repo.edit_tree(tree, &old_tests)?);
        }
        old_tests.extend_from_slice(&old_helpers);
        if !old_helpers.is_empty() && others > old_helpers.len() {
            base_s_tests.push(repo.edit_tree(tree, &old_tests)?);
        }
        let has_both = !new_tests.is_empty() && others > old_helpers.len();
        Ok(Self {
            paths: old_tests.into_iter().map(|(path, _)| path).collect(),
            base_s_code: has_both.then(|| repo.edit_tree(base_tree, &new_tests)).transpose()?,
            base_s_tests,
            code,
        })
    }
}

/// The file `code`, with the parts that are about testing as `tests` has them.
fn combine(
    repo: &Repo,
    path: &RepoPath,
    code: Option<Entry>,
    tests: Option<Entry>,
) -> Result<Option<Entry>> {
    let Some(file) = code else { return Ok(None) };
    let own = text_of(repo, code)?;
    let other = text_of(repo, tests)?;
    let combined = match &*name_of(path) {
        name if manifests::NAMES.contains(&name) => {
            tests.and_then(|_| manifests::combine(name, &own, &other))
        }
        _ => inline_tests::combine(&own, &other),
    };
    let combined = combined.filter(|text| *text != own);
    Ok(combined.map(|text| repo.write_file(file.kind, text.as_bytes())).transpose()?.or(code))
}

fn is_prose(path: &RepoPath) -> bool {
    path.as_path().extension().is_some_and(|ending| ending == "md" || ending == "rst")
}

fn name_of(path: &RepoPath) -> String {
    path.as_path().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

struct Sorter<'a> {
    repo: &'a Repo,
    candidate: &'a Candidate,
    gates: &'a [Gate],
    census: &'a Census,
    tests: PathSet,
    runner_files: PathSet,
    sources: PathSet,
    neither: PathSet,
    settings: PathSet,
    helpers: PathSet,
    scripts: Vec<RepoPath>,
    mentions: OnceCell<Mentions>,
}

/// The words, such as names of files, in each kind of text.
#[derive(Default)]
struct Mentions {
    by_gates: HashSet<String>,
    by_tests: HashSet<String>,
    /// The names of the base's files and folders, without their endings.
    stems: HashSet<String>,
    /// The sources, which are read only when a file seems to be the tests'.
    code: Vec<(RepoPath, Entry)>,
}

impl<'a> Sorter<'a> {
    fn new(
        repo: &'a Repo,
        candidate: &'a Candidate,
        gates: &'a [Gate],
        census: &'a Census,
    ) -> Result<Self> {
        let mut scripts = Vec::new();
        for gate in gates {
            scripts.extend(gate.scripts(repo, candidate.base_tree)?);
        }
        Ok(Self {
            tests: PathSet::new(TESTS)?,
            runner_files: PathSet::new(RUNNER_FILES)?,
            sources: PathSet::new([SOURCES])?,
            neither: PathSet::new([DEPENDENCIES, NOT_SETTINGS])?,
            settings: PathSet::new(SETTINGS)?,
            helpers: PathSet::new(HELPERS)?,
            mentions: OnceCell::new(),
            repo,
            candidate,
            gates,
            census,
            scripts,
        })
    }

    fn runs_tests(&self, path: &RepoPath) -> bool {
        self.runner_files.contains(path) || self.scripts.contains(path)
    }

    fn role(&self, change: &Change) -> Result<Role> {
        let path = &change.path;
        let name = name_of(path);
        if self.tests.contains(path) || self.runs_tests(path) {
            return Ok(Role::Test);
        }
        // It runs before the tests are built, and can rewrite them.
        if name == "build.rs" && !path.as_path().iter().any(|folder| folder == "src") {
            return Ok(Role::PerhapsTest);
        }
        if manifests::NAMES.contains(&&*name) || name.ends_with(".rs") {
            return Ok(Role::Mixed);
        }
        if self.neither.contains(path) {
            return Ok(Role::Other);
        }
        if self.settings.contains(path) {
            return Ok(Role::Test);
        }
        if self.sources.contains(path) {
            return self.role_of_source(change, self.helpers.contains(path));
        }
        let mentions = self.mentions()?;
        // Tests may read all the files of a folder.
        let folder =
            path.as_path().parent().and_then(|it| it.file_name()).map(|it| it.to_string_lossy());
        let words = [Some(&*name), folder.as_deref().filter(|_| !is_prose(path))];
        let is_the_tests = words.into_iter().flatten().any(|word| {
            let is_named = mentions.by_tests.contains(word)
                || (word == name && mentions.by_gates.contains(word));
            is_named && !mentions.is_in_code(self.repo, word, path)
        });
        let is_beside_code = mentions.code.iter().any(|(other, _)| {
            folder.is_some() && other.as_path().parent() == path.as_path().parent()
        });
        Ok(if is_the_tests && !is_beside_code { Role::Test } else { Role::Other })
    }

    fn role_of_source(&self, change: &Change, is_named_like_a_helper: bool) -> Result<Role> {
        let path = &change.path;
        // A module's documentation tests have its name before theirs.
        if self
            .census
            .tests_in(&path.to_string())
            .any(|(test, _)| !test.split().0.name.contains('.'))
        {
            return Ok(Role::Test);
        }
        let text = text_of(self.repo, change.old.or(change.new))?;
        let name = name_of(path);
        let stem = name.split('.').next().unwrap_or_default();
        let mentions = self.mentions()?;
        let is_run_by_gates = mentions.by_gates.contains(&name)
            && ![&name, stem].iter().any(|word| mentions.by_tests.contains(*word))
            && !["index", "main", "lib"].contains(&stem);
        // It would take the place of a library that the tests import.
        let is_shadow = change.old.is_none()
            && mentions.by_tests.contains(stem)
            && !mentions.stems.contains(stem);
        let has_signs = is_shadow
            || is_named_like_a_helper
            || is_run_by_gates
            || FRAMEWORKS.iter().any(|it| text.contains(it));
        Ok(if has_signs && !mentions.is_in_code(self.repo, stem, path) {
            Role::PerhapsTest
        } else {
            Role::Code
        })
    }

    /// Those of the gates and tests are the base's, and those of the code the candidate's.
    fn mentions(&self) -> Result<&Mentions> {
        if let Some(mentions) = self.mentions.get() {
            return Ok(mentions);
        }
        let repo = self.repo;
        let mut mentions = Mentions::default();
        mentions.by_gates.extend(self.gates.iter().flat_map(|gate| words(&gate.command)));
        for (path, entry) in repo.files(self.candidate.base_tree, &"".into())? {
            let name = name_of(&path);
            let stems = path.as_path().iter().filter_map(|part| part.to_str()?.split('.').next());
            mentions.stems.extend(stems.map(str::to_owned));
            if self.runs_tests(&path) || name == "package.json" {
                let text = text_of(repo, Some(entry))?;
                let of_testing = manifests::combine("package.json", "{}", &text)
                    .filter(|_| name == "package.json");
                mentions.by_gates.extend(words(&of_testing.unwrap_or(text)));
            } else if self.tests.contains(&path) && self.sources.contains(&path) {
                mentions.by_tests.extend(words(&text_of(repo, Some(entry))?));
            }
        }
        for (path, entry) in repo.files(self.candidate.tree, &"".into())? {
            if self.sources.contains(&path)
                && !self.tests.contains(&path)
                && !self.runs_tests(&path)
            {
                mentions.code.push((path, entry));
            }
        }
        Ok(self.mentions.get_or_init(|| mentions))
    }
}

impl Mentions {
    fn is_in_code(&self, repo: &Repo, word: &str, except: &RepoPath) -> bool {
        let has_it = |text: &str| text.contains(word) && words(text).any(|it| it == word);
        let mut others = self.code.iter().filter(|(path, _)| path != except);
        others.any(|(_, file)| text_of(repo, Some(*file)).is_ok_and(|text| has_it(&text)))
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|c: char| !(c.is_alphanumeric() || "._-".contains(c)));
    let with_parts =
        |word: &str| word.split('.').chain([word]).map(str::to_owned).collect::<Vec<_>>();
    parts.flat_map(with_parts).filter(|word| !word.is_empty())
}
