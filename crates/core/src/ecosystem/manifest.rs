//! `ecosystem.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_agents::store::FileError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Result;
use crate::shared::settings::{self, SettingsFile};

pub(super) const FILE_NAME: &str = "ecosystem.json";
const MAX_LEVELS_UP: usize = 5;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(transform = kept(&["version", "created", "config"]))]
pub(crate) struct Manifest {
    #[serde(skip)]
    pub(super) root: PathBuf,
    /// What the ecosystem is called.
    #[serde(default)]
    pub(super) name: String,
    /// Its repositories.
    pub(super) members: Vec<Member>,
    /// Which of them depends on which.
    #[serde(default)]
    pub(super) dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(transform = kept(&["remote", "owns", "consumes"]))]
pub(super) struct Member {
    /// Its name in commands.
    pub(super) id: String,
    /// Its checkout, from this file's folder. A member that has only a remote has none.
    path: Option<PathBuf>,
    /// What kind of repository it is.
    pub(super) role: Option<String>,
}

/// `from` depends on `to`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(transform = kept(&["kind", "note", "initiative"]))]
pub(super) struct Dependency {
    pub(super) from: String,
    pub(super) to: String,
}

/// Adds momentum's own keys to a schema.
fn kept(keys: &'static [&'static str]) -> impl FnMut(&mut schemars::Schema) {
    move |schema| {
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            let about =
                json!({"description": "px keeps this key of momentum's, and does not use it."});
            properties.extend(keys.iter().map(|key| ((*key).to_owned(), about.clone())));
        }
    }
}

impl SettingsFile for Manifest {}

impl Manifest {
    pub(super) fn read(root: &Path) -> Result<Option<Self>, FileError> {
        let manifest: Option<Self> = settings::read(&root.join(FILE_NAME))?;
        Ok(manifest.map(|manifest| Self { root: root.to_owned(), ..manifest }))
    }

    /// The nearest manifest that lists `start`. Failing that, one above it or right beside it: any
    /// further away is somebody else's. pm2 has a file of the same name, which lists no members.
    pub(super) fn find(start: &Path) -> Result<Option<Self>> {
        let mut unlisted = None;
        for (level, folder) in start.ancestors().take(MAX_LEVELS_UP + 1).enumerate() {
            let beside = folder.parent().and_then(|parent| std::fs::read_dir(parent).ok());
            let beside: BTreeSet<_> =
                beside.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
            let roots = std::iter::once(folder)
                .chain(beside.iter().map(PathBuf::as_path).filter(|other| *other != folder));
            for root in roots.filter(|root| root.join(FILE_NAME).is_file()) {
                let is_near = level == 0 || root == folder;
                match Self::read(root) {
                    Ok(Some(manifest)) if root == start || manifest.id_at(start).is_some() => {
                        return Ok(Some(manifest));
                    }
                    found if is_near && unlisted.is_none() && !is_pm2(root) => {
                        unlisted = found.transpose()
                    }
                    _ => {}
                }
            }
        }
        Ok(unlisted.transpose()?)
    }

    pub(super) fn path_of(&self, id: &str) -> Option<PathBuf> {
        let member =
            self.members.iter().find(|member| member.id.eq_ignore_ascii_case(id.trim()))?;
        Some(self.root.join(member.path.as_ref()?))
    }

    pub(super) fn id_at(&self, path: &Path) -> Option<String> {
        let is_there = |member: &&Member| {
            member
                .path
                .as_ref()
                .is_some_and(|own| self.root.join(own).canonicalize().is_ok_and(|own| own == path))
        };
        self.members.iter().find(is_there).map(|member| member.id.clone())
    }

    /// Everything that `id` depends on, directly or not. In a cycle, that includes itself.
    pub(super) fn dependencies_of(&self, id: &str) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let direct = self.dependencies.iter().filter(|dependency| dependency.from == id);
            pending.extend(
                direct
                    .map(|dependency| dependency.to.as_str())
                    .filter(|to| found.insert((*to).to_owned())),
            );
        }
        found
    }
}

fn is_pm2(root: &Path) -> bool {
    settings::read::<Map<String, Value>>(&root.join(FILE_NAME)).is_ok_and(|file| {
        file.is_some_and(|file| file.contains_key("apps") && !file.contains_key("members"))
    })
}
