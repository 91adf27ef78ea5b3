//! The hosts that a strict step may reach.

use std::net::IpAddr;

use http::uri::Authority;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host such as `crates.io`, `*.crates.io` or `localhost:5432`. Without a port, any is allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct HostPattern {
    name: String,
    port: Option<u16>,
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let authority = text.trim().parse::<Authority>().ok().filter(|found| {
            let name = found.host().strip_prefix("*.").unwrap_or(found.host());
            let port = found.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
            !name.is_empty() && !name.contains('*') && *found == format!("{}{port}", found.host())
        });
        let forms = "example.com, *.example.com or localhost:5432";
        let authority = authority.ok_or(format!("`{text}` is not a host such as {forms}"))?;
        Ok(Self::new(authority.host(), authority.port_u16()))
    }
}

impl From<HostPattern> for String {
    fn from(HostPattern { name, port }: HostPattern) -> Self {
        port.map_or(name.clone(), |port| format!("{name}:{port}"))
    }
}

impl HostPattern {
    pub(super) fn new(name: &str, port: Option<u16>) -> Self {
        Self { name: name.trim_end_matches('.').to_ascii_lowercase(), port }
    }

    /// Whether it names the host of an address of git's, such as `git@example.com:a/b`.
    pub fn allows_remote(&self, address: &str) -> bool {
        let host = match address.split_once("://") {
            Some(("http" | "https" | "ssh" | "git", _)) => Self::of_url(address),
            Some(_) => None,
            None => address
                .split_once(':')
                .filter(|(_, path)| !path.starts_with(':'))
                .and_then(|(host, _)| Self::of_url(&format!("ssh://{host}:22"))),
        };
        host.is_some_and(|host| self.allows(&host))
    }

    pub(super) fn of_url(url: &str) -> Option<Self> {
        let uri = url.parse::<http::Uri>().ok()?;
        let usual = if uri.scheme_str()? == "http" { 80 } else { 443 };
        Some(Self::new(uri.host()?, Some(uri.port_u16().unwrap_or(usual))))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn port(&self) -> Option<u16> {
        self.port
    }

    pub(super) fn is_loopback(&self) -> bool {
        let address = self.name.trim_matches(['[', ']']).parse::<IpAddr>();
        self.name == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    pub(super) fn allows(&self, asked: &Self) -> bool {
        let is_this_machine =
            |host: &Self| ["localhost", "127.0.0.1", "[::1]"].contains(&host.name());
        let is_named = match self.name.strip_prefix('*') {
            Some(ending) => asked.name.ends_with(ending),
            None => self.name == asked.name || (is_this_machine(self) && is_this_machine(asked)),
        };
        is_named && (self.port.is_none() || self.port == asked.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, name: &str, port: u16) -> bool {
        HostPattern::try_from(pattern.to_owned())
            .unwrap()
            .allows(&HostPattern::new(name, Some(port)))
    }

    #[test]
    fn a_pattern_allows_its_own_hosts_alone() {
        assert!(allows(" Example.com ", "example.COM.", 443));
        assert!(allows("*.example.com", "a.b.example.com", 80));
        assert!(allows("localhost:5432", "127.0.0.1", 5432));
        assert!(!allows("example.com", "a.example.com", 443));
        assert!(!allows("*.example.com", "badexample.com", 443));
        assert!(!allows("example.com:443", "example.com", 22));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in ["", "*", "https://example.com", "a.com/b", "me@a.com", "a.com:x", "a*.com"] {
            assert!(HostPattern::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
