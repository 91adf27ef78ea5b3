//! What each package manager's files say, and the commands that change them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manager {
    Go,
    Cargo,
    Npm,
    Uv,
}

/// A package in a lock file. Cargo, npm and uv may have several versions of one.
pub(super) struct Locked {
    pub(super) name: String,
    pub(super) version: Version,
    /// Go says so of those that only other packages need.
    pub(super) is_indirect: bool,
}

/// What a manifest requires: each command that would write it, by its section and package.
pub(super) type Requirements = BTreeMap<(String, String), Vec<String>>;

impl Manager {
    pub(super) const ALL: [Self; 4] = [Self::Go, Self::Cargo, Self::Npm, Self::Uv];

    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::Cargo => "cargo",
            Self::Npm => "npm",
            Self::Uv => "uv",
        }
    }

    /// The file with the exact versions, and the one that people edit. For Go they are one.
    pub(super) fn files(self) -> [&'static str; 2] {
        match self {
            Self::Go => ["go.mod", "go.mod"],
            Self::Cargo => ["Cargo.lock", "Cargo.toml"],
            Self::Npm => ["package-lock.json", "package.json"],
            Self::Uv => ["uv.lock", "pyproject.toml"],
        }
    }

    /// The packages of a lock file that come from a registry, unless it cannot be read.
    pub(super) fn locked(self, text: &str) -> Option<Vec<Locked>> {
        let locked = |name: &str, package: &Value| {
            let version = Version(package["version"].as_str()?.into());
            Some(Locked { name: name.into(), version, is_indirect: false })
        };
        Some(match self {
            Self::Go => go_mod(text).0,
            Self::Npm => {
                let lock: Value = serde_json::from_str(text).ok()?;
                let packages = lock["packages"].as_object()?.iter();
                let named = packages
                    .filter_map(|(path, it)| Some((path.rsplit_once("node_modules/")?.1, it)));
                named.filter_map(|(name, package)| locked(name, package)).collect()
            }
            Self::Cargo | Self::Uv => {
                let lock: Value = toml::from_str(text).ok()?;
                let is_registered = |it: &&Value| {
                    it["source"].get("registry").is_some()
                        || it["source"].as_str().is_some_and(|it| !it.starts_with("git+"))
                };
                let packages = lock["package"].as_array()?.iter().filter(is_registered);
                packages.filter_map(|it| locked(it["name"].as_str()?, it)).collect()
            }
        })
    }

    /// A manifest's requirements that a command can write, and all else that it says.
    pub(super) fn manifest(self, text: &str) -> Option<(Requirements, Value)> {
        let mut rest: Value = match self {
            Self::Go => return Some((Requirements::new(), go_mod(text).1.into())),
            Self::Npm => serde_json::from_str(text).ok()?,
            Self::Cargo | Self::Uv => toml::from_str(text).ok()?,
        };
        let mut required = Requirements::new();
        for (section, flag) in self.sections(&rest) {
            let mut add = |name: &str, command: &[&str]| {
                let words = command.iter().copied().chain(flag.as_deref()).map(String::from);
                required.insert((section.clone(), name.into()), words.collect());
            };
            match rest.pointer_mut(&section) {
                Some(Value::Array(list)) => list.retain(|item| {
                    let Some(text) = item.as_str() else { return true };
                    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                    let name = text.split(|c| !is_in_name(c)).next().unwrap_or_default();
                    add(name, &["uv", "add", "--frozen", text]);
                    name.is_empty() || name.starts_with('-')
                }),
                Some(Value::Object(table)) => {
                    for (name, value) in table.iter_mut().filter(|(name, _)| !name.starts_with('-'))
                    {
                        let range = if value.is_object() { &mut value["version"] } else { value };
                        let Value::String(range) = range.take() else { continue };
                        let both = format!("{name}@{range}");
                        match self {
                            Self::Npm => add(name, &[&NPM_INSTALL[..], &[&both]].concat()),
                            _ => add(name, &["cargo", "add", &both]),
                        }
                    }
                }
                _ => {}
            }
        }
        Some((required, rest))
    }

    /// Where a manifest lists requirements, with the flag that has a command write there.
    fn sections(self, manifest: &Value) -> Vec<(String, Option<String>)> {
        let fixed: &[(&str, Option<&str>)] = match self {
            Self::Go => &[],
            Self::Cargo => &[
                ("/dependencies", None),
                ("/dev-dependencies", Some("--dev")),
                ("/build-dependencies", Some("--build")),
            ],
            Self::Npm => &[
                ("/dependencies", None),
                ("/devDependencies", Some("--save-dev")),
                ("/optionalDependencies", Some("--save-optional")),
            ],
            Self::Uv => &[("/project/dependencies", None)],
        };
        let mut all: Vec<_> =
            fixed.iter().map(|(at, flag)| ((*at).into(), flag.map(String::from))).collect();
        for (table, flag) in
            [("/project/optional-dependencies", "--optional"), ("/dependency-groups", "--group")]
        {
            let groups =
                manifest.pointer(table).and_then(Value::as_object).filter(|_| self == Self::Uv);
            let names = groups.into_iter().flat_map(|groups| groups.keys());
            all.extend(
                names.map(|name| (format!("{table}/{name}"), Some(format!("{flag}={name}")))),
            );
        }
        all
    }

    /// The command that takes a package of the lock file to version `to`, or for npm at least there.
    /// `from` says which of several versions is meant.
    pub(super) fn raise(
        self,
        name: &str,
        from: Option<&Version>,
        to: &Version,
    ) -> Option<Vec<String>> {
        let to = &to.0;
        let which = from.map_or(name.into(), |Version(from)| format!("{name}@{from}"));
        let words: &[&str] = match self {
            Self::Go => &["go", "get", &format!("{name}@{to}")],
            Self::Cargo => &["cargo", "update", &which, "--precise", to],
            Self::Npm => {
                &["npm", "update", "--package-lock-only", "--ignore-scripts", "--no-audit", name]
            }
            Self::Uv => &["uv", "lock", &format!("--upgrade-package={name}=={to}")],
        };
        (!name.starts_with('-')).then(|| words.iter().map(|word| (*word).into()).collect())
    }

    /// The command that makes a module's files agree with one another.
    pub(super) fn settle(self) -> String {
        match self {
            Self::Go => {
                "go mod tidy && if [ -e vendor/modules.txt ]; then go mod vendor; fi".into()
            }
            Self::Cargo => "cargo update --workspace".into(),
            Self::Npm => NPM_INSTALL.join(" "),
            Self::Uv => "uv lock".into(),
        }
    }
}

const NPM_INSTALL: [&str; 5] =
    ["npm", "install", "--package-lock-only", "--ignore-scripts", "--no-audit"];

/// What a `go.mod` requires, and its other directives.
fn go_mod(text: &str) -> (Vec<Locked>, Vec<String>) {
    let mut required = Vec::new();
    let mut others = Vec::new();
    let mut block = None;
    for line in text.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        match block.into_iter().chain(code.split_whitespace()).collect::<Vec<_>>()[..] {
            [directive, "("] => block = Some(directive),
            [_, ")"] => block = None,
            ["require", name, version] => required.push(Locked {
                name: name.trim_matches('"').into(),
                version: Version(version.into()),
                is_indirect: comment.trim_start().starts_with("indirect"),
            }),
            [] | [_] => {}
            ref words => others.push(words.join(" ")),
        }
    }
    (required, others)
}

/// Adds the newest version of each package that only `go.sum` names.
pub(super) fn add_from_go_sum(packages: &mut Vec<Locked>, sums: &str) {
    let required = packages.len();
    for line in sums.lines() {
        let [name, version, _] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        let version = Version(version.trim_end_matches("/go.mod").into());
        match packages.iter().position(|it| it.name == name) {
            None => packages.push(Locked { name: name.into(), version, is_indirect: true }),
            Some(at) if at >= required && packages[at].version.is_below(&version) => {
                packages[at].version = version;
            }
            Some(_) => {}
        }
    }
}
