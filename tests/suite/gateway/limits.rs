//! Rate limits, and which address a request is counted under.

use std::thread;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rebase_mcp_tests::gateway::{App, Gateway, Plan};
use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::{MockServer, json};

use super::{ADA, BEN, Site};

fn register_from(gateway: &Gateway, forwarded_for: &str) -> u16 {
    let body = json!({"redirect_uris": [App::REDIRECT]}).to_string();
    gateway
        .send(
            "POST",
            "/api/oauth/register",
            &[("x-forwarded-for", forwarded_for)],
            &body,
        )
        .status
}

#[test]
fn each_person_and_key_behind_one_address_has_an_allowance() {
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| plan.with(&["--rate-limit", "calls=3"]));
    let (ada, ada_again, ben) = (
        gateway.connect(ADA, ""),
        gateway.connect(ADA, ""),
        gateway.connect(BEN, ""),
    );
    assert_eq!([ada.status(), ada.status(), ada_again.status()], [200; 3]);
    let refusal = ada_again.request("ping", json!({}));
    assert_eq!(refusal.status, 429);
    assert!(
        refusal
            .header("retry-after")
            .unwrap()
            .parse::<u32>()
            .unwrap()
            <= 901
    );
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(
        ben.post(json!([ping, ping, ping, ping])).status,
        429,
        "a batch counts each message"
    );
    assert_eq!(ben.status(), 200);

    let key = gateway.bearing(&rebase.api_key(&["data:read"], &[]));
    assert_eq!(key.status(), 200);
    rebase.once(
        "GET /api/auth/scopes",
        Response::empty(429).with_header("retry-after", "7"),
    );
    assert_eq!(key.status(), 429, "the key's own limit");
}

#[test]
fn guessing_keys_is_limited_without_locking_out_connected_people() {
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| plan.with(&["--rate-limit", "rejected=2"]));
    let guesser = gateway.bearing("rk_live_guess");
    assert_eq!([(); 4].map(|()| guesser.status()), [401, 401, 429, 429]);
    assert_eq!(rebase.requests().len(), 2);
    assert_eq!(gateway.connect(ADA, "").status(), 200);
}

#[test]
fn sign_ins_and_token_requests_are_limited_by_address() {
    let Site { gateway, .. } =
        &Site::with(|plan| plan.with(&["--rate-limit", "sign-in=2,token=1"]));
    let connection = gateway.connect(ADA, "");
    assert_eq!(gateway.authorize(&connection.app, &[]).status, 429);
    assert_eq!(
        gateway
            .refresh(&connection.app, &connection.refresh_token, &[])
            .status,
        429
    );
}

#[test]
fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let Site { gateway, .. } = &Site::with(|plan| plan);
    let statuses: Vec<_> = (0..11)
        .map(|it| register_from(gateway, &format!("192.0.2.{it}")))
        .collect();
    assert_eq!(statuses[9..], [201, 429]);

    let options = [
        "--rate-limit",
        "register=1",
        "--trusted-proxy",
        "127.0.0.1,198.51.100.0/24",
    ];
    let Site { gateway, .. } = &Site::with(|plan| plan.with(&options));
    for (forwarded_for, status) in [
        ("192.0.2.1", 201),
        ("192.0.2.2", 201),
        ("192.0.2.99, 192.0.2.1", 429),
        ("192.0.2.1:4000, 198.51.100.7", 429),
        ("2001:db8::1", 201),
        ("2001:db8::2", 429),
    ] {
        assert_eq!(
            register_from(gateway, forwarded_for),
            status,
            "{forwarded_for}"
        );
    }
}

#[test]
fn the_backend_is_told_exactly_one_address() {
    for (options, expected) in [
        (&[][..], "127.0.0.1"),
        (&["--trusted-proxy", "127.0.0.1"], "192.0.2.1"),
    ] {
        let Site {
            gateway, rebase, ..
        } = &Site::with(|plan| plan.with(options));
        let bearer = format!("Bearer {}", gateway.connect(ADA, "").access_token);
        let headers = [
            ("authorization", &*bearer),
            ("x-forwarded-for", "192.0.2.9, 192.0.2.1"),
            ("x-real-ip", "192.0.2.9"),
        ];
        gateway.send("GET", "/mcp", &headers, "");
        let seen = rebase.last_request();
        assert_eq!(
            (seen.header("x-forwarded-for"), seen.header("x-real-ip")),
            (Some(expected), None)
        );
    }
}

#[test]
fn a_guess_counts_before_its_verdict_and_a_good_key_does_not_count() {
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| plan.with(&["--rate-limit", "rejected=1"]));
    let key = gateway.bearing(&rebase.api_key(&["data:read"], &[]));
    assert_eq!([key.status(), key.status()], [200, 200]);
    rebase.take_requests();

    let (guesser, latch) = (gateway.bearing("rk_live_guess"), Latch::default());
    // As a backend without API keys answers.
    rebase.once("GET /api/auth/scopes", Response::empty(404).after(&latch));
    thread::scope(|scope| {
        let first = scope.spawn(|| guesser.status());
        rebase.wait_for_request("GET /api/auth/scopes");
        let second = guesser.status();
        latch.open();
        assert_eq!([first.join().unwrap(), second], [401, 429]);
    });
}

#[test]
fn a_token_that_the_backend_could_not_judge_is_rejected_and_counted() {
    let backend = MockServer::start();
    let plan = Plan::pocketbase(&backend.url()).with(&["--rate-limit", "rejected=3"]);
    let gateway = plan.start();
    let statuses = ["..", "a/b", &"a".repeat(5000), ""].map(|id| {
        let claims = json!({"collectionId": id, "exp": 0}).to_string();
        let token = format!("a.{}.c", BASE64_URL_SAFE_NO_PAD.encode(claims));
        gateway.bearing(&token).status()
    });
    assert_eq!(statuses, [401, 401, 401, 429]);
    assert!(backend.requests().is_empty());
}
