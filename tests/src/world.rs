//! A folder with its own home, `PATH`, agents and repository.

use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Dir, Script};

/// The only programs that a world can find.
const TOOLS: &[&str] = &[
    "bash",
    "cat",
    "chmod",
    "cp",
    "cut",
    "dirname",
    "basename",
    "git",
    "grep",
    "head",
    "ln",
    "ls",
    "mkdir",
    "mktemp",
    "mv",
    "rm",
    "sed",
    "seq",
    "sh",
    "sleep",
    "sort",
    "ssh-keygen",
    "touch",
    "tr",
    "uname",
    "wc",
    "yes",
];

const CONFIG: &str = "workflow.config.json";
/// Without it, or a gate, no agent's change would land.
const NO_TESTS: &str = r#"{"adapters":{"verification":{"none":true}}}"#;
const EMPTY_GATE: &str = r#"{"adapters":{"verification":{"command":"true"}}}"#;

const REF_FORMAT: &str = "GIT_DEFAULT_REF_FORMAT";

const GIT_CONFIG: &str = "\
[user]\n\tname = Test\n\temail = test@example.com\n\tuseConfigOnly = true\n\
[init]\n\tdefaultBranch = main\n[gc]\n\tauto = 0\n[protocol \"file\"]\n\tallow = always\n";

/// An isolated scene. It dereferences to its repository, `app`, which has one commit on `main`.
///
/// Its sandbox is the default one. Beyond that, steps may write to `~/out` and to `records`. A step
/// has a home folder of its own, so it finds the root as `~/out/../..`.
#[derive(Debug)]
pub struct World {
    /// The folder that holds everything.
    pub root: Dir,
    /// `PARALLIX_HOME`.
    pub state: Dir,
    repo: Dir,
    /// The config of a new repository.
    config: &'static str,
    _temp: Option<TempDir>,
}

impl Deref for World {
    type Target = Dir;

    fn deref(&self) -> &Dir {
        &self.repo
    }
}

impl World {
    /// A world that is deleted when it is dropped.
    pub fn temporary() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let world = Self::inside(temp.path());
        Self { _temp: Some(temp), ..world }
    }

    /// A world that stays, in an empty folder.
    pub fn inside(folder: &Path) -> Self {
        obey_file_modes();
        let path = folder.canonicalize().unwrap();
        for folder in ["bin", "home", "home/out", "state", "records", "tmp", "app"] {
            std::fs::create_dir(path.join(folder)).unwrap();
        }
        for (tool, found) in TOOLS.iter().filter_map(|tool| Some((tool, which::which(tool).ok()?)))
        {
            std::os::unix::fs::symlink(found, path.join("bin").join(tool)).unwrap();
        }
        let folders =
            [("PATH", "bin"), ("HOME", "home"), ("PARALLIX_HOME", "state"), ("TMPDIR", "tmp")];
        let env = folders.map(|(name, folder)| (name.to_owned(), path.join(folder).into())).into();
        let mut root = Dir { path: path.clone(), env }
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_CEILING_DIRECTORIES", path.parent().unwrap())
            .with("TZ", "UTC");
        // So that all the tests can be run on reftables.
        root.env.extend(std::env::var_os(REF_FORMAT).map(|format| (REF_FORMAT.into(), format)));
        root.write("home/.gitconfig", GIT_CONFIG);
        let repo = root.at("app");
        repo.git("init --quiet");
        repo.commit("Start", &[("README.md", "# App\n"), (CONFIG, NO_TESTS)]);
        let world = Self { state: root.at("state"), root, repo, config: NO_TESTS, _temp: None };
        world.sandbox(json!({}));
        world
    }

    /// This new world, with a gate that does nothing in place of `none`, which 0.1.1 refuses.
    #[must_use]
    pub fn with_an_empty_gate(self) -> Self {
        self.write(CONFIG, EMPTY_GATE);
        self.git("commit --quiet --all --amend --no-edit");
        Self { config: EMPTY_GATE, ..self }
    }

    /// Adds a scripted agent, or replaces its script. Agents are chosen in the order added.
    pub fn agent(&self, name: &str, script: Script) -> &Self {
        let file = format!("{name}.sh");
        self.state.write(&file, script.text());
        self.edit_agents(|agents| {
            let command =
                json!(["sh", self.state.path.join(&file), self.root.path.join("records")]);
            agents["agents"][name]["command"] = command;
            let names: Vec<_> = agents["agents"].as_object().unwrap().keys().cloned().collect();
            agents["steps"]["default"] = json!({"eligible": names, "selection": "ordered"});
        })
    }

    /// Adds `author`, which does every step that writes, and `critic`, which reviews its work.
    pub fn crew(&self, author: Script, critic: Script) -> &Self {
        self.agent("author", author).agent("critic", critic);
        self.edit_agents(|agents| agents["steps"]["review"] = json!({"eligible": ["critic"]}))
    }

    /// Changes `agents.json`.
    pub fn edit_agents(&self, edit: impl FnOnce(&mut Value)) -> &Self {
        let mut agents = serde_json::from_str(&self.state.read("agents.json")).unwrap_or(json!({}));
        edit(&mut agents);
        self.state.write("agents.json", agents.to_string());
        self
    }

    /// Sets `sandbox` in `agents.json`.
    pub fn sandbox(&self, mut settings: Value) -> &Self {
        if settings["writable"].is_null() {
            let open = ["records", "home/out"].map(|folder| self.root.path.join(folder));
            settings["writable"] = json!(open);
        }
        self.edit_agents(|agents| agents["sandbox"] = settings)
    }

    /// Turns the sandbox off, for scripts that stand in for the user as well.
    pub fn unconfined(&self) -> &Self {
        self.sandbox(json!({"level": "off"}))
    }

    /// Chooses the level `guarded`, for scripts that send px a signal.
    pub fn guarded(&self) -> &Self {
        self.sandbox(json!({"level": "guarded"}))
    }

    /// Makes another repository beside `app`, with one commit.
    pub fn repo(&self, name: &str) -> Dir {
        self.root.git(&format!("init --quiet {name}"));
        let repo = self.root.at(name);
        repo.commit("Start", &[("name", name), (CONFIG, self.config)]);
        repo
    }

    /// Puts one of this machine's programs on the `PATH`.
    #[track_caller]
    pub fn install(&self, tool: &str) {
        let found = which::which(tool).unwrap_or_else(|_| panic!("{tool} is not installed"));
        std::os::unix::fs::symlink(found, self.root.path.join("bin").join(tool)).unwrap();
    }

    /// Puts this machine's own `program` on the `PATH`. It finds its neighbours, and the system's
    /// programs.
    pub fn lend(&self, name: &str, program: &str) {
        // The link leads the sandbox to its installation.
        let link = self.root.path.join("bin").join(format!("lent-{name}"));
        std::os::unix::fs::symlink(program, link).unwrap();
        let folder = Path::new(program).parent().unwrap().display();
        self.program(name, &format!("PATH='{folder}':/usr/bin:/bin exec '{program}' \"$@\""));
    }

    /// Puts a shell script on the `PATH`.
    pub fn program(&self, name: &str, shell: &str) {
        self.hook(&format!("../bin/{name}"), shell);
    }

    /// Writes a shell script that can be started, at `path` in the repository.
    pub fn hook(&self, path: &str, shell: &str) {
        // Written by another process: a file that this one has open cannot be started.
        let script = r#"mkdir -p "${FILE%/*}"; printf '#!/bin/sh\n%s\n' "$TEXT" > "$FILE"; chmod +x "$FILE""#;
        self.with("TEXT", shell).with("FILE", self.path.join(path)).sh(script);
    }

    /// Every start of a scripted agent so far, as `<agent> <step>`.
    pub fn calls(&self) -> Vec<String> {
        self.root.read("records/calls").lines().map(str::to_owned).collect()
    }

    /// The last prompt under `<agent>-<step>`, with `-<slug>` in a mission.
    pub fn prompt(&self, name: &str) -> String {
        self.root.read(&format!("records/prompt-{name}"))
    }

    /// Commits `workflow.config.json` with these adapters. Without a gate, it says that there are
    /// no tests.
    pub fn configure(&self, mut adapters: Value) {
        if adapters["verification"]["command"].is_null() {
            adapters["verification"]["none"] = true.into();
        }
        self.commit(
            "Configure",
            &[("workflow.config.json", &json!({"adapters": adapters}).to_string())],
        );
    }

    /// Takes the config out of the first commit, as in a repository that is new to px.
    pub fn unconfigure(&self) {
        self.sh("git rm -q workflow.config.json; git commit -q --amend --no-edit");
    }

    /// Commits a config with this gate.
    pub fn gate(&self, command: &str) {
        self.configure(json!({"verification": {"command": command}}));
    }

    /// Writes the Backlog.md task `task-<number>`, and gives its path.
    pub fn task(&self, number: u32, title: &str, dependencies: &[u32]) -> String {
        let path = format!("backlog/tasks/task-{number} - Task.md");
        let dependencies: Vec<_> =
            dependencies.iter().map(|number| format!("task-{number}")).collect();
        let title = json!(title);
        let dependencies = json!(dependencies);
        let front = format!(
            "id: TASK-{number}\ntitle: {title}\nstatus: backlog\nassignee: []\ndependencies: {dependencies}"
        );
        self.write(&path, format!("---\n{front}\n---\n\nDo it.\n"));
        path
    }
}

/// The superuser passes over read-only folders, which stop everyone else. The programs that this
/// thread starts from now on do not.
fn obey_file_modes() {
    #[cfg(target_os = "linux")]
    if rustix::process::geteuid().is_root() {
        use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
        remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE).unwrap();
    }
}
