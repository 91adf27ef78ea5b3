//! The `forge` section of Pi's settings. Whatever is wrong with it costs a warning, which never
//! repeats a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use px_agents::store::FileError;
use px_agents::{Step, text};
use px_review::PathSet;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::trust::is_trusted;
use crate::shared::{UserRepo, settings};
use crate::{Context, Result};

const UNKNOWN: &str = "there is no such setting";
const LEGACY: [(&str, &str); 2] = [("timeout", "timeoutMs"), ("testCommand", "testCommands")];

/// The names that forge has for each phase.
const SKILLS: [(Step, &str); 7] = [
    (Step::Intake, "tdd bdd grill-me linear-cli"),
    (Step::Decompose, "bdd tdd naming"),
    (Step::Red, "tdd bdd test-name"),
    (Step::VerifyRed, "tdd vette"),
    (Step::Green, "tdd naming"),
    (Step::Refactor, "tdd naming thermo-nuclear-code-quality-review"),
    (Step::FinalVerify, "tdd vette thermo-nuclear-code-quality-review pr-validate"),
];

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) retries: u8,
    pub(super) timeout_ms: u32,
    pub(super) test_commands: Vec<String>,
    pub(super) skills: BTreeMap<Step, Vec<String>>,
    pub(super) test_globs: Vec<String>,
    pub(super) runner_globs: Vec<String>,
    pub(super) local_models: Vec<String>,
    pub(super) max_attempts: u8,
    pub(super) warnings: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retries: 0,
            timeout_ms: 30_000,
            test_commands: Vec::new(),
            skills: SKILLS
                .map(|(step, names)| (step, names.split(' ').map(Into::into).collect()))
                .into(),
            test_globs: Vec::new(),
            runner_globs: Vec::new(),
            local_models: vec!["ollama/ornith:35b".into()],
            max_attempts: 3,
            warnings: Vec::new(),
        }
    }
}

/// The path in `variable`, or else `default` in Pi's own folder.
pub(super) fn user_path(context: &Context, variable: &str, default: &str) -> Option<PathBuf> {
    let env = &context.host.env;
    let named = env.get(variable).map(|path| context.cwd.join(path));
    named.or_else(|| Some(Path::new(env.get("HOME")?).join(".pi/agent").join(default)))
}

impl Settings {
    /// Later sources win: the global file, `workflow.config.json`, then the trusted project's file.
    pub(super) fn load(user_repo: &UserRepo) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(global) =
            user_path(&user_repo.context, "PI_FORGE_GLOBAL_SETTINGS_PATH", "settings.json")
        {
            settings.take_file(&global, true);
        }
        if let Some((path, file)) = &user_repo.config.source {
            settings.take(path, file.get("forge"));
        }
        let is_trusted = is_trusted(&user_repo.context, user_repo.repo.common_dir())?;
        settings.take_file(&user_repo.checkout.path().join(".pi/settings.json"), is_trusted);
        if !settings.warnings.is_empty() {
            user_repo.context.warn(settings.warnings.join("\n"));
        }
        Ok(settings)
    }

    fn warn(&mut self, path: &Path, problem: impl std::fmt::Display) {
        self.warnings.push(format!("{}: {problem}", path.display()));
    }

    fn take_file(&mut self, path: &Path, is_trusted: bool) {
        match settings::read::<Map<String, Value>>(path) {
            Ok(None) => {}
            Ok(Some(file)) if is_trusted || !file.contains_key("forge") => {
                self.take(path, file.get("forge"))
            }
            Ok(Some(_)) => {
                self.warn(path, "ignored, because the project is not trusted; run `px trust`")
            }
            Err(FileError::Malformed { line, column, .. }) => {
                self.warn(path, format!("ignored, because it is not a JSON object; correct line {line}, column {column}"));
            }
            Err(_) => self.warn(path, "ignored, because it cannot be read"),
        }
    }

    fn take(&mut self, path: &Path, section: Option<&Value>) {
        let Some(section) = section else { return };
        let Some(section) = section.as_object() else {
            return self.warn(path, "`forge` is ignored; make it an object");
        };
        for (key, value) in section {
            let legacy = LEGACY.iter().find(|(old, _)| old == key).map(|(_, new)| *new);
            if let Some(new) = legacy {
                self.warn(path, format!("`{key}` is the old name of `{new}`; rename it"));
                if section.contains_key(new) {
                    continue;
                }
            }
            let value =
                if key == "testCommand" { &Value::Array(vec![value.clone()]) } else { value };
            if let Err(wanted) = self.set(legacy.unwrap_or(key), value) {
                let is_plain = key.len() <= 40 && key.chars().all(|c| c.is_ascii_alphanumeric());
                let known = settings::forge_keys();
                let nearest = settings::nearest(key, known.iter().map(String::as_str))
                    .filter(|_| wanted == UNKNOWN);
                let nearest = nearest
                    .map(|name| format!(", and the nearest is `{name}`"))
                    .unwrap_or_default();
                let key = if is_plain { key } else { "a key" };
                self.warn(path, format!("`{key}` is ignored; {wanted}{nearest}"));
            }
        }
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), &'static str> {
        let texts = |value: &Value| {
            let texts = Vec::<String>::deserialize(value).ok();
            texts
                .filter(|texts| texts.iter().all(|text| !text.trim().is_empty()))
                .ok_or("make it a list of texts")
        };
        let globs = || {
            texts(value)
                .ok()
                .filter(|globs| PathSet::new(globs).is_ok())
                .ok_or("make it a list of globs")
        };
        let count =
            |least| u8::deserialize(value).ok().filter(|count| (least..=20).contains(count));
        match key {
            "retries" => self.retries = count(0).ok_or("make it a whole number from 0 to 20")?,
            "maxAttempts" => {
                self.max_attempts = count(1).ok_or("make it a whole number from 1 to 20")?
            }
            "timeoutMs" => {
                self.timeout_ms = u32::deserialize(value)
                    .ok()
                    .filter(|ms| *ms > 0)
                    .ok_or("make it a whole number above 0")?;
            }
            "testCommands" => self.test_commands = texts(value)?,
            "testGlobs" => self.test_globs = globs()?,
            "runnerConfigGlobs" => self.runner_globs = globs()?,
            "localModels" => self.local_models = texts(value)?,
            "skills" => {
                const WANTED: &str = "make it an object with a list of names for each phase";
                let mut skills = BTreeMap::new();
                for (phase, names) in value.as_object().ok_or(WANTED)? {
                    let phase = phase.to_lowercase().replace(['-', '_'], "");
                    let step = Step::ALL
                        .iter()
                        .find(|step| step.as_str().replace('-', "") == phase)
                        .ok_or(WANTED)?;
                    skills.insert(
                        *step,
                        texts(names)?.iter().map(|name| text::headline(name, 80)).collect(),
                    );
                }
                self.skills.extend(skills);
            }
            _ => return Err(UNKNOWN),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_the_schema_is_read() {
        for key in crate::shared::settings::forge_keys() {
            assert_ne!(Settings::default().set(&key, &Value::Null), Err(UNKNOWN), "{key}");
        }
    }
}
