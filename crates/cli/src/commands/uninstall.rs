use px_core::Result;

use super::install;
pub(super) use super::install::Args;
use crate::install::Direction;
use crate::report::Report;
use crate::session::Session;

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    install::go(&args, Direction::Out, session)
}
