//! The user's git settings, as a step gets them.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::program::fields;
use crate::{Checkout, Result};

/// Gives a setting's name or value without its secret, or nothing if it is all secret.
pub type Censor = fn(name: &str, value: &str) -> Option<(String, String)>;

/// The settings that name files which git reads.
const FILES: [&str; 4] =
    ["commit.template", "core.attributesfile", "core.excludesfile", "core.hookspath"];

/// What is in force in a checkout, with all that is included.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The user's own, as the text of a settings file.
    pub global: String,
    /// The repository's.
    pub(super) local: String,
    /// The files that they name.
    pub files: Vec<PathBuf>,
    /// Whether the repository's own have a secret.
    pub has_local_secret: bool,
}

impl Settings {
    pub(super) fn of(checkout: &Checkout, censor: Censor) -> Result<Self> {
        let git = checkout.repo().program();
        let home = git.var("HOME").map(Path::new);
        let xdg = git.var("XDG_CONFIG_HOME").map(PathBuf::from);
        let xdg = xdg.or(home.map(|home| home.join(".config"))).map(|xdg| xdg.join("git"));
        // The step's home is another, so what git would find in the user's is named in full.
        let usual = [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];
        let usual = usual.into_iter().filter_map(|(name, file)| {
            let file = xdg.as_ref().map(|xdg| xdg.join(file)).filter(|file| file.exists())?;
            Some(("global".into(), format!("{name}\n{}", file.display()).into()))
        });
        let listed = checkout.git("config --list --show-scope -z").run()?;
        let listed: Vec<_> = fields(&listed).map(|field| field.to_str_lossy()).collect();
        let listed = listed.as_chunks().0.iter().cloned().map(|[scope, entry]| (scope, entry));

        let mut settings = Self::default();
        for (scope, entry) in usual.chain(listed).filter(|(scope, _)| scope != "command") {
            let (name, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            let is_local = scope == "local" || scope == "worktree";
            let harmless = censor(name, value);
            let is_whole = harmless.as_ref().is_some_and(|it| it.0 == name && it.1 == value);
            settings.has_local_secret |= is_local && !is_whole;
            let Some((name, mut value)) = harmless else { continue };
            if FILES.contains(&&*name) {
                if let Some((inside, home)) = value.strip_prefix("~/").zip(home) {
                    value = home.join(inside).to_string_lossy().into_owned();
                }
                settings.files.extend(Some(PathBuf::from(&value)).filter(|it| it.is_absolute()));
            }
            if scope != "system" && !name.starts_with("include") {
                let text = if is_local { &mut settings.local } else { &mut settings.global };
                text.extend(entry_text(&name, &value));
            }
        }
        Ok(settings)
    }
}

fn entry_text(name: &str, value: &str) -> Option<String> {
    let (section, key) = name.rsplit_once('.')?;
    let section = match section.split_once('.') {
        Some((section, inner)) => format!("{section} {}", quoted(inner)),
        None => section.to_owned(),
    };
    Some(format!("[{section}]\n{key} = {}\n", quoted(value)))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
