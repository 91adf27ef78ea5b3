//! The lock that a landing holds while it updates a checkout's files.

use px_agents::store::Lock;
use px_git::Repo;

use crate::model::Result;

pub(crate) fn take(repo: &Repo) -> Result<Lock> {
    Ok(Lock::wait(&repo.common_dir().join("px/locks/files"))?)
}
