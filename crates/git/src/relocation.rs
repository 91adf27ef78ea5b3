//! Finding a worktree again after it, or its repository, was moved.

use std::path::{Path, PathBuf};

use crate::{Error, Repo, Result, layout};

impl Repo {
    /// Joins the worktree that was at `recorded` to the repository again, and gives its folder:
    /// `recorded`, or `expected` if it was moved there. There is none if it is in neither place.
    pub fn reconnect_worktree(&self, recorded: &Path, expected: &Path) -> Result<Option<PathBuf>> {
        let is_its =
            |git_dir: &PathBuf| layout::recorded_checkout(git_dir).is_some_and(|it| it == recorded);
        let Some(git_dir) = layout::linked_git_dirs(self.common_dir()).find(is_its) else {
            return Ok(None);
        };
        let mut owner = None;
        for path in [recorded, expected] {
            let claimed = layout::claimed_git_dir(path);
            // It may have had a private repository when px was cut off.
            let claimed = claimed.ancestors().find(|it| !it.ends_with(layout::PRIVATE));
            let Some(claimed) = claimed.filter(|it| it.file_name() == git_dir.file_name()) else {
                continue;
            };
            if claimed == git_dir && path == recorded {
                return Ok(Some(path.to_owned()));
            }
            if claimed != git_dir && layout::recorded_checkout(claimed).is_some_and(|it| it == path)
            {
                owner = Some(layout::common_dir_of(claimed));
                continue;
            }
            self.git("worktree repair --").arg(path).output()?;
            return Ok(path.canonicalize().ok());
        }
        owner.map_or(Ok(None), |owner| Err(Error::OthersWorktree { path: recorded.into(), owner }))
    }
}
