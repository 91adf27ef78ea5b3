//! A checkout with a repository of its own, so that no ref, setting or hook made in it reaches ours.

use std::path::Path;

use crate::{Checkout, CommitId, Error, Repo, Result, layout};

impl Repo {
    /// Checks out `commit` in the new folder `path`, in the new repository `git_dir`, which borrows
    /// our objects and has a copy of our branches. Deleting the two folders removes it.
    pub fn add_isolated_checkout(
        &self,
        path: &Path,
        git_dir: &Path,
        commit: CommitId,
    ) -> Result<Checkout> {
        // Only our own repository can fetch what a partial clone lacks.
        if self.promisor().is_some() {
            return self.add_untrusted_worktree(path, None, commit);
        }
        let format = format!("--object-format={}", commit.0.kind());
        let init = self.program().call(self.common_dir(), "init --quiet --template=");
        let init = init.env("GIT_DEFAULT_REF_FORMAT", "files").arg(format);
        let init = init.arg("--separate-git-dir").arg(git_dir);
        init.arg("--").arg(self.command_dir().join(path)).run()?;

        let ours = self.common_dir();
        let write = |name: &str, content: &[u8]| {
            let file = git_dir.join(name);
            std::fs::create_dir_all(file.parent().unwrap_or(path))
                .and_then(|()| std::fs::write(&file, content))
                .map_err(Error::io(file))
        };
        write("objects/info/alternates", ours.join("objects").as_os_str().as_encoded_bytes())?;
        let branches: String = self
            .branches()?
            .iter()
            .map(|(branch, tip)| format!("{tip} {}\n", branch.full()))
            .collect();
        write("packed-refs", branches.as_bytes())?;
        write(layout::UNTRUSTED, b"")?;
        for name in ["shallow", "info/exclude"] {
            std::fs::read(ours.join(name)).map_or(Ok(()), |content| write(name, &content))?;
        }

        // Large files stay pointers, because their store is not borrowed.
        let env = self.program().env().chain([("GIT_LFS_SKIP_SMUDGE".into(), "1".into())]);
        let checkout = Repo::open(path, env)?.opened_checkout();
        let checkout = checkout.ok_or_else(|| Error::NotARepository { path: path.to_owned() })?;
        for (key, value) in [("user.name", "px"), ("user.email", "px@localhost")] {
            checkout.git("config").args([key, value]).run()?;
        }
        checkout
            .git_without_hooks("--config-env=checkout.workers=WORKERS checkout --quiet --detach")
            .env("WORKERS", self.checkout_workers()?)
            .arg(commit.to_string())
            .arg("--")
            .run()?;
        // Once more, so that it is no older than the files.
        write(layout::UNTRUSTED, b"")?;
        Ok(checkout)
    }
}
