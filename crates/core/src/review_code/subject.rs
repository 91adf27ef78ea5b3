//! The checkout that is reviewed.

use super::Options;
use crate::Result;
use crate::shared::UserRepo;
use crate::shared::records::Records;

pub(super) struct Subject {
    pub(super) user_repo: UserRepo,
    pub(super) options: Options,
}

impl Subject {
    /// The records of the branch that is checked out.
    pub(super) fn records(&self) -> Result<Records> {
        let branch = self.user_repo.checkout.branch()?;
        let name = branch.as_ref().map_or("HEAD", |branch| branch.as_str());
        Ok(Records::of(&self.user_repo.repo, "review-code").entry(name))
    }
}
