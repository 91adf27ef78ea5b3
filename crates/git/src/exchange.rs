//! A repository through which two machines hand each other commits, under refs of px's own.

use std::ffi::OsString;
use std::path::Path;

use crate::program::{Call, Git, NO_HOOKS};
use crate::{CommitId, Error, Repo, Result, remote};

const PREFIX: &str = "refs/px/steps/";

/// A repository's view of the exchange. Names are relative to `refs/px/steps/`.
#[derive(Clone, Debug)]
pub struct Exchange {
    repo: Repo,
    url: String,
}

impl Repo {
    /// The exchange at `url`.
    pub fn exchange(&self, url: &str) -> Exchange {
        Exchange { repo: self.clone(), url: url.to_owned() }
    }

    /// Opens the bare repository at `path`, or makes one that can hold commits such as `like`.
    pub fn open_or_make_bare(
        path: &Path,
        like: CommitId,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        let git = Git::find(env)?;
        std::fs::create_dir_all(path).map_err(Error::io(path))?;
        let format = format!("--object-format={}", like.0.kind());
        let init = git.call(path, "init --quiet --bare --template=");
        init.env("GIT_DEFAULT_REF_FORMAT", "files").arg(format).run()?;
        for (key, value) in [("user.name", "px"), ("user.email", "px@localhost")] {
            git.call(path, "config --file config").args([key, value]).run()?;
        }
        Self::open(path, git.env())
    }
}

impl Exchange {
    /// Points `name` there at `commit`.
    pub fn put(&self, name: &str, commit: CommitId) -> Result<()> {
        self.push(&[], [format!("+{commit}:{PREFIX}{name}")])
    }

    /// Like [`Self::put`], where no ref there may show how much of the history it has already.
    pub fn put_first(&self, name: &str, commit: CommitId) -> Result<()> {
        self.push(&["push.negotiate=true"], [format!("+{commit}:{PREFIX}{name}")])
    }

    /// Fetches what `name` points at. No ref changes here.
    pub fn get(&self, name: &str) -> Result<()> {
        self.fetch(&[], name)
    }

    /// Like [`Self::get`], for the work of a stranger: git refuses a malformed object.
    pub fn get_checked(&self, name: &str) -> Result<()> {
        self.fetch(&["fetch.fsckObjects=true", "maintenance.auto=false"], name)
    }

    /// The names in `folder`, without that folder, and their commits.
    pub fn list(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
        let prefix = format!("{PREFIX}{folder}/");
        let listed =
            self.call(&[], "ls-remote --").args([&self.url, &format!("{prefix}*")]).text()?;
        let parse = |line: &str| {
            let (commit, name) = line.split_once('\t')?;
            Some((name.strip_prefix(&prefix)?.to_owned(), commit.parse().ok()?))
        };
        Ok(listed.lines().filter_map(parse).collect())
    }

    /// Deletes every ref in `folder`.
    pub fn clear(&self, folder: &str) -> Result<()> {
        let names = self.list(folder)?;
        if names.is_empty() {
            return Ok(());
        }
        self.push(&[], names.iter().map(|(name, _)| format!(":{PREFIX}{folder}/{name}")))
    }

    fn push(&self, settings: &[&str], refspecs: impl IntoIterator<Item = String>) -> Result<()> {
        let words =
            "push --quiet --no-verify --no-follow-tags --no-signed --recurse-submodules=no --";
        self.call(settings, words).arg(&self.url).args(refspecs).run().map(drop)
    }

    fn fetch(&self, settings: &[&str], name: &str) -> Result<()> {
        let words = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules --";
        self.call(settings, words).args([&self.url, &format!("{PREFIX}{name}")]).run()?;
        self.repo.reopen_objects();
        Ok(())
    }

    fn call(&self, settings: &[&str], words: &'static str) -> Call {
        let settings: Vec<_> = settings.iter().chain([&NO_HOOKS]).map(OsString::from).collect();
        remote::unattended(self.repo.program().call_with(self.repo.common_dir(), &settings, words))
    }
}
