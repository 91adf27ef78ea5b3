use std::path::PathBuf;

use px_core::tdd::{Coverage, Scenario, specmap};
use px_core::{Exit, Result, frontend};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A feature file, or a folder of them [default: features]
    path: Option<PathBuf>,
    /// Change nothing, and exit with 2 if a tag or a test is missing
    #[arg(long)]
    check: bool,
    /// Print only the scenarios that lack a test, as a ticket for `px rolling --text -`
    #[arg(long)]
    uncovered: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let map = specmap(&session.context, args.path.as_deref(), !args.check)?;
    let open: Vec<_> =
        map.scenarios.iter().filter(|scenario| scenario.coverage != Coverage::Covered).collect();
    let row = |scenario: &Scenario| {
        let coverage = match scenario.coverage {
            Coverage::Covered => "covered",
            Coverage::Ambiguous => "ambiguous",
            _ => "uncovered",
        };
        [format!("@{}", scenario.tag), coverage.to_owned(), scenario.tests.join(", ")]
    };
    let as_ticket = |Scenario { tag, name, file, steps, .. }: &&Scenario| {
        format!(
            "Implement this scenario of {file}, and put @{tag} in a comment on its test:\n{name}\n  {}\n\n",
            steps.join("\n  ")
        )
    };
    let text = match args.uncovered {
        true => open.iter().map(as_ticket).collect(),
        false => format!(
            "{}\n\n{} of {} have no certain test; tags {}: {}, and {} on tests",
            frontend::table(["SCENARIO", "COVERAGE", "TESTS"], map.scenarios.iter().map(row)),
            open.len(),
            map.scenarios.len(),
            if args.check { "missing" } else { "added" },
            map.missing_tags.len(),
            map.missing_coverage_tags.len(),
        ),
    };
    let has_failed = args.check && !(open.is_empty() && map.missing_tags.is_empty());
    Ok(Report::new(&map, text).exiting(if has_failed { Exit::DidNotPass } else { Exit::Done }))
}
