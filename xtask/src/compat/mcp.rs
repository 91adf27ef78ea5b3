//! The MCP tools, as a client is told of them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use anyhow::{Context, Result};
use px_tests::World;
use serde_json::{Value, json};

use super::offer::Offer;
use crate::programs::Programs;

pub(super) fn offer(programs: &Programs) -> Result<Offer> {
    let mut offer = Offer::default();
    for tool in list_tools(programs)?.as_array().into_iter().flatten() {
        let name = &tool["name"];
        let schema = &tool["inputSchema"];
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        offer.add(format!("{name} needs {}", json!(required)));
        for (argument, form) in schema["properties"].as_object().into_iter().flatten() {
            offer.add(format!("{name} takes {argument}, of the type {}", form["type"]));
        }
    }
    Ok(offer)
}

fn list_tools(programs: &Programs) -> Result<Value> {
    let world = World::temporary();
    let mut command = world.command(programs.path("px"));
    let mut server = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut requests = server.stdin.take().context("no stdin")?;
    let mut replies = BufReader::new(server.stdout.take().context("no stdout")?).lines();
    let mut next_reply =
        || -> Result<Value> { Ok(replies.next().context("the MCP server ended")??.parse()?) };
    let client = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "compat", "version": "1"},
    });
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client});
    writeln!(requests, "{initialize}")?;
    next_reply()?;
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}))?;
    let tools = next_reply()?["result"]["tools"].take();
    drop(requests);
    server.wait()?;
    Ok(tools)
}
