//! The user's commit hooks, run on a candidate.

use px_agents::text;
use px_git::{Commit, Pick, RepoPath, TreeId};

use crate::workspace::{CommitAttempt, Workspaces, copying};
use crate::{Candidate, Objection, Result};

/// How often a hook may fail because it has changed files, as a formatter does.
const REFORMATS: u32 = 3;
const FEEDBACK_BYTES: usize = 16 << 10;

/// What the commit hooks made of a candidate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HookVerdict {
    /// They let git make a commit.
    Accepted {
        /// It has the message and the author.
        commit: Commit,
        /// The candidate's files, with whatever the hooks changed.
        tree: TreeId,
    },
    /// `pre-commit` refused the files.
    FilesRefused(Objection),
    /// A later hook refused the message.
    MessageRefused(Objection),
}

pub(crate) async fn run(
    workspaces: &Workspaces,
    candidate: &Candidate,
    message: &str,
) -> Result<HookVerdict> {
    let repo = &workspaces.repo;
    let workspace = workspaces.for_gates(candidate.base).await?;
    let checkout = workspace.checkout();
    // The hooks are the base's, whatever the candidate does to them. husky's, in `.husky/_`, run the
    // scripts of the folder above.
    let folder =
        repo.hooks_folder()?.map(|it| RepoPath::from(it.to_string().trim_end_matches("/_")));
    let mut to_hooks = repo.changes(candidate.base_tree, candidate.tree)?;
    to_hooks.retain(|change| folder.as_ref().is_some_and(|folder| change.path.is_within(folder)));
    let (as_before, as_proposed): (Vec<_>, Vec<_>) =
        to_hooks.into_iter().map(|it| ((it.path.clone(), it.old), (it.path, it.new))).unzip();
    let mut tree = repo.edit_tree(candidate.tree, &as_before)?;
    let mut reformats = 0;
    loop {
        workspace.load(&Pick::Clean(tree))?;
        // Hooks that git ignores, as husky's are, exist only where they were installed.
        if let Some((folder, boundary)) = repo.hooks_folder()?.zip(workspaces.boundary.as_ref()) {
            let has_them = boundary.users.join(folder.as_path()).is_dir();
            if has_them && !repo.has_folder(candidate.base_tree, &folder)? {
                checkout.ensure_no_links(&folder)?;
                copying::copy(&boundary.users, checkout.path(), &[folder])?;
            }
        }
        let said = |output: &str| text::printable(text::ending(output.trim(), FEEDBACK_BYTES));
        let output = match workspace.commit_with_hooks(message).await? {
            CommitAttempt::Made(commit) => {
                let commit = repo.commit(commit)?;
                let tree = repo.edit_tree(commit.tree, &as_proposed)?;
                return Ok(HookVerdict::Accepted { commit, tree });
            }
            CommitAttempt::MessageRefused(output) => {
                return Ok(HookVerdict::MessageRefused(Objection::check(
                    "commit-msg",
                    said(&output),
                )));
            }
            CommitAttempt::FilesRefused(output) => output,
        };
        // Only edits count. A new file may be a report of the failure.
        let changes = repo.changes(tree, checkout.snapshot()?)?.into_iter();
        let edits: Vec<_> =
            changes.filter(|it| it.old.is_some()).map(|it| (it.path, it.new)).collect();
        if edits.is_empty() || reformats == REFORMATS {
            return Ok(HookVerdict::FilesRefused(Objection::check("pre-commit", said(&output))));
        }
        tree = repo.edit_tree(tree, &edits)?;
        reformats += 1;
    }
}
