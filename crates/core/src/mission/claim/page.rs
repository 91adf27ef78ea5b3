//! The one page from which a person decides on a mission, in a terminal or as its pull request.

use std::fmt;

use px_agents::Used;
use px_agents::text::{bullets, headline};
use px_forge::markdown::code;
use px_git::{DiffStat, FileStat};
use px_review::EarlierReview;
use serde::Serialize;

use super::view::MissionView;
use super::{bookkeeping, message};
use crate::Result;
use crate::mission::project::spending;
use crate::mission::record::{PERSON, Summary};
use crate::shared::model::State;

/// How much of a long request, plan or list of files it shows.
const MAX_LINES: usize = 40;

/// All that a person needs to decide on a mission. It displays as Markdown, in which whatever agents
/// and people wrote is code.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page {
    /// Where it stands.
    #[serde(flatten)]
    pub summary: Summary,
    /// What was asked for.
    pub request: String,
    /// The message of its commit.
    pub message: String,
    /// What its implementer said at the end of its latest turns.
    pub reports: Vec<String>,
    /// What it changes, without px's own records.
    pub files: Vec<FileStat>,
    /// The commands of the gates that last ran, and whether each passed.
    pub gates: Vec<(String, bool)>,
    /// Agents' reviews, the oldest first.
    pub reviews: Vec<EarlierReview>,
    /// What people have said.
    pub remarks: Vec<String>,
    /// What its agents have used.
    pub cost: Used,
    /// Its plan, as it was before the work.
    pub plan: String,
}

impl Page {
    /// `size` is that of its change.
    pub(crate) fn of(mission: &MissionView, summary: Summary, size: DiffStat) -> Result<Self> {
        let progress = &mission.record.progress;
        let mut files = size.files;
        files.retain(|file| !bookkeeping::owns(mission, &file.path));
        Ok(Self {
            summary,
            request: mission.record.request.clone(),
            message: message::text(mission),
            reports: progress.reports.clone(),
            files,
            gates: progress.gates.clone(),
            reviews: mission.ledger.history().reviews().to_vec(),
            remarks: [mission.ledger.messages()?, progress.remarks.clone()].concat(),
            cost: spending::total(&mission.records)?,
            plan: progress.plan.clone().map_or_else(|| mission.read_plan(), Ok)?,
        })
    }

    fn size(&self) -> Vec<String> {
        let (added, removed) = (self.files.iter())
            .fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
        let line = |file: &FileStat| format!("{}  +{} -{}", file.path, file.added, file.removed);
        let files: Vec<_> = self.files.iter().map(line).collect();
        let noun = if files.len() == 1 { "file" } else { "files" };
        vec![format!(
            "{} {noun}, +{added} -{removed}\n{}",
            files.len(),
            start_of(&files.join("\n"))
        )]
    }

    fn gate(&self) -> Vec<String> {
        let line = |(command, passed): &(String, bool)| {
            format!("{}: {command}", if *passed { "passed" } else { "failed" })
        };
        match self.gates.is_empty() {
            true => vec!["None has run, so px has built and tested nothing.".into()],
            false => vec![self.gates.iter().map(line).collect::<Vec<_>>().join("\n")],
        }
    }

    fn review(&self) -> Vec<String> {
        let describe = |review: &EarlierReview| {
            let outcome = if review.approved { "approved" } else { "asked for changes" };
            let summary = review.summary.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            format!("{} {outcome}{summary}{}", review.reviewer, bullets(&review.findings))
        };
        let Summary { reviewer, state, .. } = &self.summary;
        let is_by_person =
            *state >= State::Approved && reviewer.as_ref().is_some_and(|it| it.as_str() == PERSON);
        let person = is_by_person.then(|| "A person approved".to_owned());
        self.reviews.iter().map(describe).chain(person).collect()
    }

    /// What stands against it, and what its last reviewer let pass.
    fn open_findings(&self) -> Vec<String> {
        let of_proof = self.summary.proof.iter().flat_map(|proof| &proof.findings);
        let unwaived = of_proof.filter(|it| it.waiver.is_none()).map(ToString::to_string);
        let mut open: Vec<_> = self.summary.objections.iter().map(ToString::to_string).collect();
        let objected = open.concat();
        open.extend(unwaived.filter(|finding| !objected.contains(finding)));
        let let_pass = self.reviews.last().filter(|review| review.approved);
        open.extend(let_pass.into_iter().flat_map(|it| it.findings.clone()));
        open
    }
}

impl fmt::Display for Page {
    /// The parts that matter most come first, since a forge cuts a long page.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let proof = self.summary.proof.iter().map(|proof| {
            let waivers = proof.waivers().into_iter().map(|waiver| format!("Waived: {waiver}"));
            proof.overview().into_iter().chain(waivers).collect::<Vec<_>>().join("\n")
        });
        // The request has a section of its own.
        let plan: Vec<_> = self.plan.lines().filter(|line| !line.starts_with('>')).collect();
        // That of a quick mission has only the request and the gate.
        let has_plan = self.plan.matches("\n## ").count() > 2;
        let sections = [
            ("Request", vec![start_of(&self.request)]),
            ("What the agent says", self.reports.clone()),
            ("Commit message", vec![self.message.clone()]),
            ("Size", self.size()),
            ("Gate", self.gate()),
            ("Proof", proof.collect()),
            ("Review", self.review()),
            ("Open findings", self.open_findings()),
            ("What people said", self.remarks.iter().map(|it| start_of(it)).collect()),
            ("Cost", Vec::from_iter((self.cost.calls > 0).then(|| self.cost.to_string()))),
            ("Plan", Vec::from_iter(has_plan.then(|| start_of(&plan.join("\n"))))),
        ];
        for (heading, parts) in sections.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            write!(f, "## {heading}\n\n{}\n", code(&parts.join("\n\n")))?;
        }
        Ok(())
    }
}

fn start_of(text: &str) -> String {
    let lines = text.trim().lines();
    let cut = |line: &str| if line.len() > 1000 { headline(line, 1000) } else { line.to_owned() };
    let more = lines.clone().count().checked_sub(MAX_LINES).filter(|more| *more > 0);
    let more = more.map(|more| format!("… and {more} more lines"));
    lines.take(MAX_LINES).map(cut).chain(more).collect::<Vec<_>>().join("\n")
}
