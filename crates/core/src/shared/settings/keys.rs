//! Finding the keys of a file that its schema does not have.

use std::fmt;

use px_agents::text::headline;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::shared::keyed_lines::plain;

pub(super) const MAX_REPORTED: usize = 10;
/// A file with more unknown keys than this is no one's settings.
const MAX_FOUND: usize = 1000;

/// A key that px ignores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UnknownKey {
    /// Its place in the file, with dots.
    pub(crate) key: String,
    /// The known key that is most like it.
    pub(crate) nearest: String,
}

impl UnknownKey {
    /// The one of `guards` whose name this has, or nearly has, wherever it stands. A guard that ends
    /// in `*` covers every key of its section.
    pub(crate) fn near_miss(&self, guards: &[&'static str]) -> Option<&'static str> {
        let is_another = self.is_slip() && !guards.contains(&&*self.nearest);
        let own = name_of(&self.key);
        let is_meant = |guard: &&str| match guard.strip_suffix('*') {
            Some(section) => self.key.starts_with(section),
            None => is_misspelling(&own, &name_of(guard)) && !is_another,
        };
        guards.iter().copied().find(is_meant)
    }

    /// Whether it is plainly meant for the nearest known key.
    pub(crate) fn is_slip(&self) -> bool {
        is_misspelling(&name_of(&self.key), &name_of(&self.nearest))
    }
}

fn name_of(key: &str) -> String {
    plain(key.rsplit('.').next().unwrap_or_default())
}

/// Whether `typed` is `word`, but for one slip in every five letters.
fn is_misspelling(typed: &str, word: &str) -> bool {
    typed.len() <= 2 * word.len() && strsim::osa_distance(typed, word) <= word.len().div_ceil(5)
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the unknown key `{}` is ignored; the nearest known one is `{}`",
            self.key, self.nearest
        )
    }
}

pub(crate) fn nearest<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let key = headline(key, 60).to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&key, &name.to_lowercase());
    known.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}

/// The schema of a file that is read as `T`, in draft 7, which every editor reads.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().for_deserialize().into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    // An editor finds the schema through this key, so a list of names must not refuse it.
    if let Some(Value::Array(names)) = schema.pointer_mut("/propertyNames/enum") {
        names.push("$schema".into());
    }
    schema.to_value()
}

pub(crate) fn unknown(root: &Value, file: &Value) -> Vec<UnknownKey> {
    let mut walk = Walk { root, found: Vec::new() };
    walk.visit(&[root], file, "");
    // Test-first work has its own warnings for its section, wherever that is.
    walk.found.retain(|unknown| !unknown.key.starts_with("forge."));
    walk.found
}

struct Walk<'a> {
    root: &'a Value,
    found: Vec<UnknownKey>,
}

impl<'a> Walk<'a> {
    /// `schemas`, with all that they refer to or offer a choice of.
    fn expand(&self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        let mut all = Vec::new();
        let mut pending = schemas.to_vec();
        while let Some(schema) = pending.pop() {
            pending.extend(
                schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)),
            );
            pending.extend(
                ["allOf", "anyOf", "oneOf"]
                    .iter()
                    .filter_map(|key| schema[key].as_array())
                    .flatten(),
            );
            all.push(schema);
        }
        all
    }

    fn properties(&self, schemas: &[&'a Value]) -> Vec<(&'a str, &'a Value)> {
        let all =
            self.expand(schemas).into_iter().filter_map(|schema| schema["properties"].as_object());
        all.flatten().map(|(name, schema)| (name.as_str(), schema)).collect()
    }

    fn visit(&mut self, schemas: &[&'a Value], value: &Value, place: &str) {
        let all = self.expand(schemas);
        let under = |key: &str| all.iter().filter_map(|schema| schema.get(key)).collect::<Vec<_>>();
        for item in value.as_array().into_iter().flatten() {
            self.visit(&under("items"), item, place);
        }
        let properties = self.properties(schemas);
        let listed =
            under("propertyNames").into_iter().filter_map(|names| names["enum"].as_array());
        let listed = listed.flatten().filter_map(Value::as_str);
        let known: Vec<_> = properties.iter().map(|(name, _)| *name).chain(listed).collect();

        for (key, inner) in value.as_object().into_iter().flatten() {
            if key.starts_with(['$', '_', '/']) || self.found.len() == MAX_FOUND {
                continue;
            }
            let shown = format!("{place}{}", headline(key, 60));
            if known.is_empty() || known.contains(&key.as_str()) {
                let own =
                    properties.iter().filter(|(name, _)| name == key).map(|(_, schema)| *schema);
                let schemas: Vec<_> = own.chain(under("additionalProperties")).collect();
                self.visit(&schemas, inner, &format!("{shown}."));
                continue;
            }
            // A key is often spelt right, and one level too high.
            let has_it = |schema| self.properties(&[schema]).iter().any(|(name, _)| name == key);
            let nearest = match properties.iter().find(|(_, schema)| has_it(schema)) {
                Some((parent, _)) => format!("{place}{parent}.{key}"),
                None => {
                    format!("{place}{}", nearest(key, known.iter().copied()).unwrap_or_default())
                }
            };
            let unknown = UnknownKey { key: shown, nearest };
            if !self.found.contains(&unknown) {
                self.found.push(unknown);
            }
        }
    }
}
