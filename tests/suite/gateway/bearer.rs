//! Which tokens the endpoint accepts, and how a client learns where to get one.

use rebase_mcp_tests::gateway::{Page, Plan};
use rebase_mcp_tests::{RebaseStandIn, assert_contains, assert_lacks, json};

use super::{ADA, Site};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

#[test]
fn the_challenge_leads_to_both_metadata_documents() {
    let Site { gateway, .. } = &Site::start();
    let refusal = gateway.send("POST", "/mcp", &[], PING);
    let path = "/.well-known/oauth-protected-resource/mcp";
    let expected = format!(
        r#"Bearer resource_metadata="{}{path}", scope="data:read""#,
        gateway.url
    );
    assert_eq!(
        (refusal.status, refusal.header("www-authenticate")),
        (401, Some(&*expected))
    );

    let resource = gateway.get(path).value();
    assert_eq!(resource, gateway.get(path.trim_end_matches("/mcp")).value());
    assert_eq!(resource["resource"], gateway.resource());
    assert_eq!(resource["authorization_servers"], json!([gateway.url]));
    assert_eq!(
        resource["scopes_supported"],
        json!(["data:read", "data:write", "data:delete"])
    );

    let forged_host = [("host", "elsewhere.invalid")];
    let server = gateway
        .send(
            "GET",
            "/.well-known/oauth-authorization-server",
            &forged_host,
            "",
        )
        .value();
    assert_eq!(server["issuer"], gateway.url);
    assert_eq!(
        server["token_endpoint"],
        format!("{}/api/oauth/token", gateway.url)
    );
    assert_eq!(server["code_challenge_methods_supported"], json!(["S256"]));
    assert_eq!(
        server["authorization_response_iss_parameter_supported"],
        true
    );
    assert_eq!(server["client_id_metadata_document_supported"], true);
}

#[test]
fn only_a_bearer_header_carries_a_token() {
    let Site { gateway, .. } = &Site::start();
    let token = gateway.connect(ADA, "").access_token;
    let post = |value: &str| gateway.send("POST", "/mcp", &[("authorization", value)], PING);
    for scheme in ["Bearer", "bearer", "BEARER"] {
        assert_eq!(post(&format!("{scheme} {token}")).status, 200);
    }
    let in_query = gateway.send("POST", &format!("/mcp?access_token={token}"), &[], PING);
    for refusal in [
        post(&format!("Basic {token}")),
        post(&token),
        post("Bearer "),
        post("Bearer a\"b"),
        in_query,
    ] {
        assert_eq!(refusal.status, 401);
        let challenge = refusal.header("www-authenticate").unwrap();
        assert_contains!(challenge, "resource_metadata=");
        assert_lacks!(challenge, "a\"b");
    }
}

#[test]
fn nothing_but_a_live_access_token_is_one() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    let (first, second) = (gateway.connect(ADA, ""), gateway.connect(ADA, "data:write"));
    let (_, secret) = first.access_token.split_once('.').unwrap();
    let (other_grant, _) = second.access_token.split_once('.').unwrap();
    for token in [
        format!("{other_grant}.{secret}"),
        format!("{}x", first.access_token),
        "eyJhbGciOiJub25lIn0.eyJ1aWQiOiJhZGEifQ.".into(),
        first.refresh_token.clone(),
        first.refresh_token.replace("mcp_rt_", "mcp_at_"),
        gateway.code(&first.app, ADA, ""),
        rebase.access_token(ada),
        RebaseStandIn::SERVICE_KEY.into(),
    ] {
        assert_eq!(gateway.bearing(&token).status(), 401, "{token}");
        assert_eq!(
            gateway
                .json(Some(&token), "GET", "/mcp", json!(null))
                .status,
            401
        );
    }
    let token = Some(&*first.access_token);
    assert_eq!(gateway.json(token, "GET", "/mcp", json!(null)).status, 405);
    assert_eq!(
        gateway.json(token, "DELETE", "/mcp", json!(null)).status,
        204
    );
}

#[test]
fn a_token_is_bound_to_its_resource() {
    let Site {
        gateway,
        rebase: _rebase,
        ..
    } = Site::start();
    let connection = gateway.connect(ADA, "");
    let page = Page::of(&gateway.authorize(&connection.app, &[]));
    let plan = gateway.plan.clone();
    drop(gateway);
    let moved = plan.public_url("https://moved.invalid").start();
    assert_eq!(connection.at(&moved).status(), 401);
    assert_eq!(
        moved
            .refresh(&connection.app, &connection.refresh_token, &[])
            .status,
        400
    );
    assert_eq!(page.allow(&moved, ADA, &[]).status, 400);
}

#[test]
fn the_backend_never_sees_or_honours_our_tokens() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let connection = gateway.connect(ADA, "");
    connection
        .call("query_collection", json!({"collection": "notes"}))
        .ok();
    let token = Some(&*connection.access_token);
    gateway.json(token, "GET", "/api/oauth/grants", json!(null));
    assert_lacks!(format!("{:?}", rebase.requests()), "mcp_at_");
    assert_eq!(
        rebase
            .request(token, "GET", "/api/data/notes", json!(null))
            .status,
        401
    );
}

#[test]
fn an_access_token_expires() {
    let Site { gateway, .. } =
        &Site::with(|plan| plan.unlimited().with(&["--token-lifetime", "1s"]));
    let connection = gateway.connect(ADA, "");
    rebase_mcp_tests::wait_until("the token to expire", || connection.status() == 401);
    connection.refreshed(gateway);
}

#[test]
fn an_api_key_has_its_own_scopes_until_it_is_revoked() {
    let Site {
        gateway,
        rebase,
        ada,
        ben,
    } = &Site::start();
    rebase.insert("notes", json!({"text": "mine", "ownerId": ada}));
    rebase.insert("notes", json!({"text": "theirs", "ownerId": ben}));
    let key = rebase.personal_key(ada, &["data:read:notes", "users:read"]);
    let client = gateway.bearing(&key);
    assert_eq!(client.tool_names().len(), 5);
    assert_eq!(
        client
            .call("count_documents", json!({"collection": "notes"}))
            .json(),
        json!({"count": 1})
    );
    client.assert_needs(
        "data:read:books",
        "query_collection",
        json!({"collection": "books"}),
    );
    rebase.revoke_key(&key);
    assert_eq!(client.status(), 401);
}

#[test]
fn oauth_only_refuses_api_keys() {
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| plan.with(&["--oauth-only"]));
    assert_eq!(
        gateway
            .bearing(&rebase.api_key(&["data:read"], &[]))
            .status(),
        401
    );
    assert!(rebase.requests().is_empty());
    assert_eq!(gateway.connect(ADA, "").status(), 200);
}

#[test]
fn a_service_key_that_looks_like_an_api_key_is_refused() {
    let key = "rk_live_this-is-really-the-service-key";
    let rebase = RebaseStandIn::bind(0, Some(key)).unwrap();
    let gateway = Plan::rebase(&rebase.url()).start();
    assert_eq!(gateway.bearing(key).status(), 401);
}

#[test]
fn only_configured_origins_pass() {
    let allowed = "https://tool.invalid";
    let Site { gateway, .. } =
        &Site::with(|plan| plan.with(&["--allowed-origin", "https://TOOL.invalid:443/"]));
    let bearer = format!("Bearer {}", gateway.connect(ADA, "").access_token);
    let post = |origin: &str, host: &str| {
        let headers = [
            ("authorization", &*bearer),
            ("origin", origin),
            ("host", host),
        ];
        gateway.send("POST", "/mcp", &headers, PING)
    };
    assert_eq!(post(&gateway.url, "localhost").status, 200);
    assert_eq!(
        post(allowed, "localhost").header("access-control-allow-origin"),
        Some(allowed)
    );
    for origin in [
        "http://tool.invalid",
        "https://tool.invalid:8443",
        "null",
        "http://rebound.invalid",
    ] {
        assert_eq!(post(origin, "rebound.invalid").status, 403, "{origin}");
    }
    let preflight = [
        ("origin", allowed),
        ("access-control-request-headers", "authorization"),
    ];
    let answer = gateway.send("OPTIONS", "/mcp", &preflight, "");
    assert_eq!(
        answer.header("access-control-allow-headers"),
        Some("authorization")
    );
}
