//! Making a checkout ready to build in, and keeping it so.

use std::path::PathBuf;
use std::time::Duration;

use px_agents::sandbox::Home;
use px_agents::{Observer, store};
use px_git::{Checkout, RepoPath};
use serde::{Deserialize, Serialize};

use super::copying::Listing;
use super::products::Products;
use super::{Workspace, copying, inputs};
use crate::model::{Event, Gate, Result};

/// A quicker command is simply run again.
const WORTH_KEEPING: Duration = Duration::from_secs(1);

/// What a new checkout needs before it can be built in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Preparation {
    /// The user's checkout, and the ignored files and folders to copy from it.
    pub copy: Option<(PathBuf, Vec<RepoPath>)>,
    /// A command to run last, such as one that installs dependencies.
    pub command: Option<Gate>,
    /// Whether a checkout may get a copy of what the command made in another, in place of a run.
    pub reuses: bool,
}

/// When a checkout that was prepared is prepared again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    /// If the user's settings have changed.
    ForSettings,
    /// Or if its own lock files have.
    ForFiles,
}

/// Digests of what a checkout was prepared from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    settings: u64,
    /// Absent after the command has failed on them.
    inputs: Option<u64>,
}

/// A checkout, and the means to prepare it.
pub(super) struct Site<'a> {
    pub(super) workspace: &'a dyn Workspace,
    pub(super) checkout: &'a Checkout,
    pub(super) products: Option<Products>,
    /// Whether its commit is one of the user's own, so that others may have what is made from it.
    pub(super) is_users: bool,
    /// The home folder of its steps.
    pub(super) home: Option<Home>,
    pub(super) observer: &'a Observer<Event>,
}

impl Preparation {
    /// It changes with the command, with the list of files, and when the user edits one of those or
    /// anything in one of those folders.
    pub fn digest(&self) -> u64 {
        let content = self.copy.as_ref().map(|(root, files)| Listing::of(root, files).digest());
        px_agents::digest((self.command.as_ref().map(|it| &it.command), self.files(), content))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.command.is_none() && self.files().is_empty()
    }

    fn files(&self) -> &[RepoPath] {
        self.copy.as_ref().map_or(&[], |(_, files)| files)
    }

    /// Whether [`Self::apply_in`] has anything to do.
    pub(super) fn is_due(&self, checkout: &Checkout, renewal: Renewal) -> Result<bool> {
        let settings = self.digest();
        Ok(match stamp_of(checkout).filter(|stamp| stamp.settings == settings) {
            Some(stamp) => {
                renewal == Renewal::ForFiles && stamp != self.stamp(checkout, settings)?
            }
            None => true,
        })
    }

    /// Like [`Self::apply`], in a workspace. A new one first gets the hook that git runs in one.
    pub(super) async fn apply_in(&self, site: Site<'_>) -> Result<()> {
        let Site { workspace, checkout, observer, .. } = site;
        let _making = checkout.making();
        // Taken first, so that an edit made during the copy renews it.
        let settings = self.digest();
        let before = stamp_of(checkout);
        if before.is_none() && checkout.has_hook(&["post-checkout"])? {
            let head = checkout.head()?.to_string();
            let zero = "0".repeat(head.len());
            let command = format!("git hook run --ignore-missing post-checkout -- {zero} {head} 1");
            workspace.run_set_up(&Gate::new("post-checkout", command)).await?;
        }
        match before.filter(|stamp| stamp.settings == settings) {
            Some(stamp) => write_stamp(checkout, Stamp { inputs: None, ..stamp })?,
            None => self.add_files(checkout, observer)?,
        }
        match (&self.command, site.products.as_ref().filter(|_| self.reuses && before.is_none())) {
            (Some(command), Some(products)) => {
                self.reuse_or_run(command, products, settings, &site).await?
            }
            (Some(command), None) => drop(workspace.run_set_up(command).await?),
            (None, _) => {}
        }
        write_stamp(checkout, self.stamp(checkout, settings)?)
    }

    async fn reuse_or_run(
        &self,
        command: &Gate,
        products: &Products,
        settings: u64,
        site: &Site<'_>,
    ) -> Result<()> {
        let Site { workspace, checkout, observer, .. } = site;
        let repo = checkout.repo();
        let tree = repo.tree_of(checkout.head()?)?;
        let by_manifests = px_agents::digest((settings, inputs::manifests(repo, tree, command)?));
        let by_tree = px_agents::digest((settings, tree));
        let home = site.home.as_ref().map(Home::path);
        let home = home.as_deref();
        if products.restore(by_manifests, checkout, home)?
            || products.restore(by_tree, checkout, home)?
        {
            observer.emit(Event::SetUpReused { command: command.command.clone() });
            return Ok(());
        }
        let took = workspace.run_set_up(command).await?;
        // A copy would lack what the command has installed outside the checkout.
        let is_whole = || !site.home.as_ref().is_some_and(Home::has_installations);
        if !site.is_users || took < WORTH_KEEPING || !is_whole() || !checkout.status()?.is_clean() {
            return Ok(());
        }
        let mut made = checkout.ignored_entries()?;
        // The user's own files are copied from the user's checkout, unless the command adds to them.
        made.retain(|it| !self.files().contains(it) || checkout.path().join(it.as_path()).is_dir());
        let key = if inputs::are_dependencies(checkout, &made) { by_manifests } else { by_tree };
        if !made.is_empty()
            && let Err(error) = products.keep(key, checkout, home, &made)
        {
            tracing::warn!(%error, "the next checkout runs the set-up command too");
        }
        Ok(())
    }

    fn stamp(&self, checkout: &Checkout, settings: u64) -> Result<Stamp> {
        let repo = checkout.repo();
        let of_files = |command| -> Result<u64> {
            let tree = repo.tree_of(checkout.head()?)?;
            match inputs::has_installed_copy(checkout) {
                true => Ok(px_agents::digest(tree)),
                false => inputs::manifests(repo, tree, command),
            }
        };
        Ok(Stamp { settings, inputs: Some(self.command.as_ref().map_or(Ok(0), of_files)?) })
    }

    fn add_files(&self, checkout: &Checkout, observer: &Observer<Event>) -> Result<()> {
        checkout.update_submodules()?;
        let Some((source, files)) = &self.copy else { return Ok(()) };
        let mut copied = Vec::new();
        for file in files {
            let there = source.join(file.as_path());
            // A pattern with a slash at its end matches only what git can tell is a folder.
            let probe = if there.is_dir() { file.join("file") } else { file.clone() };
            let problem = match () {
                () if !there.exists() => "your checkout does not have it",
                // It would be committed along with the work.
                () if checkout.ignored(&[probe])?.is_empty() => "git does not ignore it",
                () => {
                    checkout.ensure_no_links(file)?;
                    copied.push(file.clone());
                    continue;
                }
            };
            observer.emit(Event::Warning(format!("{file} of copyFiles is not copied: {problem}")));
        }
        if let Some(folder) = checkout.set_aside_at(&copied)? {
            observer.emit(Event::set_aside(checkout.path(), &folder));
        }
        for file in copied.chunks(1) {
            copying::copy(source, checkout.path(), file)?;
        }
        Ok(())
    }
}

fn stamp_of(checkout: &Checkout) -> Option<Stamp> {
    store::read_json(&checkout.own_file("prepared")).ok().flatten()
}

fn write_stamp(checkout: &Checkout, stamp: Stamp) -> Result<()> {
    Ok(store::write_json(&checkout.own_file("prepared"), &stamp)?)
}
