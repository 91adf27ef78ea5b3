//! The agents that exist, and who may do which step: built-in defaults under `agents.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::adapter::acp::Acp;
use crate::built_in::{BUILT_IN, BuiltIn, command_agent};
use crate::pool::{Pool, PoolEntry, Pools, Selection};
use crate::store::{self, FileError};
use crate::{Agent, AgentName, Error, Family, Host, Offer, Result, Step, WorkerSettings, sandbox};

const LOCAL_PROVIDERS: [&str; 3] = ["ollama", "lmstudio", "local"];

/// The operator's `agents.json`. A repository can never define an agent.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentsFile {
    /// The operator's own agents, and settings for built-in ones.
    agents: BTreeMap<AgentName, AgentEntry>,
    /// Who may do each step. `default` covers the steps that are not named.
    steps: Pools,
    /// Regular expressions that mean a usage limit in the output of any agent's failed run.
    limit_patterns: Vec<String>,
    /// How long an agent may print nothing before another takes over; 0 for no limit.
    silence_limit_seconds: u64,
    /// How long one run of an agent may take; 0 for no limit.
    time_limit_seconds: u64,
    /// The waits before an agent that crashed, or whose provider failed, is tried again.
    retry_delays_seconds: Vec<u64>,
    /// A shell command that runs when a mission needs a person, lands or fails.
    notify: Option<String>,
    /// How agents and gates are confined.
    #[serde(rename = "sandbox")]
    _sandbox: sandbox::Settings,
    /// Where `px worker` and `--on-workers` meet.
    workers: Option<WorkerSettings>,
}

impl Default for AgentsFile {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            steps: Pools::default(),
            limit_patterns: Vec::new(),
            silence_limit_seconds: 15 * 60,
            time_limit_seconds: 4 * 3600,
            retry_delays_seconds: vec![2, 6, 18],
            notify: None,
            _sandbox: sandbox::Settings::default(),
            workers: None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct AgentEntry {
    /// The program and its arguments.
    command: Option<Vec<String>>,
    /// How px speaks to the command.
    protocol: Protocol,
    /// Its family; by default, its name.
    family: Option<Family>,
    /// Run a built-in or ACP agent's write steps with its sandbox and permission checks off.
    full_access: bool,
    /// Whether its command uses the local model in `PX_MODEL`, and no hosted one.
    local: bool,
    /// Regular expressions that mean a usage limit in the output of its failed run.
    limit_patterns: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    /// The prompt on stdin, and the reply on stdout.
    #[default]
    Text,
    /// The Agent Client Protocol.
    Acp,
}

/// Every agent that px knows of, installed or not.
#[derive(Clone, Debug)]
pub struct Registry {
    agents: Vec<Agent>,
    file: AgentsFile,
    /// Those of a repository, which choose among the operator's.
    pub(crate) narrower: Pools,
    path: PathBuf,
}

impl Registry {
    /// Reads `agents.json`, if there is one, and looks for each agent's program.
    pub fn load(host: &Host) -> Result<Self> {
        let path = host.home.join("agents.json");
        let file: AgentsFile = store::read_json(&path)?.unwrap_or_default();
        let mut agents: Vec<_> = BUILT_IN.iter().map(BuiltIn::agent).collect();
        for (name, entry) in &file.agents {
            if let Some(command) = &entry.command {
                let Some((program, args)) = command.split_first() else {
                    let problem = format!("the command of agent `{name}` is empty");
                    return Err(FileError::invalid(&path, problem).into());
                };
                make_room(&mut agents, name);
                let agent = command_agent(name, program, args);
                agents.push(match entry.protocol {
                    Protocol::Text => agent,
                    Protocol::Acp => Agent { adapter: &Acp, ..agent },
                });
            }
            let Some(agent) = agents.iter_mut().find(|a| a.names().any(|own| own == name)) else {
                let problem = format!("agent `{name}` is not built in, so it needs a `command`");
                return Err(FileError::invalid(&path, problem).into());
            };
            agent.family = entry.family.clone().unwrap_or_else(|| agent.family.clone());
            agent.full_access = entry.full_access;
            agent.runs_locally |= entry.local && entry.command.is_some();
            agent.limit_patterns = compile(&entry.limit_patterns, &path)?;
        }
        let shared_patterns = compile(&file.limit_patterns, &path)?;
        for agent in &mut agents {
            agent.path = host.env.find_program(&agent.program, &host.home);
        }
        for (name, code) in &host.agents {
            make_room(&mut agents, name);
            let agent = command_agent(name, name.as_str(), &[]);
            agents.push(Agent { embedded: Some(code.clone()), ..agent });
        }
        for agent in &mut agents {
            agent.limit_patterns.extend(shared_patterns.iter().cloned());
        }
        Ok(Self { agents, file, narrower: Pools::default(), path })
    }

    /// A registry with an agent for each of `models` on each program that can be held to one, or on
    /// `only` that. Every step takes them in the order of the models.
    pub(crate) fn local(&self, models: &[String], only: Option<&AgentName>) -> Result<Self> {
        let is_local = |model: &&String| {
            // Ollama sends a model with such a tag to its own servers.
            let is_hosted =
                [":cloud", "-cloud"].iter().any(|tag| model.trim().to_lowercase().ends_with(tag));
            !is_hosted
                && model
                    .split_once('/')
                    .is_some_and(|(provider, _)| LOCAL_PROVIDERS.contains(&provider))
        };
        if let Some(position) = models.iter().position(|model| !is_local(&model)) {
            return Err(Error::NotLocal { position: position + 1 });
        }
        let only = only.map(|name| self.installed(name)).transpose()?;
        let is_able = |agent: &&Agent| {
            agent.runs_locally
                && agent.is_installed()
                && only.is_none_or(|only| only.name == agent.name)
        };
        let held = |agent: &Agent, model: &String| Agent {
            name: format!("{} ({model})", agent.name).as_str().into(),
            aliases: agent.names().cloned().collect(),
            local_model: Some(model.clone()),
            ..agent.clone()
        };
        let able: Vec<_> = self.agents.iter().filter(is_able).collect();
        let agents: Vec<_> =
            models.iter().flat_map(|model| able.iter().map(|agent| held(agent, model))).collect();
        if agents.is_empty() {
            return Err(Error::NoLocalAgent);
        }
        let pool = PoolEntry {
            eligible: agents.iter().map(|agent| agent.name.clone()).collect(),
            selection: Selection::Ordered,
            weights: BTreeMap::new(),
        };
        let file =
            AgentsFile { steps: Pools([("default".into(), pool)].into()), ..self.file.clone() };
        Ok(Self { agents, file, narrower: Pools::default(), path: self.path.clone() })
    }

    /// A registry in which only the agents of `offers` are installed. The pools stay the
    /// operator's, and so does a family that the operator has set.
    pub(crate) fn among(&self, offers: &[Offer]) -> Self {
        let absent =
            |agent: &Agent| Agent { path: None, embedded: None, offer: None, ..agent.clone() };
        let mut agents: Vec<_> = self.agents.iter().map(absent).collect();
        let mut offers = offers.to_vec();
        // Of several with one name, the last counts: one that is there, or else the first to be back.
        let back =
            |offer: &Offer| offer.out.map(|out| out.back_at().unwrap_or(jiff::Timestamp::MAX));
        offers.sort_by_key(|offer| std::cmp::Reverse(back(offer)));
        for offer in offers {
            if agents.iter().all(|agent| agent.name != offer.name) {
                make_room(&mut agents, &offer.name);
                agents.push(command_agent(&offer.name, offer.name.as_str(), &[]));
            }
            let Some(agent) = agents.iter_mut().find(|it| it.name == offer.name) else { continue };
            if agent
                .names()
                .all(|name| self.file.agents.get(name).is_none_or(|it| it.family.is_none()))
            {
                agent.family = offer.family.clone();
            }
            agent.offer = Some(offer);
        }
        Self { agents, ..self.clone() }
    }

    /// The operator's settings for workers.
    pub fn workers(&self) -> Option<&WorkerSettings> {
        self.file.workers.as_ref()
    }

    /// The agents that the pools name for `step`. It is empty where any agent will do.
    pub(crate) fn named_for(&self, step: Step) -> Vec<AgentName> {
        let entry = self.narrower.of(step).or_else(|| self.file.steps.of(step));
        entry.map(|entry| entry.eligible.clone()).unwrap_or_default()
    }

    /// Where `agents.json` is, or would be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every agent.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The agent that answers to `name`.
    pub fn get(&self, name: &AgentName) -> Result<&Agent> {
        let found = self.agents.iter().find(|agent| agent.names().any(|own| own == name));
        found.ok_or_else(|| Error::UnknownAgent {
            name: name.clone(),
            known: self.agents.iter().map(|agent| agent.name.to_string()).collect(),
        })
    }

    /// Like [`Self::get`], for an agent that was asked for by name and so must be installed.
    pub fn installed(&self, name: &AgentName) -> Result<&Agent> {
        let agent = self.get(name)?;
        match agent.is_installed() {
            true => Ok(agent),
            false => Err(Error::NotInstalled {
                agent: agent.name.clone(),
                program: agent.program.clone(),
            }),
        }
    }

    /// The steps whose pool has `agent`, or that it takes because no member is installed.
    pub fn steps_of(&self, agent: &Agent) -> Vec<Step> {
        let serves = |step: &Step| {
            let pool = self.pool(*step, None);
            let has_no_member = pool.members.iter().all(|member| !member.is_installed());
            let stands_in =
                if has_no_member && agent.is_installed() { &pool.reserves[..] } else { &[] };
            pool.members.iter().chain(stands_in).any(|member| member.name == agent.name)
        };
        Step::ALL.iter().copied().filter(serves).collect()
    }

    /// Names in the file's pools that are no agent's.
    pub fn unknown_names(&self) -> Vec<&AgentName> {
        let named = self
            .file
            .steps
            .0
            .values()
            .chain(self.narrower.0.values())
            .flat_map(|pool| &pool.eligible);
        named.filter(|name| self.get(name).is_err()).collect()
    }

    /// `favourite` goes first in a built-in pool, and means nothing to any other.
    pub(crate) fn pool(&self, step: Step, favourite: Option<&AgentName>) -> Pool<'_> {
        let allowed = self.operators_pool(step, favourite);
        let Some(entry) = self.narrower.of(step) else { return allowed };
        let mut pool = self.named_pool(entry);
        pool.members.retain(|member| allowed.everyone().any(|it| it.name == member.name));
        pool
    }

    fn named_pool(&self, entry: &PoolEntry) -> Pool<'_> {
        let members = entry.eligible.iter().filter_map(|name| self.get(name).ok()).collect();
        let PoolEntry { selection, weights, .. } = entry.clone();
        Pool { members, reserves: Vec::new(), selection, weights }
    }

    fn operators_pool(&self, step: Step, favourite: Option<&AgentName>) -> Pool<'_> {
        if let Some(own) = self.file.steps.of(step) {
            return self.named_pool(own);
        }
        let (names, selection): (&[&str], _) = match step {
            Step::Draft => (&["codex", "qwen", "mistral"], Selection::Random),
            Step::ConflictResolution => (&["claude", "codex", "mistral"], Selection::Random),
            Step::Active | Step::Review => {
                (&["codex", "claude", "qwen", "mistral"], Selection::Random)
            }
            _ => (&["codex", "claude", "qwen", "mistral"], Selection::Ordered),
        };
        let names = favourite.cloned().into_iter().chain(names.iter().map(|name| (*name).into()));
        let mut members: Vec<_> =
            self.agents.iter().filter(|agent| agent.embedded.is_some()).collect();
        let is_ordered = favourite.is_some() || !members.is_empty();
        for agent in names.filter_map(|name| self.get(&name).ok()) {
            if !members.iter().any(|member| member.name == agent.name) {
                members.push(agent);
            }
        }
        let is_member = |agent: &&Agent| members.iter().any(|member| member.name == agent.name);
        let reserves = self.agents.iter().filter(|agent| !is_member(agent)).collect();
        let selection = if is_ordered { Selection::Ordered } else { selection };
        Pool { members, reserves, selection, weights: BTreeMap::new() }
    }

    /// The operator's command for notifications.
    pub fn notify_command(&self) -> Option<&str> {
        self.file.notify.as_deref().filter(|command| !command.trim().is_empty())
    }

    pub(crate) fn retry_delays(&self) -> impl Iterator<Item = Duration> {
        self.file.retry_delays_seconds.iter().copied().map(Duration::from_secs)
    }

    pub(crate) fn silence_limit(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.file.silence_limit_seconds)).filter(|limit| !limit.is_zero())
    }

    pub(crate) fn time_limit(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.file.time_limit_seconds)).filter(|limit| !limit.is_zero())
    }
}

fn make_room(agents: &mut Vec<Agent>, name: &AgentName) {
    agents.retain(|agent| agent.name != *name);
    agents.iter_mut().for_each(|agent| agent.aliases.retain(|alias| alias != name));
}

fn compile(patterns: &[String], path: &Path) -> Result<Vec<Regex>, FileError> {
    let compile = |pattern: &String| {
        let built = RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build();
        built.map_err(|error| FileError::invalid(path, format!("in limitPatterns: {error}")))
    };
    patterns.iter().map(compile).collect()
}
