//! `workflow.config.json`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use px_agents::store;
use px_git::{BranchName, Repo};
use px_review::{Gate, Gates, PathSet, Policy, Preparation};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::loader::{self, SettingsFile};
use super::sections::{Adapters, RecordsPlace, Storage};
use super::{Board, UnknownKey, UserSide, limits};
use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = "workflow.config.json";
const COMMAND_KEY: &str = "adapters.verification.command";
const AREA: &str = "{{area}}";
pub(crate) const EVERY_AREA: &str = "all";
pub(crate) const NO_GATE: &str = "nothing was verified: no gate is set. Run `px setup`";

/// A folder's name comes from the candidate, so only one that means nothing to a shell is used.
fn is_area(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
}

/// The name of the repository whose main checkout, or bare git folder, is `root`.
pub(crate) fn repository_name(root: &Path) -> String {
    root.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".git").to_owned()
}

/// A repository's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    pub(crate) adapters: Adapters,
    /// The settings of test-first work.
    #[serde(rename = "forge", default, skip_serializing)]
    #[schemars(with = "Option<super::forge_section::ForgeSection>")]
    _forge: IgnoredAny,
    /// The `name` of the project and its `targetUser`, which the planner is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    product: Option<Value>,
    /// The file that it came from, and what that says.
    #[serde(skip)]
    pub(crate) source: Option<(PathBuf, Value)>,
}

/// One value in force, and where it comes from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// Its place in the file, with dots.
    pub key: String,
    /// The value.
    pub value: Value,
    /// The file, `default` or `detected`.
    pub source: String,
}

impl Config {
    pub(crate) fn load(side: &UserSide) -> Result<Self> {
        let mut config = Self::default();
        if let Some((path, bytes)) = side.read(&[FILE_NAME])? {
            config = loader::load_bytes(&side.context, &path, &bytes)?;
            config.source = Some((path.clone(), store::parse_json(&path, &bytes)?));
        }
        let named =
            config.source.as_ref().and_then(|(_, it)| it.pointer("/adapters/tasks/storage"));
        if named.is_none()
            && let Some(folder) = Board::find_folder(side)?
        {
            config.adapters.tasks.storage = Storage::Root(folder);
        }
        Ok(config)
    }

    /// The trunk: the configured one, or a local branch with a usual name.
    pub(crate) fn primary(&self, repo: &Repo) -> Result<Option<BranchName>> {
        if let Some(named) = &self.adapters.missions.primary_branch {
            return Ok(Some(named.clone()));
        }
        let usual = ["main", "master"].into_iter().filter_map(|name| name.parse().ok());
        for branch in usual.chain(repo.remote_default_branch()) {
            if repo.branch(&branch)?.is_some() {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }

    /// Every value. `primary` is what an unset primary branch was found to be.
    pub(crate) fn settings(&self, primary: &BranchName) -> Vec<Setting> {
        let mut settings = Vec::new();
        let mut pending = vec![(String::new(), json!(self))];
        while let Some((pointer, mut value)) = pending.pop() {
            if let Some(fields) = value.as_object().filter(|fields| !fields.is_empty()) {
                let inner = fields.iter().rev();
                pending
                    .extend(inner.map(|(key, value)| (format!("{pointer}/{key}"), value.clone())));
                continue;
            }
            let file = self.source.as_ref().filter(|(_, file)| file.pointer(&pointer).is_some());
            let mut source = file.map_or("default".into(), |(path, _)| path.display().to_string());
            if pointer.ends_with("/primaryBranch") && value.is_null() {
                value = json!(primary);
                source = "detected".into();
            }
            settings.push(Setting { key: pointer[1..].replace('/', "."), value, source });
        }
        settings
    }

    /// What the settings say of the project, a fact to a line.
    pub(crate) fn product(&self) -> String {
        let line =
            |(key, label)| Some(format!("{label}: {}", self.product.as_ref()?.get(key)?.as_str()?));
        let lines = [("name", "Name"), ("targetUser", "Made for")].into_iter().filter_map(line);
        lines.collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn keeps_records_in_notes(&self) -> bool {
        self.adapters.missions.records == RecordsPlace::Notes
    }

    pub(crate) fn gate(&self, name: &str, command: &str) -> Gate {
        Gate::new(name, command).within(self.adapters.verification.timeout_seconds)
    }

    /// The verification command, once for each area where it has a place for one. An area that
    /// the user names wins over the default area, which wins over the `changed` ones.
    pub(crate) fn verification(
        &self,
        named: Option<&str>,
        changed: &BTreeSet<String>,
    ) -> Result<Vec<Gate>> {
        let settings = &self.adapters.verification;
        let Some(command) = settings.command() else { return Ok(Vec::new()) };
        if !command.contains(AREA) {
            return Ok(vec![self.gate("verification", command)]);
        }
        let areas = match named.or(settings.default_area.as_deref()) {
            Some(area) if is_area(area) => vec![area],
            Some(area) => return Err(Error::InvalidArea(area.to_owned())),
            None if changed.is_empty() || !changed.iter().all(|area| is_area(area)) => {
                vec![EVERY_AREA]
            }
            None => changed.iter().map(String::as_str).collect(),
        };
        Ok(areas.into_iter().map(|area| self.gate(area, &command.replace(AREA, area))).collect())
    }

    /// Fails if an agent's change could not land for want of a gate, before an agent is paid for.
    pub(crate) fn ensure_gate(&self) -> Result<()> {
        let settings = &self.adapters.verification;
        let can_land = settings.no_tests || settings.command().is_some();
        Ok(can_land.then_some(()).ok_or(px_review::Error::NoGate)?)
    }

    /// A policy with `gates` and the files that may hold secrets, and with no review.
    pub(crate) fn policy(&self, gates: Vec<Gate>) -> Result<Policy> {
        let has_no_tests = gates.is_empty() && self.adapters.verification.no_tests;
        let gates = if has_no_tests { Gates::NoTests } else { Gates::MustPass(gates) };
        let mut policy = Policy::new(gates, None);
        policy.waivers = self.adapters.verification.waivers;
        policy.tries_hunks = self.adapters.verification.hunks;
        policy.fixtures = PathSet::new(&self.adapters.verification.secret_fixtures)?;
        Ok(policy)
    }

    /// Whether the verification command has a place for an area.
    pub(crate) fn has_areas(&self) -> bool {
        self.adapters.verification.command().is_some_and(|command| command.contains(AREA))
    }

    /// Where the worktree called `name` belongs, given the main checkout `root`.
    pub(crate) fn worktree_path(&self, root: &Path, name: &str) -> PathBuf {
        let pattern = &self.adapters.missions.worktree_pattern;
        let filled = pattern.replace("<slug>", name).replace("<repo>", &repository_name(root));
        let mut path = PathBuf::new();
        for part in root.join(filled).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        path
    }

    /// What a new checkout needs. `home` has the files to copy.
    pub(crate) fn preparation(&self, home: &Path) -> Preparation {
        let settings = &self.adapters;
        let files = settings.missions.copy_files.iter();
        let files = files.map(|file| file.trim().replace('\\', "/").as_str().into()).collect();
        let command = settings.missions.setup_command.as_ref();
        let mut preparation = Preparation::default();
        preparation.copy = Some((home.to_owned(), files));
        preparation.reuses = settings.missions.reuse_setup;
        preparation.command = command.map(|command| {
            Gate::new("set-up", command).within(settings.verification.timeout_seconds)
        });
        preparation
    }
}

impl SettingsFile for Config {
    const GUARDS: &[&str] = &[
        COMMAND_KEY,
        "adapters",
        "adapters.verification",
        "adapters.verification.cleanCheckout",
        "adapters.verification.waivers",
        "adapters.review",
        "adapters.review.strictness",
        "adapters.review.panel",
        "adapters.review.landing",
        "adapters.review.approval",
        "adapters.watch",
        "adapters.watch.*",
        "adapters.sandbox",
        "adapters.sandbox.level",
        "adapters.sandbox.*",
        "adapters.verification.*",
    ];

    fn guard_meant_by(&self, unknown: &UnknownKey) -> Option<&'static str> {
        // Under whatever name, this is likely to be the gate that is missing.
        let key = unknown.key.to_lowercase();
        let is_gate = self.ensure_gate().is_err()
            && !unknown.is_slip()
            && ["verif", "gate", "test"].iter().any(|word| key.contains(word));
        unknown.near_miss(Self::GUARDS).or(is_gate.then_some(COMMAND_KEY))
    }

    fn problem(&self) -> Option<String> {
        let Adapters { tasks, missions, verification, review, watch, .. } = &self.adapters;
        if let Some(problem) = watch.problem() {
            return Some(problem);
        }
        let bounded = [
            ("timeoutSeconds", verification.timeout_seconds, limits::GATE_SECONDS),
            ("maxFixRounds", review.max_fix_rounds.into(), limits::FIX_ROUNDS),
        ];
        if let Some(problem) =
            bounded.into_iter().find_map(|(key, value, range)| limits::outside(key, value, range))
        {
            return Some(problem);
        }
        if !missions.worktree_pattern.contains("<slug>") {
            return Some(
                "worktreePattern needs `<slug>`, to give each mission its own folder".into(),
            );
        }
        let prefix = &missions.branch_prefix;
        if prefix.is_empty() || format!("{prefix}x").parse::<BranchName>().is_err() {
            return Some(format!("the branchPrefix `{prefix}` cannot start a branch's name"));
        }
        let backlog = tasks.storage.folders().map(|folder| folder.to_string());
        let mut paths = backlog.iter().chain([&missions.base_dir]).chain(&missions.copy_files);
        let leaves = |path: &&String| {
            path.starts_with('/')
                || path.split(['/', '\\']).any(|part| part == ".." || part == ".git")
        };
        paths.find(leaves).map(|path| format!("`{path}` is not inside the repository"))
    }
}
