//! Repositories inside a checkout.
//!
//! To see whether one has changed, git starts another git in it, which obeys that repository's
//! settings. An agent can make such a repository, so in an untrusted checkout px never lets git look
//! inside. It looks for itself, into those whose git folders lie in the checkout's own.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use gix::index::entry::Mode;

use crate::program::{Call, fields};
use crate::{Checkout, CommitId, Error, Repo, RepoPath, Result, TreeId, layout};

impl Repo {
    /// The paths that the `.gitmodules` of `tree` names.
    pub fn submodule_paths(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        let call = self.git("config -z --blob").arg(format!("{tree}:.gitmodules"));
        Ok(values(call, "path")?.iter().map(|path| RepoPath::from(&path[..])).collect())
    }

    /// The addresses that it names.
    pub fn submodule_addresses(&self, tree: TreeId) -> Result<BTreeSet<String>> {
        addresses(self.git("config -z --blob").arg(format!("{tree}:.gitmodules")))
    }
}

/// Those of `key`, for every submodule in the settings that `call` reads.
fn values(call: Call, key: &str) -> Result<Vec<Vec<u8>>> {
    // It fails where there are none.
    let listed = call.arg("--get-regexp").arg(format!(r"^submodule\..*\.{key}$")).output()?.stdout;
    let values = fields(&listed).filter_map(|entry| entry.splitn(2, |it| *it == b'\n').nth(1));
    Ok(values.map(<[u8]>::to_vec).collect())
}

fn addresses(call: Call) -> Result<BTreeSet<String>> {
    Ok(values(call, "url")?.iter().map(|url| String::from_utf8_lossy(url).into_owned()).collect())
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
            // Without `--init`, git uses only the addresses that are in the repository's settings.
            let init = self.has_known_addresses()?.then_some("--init");
            self.git_in_foreground("submodule update --quiet")
                .args(init)
                .arg("--")
                .args(paths)
                .run()?;
        }
        self.submodules()?.iter().try_for_each(|(_, submodule)| submodule.update_submodules())
    }

    /// Whether each address in its `.gitmodules` is in use already, or is on a branch that no agent
    /// has. px's git would fetch it with the user's credentials, and with no limit on the network.
    fn has_known_addresses(&self) -> Result<bool> {
        let repo = self.repo();
        let named = addresses(self.git("config -z --file .gitmodules"))?;
        let mut unknown = &named - &addresses(self.git("config -z"))?;
        if unknown.is_empty() {
            return Ok(true);
        }
        let worktrees = repo.worktrees()?.into_iter().map(|it| repo.checkout(&it.path));
        let of_agents = worktrees.filter(Self::is_untrusted).filter_map(|it| it.branch().ok()?);
        let of_agents: Vec<_> = of_agents.map(|branch| branch.full()).collect();
        let mut tips = Vec::new();
        for found in repo.all_refs()? {
            let name = found.name.to_string();
            let is_branch = name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
            let is_users = is_branch && !of_agents.contains(&name);
            tips.extend(found.target.try_id().filter(|_| is_users).map(|id| CommitId(id.into())));
        }
        let head = self.head()?;
        // Its own commit may be an old one of such a branch.
        let forks = tips.iter().filter_map(|tip| repo.merge_base(head, *tip).ok());
        let mut seen = HashSet::new();
        for commit in tips.iter().copied().chain(forks) {
            let tree = repo.tree_of(commit)?;
            if seen.insert(repo.entry(tree, &".gitmodules".into())?.map(|file| file.id)) {
                unknown = &unknown - &repo.submodule_addresses(tree)?;
            }
            if unknown.is_empty() {
                break;
            }
        }
        Ok(unknown.is_empty())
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
