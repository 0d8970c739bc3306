//! Requests past each limit of size, and costly ones below it.

use std::io::{Read, Write};
use std::thread;

use rebase_mcp_tests::gateway::{App, Gateway, Plan};
use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::{assert_contains, json};

use super::{ADA, ALL_DATA, BEN, Site, pocketbase_with_notes};

/// Sends a head and as much of a body as the gateway takes, and reads until it hangs up.
fn exchange(gateway: &Gateway, route: &str, headers: &str, body: &str) -> String {
    let (mut stream, mut answer) = (gateway.open(), Vec::new());
    let _ = write!(
        stream,
        "{route} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}\r\n\r\n{body}"
    );
    // Hanging up with part of the request unread ends in a reset, after the answer.
    let _ = stream.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

fn assert_body_limit(gateway: &Gateway, path: &str, token: &str, limit: usize) {
    let (route, length) = (format!("POST {path}"), limit + 1);
    let chunk = format!("{length:x}\r\n{}", " ".repeat(length));
    for (framing, body) in [
        (format!("Content-Length: {length}"), ""),
        ("Transfer-Encoding: chunked".into(), &chunk),
    ] {
        let headers = format!("Authorization: Bearer {token}\r\n{framing}");
        let answer = exchange(gateway, &route, &headers, body);
        assert_contains!(answer, "HTTP/1.1 413", format!("limit of {limit} bytes"));
    }
}

#[test]
fn a_body_past_its_limit_is_refused_by_its_name_without_waiting_for_its_end() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    assert_body_limit(gateway, "/mcp", &connection.access_token, 10 << 20);
    for route in [
        "register",
        "token",
        "revoke",
        "authorize/decision",
        "connections",
    ] {
        assert_body_limit(gateway, &format!("/api/oauth/{route}"), "", 64 << 10);
    }
    assert_eq!(connection.status(), 200);

    let pocketbase = pocketbase_with_notes("");
    for (options, limit) in [(&[][..], 16 << 20), (&["--max-body", "5000"], 5000)] {
        let gateway = Plan::pocketbase(&pocketbase.url())
            .capped()
            .with(options)
            .start();
        assert_body_limit(&gateway, "/mcp", pocketbase.token(), limit);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn headers_past_their_limit_are_refused_by_its_name() {
    let Site { gateway, .. } = &Site::start();
    for (length, status) in [
        (60 << 10, "200 OK"),
        (1 << 20, "431 Request Header Fields Too Large"),
    ] {
        let header = format!("Padding: {}", "x".repeat(length));
        assert_contains!(exchange(gateway, "GET /health", &header, ""), status);
    }
}

#[test]
fn a_part_of_a_request_past_its_limit_is_refused_by_its_name() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    let bearer = format!("Bearer {}", connection.access_token);
    let post = |body: String| gateway.send("POST", "/mcp", &[("authorization", &bearer)], &body);
    let register = |uris: Vec<&str>| {
        gateway.json(
            None,
            "POST",
            "/api/oauth/register",
            json!({"redirect_uris": uris}),
        )
    };
    let long = format!("{}{}", App::REDIRECT, "x".repeat(513 - App::REDIRECT.len()));
    for (refusal, limit) in [
        (
            post(format!("[{}0]", "0,".repeat(5_000_000))),
            "500,000 JSON values",
        ),
        (post("[".repeat(10 << 20)), "128 levels"),
        (register(vec![&long]), "512 characters"),
        (register(vec![App::REDIRECT; 11]), "10 redirect URIs"),
        (
            gateway.authorize(&connection.app, &[("state", &long)]),
            "512 characters",
        ),
    ] {
        assert_eq!(refusal.status, 400);
        assert_contains!(refusal.text(), limit);
    }
    assert_eq!(connection.status(), 200);
}

#[test]
fn one_persons_large_requests_take_turns_and_hold_up_no_others() {
    let site = Site::start();
    let [ada, ben] = [ADA, BEN].map(|email| site.gateway.connect(email, ALL_DATA));
    let note = |length| json!({"collection": "notes", "data": {"text": "x".repeat(length)}});
    let latch = Latch::default();
    site.rebase.once(
        "POST /api/data/notes",
        Response::json(201, json!({})).after(&latch),
    );
    thread::scope(|threads| {
        let large = || drop(ada.call("create_document", note(600_000)).ok());
        threads.spawn(large);
        site.rebase.wait_for_request("POST /api/data/notes");
        threads.spawn(large);
        ben.call("create_document", note(600_000)).ok();
        ada.call("create_document", note(1)).ok();
        let sent = site.data_requests().len();
        latch.open();
        assert_eq!(sent, 3);
    });
    assert_eq!(site.data_requests().len(), 4);
}

#[test]
fn many_requests_of_tiny_values_at_once_are_all_served() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let connection = gateway.connect(ADA, ALL_DATA);
    rebase.on("POST /api/data/notes", Response::json(201, json!({})));
    let note = json!({"collection": "notes", "data": {"text": vec![0; 300_000]}});
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| connection.call("create_document", note.clone()).ok());
        }
    });
}
