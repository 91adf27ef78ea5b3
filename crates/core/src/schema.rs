//! JSON Schemas of the settings files and the batch events, for editors and scripts.

use px_agents::{AgentsFile, BlocklistFile};
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::shared::settings::{PiSettings, StateNames, schema_of};
use crate::{backmerge, ecosystem, mission};

/// Something that has a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schema {
    /// `workflow.config.json`.
    Workflow,
    /// `.backmerge.json`.
    Backmerge,
    /// `agents.json`.
    Agents,
    /// `agents.local.json`.
    Blocklist,
    /// `config/integration-pipelines.json`.
    Pipelines,
    /// `config/state-map.json`.
    StateMap,
    /// `ecosystem.json`.
    Ecosystem,
    /// The `forge` section of Pi's `settings.json`.
    Forge,
    /// One line of `xab --batch`.
    Events,
}

impl Schema {
    /// Every one.
    pub const ALL: &[Self] = &[
        Self::Workflow,
        Self::Backmerge,
        Self::Agents,
        Self::Blocklist,
        Self::Pipelines,
        Self::StateMap,
        Self::Ecosystem,
        Self::Forge,
        Self::Events,
    ];

    /// Its name in `px schema`, and what it describes.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Workflow => ("workflow", "workflow.config.json"),
            Self::Backmerge => ("backmerge", ".backmerge.json"),
            Self::Agents => ("agents", "agents.json"),
            Self::Blocklist => ("blocklist", "agents.local.json"),
            Self::Pipelines => ("pipelines", "config/integration-pipelines.json"),
            Self::StateMap => ("state-map", "config/state-map.json"),
            Self::Ecosystem => ("ecosystem", "ecosystem.json"),
            Self::Forge => ("forge", "the forge section of .pi/settings.json"),
            Self::Events => ("events", "one line of xab --batch"),
        }
    }

    /// The schema, in draft 7, which every editor reads.
    pub fn json(self) -> Value {
        let mut schema = match self {
            Self::Workflow => schema_of::<mission::Config>(),
            Self::Backmerge => schema_of::<backmerge::Config>(),
            Self::Agents => schema_of::<AgentsFile>(),
            Self::Blocklist => schema_of::<BlocklistFile>(),
            Self::Pipelines => schema_of::<mission::Pipelines>(),
            Self::StateMap => schema_of::<StateNames>(),
            Self::Ecosystem => schema_of::<ecosystem::Manifest>(),
            Self::Forge => schema_of::<PiSettings>(),
            Self::Events => {
                let written = SchemaSettings::draft07().for_serialize().into_generator();
                written.into_root_schema_for::<backmerge::RunEvent>().to_value()
            }
        };
        schema["title"] = self.names().1.into();
        schema
    }
}
