//! Exchanging a code, and rotating refresh tokens.

use base64::{Engine, prelude::BASE64_STANDARD};
use rebase_mcp_tests::gateway::{App, FORM, encode};
use rebase_mcp_tests::http::{Latch, Response, fetch};
use rebase_mcp_tests::{json, wait_until};

use super::{ADA, ALL_DATA, Site, assert_refused};

#[track_caller]
fn assert_invalid_grant(response: Response) {
    assert_refused(&response, 400, "invalid_grant");
}

#[test]
fn a_code_needs_its_client_redirect_and_verifier() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let code = gateway.code(&app, ADA, "");
    assert_invalid_grant(gateway.exchange(&gateway.register(), &code, &[]));
    assert_invalid_grant(gateway.exchange(&app, &format!("{code}x"), &[]));
    assert_invalid_grant(gateway.exchange(
        &app,
        &code,
        &[("redirect_uri", "https://app.invalid/other")],
    ));
    for verifier in ["a".repeat(43), App::CHALLENGE.into()] {
        assert_invalid_grant(gateway.exchange(&app, &code, &[("code_verifier", &verifier)]));
    }
    let elsewhere = gateway.exchange(&app, &code, &[("resource", "https://other.invalid/mcp")]);
    assert_refused(&elsewhere, 400, "invalid_target");
    let answer = gateway.exchange(&app, &code, &[]);
    assert_eq!(
        (answer.status, answer.header("cache-control")),
        (200, Some("no-store"))
    );
    assert_eq!(answer.value()["expires_in"], 3600);
}

#[test]
fn a_malformed_verifier_is_refused_even_when_it_matches() {
    use base64::prelude::BASE64_URL_SAFE_NO_PAD;
    use rebase_mcp_tests::gateway::{Page, redirected};
    use sha2::{Digest, Sha256};
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    for verifier in ["a".repeat(42), "a".repeat(129), "!".repeat(43)] {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
        let page = Page::of(&gateway.authorize(&app, &[("code_challenge", &challenge)]));
        let code = &redirected(&page.allow(gateway, ADA, &[]))["code"];
        assert_invalid_grant(gateway.exchange(&app, code, &[("code_verifier", &verifier)]));
    }
}

#[test]
fn a_code_used_twice_ends_what_it_gave() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let code = gateway.code(&app, ADA, "");
    let connection = gateway.finish(&app, &code);
    assert_invalid_grant(gateway.exchange(&app, &code, &[]));
    assert_eq!(connection.status(), 401);
}

#[test]
fn a_confidential_client_proves_itself_in_the_form_or_the_header() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register_as(json!({"redirect_uris": [App::REDIRECT]}));
    let token = gateway.connect_app(&app, ADA, "").refresh_token;
    for secret in [None, Some("wrong".into())] {
        let impostor = App {
            secret,
            ..app.clone()
        };
        assert_refused(
            &gateway.refresh(&impostor, &token, &[]),
            401,
            "invalid_client",
        );
    }
    let pair = BASE64_STANDARD.encode(format!("{}:{}", app.id, app.secret.unwrap()));
    let headers = [FORM, ("authorization", &format!("Basic {pair}"))];
    let body = encode(&[("grant_type", "refresh_token"), ("refresh_token", &token)]);
    assert_eq!(
        gateway
            .send("POST", "/api/oauth/token", &headers, &body)
            .status,
        200
    );
    let other = gateway.post_form("/api/oauth/token", &[("grant_type", "client_credentials")]);
    assert_refused(&other, 400, "unsupported_grant_type");
}

#[test]
fn a_spent_refresh_token_ends_its_family_however_old_it_is() {
    let Site { gateway, .. } = &Site::start();
    for rotations in [1, 6] {
        let first = gateway.connect(ADA, "");
        let latest = (0..rotations).fold(first.clone(), |it, _| it.refreshed(gateway));
        assert_eq!(latest.status(), 200);
        assert_invalid_grant(gateway.refresh(&first.app, &first.refresh_token, &[]));
        assert_invalid_grant(gateway.refresh(&first.app, &latest.refresh_token, &[]));
        assert_eq!(latest.status(), 401);
    }
}

#[test]
fn knowing_a_connections_id_is_not_enough_to_end_it() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    let guess = connection.access_token.replace("mcp_at_", "mcp_rt_") + ".x";
    assert_invalid_grant(gateway.refresh(&connection.app, &guess, &[]));
    assert_eq!(connection.refreshed(gateway).status(), 200);
}

#[test]
fn a_refresh_token_in_another_clients_hands_ends_its_family() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    assert_invalid_grant(gateway.refresh(&gateway.register(), &connection.refresh_token, &[]));
    assert_eq!(connection.status(), 401);
}

#[test]
fn a_refresh_can_narrow_the_scope_but_never_widen_it() {
    let Site { gateway, .. } = &Site::start();
    let reader = gateway.connect(ADA, "data:read:notes");
    let refresh = |scope| gateway.refresh(&reader.app, &reader.refresh_token, &[("scope", scope)]);
    assert_refused(&refresh("data:write"), 400, "invalid_scope");
    assert_refused(&refresh("unknown"), 400, "invalid_scope");
    assert_eq!(refresh(ALL_DATA).value()["scope"], "data:read:notes");

    let writer = gateway.connect(ADA, ALL_DATA);
    let answer = gateway.refresh(
        &writer.app,
        &writer.refresh_token,
        &[("scope", "data:delete")],
    );
    let narrowed = writer.renewed(&writer.app, &answer);
    assert_eq!(narrowed.tool_names(), ["delete_document"]);
    narrowed.assert_needs(
        "data:read:notes",
        "query_collection",
        json!({"collection": "notes"}),
    );
}

#[test]
fn a_connection_ends_when_its_client_stops_refreshing() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::with(|plan| plan.unlimited().with(&["--idle-expiry", "1s"]));
    let connection = gateway.connect(ADA, "");
    wait_until("the login to be signed out", || {
        rebase.live_logins(ada) == 0
    });
    assert_invalid_grant(gateway.refresh(&connection.app, &connection.refresh_token, &[]));
}

#[test]
fn a_refresh_that_loses_a_race_for_its_token_is_a_reuse() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    let (connection, latch) = (gateway.connect(ADA, ""), Latch::default());
    rebase.take_requests();
    let account = Response::json(200, json!({"user": {"uid": ada}}));
    rebase.once("GET /api/auth/me", account.after(&latch));
    let url = format!("{}/api/oauth/token", gateway.url);
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &*connection.refresh_token),
    ];
    let body = encode(&connection.app.signed(&fields));
    let loser = std::thread::spawn(move || fetch("POST", &url, &[FORM], body.as_bytes()).unwrap());
    rebase.wait_for_request("GET /api/auth/me");
    let winner = connection.refreshed(gateway);
    latch.open();
    assert_invalid_grant(loser.join().unwrap());
    assert_eq!(winner.status(), 401);
}
