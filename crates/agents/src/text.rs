//! Text from agents, tickets and commits, on its way to a prompt or a terminal.

use std::time::Duration;

/// Wraps `data` for a prompt, between markers that it cannot contain.
pub fn fence(label: &str, data: &str) -> String {
    let mut tag = format!("{:016x}", crate::digest(data));
    while data.contains(&tag) {
        tag = format!("{:016x}", crate::digest((tag, data)));
    }
    let data = data.trim_end_matches('\n');
    format!("<<<BEGIN UNTRUSTED {label} {tag}>>>\n{data}\n<<<END UNTRUSTED {label} {tag}>>>")
}

/// `text` without escape sequences, or any control character but newline and tab.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // Line by line, so that a sequence that is never closed cannot swallow what follows.
    let lines = text.split('\n').map(|line| {
        anstream::adapter::strip_str(line)
            .flat_map(str::chars)
            .filter(|c| *c == '\t' || !(c.is_control() || reorders(*c)))
            .collect::<String>()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The first line of `text`, cut to `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// The printable words of `text`, with one space between them.
pub fn one_line(text: &str) -> String {
    printable(&text.replace('\r', " ")).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The end of `text`: whole lines where possible, and at most `limit` bytes.
pub fn ending(text: &str, limit: usize) -> &str {
    let text = text.trim_end();
    if text.len() <= limit {
        return text;
    }
    let tail = &text[text.ceil_char_boundary(text.len() - limit)..];
    tail.split_once('\n').map_or(tail, |(_, whole_lines)| whole_lines)
}

/// A duration for people, such as `45s` or `2h 5m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds % 86400 / 3600),
    }
}

/// Each item on an indented line of its own, to follow a sentence.
pub fn bullets(items: &[impl std::fmt::Display]) -> String {
    items.iter().map(|item| format!("\n  {item}")).collect()
}

/// A regular expression that is part of px.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the built-in patterns are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_cannot_close_its_fence() {
        let forged = fence("DIFF", "x");
        let fenced = fence("DIFF", &forged);
        let end = fenced.lines().last().unwrap();
        assert_eq!(fenced.matches(end).count(), 1);
    }

    #[test]
    fn control_sequences_are_dropped_and_text_is_kept() {
        let text = "\u{1b}[31mred\u{1b}[0m\r\u{7}\u{9b}\t日本\n\u{1b}]0;open\nnext";
        assert_eq!(printable(text), "red\t日本\n\nnext");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(headline("日本語\nmore", 2), "日本…");
        assert_eq!(ending("日本語", 4), "語");
        assert_eq!(ending("one\ntwo\nthree\n", 8), "three");
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn printable_text_keeps_its_lines_and_no_control(text in "([\x1b\x07\r\n\u{9b}\\[\\]m0;]|(?s:.)){0,40}") {
            let shown = printable(&text);
            prop_assert!(!shown.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
            prop_assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
        }

        #[test]
        fn an_ending_fits_its_limit(text in "(\n|(?s:.)){0,40}", limit in 0..40_usize) {
            let end = ending(&text, limit);
            prop_assert!(end.len() <= limit && text.trim_end().ends_with(end));
        }
    }
}
