//! A whole run: the ticket, the plan, and each slice in turn.

use std::path::PathBuf;

use async_trait::async_trait;
use px_git::BranchName;
use serde::Serialize;

use super::record::{Record, Request, Slice};
use super::run::Run;
use super::{Options, TddError, planning, slice, ticket};
use crate::shared::UserRepo;
use crate::shared::method::{Assignment, Delivery, Method};
use crate::shared::model::Slug;
use crate::shared::settings::limits;
use crate::{Context, Error, Result};

/// How far a run has come.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// The branch.
    pub branch: BranchName,
    /// The slices that are planned, landed or not.
    pub slices: Vec<Slice>,
    /// Whether nothing is left to do.
    pub complete: bool,
    /// The run's folder.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub run_dir: PathBuf,
}

/// A run that no other px process can work on while this exists.
pub struct Tdd(Run);

impl Tdd {
    /// Finds or starts the run for `options`. No agent starts, and no branch is made.
    pub fn open(context: &Context, options: &Options) -> Result<Self> {
        let mut request = Request {
            selector: options
                .selector
                .as_ref()
                .map(|selector| selector.trim().to_owned())
                .filter(|s| !s.is_empty()),
            text: options.text.clone(),
            context: options.context.clone(),
            branch: options.branch.clone(),
            current: None,
            is_rolling: options.rolling.is_some(),
        };
        if let Some(selector) = request.selector.take_if(|selector| selector.starts_with('-')) {
            return Err(TddError::DashedSelector(selector).into());
        }
        if request.text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(TddError::EmptyText.into());
        }
        request
            .text
            .iter()
            .chain([&request.context])
            .try_for_each(|text| limits::ensure_fits(text))?;
        let user_repo = UserRepo::open(context)?;
        user_repo.checkout.head()?;
        if let Some(selector) = request.selector.as_ref().filter(|_| request.text.is_none()) {
            limits::ensure_fits(&ticket::local(&user_repo, selector)?.unwrap_or_default())?;
        }
        if request.text.is_none() && request.selector.is_none() {
            request.current = user_repo.checkout.branch()?;
        }
        // The end of an address or a path says more than its start.
        let selector = request.selector.as_ref().map(|s| s.rsplit('/').take(2).collect::<Vec<_>>());
        let name = selector.map(|parts| parts.into_iter().rev().collect::<Vec<_>>().join(" "));
        let name =
            request.text.clone().or(name).or(request.current.as_ref().map(ToString::to_string));
        Run::at(user_repo, &Slug::from_words(&name.unwrap_or_default()), request, options, None)
            .map(Self)
    }

    /// How far it has come.
    pub fn progress(&self) -> Progress {
        Progress {
            branch: self.0.branch.clone(),
            slices: self.0.record.slices.clone(),
            complete: self.0.is_complete(),
            run_dir: self.0.folder.path().to_owned(),
        }
    }

    /// Lands each slice that has not landed, as one commit.
    pub async fn run(&mut self) -> Result<()> {
        let outcome = self.land_slices().await;
        let published = self.0.publish_branch();
        outcome?;
        if let Some(mission) = published?.filter(|_| self.0.is_complete()) {
            self.0.user_repo.context.note(format!("`px integrate {mission}` reviews and lands it"));
        }
        Ok(())
    }

    async fn land_slices(&mut self) -> Result<()> {
        let run = &mut self.0;
        run.start_branch()?;
        if run.is_complete() {
            return Ok(());
        }
        run.probe_local_models().await?;
        let mut baseline = slice::baseline(run).await?;
        if run.record.intake.is_none() {
            planning::intake(run).await?;
        }
        let next = |run: &Run| run.record.slices.iter().position(|slice| slice.commit.is_none());
        for _ in 0..run.max_items {
            if next(run).is_none() && !run.record.is_planned {
                planning::plan(run).await?;
            }
            let Some(index) = next(run) else { break };
            run.user_repo.context.note(format!(
                "slice {}: {}",
                index + 1,
                run.record.slices[index].title
            ));
            slice::land(run, index, &mut baseline).await?;
        }
        Ok(())
    }
}

/// Test-first work as the way in which a mission is implemented.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TestFirst;

#[async_trait]
impl Method for TestFirst {
    async fn implement(&self, assignment: Assignment) -> Result<Delivery> {
        let Assignment { user_repo, slug, branch, request, agent, ledger, is_fix } = assignment;
        let request = Request { text: Some(request), branch: Some(branch), ..Request::default() };
        let options = Options { agent, ..Options::default() };
        let run = Run::at(user_repo, &slug, request, &options, Some(ledger.clone()))?;
        ledger.add_authors(&run.record.families)?;
        let mut tdd = Tdd(run);
        match tdd.run().await {
            // No test could show what is objected to.
            Err(Error::Tdd(TddError::NoSlices)) if is_fix => {}
            result => result?,
        }
        let Record { slices, agent, .. } = tdd.0.record;
        let evidence = |slice: Slice| {
            (slice.title, format!("px saw this fail and then pass: {}", slice.proven_by.join("; ")))
        };
        Ok(Delivery { agent, evidence: slices.into_iter().map(evidence).collect() })
    }
}
