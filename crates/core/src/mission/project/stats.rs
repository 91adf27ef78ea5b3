//! `stats.csv`, in parallix's columns: a row for each run of an agent, and one for each landing.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use px_agents::store::{self, FileError, Lock};
use px_agents::{Observer, Step};
use px_git::Checkout;
use px_review::History;

use super::repository::Repository;
use crate::mission::record::Record;
use crate::shared::model::Slug;
use crate::{Context, Event, EventKind, Result};

const COLUMNS: [&str; 21] = [
    "date",
    "repo",
    "mission",
    "classification",
    "implementer",
    "pr_fix_rounds",
    "provider",
    "model",
    "implementer_agent",
    "reviewer_agent",
    "stage",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "context_tokens",
    "tool_calls",
    "openai_usage_before",
    "openai_usage_after",
    "openai_usage_delta",
    "duration_minutes",
    "cost_usd",
];
/// The stage of the row that parallix writes for a whole mission.
pub(super) const LANDED: &str = "default";

type Row = HashMap<String, String>;

pub(super) fn path(context: &Context) -> PathBuf {
    context.host.home.join("stats.csv")
}

pub(super) fn reader(path: &Path) -> Result<Option<csv::Reader<std::fs::File>>, FileError> {
    match std::fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        file => {
            let mut builder = csv::ReaderBuilder::new();
            Ok(Some(
                builder
                    .flexible(true)
                    .trim(csv::Trim::All)
                    .from_reader(file.map_err(FileError::io(path))?),
            ))
        }
    }
}

pub(super) fn header(
    reader: &mut csv::Reader<std::fs::File>,
    path: &Path,
) -> Result<Vec<String>, FileError> {
    let names = reader.headers().map_err(|error| FileError::invalid(path, error))?;
    let names: Vec<_> =
        names.iter().map(|name| name.to_lowercase().replace([' ', '-'], "_")).collect();
    if !names.is_empty()
        && !["mission", "implementer", "pr_fix_rounds"]
            .iter()
            .all(|needed| names.iter().any(|name| name == needed))
    {
        let problem = "the first line must name the columns, with commas between: mission, implementer and pr_fix_rounds at least";
        return Err(FileError::invalid(path, problem));
    }
    Ok(names)
}

/// Adds a row to the operator's file, and to the repository's `own` if it names one.
fn keep(context: &Context, own: Option<&OwnFile>, row: &Row) -> Result<()> {
    let path = path(context);
    let _lock = Lock::wait(&path.with_extension("lock"))?;
    append(&path, row)?;
    if let Some(Err(error)) = own.map(|own| Ok::<_, crate::Error>(append(&own.path()?, row)?)) {
        context.warn(format!("adapters.stats.path got no statistics: {error}"));
    }
    Ok(())
}

/// The file that a repository names. px writes it unconfined, so it must be inside the checkout.
struct OwnFile {
    checkout: Checkout,
    named: PathBuf,
}

impl OwnFile {
    fn of(project: &Repository) -> Option<Self> {
        let named = project.config.adapters.stats.as_ref()?.get("path")?.as_str()?;
        Some(Self { checkout: project.repo.checkout(&project.root), named: named.into() })
    }

    fn path(&self) -> Result<PathBuf> {
        let Self { checkout, named } = self;
        let stays = |part| match part {
            Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
            other => other == Component::CurDir,
        };
        if !named.components().all(stays) || named.extension().is_none_or(|it| it != "csv") {
            return Err(
                FileError::invalid(named, "it is no .csv file inside the repository").into()
            );
        }
        checkout.ensure_no_links(&named.as_path().into())?;
        Ok(checkout.path().join(named))
    }
}

/// Adds a row. A file with fewer columns is widened first, and keeps every value.
pub(super) fn append(path: &Path, row: &Row) -> Result<(), FileError> {
    let invalid = |error| FileError::invalid(path, error);
    let mut reader = reader(path)?;
    let old = reader.as_mut().map(|reader| header(reader, path)).transpose()?.unwrap_or_default();
    let mut writer = csv::Writer::from_writer(Vec::new());
    let is_wide = COLUMNS.iter().all(|column| old.iter().any(|name| name == column));
    let mut names: Vec<_> = old.iter().map(String::as_str).collect();
    if !is_wide {
        names = COLUMNS
            .into_iter()
            .chain(names.into_iter().filter(|name| !COLUMNS.contains(name)))
            .collect();
        writer.write_record(&names).map_err(invalid)?;
        for record in reader.iter_mut().flat_map(csv::Reader::byte_records) {
            let record = record.map_err(invalid)?;
            let value =
                |name: &&str| old.iter().position(|old| old == name).and_then(|at| record.get(at));
            writer
                .write_record(names.iter().map(|name| value(name).unwrap_or_default()))
                .map_err(invalid)?;
        }
    }
    // A spreadsheet would run a value that starts like a formula.
    let cell = |name: &&str| match row.get(*name) {
        Some(value) if value.starts_with(['=', '+', '-', '@']) => format!("'{value}"),
        value => value.cloned().unwrap_or_default(),
    };
    writer.write_record(names.iter().map(cell)).map_err(invalid)?;
    let bytes = writer.into_inner().map_err(|error| FileError::io(path)(error.into_error()))?;
    if is_wide { store::append_line(path, &bytes) } else { store::write(path, &bytes) }
}

fn row<const N: usize>(
    context: &Context,
    repo: &str,
    slug: &Slug,
    fields: [(&str, String); N],
) -> Row {
    let common = [
        ("date", context.now().date().to_string()),
        ("repo", repo.into()),
        ("mission", slug.to_string()),
    ];
    common.into_iter().chain(fields).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The observer of `context`, which also adds a row whenever an agent's program ends.
pub(crate) fn recording(context: &Context, project: &Repository, slug: &Slug) -> Observer<Event> {
    let context = context.clone();
    let repo = project.name();
    let own = OwnFile::of(project);
    let slug = slug.clone();
    Observer::new(move |event: Event| {
        if let EventKind::Agent(px_agents::Event { agent, step, kind, .. }) = &event.kind
            && let px_agents::EventKind::Finished { model, usage, elapsed } = kind
        {
            let fields = [
                (
                    if *step == Step::Review { "reviewer_agent" } else { "implementer_agent" },
                    agent.to_string(),
                ),
                ("stage", step.to_string()),
                ("model", model.clone().unwrap_or_default()),
                ("input_tokens", usage.input_tokens.to_string()),
                ("output_tokens", usage.output_tokens.to_string()),
                ("cached_tokens", usage.cached_tokens.to_string()),
                ("tool_calls", usage.tool_calls.to_string()),
                ("duration_minutes", format!("{:.2}", elapsed.as_secs_f64() / 60.0)),
                (
                    "cost_usd",
                    if usage.cost_usd > 0.0 { usage.cost_usd.to_string() } else { String::new() },
                ),
            ];
            if let Err(error) = keep(&context, own.as_ref(), &row(&context, &repo, &slug, fields)) {
                context.warn(format!("no statistics were kept: {error}"));
            }
        }
        context.observer.emit(event);
    })
}

pub(crate) fn record_landing(
    project: &Repository,
    record: &Record,
    history: &History,
) -> Result<()> {
    let name =
        |agent: Option<&px_agents::AgentName>| agent.map(ToString::to_string).unwrap_or_default();
    let fields = [
        ("implementer", name(history.agent(Step::Active))),
        ("reviewer_agent", name(record.progress.reviewer())),
        ("pr_fix_rounds", history.fix_rounds().to_string()),
        ("stage", LANDED.into()),
    ];
    let row = row(&project.context, &project.name(), &record.slug, fields);
    keep(&project.context, OwnFile::of(project).as_ref(), &row)
}
