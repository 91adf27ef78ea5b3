//! The tools, with their schemas taken from the commands' own arguments.

use std::any::TypeId;
use std::time::Duration;

use clap::{Arg, ArgAction, CommandFactory, Parser};
use heck::ToLowerCamelCase;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::invocation::Invocation;

/// Each command, and whether it changes nothing but px's own records. `review` and `abandon` are a
/// person's decisions, and are not here.
const COMMANDS: [(&str, bool); 19] = [
    ("scout", true),
    ("dispatch", false),
    ("handoff", false),
    ("continue", false),
    ("review-code", false),
    ("status", true),
    ("show", true),
    ("queue", true),
    ("diff", true),
    ("log", true),
    ("tell", false),
    ("run", false),
    ("draft", false),
    ("active", false),
    ("integrate", false),
    ("tdd", false),
    ("rolling", false),
    ("specmap", false),
    ("backmerge", false),
];
/// Lifting a protection is a person's decision too. The others are for a terminal.
const WITHHELD: [&str; 5] = ["allow", "no_integration_gates", "format", "follow", "paths"];
/// Less than the minute after which clients give a call up.
const DEFAULT_WAIT: u64 = 45;
const MAX_WAIT: u64 = 3600;

pub(super) enum Call {
    Start(Box<Invocation>),
    Poll(String),
    Cancel(String),
}

fn offered(command: &clap::Command) -> impl Iterator<Item = (String, &Arg)> {
    let args = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && !WITHHELD.contains(&arg.get_id().as_str()));
    args.map(|arg| (arg.get_id().as_str().to_lower_camel_case(), arg))
}

fn schema(arg: &Arg) -> Value {
    let is_number = [TypeId::of::<u8>(), TypeId::of::<u16>()]
        .iter()
        .any(|id| arg.get_value_parser().type_id() == *id);
    let mut schema = match arg.get_action() {
        ArgAction::SetTrue => json!({"type": "boolean"}),
        ArgAction::Append => json!({"type": "array", "items": {"type": "string"}}),
        _ => json!({"type": if is_number { "integer" } else { "string" }}),
    };
    schema["description"] = arg.get_help().map(ToString::to_string).unwrap_or_default().into();
    schema
}

fn tool(
    name: &str,
    description: String,
    mut properties: JsonObject,
    required: Vec<String>,
    is_read_only: bool,
) -> Tool {
    let wait =
        format!("How long to wait for the result before giving a runId [default: {DEFAULT_WAIT}]");
    properties.insert("waitSeconds".into(), json!({"type": "integer", "description": wait}));
    let schema = [
        ("type", json!("object")),
        ("properties", properties.into()),
        ("required", required.into()),
    ];
    let schema: JsonObject =
        schema.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    Tool::new(name.replace('-', "_"), description, schema)
        .annotate(ToolAnnotations::new().read_only(is_read_only))
}

pub(super) fn all() -> Vec<Tool> {
    let px = Invocation::command();
    let commands = COMMANDS.iter().filter_map(|(name, is_read_only)| {
        let command = px.find_subcommand(name)?;
        let mut properties: JsonObject = offered(command).map(|(key, arg)| (key, schema(arg))).collect();
        properties.insert("directory".into(), json!({"type": "string", "description": "The folder to work in [default: the server's]"}));
        let required = offered(command).filter(|(_, arg)| arg.is_required_set()).map(|(key, _)| key).collect();
        Some(tool(name, command.get_about()?.to_string(), properties, required, *is_read_only))
    });
    let of_a_run = [
        ("run_status", "Wait for a run, and give its result", true),
        ("run_cancel", "Stop a run; calling its tool again keeps what has landed", false),
    ];
    let of_a_run = of_a_run.map(|(name, description, is_read_only)| {
        let properties = [("runId".to_owned(), json!({"type": "string"}))].into_iter().collect();
        tool(name, description.into(), properties, vec!["runId".into()], is_read_only)
    });
    commands.chain(of_a_run).collect()
}

/// The call, and how long to wait for it; `None` for an unknown tool.
pub(super) fn parse(
    name: &str,
    mut arguments: JsonObject,
) -> Option<Result<(Call, Duration), String>> {
    arguments.retain(|_, value| !value.is_null());
    let wait =
        arguments.remove("waitSeconds").map_or(Some(DEFAULT_WAIT), |seconds| seconds.as_u64());
    let id = || arguments.get("runId").and_then(Value::as_str).unwrap_or_default().to_owned();
    let call = match name {
        "run_status" => Ok(Call::Poll(id())),
        "run_cancel" => Ok(Call::Cancel(id())),
        _ => {
            let (name, _) =
                COMMANDS.iter().find(|(command, _)| command.replace('-', "_") == name)?;
            let words = command_line(Invocation::command().find_subcommand(name)?, arguments);
            words
                .and_then(|words| {
                    Invocation::try_parse_from(words).map_err(|error| error.to_string())
                })
                .map(|invocation| Call::Start(invocation.into()))
        }
    };
    let wait = wait
        .map(|seconds| Duration::from_secs(seconds.min(MAX_WAIT)))
        .ok_or("waitSeconds must be a whole number".to_owned());
    Some(call.and_then(|call| Ok((call, wait?))))
}

/// A value is joined to its flag or follows `--`, so none can be taken for a flag.
fn command_line(command: &clap::Command, mut arguments: JsonObject) -> Result<Vec<String>, String> {
    let mut words = vec!["px".to_owned(), command.get_name().to_owned()];
    let mut positional = vec!["--".to_owned()];
    if let Some(directory) = arguments.remove("directory") {
        words.push(format!("-C={}", directory.as_str().ok_or("`directory` must be a string")?));
    }
    for (key, arg) in offered(command) {
        let given = arguments.remove(&key);
        // With no selector, the words after it would take its place.
        positional.extend((given.is_none() && key == "selector").then(String::new));
        let values = match given {
            Some(Value::Array(values)) => values,
            value => value.into_iter().collect(),
        };
        for value in values {
            let text =
                value.as_str().map(str::to_owned).or_else(|| Some(value.as_number()?.to_string()));
            match (arg.get_long(), arg.get_action().takes_values(), text) {
                (Some(flag), false, _) if value.is_boolean() => {
                    words.extend((value == true).then(|| format!("--{flag}")))
                }
                (Some(flag), true, Some(text)) => words.push(format!("--{flag}={text}")),
                (None, _, Some(text)) => positional.push(text),
                _ => return Err(format!("`{key}` must be of the type {}", schema(arg)["type"])),
            }
        }
    }
    match arguments.keys().next() {
        Some(unknown) => Err(format!("there is no argument called `{unknown}`")),
        None => Ok([words, positional].concat()),
    }
}
