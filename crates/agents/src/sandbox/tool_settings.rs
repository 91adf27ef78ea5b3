//! The user's settings for package managers, as a step gets them, and what they lead to.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::HostPattern;
use super::places::{self, Place};
use super::secrets;
use crate::Environment;
use crate::text::pattern;

/// Where the usual ecosystems get their packages.
const REGISTRIES: &[&str] = &[
    "api.nuget.org",
    "conda.anaconda.org",
    "files.pythonhosted.org",
    "index.crates.io",
    "index.rubygems.org",
    "plugins-artifacts.gradle.org",
    "plugins.gradle.org",
    "proxy.golang.org",
    "pypi.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.hex.pm",
    "repo.maven.apache.org",
    "repo.packagist.org",
    "repo.yarnpkg.com",
    "repo1.maven.org",
    "rubygems.org",
    "static.crates.io",
    "sum.golang.org",
];

const FILES: &[&str] = &[
    "CARGO_HOME/config",
    "CARGO_HOME/config.toml",
    "GRADLE_USER_HOME/gradle.properties",
    "HOME/.bunfig.toml",
    "HOME/.condarc",
    "HOME/.gemrc",
    "HOME/.m2/settings.xml",
    "HOME/.m2/toolchains.xml",
    "HOME/.pip/pip.conf",
    "HOME/.tool-versions",
    "HOME/.yarnrc",
    "HOME/.yarnrc.yml",
    "NPM_CONFIG_USERCONFIG",
    "PIP_CONFIG_FILE",
    "XDG_CONFIG_HOME/go/env",
    "XDG_CONFIG_HOME/mise/config.toml",
    "XDG_CONFIG_HOME/pnpm/config.yaml",
    "XDG_CONFIG_HOME/pnpm/rc",
    "XDG_CONFIG_HOME/pypoetry/config.toml",
    "XDG_CONFIG_HOME/uv/uv.toml",
];
const SYSTEM_FILES: [&str; 4] =
    ["/etc/npmrc", "/etc/pip.conf", "/etc/uv/uv.toml", "/usr/etc/npmrc"];

/// What tools look for in the folders above a checkout. Under Landlock they would find it, and fail.
const ABOVE: &[&str] = &[
    ".cargo/config",
    ".cargo/config.toml",
    ".editorconfig",
    ".gitignore",
    ".node-version",
    ".nvmrc",
    ".python-version",
    ".tool-versions",
    "Cargo.toml",
    "go.mod",
    "go.work",
    "package.json",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "setup.cfg",
    "uv.toml",
];

/// Variables that name a certificate authority.
pub(super) const AUTHORITIES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];

/// The names of the settings that lead to the user's caches, in lower case and letters alone.
const CACHE_KEYS: &[&str] = &[
    "cache",
    "cachedir",
    "cachefolder",
    "globalfolder",
    "gocache",
    "gomodcache",
    "gopath",
    "storedir",
];
const PROXY_KEYS: [&str; 3] = ["httpproxy", "httpsproxy", "proxy"];
const AUTHORITY_KEYS: [&str; 5] = ["cafile", "cainfo", "cert", "httpscafilepath", "sslverify"];

static XML_SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    let elements =
        ["servers", "proxies", "localRepository", r"[\w.-]*(?i:passw|token|secret)[\w.-]*"];
    let elements = elements.map(|name| format!("<{name}>(?u:.*?)</{name}>"));
    pattern(&format!("(?s-u)<!--(?u:.*?)-->|{}", elements.join("|")))
});

#[derive(Default)]
pub(super) struct ToolSettings {
    /// Each file, and its text with no secret, proxy or cache of the user's.
    pub(super) files: Vec<(Place, String)>,
    /// The registries and mirrors.
    pub(super) hosts: Vec<HostPattern>,
    pub(super) authorities: Vec<PathBuf>,
    /// One that only a file names.
    pub(super) proxy: Option<String>,
}

impl ToolSettings {
    pub(super) fn read(env: &Environment) -> Self {
        let hosts = REGISTRIES.iter().map(|name| HostPattern::new(name, Some(443))).collect();
        let mut found =
            Self { hosts, authorities: places::paths(AUTHORITIES, env), ..Self::default() };
        let of_system = SYSTEM_FILES.map(|path| Place { path: path.into(), in_home: None });
        for place in places::find(FILES, env).into_iter().chain(of_system) {
            let Some(text) = places::text(&place.path) else { continue };
            let text = found.take_settings(&without_secrets(&text), &text);
            found.files.push((place, text));
        }
        for (name, value) in env.vars() {
            let name = name.to_string_lossy().to_uppercase();
            let tools = ["CARGO_", "COREPACK_", "NPM_", "PIP_", "PNPM_", "UV_", "YARN_"];
            let is_mirror = tools.iter().any(|tool| name.starts_with(tool))
                && ["INDEX", "REGISTRY", "MIRROR", "LINKS"].iter().any(|word| name.contains(word));
            if is_mirror || name == "GOPROXY" {
                found.take_hosts(&secrets::without_logins(&value.to_string_lossy()));
            }
        }
        found
    }

    /// Gives `harmless` without the lines that lead where a step cannot go.
    fn take_settings(&mut self, harmless: &str, whole: &str) -> String {
        if harmless.trim_start().starts_with('<') {
            let urls = harmless.split("<url>").skip(1).filter_map(|rest| rest.split('<').next());
            urls.for_each(|url| self.take_hosts(url));
            return harmless.to_owned();
        }
        let proxies = whole.lines().map(setting).filter(|(key, _)| PROXY_KEYS.contains(&&**key));
        self.proxy = self.proxy.take().or(proxies.map(|(_, url)| url.to_owned()).next());
        let mut kept = String::new();
        for line in harmless.lines() {
            let (key, value) = setting(line);
            if AUTHORITY_KEYS.contains(&&*key) && value.starts_with('/') {
                self.authorities.push(value.into());
            }
            if !PROXY_KEYS.contains(&&*key) && !CACHE_KEYS.contains(&&*key) {
                self.take_hosts(line);
                kept.extend([line, "\n"]);
            }
        }
        kept
    }

    fn take_hosts(&mut self, text: &str) {
        let words = text.split(|sign: char| sign.is_whitespace() || "\"',|=+".contains(sign));
        let urls = words.filter(|word| word.starts_with("http://") || word.starts_with("https://"));
        self.hosts.extend(urls.filter_map(HostPattern::of_url));
    }
}

/// The key of a line in lower case and letters alone, and its value. A comment has neither.
fn setting(line: &str) -> (String, &str) {
    let line = Some(line.trim()).filter(|line| !is_comment(line)).unwrap_or_default();
    let (key, value) = line.split_once(['=', ':', ' ']).unwrap_or_default();
    let key = key.chars().filter(char::is_ascii_alphabetic).collect::<String>();
    (key.to_lowercase(), value.trim_matches([' ', '=', '"', '\'']))
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn without_secrets(text: &str) -> String {
    let text = secrets::without_logins(text);
    if text.trim_start().starts_with('<') {
        return XML_SECRETS.replace_all(&text, "").into_owned();
    }
    let lines = text.lines().filter(|line| !is_comment(line) && !secrets::sets_a_secret(line));
    lines.flat_map(|line| [line, "\n"]).collect()
}

pub(super) fn has_secret(file: &Path) -> bool {
    places::text(file).is_some_and(|text| {
        let mut outside_comments = text.split("<!--").map(|it| it.rsplit("-->").next());
        secrets::without_logins(&text) != text
            || outside_comments.any(|part| part.is_some_and(|it| it.contains("<password>")))
            || (!text.starts_with('<') && text.lines().any(secrets::sets_a_secret))
    })
}

/// The settings above `dir` that a step may read. A manifest names packages, and holds no secret.
pub(super) fn above(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let files = dir.ancestors().skip(1).flat_map(|it| ABOVE.iter().map(|name| it.join(name)));
    let is_harmless = |file: &PathBuf| match file.parent().is_some_and(|it| it.ends_with(".cargo"))
    {
        true => !has_secret(file),
        false => places::text(file).is_some_and(|text| secrets::without_logins(&text) == text),
    };
    files.filter(|file| file.is_file()).filter(is_harmless)
}
