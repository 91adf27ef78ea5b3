//! All that one step gets of the user's: the paths that it may use, and what its home folder holds.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use px_os::sandbox::{Access, PathRules, real_path};

use super::home_files::{self, Entry, HomeFiles};
use super::login::Login;
use super::places::{self, Place};
use super::tool_settings::{self, ToolSettings};
use super::toolchains::Toolchains;
use super::{Confinement, Home, Mechanism, ProgramNeeds, UserPath, caches, programs};

/// What may lie inside the system's folders or a toolchain's, and belongs to neither.
const PRIVATE: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "CARGO_HOME/credentials",
    "CARGO_HOME/credentials.toml",
    "FORGEJO_TOKEN_FILE",
    "GH_CONFIG_DIR",
    "GIT_CONFIG_GLOBAL",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HOME",
    "KUBECONFIG",
    "TMPDIR",
];

/// What the user runs later. It stays closed inside a folder that the operator opens for writing.
const START_UP: &[&str] = &[
    "CARGO_HOME/config.toml",
    "CARGO_HOME/env",
    "HOME/.bash_profile",
    "HOME/.bashrc",
    "HOME/.profile",
    "HOME/.ssh",
    "HOME/.zshenv",
    "HOME/.zshrc",
    "XDG_CONFIG_HOME/autostart",
    "XDG_CONFIG_HOME/fish",
    "XDG_CONFIG_HOME/systemd",
];

pub(super) struct Provisions<'a> {
    step: &'a Confinement,
    home: &'a Home,
    rules: PathRules,
    files: HomeFiles,
    /// What stays hidden inside a folder that it may read.
    private: Vec<PathBuf>,
}

impl<'a> Provisions<'a> {
    /// What a step in `dir` may write to, and the system.
    pub(super) fn new(step: &'a Confinement, home: &'a Home, dir: &Path, temp: &Path) -> Self {
        let logins = programs::ALL.iter().flat_map(|it| places::paths(it.logins, &step.users));
        let private = places::paths(PRIVATE, &step.users).into_iter().chain(logins);
        // A protected file may be a program that it has to run, such as git.
        let folders = step.protected.iter().filter(|path| path.is_dir()).cloned();
        let private = private.filter(|path| path.exists()).chain(folders);
        let private: Vec<_> = private.map(|path| real_path(&path)).collect();
        let mut rules = PathRules::system(&private);
        rules.allow(dir, if step.is_read_only { Access::Read } else { Access::Write });
        for path in step.own.iter().map(PathBuf::as_path).chain([temp, &home.path()]) {
            rules.allow(path, Access::Write);
        }
        Self { step, home, rules, files: HomeFiles::default(), private }
    }

    /// For `guarded`: all that the user can read, with caches of its own.
    pub(super) fn add_everything(&mut self) {
        self.rules.allow("/".as_ref(), Access::Read);
        for cache in
            caches::DOWNLOADS.iter().filter(|it| **it != ".cargo").chain(caches::BUILD_FOLDERS)
        {
            self.files.add(cache.as_ref(), Entry::Own);
        }
        for name in [".global-cache", ".package-cache", ".package-cache-mutate", "git", "registry"]
        {
            self.files.add(&Path::new(".cargo").join(name), Entry::Own);
        }
        let variables = ["HOME", "CARGO_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
        places::find(&variables, &self.step.users).iter().for_each(|place| self.link(place));
    }

    pub(super) fn add_toolchains(&mut self, program: &Path) {
        let found = Toolchains::find(&self.step.users, program);
        let private = [self.private.clone(), found.credentials()].concat();
        let own_program = std::env::current_exe().ok();
        let installations = found.installations.iter().map(|place| &place.path);
        for path in installations.chain(&found.programs).chain(&own_program) {
            self.rules.allow_around(path, Access::Read, &private);
        }
        found.installations.iter().for_each(|place| self.link(place));
    }

    /// Gives the settings whole where it may read them, and otherwise without their secrets.
    pub(super) fn add_settings(&mut self, settings: &ToolSettings, dir: &Path) {
        for (place, text) in &settings.files {
            match (&place.in_home, self.step.is_strict()) {
                (Some(path), true) => self.files.add(path, Entry::Copy(text.clone().into())),
                _ => self.link(place),
            }
        }
        for (path, content) in self.step.home_files.iter().filter(|_| self.step.is_strict()) {
            self.files.add(path, Entry::Copy(content.clone()));
        }
        let is_landlock = self.step.mechanism == Some(Mechanism::Landlock);
        let is_in_checkout = self.step.protected.iter().any(|path| dir.starts_with(path));
        let above = (is_landlock || is_in_checkout).then(|| tool_settings::above(dir));
        let needed = settings.authorities.iter().chain(&self.step.readable).cloned();
        for path in needed.chain(above.into_iter().flatten()) {
            self.rules.allow(&path, Access::Read);
        }
    }

    /// What the operator lists.
    pub(super) fn add_listed(&mut self, dir: &Path) {
        let Confinement { settings, users, protected, .. } = self.step;
        let listed = |paths: &[UserPath]| -> Vec<_> {
            let paths = paths.iter().filter_map(|it| it.under(users.get("HOME").map(Path::new)));
            paths.map(|path| Place::at(path, users)).collect()
        };
        let writable = listed(&settings.allowed.writable);
        if !writable.is_empty() {
            let programs = std::env::split_paths(users.get("PATH").unwrap_or_default());
            let closed = places::paths(START_UP, users).into_iter().chain(protected.clone());
            let closed = closed.chain(programs.filter(|it| it.is_absolute())).chain([dir.into()]);
            let closed: Vec<_> = closed.map(|path| real_path(&path)).collect();
            for place in &writable {
                if place.path.symlink_metadata().is_err() {
                    let _ = std::fs::create_dir_all(&place.path);
                }
                self.rules.allow_around(&place.path, Access::Write, &closed);
            }
        }
        let readable = listed(&settings.allowed.readable);
        readable.iter().for_each(|place| self.rules.allow(&place.path, Access::Read));
        for place in readable.iter().filter(|place| place.path.is_dir()) {
            // Its own caches stay writable.
            let inside = |cache: &&&str| {
                place.in_home.as_ref().is_some_and(|it| Path::new(cache).starts_with(it))
            };
            caches::DOWNLOADS
                .iter()
                .filter(inside)
                .for_each(|it| self.files.add(it.as_ref(), Entry::Own));
            self.link(place);
        }
        for place in readable.iter().filter(|place| place.path.is_file()).chain(&writable) {
            match place.in_home.as_ref().filter(|path| **path != *"") {
                Some(path) => self.files.replace(path, Entry::Link(place.path.clone())),
                None => self.link(place),
            }
        }
    }

    /// Gives an agent's program a state of its own, with copies of the user's settings and logins.
    pub(super) fn add_program(&mut self, program: &ProgramNeeds) -> io::Result<Vec<Login>> {
        let users = &self.step.users;
        let own = self.home.of_program(program.name);
        let mut files = HomeFiles::default();
        for place in places::find(&[program.settings, program.logins].concat(), users) {
            let Some(path) = &place.in_home else { continue };
            files.add(path, copy_of(&place.path));
            if place.path.is_dir() {
                self.rules.allow(&place.path, Access::Read);
            }
            // The program may add to such a folder, so it is the step's own.
            for inside in place.entries() {
                let is_settings = inside
                    .path
                    .metadata()
                    .is_ok_and(|it| it.is_file() && !px_os::is_executable(&it));
                let entry = if is_settings {
                    copy_of(&inside.path)
                } else {
                    Entry::Link(inside.path.clone())
                };
                self.rules.allow(&inside.path, Access::Read);
                inside.in_home.iter().for_each(|path| files.add(path, entry.clone()));
            }
        }
        files.write(&own)?;
        for path in places::find(program.state, users).into_iter().filter_map(|it| it.in_home) {
            if path.extension().is_none_or(|ending| ending != "json") {
                home_files::reach(&own, &path.join("file"))?;
            }
            self.files.replace(&path, Entry::Link(own.join(&path)));
        }
        self.rules.allow(&own, Access::Write);
        let login = |place: Place| Login::of(&place.path, &own.join(place.in_home?));
        Ok(places::find(program.logins, users).into_iter().filter_map(login).collect())
    }

    /// Maven and Gradle can read a second cache. Gives the variables that tell them of the user's.
    pub(super) fn add_java_caches(&mut self, dir: &Path) -> Vec<(&'static str, OsString)> {
        let kinds: [(&[&str], _, _); 2] = [
            (&["pom.xml"], "HOME/.m2/repository", "MAVEN_OPTS"),
            (
                &["build.gradle", "build.gradle.kts"],
                "GRADLE_USER_HOME/caches/modules-2",
                "GRADLE_RO_DEP_CACHE",
            ),
        ];
        let mut vars = Vec::new();
        for (marks, cache, variable) in kinds {
            let cache = Place::of(cache, &self.step.users).map(|place| place.path);
            let is_used = marks.iter().any(|mark| dir.join(mark).exists());
            let Some(cache) = cache.filter(|cache| is_used && cache.exists()) else { continue };
            self.rules.allow(&cache, Access::Read);
            let own = self.step.users.text(variable).unwrap_or_default();
            vars.push(match variable {
                // Maven splits it at spaces, and knows no quotes.
                "MAVEN_OPTS" if cache.to_string_lossy().contains(' ') => continue,
                "MAVEN_OPTS" => {
                    (variable, format!("{own} -Dmaven.repo.local.tail={}", cache.display()).into())
                }
                _ => (variable, cache.with_file_name("").into()),
            });
        }
        vars
    }

    fn link(&mut self, place: &Place) {
        place.in_home.iter().for_each(|path| self.files.add(path, Entry::Link(place.path.clone())));
    }

    /// Writes the home folder's files.
    pub(super) fn finish(self) -> io::Result<PathRules> {
        self.files.write(&self.home.path()).map(|()| self.rules)
    }
}

fn copy_of(file: &Path) -> Entry {
    let content = Some(file).filter(|it| it.is_file()).and_then(|it| std::fs::read(it).ok());
    let Some(content) = content else { return Entry::Absent };
    // Claude Code keeps the prompts of the user's other projects beside its settings.
    if file.ends_with(".claude.json")
        && let Ok(serde_json::Value::Object(mut fields)) = serde_json::from_slice(&content)
    {
        fields.remove("projects");
        return Entry::Copy(serde_json::Value::Object(fields).to_string().into());
    }
    Entry::Copy(content)
}
