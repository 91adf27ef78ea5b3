//! Which model each agent uses, and how hard it thinks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agent, AgentName, ModelChoice, Step};

/// A model's name alone, a list of models, or a choice with overrides for some steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a model's name, a list of them, or an object with model, effort and steps"
)]
#[non_exhaustive]
pub enum ModelSetting {
    /// The model for every step.
    Name(String),
    /// Models from cheap to strong. A step moves to the next when a fix round of it fails.
    CheapFirst(Vec<ModelSetting>),
    /// A choice for every step, and others for some.
    Detailed {
        /// The choice for the steps that are not named.
        #[serde(flatten)]
        choice: ModelChoice,
        /// Overrides by step, or by the profile `cheap` or `mid`.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        steps: BTreeMap<String, ModelSetting>,
    },
}

impl ModelSetting {
    fn for_step(&self, step: Step, failures: usize) -> ModelChoice {
        match self {
            Self::Name(model) => ModelChoice { model: Some(model.clone()), effort: None },
            Self::CheapFirst(models) => {
                let setting = models.get(failures).or(models.last());
                setting.map(|setting| setting.for_step(step, failures)).unwrap_or_default()
            }
            Self::Detailed { choice, steps } => {
                let by_profile = || steps.get(step.profile()?.0);
                let own = steps
                    .get(step.as_str())
                    .or_else(by_profile)
                    .map(|own| own.for_step(step, failures));
                let own = own.unwrap_or_default();
                ModelChoice {
                    model: own.model.or_else(|| choice.model.clone()),
                    effort: own.effort.or_else(|| choice.effort.clone()),
                }
            }
        }
    }
}

/// The model settings, by agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Models(pub BTreeMap<AgentName, ModelSetting>);

impl Models {
    /// What `agent` uses in `step`, after so many `failures` of its fix rounds.
    pub(crate) fn choice(&self, agent: &Agent, step: Step, failures: usize) -> ModelChoice {
        if let Some(model) = &agent.local_model {
            return ModelChoice { model: Some(model.clone()), effort: None };
        }
        let setting = agent.names().find_map(|name| self.0.get(name));
        let choice = setting.map(|setting| setting.for_step(step, failures)).unwrap_or_default();
        ModelChoice {
            effort: choice.effort.or_else(|| Some(step.profile()?.1.to_owned())),
            ..choice
        }
    }
}
