//! The repository that work starts from, and those that can be named from there.

use std::path::{Path, PathBuf};

use super::EcosystemError;
use super::manifest::{self, Manifest};
use crate::shared::settings::check_keys;
use crate::{Context, Result};

#[derive(Clone)]
pub(super) struct Repositories {
    pub(super) context: Context,
    /// The top of the user's checkout; outside any, the folder that they are in.
    pub(super) origin: Place,
    pub(super) manifest: Option<Manifest>,
}

/// A repository's checkout, and its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    /// Its member id, or else its folder's name.
    pub(super) name: String,
    pub(super) path: PathBuf,
}

impl Repositories {
    pub(super) fn open(context: &Context) -> Result<Self> {
        let top = match context.repo() {
            Ok(repo) => repo.opened_checkout().map(|checkout| checkout.path().to_owned()),
            Err(crate::Error::Git(px_git::Error::NotARepository { .. }))
                if context.cwd.is_dir() =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        let top =
            top.or_else(|| context.cwd.canonicalize().ok()).unwrap_or_else(|| context.cwd.clone());
        let manifest = Manifest::find(&top)?;
        if let Some(manifest) = &manifest {
            check_keys::<Manifest>(context, &manifest.root.join(manifest::FILE_NAME), &[])?;
        }
        Ok(Self { context: context.clone(), origin: Place::at(&top, manifest.as_ref()), manifest })
    }

    /// The same, with agents and gates kept out of `places`, the origin and every member.
    pub(super) fn protecting(&self, places: &[Place]) -> Self {
        let mut context = self.context.clone();
        for place in places.iter().chain([&self.origin]) {
            // The origin need not be a repository.
            if let Ok(repo) = self.context.open_repo(&place.path) {
                context.protected.extend(repo.controlling_paths().unwrap_or_default());
            }
        }
        if let Some(manifest) = &self.manifest {
            let members = manifest.members.iter().filter_map(|member| manifest.path_of(&member.id));
            context.protected.extend(members.chain([manifest.root.join(manifest::FILE_NAME)]));
        }
        Self { context, ..self.clone() }
    }

    /// The checkout that a member id or a path names.
    pub(super) fn resolve(&self, name: &str) -> Result<Place> {
        let member = self.manifest.as_ref().and_then(|manifest| manifest.path_of(name));
        let path = member.unwrap_or_else(|| self.context.cwd.join(name));
        let checkout = match self.context.open_repo(&path) {
            Err(crate::Error::Git(px_git::Error::NotARepository { .. })) => None,
            repo => repo?.opened_checkout(),
        };
        let checkout =
            checkout.ok_or_else(|| EcosystemError::UnknownRepository(name.to_owned()))?;
        Ok(Place::at(checkout.path(), self.manifest.as_ref()))
    }
}

impl Place {
    fn at(path: &Path, manifest: Option<&Manifest>) -> Self {
        let id = manifest.and_then(|manifest| manifest.id_at(path));
        Self { name: id.unwrap_or_else(|| folder_name(path)), path: path.to_owned() }
    }
}

pub(super) fn folder_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
