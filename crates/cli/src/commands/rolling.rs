use px_core::Result;

use super::tdd;
use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[group(id = "rolling")]
pub(crate) struct Args {
    #[command(flatten)]
    ticket: tdd::Args,
    /// Stop after this many items
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    max_items: u16,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    tdd::work(args.ticket, Some(args.max_items.into()), session).await
}
