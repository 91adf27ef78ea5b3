//! px's entries in an agent program's own settings. Everything else in the file stays.

use std::path::Path;

use px_core::agents::store::{self, FileError};
use serde_json::{Map, Value, json};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table};

const NAME: &str = "px";

/// Whether px is being installed or uninstalled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
}

pub(super) enum Entry {
    /// The MCP server, in the table of that name. One that the user has set up stays as it is.
    Server { table: &'static str, value: Value },
    /// The same, where a TOML file has a list of servers that each carry their name.
    ListedServer { list: &'static str, value: Value },
    /// The `$schema` of a JSON file. Where it is missing, opencode edits the file in every checkout.
    Schema(&'static str),
    /// Claude Code, Codex and Gemini agree on its form.
    StartHook,
}

/// The file with the entries put in or taken out; `None` where nothing is left in it.
pub(super) fn merged(
    path: &Path,
    text: Option<&str>,
    entries: &[Entry],
    direction: Direction,
) -> Result<Option<String>, FileError> {
    let given = text.filter(|text| !text.trim().is_empty());
    let changed = match is_toml(path) {
        true => in_toml(path, given.unwrap_or_default(), entries, direction)?,
        false => in_json(path, given.unwrap_or("{}"), entries, direction)?,
    };
    Ok(match changed {
        Some(new) => Some(new).filter(|new| !["", "{}"].contains(&new.trim())),
        None => text.map(str::to_owned),
    })
}

/// The text of a settings file with nothing in it.
pub(super) fn empty(path: &Path) -> &'static str {
    if is_toml(path) { "" } else { "{}\n" }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "toml")
}

fn in_json(
    path: &Path,
    text: &str,
    entries: &[Entry],
    direction: Direction,
) -> Result<Option<String>, FileError> {
    let mut file: Map<String, Value> = store::parse_json(path, text.as_bytes())?;
    let before = file.clone();
    for entry in entries {
        match entry {
            Entry::Server { table, value } => edit_table(&mut file, table, |servers| {
                match direction {
                    Direction::In => drop(servers.entry(NAME).or_insert(value.clone())),
                    Direction::Out => servers.retain(|name, own| name != NAME || own != value),
                }
                Some(())
            })
            .ok_or_else(|| misshapen(path, table))?,
            Entry::StartHook => {
                edit_table(&mut file, "hooks", |hooks| edit_hooks(hooks, direction))
                    .ok_or_else(|| misshapen(path, "hooks"))?
            }
            Entry::Schema(url) => edit_schema(&mut file, url, direction),
            Entry::ListedServer { .. } => {}
        }
    }
    Ok((file != before).then(|| format!("{:#}\n", Value::Object(file))))
}

/// A table that `edit` empties is dropped. `None` says that something has another form.
fn edit_table(
    file: &mut Map<String, Value>,
    key: &str,
    edit: impl FnOnce(&mut Map<String, Value>) -> Option<()>,
) -> Option<()> {
    let before = file.get(key).map_or(Some(Map::new()), |table| table.as_object().cloned())?;
    let mut table = before.clone();
    edit(&mut table)?;
    if table != before {
        file.insert(key.into(), table.into());
        file.retain(|name, table| name != key || *table != json!({}));
    }
    Some(())
}

fn edit_hooks(events: &mut Map<String, Value>, direction: Direction) -> Option<()> {
    let own = json!({"hooks": [{"type": "command", "command": "px continue --hook"}]});
    let hooks = events.entry("SessionStart").or_insert(json!([])).as_array_mut()?;
    match direction {
        Direction::In => hooks.extend((!hooks.contains(&own)).then_some(own)),
        Direction::Out => hooks.retain(|hook| *hook != own),
    }
    events.retain(|event, hooks| event != "SessionStart" || *hooks != json!([]));
    Some(())
}

/// It is taken out only where nothing else is left.
fn edit_schema(file: &mut Map<String, Value>, url: &str, direction: Direction) {
    match (direction, file.get("$schema")) {
        (Direction::In, None) => drop(file.shift_insert(0, "$schema".into(), url.into())),
        (Direction::Out, Some(own)) if own == url && file.len() == 1 => file.clear(),
        _ => {}
    }
}

fn in_toml(
    path: &Path,
    text: &str,
    entries: &[Entry],
    direction: Direction,
) -> Result<Option<String>, FileError> {
    let mut file: DocumentMut = text.parse().map_err(|error| FileError::invalid(path, error))?;

    let mut has_changed = false;
    for entry in entries {
        let (key, value, edit): (_, _, Edit) = match entry {
            Entry::Server { table, value } => (table, value, in_table),
            Entry::ListedServer { list, value } => (list, value, in_list),
            Entry::Schema(_) | Entry::StartHook => continue,
        };
        let own =
            toml_edit::ser::to_document(value).map_err(|error| FileError::invalid(path, error))?;
        has_changed |= edit(file.entry(key).or_insert(Item::None), own.into_table(), direction)
            .ok_or_else(|| misshapen(path, key))?;
    }
    Ok(has_changed.then(|| file.to_string()))
}

/// Says whether the servers changed, unless they do not have the form that it edits.
type Edit = fn(&mut Item, Table, Direction) -> Option<bool>;

fn in_table(servers: &mut Item, own: Table, direction: Direction) -> Option<bool> {
    let mut unnamed = Table::new();
    unnamed.set_implicit(true);
    let servers = servers.or_insert(unnamed.into()).as_table_like_mut()?;
    match (direction, servers.get(NAME).map(|server| is_same(server, &own))) {
        (Direction::In, None) => drop(servers.insert(NAME, own.into())),
        (Direction::Out, Some(true)) => drop(servers.remove(NAME)),
        _ => return Some(false),
    }
    Some(true)
}

fn in_list(servers: &mut Item, own: Table, direction: Direction) -> Option<bool> {
    let mut list = match servers.clone() {
        Item::None => ArrayOfTables::new(),
        empty if empty.as_array().is_some_and(Array::is_empty) => ArrayOfTables::new(),
        given => given.into_array_of_tables().ok()?,
    };
    let place =
        list.iter().position(|server| server.get("name").and_then(Item::as_str) == Some(NAME));
    match (direction, place) {
        (Direction::In, None) => list.push(own),
        (Direction::Out, Some(place)) if is_same(list.get(place)?, &own) => {
            drop(list.remove(place))
        }
        _ => return Some(false),
    }
    *servers = list.into();
    Some(true)
}

fn is_same(server: &impl ToString, own: &Table) -> bool {
    server.to_string().trim() == own.to_string().trim()
}

fn misshapen(path: &Path, key: &str) -> FileError {
    FileError::invalid(path, format!("`{key}` does not have the form that its program documents"))
}
