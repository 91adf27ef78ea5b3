//! Looking at the pull request of a ticket that has no job, to see whether it needs one.

use jiff::SignedDuration;
use px_forge::{CheckState, PullState};

use super::state::Watcher;
use super::ticket::{Standing, Ticket};
use crate::Result;

pub(super) async fn look(watcher: &Watcher, ticket: &mut Ticket) -> Result<()> {
    let (Some(connection), Some(mut own)) = (&watcher.tracker.connection, ticket.pull.clone())
    else {
        return Ok(());
    };
    let pull = connection.forge.pull(own.number).await?;
    own.revision = (pull.state == PullState::Open).then(|| pull.revision());
    own.is_settled = true;
    own.looked_at = watcher.project.context.now().timestamp();
    match pull.state {
        PullState::Merged(_) => ticket.set(Standing::Merged, ""),
        PullState::Closed if ticket.standing == Standing::Waits => {
            ticket
                .set(Standing::HandedBack, "someone closed the pull request; open it again first");
        }
        PullState::Closed => {}
        PullState::Open if ticket.standing == Standing::Withdrawn => {}
        PullState::Open => {
            let remarks = connection.forge.remarks(own.number).await?;
            let ids: Vec<_> = remarks.into_iter().map(|remark| remark.id).collect();
            let has_news = ids.iter().any(|id| !own.remarks.contains(id));
            own.remarks = ids;
            if has_news {
                watcher.wake(ticket)?;
            } else if ticket.standing == Standing::Waits {
                let checks = connection.forge.checks(&pull).await?;
                let has = |state| checks.iter().any(|check| check.state == state);
                let settings = &watcher.project.config.adapters.review;
                let age = own.looked_at.duration_since(own.proposed.at);
                let is_older = |seconds: u64| {
                    age >= SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX))
                };
                let have_ended =
                    !has(CheckState::Pending) && is_older(settings.check_start_seconds);
                own.is_settled =
                    (have_ended && own.awaits_person) || is_older(settings.wait_seconds);
                let has_failed = has(CheckState::Failed) && pull.head == Some(own.proposed.commit);
                if has_failed {
                    ticket.set(Standing::Ready, "");
                } else if have_ended && !own.awaits_person {
                    // The comment stays as it is while px only asks for the merge.
                    ticket.standing = Standing::Ready;
                }
            }
        }
    }
    ticket.pull = Some(own);
    Ok(())
}
