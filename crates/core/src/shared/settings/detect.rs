//! Finding a project's test command, and the command that installs what that needs.

use std::path::Path;

use px_agents::{Environment, store};
use serde_json::Value;

/// A file, something that it must say, and the test command that follows.
const TEST_COMMANDS: &[(&str, &str, &str)] = &[
    ("Cargo.toml", "[workspace", "cargo test --workspace"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("go.work", "", "go test work"),
];

/// More of those, which come after Python's.
const OTHER_TEST_COMMANDS: &[(&str, &str, &str)] = &[
    ("tox.ini", "", "tox"),
    ("gradlew", "", "./gradlew test"),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    ("Gemfile", "rspec", "bundle exec rspec"),
    ("Makefile", "\ntest:", "make test"),
    ("Makefile", "\ncheck:", "make check"),
    ("justfile", "\ntest:", "just test"),
];

/// A file, and how the package manager that it shows installs and tests.
const NODE_TOOLS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
    (".yarnrc.yml", "yarn install --immutable", "yarn test"),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
    ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
    ("package-lock.json", "npm ci", "npm test"),
    ("npm-shrinkwrap.json", "npm ci", "npm test"),
];

/// The usual names of the extras and groups that hold what Python's tests need.
const TEST_GROUPS: [&str; 4] = ["dev", "test", "tests", "testing"];
const REQUIREMENTS: [&str; 5] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
];
const IN_VENV: &str = ".venv/bin/python";

/// One way to test a project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Recipe {
    /// The program that it starts with.
    program: String,
    pub(crate) set_up: Option<String>,
    pub(crate) test: String,
}

impl Recipe {
    fn new(set_up: Option<&str>, test: &str) -> Self {
        let program = set_up.unwrap_or(test).split(' ').next().unwrap_or_default().to_owned();
        Self { program, set_up: set_up.map(str::to_owned), test: test.to_owned() }
    }

    /// Whether its test command exists only after its set-up.
    pub(crate) fn needs_its_set_up(&self) -> bool {
        self.test.starts_with(IN_VENV)
    }
}

/// The ways to test a project.
#[derive(Default)]
pub(crate) struct Detected {
    /// Those whose programs are installed, the likeliest first.
    pub(crate) recipes: Vec<Recipe>,
    /// The programs that others would need.
    pub(crate) missing: Vec<String>,
}

pub(crate) fn detect(dir: &Path, env: &Environment) -> Detected {
    let listed = |table: &[(&str, &str, &str)]| {
        let mut found = table.to_vec();
        found.retain(|(file, text, _)| read(dir, file).is_some_and(|it| it.contains(text)));
        found.dedup_by_key(|(file, ..)| *file);
        found.into_iter().map(|(.., test)| Recipe::new(None, test)).collect::<Vec<_>>()
    };
    let mut detected = Detected::default();
    let all = [node(dir), listed(TEST_COMMANDS), python(dir), listed(OTHER_TEST_COMMANDS)];
    for recipe in all.concat() {
        match env.find_program(&recipe.program, dir) {
            Some(_) => detected.recipes.push(recipe),
            None => detected.missing.push(recipe.program),
        }
    }
    detected.missing.dedup();
    detected
}

/// A file's text, with a line break before it.
fn read(dir: &Path, file: &str) -> Option<String> {
    Some(format!("\n{}", store::decode(&store::read(&dir.join(file)).ok()??)))
}

fn node(dir: &Path) -> Vec<Recipe> {
    let package: Value =
        store::read_json(&dir.join("package.json")).ok().flatten().unwrap_or_default();
    // `npm init` writes a test script that only fails.
    if package["scripts"]["test"].as_str().is_none_or(|it| it.contains("no test specified")) {
        return Vec::new();
    }
    let has_packages =
        ["dependencies", "devDependencies"].iter().any(|key| package[key].is_object());
    vec![match NODE_TOOLS.iter().find(|(lock, ..)| dir.join(lock).exists()) {
        Some((_, install, test)) => Recipe::new(Some(install), test),
        None => Recipe::new(has_packages.then_some("npm install --no-package-lock"), "npm test"),
    }]
}

/// Each checkout gets an environment of its own, in which the project is that checkout's.
fn python(dir: &Path) -> Vec<Recipe> {
    let places = ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "uv.lock", "poetry.lock"];
    let names_pytest = |file: &&str| read(dir, file).is_some_and(|text| text.contains("pytest"));
    let has_own_file = ["pytest.ini", "conftest.py"].iter().any(|file| dir.join(file).exists());
    if !has_own_file && !places.iter().chain(&REQUIREMENTS).any(names_pytest) {
        return Vec::new();
    }
    let project = read(dir, "pyproject.toml").and_then(|text| toml::from_str::<Value>(&text).ok());
    let project = project.unwrap_or_default();
    let named =
        |table: &Value| Vec::from_iter(TEST_GROUPS.into_iter().filter(|it| table[it].is_array()));
    let extras = named(&project["project"]["optional-dependencies"]);
    let groups = named(&project["dependency-groups"]);
    let flags = |flag: &str, names: &[&str]| {
        String::from_iter(names.iter().map(|it| format!(" {flag} {it}")))
    };
    let is_ignored = read(dir, ".gitignore").is_some_and(|text| text.contains(".venv"));
    let ignore = if is_ignored { "" } else { " && echo '*' > .venv/.gitignore" };
    let in_venv = format!("{IN_VENV} -m pytest");

    let mut recipes = Vec::new();
    if dir.join("uv.lock").exists() {
        let wanted = flags("--extra", &extras) + &flags("--group", &groups);
        recipes.push(Recipe::new(
            Some(&format!("uv sync --frozen{wanted}")),
            "uv run --frozen pytest",
        ));
    }
    if dir.join("poetry.lock").exists() {
        let install =
            "unset VIRTUAL_ENV CONDA_PREFIX; POETRY_VIRTUALENVS_IN_PROJECT=true poetry install";
        let recipe = Recipe::new(Some(&format!("{install}{ignore}")), &in_venv);
        recipes.push(Recipe { program: "poetry".into(), ..recipe });
    }
    let files: Vec<_> = REQUIREMENTS.into_iter().filter(|file| dir.join(file).exists()).collect();
    let mut wanted = flags("-r", &files) + &flags("--group", &groups);
    let is_package = ["project", "build-system"].iter().any(|key| project[key].is_object());
    if is_package || dir.join("setup.py").exists() {
        wanted += &if extras.is_empty() {
            " -e .".into()
        } else {
            format!(" -e '.[{}]'", extras.join(","))
        };
    }
    if !wanted.is_empty() {
        let install = format!("{IN_VENV} -m pip install --quiet");
        // `--group` came with pip 25.1.
        let upgrade =
            if groups.is_empty() { String::new() } else { format!(" && {install} 'pip>=25.1'") };
        let set_up = format!("python3 -m venv .venv{ignore}{upgrade} && {install}{wanted} pytest");
        recipes.push(Recipe::new(Some(&set_up), &in_venv));
    }
    recipes.push(Recipe::new(None, "python3 -m pytest"));
    recipes
}
