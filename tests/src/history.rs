//! Long histories, written in one go with `git fast-import`.

use std::fmt::Write;

use crate::Dir;

/// Commits that are yet to be written.
#[derive(Debug, Default)]
pub struct History {
    stream: String,
    commits: u64,
}

impl History {
    /// Starts `branch` at the tip of `from`, which is a branch of this history.
    pub fn branch(&mut self, branch: &str, from: &str) {
        writeln!(self.stream, "reset refs/heads/{branch}\nfrom refs/heads/{from}\n").unwrap();
    }

    /// Adds a commit to `branch` that writes `files`.
    pub fn commit(
        &mut self,
        branch: &str,
        message: &str,
        files: impl IntoIterator<Item = (String, String)>,
    ) {
        self.commits += 1;
        let time = 1_700_000_000 + self.commits;
        let length = message.len();
        let committer = format!("committer Test <test@example.com> {time} +0000");
        writeln!(self.stream, "commit refs/heads/{branch}\n{committer}\ndata {length}\n{message}")
            .unwrap();
        for (path, content) in files {
            writeln!(self.stream, "M 100644 inline {path}\ndata {}\n{content}", content.len())
                .unwrap();
        }
    }

    /// Replaces the branches of `repo`, and checks out its current one afresh.
    pub fn write_to(self, repo: &Dir) {
        repo.write(".git/import", self.stream);
        repo.sh("git fast-import --quiet --force < .git/import; rm .git/import; git reset --quiet --hard");
    }
}
