//! One request, sent to an agent in each of several repositories.

use std::collections::BTreeSet;
use std::path::PathBuf;

use px_agents::text::one_line;
use px_agents::{AgentName, Launcher, Step};
use px_review::{AgentStep, Scratch, render};
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinSet;

use super::repositories::{Place, Repositories};
use super::request::Request;
use super::result::quoted;
use super::tracking::{self, Entry, Kind};
use super::{EcosystemError, RepoResult, visit};
use crate::shared::model::Slug;
use crate::shared::settings::{Config, limits};
use crate::shared::{agents, change_loop};
use crate::{Exit, Result};

const DEFAULT_JOBS: usize = 4;

/// What to send, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DispatchOptions {
    /// The request.
    pub prompt: String,
    /// Give each agent a copy that is thrown away.
    pub read_only: bool,
    /// Start each repository after those that it depends on, with their results.
    pub ordered: bool,
    /// How many repositories at once; by default 4.
    pub jobs: Option<usize>,
    /// The agent for each repository, and for the synthesis.
    pub agent: Option<AgentName>,
    /// The agent that reviews changes.
    pub reviewer: Option<AgentName>,
}

/// A repository that gave no result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// Its checkout.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub repo: PathBuf,
    /// Its member id, or its folder's name.
    pub name: String,
    /// Why.
    pub error: Why,
}

/// An error, in momentum's form.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// What happened.
    pub message: String,
}

/// What came of a dispatch.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Dispatched {
    /// The answer. px itself adds every failure to it.
    pub synthesis: String,
    /// Why no agent wrote the synthesis, if one should have.
    pub synthesis_error: Option<String>,
    /// The repositories that gave a result, in the order given.
    pub results: Vec<RepoResult>,
    /// Those that did not.
    pub failures: Vec<Failure>,
    /// The names that are no repository's.
    pub unknown: Vec<String>,
    /// The file that records it.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub artifact: PathBuf,
}

impl Dispatched {
    /// How a program exits after it.
    pub fn exit(&self) -> Exit {
        if self.failures.is_empty() && self.synthesis_error.is_none() {
            Exit::Done
        } else {
            Exit::DidNotPass
        }
    }

    /// What became of the repositories whose names pass `is_wanted`, for an agent to read.
    fn digest(&self, is_wanted: impl Fn(&String) -> bool) -> String {
        let results = self.results.iter().filter(|result| is_wanted(&result.name));
        let results = results.map(|result| {
            format!("{}: {}\n{}\n", result.name, result.summary, result.findings_as_list())
        });
        let failures = self.failures.iter().filter(|failure| is_wanted(&failure.name));
        results
            .chain(
                failures.map(|failure| {
                    format!("{} failed: {}\n\n", failure.name, failure.error.message)
                }),
            )
            .collect()
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Synthesis {
    summary: String,
}

pub(super) async fn dispatch(
    repos: &Repositories,
    names: &[String],
    how: &DispatchOptions,
) -> Result<Dispatched> {
    limits::ensure_fits(&how.prompt)?;
    if how.prompt.trim().is_empty() {
        return Err(EcosystemError::Empty("prompt").into());
    }
    let mut done = Dispatched::default();
    let mut places = Vec::new();
    let start = repos.context.now().timestamp();
    for name in names {
        match repos.resolve(name) {
            Ok(place) => places.extend((!places.contains(&place)).then_some(place)),
            Err(error) => {
                repos.context.warn(error.to_string());
                done.unknown.push(name.clone());
            }
        }
    }
    let first = places.first().ok_or(EcosystemError::NoRepositories)?;
    let launcher = agents::launcher(&repos.context, None)?;
    launcher.ensure_installed(Step::Dispatch, how.agent.as_ref())?;
    if !how.read_only {
        launcher.ensure_installed(Step::Review, how.reviewer.as_ref())?;
    }

    let repos = &repos.protecting(&places);
    visit_all(repos, &places, how, &mut done).await?;
    let position = |path: &PathBuf| places.iter().position(|place| place.path == *path);
    done.results.sort_by_key(|result| position(&result.repo));
    done.failures.sort_by_key(|failure| position(&failure.repo));
    let mut lines = Vec::new();
    if !done.results.is_empty() {
        match synthesize(repos, &launcher, first, how, &done).await {
            Ok(summary) => lines.push(summary),
            Err(error) => done.synthesis_error = Some(error.to_string()),
        }
        repos.context.check_cancelled()?;
    }
    lines.extend(
        done.synthesis_error
            .iter()
            .map(|error| format!("No agent summed the results up: {}", one_line(error))),
    );
    lines.extend(done.results.iter().flat_map(|result| {
        result.observations().into_iter().map(|seen| format!("{}: {seen}", result.name))
    }));
    lines.extend(
        done.failures.iter().map(|failure| {
            format!("{} failed: {}", failure.name, one_line(&failure.error.message))
        }),
    );
    lines.extend(
        done.unknown.iter().map(|name| format!("{name} was skipped: there is no such repository")),
    );
    done.synthesis = lines.join("\n");
    done.artifact = record(
        repos,
        &places,
        how,
        &done,
        repos.context.now().timestamp().duration_since(start).as_millis(),
    )?;
    Ok(done)
}

async fn visit_all(
    repos: &Repositories,
    places: &[Place],
    how: &DispatchOptions,
    done: &mut Dispatched,
) -> Result<()> {
    let manifest = repos.manifest.as_ref().filter(|_| how.ordered);
    if how.ordered && manifest.is_none() {
        repos.context.warn("there is no ecosystem.json, so --ordered has no order to follow");
    }
    let before = |place: &Place| {
        manifest.map(|manifest| manifest.dependencies_of(&place.name)).unwrap_or_default()
    };
    let mut waiting: Vec<(&Place, BTreeSet<String>)> =
        places.iter().map(|place| (place, before(place))).collect();
    let cycle: Vec<_> = waiting
        .iter()
        .filter(|(place, before)| before.contains(&place.name))
        .map(|(place, _)| place.name.clone())
        .collect();
    if !cycle.is_empty() {
        return Err(EcosystemError::Cycle(cycle).into());
    }

    let mut running = JoinSet::new();
    let mut unfinished = places.to_vec();
    loop {
        while running.len() < how.jobs.unwrap_or(DEFAULT_JOBS).max(1)
            && !repos.context.cancel.is_cancelled()
        {
            let is_ready = |(_, before): &(_, BTreeSet<String>)| {
                unfinished.iter().all(|other| !before.contains(&other.name))
            };
            let Some((place, before)) =
                waiting.iter().position(is_ready).map(|ready| waiting.remove(ready))
            else {
                break;
            };
            let request = Request {
                step: Step::Dispatch,
                text: how.prompt.clone(),
                earlier: done.digest(|name| before.contains(name)),
                may_write: !how.read_only,
                agent: how.agent.clone(),
                reviewer: how.reviewer.clone(),
            };
            let visitor = Repositories {
                context: repos.context.for_mission(&Slug::from_words(&place.name)),
                ..repos.clone()
            };
            // Git work blocks, so each repository gets a thread.
            let runtime = tokio::runtime::Handle::current();
            let place = place.clone();
            running.spawn_blocking(move || {
                (runtime.block_on(visit::visit(&visitor, &place, &request)), place)
            });
        }
        let Some(joined) = running.join_next().await else {
            return repos.context.check_cancelled();
        };
        let (outcome, place) =
            joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        unfinished.retain(|other| *other != place);
        match outcome {
            Ok(result) => done.results.push(result),
            Err(error) => done.failures.push(Failure {
                repo: place.path,
                name: place.name,
                error: Why { message: error.to_string() },
            }),
        }
    }
}

/// Agent programs want a repository to start in, so this one gets an empty checkout.
async fn synthesize(
    repos: &Repositories,
    launcher: &Launcher,
    any: &Place,
    how: &DispatchOptions,
    done: &Dispatched,
) -> Result<String> {
    let repo = repos.context.open_repo(&any.path)?;
    let empty = repo.scaffold(repo.empty_tree(), None)?;
    let values = json!({"request": how.prompt, "results": done.digest(|_| true)});
    let mut step = AgentStep::new(
        Step::Synthesis,
        render(include_str!("../../prompts/ecosystem/synthesis.md"), values)?,
    );
    step.task.pinned.clone_from(&how.agent);
    let scratch = Scratch::new(&repo, &repos.context.host.work_folder());
    let config = Config::default();
    let change_loop =
        change_loop::build(&repos.context, &repo, &scratch, &config, &any.path, Some(launcher));
    Ok(change_loop.ask::<Synthesis>(empty, None, step).await?.value.summary)
}

fn record(
    repos: &Repositories,
    places: &[Place],
    how: &DispatchOptions,
    done: &Dispatched,
    took: i128,
) -> Result<PathBuf> {
    let listed: String =
        places.iter().map(|place| format!("  - {}\n", place.path.display())).collect();
    let results = done.results.iter().map(|result| {
        format!(
            "### {}\n\n{}\n{}\n",
            result.name,
            quoted(&result.summary),
            result.findings_as_list()
        )
    });
    let failures = done
        .failures
        .iter()
        .map(|failure| format!("- {}: {}\n", failure.name, one_line(&failure.error.message)));
    let failures = (!done.failures.is_empty())
        .then(|| format!("## Failure manifest\n\n{}", failures.collect::<String>()));
    let origin = &repos.origin.path;
    let intent = one_line(&how.prompt);
    let count = places.len();
    let (id, artifact) = tracking::write_numbered(origin, "runs", "dispatch", |id| {
        format!(
            "# dispatch-{id}\n\n**User intent:** {intent}\n**Mode:** {}\n**Repos ({count}):**\n{listed}**Duration:** {took}ms\n\n\
             ## Synthesis\n\n{}\n## Per-repo results\n\n{}",
            if how.jobs == Some(1) { "sequential" } else { "parallel" },
            quoted(&done.synthesis),
            results.chain(failures).collect::<String>(),
        )
    })?;
    tracking::log_session(repos, "dispatch", &format!("{count} repos: {intent}"), &id, &artifact);
    done.results.iter().for_each(|result| {
        tracking::add_discoveries(repos, &result.repo, "dispatch", &result.findings)
    });
    if !done.results.is_empty() {
        let affects = tracking::relative(&artifact, origin);
        let detail = format!("{intent}: {}", done.synthesis);
        let title = "dispatch synthesis".into();
        let topics = "dispatch, synthesis".into();
        let detail = px_agents::text::headline(&one_line(&detail), 500);
        tracking::add_history(
            repos,
            origin,
            &Entry { kind: Kind::Note, title, topics, affects: &affects.to_string_lossy(), detail },
        );
    }
    Ok(artifact)
}
