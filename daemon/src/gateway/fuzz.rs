//! Properties of the gateway's parsers, on mutated input. `tests/fuzz` runs them for longer.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderValue, Uri};
use rebase_mcp_tests::fuzz::Fuzz;
use regex::Regex;
use serde_json::json;
use url::Url;

use super::{
    address::Address,
    redirect,
    scopes::{Declared, Vocabulary},
};
use crate::backend::Method;

#[test]
fn nothing_that_a_client_writes_changes_the_address_that_its_proxy_saw() {
    let fuzz = Fuzz {
        examples: &[
            "192.0.2.9",
            "198.51.100.7, 192.0.2.9:80",
            "[2001:db8::1]:80",
            "",
        ],
        words: "198.51.100.7|::ffff:|, |unknown",
        rounds: 2000,
    };
    let proxies = ["198.51.100.0/24".parse().unwrap()];
    let [client, proxy]: [IpAddr; 2] = ["192.0.2.1", "198.51.100.1"].map(|it| it.parse().unwrap());
    fuzz.text(|text, random| {
        let resolve = |peer, lines: &[&str]| {
            let values = lines
                .iter()
                .map(|it| HeaderValue::from_bytes(it.as_bytes()).unwrap());
            let headers = values.map(|it| ("x-forwarded-for".parse().unwrap(), it));
            Address::resolve(peer, &HeaderMap::from_iter(headers), &proxies).0
        };
        let text = text.replace(char::is_control, "");
        let hops = ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1:9, 198.51.100.2"];
        let seen = random.choice(hops).unwrap();
        assert_eq!(resolve(client, &[&text]), client);
        assert_eq!(resolve(proxy, &[&text, seen]), client);
        assert_eq!(resolve(proxy, &[&format!("{text}, {seen}")]), client);
    });
}

/// The `Location` that would be sent is read back with another parser than the one that judged it.
#[test]
fn a_code_goes_only_where_the_client_registered_and_the_person_is_shown() {
    let examples = [
        "https://app.invalid/callback?a=1",
        "http://localhost:3000/callback",
        "http://127.0.0.1/callback",
        "http://[::1]:9/callback",
    ];
    let fuzz = Fuzz {
        examples: &examples,
        words: "other.invalid|localhost|@|#|?|:80|//|..|%2e|。|0x7f|javascript:",
        rounds: 5000,
    };
    let location = |text: &str| Url::parse(text).unwrap().as_str().parse::<Uri>().ok();
    let place = |uri: &Uri| {
        (
            uri.scheme().cloned(),
            uri.host().map(String::from),
            uri.path_and_query().cloned(),
        )
    };
    fuzz.text(|text, _| {
        for registered in examples.iter().filter(|it| redirect::matches(it, text)) {
            let (given, known) = (location(text).unwrap(), location(registered).unwrap());
            assert_eq!(place(&given), place(&known));
            assert!(given.port() == known.port() || known.scheme_str() == Some("http"));
        }
        if redirect::is_registrable(text)
            && let Some(uri) = location(text)
            && let Some(scheme @ ("http" | "https")) = uri.scheme_str()
        {
            let is_local = ["localhost", "127.0.0.1", "[::1]"].contains(&uri.host().unwrap());
            assert!(scheme == "https" || is_local);
            let shown = (uri.authority().unwrap().to_string(), scheme == "http");
            assert_eq!(redirect::receiver(text), shown);
        }
    });
}

#[test]
fn scopes_allow_only_what_was_named_and_narrowing_allows_only_what_both_do() {
    let fuzz = Fuzz {
        examples: &[
            "data:read data:write:a",
            "mcp:write data:read:b",
            "full",
            "data:delete:a data:read:a.b",
        ],
        words: "data:|read|write|:a|:b|full|mcp:read|*",
        rounds: 2000,
    };
    let [open, read_only] = [false, true].map(|it| Vocabulary::new(Vec::new(), !it, it).unwrap());
    fuzz.text(|text, random| {
        let words: Vec<_> = text.split_whitespace().collect();
        let (ours, theirs) = (
            open.parse(text),
            open.parse(random.choice(fuzz.examples).unwrap()),
        );
        assert!(open.parse(&ours.to_string()) == ours);
        let (both, limited) = (ours.within(&theirs), read_only.parse(text));
        for (verb, alias) in [
            ("read", "mcp:read"),
            ("write", "mcp:write"),
            ("delete", "mcp:write"),
        ] {
            for collection in ["a", "b", "a.b"] {
                let (bare, scope) = (format!("data:{verb}"), format!("data:{verb}:{collection}"));
                let is_named = ["full", alias, &bare, &scope]
                    .iter()
                    .any(|it| words.contains(it));
                // Only so many scopes are read.
                assert!(ours.covers(&scope) == is_named || (is_named && words.len() > 50));
                assert_eq!(
                    both.covers(&scope),
                    ours.covers(&scope) && theirs.covers(&scope)
                );
                assert!(verb == "read" || !limited.covers(&scope));
            }
        }
    });
}

#[test]
fn a_declared_scope_reaches_exactly_the_paths_of_its_patterns() {
    let fuzz = Fuzz {
        examples: &[
            "/api/posts/7/publish",
            "/api/files",
            "/api/files/a/b",
            "/api/posts/7",
        ],
        words: "*|**|{id}|//|posts|files|%2f",
        rounds: 2000,
    };
    let paths = ["/api/posts/{id}/publish", "/api/files/**"];
    let declared =
        json!({"name": "blog", "description": "Blog", "methods": ["post"], "paths": paths});
    let declared: Declared = serde_json::from_value(declared).unwrap();
    let pattern = Regex::new("(?s)^/api/(posts/[^/]*/publish|files(/.*)?)$").unwrap();
    fuzz.text(|path, _| {
        assert_eq!(
            declared.reaches(&Method::POST, path, str::eq),
            pattern.is_match(path)
        );
        assert!(!declared.reaches(&Method::GET, path, str::eq));
    });
}
