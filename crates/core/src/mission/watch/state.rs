//! All that the service knows, and keeping it across a kill.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use px_agents::{CancellationToken, digest};
use px_git::CommitId;
use serde::{Deserialize, Serialize};

use super::limits::{Day, Limits};
use super::options::{WatchOptions, Watched};
use super::ticket::{Standing, Ticket};
use super::tracker::Tracker;
use crate::Result;
use crate::mission::project::{Repository, log, spending};
use crate::mission::record::{LEDGER, MESSAGES, STATE};
use crate::shared::model::Slug;
use crate::shared::records::Records;

const SERVICE: &str = "service.json";
/// For how many landed missions the agents' output is kept.
const KEPT_OUTPUTS: usize = 50;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Stored {
    /// Tells this watcher's comments from another's.
    id: u64,
    pub(super) limits: Limits,
    /// The latest missions that have landed, the oldest first.
    landed: VecDeque<Slug>,
    /// The day on which what had expired was last removed.
    tidied_on: String,
}

pub(super) struct Watcher {
    pub(super) project: Repository,
    pub(super) how: WatchOptions,
    pub(super) tracker: Tracker,
    pub(super) stored: Stored,
    pub(super) day: Day,
    /// The tip of the base at the last poll: the forge's, where there is one.
    pub(super) base: CommitId,
    tickets: BTreeMap<Slug, Ticket>,
    /// The tickets that have a job, each with what stops that.
    pub(super) running: HashMap<Slug, CancellationToken>,
    /// Those that are not to be started again before the next poll.
    pub(super) deferred: HashSet<Slug>,
    /// With `once`, those that have failed or are over.
    pub(super) ended: HashMap<Slug, Watched>,
    records: Records,
}

impl Watcher {
    pub(super) fn folder(project: &Repository) -> Records {
        Records::of(&project.repo, "watch")
    }

    pub(super) fn open(mut project: Repository, how: &WatchOptions) -> Result<Self> {
        project.context.is_unattended = true;
        project.context.asker = None;
        let records = Self::folder(&project);
        let new = || Stored {
            id: digest((project.context.now().to_string(), records.path().to_string_lossy())),
            ..Stored::default()
        };
        let stored = records.load(SERVICE)?.unwrap_or_else(new);
        let mut tickets = BTreeMap::new();
        let folder = records.entry("tickets");
        for file in folder.entries() {
            let name = file.path().file_name().unwrap_or_default().to_string_lossy();
            if let Some(key) = name.strip_suffix(".json").and_then(|key| key.parse().ok()) {
                // Its comment and its mission are found again.
                let ticket = folder.load_or_set_aside(&name, &project.context)?;
                tickets.extend(ticket.map(|ticket| (key, ticket)));
            }
        }
        let watcher = Self {
            tracker: Tracker::new(&project, how.label.as_ref(), stored.id)?,
            day: Day::open(&project, &records.entry("days"))?,
            base: project.repo.branch_tip(&project.base)?,
            how: how.clone(),
            running: HashMap::new(),
            deferred: HashSet::new(),
            ended: HashMap::new(),
            project,
            stored,
            tickets,
            records,
        };
        watcher.save().map(|()| watcher)
    }

    pub(super) fn save(&self) -> Result<()> {
        if self.how.dry_run { Ok(()) } else { self.records.save(SERVICE, &self.stored) }
    }

    /// Takes up a new day, or new limits. Jobs that are running share the meter that they have.
    pub(super) fn renew_day(&mut self) -> Result<()> {
        let days = self.records.entry("days");
        let is_new = self.day.date != Day::date_now(&self.project);
        if is_new || self.running.is_empty() {
            self.day = Day::open(&self.project, &days)?;
        }
        if !self.how.dry_run && self.stored.tidied_on != self.day.date {
            Day::discard_old(&days);
            self.project.change_loop(None).runner().discard_old_results();
            self.stored.tidied_on.clone_from(&self.day.date);
            self.save()?;
        }
        Ok(())
    }

    pub(super) fn tickets(&self) -> &BTreeMap<Slug, Ticket> {
        &self.tickets
    }

    /// The keys of those that `is_wanted`, with `issue-9` before `issue-10`.
    pub(super) fn keys(&self, is_wanted: impl Fn(&Slug, &Ticket) -> bool) -> Vec<Slug> {
        let wanted = self.tickets.iter().filter(|(key, ticket)| is_wanted(key, ticket));
        let mut keys: Vec<_> = wanted.map(|(key, _)| key.clone()).collect();
        keys.sort_by_cached_key(Slug::natural_key);
        keys
    }

    /// A copy to work on. One that is not known is new.
    pub(super) fn ticket(&self, key: &Slug) -> Ticket {
        self.tickets.get(key).cloned().unwrap_or_default()
    }

    /// Stores it, says so if it stands otherwise now, and stops its job if it may not have one.
    pub(super) fn put(&mut self, key: &Slug, ticket: Ticket) -> Result<()> {
        let before = self.tickets.get(key);
        if before == Some(&ticket) {
            return Ok(());
        }
        if !self.how.dry_run {
            self.records.entry("tickets").save(&format!("{key}.json"), &ticket)?;
            let is_news = before
                .is_none_or(|it| (it.standing, &it.reason) != (ticket.standing, &ticket.reason));
            if is_news && ticket.standing != Standing::Ready {
                let reason = if ticket.reason.is_empty() { "" } else { ": " };
                let text =
                    format!("{}: {}{reason}{}", ticket.name(key), ticket.standing, ticket.reason);
                self.project.context.note(text);
            }
        }
        if !matches!(ticket.standing, Standing::Ready | Standing::Merged) {
            self.running.get(key).into_iter().for_each(CancellationToken::cancel);
        }
        self.tickets.insert(key.clone(), ticket);
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &Slug) -> Result<()> {
        self.tickets.remove(key);
        if self.how.dry_run {
            return Ok(());
        }
        Ok(self.records.entry("tickets").remove(&format!("{key}.json"))?)
    }

    /// Has an idle ticket go on, since a writer has acted. After a failure, its budget begins anew.
    pub(super) fn wake(&self, ticket: &mut Ticket) -> Result<()> {
        if let (Standing::HandedBack, Some(slug)) = (ticket.standing, &ticket.mission) {
            ticket.used_before = spending::total(&self.project.records_of(slug))?;
        }
        ticket.retries = 0;
        ticket.set(Standing::Ready, "");
        Ok(())
    }

    /// It changes when a person's command changes the mission.
    pub(super) fn digest_of_records(&self, mission: &Slug) -> u64 {
        let stamp = |name| {
            let file = self.project.records_of(mission).file(name).metadata().ok()?;
            Some((file.len(), jiff::Timestamp::try_from(file.modified().ok()?).ok()?.to_string()))
        };
        digest([STATE, LEDGER, MESSAGES].map(stamp))
    }

    /// Keeps the agents' output for the latest landings only.
    pub(super) fn note_landing(&mut self, mission: &Slug) {
        let landed = &mut self.stored.landed;
        landed.retain(|earlier| earlier != mission);
        landed.push_back(mission.clone());
        for old in landed.drain(..landed.len().saturating_sub(KEPT_OUTPUTS)) {
            log::discard_output(&self.project.records_of(&old));
        }
    }

    pub(super) fn describe(&self, key: &Slug) -> Watched {
        let ticket = self.ticket(key);
        let now = self.project.context.now().timestamp();
        let spent = || self.day.meter.ensure_some_is_left().err().map(|it| it.to_string());
        let held = (ticket.standing == Standing::Ready)
            .then(|| self.stored.limits.obstacle(now).or_else(spent));
        Watched {
            name: ticket.name(key),
            has_just_failed: self.ended.get(key).is_some_and(|it| it.has_just_failed),
            title: ticket.title,
            mission: ticket.mission,
            standing: ticket.standing,
            reason: held.flatten().unwrap_or(ticket.reason),
        }
    }
}
