//! The commands and flags, as `--help` lists them.

use std::sync::LazyLock;

use anyhow::Result;
use px_tests::World;
use regex::Regex;

use super::offer::Offer;
use crate::programs::Programs;
use crate::workspace;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static FLAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ {2,6}(?<names>-[\w-]+(?:, --[\w-]+)?)(?<value> \[?<[^>]+>)?"));
static CHOICES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[possible\s+values:\s([^\]]+)\]"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^  ([a-z][a-z-]*)\s"));
static OPERAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^  [<\[]"));

pub(super) fn offer(programs: &Programs) -> Result<Offer> {
    let world = World::temporary();
    let mut offer = Offer::default();
    let mut pending = vec![vec!["px".to_owned()], vec!["xab".to_owned()]];
    while let Some(words) = pending.pop() {
        let mut command = world.command(programs.path(&words[0]));
        let help = workspace::output(command.args(&words[1..]).arg("--help"))?;
        read_help(&words.join(" "), &help, &mut offer);
        let inner = COMMAND.captures_iter(section(&help, "Commands:"));
        let inner = inner.map(|found| found[1].to_owned()).filter(|name| name != "help");
        pending.extend(inner.map(|name| [words.clone(), vec![name]].concat()));
    }
    Ok(offer)
}

fn section<'a>(help: &'a str, heading: &str) -> &'a str {
    help.split("\n\n").find(|paragraph| paragraph.starts_with(heading)).unwrap_or_default()
}

fn read_help(command: &str, help: &str, offer: &mut Offer) {
    let usage = section(help, "Usage:").lines().next().unwrap_or_default();
    // An optional list reads `[-- <PATHS>...]`.
    let is_needed = |word: &&str| word.starts_with('<') && !word.ends_with(']');
    let needed = usage.split(' ').filter(is_needed).count();
    offer.add(format!("`{command}` needs {needed} values"));
    for position in 1..=OPERAND.find_iter(section(help, "Arguments:")).count() {
        offer.add(format!("`{command}` takes operand {position}"));
    }
    for flag in FLAG.captures_iter(help) {
        let kind = if flag.name("value").is_some() { "takes a value" } else { "is a switch" };
        for name in flag["names"].split(", ") {
            offer.add(format!("`{command} {name}` {kind}"));
        }
    }
    for choices in CHOICES.captures_iter(help) {
        for choice in choices[1].split(',') {
            offer.add(format!("`{command}` accepts the value {}", choice.trim()));
        }
    }
}
