//! The results, as the table in `docs/agents.md`.

use anyhow::{Context, Result};

use super::program::Program;
use super::scenes::Verdict;
use super::{Column, scenes};
use crate::workspace;

const BEGIN: &str = "<!-- Written by `cargo xtask conformance --record`. -->\n";
const END: &str = "<!-- End of the results. -->";

/// A program that is not among `columns` keeps what it has in the `earlier` table.
pub(super) fn render(columns: &[Column], earlier: &str) -> String {
    let earlier_row = |label: &str| {
        let cells = earlier.lines().find_map(|line| line.strip_prefix(&format!("| {label} |")));
        cells.unwrap_or_default().split('|').map(str::trim)
    };
    let row = |label: &str, cell: &dyn Fn(&Column) -> String| {
        let cells = Program::ALL.into_iter().filter_map(|program| {
            let kept = || {
                let place = earlier_row("").position(|it| it == format!("`{}`", program.name()))?;
                Some(earlier_row(label).nth(place).unwrap_or("Unverified").to_owned())
            };
            columns.iter().find(|it| it.program == program).map(cell).or_else(kept)
        });
        format!("| {label} | {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let mut table = row("", &|column| format!("`{}`", column.program.name()));
    table += &format!("{}|\n", "|---".repeat(table.matches('|').count() - 1));
    table += &row("Version", &|column| column.version.clone());
    for behaviour in scenes::ALL.iter().flat_map(|scene| scene.behaviours) {
        table += &row(behaviour, &|column| match column.results.get(behaviour) {
            Some(Ok(Verdict::Works)) => "Yes".into(),
            Some(Ok(Verdict::NotOffered)) => "No".into(),
            Some(Err(_)) => "**Fails**".into(),
            None => "Unverified".into(),
        });
    }
    table
}

pub(super) fn write_to_docs(columns: &[Column]) -> Result<()> {
    let path = workspace::root().join("docs/agents.md");
    let page = std::fs::read_to_string(&path)?;
    let parts =
        page.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
    let (before, (earlier, after)) =
        parts.context("docs/agents.md has lost the comments around its table")?;
    let table = render(columns, earlier);
    Ok(std::fs::write(&path, format!("{before}{BEGIN}\n{table}\n{END}{after}"))?)
}
