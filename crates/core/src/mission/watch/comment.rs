//! The one comment on an issue, which is edited in place. It is also this watcher's claim to it.

use px_agents::digest;
use px_forge::markdown::code;
use px_review::Secrets;

use super::state::Watcher;
use super::ticket::{Standing, Ticket};
use crate::Result;
use crate::mission::project::spending;
use crate::shared::model::Slug;

/// Writes the comment of `key`, unless that says it all already.
pub(super) async fn write(watcher: &mut Watcher, key: &Slug) -> Result<()> {
    let mut ticket = watcher.ticket(key);
    let connection = watcher.tracker.connection.as_ref().filter(|_| !watcher.how.dry_run);
    if let Some((connection, number)) = connection.zip(ticket.issue) {
        let text =
            Secrets::of(&watcher.project.context.host.env).removed_from(&text(watcher, &ticket)?);
        if ticket.comment.is_none() || digest(&text) != ticket.shown {
            match connection.forge.write_comment(number, ticket.comment, &text).await {
                // Someone has deleted it, or the whole issue. The next reading shows which.
                Err(px_forge::Error::Refused { status: 404 | 410, .. })
                    if ticket.comment.is_some() =>
                {
                    ticket.comment = None;
                }
                written => ticket.comment = Some(written?),
            }
            ticket.shown = digest(&text);
        }
    }
    ticket.is_comment_due = false;
    watcher.put(key, ticket)
}

fn text(watcher: &Watcher, ticket: &Ticket) -> Result<String> {
    let project = &watcher.project;
    let again = format!("Reply here, or put the label `{}` on again", watcher.tracker.label());
    let (headline, next) = match ticket.standing {
        Standing::Ready | Standing::Elsewhere => ("px is working on this.", String::new()),
        Standing::Asks => {
            ("px needs a person.", "A reply by someone with write access has it go on.".into())
        }
        Standing::Waits => ("The pull request is ready.", "Comments on it go to the agent.".into()),
        Standing::HandedBack => {
            ("px has handed this back.", format!("{again}, to have it try once more."))
        }
        Standing::Withdrawn => {
            ("px has stopped, and kept its work.", format!("{again}, to have it go on."))
        }
        Standing::Refused => ("px does not work on this.", String::new()),
        Standing::Merged | Standing::Landed => ("This has landed.", String::new()),
    };
    let mut parts =
        vec![format!("{}\n**{headline}**", watcher.tracker.own_mark), code(&ticket.reason), next];
    let record = ticket.mission.as_ref().map(|slug| project.record(slug)).transpose();
    // A damaged record must not keep px from saying so.
    if let Ok(Some(Some(record))) = record {
        parts.extend(record.progress.pull_url.map(|url| format!("Pull request: {url}")));
        if let Some(proof) = record.history.proof() {
            let open =
                proof.findings.iter().filter(|it| it.waiver.is_none()).map(ToString::to_string);
            let waived = proof.waivers().into_iter().map(|waiver| format!("Waived: {waiver}"));
            let lines: Vec<_> = proof.overview().into_iter().chain(open).chain(waived).collect();
            parts.push(format!("Proof:\n\n{}", code(&lines.join("\n"))));
        }
        let used = spending::total(&project.records_of(&record.slug))?;
        parts.push(format!("Mission `{}`: {used}.", record.slug));
    }
    let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    Ok(parts.collect::<Vec<_>>().join("\n\n"))
}
