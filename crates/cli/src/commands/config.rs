use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    let settings = session.project()?.settings();
    let rows = settings
        .iter()
        .map(|setting| [setting.key.clone(), setting.value.to_string(), setting.source.clone()]);
    Ok(Report::new(
        json!({"settings": settings}),
        frontend::table(["KEY", "VALUE", "SOURCE"], rows),
    ))
}
