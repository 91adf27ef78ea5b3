use clap::ValueEnum;
use px_core::review::{Location, PanelFinding, PanelReport, Severity};
use px_core::review_code::{CodeReview, Fix, Options, Selection, sarif};
use px_core::{Context, Exit, Question, Result};

use crate::report::Report;
use crate::session::Session;

const MENU: &str = "What should be done?
  1  fix the critical findings
  2  fix the critical and important ones
  3  fix some, by id
  4  fix none, and file all as backlog tasks
  5  nothing
Choose [5]:";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// `staged`, `working`, a revision (for all after it), a range or a path [default: the branch]
    scope: Option<String>,
    /// The branch to compare with [default: the primary one]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fix these findings, one commit each: critical, important (and above), or ids with commas
    #[arg(long, value_name = "WHICH")]
    fix: Option<Selection>,
    /// File the findings that are not fixed as backlog tasks
    #[arg(long)]
    defer: bool,
    /// Exit with 2 if a finding of this severity or above is left: critical, important or minor
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// How to print the report
    #[arg(long, default_value = "text", conflicts_with = "json")]
    format: Format,
    /// The agent for every role [default: spread over the families]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The agent that fixes
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// When every agent is out, sleep until the first reset
    #[arg(long)]
    wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Sarif,
}

pub(super) async fn run(mut args: Args, session: &Session) -> Result<Report> {
    let context = session.waiting(args.wait);
    let mut options = Options::default();
    options.scope = args.scope.as_deref().map(Into::into).unwrap_or_default();
    options.base = args.base.take();
    options.reviewer = args.reviewer.as_deref().map(Into::into);
    options.agent = args.agent.as_deref().map(Into::into);
    let review = CodeReview::open(&context, options)?;
    let mut found = None;
    if let Some(selection) = &args.fix {
        review.branch_to_fix()?;
        found = review.report_with(selection)?;
    }
    if found.is_none() {
        found = review.review().await?;
    }
    let mut text = found.as_ref().map_or("no changes to review\n".into(), describe);
    let report = found.unwrap_or_default();

    let is_decided =
        args.fix.is_some() || args.defer || args.fail_on.is_some() || args.format == Format::Sarif;
    if context.asker.is_some() && !is_decided && !report.findings.is_empty() {
        Report::new((), std::mem::take(&mut text)).print(false);
        (args.fix, args.defer) = choose(&context, &review, &report).await?;
    }
    let fixes = match &args.fix {
        Some(selection) => review.fix(&selection.of(&report)?).await?,
        None => Vec::new(),
    };
    let is_fixed =
        |found: &&PanelFinding| fixes.iter().any(|fix| fix.id == found.id && fix.commit.is_some());
    let left: Vec<_> = report.findings.iter().filter(|found| !is_fixed(found)).collect();
    let tasks = if args.defer { review.defer(&left)? } else { Vec::new() };
    text.extend(
        fixes.iter().map(describe_fix).chain(tasks.iter().map(|task| format!("filed {task}\n"))),
    );

    let has_failed = report.reviewers.iter().any(|reviewer| reviewer.failure.is_some())
        || fixes.iter().any(|fix| fix.commit.is_none())
        || args
            .fail_on
            .is_some_and(|least| left.iter().any(|found| found.finding.severity >= least));
    let text = if args.format == Format::Sarif { format!("{:#}\n", sarif(&report)) } else { text };
    let printed = Report::new(&report, text).with("fixes", fixes).with("tasks", tasks);
    Ok(printed.exiting(if has_failed { Exit::DidNotPass } else { Exit::Done }))
}

/// What to fix, and whether to file the rest.
async fn choose(
    context: &Context,
    review: &CodeReview,
    report: &PanelReport,
) -> Result<(Option<Selection>, bool)> {
    let ask = async |text: &str| {
        Ok::<_, px_core::Error>(
            context.ask(&Question::Open(text.to_owned())).await?.unwrap_or_default(),
        )
    };
    loop {
        let selection = match ask(MENU).await?.as_str() {
            "1" => Selection::AtLeast(Severity::Critical),
            "2" => Selection::AtLeast(Severity::Important),
            "3" => match ask("Which ids?").await?.parse() {
                Ok(selection) => selection,
                Err(_) => continue,
            },
            "4" => return Ok((None, true)),
            "5" | "" => return Ok((None, false)),
            _ => continue,
        };
        match review.branch_to_fix().and_then(|_| selection.of(report)) {
            Ok(chosen) => {
                let has_rest = chosen.len() < report.findings.len();
                let defer = has_rest
                    && ask("File the others as backlog tasks? [y/N]")
                        .await?
                        .to_lowercase()
                        .starts_with('y');
                return Ok((Some(selection), defer));
            }
            Err(error) => drop(Report::from(error).print(false)),
        }
    }
}

fn describe(report: &PanelReport) -> String {
    let mut text = "## Code Review\n".to_owned();
    for (severity, heading) in [
        (Severity::Critical, "Critical"),
        (Severity::Important, "Important"),
        (Severity::Minor, "Minor"),
    ] {
        let found: Vec<_> =
            report.findings.iter().filter(|found| found.finding.severity == severity).collect();
        text += &format!("\n### {heading} ({})\n", found.len());
        text.extend(found.into_iter().map(describe_finding));
    }
    text.push('\n');
    for reviewer in &report.reviewers {
        let agent = reviewer.agent.as_ref().map(ToString::to_string).unwrap_or_default();
        text += &match &reviewer.failure {
            Some(failure) => format!("The {} reviewer failed: {failure}\n", reviewer.role),
            None => format!(
                "{}: {agent} {}\n",
                reviewer.role,
                if reviewer.rejects { "rejects" } else { "approves" }
            ),
        };
    }
    text.extend(
        report.not_pasted.iter().map(|path| format!("Generated, and not pasted: {path}\n")),
    );
    text
}

fn describe_finding(found: &PanelFinding) -> String {
    let finding = found.tagged();
    let doubt = match found.location {
        Location::NoSuchFile => ", no such file",
        Location::NoSuchLine => ", no such line",
        _ => "",
    };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.file.map(|file| format!(" ({file}{line}{doubt})")).unwrap_or_default();
    let disagreement = found.disagreement.as_ref().map(|by_role| {
        let views: Vec<_> =
            by_role.iter().map(|(role, severity)| format!("{role} says {severity}")).collect();
        format!("The reviewers disagree: {}", views.join(", "))
    });
    let lines = finding.detail.into_iter().chain(disagreement);
    lines
        .fold(format!("- {} {}{place}", found.id, finding.title), |text, line| {
            format!("{text}\n{line}")
        })
        .replace('\n', "\n  ")
        + "\n"
}

fn describe_fix(fix: &Fix) -> String {
    match fix.commit {
        Some(commit) => format!("{} is fixed in {}\n", fix.id, commit.short()),
        None => {
            format!("{} is not fixed: {}\n", fix.id, fix.failure.as_deref().unwrap_or_default())
        }
    }
}
