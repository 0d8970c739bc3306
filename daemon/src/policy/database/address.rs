//! Whether a PostgreSQL connection string leads to this machine, and how to show one safely.

use percent_encoding::percent_decode_str;
use url::Url;

use super::sources::Source;
use crate::backend::is_loopback_host;

const UNPARSEABLE: &str = "(unparseable URL)";

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// Without user, password or any parameter that does not name a host.
    pub url: String,
    /// Where it was found.
    pub source: String,
}

impl Remote {
    pub fn is_understood(&self) -> bool {
        self.url != UNPARSEABLE
    }
}

/// `None` when `text`, found in `source`, is local. Any of `all` may supply a host that it lacks.
pub fn remote(text: &str, source: &Source, all: &[Source]) -> Option<Remote> {
    let url = match parse(text) {
        Some(url) => shown_if_remote(&url, all)?,
        None => UNPARSEABLE.into(),
    };
    let source = source.label.clone();
    Some(Remote { url, source })
}

/// Like [`remote`], but where clients would differ on `text`, it goes by the backend's reading.
pub fn surely_remote(text: &str, source: &Source, all: &[Source]) -> Option<Remote> {
    let leaves_in_node = || Url::parse(text).is_ok_and(|url| shown_if_remote(&url, all).is_some());
    remote(text, source, all).filter(|remote| remote.is_understood() || leaves_in_node())
}

fn shown_if_remote(url: &Url, all: &[Source]) -> Option<String> {
    let host = url.host_str().unwrap_or_default();
    let port = url.port().map(|port| format!(":{port}"));
    let port = port.unwrap_or_default();
    let mut shown = format!("{}://{host}{port}{}", url.scheme(), url.path());
    let mut is_local =
        host.is_empty() || is_local_host(&percent_decode_str(host).decode_utf8_lossy());
    let mut names_host = !host.is_empty();
    let mut separator = '?';
    let mut consider = |name: &str, value: &str| {
        // A service file can name any host.
        if name.ends_with("service") || !value.split(',').all(is_local_host) {
            let value: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            shown += &format!("{}{name}={value}", std::mem::replace(&mut separator, '&'));
            is_local = false;
        }
    };
    for (name, value) in url.query_pairs().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_ascii_lowercase();
        if matches!(&*name, "host" | "hostaddr" | "service") {
            names_host |= name == "host";
            consider(&name, &value);
        }
    }
    let fallbacks = [
        ("PGHOSTADDR", "hostaddr", true),
        ("PGHOST", "host", !names_host),
        ("PGSERVICE", "service", !names_host),
    ];
    for (variable, name, _) in fallbacks.into_iter().filter(|fallback| fallback.2) {
        let values = all.iter().filter_map(|source| source.get(variable));
        values.for_each(|value| consider(name, value));
    }
    (!is_local).then_some(shown)
}

fn is_local_host(host: &str) -> bool {
    let is_socket_directory = host.starts_with('/') && !host.contains(',');
    is_socket_directory || is_loopback_host(host)
}

/// Only a URL that every PostgreSQL client splits in the same way.
fn parse(text: &str) -> Option<Url> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // An `@` this late may end a password with a raw `/`, `?` or `#` in it.
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    // libpq looks for the user's `@` up to the first `/`, even inside the query.
    let is_user_parameter = |part: &str| {
        !path.is_empty() && (part.starts_with("user=") || part.starts_with("password="))
    };
    let mut parameters = query.split('&');
    let has_late_at =
        path.contains('@') || parameters.any(|part| part.contains('@') && !is_user_parameter(part));
    // libpq ends the user at the first `@`, and takes what follows for a list of hosts.
    let has_host_list = authority
        .split_once('@')
        .is_some_and(|(_, hosts)| hosts.contains(','));
    // A URL parser drops tabs and line ends, and libpq keeps them.
    let has_control = text.contains(char::is_control);
    if has_late_at || has_host_list || has_control || rest.contains('#') {
        return None;
    }
    let address = authority.rsplit('@').next()?;
    let url = Url::parse(&format!("{scheme}://{address}{rest}")).ok()?;
    // In `jdbc:postgresql://…` the parser sees no host, which would pass for the local socket.
    (!scheme.contains(':')).then_some(url)
}
