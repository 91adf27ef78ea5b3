//! Changing the files, index and `HEAD` of one worktree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::program::{Call, fields};
use crate::{
    BranchName, CommitId, Conflict, Entry, Error, Repo, RepoPath, Result, TreeId, layout, untrusted,
};

/// Files in a git folder that show an unfinished operation.
const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisect"),
];

/// One worktree of a repository.
#[derive(Clone, Debug)]
pub struct Checkout {
    repo: Repo,
    path: PathBuf,
    git_dir: PathBuf,
    /// An index that git uses in place of the real one.
    draft_index: Option<PathBuf>,
}

impl Checkout {
    pub(crate) fn new(repo: Repo, path: PathBuf, git_dir: PathBuf) -> Self {
        Self { repo, path, git_dir, draft_index: None }
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its repository.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub(crate) fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Whether the folder is still a whole worktree of the repository.
    pub fn is_intact(&self) -> bool {
        self.path.join(".git").exists()
            && self.git_dir.starts_with(self.repo.common_dir())
            && self.git_dir.join("index").is_file()
    }

    /// Whether it has only some of its commit's files, by `git sparse-checkout`.
    pub fn is_sparse(&self) -> bool {
        let is_on = || self.git("config --type=bool core.sparseCheckout").text();
        self.git_dir.join("info/sparse-checkout").is_file() && is_on().is_ok_and(|it| it == "true")
    }

    /// Git is told where it is. Left to search, it would find the user's own repository above a
    /// checkout whose `.git` file an agent has deleted.
    pub(crate) fn git(&self, words: &'static str) -> Call {
        // A hook that ran git would inherit the draft.
        self.git_with(self.draft_index.is_none(), words)
    }

    /// Like [`Self::git`], with no hook even in the user's own checkout.
    pub(crate) fn git_without_hooks(&self, words: &'static str) -> Call {
        self.git_with(false, words)
    }

    fn git_with(&self, may_run_hooks: bool, words: &'static str) -> Call {
        let mut settings = self.settings();
        if !may_run_hooks {
            settings.extend(untrusted::no_hooks(&self.repo));
        }
        let call = self.located(self.repo.program().call_with(&self.path, &settings, words));
        match &self.draft_index {
            Some(index) => call.env("GIT_INDEX_FILE", index),
            None => call,
        }
    }

    /// Like [`Self::git`], for a command that may ask for a passphrase on the terminal.
    pub(crate) fn git_in_foreground(&self, words: &'static str) -> Call {
        let git = self.repo.program();
        self.located(git.call_in_foreground_with(&self.path, &self.settings(), words))
    }

    fn located(&self, call: Call) -> Call {
        call.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.path)
    }

    fn settings(&self) -> Vec<OsString> {
        if self.is_untrusted() { untrusted::settings(&self.repo) } else { Vec::new() }
    }

    /// Whether agents or gates have worked here.
    pub fn is_untrusted(&self) -> bool {
        layout::is_untrusted(&self.git_dir)
    }

    /// A place for a file or folder of px's own about this checkout, which goes when that does.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.git_dir.join(format!("px-{name}"))
    }

    /// When px made it for agents or gates to work in.
    pub fn made_at(&self) -> Option<SystemTime> {
        self.git_dir.join(layout::UNTRUSTED).metadata().and_then(|file| file.modified()).ok()
    }

    pub(crate) fn distrust(&self) -> Result<()> {
        let marker = self.git_dir.join(layout::UNTRUSTED);
        // Its time says when the checkout was made.
        if marker.exists() {
            Ok(())
        } else {
            std::fs::write(&marker, "").map_err(Error::io(marker))
        }
    }

    pub(crate) fn index_file(&self) -> PathBuf {
        self.draft_index.clone().unwrap_or_else(|| self.git_dir.join("index"))
    }

    /// The same checkout, in which git works on `draft`, a new copy of the index.
    pub(crate) fn with_draft_index(&self, draft: PathBuf) -> Result<Self> {
        // A link keeps the index's time, by which git tells which entries to read again.
        let real = self.index_file();
        if real.exists() && std::fs::hard_link(&real, &draft).is_err() {
            std::fs::copy(&real, &draft).map_err(Error::io(&real))?;
        }
        Ok(Self { draft_index: Some(draft), ..self.clone() })
    }

    /// The branch that is checked out, or `None` for a detached `HEAD`.
    pub fn branch(&self) -> Result<Option<BranchName>> {
        Ok(self.repo.head_in(&self.git_dir)?.and_then(|name| BranchName::from_full(&name)))
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Result<CommitId> {
        match self.branch()? {
            Some(branch) => self.repo.branch(&branch)?.ok_or(Error::Unborn { branch }),
            None if self.repo.reftable().is_some() => {
                self.git("rev-parse --verify HEAD").text()?.parse()
            }
            None => {
                let file = self.git_dir.join("HEAD");
                std::fs::read_to_string(&file).map_err(Error::io(file))?.trim().parse()
            }
        }
    }

    /// Fails if a rebase, merge or the like is unfinished here.
    pub fn ensure_idle(&self) -> Result<()> {
        match OPERATIONS.iter().find(|(file, _)| self.git_dir.join(file).exists()) {
            Some((_, operation)) => {
                Err(Error::OperationInProgress { path: self.path.clone(), operation })
            }
            None => Ok(()),
        }
    }

    /// What is staged, as a tree.
    pub fn staged(&self) -> Result<TreeId> {
        self.git("write-tree").text()?.parse()
    }

    /// The files as they are now, uncommitted and untracked ones included, as a tree. The index
    /// is left alone.
    pub fn snapshot(&self) -> Result<TreeId> {
        let scratch = tempfile::tempdir_in(&self.git_dir).map_err(Error::io(&self.git_dir))?;
        let draft = self.with_draft_index(scratch.path().join("index"))?;
        draft.stage_everything()?;
        draft.staged()
    }

    /// Makes git see every tracked file again. `--assume-unchanged` and `--skip-worktree` would
    /// let a gate run on other content than is committed.
    pub fn reveal_hidden_changes(&self) -> Result<()> {
        let listed = self.git("ls-files -v -z").run()?;
        let hidden: Vec<RepoPath> = fields(&listed)
            .filter(|record| record[0].is_ascii_lowercase() || record[0] == b'S')
            .filter_map(|record| record.get(2..).map(RepoPath::from))
            .filter(|path| self.path.join(path.as_path()).exists())
            .collect();
        if !hidden.is_empty() {
            for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
                let paths = RepoPath::nul_separated(&hidden);
                self.git("update-index -z").args([flag, "--stdin"]).input(paths).run()?;
            }
        }
        Ok(())
    }

    /// Makes the index hold `tree`, and has git read every file anew. The files stay.
    pub fn reset_index(&self, tree: TreeId) -> Result<()> {
        self.git("read-tree").arg(tree.to_string()).run().map(drop)
    }

    /// Makes the checkout exactly `commit`, on no branch. **Uncommitted work is discarded**;
    /// ignored files stay, so that build caches do.
    pub fn discard_and_detach(&self, commit: CommitId) -> Result<()> {
        for (state, _) in OPERATIONS {
            let _ = px_os::remove_all(&self.git_dir.join(state));
        }
        self.reveal_hidden_changes()?;
        let call = || self.git_without_hooks("checkout --quiet --force --detach");
        self.discard_after(|| call().arg(commit.to_string()).arg("--"))
    }

    /// Checks out `branch`. **Uncommitted work is discarded.**
    pub fn discard_and_switch(&self, branch: &BranchName) -> Result<()> {
        let call = || self.git_without_hooks("switch --quiet --force --no-guess --");
        self.discard_after(|| call().arg(branch.as_str()))
    }

    /// Makes the files and the index those of `tree`. **Uncommitted work is discarded.**
    pub fn discard_and_load(&self, tree: TreeId) -> Result<()> {
        self.discard_after(|| self.git("read-tree --reset -u").arg(tree.to_string()))
    }

    /// Runs `call`, and deletes the untracked files.
    fn discard_after(&self, call: impl Fn() -> Call) -> Result<()> {
        let clean = || self.git("clean --quiet --force --force -d");
        self.despite_closed_folders(|| call().run().and_then(|_| clean().run()))
    }

    /// Git removes nothing from a read-only folder.
    fn despite_closed_folders(&self, work: impl Fn() -> Result<Vec<u8>>) -> Result<()> {
        let again = |_| {
            px_os::open_folders(&self.path);
            work()
        };
        work().or_else(again).map(drop)
    }

    /// Puts a conflict in place as a stopped cherry-pick would: markers in the files, and their
    /// versions in the index. **Uncommitted work is discarded.**
    pub fn discard_and_load_conflict(&self, conflict: &Conflict) -> Result<()> {
        self.discard_and_load(conflict.tree)?;
        self.mark_unmerged(conflict)
    }

    /// Puts the versions of each file of `conflict` in the index. The files stay as they are.
    pub(crate) fn mark_unmerged(&self, conflict: &Conflict) -> Result<()> {
        let mut records = Vec::new();
        for file in &conflict.files {
            records.extend(self.index_record(&file.path, None, 0));
            for (stage, entry) in (1..).zip([file.base, file.ours, file.theirs]) {
                if entry.is_some() {
                    records.extend(self.index_record(&file.path, entry, stage));
                }
            }
        }
        self.git("update-index -z --index-info").input(records).run().map(drop)
    }

    /// The line for `update-index --index-info` that sets `path`, or removes it.
    pub(crate) fn index_record(&self, path: &RepoPath, entry: Option<Entry>, stage: u8) -> Vec<u8> {
        let info = match entry {
            Some(entry) => format!("{} {} {stage}", entry.kind.mode(), entry.id),
            None => format!("0 {} 0", self.repo.empty_tree().0.kind().null()),
        };
        [info.as_bytes(), b"\t", path.as_bytes(), b"\0"].concat()
    }

    /// Deletes the ignored files too.
    pub fn discard_ignored(&self) -> Result<()> {
        self.despite_closed_folders(|| self.git("clean --quiet --force --force -d -x").run())
    }

    /// Removes the worktree, unless it holds uncommitted work. What git does not track is
    /// [set aside](Self::set_aside) first, and this gives the folder that has it.
    pub fn remove(self) -> Result<Option<PathBuf>> {
        self.reveal_hidden_changes()?;
        // A missing file loses nothing, and is what an interrupted removal leaves.
        let mut files = self.status()?.paths();
        files.retain(|file| self.path.join(file.as_path()).symlink_metadata().is_ok());
        if !files.is_empty() {
            return Err(Error::UnsavedWork { path: self.path, files });
        }
        let kept = self.set_aside()?;
        self.discard_and_remove().map(|()| kept)
    }

    /// Removes the worktree, **whatever it holds**.
    pub fn discard_and_remove(self) -> Result<()> {
        if self.git_dir == self.repo.common_dir() || !self.is_intact() {
            let output = format!("{} is no linked worktree", self.path.display());
            return Err(Error::Git { command: "worktree remove".into(), output });
        }
        // Git forgets a worktree even if it fails to remove the files. So all of them go first,
        // except the one by which px knows the worktree if this has to be done again.
        px_os::open_folders(&self.path);
        for entry in self.path.read_dir().into_iter().flatten().flatten() {
            if entry.file_name() != ".git" {
                px_os::remove_all(&entry.path()).map_err(Error::io(entry.path()))?;
            }
        }
        px_os::open_folders(&self.git_dir);
        // Forced, because git refuses any worktree that has submodules.
        let call = self.repo.program().call(self.repo.common_dir(), "worktree remove -f -f --");
        call.arg(&self.path).run().map(drop)
    }
}
