//! What the board can do to a mission: the question that comes first, and the engine's call.

use px_core::mission::{Options, Project, RunOptions, Slug, State, Summary};
use px_core::{Context, Result};

use crate::ui::dialog::Dialog;
use crate::ui::keys::{Action, Order};

pub(super) fn question(order: Order) -> Dialog {
    let confirmed = |order| Action::Mission(order).confirmed();
    let ask = |verb: &str, slug, text| {
        Dialog::confirm(
            format!("{verb} {slug}?"),
            text,
            &verb.to_lowercase(),
            confirmed(order.clone()),
        )
    };
    match order.clone() {
        Order::Create(_) => {
            let text = "What should be done? Agents plan, write and review it. You land it.";
            Dialog::prompt("New mission", text, move |text| confirmed(Order::Create(text)))
        }
        Order::RequestChanges(slug, _) => Dialog::prompt(
            format!("Request changes to {slug}"),
            "What should change? Its agent is told when you start it again.",
            move |text| confirmed(Order::RequestChanges(slug.clone(), text)),
        ),
        Order::Tell { slug, asked, .. } => Dialog::prompt(
            format!("{} {slug}", if asked.is_some() { "Answer" } else { "Tell" }),
            asked
                .as_deref()
                .unwrap_or("Its agent gets this at its next turn, and so does its reviewer."),
            {
                let asked = asked.clone();
                move |text| {
                    confirmed(Order::Tell { slug: slug.clone(), asked: asked.clone(), text })
                }
            },
        ),
        Order::Start(slug) => {
            ask("Start", slug, "Agents work on it until it is approved. You land it.")
        }
        Order::Approve(slug) => {
            ask("Approve", slug, "You stand as its reviewer. Its checks and gates must still pass.")
        }
        Order::Integrate(slug) => ask(
            "Integrate",
            slug,
            "It is rebased and checked, and lands on its base as one commit. Its branch and its worktree go.",
        ),
        Order::Abandon { slug, is_dirty: false } => ask(
            "Abandon",
            slug,
            "Its branch and its worktree go. Its commits are kept under a ref.",
        ),
        Order::Abandon { slug, is_dirty: true } => ask(
            "Abandon",
            slug,
            "It has uncommitted work. Its branch and its worktree go, and that work is kept with its commits under a ref.",
        ),
        Order::Stop(slug) => {
            ask("Stop", slug, "Its agent is ended. Starting it again resumes the work.")
        }
    }
}

/// Does it, and says what came of it. `claimed` hears the name of a new mission.
pub(super) async fn carry_out(
    order: Order,
    context: &Context,
    options: Options,
    claimed: impl Fn(Slug),
) -> Result<String> {
    let project = Project::open(context)?;
    let take = |slug: &Slug| project.mission(Some(slug.as_str()), &options);
    let request = match order {
        Order::Create(text) => text,
        Order::Start(slug) => slug.to_string(),
        Order::Tell { slug, asked, text } => {
            let told = project.tell(slug.as_str(), &text).await?;
            if asked.is_none() {
                return Ok(format!("{told} has your message"));
            }
            told.to_string()
        }
        Order::Approve(slug) => {
            return take(&slug)?.approve().await.map(|()| format!("{slug} is approved"));
        }
        Order::RequestChanges(slug, text) => {
            take(&slug)?.request_changes(&text).await?;
            return Ok(format!("{slug} has your request; `s` gives it to the agent"));
        }
        Order::Integrate(slug) => {
            let mut mission = take(&slug)?;
            mission.integrate(&Default::default()).await?;
            return Ok(match mission.summary() {
                Summary { state: State::Done, base, .. } => format!("{slug} has landed on {base}"),
                _ => format!("{slug} waits for your approval"),
            });
        }
        Order::Abandon { slug, is_dirty } => {
            let kept = take(&slug)?.abandon(is_dirty).await?;
            return Ok(
                kept.map_or(format!("{slug} is abandoned"), |kept| format!("Kept at {kept}"))
            );
        }
        Order::Stop(slug) => {
            return project.stop(Some(slug.as_str())).await.map(|_| format!("{slug} is stopped"));
        }
    };
    let schedule = project.schedule(&[request])?;
    schedule.slugs().cloned().for_each(claimed);
    let mut how = RunOptions::default();
    how.mission = options;
    how.no_integrate = true;
    let is_held_back = schedule.waves().is_empty();
    let mut said = String::new();
    for ran in project.run(schedule, &how).await? {
        let slug = &ran.summary.slug;
        let state = ran.summary.state;
        said = match ran.error {
            Some(error) => return Err(error),
            None if is_held_back => format!("{slug} waits for tasks that have not landed"),
            None => format!("{slug} is {state}"),
        };
    }
    Ok(said)
}
