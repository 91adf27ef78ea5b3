//! `sandbox` in `agents.json`, and `adapters.sandbox` in a repository.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HostPattern;

/// How far agents and gates are confined. Each is tighter than the one before.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "SandboxLevel")]
#[non_exhaustive]
pub enum Level {
    /// They can do all that the user can.
    Off,
    /// They write only to what is their own, and can read and reach all that the user can.
    Guarded,
    /// They get only what they need: their checkout, the toolchains, their provider and packages.
    #[default]
    Strict,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::Guarded => "guarded",
            Self::Strict => "strict",
        })
    }
}

/// Which of the system's mechanisms to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MechanismChoice {
    /// The first that works: bubblewrap and then Landlock, or Seatbelt on macOS.
    #[default]
    Auto,
    /// Only bubblewrap.
    Bubblewrap,
    /// Only Landlock.
    Landlock,
    /// None, as on a system that has none. Only the level `off` works then.
    None,
}

/// A path that is absolute, or starts with `~`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct UserPath(String);

impl TryFrom<String> for UserPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let path = path.trim();
        let path = path.strip_prefix("$HOME").map_or(path.to_owned(), |rest| format!("~{rest}"));
        if !(path.starts_with('/') || Path::new(&path).starts_with("~")) {
            return Err(format!("the path `{path}` must start with / or ~/"));
        }
        if path.contains('*') {
            return Err(format!("the path `{path}` cannot be a pattern; name its folder"));
        }
        Ok(Self(path))
    }
}

impl UserPath {
    pub(super) fn under(&self, home: Option<&Path>) -> Option<PathBuf> {
        match Path::new(&self.0).strip_prefix("~") {
            Ok(inside) => Some(home?.join(inside)),
            Err(_) => Some(self.0.clone().into()),
        }
    }
}

/// What steps get beyond what their level gives them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Allowed {
    /// More that they may write to. px makes a folder where nothing is.
    pub writable: Vec<UserPath>,
    /// Under `strict`, more that they may read.
    pub readable: Vec<UserPath>,
    /// Under `strict`, more hosts that they may reach.
    pub hosts: Vec<HostPattern>,
    /// Under `strict`, the names of more variables that they get.
    pub env: Vec<String>,
}

impl Allowed {
    /// Adds what `more` has.
    pub fn extend(&mut self, more: Self) {
        fn add<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        add(&mut self.writable, more.writable);
        add(&mut self.readable, more.readable);
        add(&mut self.hosts, more.hosts);
        add(&mut self.env, more.env);
    }

    /// The flags of `px allow` that give it, for a shell.
    pub fn flags(&self) -> Vec<String> {
        let paths =
            |flag, paths: &[UserPath]| Vec::from_iter(paths.iter().map(|it| (flag, it.0.clone())));
        let hosts = self.hosts.iter().map(|host| ("host", host.clone().into())).collect();
        let env = self.env.iter().map(|name| ("env", name.clone())).collect();
        let is_plain =
            |text: &str| text.chars().all(|it| it.is_alphanumeric() || "/._-:".contains(it));
        let flag = |(flag, value): (&str, String)| match is_plain(&value) {
            true => format!("--{flag} {value}"),
            false => format!("--{flag} {}", px_os::shell_word(value.as_ref()).display()),
        };
        let all = [paths("read", &self.readable), paths("write", &self.writable), hosts, env];
        all.concat().into_iter().map(flag).collect()
    }
}

/// How the operator confines agents and gates.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Sandbox")]
#[non_exhaustive]
pub struct Settings {
    /// How far.
    pub level: Level,
    /// What they get beyond that.
    #[serde(flatten)]
    pub allowed: Allowed,
    /// The system's mechanism.
    pub mechanism: MechanismChoice,
    /// How many MiB of memory the processes of one gate may use together.
    pub gate_memory_mb: Option<u64>,
    /// How many processes one gate may have at once.
    pub gate_processes: Option<u64>,
}

/// What a repository asks for. It can only tighten the operator's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Tightening {
    /// The loosest level.
    pub level: Option<Level>,
    /// Of the operator's `writable`, keep only these.
    pub writable: Option<Vec<UserPath>>,
    /// Of the operator's `readable`, keep only these.
    pub readable: Option<Vec<UserPath>>,
    /// Of the operator's `hosts`, keep only these.
    pub hosts: Option<Vec<HostPattern>>,
    /// Of the operator's `env`, keep only these.
    pub env: Option<Vec<String>>,
    /// The highest limit on a gate's memory, in MiB.
    pub gate_memory_mb: Option<u64>,
    /// The highest limit on a gate's processes.
    pub gate_processes: Option<u64>,
}

impl Settings {
    /// Gives the keys by which `asked` would have loosened them.
    pub(crate) fn tighten(&mut self, asked: &Tightening) -> Vec<&'static str> {
        let looser = [
            ("level", asked.level.is_some_and(|level| level < self.level)),
            ("writable", keep_only(&mut self.allowed.writable, asked.writable.as_deref())),
            ("readable", keep_only(&mut self.allowed.readable, asked.readable.as_deref())),
            ("hosts", keep_only(&mut self.allowed.hosts, asked.hosts.as_deref())),
            ("env", keep_only(&mut self.allowed.env, asked.env.as_deref())),
        ];
        self.level = self.level.max(asked.level.unwrap_or(Level::Off));
        // As with px's other limits, 0 stands for none.
        let lower =
            |limits: [Option<u64>; 2]| limits.into_iter().flatten().filter(|n| *n > 0).min();
        self.gate_memory_mb = lower([self.gate_memory_mb, asked.gate_memory_mb]);
        self.gate_processes = lower([self.gate_processes, asked.gate_processes]);
        looser.into_iter().filter(|(_, is)| *is).map(|(key, _)| key).collect()
    }
}

/// Says whether `asked` has something that `allowed` had not.
fn keep_only<T: PartialEq>(allowed: &mut Vec<T>, asked: Option<&[T]>) -> bool {
    let Some(asked) = asked else { return false };
    allowed.retain(|one| asked.contains(one));
    asked.iter().any(|one| !allowed.contains(one))
}
