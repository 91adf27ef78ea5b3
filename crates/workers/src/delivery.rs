//! Putting a worker's work in the checkout that it was copied from.

use px_git::{Checkout, CheckoutState, Pick};

use crate::Result;

pub(crate) enum Delivered {
    InCheckout,
    /// It conflicts with what a person did there meanwhile, and is kept under this ref.
    SetAside(String),
}

/// `sent` is what the worker was given, and `got` what it made of that. Doing this twice is harmless.
pub(crate) fn deliver(
    checkout: &Checkout,
    sent: &CheckoutState,
    got: &CheckoutState,
) -> Result<Delivered> {
    let repo = checkout.repo();
    let now = checkout.state()?;
    let mut next = got.clone();
    if now.files != sent.files {
        let Pick::Clean(merged) = repo.merge_trees(sent.files, now.files, got.files)? else {
            let work = repo.scaffold(got.files, Some(got.head))?;
            return Ok(Delivered::SetAside(
                repo.keep(&format!("set-aside/{}", work.short()), work)?,
            ));
        };
        next.files = merged;
    }
    // A person's commit stays, and a history that has nothing to do with ours is not taken.
    let has_commits = now.head == got.head
        || (now.head == sent.head && repo.merge_base(sent.head, got.head).is_ok());
    if !has_commits {
        next.head = now.head;
    }
    if next != now {
        checkout.discard_and_take(&next)?;
    }
    Ok(Delivered::InCheckout)
}
