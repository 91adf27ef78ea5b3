//! The message of a carried commit.

use px_agents::text::one_line;
use px_git::{Commit, RepoPath};

use super::account::Account;
use super::phrases::{ADAPTED, OWN_CHANGES, PICKED_FROM};
use super::planned::Planned;
use crate::Result;

/// How a commit came to differ from its source.
pub(super) struct Adaptation<'a> {
    /// Who or what made it, as in "by an agent".
    pub(super) by: &'a str,
    pub(super) conflicts: &'a [RepoPath],
    pub(super) account: &'a Account,
}

/// The original message with its new subject, the `adaptation`, and the line of `git cherry-pick -x`.
pub(super) fn compose(
    plan: &Planned,
    commit: &Commit,
    adaptation: Option<Adaptation<'_>>,
) -> Result<Vec<u8>> {
    let original = commit.message.trim_ascii();
    let (subject, rest) = original
        .split_at(original.iter().position(|byte| *byte == b'\n').unwrap_or(original.len()));
    let last_gap = rest.windows(2).rposition(|pair| pair == b"\n\n");
    let ends_in_trailers =
        |gap: &usize| String::from_utf8_lossy(&rest[*gap..]).trim().lines().all(is_trailer);
    let (body, trailers) = rest.split_at(last_gap.filter(ends_in_trailers).unwrap_or(rest.len()));

    let mut message = [&new_subject(plan, subject), body].concat();
    message.extend(adaptation.iter().flat_map(|it| paragraph(&plan.target_name, it).into_bytes()));
    message.extend(if trailers.is_empty() { b"\n" } else { trailers });
    // Without that, presence would take the line for proof that the whole merge is there.
    let is_part = original.starts_with(OWN_CHANGES.as_bytes());
    let part = if is_part { ", only its own changes" } else { "" };
    message.extend(format!("\n{PICKED_FROM}{}{part})\n", commit.id).bytes());
    if plan.options.signoff {
        message.extend(format!("Signed-off-by: {}\n", plan.repo.user()?).bytes());
    }
    Ok(message)
}

fn new_subject(plan: &Planned, subject: &[u8]) -> Vec<u8> {
    let prefix = format!("{} ", plan.config.commit_prefix.trim());
    let template = plan.subject_template().and_then(|it| it.split_once("{subject}"));
    let (before, after) = template.unwrap_or((prefix.trim_start(), ""));
    let [before, after] = [before, after].map(|part| part.replace("{target}", &plan.target_name));
    let has_it = subject.starts_with(before.trim_end().as_bytes());
    [if has_it { b"" } else { before.as_bytes() }, subject, after.as_bytes()].concat()
}

fn paragraph(target: &str, Adaptation { by, conflicts, account }: &Adaptation<'_>) -> String {
    let mut lines = vec![format!("{ADAPTED}{target} {by}.")];
    if !conflicts.is_empty() {
        lines.push(format!("- Conflicts: {}", one_line(&RepoPath::list(conflicts))));
    }
    lines.extend(account.changed.iter().map(|changed| format!("- Changed: {changed}")));
    let warnings = account.warnings.iter().filter(|it| account.changed.as_ref() != Some(it));
    lines.extend(warnings.map(|warning| format!("- Warning: {warning}")));
    format!("\n\n{}", lines.join("\n"))
}

fn is_trailer(line: &str) -> bool {
    let key = line.split_once(": ").map(|(key, _)| key);
    line.starts_with(PICKED_FROM)
        || key.is_some_and(|key| key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
}
