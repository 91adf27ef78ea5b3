//! Fetching and pushing.

use crate::program::Call;
use crate::{BranchName, CommitId, Repo, Result};

/// A named remote, with the credentials that a server wants.
#[derive(Clone)]
pub struct Remote {
    repo: Repo,
    name: String,
    header: Option<(String, String)>,
}

impl Repo {
    /// Fetches every remote, and the rest of a shallow clone's history.
    pub fn fetch_all(&self) -> Result<()> {
        let fetch = |words| self.program().call_in_foreground(self.command_dir(), words).run();
        fetch("fetch --all --quiet")?;
        if self.is_shallow() {
            fetch("fetch --quiet --unshallow")?;
            self.reopen_objects();
        }
        Ok(())
    }

    /// In a partial clone, fetches the files of both branches from where they part, and no older ones.
    pub fn fetch_files(&self, source: CommitId, target: CommitId) -> Result<()> {
        const LIST: &str = "rev-list --objects --missing=print --quiet --stdin";
        const FETCH: &str = "-c fetch.negotiationAlgorithm=noop fetch --quiet --no-tags \
            --no-write-fetch-head --recurse-submodules=no --filter=blob:none --stdin --";
        let Some(remote) = self.promisor() else { return Ok(()) };
        let shared =
            [self.span(&[target], source)?.boundary(), self.span(&[source], target)?.boundary()];
        let lines =
            |sign| shared.concat().iter().map(|id| format!("{sign}{id}\n")).collect::<String>();
        // The first round brings the folders, where a clone lacks those too.
        for _ in 0..2 {
            let listed = [
                self.git(LIST).arg("--no-walk").input(lines("")).text()?,
                self.git(LIST).input(format!("{source}\n{target}\n{}", lines("^"))).text()?,
            ];
            let absent =
                listed.iter().flat_map(|it| it.lines()).filter_map(|it| it.strip_prefix('?'));
            let absent: String = absent.flat_map(|id| [id, "\n"]).collect();
            if absent.is_empty() {
                break;
            }
            let fetch = self.program().call_in_foreground(self.command_dir(), FETCH);
            fetch.arg(&remote).input(absent).run()?;
            self.reopen_objects();
        }
        Ok(())
    }

    /// What brings a file that this clone lacks.
    pub fn remedy_for_absent_files(&self) -> String {
        match self.promisor() {
            Some(_) => "this is a partial clone; `--fetch` fetches what it needs".into(),
            None => "`git fetch --refetch` brings it back, and `git fsck` shows what else is lost"
                .into(),
        }
    }

    /// The remote called `name`, which need not exist yet.
    pub fn remote(&self, name: &str) -> Remote {
        Remote { repo: self.clone(), name: name.to_owned(), header: None }
    }
}

impl Remote {
    /// Sends `Authorization: <value>` to addresses under `base_url`, and to no others. It reaches
    /// git through the environment, so it shows in no command line and no config file.
    #[must_use]
    pub fn authorized(mut self, base_url: &str, value: &str) -> Self {
        self.header =
            Some((format!("http.{base_url}.extraHeader"), format!("Authorization: {value}")));
        self
    }

    /// Its address, if it exists.
    pub fn url(&self) -> Option<String> {
        self.repo.git("remote get-url --").arg(&self.name).text().ok()
    }

    /// Adds the remote, or changes its address.
    pub fn set_url(&self, url: &str) -> Result<()> {
        let words = if self.url().is_some() { "remote set-url --" } else { "remote add --" };
        self.repo.git(words).args([&self.name, url]).run().map(drop)
    }

    /// Fetches `branch`, and gives its tip there, or `None` if the remote has no such branch.
    pub fn fetch(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        let listed = self.call("ls-remote --").args([&self.name, &branch.full()]).text()?;
        let tip = listed.lines().find_map(|line| line.strip_suffix(&branch.full()));
        let Some(tip) = tip else { return Ok(None) };
        let tip = tip.trim().parse()?;
        let tracking = format!("refs/remotes/{}/{branch}", self.name);
        if self.repo.resolve(&tracking).ok() != Some(tip) {
            self.call("fetch --quiet --no-tags --no-write-fetch-head --")
                .args([&self.name, &format!("+{}:{tracking}", branch.full())])
                .run()?;
        }
        Ok(Some(tip))
    }

    /// Whether `branch` had `commit` there when it was last fetched.
    pub fn had(&self, branch: &BranchName, commit: CommitId) -> Result<bool> {
        let tip = self.repo.resolve(&format!("refs/remotes/{}/{branch}", self.name))?;
        self.repo.is_ancestor(commit, tip)
    }

    /// Fast-forwards `branch` there to `commit`, or creates it.
    pub fn push(&self, branch: &BranchName, commit: CommitId) -> Result<()> {
        let refspec = format!("{commit}:{}", branch.full());
        self.call("push --quiet --").args([&self.name, &refspec]).run().map(drop)
    }

    /// Points `branch` there at `new`, or deletes it, if it still points at `expected`.
    pub fn replace(
        &self,
        branch: &BranchName,
        expected: Option<CommitId>,
        new: Option<CommitId>,
    ) -> Result<()> {
        let text = |id: Option<CommitId>| id.map(|id| id.to_string()).unwrap_or_default();
        self.call("push --quiet")
            .arg(format!("--force-with-lease={}:{}", branch.full(), text(expected)))
            .args(["--", &self.name, &format!("{}:{}", text(new), branch.full())])
            .run()
            .map(drop)
    }

    fn call(&self, words: &'static str) -> Call {
        let git = self.repo.program();
        let call = unattended(git.call_in_foreground(self.repo.command_dir(), words));
        let Some((key, value)) = &self.header else { return call };
        let taken = git.var("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
        let slot: u16 = taken.unwrap_or(0);
        call.env("GIT_CONFIG_COUNT", (u32::from(slot) + 1).to_string())
            .env(format!("GIT_CONFIG_KEY_{slot}"), key)
            .env(format!("GIT_CONFIG_VALUE_{slot}"), value)
    }
}

/// Neither a prompt nor a server that stalls may hold an unattended run for ever.
pub(crate) fn unattended(call: Call) -> Call {
    call.env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
        .env("GIT_HTTP_LOW_SPEED_TIME", "60")
}
