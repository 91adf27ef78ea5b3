//! What a run's events add up to.

use jiff::Timestamp;
use px_core::agents::{self, AgentName, Block, Usage};
use px_core::backmerge::{Decision, RunEvent, Stage, Summary};
use px_core::git::CommitId;
use px_core::{Context, Event, EventKind, Level, operator, review};
use ratatui::text::Line;

use crate::ui::look;
use crate::ui::pane::Pane;

#[derive(Default)]
pub(super) struct Progress {
    /// How many commits there are to decide, once the run has started.
    pub(super) total: Option<usize>,
    pub(super) summary: Summary,
    /// The commit in hand, and its subject.
    pub(super) current: Option<(CommitId, String)>,
    /// The last source commit that was worked on, and the last candidate for it.
    pub(super) compared: (Option<CommitId>, Option<CommitId>),
    /// What the checks and the reviewer last said of the commit in hand.
    pub(super) findings: Vec<String>,
    pub(super) limits: Vec<(AgentName, Option<Block>)>,
    pub(super) log: Pane,
    stage: String,
    since: Timestamp,
    /// When a wait ends.
    until: Option<Timestamp>,
    usage: Usage,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { log: Pane::log(), ..Self::default() }
    }

    pub(super) fn take(&mut self, context: &Context, event: Event) {
        let now = context.host.clock.now().timestamp();
        self.log(&event);
        let mut until = None;
        let stage = match event.kind {
            EventKind::Backmerge(RunEvent::Start { commits, .. }) => {
                self.total = Some(commits);
                self.limits = operator::limits(context).unwrap_or_default();
                "deciding".into()
            }
            EventKind::Backmerge(RunEvent::Decision(decided)) => {
                self.summary.add(*decided);
                (self.current, self.findings) = Default::default();
                "deciding".into()
            }
            EventKind::Carry(Stage::Begun { commit, subject }) => {
                self.current = Some((commit, subject));
                self.compared = (Some(commit), None);
                self.findings.clear();
                "picking".into()
            }
            EventKind::Carry(Stage::Proposed { candidate }) => {
                self.compared.1 = Some(candidate);
                "checking".into()
            }
            EventKind::Carry(Stage::Paused) => "paused".into(),
            EventKind::Loop(review::Event::CommandStarted { command }) => {
                format!("gate: {command}")
            }
            EventKind::Loop(review::Event::GateFinished(run)) => {
                self.findings = run.objection().iter().map(ToString::to_string).collect();
                return;
            }
            EventKind::Loop(review::Event::Objected(objection)) => {
                self.findings = vec![objection.to_string()];
                return;
            }
            EventKind::Loop(review::Event::Reviewed(review)) => {
                self.findings = review.verdict.findings.iter().map(ToString::to_string).collect();
                return;
            }
            EventKind::Agent(agents::Event { agent, step, kind, .. }) => match kind {
                agents::EventKind::Started { .. } => format!("{step}: {agent}"),
                agents::EventKind::Throttled { wait }
                | agents::EventKind::Waiting { remaining: wait } => {
                    until = now.checked_add(wait).ok();
                    format!("{step}: waiting for {agent}")
                }
                agents::EventKind::Finished { usage, .. } => return self.usage += usage,
                agents::EventKind::LimitHit { .. } | agents::EventKind::PassedOver { .. } => {
                    return self.limits = operator::limits(context).unwrap_or_default();
                }
                _ => return,
            },
            _ => return,
        };
        self.stage = stage;
        self.since = now;
        self.until = until;
    }

    fn log(&mut self, event: &Event) {
        let style = match &event.kind {
            _ if event.level() == Level::Output => {
                return self.log.end().add_output(&event.to_string());
            }
            EventKind::Warning(text) => {
                return self.log.end().add(format!("warning: {text}"), look::BAD);
            }
            EventKind::Backmerge(RunEvent::Decision(decided)) => match decided.decision {
                Decision::AlreadyApplied if decided.evidence.is_some() => return,
                decision => look::decision(decision).1,
            },
            EventKind::Carry(Stage::Proposed { .. }) => return,
            EventKind::Carry(_) => look::HEADING,
            EventKind::Agent(agents::Event {
                kind: agents::EventKind::LimitHit { .. }, ..
            }) => look::NOTICE,
            _ => look::PLAIN,
        };
        self.log.end().add(event.to_string(), style);
    }

    /// The stage, and how long it has taken or has left.
    pub(super) fn stage(&self, now: Timestamp) -> String {
        match self.until {
            _ if self.stage.is_empty() => "starting".into(),
            Some(until) => format!("{}, {} left", self.stage, look::between(now, until)),
            None => format!("{} ({})", self.stage, look::between(self.since, now)),
        }
    }

    pub(super) fn tally(&self) -> Line<'static> {
        super::result::tally(&self.summary, self.usage)
    }
}
