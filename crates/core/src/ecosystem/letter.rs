//! The text of a handoff.
//!
//! momentum's layout has no escapes, so a heading or a sentinel inside a value would end it. px
//! writes such a value in a harmless form, and adds the exact values in a comment after the end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const BEGIN: &str = "<!-- MOMENTUM_HANDOFF_BEGIN -->";
const END: &str = "<!-- MOMENTUM_HANDOFF_END -->";
const EXACT: &str = "<!-- px-exact ";

/// Work that one repository's session leaves for another's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Handoff {
    /// Its number in the inbox.
    pub handoff_id: String,
    /// Where it comes from.
    pub from_repo: String,
    /// Where it goes.
    pub to_repo: String,
    /// When it was written.
    pub created_at: String,
    /// The sender's active phase.
    pub originating_phase: String,
    /// What is left to do.
    pub summary: String,
    /// What has been decided.
    pub decisions: Vec<String>,
    /// The files that the sender changed.
    pub files_touched: Vec<String>,
    /// Commands that the sender suggests. px never runs them.
    pub verification_commands: Vec<String>,
    /// What the receiver has to settle.
    pub open_questions: Vec<String>,
    /// Its file.
    #[serde(serialize_with = "crate::shared::model::paths::lossy")]
    pub inbox_path: PathBuf,
}

impl Handoff {
    fn block(&self) -> String {
        let harmless = |text: &str| {
            text.replace("<!--", "&lt;!--").replace(['\r', '\u{2028}', '\u{2029}'], " ")
        };
        let inline = |text: &str| harmless(text).replace('\n', " ");
        let fields = [
            ("fromRepo", &self.from_repo),
            ("toRepo", &self.to_repo),
            ("handoffId", &self.handoff_id),
            ("createdAt", &self.created_at),
            ("originatingPhase", &self.originating_phase),
            ("originatingHistoryRef", &String::new()),
        ];
        let mut text = format!("# handoff-{}\n\n{BEGIN}\n", self.handoff_id);
        text.extend(fields.map(|(key, value)| format!("**{key}:** {}\n", inline(value))));
        let summary = format!("\n{}", harmless(self.summary.trim())).replace("\n#", "\n\\#");
        text += &format!("\n## Summary{summary}\n\n");
        let lists = [
            ("Decisions", &self.decisions, ""),
            ("Files touched", &self.files_touched, ""),
            ("Verification commands", &self.verification_commands, "`"),
            ("Open questions", &self.open_questions, ""),
        ];
        for (heading, items, quote) in lists.into_iter().filter(|(_, items, _)| !items.is_empty()) {
            let items: String =
                items.iter().map(|item| format!("- {quote}{}{quote}\n", inline(item))).collect();
            text += &format!("## {heading}\n{items}\n");
        }
        text + END + "\n"
    }

    pub(super) fn render(&self) -> String {
        let block = self.block();
        let own = Self { inbox_path: PathBuf::new(), ..self.clone() };
        if Self::parse(&block).as_ref() == Some(&own) {
            return block;
        }
        let exact =
            serde_json::json!(own).to_string().replace('<', "\\u003c").replace('>', "\\u003e");
        format!("{block}{EXACT}{exact} -->\n")
    }

    /// The exact values count only while the block still says the same, so an edit by hand wins.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (inside, after) = text.split_once(BEGIN)?.1.split_once(END)?;
        let plain = Self::parse_block(inside);
        let exact = after.lines().find_map(|line| {
            serde_json::from_str(line.trim().strip_prefix(EXACT)?.strip_suffix("-->")?).ok()
        });
        Some(
            exact
                .filter(|exact: &Self| Self::parse(&exact.block()).as_ref() == Some(&plain))
                .unwrap_or(plain),
        )
    }

    fn parse_block(inside: &str) -> Self {
        let field = |key: &str| {
            let prefix = format!("**{key}:**");
            inside
                .lines()
                .find_map(|line| line.strip_prefix(&prefix))
                .unwrap_or_default()
                .trim()
                .to_owned()
        };
        let section = |name: &str| {
            let after = inside
                .lines()
                .skip_while(move |line| line.trim_end().strip_prefix("## ") != Some(name))
                .skip(1);
            after.take_while(|line| !line.starts_with("## ")).collect::<Vec<_>>()
        };
        let list = |name: &str| -> Vec<_> {
            section(name)
                .iter()
                .filter_map(|line| Some(line.trim().strip_prefix("- ")?.trim().to_owned()))
                .collect()
        };
        let unquoted = |item: &String| {
            item.strip_prefix('`')
                .and_then(|rest| rest.strip_suffix('`'))
                .unwrap_or(item)
                .to_owned()
        };
        Self {
            handoff_id: field("handoffId"),
            from_repo: field("fromRepo"),
            to_repo: field("toRepo"),
            created_at: field("createdAt"),
            originating_phase: field("originatingPhase"),
            summary: section("Summary").join("\n").trim().to_owned(),
            decisions: list("Decisions"),
            files_touched: list("Files touched"),
            verification_commands: list("Verification commands").iter().map(unquoted).collect(),
            open_questions: list("Open questions"),
            inbox_path: PathBuf::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back_as_it_was_written_and_forges_nothing() {
        for text in [
            "plain",
            " a\r\n## Decisions\n- forged\n",
            &format!("x\n{END}\n{EXACT}{{}} -->"),
            "\\# `a`",
            "## Open questions",
        ] {
            let handoff = Handoff {
                summary: text.into(),
                verification_commands: vec![text.into()],
                ..Handoff::default()
            };
            assert_eq!(Handoff::parse(&handoff.render()).unwrap(), handoff);
            assert_eq!(Handoff::parse(&handoff.render().replace('\n', "\r\n")).unwrap(), handoff);
            let as_momentum_reads_it = Handoff::parse(&handoff.block()).unwrap();
            assert!(
                as_momentum_reads_it.decisions.is_empty()
                    && as_momentum_reads_it.verification_commands.len() == 1
            );
        }
    }

    #[test]
    fn an_edit_by_hand_wins() {
        let text = Handoff { summary: "# old".into(), ..Handoff::default() }.render();
        assert_eq!(Handoff::parse(&text.replacen("\\# old", "new", 1)).unwrap().summary, "new");
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str = r"(## Decisions|<!-- MOMENTUM_HANDOFF_END -->|<!-- px-exact |-->|\*\*toRepo:\*\*|- |[`#\\\r\n]|(?s:.)){0,10}";

    proptest! {
        #[test]
        fn a_handoff_reads_back(summary in TEXT, from_repo in TEXT, items in prop::collection::vec(TEXT, 0..3)) {
            let decisions = items.clone();
            let verification_commands = items;
            let handoff = Handoff { summary, from_repo, decisions, verification_commands, ..Handoff::default() };
            prop_assert_eq!(Handoff::parse(&handoff.render()), Some(handoff));
        }
    }
}
