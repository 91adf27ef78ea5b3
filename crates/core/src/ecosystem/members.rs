//! Making, extending and showing the list of members.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_agents::store::{self, Lock};
use px_git::BranchName;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::manifest::{FILE_NAME, Manifest, Member};
use super::repositories::{Repositories, folder_name};
use super::{EcosystemError, inbox};
use crate::Result;
use crate::shared::model::Slug;

/// An ecosystem and its members.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Its name.
    pub name: String,
    /// The folder with its manifest.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub root: PathBuf,
    /// Its members.
    pub members: Vec<MemberStatus>,
}

/// How one member stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberStatus {
    /// Its id.
    pub id: String,
    /// Its role.
    pub role: Option<String>,
    /// Its checkout, if that is on this machine.
    #[serde(serialize_with = "crate::shared::model::paths::lossy_option")]
    pub path: Option<PathBuf>,
    /// The branch checked out there.
    pub branch: Option<BranchName>,
    /// Whether it has uncommitted changes.
    pub dirty: bool,
    /// How many handoffs wait there.
    pub handoffs: usize,
    /// The members that it depends on, directly or not.
    pub depends_on: BTreeSet<String>,
}

/// The given id, or one made from the folder's name, in the form that momentum's schema asks for.
fn id_for(given: Option<&str>, folder: &Path) -> Result<String> {
    let id =
        given.map_or_else(|| Slug::from_words(&folder_name(folder)).to_string(), str::to_owned);
    let is_valid = id.len() <= 64
        && id.starts_with(|c: char| c.is_ascii_lowercase())
        && id.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    if is_valid { Ok(id) } else { Err(EcosystemError::InvalidId(id).into()) }
}

pub(super) fn init(repos: &Repositories, name: Option<&str>) -> Result<PathBuf> {
    let path = repos.context.cwd.join(FILE_NAME);
    if path.exists() {
        return Err(EcosystemError::ManifestExists(path).into());
    }
    let name = id_for(name, &repos.context.cwd)?;
    store::write_json(
        &path,
        &json!({"name": name, "version": 1, "created": repos.context.now().date(), "members": [], "dependencies": []}),
    )?;
    Ok(path)
}

pub(super) fn add(
    repos: &Repositories,
    path: &str,
    id: Option<&str>,
    role: &str,
    depends_on: &[String],
) -> Result<String> {
    let root = &repos.manifest.as_ref().ok_or(EcosystemError::NoManifest)?.root;
    let place = repos.resolve(path)?;
    let file = root.join(FILE_NAME);
    let _lock = Lock::wait(&root.join(".state/px.lock"))?;
    let manifest = Manifest::read(root)?.ok_or(EcosystemError::NoManifest)?;
    let mut whole: Map<String, Value> = store::read_json(&file)?.unwrap_or_default();
    let mut push = |key: &str, item| {
        whole
            .entry(key)
            .or_insert(json!([]))
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(Value::clone(&item)))
    };

    let is_member = |id: &str| manifest.members.iter().any(|member| member.id == id);
    let known = manifest.id_at(&place.path);
    let id = known.clone().map_or_else(|| id_for(id, &place.path), Ok)?;
    if known.is_none() && is_member(&id) {
        return Err(EcosystemError::IdTaken(id).into());
    } else if known.is_none() {
        push(
            "members",
            json!({"id": id, "path": super::tracking::relative(&place.path, root), "role": role}),
        );
    }
    for to in depends_on {
        if !is_member(to) {
            return Err(EcosystemError::UnknownRepository(to.clone()).into());
        } else if !manifest.dependencies.iter().any(|known| known.from == id && known.to == *to) {
            push("dependencies", json!({"from": id, "to": to, "kind": "other"}));
        }
    }
    store::write_json(&file, &whole)?;
    Ok(id)
}

pub(super) fn status(repos: &Repositories) -> Result<Status> {
    let manifest = repos.manifest.as_ref().ok_or(EcosystemError::NoManifest)?;
    let status = |member: &Member| {
        let repo =
            manifest.path_of(&member.id).and_then(|path| repos.context.open_repo(&path).ok());
        let checkout = repo.and_then(|repo| repo.opened_checkout());
        Ok(MemberStatus {
            id: member.id.clone(),
            role: member.role.clone(),
            path: checkout.as_ref().map(|checkout| checkout.path().to_owned()),
            branch: checkout.as_ref().map(px_git::Checkout::branch).transpose()?.flatten(),
            dirty: checkout.as_ref().map_or(Ok(false), px_git::Checkout::is_dirty)?,
            handoffs: checkout.as_ref().map_or(0, |checkout| inbox::waiting(checkout.path()).len()),
            depends_on: manifest.dependencies_of(&member.id),
        })
    };
    let members = manifest.members.iter().map(status).collect::<Result<_>>()?;
    Ok(Status { name: manifest.name.clone(), root: manifest.root.clone(), members })
}
