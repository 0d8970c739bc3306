//! Which redirect URIs a client may register, and when a requested one matches.

use url::Url;

const LONGEST: usize = 512;

/// HTTPS, HTTP on this machine, or the private scheme of a native app.
pub fn is_registrable(uri: &str) -> bool {
    let Ok(url) = Url::parse(uri) else {
        return false;
    };
    let is_plain = uri.len() <= LONGEST
        && uri.bytes().all(|byte| byte.is_ascii_graphic())
        && url.fragment().is_none()
        && url.username().is_empty()
        && url.password().is_none();
    is_plain
        && match url.scheme() {
            "https" => true,
            "http" => is_local(&url),
            "javascript" | "vbscript" | "data" | "file" | "blob" | "about" | "filesystem"
            | "view-source" | "intent" | "ftp" | "ws" | "wss" | "mailto" => false,
            _ => true,
        }
}

/// Exact, except that a native app listens on whichever local port is free.
pub fn matches(registered: &str, requested: &str) -> bool {
    let without_port = |uri: &str| {
        let mut url = Url::parse(uri).ok().filter(is_local)?;
        url.set_port(None).ok()?;
        Some(url)
    };
    registered == requested
        || is_registrable(requested)
            && without_port(requested).is_some_and(|url| Some(url) == without_port(registered))
}

/// What to show a person as the receiver of the code, and whether that is on their own device.
pub fn receiver(uri: &str) -> (String, bool) {
    match Url::parse(uri) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            (url.authority().to_owned(), is_local(&url))
        }
        // Some schemes only open a browser at the address that follows, so all of it is shown.
        _ => (uri.to_owned(), false),
    }
}

fn is_local(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
