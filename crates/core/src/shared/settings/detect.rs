//! Finding a project's test command.

use std::path::Path;

use px_agents::store;
use serde_json::Value;

/// A file, something that it must say, and the test command that follows. The first match counts.
const TEST_COMMANDS: &[(&str, &str, &str)] = &[
    ("Cargo.toml", "[workspace", "cargo test --workspace"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", "pytest", "uv run pytest"),
    ("poetry.lock", "pytest", "poetry run pytest"),
    ("pytest.ini", "", "python3 -m pytest"),
    ("pyproject.toml", "pytest", "python3 -m pytest"),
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

/// A lock file, and how its package manager installs and tests.
const NODE_TOOLS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
    ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
    ("package-lock.json", "npm ci", "npm test"),
];

/// The test command of the project in `dir`, and the command that installs what that needs.
pub(crate) fn detect(dir: &Path) -> Option<(&'static str, Option<&'static str>)> {
    let has = |file: &str, text: &str| {
        std::fs::read(dir.join(file))
            .is_ok_and(|bytes| format!("\n{}", store::decode(&bytes)).contains(text))
    };
    let package: Value =
        store::read_json(&dir.join("package.json")).ok().flatten().unwrap_or_default();
    // `npm init` writes a test script that only fails.
    if package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"))
    {
        let tool = NODE_TOOLS.iter().find(|(lock, ..)| dir.join(lock).exists());
        return Some(tool.map_or(("npm test", None), |(_, install, test)| (*test, Some(*install))));
    }
    TEST_COMMANDS
        .iter()
        .find(|(file, text, _)| has(file, text))
        .map(|(.., command)| (*command, None))
}
