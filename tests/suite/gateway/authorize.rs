//! The checks on an authorization request.

use rebase_mcp_tests::gateway::{App, redirected};
use rebase_mcp_tests::json;

use super::{ADA, Site, assert_error_page};

#[test]
fn an_untrusted_request_is_never_redirected() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let long_state = "s".repeat(513);
    for change in [
        ("client_id", ""),
        ("client_id", "mcp_unknown"),
        ("redirect_uri", ""),
        ("state", &long_state),
    ] {
        assert_error_page(&gateway.authorize(&app, &[change]));
    }
    for uri in [
        "https://app.invalid/other",
        "https://app.invalid/callback?x=1",
        "https://app.invalid/callback#x",
        "https://app.invalid/callback/more",
        "https://app.invalid.evil.invalid/callback",
        "https://app.invalid:8443/callback",
        "http://app.invalid/callback",
    ] {
        assert_error_page(&gateway.authorize(&app, &[("redirect_uri", uri)]));
    }
    let twice = [
        ("redirect_uri", App::REDIRECT),
        ("redirect_uri", "https://evil.invalid/"),
    ];
    assert_error_page(&gateway.authorize(&app, &twice));
}

#[test]
fn a_native_app_may_return_on_any_local_port() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register_as(json!({"redirect_uris": ["http://localhost/callback"]}));
    let status = |uri| gateway.authorize(&app, &[("redirect_uri", uri)]).status;
    assert_eq!(status("http://localhost:51234/callback"), 200);
    assert_eq!(status("http://localhost:51234/other"), 400);
    assert_eq!(status("http://127.0.0.1:51234/callback"), 400);
}

#[test]
fn other_errors_go_back_to_the_client_with_state_and_issuer() {
    let Site { gateway, .. } = &Site::start();
    let (app, resource) = (gateway.register(), gateway.resource());
    for (name, value, error) in [
        ("response_type", "token", "unsupported_response_type"),
        ("code_challenge", "", "invalid_request"),
        ("code_challenge", "short", "invalid_request"),
        ("code_challenge_method", "plain", "invalid_request"),
        ("code_challenge_method", "", "invalid_request"),
        ("resource", "", "invalid_request"),
        ("resource", "https://other.invalid/mcp", "invalid_target"),
        (
            "resource",
            &resource.replace("http:", "https:"),
            "invalid_target",
        ),
        ("resource", &format!("{resource}x"), "invalid_target"),
        ("resource", &format!("{resource}#x"), "invalid_target"),
        ("resource", &format!("{resource}/../api"), "invalid_target"),
    ] {
        let query = redirected(&gateway.authorize(&app, &[(name, value)]));
        let found = [&query["error"], &query["state"], &query["iss"]];
        assert_eq!(found, [error, "a b&c", &gateway.url], "{name}={value}");
    }
    for tolerated in [
        format!("{resource}/"),
        format!("{resource}/sub"),
        resource.replace("http:", "HTTP:"),
    ] {
        assert_eq!(
            gateway.authorize(&app, &[("resource", &tolerated)]).status,
            200
        );
    }
}

#[test]
fn unknown_scopes_are_dropped_and_old_names_are_translated() {
    let Site { gateway, .. } = &Site::start();
    for (asked, granted) in [
        ("", "data:read"),
        ("data:* users:write openid full", "data:read"),
        ("openid data:write:notes data:read:a/b", "data:write:notes"),
        ("mcp:read", "data:read"),
        ("mcp:write data:write", "data:write data:delete"),
    ] {
        assert_eq!(gateway.connect(ADA, asked).scope, granted);
    }
}
