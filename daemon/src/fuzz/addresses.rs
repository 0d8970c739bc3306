//! Where a request goes, and whether the gate takes that for this machine.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use rebase_mcp_tests::fuzz::Fuzz;
use tokio_postgres::config::{Config, Host};
use url::Url;

use crate::backend::{BaseUrl, Request, segment};
use crate::policy::database::{Verdict, judge};

const URL_WORDS: &str = "..|%2e|%2f|%5c|%00|?|#|&|=|+|;|@|//|。";

/// Judged apart from the code under test, from what a client library would connect to.
fn is_this_machine(host: &str) -> bool {
    let host = host.trim().trim_matches(['[', ']']).to_lowercase();
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host.rsplit('.').next() == Some("localhost"),
    }
}

#[test]
fn a_value_arrives_as_one_segment_and_one_parameter_or_is_refused() {
    let fuzz = Fuzz {
        examples: &["42", "a b/c", "", ".", "50%&x=1"],
        words: URL_WORDS,
        rounds: 2000,
    };
    let base = BaseUrl::parse("http://app.invalid/base").unwrap();
    fuzz.text(|text, _| {
        let request = |id| Request::get(format!("/rows/{id}/end")).query(text, text);
        let Ok(url) = segment("id", text).and_then(|id| request(id).url(&base)) else {
            let climbs = text.split(['/', '\\']).any(|it| matches!(it, "." | ".."));
            return assert!(text.is_empty() || climbs || text.len() > 1000);
        };
        let decode = |part| percent_decode_str(part).decode_utf8().unwrap();
        let segments: Vec<_> = url.path_segments().unwrap().map(decode).collect();
        assert_eq!(segments, ["base", "rows", text, "end"]);
        assert_eq!(
            Vec::from_iter(url.query_pairs()),
            [(text.into(), text.into())]
        );
        assert_eq!(
            (url.host_str(), url.fragment()),
            (Some("app.invalid"), None)
        );
    });
}

#[test]
fn a_free_path_stays_below_its_route() {
    let fuzz = Fuzz {
        examples: &["a/b?c=d", "../x", "a/%2e%2e/b", ".\t./"],
        words: URL_WORDS,
        rounds: 2000,
    };
    let base = BaseUrl::parse("http://app.invalid").unwrap();
    fuzz.text(|text, _| {
        if let Ok(url) = Request::get(format!("/functions/f/{text}")).url(&base) {
            assert!(url.as_str().starts_with("http://app.invalid/functions/f/"));
            let decoded = percent_decode_str(url.path()).decode_utf8_lossy();
            assert!(
                !decoded.split(['/', '\\']).any(|part| part == ".."),
                "{url}"
            );
        }
    });
}

#[test]
fn a_backend_is_local_only_if_its_requests_go_to_this_machine() {
    let fuzz = Fuzz {
        examples: &[
            "http://localhost:3001",
            "https://127.0.0.1/base/",
            "http://[::1]:80",
            "http://app.localhost",
            "http://shop.invalid",
        ],
        words: "localhost|shop.invalid|127.0.0.1|0x7f|::ffff:|%2e|?|#|@|//|。|ⓛ|xn--",
        rounds: 3000,
    };
    fuzz.text(|text, _| {
        let Ok(base) = BaseUrl::parse(text) else {
            return;
        };
        assert_eq!(
            BaseUrl::parse(base.as_str()).unwrap().origin(),
            base.origin()
        );
        if let Ok(url) = Request::get("/api").url(&base) {
            assert_eq!(url.origin(), Url::parse(text.trim()).unwrap().origin());
            assert!(!base.is_loopback() || is_this_machine(url.host_str().unwrap()));
        }
    });
}

/// tokio-postgres reads a URL as libpq does, except that it looks for the user past the first `/`.
#[test]
fn a_database_is_local_only_if_a_client_would_stay_on_this_machine() {
    let fuzz = Fuzz {
        examples: &[
            "postgres://ann:hunter2@localhost:5432/app",
            "postgresql://ann:hunter2@db.invalid/app?sslmode=require",
            "postgres://127.0.0.1/app?host=/var/run/postgresql",
            "postgres://ann@db.invalid,@localhost/app",
            "postgres://local\thost/app",
            "postgres://localhost?user=ann@db.invalid",
            "postgres://[::1]/app?user=ann&password=hunter2",
        ],
        words: "localhost|db.invalid|,db.invalid|?host=|&host=|&hostaddr=192.0.2.1|%2f|%2c|?|#|@|&",
        rounds: 2000,
    };
    let workspace = tempfile::tempdir().unwrap();
    fuzz.text(|text, _| {
        let environment = [("DATABASE_URL".into(), text.into())].into_iter().collect();
        let verdict = judge(workspace.path(), &environment);
        let mut parts: Vec<_> = text.splitn(4, '/').map(String::from).collect();
        if let Some(rest) = parts.get_mut(3) {
            *rest = rest.replace('@', "%40");
        }
        if let (Verdict::Local, Ok(client)) = (verdict, parts.join("/").parse::<Config>()) {
            for host in client.get_hosts() {
                // No resolver knows a name with an `@` in it, and an empty one is the local socket.
                let leaves = |name: &str| {
                    !name.trim().is_empty() && !name.contains('@') && !is_this_machine(name)
                };
                assert!(!matches!(host, Host::Tcp(name) if leaves(name)), "{host:?}");
            }
            let addresses = client.get_hostaddrs();
            assert!(addresses.iter().all(|it| is_this_machine(&it.to_string())));
        }
    });
}
