use jiff::{SignedDuration, Timestamp};
use px_core::agents::text::headline;
use px_core::mission::{State, Summary};
use px_core::review::BaseGate;
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

/// The overview has what has landed this lately, and no more of it than this.
const RECENT: SignedDuration = SignedDuration::from_hours(24);
const MAX_RECENT: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this task or mission, in detail
    slug: Option<String>,
    /// List all that is done too; --json always does
    #[arg(long, short)]
    all: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let missions = session.project()?.status(args.slug.as_deref())?;
    let text = match &missions[..] {
        [mission] if args.slug.is_some() => detail(mission),
        [] => "No missions yet. Start one with: px run \"what to do\"".to_owned(),
        _ => overview(&missions, args.all, session.context.host.clock.now().timestamp()),
    };
    Ok(Report::new(json!({}), text).with("missions", missions))
}

fn condition(mission: &Summary) -> String {
    let count =
        |count: Option<usize>, what: &str| count.filter(|n| *n > 0).map(|n| format!("{n} {what}"));
    let flag = |flag: bool, what: &str| flag.then(|| what.to_owned());
    let working =
        mission.working.as_ref().map(|it| format!("{} is working ({})", it.agent, it.step));
    let parts = [
        mission.commit.map(|commit| format!("landed as {}", commit.short())),
        mission.reverted_by.map(|commit| format!("reverted by {}", commit.short())),
        working.or(flag(mission.running == Some(true), "running")),
        flag(mission.state == State::Approved, &mission.standing()),
        mission.queue.map(|place| format!("in the queue ({})", place.stage)),
        flag(!mission.objections.is_empty() && mission.notice.is_none(), "needs fixes"),
        flag(mission.attention.is_some() || mission.awaits_approval, "waits for you"),
        flag(
            mission.pull_request_waits.is_some() && !mission.awaits_approval,
            "waits for the forge",
        ),
        flag(mission.base_gate == Some(BaseGate::Failed), "the gate fails on the base"),
        count(mission.proof.as_ref().map(|proof| proof.waivers().len()), "waived"),
        flag(!mission.flaky_gates.is_empty(), "flaky gate"),
        count(mission.ahead, "ahead"),
        count(mission.behind, "behind"),
        flag(mission.dirty == Some(true), "uncommitted changes"),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn overview(missions: &[Summary], all: bool, now: Timestamp) -> String {
    let mut landings: Vec<_> = missions.iter().filter_map(|mission| mission.landed_at).collect();
    landings.retain(|at| now.duration_since(*at) < RECENT);
    landings.sort();
    let first_shown = landings.iter().rev().take(MAX_RECENT).next_back();
    let is_shown = |mission: &&Summary| {
        let is_recent = mission.landed_at.zip(first_shown).is_some_and(|(at, first)| at >= *first);
        let is_over =
            matches!(mission.state, State::Done | State::Reverted) && mission.branch.is_none();
        all || is_recent || !is_over
    };
    let (shown, hidden): (Vec<_>, Vec<_>) = missions.iter().partition(is_shown);
    let rows = shown.iter().map(|mission| {
        let agent = mission.working.as_ref().map(|it| &it.agent).or(mission.implementer.as_ref());
        [
            mission.slug.to_string(),
            mission.state.to_string(),
            agent.map(ToString::to_string).unwrap_or_default(),
            condition(mission),
            headline(&mission.title, 60),
        ]
    });
    let table = frontend::table(["MISSION", "STATE", "AGENT", "NOW", "TITLE"], rows);
    let notices = shown
        .iter()
        .filter_map(|mission| Some(format!("\n\n{}: {}", mission.slug, mission.notice.as_ref()?)));
    let table = table + &notices.collect::<String>();
    match (shown.len(), hidden.len()) {
        (_, 0) => table,
        (0, done) => format!("Nothing is open; {done} done (--all lists them)."),
        (_, done) => format!("{table}\n\n{done} more done (--all lists them)."),
    }
}

fn detail(mission: &Summary) -> String {
    let fields = [
        ("mission", Some(mission.slug.to_string())),
        ("title", Some(mission.title.clone())),
        ("state", Some(mission.state.to_string())),
        ("base", Some(mission.base.to_string())),
        (
            "branch",
            mission.branch.as_ref().map(|branch| format!("{branch} ({})", condition(mission))),
        ),
        ("worktree", mission.worktree.as_ref().map(|path| path.display().to_string())),
        ("implementer", mission.implementer.as_ref().map(ToString::to_string)),
        ("reviewer", mission.reviewer.as_ref().map(ToString::to_string)),
        ("commit", mission.commit.map(|commit| commit.to_string())),
        ("pull request", mission.pull_request.clone()),
        ("reverted by", mission.reverted_by.map(|commit| commit.to_string())),
        ("not merged", mission.pull_request_waits.clone()),
        ("notice", mission.notice.clone()),
    ];
    let objections =
        mission.objections.iter().map(|objection| ("to mend", Some(objection.to_string())));
    let proof = mission.proof.iter().flat_map(|proof| {
        let open = proof.findings.iter().filter(|finding| finding.waiver.is_none());
        let overview = proof.overview().into_iter().map(|line| ("proof", Some(line)));
        let waivers = proof.waivers().into_iter().map(|line| ("waived", Some(line)));
        overview.chain(open.map(|it| ("finding", Some(it.to_string())))).chain(waivers)
    });
    let lines = fields.into_iter().chain(proof).chain(objections);
    lines.filter_map(|(name, value)| Some(format!("{name:12} {}\n", value?))).collect()
}
