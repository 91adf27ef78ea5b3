//! `CP-<n>.md`: where the work stands, and the evidence for it.

use std::path::{Path, PathBuf};

use px_agents::store;
use px_agents::text::one_line;
use px_review::Objection;

use super::view::MissionView;
use crate::Result;
use crate::mission::project::{Repository, subject};
use crate::mission::record::plan;

const NEXT_ACTION: &str = "Next action:";

/// What a checkpoint says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewCheckpoint {
    /// Its name. `CP-<n>` means that file, which may exist; any other name gets the next number.
    pub name: String,
    /// What whoever goes on should do first.
    pub next_action: String,
    /// Success criteria, each with the evidence that it is met.
    pub evidence: Vec<(String, String)>,
}

fn number_in(name: &str) -> Option<u32> {
    name.to_lowercase().trim_end_matches(".md").strip_prefix("cp-")?.parse().ok()
}

/// The checkpoint with the highest number.
pub(crate) fn latest(mission_dir: &Path) -> Option<(u32, PathBuf)> {
    let files = std::fs::read_dir(mission_dir).ok()?.flatten();
    files.filter_map(|file| Some((number_in(file.file_name().to_str()?)?, file.path()))).max()
}

/// The text after `Next action:`, on a line that may be a list item or in bold.
fn next_action(line: &str) -> Option<String> {
    let bare = line.replace(['*', '_'], "");
    let bare = bare.trim_start_matches(['-', '#', ' ']);
    let (key, rest) = bare.split_at_checked(NEXT_ACTION.len())?;
    key.eq_ignore_ascii_case(NEXT_ACTION).then(|| rest.trim().to_owned())
}

fn what_is_missing(text: &str) -> Option<&'static str> {
    let is_rule = |line: &&str| {
        line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: \t".contains(c))
    };
    let rows = plan::section(text, "goal check").into_iter().skip_while(|line| !is_rule(line));
    let has_evidence = |row: &str| {
        row.split('|').filter(|cell| cell.contains(|c: char| !"-: \t".contains(c))).count() > 1
    };
    if !text.lines().any(|line| next_action(line).is_some_and(|action| !action.is_empty())) {
        return Some("a `Next action:` line");
    }
    (!{ rows }.any(has_evidence)).then_some("a `## Goal Check` table with a row of evidence")
}

/// Why the latest checkpoint will not do for a handoff.
pub(crate) fn objection(mission_dir: &Path) -> Result<Option<Objection>> {
    let detail = match latest(mission_dir) {
        Some((_, path)) => {
            let bytes = store::read(&path)?.unwrap_or_default();
            what_is_missing(&store::decode(&bytes))
                .map(|what| format!("{} needs {what}", path.display()))
        }
        None => Some(format!(
            "write {}, with a `Next action:` line and a `## Goal Check` table that has a row of evidence",
            mission_dir.join("CP-1.md").display()
        )),
    };
    Ok(detail.map(|detail| Objection::check("checkpoint", detail)))
}

/// `existing` with the new next action, and the new rows at the top of its table.
fn updated(existing: &str, new: &NewCheckpoint) -> String {
    let cell = |text: &str| one_line(text).replace('|', "\\|");
    let mut lines: Vec<_> =
        existing.lines().filter(|line| next_action(line).is_none()).map(str::to_owned).collect();
    if lines.is_empty() {
        lines.push(format!("# {}", one_line(&new.name)));
    }
    let heading = lines.iter().position(|line| line.to_lowercase().starts_with("## goal check"));
    let rule = heading.and_then(|from| (from..lines.len()).find(|n| lines[*n].contains("---")));
    let end_of_header = rule.map(|rule| rule + 1).unwrap_or_else(|| {
        lines.push("\n## Goal Check\n\n| Criterion | Evidence |\n|---|---|".into());
        lines.len()
    });
    let rows =
        new.evidence.iter().map(|(what, proof)| format!("| {} | {} |", cell(what), cell(proof)));
    lines.splice(end_of_header..end_of_header, rows);
    format!("{}\n\n{NEXT_ACTION} {}\n", lines.join("\n").trim_end(), one_line(&new.next_action))
}

/// Writes a checkpoint for a mission that another process may be working on.
pub(crate) fn write_unlocked(
    project: &Repository,
    slug: Option<&str>,
    new: &NewCheckpoint,
) -> Result<PathBuf> {
    write(&MissionView::of(project, subject::named(project, slug)?)?, new)
}

pub(crate) fn write(mission: &MissionView, new: &NewCheckpoint) -> Result<PathBuf> {
    let checkout = mission.checkout_on_branch()?;
    checkout.ensure_no_links(&mission.dir())?;
    let dir = mission.dir_on_disk();
    let next = || latest(&dir).map_or(1, |(number, _)| number.saturating_add(1));
    let path = dir.join(format!("CP-{}.md", number_in(&new.name).unwrap_or_else(next)));
    let text = updated(&store::decode(&store::read(&path)?.unwrap_or_default()), new);
    mission.project.repo.user()?;
    store::write(&path, text.as_bytes())?;
    let NewCheckpoint { name, next_action, .. } = new;
    let message =
        format!("checkpoint({}): {name}\n\n{NEXT_ACTION} {next_action}", mission.record.slug);
    match checkout.for_committing()? {
        Some(checkout) => checkout.commit_all(&message, &mission.project.context.now())?,
        None => mission.project.context.note("an agent is at work there; px commits it afterwards"),
    }
    if let Some(what) = what_is_missing(&text) {
        mission
            .project
            .context
            .note(format!("before a handoff, the latest checkpoint needs {what}"));
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handoff_needs_a_next_action_and_a_row_of_evidence() {
        let table = "## Goal Check\r\n| a | b |\r\n|:--|---|\r\n";
        assert_eq!(what_is_missing(&format!("{table}| x | y |\r\n**Next action:** review")), None);
        for incomplete in [
            format!("{table}| x | y |\nNext action:"),
            format!("{table}| x |  |\nNext action: review"),
            format!("{table}## Other\n| x | y |\nNext action: review"),
        ] {
            assert!(what_is_missing(&incomplete).is_some(), "{incomplete}");
        }
    }

    #[test]
    fn an_update_keeps_what_was_written() {
        let evidence = vec![("a|b".into(), "t".into())];
        let new = NewCheckpoint { name: "CP-1".into(), next_action: "go\non".into(), evidence };
        let once = updated("", &new);
        assert_eq!(what_is_missing(&once), None);
        let twice = updated(&format!("{once}Notes"), &new);
        assert_eq!(
            (twice.matches("| a\\|b | t |").count(), twice.matches("Next action: go on").count()),
            (2, 1)
        );
        assert!(twice.contains("Notes"));
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_next_action_reads_back(
            existing in r"(## Goal Check|Next action: |\|---\||\r?\n|[|#*]|(?s:.)){0,20}",
            action in "[a-z]{1,8}",
            evidence in prop::collection::vec(("(?s).*", "(?s).*"), 0..3),
        ) {
            let new = NewCheckpoint { name: "CP-1".into(), next_action: action.clone(), evidence };
            let text = updated(&existing, &new);
            prop_assert_eq!(text.lines().filter_map(next_action).collect::<Vec<_>>(), [action]);
            prop_assert_ne!(what_is_missing(&text), Some("a `Next action:` line"));
        }
    }
}
