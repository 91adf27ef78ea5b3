//! Putting untrusted text on a forge's page.

use px_agents::text::printable;

/// GitHub takes 65,536 characters, and a byte is never less than one.
const MAX_BODY_BYTES: usize = 65_000;

/// `text` as code, in which no mention, link, closing keyword or GitLab command comes alive. It is
/// indented and not fenced, so that it stays code wherever it is cut.
pub fn code(text: &str) -> String {
    printable(text.trim_end()).lines().map(|line| format!("    {line}\n")).collect()
}

/// `body`, cut to what every forge takes.
pub(crate) fn fit(body: &str) -> String {
    match body.floor_char_boundary(MAX_BODY_BYTES) {
        end if end == body.len() => body.to_owned(),
        end => format!("{}\n\nThe rest is too long to show.", &body[..end]),
    }
}
