//! `MISSION.md`. The user's request is quoted in it, so that none of it reads as a heading or a key.

use px_agents::text::headline;
use px_git::BranchName;
use px_review::render;
use serde_json::json;

use super::stored::Record;
use crate::Result;

pub(crate) const FILE_NAME: &str = "MISSION.md";
const BASE_KEY: &str = "Base-Branch:";
pub(crate) const PLACEHOLDER: &str = "TODO(plan)";

pub(crate) fn template(record: &Record, gate: Option<&str>) -> Result<String> {
    let quoted: Vec<_> =
        record.request.lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    let values = json!({
        "title": record.title, "slug": record.slug, "request": quoted.join("\n"),
        "gate": gate.map(|gate| headline(gate, 200)), "todo": PLACEHOLDER,
    });
    Ok(render(include_str!("../../../prompts/mission/MISSION.md"), values)?)
}

pub(crate) fn title(plan: &str) -> Option<&str> {
    let heading = plan.lines().find_map(|line| line.strip_prefix("# "))?;
    Some(heading.trim_start_matches("Mission:").trim())
}

/// The request that the template quotes.
pub(crate) fn request(plan: &str) -> Option<String> {
    let quoted = section(plan, "request").into_iter().filter_map(|line| line.strip_prefix('>'));
    let lines: Vec<_> = quoted.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

pub(crate) fn is_filled_in(plan: &str) -> bool {
    let is_open = |line: &str| !line.starts_with(['>', '#']) && line.contains(PLACEHOLDER);
    !plan.trim().is_empty() && !plan.lines().any(is_open)
}

/// `plan` without the sections that are still to be filled in.
pub(crate) fn without_placeholders(plan: &str) -> String {
    let mut sections = plan.split("\n## ");
    let head = sections.next().into_iter();
    head.chain(sections.filter(|section| is_filled_in(section))).collect::<Vec<_>>().join("\n## ")
}

pub(crate) fn base(plan: &str) -> Option<BranchName> {
    plan.lines().find_map(|line| line.strip_prefix(BASE_KEY)?.trim().parse().ok())
}

/// `plan` with exactly one line for `base` under its title, or with none.
pub(crate) fn with_base(plan: &str, base: Option<&BranchName>) -> String {
    let (named, mut lines): (Vec<_>, Vec<_>) =
        plan.split_inclusive('\n').partition(|line| line.starts_with(BASE_KEY));
    if named.len() == usize::from(base.is_some()) && self::base(plan).as_ref() == base {
        return plan.to_owned();
    }
    let line = base.map(|base| format!("\n{BASE_KEY} {base}\n")).unwrap_or_default();
    lines.insert(lines.len().min(1), &line);
    lines.concat()
}

/// The lines under the heading `name`, up to the next heading of its level or above.
pub(crate) fn section<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let level =
        |line: &str| Some(line.len() - line.trim_start_matches('#').len()).filter(|n| *n > 0);
    let is_named = |line: &str| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace('-', " ");
        level(line).is_some() && heading.starts_with(name)
    };
    let mut lines = text.lines().skip_while(|line| !is_named(line));
    let depth = lines.next().and_then(level);
    lines.take_while(|line| level(line).is_none() || level(line) > depth).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_line_is_put_back_once() {
        let feature: BranchName = "feature/x".parse().unwrap();
        let restored = with_base("# Title\nBase-Branch: other\ntext", Some(&feature));
        assert_eq!(restored, "# Title\n\nBase-Branch: feature/x\ntext");
        assert_eq!(with_base(&restored, Some(&feature)), restored);
        assert_eq!(base(&with_base(&restored, None)), None);
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    const PLAN: &str = r"(Base-Branch: |#{1,3} |- |\r?\n| except |`|a/b|[*\[{]|(?s:.)){0,30}";

    proptest! {
        #[test]
        fn the_base_reads_back(text in PLAN, name in prop::option::of("[a-z]{1,5}(/[a-z]{1,5})?")) {
            let branch: Option<BranchName> = name.map(|name| name.parse().unwrap());
            prop_assert_eq!(base(&with_base(&text, branch.as_ref())), branch);
        }

    }
}
