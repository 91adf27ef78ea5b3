//! Telling the operator's secrets from their settings.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{places, programs};
use crate::Environment;
use crate::text::pattern;

/// A shorter value could stand in a file by chance.
const SHORTEST_SECRET: usize = 12;
/// The first lines of a key are the same in all keys of its kind, and the last may be short.
const SHARED_KEY_LINES: usize = 3;
const SHORTEST_KEY_LINE: usize = 40;

const WORDS: [&str; 9] = [
    "token",
    "secret",
    "passw",
    "passphrase",
    "credential",
    "apikey",
    "authident",
    "cookie",
    "webhook",
];
const WHOLE_WORDS: [&str; 9] =
    ["key", "keys", "pass", "smtppass", "pat", "auth", "dsn", "jwt", "extraheader"];

/// A user's name may itself be a token, but not that of `ssh://git@host`.
static LOGIN_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"((?i-u)https?://)([^/@\s:]+)@|([a-zA-Z]://)[^/@\s:]*:([^/\s]+)@"));

/// Whether a variable or a setting of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut parts = name.split(|sign: char| !sign.is_ascii_alphanumeric());
    WORDS.iter().any(|word| name.contains(word))
        || name.ends_with("_pwd")
        || parts.any(|part| WHOLE_WORDS.contains(&part))
}

/// `text` with no user's name or password in any of its URLs.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    match text.contains("://") && text.contains('@') {
        true => LOGIN_IN_URL.replace_all(text, "$1$3"),
        false => text.into(),
    }
}

/// Whether a line of a settings file gives a secret.
pub(super) fn sets_a_secret(line: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?-u)([\w.-]+)["']?\s*(=|:\s)"#));
    NAME.captures_iter(line).any(|found| is_secret_name(&found[1]))
}

/// A secret of the operator's.
#[non_exhaustive]
pub struct Secret {
    /// Text that only it has.
    pub value: String,
    /// What it is, in words that may be shown.
    pub name: String,
}

/// The values of secret variables, the agent programs' logins, and a line of each SSH key.
pub fn of_operator(env: &Environment) -> Vec<Secret> {
    let mut found = Vec::new();
    for (name, value) in env.vars() {
        let Some((name, value)) = name.to_str().zip(value.to_str()) else { continue };
        let is_whole = is_secret_name(name) && !name.starts_with("GIT_CONFIG_KEY_");
        let mut values = Vec::from_iter(is_whole.then(|| value.trim()));
        if value.contains('@') {
            let logins = LOGIN_IN_URL.captures_iter(value);
            values.extend(logins.filter_map(|it| Some(it.get(2).or(it.get(4))?.as_str())));
        }
        let secret =
            |value: &str| Secret { value: value.into(), name: format!("the value of {name}") };
        found.extend(values.into_iter().filter(|value| could_be_secret(value)).map(secret));
    }
    for file in programs::ALL.iter().flat_map(|program| places::paths(program.logins, env)) {
        let login = places::text(&file).and_then(|text| serde_json::from_str(&text).ok());
        let name = format!("a token of {}", file.display());
        let secret = |value| Secret { value, name: name.clone() };
        found.extend(tokens_in(&login.unwrap_or_default()).into_iter().map(secret));
    }
    for file in places::paths(&["FORGEJO_TOKEN_FILE"], env) {
        let token = places::text(&file).map(|text| text.trim().to_owned());
        let name = format!("the token in {}", file.display());
        found.extend(token.filter(|it| could_be_secret(it)).map(|value| Secret { value, name }));
    }
    let keys = places::find(&["HOME/.ssh"], env);
    found.extend(keys.iter().flat_map(|it| it.entries()).filter_map(|it| line_of_key(&it.path)));
    found
}

/// Many variables with such a name hold a path, an address or a word.
fn could_be_secret(value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_.".contains(&byte));
    let is_site = value.starts_with("http") && value.matches('/').count() <= 3;
    value.len() >= SHORTEST_SECRET && !is_word && !is_site && !value.starts_with(['/', '~'])
}

fn tokens_in(login: &Value) -> Vec<String> {
    let tokens = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => {
            let is_token = is_secret_name(name) || ["access", "refresh"].contains(&name.as_str());
            Vec::from_iter((is_token && could_be_secret(text)).then(|| text.to_owned()))
        }
        None => tokens_in(value),
    };
    login.as_object().into_iter().flatten().flat_map(tokens).collect()
}

fn line_of_key(file: &Path) -> Option<Secret> {
    let text = places::text(file)?;
    let mut lines = text.lines().map(str::trim);
    lines.next().filter(|first| first.ends_with("PRIVATE KEY-----"))?;
    let line = lines.skip(SHARED_KEY_LINES).find(|line| line.len() >= SHORTEST_KEY_LINE)?;
    Some(Secret { value: line.into(), name: format!("the user's key {}", file.display()) })
}
