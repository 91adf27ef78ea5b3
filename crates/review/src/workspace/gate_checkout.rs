//! A checkout for gates. It has the tracked files, what set-up made from them, and what was built
//! for commits that the user has accepted.

use std::slice;

use px_agents::sandbox::Home;
use px_git::{CommitId, TreeId};

use super::build_products::BuildProducts;
use super::{Lease, Purpose, Renewal, Workspace, Workspaces, copying, leftovers};
use crate::model::Result;

/// One of `commit`, in which the code of `tree` is about to run. No agent is ever given it.
pub(crate) async fn of(
    workspaces: &Workspaces,
    commit: CommitId,
    tree: TreeId,
) -> Result<Box<dyn Workspace + '_>> {
    Ok(workspaces.leased(lease(workspaces, commit, tree).await?))
}

/// A new one, which nothing will use afterwards.
pub(crate) async fn for_one_trial(
    workspaces: &Workspaces,
    commit: CommitId,
) -> Result<Box<dyn Workspace + '_>> {
    // A copy of an earlier set-up would not show whether the command works in the sandbox.
    let anew = Workspaces { fresh_for_gates: true, ..workspaces.clone() };
    let mut lease = lease(&anew, commit, workspaces.repo.tree_of(commit)?).await?;
    lease.spoil();
    Ok(workspaces.leased(lease))
}

async fn lease(workspaces: &Workspaces, commit: CommitId, tree: TreeId) -> Result<Lease> {
    let Workspaces { scratch, preparation, trusted, .. } = workspaces;
    if workspaces.fresh_for_gates {
        scratch.discard_idle(Purpose::Gating);
    }
    let mut lease = loop {
        let mut lease = scratch.lease(Purpose::Gating, commit)?;
        if !lease.is_prepared() || make_clean(workspaces, &mut lease)? {
            break lease;
        }
        lease.spoil();
    };
    let checkout = lease.checkout().clone();
    let home = home_of(workspaces, &lease);
    let digest = preparation.digest();

    let mut products = None;
    if !lease.is_prepared() {
        let folder = BuildProducts::folder(checkout.path());
        products = BuildProducts::take(&checkout).filter(|it| {
            let has_clean_set_up = it.leftovers.set_up_on.iter().all(|tree| trusted.contains(tree));
            !workspaces.fresh_for_gates && it.preparation == digest && has_clean_set_up
        });
        products
            .take_if(|it| !it.leftovers.discard(slice::from_ref(&folder), home.as_ref(), trusted));
        home.iter().filter(|_| products.is_none()).for_each(Home::discard);
    }
    if workspaces.renew(&mut lease, Renewal::ForFiles).await? && !preparation.is_empty() {
        let places = leftovers::places(&checkout)?;
        let set_up_on = workspaces.repo.tree_of(commit)?;
        lease.leftovers().into_iter().for_each(|it| it.note_set_up(set_up_on, &places));
    }
    if !workspaces.fresh_for_gates && workspaces.delegation.is_none() {
        lease.keep_builds(digest, products.is_some());
    }
    products.map(|products| products.restore(&checkout)).transpose()?;
    copying::remove(&BuildProducts::folder(checkout.path()));

    if let Some(leftovers) = lease.leftovers().filter(|_| !trusted.contains(&tree)) {
        leftovers.expect(&checkout, tree, home.map(|home| home.path()).as_deref())?;
    }
    Ok(lease)
}

/// Says whether a checkout that has been used can be used again.
fn make_clean(workspaces: &Workspaces, lease: &mut Lease) -> Result<bool> {
    let Workspaces { preparation, trusted, .. } = workspaces;
    let checkout = lease.checkout().clone();
    let home = home_of(workspaces, lease);
    let Some(leftovers) = lease.leftovers() else { return Ok(false) };
    // Another run of the set-up command would not remove what an agent's has made.
    let has_agent_s_set_up = leftovers.set_up_on.iter().any(|tree| !trusted.contains(tree));
    if has_agent_s_set_up && preparation.is_due(&checkout, Renewal::ForFiles)? {
        return Ok(false);
    }
    let is_whole = leftovers.discard(&leftovers::places(&checkout)?, home.as_ref(), trusted);
    checkout.update_submodules()?;
    Ok(is_whole)
}

fn home_of(workspaces: &Workspaces, lease: &Lease) -> Option<Home> {
    workspaces.boundary.as_ref().map(|it| it.sandbox.home(lease.checkout().path()))
}
