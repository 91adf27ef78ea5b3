//! Learning which tests a gate runs, with its command as the user wrote it.
//!
//! The command may reach its runner through `make` or `npm test`, so px asks through variables, which
//! pass through those. It reads three things: what runners print, JUnit reports, and the lines that
//! its own scripts in `probes/` write.

mod junit;
mod output;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use px_agents::Environment;
use px_agents::store::{self, FileError};
use px_git::Checkout;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use self::output::Reader;
use super::editable::entries;
use super::{cargo_config, copying};
use crate::model::{Census, PathSet, Result, TestEnding};

const SCRIPTS: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("../../../probes/sitecustomize.py")),
    ("node.cjs", include_str!("../../../probes/node.cjs")),
    ("cargo.sh", include_str!("../../../probes/cargo.sh")),
];
const JAVA_REPORTS: [&str; 2] =
    ["**/{surefire,failsafe}-reports/TEST-*.xml", "**/build/test-results/**/*.xml"];
const JAVA_BUILDS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// A larger report is left unread.
const REPORT_BYTES: u64 = 128 << 20;

/// How a loop takes a census.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CensusTerms {
    /// The JUnit reports that the user's gates write, as globs.
    pub(crate) junit: Vec<String>,
    /// Set for gates that fail when they are asked. They get no variables.
    pub(crate) only_listens: bool,
}

/// The census of one run of one gate.
pub(super) struct CensusTaker {
    root: PathBuf,
    /// The gate may write here.
    pub(super) folder: PathBuf,
    reports: Option<PathSet>,
    reader: Reader,
}

impl CensusTaker {
    pub(super) fn begin(checkout: &Checkout, terms: &CensusTerms) -> Result<Self> {
        let root = checkout.path().to_owned();
        let folder = checkout.own_file("census");
        copying::remove(&folder);
        std::fs::create_dir_all(&folder).map_err(FileError::io(&folder))?;
        for (name, script) in SCRIPTS {
            std::fs::write(folder.join(name), script).map_err(FileError::io(&folder))?;
        }
        let has_java = |folder: PathBuf| JAVA_BUILDS.iter().any(|name| folder.join(name).exists());
        let is_java = entries(&root).chain([root.clone()]).any(has_java);
        let of_java = JAVA_REPORTS.into_iter().filter(|_| is_java);
        let globs: Vec<_> = terms.junit.iter().map(String::as_str).chain(of_java).collect();
        let reports = (!globs.is_empty()).then(|| PathSet::new(globs)).transpose()?;
        let taker = Self { reader: Reader::new(&root), root, folder, reports };
        // One from an earlier run, or in the change itself, is not this run's.
        taker.report_files().iter().for_each(|file| copying::remove(file));
        Ok(taker)
    }

    /// `env` with what makes each runner say more.
    pub(super) fn ask(&self, mut env: Environment, terms: &CensusTerms) -> Environment {
        let folder = self.folder.to_str().filter(|it| !it.contains([':', '"', '\\', '\'', '$']));
        let Some(folder) = folder.filter(|_| !terms.only_listens) else { return env };
        if env.get("GOFLAGS").is_none() {
            env = env.clone().with("GOFLAGS", stored_go_flags(&env).unwrap_or_default());
        }
        let mut additions = vec![
            ("PYTHONPATH", ":", folder.to_owned()),
            ("NODE_OPTIONS", " ", format!("--require \"{folder}/node.cjs\"")),
            ("GOFLAGS", " ", "-test.v".into()),
        ];
        // pytest writes only one report, which may be the one that the user has named.
        if terms.junit.is_empty() {
            let flags = format!("'--junitxml={folder}/pytest.xml' -o junit_family=xunit1");
            additions.push(("PYTEST_ADDOPTS", " ", flags));
        }
        for (name, separator, addition) in additions {
            let mut value = OsString::from(addition);
            if let Some(own) = env.get(name).filter(|own| !own.is_empty()) {
                value.extend([separator.as_ref(), own]);
            }
            env = env.with(name, value);
        }
        // Cargo splits this at spaces.
        if !folder.contains(' ') && !cargo_config::has_runner(&self.root, &env) {
            let runner = format!("{} {folder}/cargo.sh", px_os::SHELL);
            env = cargo_config::runner_variables().fold(env, |env, name| env.with(name, &runner));
        }
        env.with("NEXTEST_STATUS_LEVEL", "skip")
    }

    /// Reads a line of the gate's output. Says whether it would be there had px not asked.
    pub(super) fn hear(&mut self, line: &str) -> bool {
        self.reader.read(line)
    }

    /// Also gives the end of the output without the lines that px asked for, if there were any.
    pub(super) fn finish(self) -> (Census, Option<String>) {
        let mut from_files = Census::default();
        let own = entries(&self.folder).filter(|it| it.extension().is_some_and(|it| it == "xml"));
        for text in own.chain(self.report_files()).filter_map(|file| read(&file)) {
            junit::read(&text, &mut from_files);
        }
        for line in read(&self.folder.join("results.jsonl")).unwrap_or_default().lines() {
            if let Ok((suite, name, ending)) =
                serde_json::from_str::<(String, String, TestEnding)>(line)
            {
                from_files.add(&suite, &name, ending);
            }
        }
        self.reader.finish(&from_files)
    }

    fn report_files(&self) -> Vec<PathBuf> {
        let Some(reports) = &self.reports else { return Vec::new() };
        let is_searched =
            |it: &walkdir::DirEntry| it.file_name() != ".git" && it.file_name() != "node_modules";
        let all = WalkDir::new(&self.root).into_iter().filter_entry(is_searched).flatten();
        let is_report = |path: &PathBuf| {
            path.extension().is_some_and(|ending| ending == "xml")
                && path.strip_prefix(&self.root).is_ok_and(|path| reports.contains(&path.into()))
        };
        all.map(walkdir::DirEntry::into_path).filter(is_report).collect()
    }
}

/// The gate has written it, so it may be a link or a pipe.
fn read(file: &Path) -> Option<String> {
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= REPORT_BYTES)?;
    let text = store::decode(&std::fs::read(file).ok()?).into_owned();
    Some(text)
}

/// Those of `go env -w`, which the variable would hide.
fn stored_go_flags(env: &Environment) -> Option<String> {
    let home = Path::new(env.get("HOME")?);
    let folders = [home.join(".config"), home.join("Library/Application Support")];
    let folders = env.get("XDG_CONFIG_HOME").map(PathBuf::from).into_iter().chain(folders);
    let mut files =
        env.get("GOENV").map(PathBuf::from).into_iter().chain(folders.map(|it| it.join("go/env")));
    let text = files.find_map(|file| std::fs::read_to_string(file).ok())?;
    text.lines().find_map(|line| line.strip_prefix("GOFLAGS=")).map(str::to_owned)
}
