//! Edits in a throwaway checkout, kept under a ref.
//!
//! The ref names a chain of three commits: the files with the edits, the files as git saw them in
//! the checkout before any edit, and the base. Only the difference between two looks at the checkout
//! counts as an edit. So what a checkout cannot show (a submodule's new commit, a mode or a link on
//! a file system that has none) stays as it was loaded.

use std::path::PathBuf;

use px_agents::store;
use px_git::{Change, Checkout, CommitId, Entry, Repo, TreeId};

use crate::model::Result;

/// How often a save is tried while `git gc` deletes what it writes.
const TRIES_DURING_GC: u32 = 20;

/// What is saved under a ref.
#[derive(Clone, Copy)]
pub(crate) struct SavedWork {
    pub(crate) base: CommitId,
    pub(crate) tree: TreeId,
    before_edits: CommitId,
}

pub(crate) fn read(repo: &Repo, name: &str) -> Result<Option<SavedWork>> {
    let Some(tip) = repo.held(name)? else { return Ok(None) };
    let tip = repo.commit(tip)?;
    let Some(&before_edits) = tip.parents.first() else { return Ok(None) };
    let base = repo.commit(before_edits)?.parents.first().copied();
    Ok(base.map(|base| SavedWork { base, tree: tip.tree, before_edits }))
}

/// While this file stands beside a checkout, that may hold edits for the ref that it names.
fn marker(checkout: &Checkout) -> PathBuf {
    checkout.path().with_extension("unsaved")
}

pub(super) fn begin(checkout: &Checkout, name: &str, base: CommitId, loaded: TreeId) -> Result<()> {
    let repo = checkout.repo();
    let before_edits = repo.scaffold(checkout.snapshot()?, Some(base))?;
    repo.hold(name, repo.scaffold(loaded, Some(before_edits))?)?;
    Ok(store::write(&marker(checkout), name.as_bytes())?)
}

pub(super) fn save(checkout: &Checkout, name: &str) -> Result<TreeId> {
    let repo = checkout.repo();
    let gone = || px_git::Error::UnknownRevision { revision: format!("refs/px/{name}") };
    let saved = read(repo, name)?.ok_or_else(gone)?;
    let mut tries = 1;
    let tree = loop {
        match hold_edits(checkout, name, saved) {
            Err(error)
                if error.may_come_from_gc() && repo.has_seen_gc() && tries < TRIES_DURING_GC =>
            {
                // The index may name files whose content git has pruned.
                checkout.reset_index(saved.tree)?;
                tries += 1;
            }
            outcome => break outcome?,
        }
    };
    let _ = std::fs::remove_file(marker(checkout));
    Ok(tree)
}

/// Saves the edits of a step that was cut off, if `checkout` has any.
pub(super) fn salvage(checkout: &Checkout) -> Result<()> {
    let Some(name) = store::read(&marker(checkout))? else { return Ok(()) };
    let name = store::decode(&name);
    if checkout.is_intact() && checkout.repo().held(&name)?.is_some() {
        save(checkout, &name)?;
        tracing::info!(%name, "saved the work of a step that was cut off");
    }
    let _ = std::fs::remove_file(marker(checkout));
    Ok(())
}

fn hold_edits(checkout: &Checkout, name: &str, saved: SavedWork) -> px_git::Result<TreeId> {
    let repo = checkout.repo();
    let mut edits = Vec::new();
    for change in repo.changes(repo.tree_of(saved.before_edits)?, checkout.snapshot()?)? {
        let entry = edited(&change, repo.entry(saved.tree, &change.path)?);
        edits.push((change.path, entry));
    }
    let tree = repo.edit_tree(saved.tree, &edits)?;
    repo.hold(name, repo.scaffold(tree, Some(saved.before_edits))?)?;
    Ok(tree)
}

/// An edit to a file's content leaves its mode as it was loaded.
fn edited(change: &Change, loaded: Option<Entry>) -> Option<Entry> {
    match (change.old, change.new, loaded) {
        (Some(old), Some(new), Some(loaded))
            if old.kind == new.kind && new.kind.is_file() && loaded.kind.is_file() =>
        {
            Some(Entry { kind: loaded.kind, id: new.id })
        }
        _ => change.new,
    }
}
