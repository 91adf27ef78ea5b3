//! The agents that are out of use, shared by every px process of one operator.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::store::{self, FileError, Lock};
use crate::{Agent, AgentName, Host, Hour};

/// Why an agent is out of use, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Block {
    /// The local hour at which it ends, as `YYYY-MM-DD HH`. Without one it lasts until it is lifted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Hour>,
    /// The exact time that the agent's program gave, of which `until` is the rounding.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
    /// Why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Block {
    /// When it ends. `until` wins where someone has edited it away from the exact time.
    pub fn end(&self, zone: &TimeZone) -> Option<Timestamp> {
        let until = self.until?;
        let exact = self.resets_at.filter(|exact| Hour::at_or_after(*exact, zone) == until);
        Some(exact.unwrap_or_else(|| until.start(zone)))
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until {
            Some(until) => write!(f, "blocked until {until}:00")?,
            None => f.write_str("blocked until it is unblocked")?,
        }
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

/// The content of `agents.local.json`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlocklistFile {
    /// The agents that are out of use, by name.
    blocklist: BTreeMap<AgentName, Entry>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = r#"expected true, false, {"blocked": true or false} or {"until": "YYYY-MM-DD HH"}"#
)]
enum Entry {
    Flag(bool),
    Detailed {
        blocked: Option<bool>,
        #[serde(flatten)]
        block: Block,
    },
}

impl Entry {
    fn into_block(self) -> Option<Block> {
        match self {
            Self::Flag(blocked) => blocked.then(Block::default),
            Self::Detailed { blocked: Some(false), .. } => None,
            Self::Detailed { blocked, block } => {
                (blocked.is_some() || block.until.is_some()).then_some(block)
            }
        }
    }
}

/// `agents.local.json`. A malformed file is an error, and is never written to.
#[derive(Clone, Debug)]
pub struct Blocklist {
    path: PathBuf,
}

impl Blocklist {
    /// The operator's blocklist, which need not exist yet.
    pub fn of(host: &Host) -> Self {
        let path = host.home.join("agents.local.json");
        // Operators link such files into a dotfiles repository; the link must survive a write.
        Self { path: path.canonicalize().unwrap_or(path) }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The blocks that are in force at `now`, by the name that the file uses.
    pub(crate) fn in_force(
        &self,
        now: &ZonedDateTime,
    ) -> Result<BTreeMap<AgentName, Block>, FileError> {
        let file: BlocklistFile = store::read_json(&self.path)?.unwrap_or_default();
        let blocks =
            file.blocklist.into_iter().filter_map(|(name, e)| Some((name, e.into_block()?)));
        let holds =
            |block: &Block| block.end(now.time_zone()).is_none_or(|end| end > now.timestamp());
        Ok(blocks.filter(|(_, block)| holds(block)).collect())
    }

    /// The block on `agent` at `now`, under any of its names.
    pub fn block_on(&self, agent: &Agent, now: &ZonedDateTime) -> Result<Option<Block>, FileError> {
        let mut blocks = self.in_force(now)?;
        Ok(agent.names().find_map(|name| blocks.remove(name)))
    }

    /// Blocks `agent`, in place of any earlier block.
    pub fn block(&self, agent: &Agent, block: &Block) -> Result<(), FileError> {
        self.edit(|entries| set(entries, agent.name(), Some(block)))
    }

    /// Blocks `agent` for a limit that it hit, unless it is already blocked for longer.
    pub(crate) fn extend(&self, agent: &Agent, block: &Block) -> Result<(), FileError> {
        self.edit(|entries| {
            let current = entries.get(agent.name().as_str()).map(Entry::deserialize);
            let current = current.and_then(Result::ok).and_then(Entry::into_block);
            if current.is_none_or(|current| current.until.is_some_and(|u| Some(u) <= block.until)) {
                set(entries, agent.name(), Some(block));
            }
        })
    }

    /// Lifts any block on `agent`.
    pub fn unblock(&self, agent: &Agent) -> Result<(), FileError> {
        self.edit(|entries| agent.names().for_each(|name| set(entries, name, None)))
    }

    /// If there is no blocklist yet, makes one from the places where parallix used to keep it.
    /// Later files win, and none is changed. Gives what the operator should be told.
    pub fn migrate(&self, legacy: &[PathBuf]) -> Result<Vec<String>, FileError> {
        if self.path.exists() || !legacy.iter().any(|path| path.exists()) {
            return Ok(Vec::new());
        }
        let _lock = Lock::wait(&self.path.with_extension("lock"))?;
        let mut notes = Vec::new();
        let mut merged: BTreeMap<String, (Value, &Path)> = BTreeMap::new();
        for path in legacy {
            let entries = match read_whole(path) {
                Ok(mut file) => file.remove("blocklist"),
                Err(error) => {
                    notes.push(format!("skipped an old blocklist: {error}"));
                    continue;
                }
            };
            let Some(Value::Object(entries)) = entries else { continue };
            for (name, value) in entries {
                let replaced = merged.insert(name.clone(), (value.clone(), path));
                if let Some((old, source)) = replaced.filter(|(old, _)| *old != value) {
                    let path = path.display();
                    let source = source.display();
                    notes.push(format!(
                        "{name}: took {value} from {path}, over {old} from {source}"
                    ));
                }
            }
        }
        if !merged.is_empty() && !self.path.exists() {
            let entries: Map<_, _> = merged.into_iter().map(|(name, (v, _))| (name, v)).collect();
            store::write_json(&self.path, &json!({ "blocklist": entries }))?;
            notes.push(format!("copied the old blocklist to {}", self.path.display()));
        }
        Ok(notes)
    }

    fn edit(&self, change: impl FnOnce(&mut Map<String, Value>)) -> Result<(), FileError> {
        let _lock = Lock::wait(&self.path.with_extension("lock"))?;
        let mut file = read_whole(&self.path)?;
        if let Value::Object(entries) = file.entry("blocklist").or_insert_with(|| json!({})) {
            change(entries);
        }
        store::write_json(&self.path, &file)
    }
}

/// The file with every key, once it is known to be well formed.
fn read_whole(path: &Path) -> Result<Map<String, Value>, FileError> {
    let Some(bytes) = store::read(path)? else { return Ok(Map::new()) };
    store::parse_json::<BlocklistFile>(path, &bytes)?;
    store::parse_json(path, &bytes)
}

/// Replaces px's keys in an entry, and keeps anyone else's.
fn set(entries: &mut Map<String, Value>, name: &AgentName, block: Option<&Block>) {
    let mut entry =
        entries.get(name.as_str()).and_then(Value::as_object).cloned().unwrap_or_default();
    entry.retain(|key, _| !["blocked", "until", "resetsAt", "reason"].contains(&key.as_str()));
    if block.is_none() && entry.is_empty() {
        entries.shift_remove(name.as_str());
        return;
    }
    if block.is_none_or(|block| block.until.is_none()) {
        entry.insert("blocked".into(), block.is_some().into());
    }
    if let Value::Object(fields) = json!(block) {
        entry.extend(fields);
    }
    entries.insert(name.to_string(), entry.into());
}
