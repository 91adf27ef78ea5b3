use clap::builder::{PossibleValue, PossibleValuesParser};
use px_core::schema::Schema;
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Which one [default: list them]
    #[arg(value_parser = PossibleValuesParser::new(Schema::ALL.iter().map(|schema| PossibleValue::new(schema.names().0))))]
    name: Option<String>,
}

pub(super) async fn run(args: Args, _: &Session) -> Result<Report> {
    if let Some(schema) =
        Schema::ALL.iter().find(|schema| Some(schema.names().0) == args.name.as_deref())
    {
        let schema = schema.json();
        return Ok(Report::new(&schema, format!("{schema:#}")));
    }
    let all = Schema::ALL.iter().map(|schema| schema.names());
    let table = frontend::table(
        ["NAME", "DESCRIBES"],
        all.clone().map(|(name, what)| [name.into(), what.into()]),
    );
    Ok(Report::new(json!({"schemas": all.map(|(name, _)| name).collect::<Vec<_>>()}), table))
}
