//! The review panel of a project: its roles and its rules, from the user's side.

use px_agents::store::{self, FileError};
use px_review::{Panel, Role};

use super::UserSide;
use super::protection::ROLES_FOLDER;
use crate::Result;

const RULE_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "specs/status.md"];
/// A longer rule file is named, and reviewers read it in their checkout.
const MAX_RULE_BYTES: usize = 64 << 10;

/// `<name>.md` in the roles folder adds or replaces a role, and an empty one removes it.
pub(crate) fn load(side: &UserSide) -> Result<Panel> {
    let mut panel = Panel::default();
    for path in side.list(&ROLES_FOLDER.into())? {
        let name = path.as_path().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let Some(name) = name.strip_suffix(".md") else { continue };
        let Some((_, bytes)) = side.read(&[path.as_path()])? else { continue };
        let role = Role::new(name, &store::decode(&bytes));
        match panel.roles.iter_mut().find(|known| known.name == name) {
            Some(known) => *known = role,
            None => panel.roles.push(role),
        }
    }
    panel.roles.retain(|role| !role.focus.is_empty());
    if panel.roles.is_empty() {
        return Err(
            FileError::invalid(ROLES_FOLDER.as_ref(), "its empty files remove every role").into()
        );
    }
    for name in RULE_FILES {
        let Some((_, bytes)) = side.read(&[name])? else { continue };
        let text = match bytes.len() {
            0..=MAX_RULE_BYTES => store::decode(&bytes).into_owned(),
            _ => "This file is too long to include. Read it in the checkout.".to_owned(),
        };
        if panel.rules.iter().all(|(_, known)| *known != text) || bytes.len() > MAX_RULE_BYTES {
            panel.rules.push((name.to_owned(), text));
        }
    }
    Ok(panel)
}
