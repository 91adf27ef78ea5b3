//! The Restricted Areas of a plan. A rule is a list item that names paths; prose is never one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use px_review::PathSet;
use regex::{Captures, Regex};

use super::plan::PLACEHOLDER;

/// Stands for a space inside backticks, so that such a path stays one word.
const SPACE_IN_CODE: char = '\u{1f}';

/// Paths, then perhaps those that are excepted, then perhaps a reason after a colon or a dash.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let path = r"(?:`[^`]+`|[^\s`,;:()]+)";
    let list = format!(r"{path}(?:(?:\s*[,;]\s*(?:and\s+)?|\s+and\s+){path})*");
    let except =
        format!(r",?\s+\(?(?i:except(?:\s+for)?|apart\s+from|other\s+than)\s+(?<except>{list})\)?");
    let reason = r"(?:\s*:\s|\s+[-–—]+\s|\s*[–—]|\s+\()(?<reason>.*)";
    Regex::new(&format!(r"^(?<paths>{list}?)(?:{except})?(?:{reason}|[.:;,]?)$"))
        .expect("the pattern is valid")
});

/// A word that makes a reason into a condition, which only a reader can judge.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(except|unless|beyond|outside|besides|apart from|other than)\b")
        .expect("the pattern is valid")
});

/// The section's title on a line of its own, where Markdown would not take that for a heading.
static LOOSE_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^(?:(#{1,6})|[*_]{0,2})[*_]{0,2}restricted[\s_-]areas?[*_: \t]*$")
        .expect("the pattern is valid")
});

/// A backslash as Windows writes paths, and not as Markdown escapes a sign.
static SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([[:alnum:].])\\([^_]|$)").expect("the pattern is valid"));

/// A bullet or a check box that Markdown has left in the text.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[-•–·]\s*|[*+]\s+|\d+[.)]\s+)?(?:\[[ xX]\]\s+)?")
        .expect("the pattern is valid")
});

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub(crate) paths: Vec<String>,
    pub(crate) except: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Restrictions {
    pub(crate) rules: Vec<Rule>,
    /// Prose that names a path, and that code cannot hold a change to.
    pub(crate) prose: Vec<String>,
}

pub(crate) fn read(plan: &str) -> Restrictions {
    let mut found = Restrictions::default();
    let plan = plan.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let plan = LOOSE_TITLE.replace_all(&plan, |title: &Captures<'_>| {
        format!("\n{} Restricted Areas\n", title.get(1).map_or("##", |level| level.as_str()))
    });
    // Matches cannot overlap, so `a\b\c` takes two passes.
    let plan = (0..2).fold(plan.into_owned(), |it, _| SEPARATOR.replace_all(&it, "$1/$2").into());
    for block in blocks(&plan).into_iter().filter(|block| !block.text.contains(PLACEHOLDER)) {
        let text = &*MARKER.replace(block.text.trim(), "");
        let is_none = text
            .split(|c: char| !c.is_alphanumeric())
            .next()
            .is_some_and(|word| word.eq_ignore_ascii_case("none"));
        match rule(text).filter(|_| !block.is_nested && !is_none) {
            Some(rule) => found.rules.push(rule),
            None if !is_none && text.split_whitespace().any(looks_like_a_path) => {
                found.prose.push(text.replace(SPACE_IN_CODE, " "));
            }
            None => {}
        }
    }
    found
}

/// A list item or a paragraph, with code spans still in backticks.
#[derive(Default)]
struct Block {
    text: String,
    is_nested: bool,
}

/// Those under the heading, up to the next of its level or above. Quotes are left out.
fn blocks(plan: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut section: Option<HeadingLevel> = None;
    let mut lists = 0;
    let mut events = Parser::new(plan).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let mut skip =
            || {
                while events.next().is_some_and(|(event, inner)| {
                    !(inner == span && matches!(event, Event::End(_)))
                }) {}
            };
        let text = match event {
            Event::Start(Tag::BlockQuote(_)) => {
                skip();
                continue;
            }
            Event::Start(Tag::Heading { level, .. }) => {
                skip();
                let title = plan[span].trim_start_matches(|c: char| !c.is_alphabetic());
                if section.is_none_or(|open| level <= open) {
                    section = title.to_lowercase().starts_with("restricted").then_some(level);
                }
                continue;
            }
            Event::Start(Tag::List(_)) => {
                lists += 1;
                continue;
            }
            Event::End(TagEnd::List(_)) => {
                lists -= 1;
                continue;
            }
            _ if section.is_none() => continue,
            Event::Start(Tag::CodeBlock(_)) => {
                skip();
                let lines = plan[span].lines().filter(|line| !line.trim().starts_with(['`', '~']));
                blocks.extend(lines.map(|line| Block { text: line.into(), is_nested: lists > 0 }));
                continue;
            }
            Event::Start(Tag::Item | Tag::Paragraph) => {
                blocks.push(Block { text: String::new(), is_nested: lists > 1 });
                continue;
            }
            // Outside a list, each line stands alone, as in a plan that gives one path a line.
            Event::SoftBreak | Event::HardBreak if lists == 0 => {
                blocks.push(Block::default());
                continue;
            }
            Event::SoftBreak | Event::HardBreak => " ".to_owned(),
            Event::Code(code) => format!("`{}`", code.replace(' ', &SPACE_IN_CODE.to_string())),
            Event::Text(text) => text.into_string(),
            // `__init__.py` and `a/*/b/*` are paths, and not emphasis.
            Event::Start(Tag::Emphasis | Tag::Strong) if is_part_of_a_word(plan, &span) => {
                skip();
                plan[span].to_owned()
            }
            _ => continue,
        };
        if let Some(block) = blocks.last_mut() {
            block.text.push_str(&text);
        }
    }
    blocks
}

fn is_part_of_a_word(plan: &str, span: &std::ops::Range<usize>) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '/';
    let after = &plan[span.end..];
    plan[..span.start].ends_with(joins)
        || after.strip_prefix('.').unwrap_or(after).starts_with(joins)
}

fn rule(text: &str) -> Option<Rule> {
    let parts = RULE.captures(text)?;
    if parts.name("reason").is_some_and(|reason| CONDITION.is_match(reason.as_str())) {
        return None;
    }
    let paths = |name| parts.name(name).map_or(Some(Vec::new()), |list| paths(list.as_str(), text));
    Some(Rule { paths: paths("paths")?, except: paths("except")? })
}

/// Each entry of `list`, if all are paths. A plain word is one only where it is the whole `item`.
fn paths(list: &str, item: &str) -> Option<Vec<String>> {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`[^`]+`|[^\s,;]+").expect("the pattern is valid"));
    let entries = ENTRY.find_iter(list).map(|entry| entry.as_str()).filter(|entry| *entry != "and");
    let path = |entry: &str| {
        let path = entry.trim_end_matches('.').trim_matches(['`', '"', '\'', '“', '”', '‘', '’']);
        let path = path.replace(SPACE_IN_CODE, " ").replace('\\', "/");
        let is_path =
            (looks_like_a_path(entry) || entry == item) && !path.eq_ignore_ascii_case("n/a");
        (is_path && path.contains(char::is_alphanumeric) && PathSet::new([&path]).is_ok())
            .then_some(path)
    };
    entries.map(path).collect()
}

fn looks_like_a_path(word: &str) -> bool {
    word.trim_end_matches(['.', ',', ';', ':', ')']).contains(['`', '/', '.', '*'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn under_heading(text: &str) -> Restrictions {
        read(&format!(
            "> ## Restricted Areas\r\n> - `quoted`\r\n\r\n## Restricted Areas\r\n{text}\r\n\r\n## Next\n- `other`"
        ))
    }

    #[test]
    fn an_item_that_names_paths_is_a_rule() {
        let cases: [(&str, &[&str], &[&str]); 16] = [
            ("- vendor", &["vendor"], &[]),
            ("1. secrets/ and *.lock.", &["secrets/", "*.lock"], &[]),
            ("* **`lib/`**, `my dir`", &["lib/", "my dir"], &[]),
            ("- `keys/`: only people edit it, see docs/keys.md", &["keys/"], &[]),
            ("- `keys/` (managed by ops)", &["keys/"], &[]),
            ("- keys/ — managed by ops", &["keys/"], &[]),
            ("- `lib/`, except `lib/a.js`", &["lib/"], &["lib/a.js"]),
            ("- `lib/` (except for `lib/a.js`)", &["lib/"], &["lib/a.js"]),
            ("- src/__init__.py", &["src/__init__.py"], &[]),
            ("- `a/`\n\n- `b/`\n  - `b/why.md`", &["a/", "b/"], &[]),
            ("`a/`\n`b/`", &["a/", "b/"], &[]),
            ("### Code\n- `a/`\n```\nb/\n```", &["a/", "b/"], &[]),
            ("- vendor\\\n- .\\a\\b\\*\n- `c\\_d`", &["vendor/", "./a/b/*", "c/_d"], &[]),
            ("- my\\_file.py\n- \\*.lock", &["my_file.py", "*.lock"], &[]),
            ("• a/\r-b/\r- [ ] “c/”", &["a/", "b/", "c/"], &[]),
            ("    - a/\n    - b/", &["a/", "b/"], &[]),
        ];
        for (item, paths, except) in cases {
            let rules = under_heading(item).rules;
            let listed: Vec<_> = rules.iter().flat_map(|rule| &rule.paths).collect();
            let excepted: Vec<_> = rules.iter().flat_map(|rule| &rule.except).collect();
            assert_eq!(listed, paths, "{item}");
            assert_eq!(excepted, except, "{item}");
        }
    }

    #[test]
    fn the_title_is_found_in_any_style() {
        for title in [
            "## **Restricted Areas**",
            "##Restricted Areas",
            "**Restricted areas:**",
            "RESTRICTED AREAS:",
            "Restricted Areas\n---",
            "### 5. _Restricted_ paths",
        ] {
            let rules = read(&format!("# Plan\nText\n{title}\n- a/\n\n## Next\n- b/")).rules;
            assert_eq!(rules, [Rule { paths: vec!["a/".into()], except: Vec::new() }], "{title}");
        }
    }

    #[test]
    fn prose_is_never_a_rule_and_is_reported_where_it_names_a_path() {
        for (item, is_reported) in [
            ("- None.", false),
            ("- None. The work is confined to src/upload.rs.", false),
            ("None; only `src/upload.rs` changes", false),
            ("- Keep the public interface as it is.", false),
            ("- The work is confined to `src/upload.rs`.", true),
            ("- Any file outside `docs/`", true),
            ("- `a.js` beyond what the fix needs", true),
            ("- `a.js`: unless the fix needs it", true),
            ("1. Leave secrets/ alone.", true),
        ] {
            let found = under_heading(item);
            assert_eq!(found.rules, [], "{item}");
            assert_eq!(found.prose.len(), usize::from(is_reported), "{item}");
        }
    }

    proptest! {
        #[test]
        fn every_rule_can_be_enforced(text in r"(#{1,3} |- |> |\r?\n| except |`|a/b|[*_\[{]|(?s:.)){0,30}") {
            for rule in under_heading(&text).rules {
                prop_assert!(PathSet::new(rule.paths.iter().chain(&rule.except)).is_ok());
            }
        }
    }
}
