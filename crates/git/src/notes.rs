//! Git notes.

use crate::{CommitId, FileKind, Repo, Result, untrusted};

impl Repo {
    /// Gives `commit` a note under `refs/notes/<name>`, in place of any that it has there.
    pub fn set_note(&self, name: &str, commit: CommitId, text: &str) -> Result<()> {
        // As an object, the text keeps its lines that start with `#`.
        let note = self.write_file(FileKind::Regular, text.as_bytes())?.id;
        let call = self.program().call_with(self.common_dir(), &untrusted::no_hooks(self), "notes");
        let call = call.arg(format!("--ref=refs/notes/{name}")).args(["add", "--force", "-C"]);
        call.args([note.to_string(), commit.to_string()]).run().map(drop)
    }

    /// Has git copy the notes under `refs/notes/<name>` when it rebases or amends their commits.
    pub fn let_notes_follow(&self, name: &str) -> Result<()> {
        let full = format!("refs/notes/{name}");
        let is_set = |(key, value): &(String, String)| key == "notes.rewriteref" && *value == full;
        if self.config_entries()?.iter().any(is_set) {
            return Ok(());
        }
        let call = self.git("config --local --replace-all --fixed-value notes.rewriteRef");
        call.args([&full, &full]).run().map(drop)
    }

    /// The note of `commit` under `refs/notes/<name>`, if it has one.
    pub fn note(&self, name: &str, commit: CommitId) -> Option<String> {
        let call = self.git("notes").arg(format!("--ref=refs/notes/{name}"));
        call.args(["show", &commit.to_string()]).text().ok()
    }
}
