//! Finding secrets in what is about to land, or to leave the machine.

mod rules;

use bstr::ByteSlice;
use px_agents::Environment;
use px_agents::sandbox::secrets::{self, Secret};
use px_git::{Change, Commit, Repo};

use super::policy::Policy;
use crate::model::Result;

/// The operator's own secrets, and the forms of well-known tokens and keys.
pub struct Secrets {
    operators: Vec<Secret>,
}

impl Secrets {
    /// Those of the operator who has the variables `env`.
    pub fn of(env: &Environment) -> Self {
        Self::new(secrets::of_operator(env))
    }

    pub(crate) fn new(operators: Vec<Secret>) -> Self {
        Self { operators }
    }

    /// What kind of secret `text` holds, if it holds one. The secret itself is never given.
    pub fn in_text(&self, text: &str) -> Option<String> {
        self.all_in(text.as_bytes(), true).next().map(|(_, name)| name)
    }

    /// `text` with a mark in place of each secret.
    pub fn removed_from(&self, text: &str) -> String {
        let found = self.all_in(text.as_bytes(), true);
        found.fold(text.to_owned(), |text, (value, _)| {
            text.replace(&*value.to_str_lossy(), "[secret]")
        })
    }

    /// Where a commit or its message adds a secret that `policy` does not allow, if one does.
    pub fn in_commits(
        &self,
        repo: &Repo,
        commits: &[Commit],
        policy: &Policy,
    ) -> Result<Option<String>> {
        for commit in commits {
            let in_files = self.in_changes(repo, &repo.changes_of(commit)?, policy)?;
            let in_files =
                in_files.map(|found| format!("in the commit {}, {found}", commit.id.short()));
            if let Some(found) = in_files.or_else(|| self.in_message(commit)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(crate) fn in_message(&self, commit: &Commit) -> Option<String> {
        let name = self.in_text(&commit.text())?;
        Some(format!("the message of the commit {} holds {name}", commit.id.short()))
    }

    /// One that any of the changed files had before has only moved.
    pub(crate) fn in_changes(
        &self,
        repo: &Repo,
        changes: &[Change],
        policy: &Policy,
    ) -> Result<Option<String>> {
        let is_new = |value: &[u8]| -> Result<bool> {
            for old in changes.iter().filter_map(|it| it.old).filter(|it| it.kind.is_file()) {
                if repo.contains_text(old, value)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        for Change { path, new, .. } in
            changes.iter().filter(|it| !policy.fixtures.contains(&it.path))
        {
            let Some(file) = new.filter(|entry| entry.kind.is_file()) else { continue };
            let mut found = Vec::new();
            if repo.is_large(file) {
                for Secret { value, name, .. } in &self.operators {
                    let is_there = repo.contains_text(file, value.as_bytes())?;
                    found.extend(is_there.then(|| (value.as_bytes().to_vec(), name.clone())));
                }
            } else {
                let content = repo.bounded_content(file)?;
                let all = self.all_in(&content, !policy.asked_for.contains(path));
                found.extend(all.map(|(value, name)| (value.to_vec(), name)));
            }
            for (value, name) in found {
                if is_new(&value)? {
                    return Ok(Some(format!("{path} holds {name}")));
                }
            }
        }
        Ok(None)
    }

    fn all_in<'a>(
        &'a self,
        text: &'a [u8],
        by_form: bool,
    ) -> impl Iterator<Item = (&'a [u8], String)> {
        let own = self.operators.iter().filter(move |secret| text.contains_str(&secret.value));
        let by_form = by_form.then(|| rules::matches(text)).into_iter().flatten();
        let by_form =
            by_form.map(|(value, rule)| (value, format!("what looks like a secret ({rule})")));
        own.map(|secret| (secret.value.as_bytes(), secret.name.clone())).chain(by_form)
    }
}
