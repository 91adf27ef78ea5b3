//! What a reader of a forge's page sees of a text. Whoever approved it saw no more than that, so no
//! more goes to an agent.

use std::collections::HashSet;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}--\n\t]")
        .expect("the pattern is valid")
});

/// Comments, elements whose content is not shown, and tags. Each reaches to the end if it is not closed.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let elements = ["script", "style", "template", "textarea", "noscript", "svg", "video", "audio"];
    let elements = elements.map(|name| format!(r"<{name}\b.*?(</{name}\s*>|\z)|")).concat();
    let tag = r#"<[/!?]?[a-z\[]("[^"]*("|\z)|'[^']*('|\z)|[^>"'])*(>|\z)"#;
    Regex::new(&format!(r"(?is)<!--.*?(-->|\z)|{elements}{tag}")).expect("the pattern is valid")
});

/// Stands for a `<` that the page shows, while markup is taken out. No visible text has it.
const SHOWN_BRACKET: char = '\0';

/// `text` without the characters that take no room.
pub(crate) fn characters(text: &str) -> String {
    INVISIBLE.replace_all(text, "").into_owned()
}

/// `markdown`, written anew from what it renders as. So comments, attributes, alternative texts,
/// titles of links and unused definitions are gone.
pub(crate) fn text(markdown: &str) -> String {
    let markdown = markdown.replace("\r\n", "\n");
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let note = |event| match event {
        Event::FootnoteReference(name) => Some(name),
        _ => None,
    };
    let notes: HashSet<_> = Parser::new_ext(&markdown, options).filter_map(note).collect();
    let shown = |text: &str| characters(text).replace('<', &SHOWN_BRACKET.to_string());

    let mut page = String::new();
    let mut addresses = Vec::new();
    let mut lists: Vec<Option<u64>> = Vec::new();
    let mut events = Parser::new_ext(&markdown, options).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let mut skip_content = || {
            let mut depth = 1;
            while depth > 0 {
                match events.next() {
                    Some((Event::Start(_), _)) => depth += 1,
                    Some((Event::End(_), _)) | None => depth -= 1,
                    Some(_) => {}
                }
            }
        };
        page += &match event {
            Event::Text(text) => shown(&text),
            Event::Code(code) => format!("`{}`", shown(&code)),
            Event::Html(html) | Event::InlineHtml(html) => characters(&html),
            Event::FootnoteReference(name) => format!("[^{}]", number_of(&name)),
            Event::Start(Tag::FootnoteDefinition(name)) if notes.contains(&name) => {
                format!("[^{}]: ", number_of(&name))
            }
            Event::Start(Tag::FootnoteDefinition(_)) => {
                skip_content();
                continue;
            }
            Event::Start(Tag::Image { .. }) => {
                skip_content();
                "(an image)".into()
            }
            Event::Start(Tag::Link { dest_url, link_type, .. }) => {
                // An address with spaces, or behind no text, is only a place to hide words in.
                let is_plain = link_type != LinkType::Autolink
                    && !markdown[span].starts_with("[]")
                    && !dest_url.contains(char::is_whitespace);
                addresses.push(is_plain.then(|| format!(" ({})", shown(&dest_url))));
                continue;
            }
            Event::End(TagEnd::Link) => addresses.pop().flatten().unwrap_or_default(),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let is_language = |word: &&str| word.len() <= 12;
                let language = info.split_whitespace().next().filter(is_language);
                format!("```{}\n", shown(language.unwrap_or_default()))
            }
            Event::Start(Tag::CodeBlock(_)) => "```\n".into(),
            Event::End(TagEnd::CodeBlock) => "```\n\n".into(),
            Event::Start(Tag::Heading { level, .. }) => "#".repeat(level as usize) + " ",
            Event::Start(Tag::BlockQuote(_)) => "> ".into(),
            Event::Start(Tag::List(first)) => {
                lists.push(first);
                continue;
            }
            Event::Start(Tag::Item) => {
                let start = if page.is_empty() || page.ends_with('\n') { "" } else { "\n" };
                let indent = "  ".repeat(lists.len().saturating_sub(1).min(8));
                match lists.last_mut() {
                    Some(Some(number)) => {
                        *number += 1;
                        format!("{start}{indent}{}. ", *number - 1)
                    }
                    _ => format!("{start}{indent}- "),
                }
            }
            Event::End(TagEnd::List(_)) => {
                lists.pop();
                if lists.is_empty() { "\n\n" } else { "" }.into()
            }
            // As they were typed, since `__init__` is a name too.
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => marks(&markdown[span], 1),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => marks(&markdown[span], 2),
            Event::End(TagEnd::TableCell) => " | ".into(),
            Event::SoftBreak | Event::HardBreak => "\n".into(),
            Event::End(TagEnd::TableHead | TagEnd::TableRow | TagEnd::Table) => "\n".into(),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock) => "\n\n".into(),
            _ => continue,
        };
    }
    MARKUP.replace_all(&page, "").replace(SHOWN_BRACKET, "<").trim().to_owned()
}

fn marks(source: &str, count: usize) -> String {
    source.chars().take(count).collect()
}

/// The page shows a number in place of a note's name.
fn number_of(name: &str) -> u64 {
    name.parse().unwrap_or_else(|_| px_agents::digest(name) % 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_hidden_is_left() {
        for hiding in [
            "<!-- evil -->",
            "a <!-- evil\nevil --> b",
            "<!--\n\nevil\n\n",
            "<div>\n<!--\n\nevil\n\n<p>--></p>",
            "<p title='a > evil'>a</p>",
            "a <style>evil</style>",
            "<evil><evil>",
            "![evil](a.png)",
            "![a ![evil](b) evil](a.png \"evil\")",
            "[a](b \"evil\")",
            "[](evil)",
            "[a](<b evil>)",
            "[//]: # (evil)\n[//]: # (evil)",
            "[^unused]: evil",
            "```sh evil\na\n```",
            "| a |\n|---|\n| b | evil |",
        ] {
            let seen = text(&format!("Shown.\n\n{hiding}"));
            assert!(seen.starts_with("Shown.") && !seen.contains("evil"), "{hiding}: {seen}");
        }
        assert_eq!(text("a\u{200b}\u{e0041}\u{fe0f}&#x200b;&#xE0041;\u{202e}b"), "ab");
    }

    #[test]
    fn what_is_shown_stays() {
        let page = "# Bug\n\nIn __init__, a < b and `<!-- c -->`.\n\n1. One\n  - Inner\n2. Two\n\n```html\n<!-- d -->\n```";
        assert_eq!(text(&page.replace("  -", "   -").replace('\n', "\r\n")), page);
        assert_eq!(text("[docs](https://a.example/b)"), "docs (https://a.example/b)");
    }
}
