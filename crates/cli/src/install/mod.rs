//! `px install` and `px uninstall`. Everything is worked out first, so a file that cannot be read
//! stops it before any has changed.

mod commands;
mod programs;
mod scope;
mod settings;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use px_core::agents::store::{self, FileError};
use px_core::{Context, Result, journal};
use serde::{Deserialize, Serialize};

pub(crate) use self::programs::Program;
use self::programs::Want;
use self::scope::Place;
pub(crate) use self::scope::Scope;
pub(crate) use self::settings::Direction;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Write,
    Remove,
    /// The file is the user's own, or they have edited it.
    Keep,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Write => "write",
            Self::Remove => "remove",
            Self::Keep => "keep your own",
        })
    }
}

#[derive(Serialize)]
pub(crate) struct Step {
    pub(crate) path: String,
    pub(crate) action: Action,
    #[serde(skip)]
    content: Option<String>,
    #[serde(skip)]
    place: Place,
}

/// What px wrote, so that it can tell its own files from edited ones and put back the exact bytes.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    files: BTreeMap<String, Written>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Written {
    before: Option<String>,
    after: String,
}

pub(crate) struct Installation {
    pub(crate) steps: Vec<Step>,
    receipt: (PathBuf, Receipt),
}

impl Installation {
    pub(crate) fn plan(
        context: &Context,
        program: Program,
        scope: Scope,
        direction: Direction,
    ) -> Result<Self> {
        let receipt_path = scope.receipt(context)?;
        let mut receipt: Receipt = journal::load(&receipt_path)?.unwrap_or_default();
        let mut steps = Vec::new();
        for (path, want) in program.files() {
            let place = scope.place(context, path)?;
            let path = place.name.clone();
            let on_disk = &place.file;
            let now = store::read(on_disk)?
                .map(String::from_utf8)
                .transpose()
                .map_err(|_| FileError::invalid(on_disk, "it is not UTF-8"))?;
            // A user's own settings hold keys: px keeps no copy of them, and never deletes them.
            let is_private =
                scope == Scope::User && now.is_some() && matches!(want, Want::Entries(_));
            let untouched =
                receipt.files.remove(&path).filter(|written| Some(&written.after) == now.as_ref());
            let next = match (&want, direction, &untouched) {
                (_, Direction::Out, Some(written)) => written.before.clone(),
                (Want::File(text), Direction::In, _) if now.is_none() || untouched.is_some() => {
                    Some(text.clone())
                }
                (Want::File(text), Direction::Out, _) if now.as_ref() == Some(text) => None,
                (Want::File(_), ..) => now.clone(),
                (Want::Entries(entries), ..) => {
                    settings::merged(on_disk, now.as_deref(), entries, direction)?
                        .or_else(|| is_private.then(|| settings::empty(on_disk).into()))
                }
            };
            let is_foreign =
                matches!((&want, &next), (Want::File(text), Some(next)) if text != next);
            if next != now || is_foreign {
                let action = if is_foreign {
                    Action::Keep
                } else {
                    next.as_ref().map_or(Action::Remove, |_| Action::Write)
                };
                steps.push(Step { path: path.clone(), action, content: next.clone(), place });
            }
            if let Some(after) = next.filter(|next| {
                direction == Direction::In
                    && (untouched.is_some() || (!is_private && Some(next) != now.as_ref()))
            }) {
                receipt.files.insert(
                    path,
                    Written { before: untouched.map_or(now, |written| written.before), after },
                );
            }
        }
        Ok(Self { steps, receipt: (receipt_path, receipt) })
    }

    pub(crate) fn apply(&self) -> Result<()> {
        for step in self.steps.iter().filter(|step| step.action != Action::Keep) {
            let Place { file: path, root, .. } = &step.place;
            if let Some(content) = &step.content {
                store::write(path, content.as_bytes())?;
                continue;
            }
            std::fs::remove_file(path).map_err(FileError::io(path))?;
            // Only a folder that is now empty can go.
            path.ancestors()
                .skip(1)
                .take_while(|folder| {
                    folder.starts_with(root)
                        && folder != root
                        && std::fs::remove_dir(folder).is_ok()
                })
                .for_each(drop);
        }
        journal::save(&self.receipt.0, &self.receipt.1)
    }
}
