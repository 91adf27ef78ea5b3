//! Merges that can be settled path by path, with no rename to look for.

use super::{attributes, text};
use crate::lines::is_binary;
use crate::tree::Node;
use crate::{Change, Entry, Repo, Result, TreeId};

/// The merged tree, or `None` where git's merge has to decide.
pub(super) fn merge(
    repo: &Repo,
    base: TreeId,
    ours: TreeId,
    theirs: TreeId,
) -> Result<Option<TreeId>> {
    let changes = repo.changes(base, theirs)?;
    let adds = changes.iter().any(|change| change.old.is_none());
    let mut edits = Vec::new();
    for change in changes {
        let current = match repo.node(ours, &change.path)? {
            Node::Folder(_) => return Ok(None),
            node => node.file(),
        };
        let merged = match (change.old, current, change.new) {
            (None, None, new) if has_a_place(repo, &change, base, ours)? => new,
            (Some(old), Some(current), None) if old == current => {
                if adds && may_strand_files(repo, &change, [base, ours, theirs])? {
                    return Ok(None);
                }
                None
            }
            (Some(old), Some(current), Some(new)) if old == current => Some(new),
            (_, Some(current), Some(new)) if current == new => continue,
            (Some(old), Some(current), Some(new)) => {
                match merge_file(repo, &change, ours, [old, current, new])? {
                    Some(merged) => Some(merged),
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        edits.push((change.path, merged));
    }
    repo.edit_tree(ours, &edits).map(Some)
}

/// A new file has no obvious place if our side removed its folder, perhaps by renaming it, or
/// put a file there.
fn has_a_place(repo: &Repo, added: &Change, base: TreeId, ours: TreeId) -> Result<bool> {
    for folder in added.path.folders() {
        match repo.node(ours, &folder)? {
            Node::Folder(_) => {}
            Node::Absent if repo.node(base, &folder)? == Node::Absent => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// If their side renamed a whole folder, git moves what our side added to it along.
fn may_strand_files(repo: &Repo, deleted: &Change, trees: [TreeId; 3]) -> Result<bool> {
    let [base, ours, theirs] = trees;
    for folder in deleted.path.folders() {
        if !matches!(repo.node(theirs, &folder)?, Node::Folder(_)) {
            return Ok(repo.node(base, &folder)? != repo.node(ours, &folder)?);
        }
    }
    Ok(false)
}

fn merge_file(
    repo: &Repo,
    change: &Change,
    ours_tree: TreeId,
    versions: [Entry; 3],
) -> Result<Option<Entry>> {
    let [base, ours, theirs] = versions;
    if !versions.iter().all(|entry| entry.kind.is_file())
        || attributes::affect_merge(repo, ours_tree, &change.path)?
    {
        return Ok(None);
    }
    let kind = if base.kind == ours.kind { theirs.kind } else { ours.kind };
    let texts =
        [repo.bounded_content(base)?, repo.bounded_content(ours)?, repo.bounded_content(theirs)?];
    if texts.iter().any(|text| is_binary(text)) {
        return Ok(None);
    }
    let merged = text::merge(&texts[0], &texts[1], &texts[2]);
    merged.map(|merged| repo.write_file(kind, &merged)).transpose()
}
