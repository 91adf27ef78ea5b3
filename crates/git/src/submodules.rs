//! Repositories inside a checkout.
//!
//! To see whether one has changed, git starts another git in it, which obeys that repository's
//! settings. An agent can make such a repository, so in an untrusted checkout px never lets git look
//! inside. It looks for itself, into those whose git folders lie in the checkout's own.

use std::ffi::OsString;

use gix::index::entry::Mode;

use crate::program::fields;
use crate::{Checkout, Error, Repo, RepoPath, Result, TreeId, layout};

impl Repo {
    /// The paths that the `.gitmodules` of `tree` names.
    pub fn submodule_paths(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        let call = self.git("config -z --blob").arg(format!("{tree}:.gitmodules"));
        // It fails where there are none.
        let listed = call.args(["--get-regexp", r"^submodule\..*\.path$"]).output()?.stdout;
        let paths = fields(&listed).filter_map(|entry| entry.splitn(2, |it| *it == b'\n').nth(1));
        Ok(paths.map(RepoPath::from).collect())
    }
}

impl Checkout {
    /// Checks out the submodules, if there are any.
    pub fn update_submodules(&self) -> Result<()> {
        if !self.path().join(".gitmodules").exists() {
            return Ok(());
        }
        if !self.is_untrusted() {
            let words = "submodule update --init --recursive --quiet";
            return self.repo().program().call_in_foreground(self.path(), words).run().map(drop);
        }
        let mut paths = Vec::new();
        for path in self.gitlinks()? {
            let is_absent =
                self.path().join(path.as_path()).join(".git").symlink_metadata().is_err();
            if is_absent || self.submodule(&path)?.is_some() {
                paths.push(pathspec("literal", &path));
            }
        }
        if !paths.is_empty() {
            self.git_in_foreground("submodule update --init --quiet --").args(paths).run()?;
        }
        self.submodules()?.iter().try_for_each(|(_, submodule)| submodule.update_submodules())
    }

    /// Stages all that is not ignored.
    pub(crate) fn stage_everything(&self) -> Result<()> {
        let mut nested = if self.is_untrusted() { self.gitlinks()? } else { Vec::new() };
        nested.retain(|path| self.path().join(path.as_path()).join(".git").exists());
        let add = |left_out: &[RepoPath]| {
            let left_out = left_out.iter().map(|path| pathspec("exclude,literal", path));
            self.git("add --all --sparse --").args(left_out).run()
        };
        // Git refuses a repository that has no commit yet, which no tree can point at.
        add(&nested).or_else(|_| add(&[&nested[..], &self.untracked_repositories()?].concat()))?;
        if !nested.is_empty() {
            let call = self.git("update-index --add -z --stdin");
            call.input(RepoPath::nul_separated(&nested)).run()?;
        }
        Ok(())
    }

    /// The repositories in it that are neither tracked nor ignored.
    pub fn untracked_repositories(&self) -> Result<Vec<RepoPath>> {
        let listed = self.git("ls-files -z --others --exclude-standard").run()?;
        Ok(fields(&listed).filter(|path| path.ends_with(b"/")).map(RepoPath::from).collect())
    }

    /// Checks out the submodule at `path` from its remote, whatever its settings say of updates.
    pub fn fetch_submodule(&self, path: &RepoPath) -> Result<()> {
        let call = self.git_in_foreground("submodule update --init --checkout --quiet --");
        call.arg(pathspec("literal", path)).run().map(drop)
    }

    /// The submodules that are checked out, and whose settings no agent could write.
    pub(crate) fn submodules(&self) -> Result<Vec<(RepoPath, Self)>> {
        let mut found = Vec::new();
        if self.git_dir().join("modules").is_dir() {
            for path in self.gitlinks()? {
                found.extend(self.submodule(&path)?.map(|checkout| (path, checkout)));
            }
        }
        Ok(found)
    }

    fn submodule(&self, path: &RepoPath) -> Result<Option<Self>> {
        let folder = self.path().join(path.as_path());
        let git_dir = layout::claimed_git_dir(&folder);
        let is_ours = git_dir.starts_with(self.git_dir().join("modules"))
            && git_dir.join("HEAD").is_file()
            && !git_dir.iter().any(|part| part == layout::PRIVATE)
            && self.ensure_no_links(path).is_ok();
        if !is_ours {
            return Ok(None);
        }
        Ok(self.repo().open_other(&git_dir, &folder)?.opened_checkout())
    }

    fn gitlinks(&self) -> Result<Vec<RepoPath>> {
        let hash = self.repo().gix().object_hash();
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let index = gix::index::File::at_or_default(self.index_file(), hash, true, options);
        let index = index.map_err(Error::storage)?;
        let links = index.entries().iter().filter(|entry| entry.mode == Mode::COMMIT);
        let mut paths: Vec<_> = links.map(|link| RepoPath(link.path(&index).into())).collect();
        paths.dedup();
        Ok(paths)
    }
}

fn pathspec(magic: &str, path: &RepoPath) -> OsString {
    let mut pathspec = OsString::from(format!(":({magic})"));
    pathspec.push(path.as_path());
    pathspec
}
