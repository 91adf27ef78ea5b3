//! What an agent says of how it adapted a commit.

use px_agents::text::{ending, one_line};
use px_review::Work;
use serde::Serialize;
use serde_json::Value;

const TEXT_BYTES: usize = 1000;
const MAX_WARNINGS: usize = 10;

/// Each text is one line, so that none can pass for a trailer.
#[derive(Default, Serialize)]
pub(super) struct Account {
    pub(super) changed: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl Account {
    /// Adds the words of one more round. A reply with no answer in it may hold a warning anywhere.
    pub(super) fn hear(&mut self, work: &Work) {
        let answer = work.answer::<Value>().ok().filter(|answer| answer.get("status").is_some());
        let mut warnings = vec![ending(work.reply(), TEXT_BYTES)];
        if let Some(answer) = &answer {
            let changed = ["message", "reason"].iter().find_map(|key| line(answer[key].as_str()?));
            self.changed = self.changed.take().or(changed);
            let listed = answer["warnings"].as_array().into_iter().flatten();
            warnings = listed
                .chain([&answer["warnings"], &answer["reason"]])
                .filter_map(Value::as_str)
                .collect();
        }
        for warning in warnings.into_iter().filter_map(line) {
            if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

fn line(text: &str) -> Option<String> {
    Some(one_line(&text[..text.floor_char_boundary(TEXT_BYTES)])).filter(|line| !line.is_empty())
}
