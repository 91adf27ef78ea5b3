use px_core::mission::Summary;
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, session: &Session) -> Result<Report> {
    let missions = session.project()?.queue()?;
    let row = |Summary { slug, base, queue, .. }: &Summary| {
        let place = queue.map(|place| place.to_string());
        let place = place.unwrap_or_else(|| format!("approved; `px integrate {slug}` lands it"));
        [slug.to_string(), base.to_string(), place]
    };
    let text = match missions.is_empty() {
        true => "No mission waits to land.".to_owned(),
        false => frontend::table(["MISSION", "BASE", "PLACE"], missions.iter().map(row)),
    };
    Ok(Report::new(json!({"missions": missions}), text))
}
