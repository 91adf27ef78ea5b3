//! Who may do each step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agent, AgentName, Step};

/// Who may do each step. `default` covers the steps that are not named.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, extend("propertyNames" = {"enum": names()}))]
pub struct Pools(pub(crate) BTreeMap<String, PoolEntry>);

impl Pools {
    pub(crate) fn of(&self, step: Step) -> Option<&PoolEntry> {
        self.0.get(step.as_str()).or_else(|| self.0.get("default"))
    }
}

fn names() -> Vec<&'static str> {
    Step::ALL.iter().map(|step| step.as_str()).chain(["default"]).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PoolEntry {
    /// The agents that may do the step.
    pub(crate) eligible: Vec<AgentName>,
    /// How one of them is chosen.
    #[serde(default)]
    pub(crate) selection: Selection,
    /// How often each is drawn, beside the others. The default is 1; 0 is for when no other can.
    #[serde(default)]
    pub(crate) weights: BTreeMap<AgentName, f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Selection {
    /// Any of those available.
    #[default]
    Random,
    /// The same as `random`.
    Weighted,
    /// The first that is available.
    Ordered,
}

/// The agents for one step.
pub(crate) struct Pool<'a> {
    pub(crate) members: Vec<&'a Agent>,
    /// Who steps in when no member can. A pool that a file names has no one.
    pub(crate) reserves: Vec<&'a Agent>,
    pub(crate) selection: Selection,
    pub(crate) weights: BTreeMap<AgentName, f64>,
}

impl<'a> Pool<'a> {
    pub(crate) fn everyone(&self) -> impl Iterator<Item = &'a Agent> + '_ {
        self.members.iter().chain(&self.reserves).copied()
    }

    /// Puts the members in the order in which they are asked.
    pub(crate) fn draw(&mut self) {
        if self.selection == Selection::Ordered {
            return;
        }
        let weight = |agent: &Agent| agent.names().find_map(|name| self.weights.get(name).copied());
        let place = |agent: &'a Agent| {
            (place(weight(agent).unwrap_or(1.0), &mut fastrand::Rng::new()), agent)
        };
        let mut drawn: Vec<_> = self.members.iter().copied().map(place).collect();
        drawn.sort_by(|one, other| one.0.total_cmp(&other.0));
        self.members = drawn.into_iter().map(|(_, agent)| agent).collect();
    }
}

/// Of several such numbers, each is the lowest in proportion to its weight, whoever is left out.
fn place(weight: f64, random: &mut fastrand::Rng) -> f64 {
    if weight > 0.0 { -(1.0 - random.f64()).ln() / weight } else { f64::INFINITY }
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn three_times_the_weight_comes_first_three_times_as_often() {
        let random = &mut fastrand::Rng::with_seed(1);
        let wins = (0..4000).filter(|_| place(3.0, random) < place(1.0, random)).count();
        assert!((2850..3150).contains(&wins), "{wins}");
    }
}
