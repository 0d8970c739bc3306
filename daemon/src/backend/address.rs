//! Where a backend is, and whether that is this machine.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::Url;

/// Whether a host name or address means this machine. Judged by its spelling, with no DNS lookup.
pub fn is_loopback_host(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    let unbracketed = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let host = unbracketed.unwrap_or(&host);
    let is_name = |host: &str| {
        host.bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c))
    };
    host == "localhost"
        || (host.ends_with(".localhost") && is_name(host))
        || host
            .parse()
            .is_ok_and(|ip: Ipv4Addr| ip.is_loopback() || ip.is_unspecified())
        || host.parse().is_ok_and(|ip: Ipv6Addr| ip.is_loopback())
}

/// An http(s) URL with no credentials, query or trailing slash, so it is always safe to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BaseUrl {
    text: Arc<str>,
    origin: Arc<str>,
    is_loopback: bool,
}

impl BaseUrl {
    /// The error never repeats the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let expected = "it must look like http://localhost:3001 or https://api.example.com";
        let url = Url::parse(text.trim()).map_err(|error| format!("{expected} ({error})"))?;
        let (Some(host), Some(port), "http" | "https") =
            (url.host_str(), url.port_or_known_default(), url.scheme())
        else {
            return Err(expected.into());
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("it must not hold a user name or password; give a token instead".into());
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err("it must not have a query or a fragment".into());
        }
        let is_loopback = is_loopback_host(host);
        let host = if is_loopback {
            "localhost"
        } else {
            host.trim_end_matches('.')
        };
        Ok(Self {
            text: url.as_str().trim_end_matches('/').into(),
            origin: format!("{}://{host}:{port}", url.scheme()).into(),
            is_loopback,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Scheme, host and port, with the spellings of loopback as one host.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }

    pub fn is_tls(&self) -> bool {
        self.text.starts_with("https:")
    }
}

impl std::fmt::Display for BaseUrl {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::str::FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl From<BaseUrl> for String {
    fn from(url: BaseUrl) -> Self {
        url.as_str().into()
    }
}
