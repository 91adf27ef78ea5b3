//! The user's commit hooks, run on a candidate.

use px_agents::text;
use px_git::{Pick, RepoPath, TreeId};

use crate::model::{Candidate, Objection, Result};
use crate::workspace::{CommitAttempt, Workspaces, copying, gate_checkout};

/// How often a hook may fail because it has changed files, as a formatter does.
const REFORMATS: u32 = 3;
const FEEDBACK_BYTES: usize = 16 << 10;

/// What the commit hooks made of a candidate.
pub(crate) enum HookVerdict {
    /// They let git make a commit. It has whatever they changed.
    Accepted {
        message: Vec<u8>,
        tree: TreeId,
    },
    Refused(Objection),
}

pub(crate) async fn run(
    workspaces: &Workspaces,
    candidate: &Candidate,
    message: &str,
) -> Result<HookVerdict> {
    let repo = &workspaces.repo;
    let here = workspaces.here().building_on(candidate.base);
    let workspace = gate_checkout::of(&here, candidate.base, candidate.tree).await?;
    let checkout = workspace.checkout();
    // The hooks are the base's, whatever the candidate does to them. husky's, in `.husky/_`, run the
    // scripts of the folder above.
    let hooks = repo.hooks_folder()?;
    let folder = hooks.as_ref().map(|it| RepoPath::from(it.to_string().trim_end_matches("/_")));
    let mut to_hooks = repo.changes(candidate.base_tree, candidate.tree)?;
    to_hooks.retain(|change| folder.as_ref().is_some_and(|folder| change.path.is_within(folder)));
    let (as_before, as_proposed): (Vec<_>, Vec<_>) =
        to_hooks.into_iter().map(|it| ((it.path.clone(), it.old), (it.path, it.new))).unzip();
    let mut tree = repo.edit_tree(candidate.tree, &as_before)?;
    // What git ignores of them, as it does husky's, exists only where they were installed.
    let installed = folder.zip(workspaces.boundary.as_ref()).map(|(folder, boundary)| {
        let untracked =
            hooks.filter(|it| !repo.has_folder(candidate.base_tree, it).unwrap_or(true));
        let has_them = |hooks: &RepoPath| boundary.users.join(hooks.as_path()).is_dir();
        let ignored = untracked.filter(has_them).map(|hooks| vec![hooks]).unwrap_or_else(|| {
            let all = repo.checkout(&boundary.users).ignored_entries().unwrap_or_default();
            all.into_iter().filter(|path| path.is_within(&folder)).collect()
        });
        (&boundary.users, ignored)
    });
    let mut reformats = 0;
    loop {
        workspace.load(&Pick::Clean(tree))?;
        if let Some((users, ignored)) = &installed {
            ignored.iter().try_for_each(|path| checkout.ensure_no_links(path))?;
            copying::copy(users, checkout.path(), ignored)?;
        }
        let said = |output: &str| text::printable(text::ending(output.trim(), FEEDBACK_BYTES));
        let output = match workspace.commit_with_hooks(message).await? {
            CommitAttempt::Made(commit) => {
                let commit = repo.commit(commit)?;
                let tree = repo.edit_tree(commit.tree, &as_proposed)?;
                return Ok(HookVerdict::Accepted { message: commit.message, tree });
            }
            CommitAttempt::MessageRefused(output) => {
                return Ok(HookVerdict::Refused(Objection::check(
                    Objection::MESSAGE_HOOK,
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
            return Ok(HookVerdict::Refused(Objection::check("pre-commit", said(&output))));
        }
        tree = repo.edit_tree(tree, &edits)?;
        reformats += 1;
    }
}
