//! Clients that register themselves, and clients that the operator registers.

use rebase_mcp_tests::gateway::App;
use rebase_mcp_tests::{assert_contains, assert_lacks, json};

use super::{ADA, Site, assert_error_page, assert_refused};

const REGISTER: &str = "/api/oauth/register";

#[test]
fn malformed_metadata_is_refused() {
    let Site { gateway, .. } = &Site::start();
    let uris = r#""redirect_uris":["https://app.invalid/"]"#;
    for body in [
        "not JSON".into(),
        "{}".into(),
        r#"{"redirect_uris":[]}"#.into(),
        r#"{"redirect_uris":"https://app.invalid/"}"#.into(),
        format!(r#"{{{uris},"grant_types":["client_credentials"]}}"#),
        format!(r#"{{{uris},"token_endpoint_auth_method":"private_key_jwt"}}"#),
    ] {
        assert_eq!(
            gateway.send("POST", REGISTER, &[], &body).status,
            400,
            "{body}"
        );
    }
}

#[test]
fn only_safe_redirect_uris_register() {
    let Site { gateway, .. } = &Site::start();
    for uri in [
        "javascript:alert(1)",
        "JavaScript:alert(1)",
        "data:text/html,x",
        "file:///tmp/x",
        "http://app.invalid/callback",
        "http://localhost.app.invalid/",
        "https://app.invalid/#fragment",
        "https://trusted.invalid@app.invalid/",
        "https://app.invalid/\r\nx",
        "not a URI",
    ] {
        let response = gateway.json(None, "POST", REGISTER, json!({"redirect_uris": [uri]}));
        assert_refused(&response, 400, "invalid_redirect_uri");
    }
    let native = [
        "http://localhost/cb",
        "http://[::1]:9/cb",
        "com.example.app:/cb",
        "cursor://mcp/cb",
    ];
    gateway.register_as(json!({"redirect_uris": native}));
}

#[test]
fn a_name_is_cut_or_filled_in_and_a_secret_is_issued_by_default() {
    let Site { gateway, .. } = &Site::start();
    let register = |name: &str| {
        let metadata = json!({"client_name": name, "redirect_uris": [App::REDIRECT]});
        gateway.json(None, "POST", REGISTER, metadata).value()
    };
    assert_eq!(
        register(&"é".repeat(10_000))["client_name"],
        "é".repeat(200)
    );
    assert_eq!(register(" \t")["client_name"], "Unnamed client");
    let client = register("a\u{1b}[2J\u{202e}b");
    assert_eq!(client["client_name"], "a[2Jb");
    assert_eq!(
        client["client_id"].as_str().unwrap().len(),
        "mcp_".len() + 32
    );
    assert!(client["client_secret"].is_string());
    assert!(gateway.register().secret.is_none());
}

#[test]
fn closed_registration_admits_only_the_operators_clients() {
    let Site { gateway, .. } =
        &Site::with(|plan| plan.env("REBASE_MCP_OPEN_REGISTRATION", "false"));
    let response = gateway.json(
        None,
        "POST",
        REGISTER,
        json!({"redirect_uris": [App::REDIRECT]}),
    );
    assert_refused(&response, 403, "access_denied");
    let metadata = gateway
        .get("/.well-known/oauth-authorization-server")
        .value();
    assert!(metadata.get("registration_endpoint").is_none());
    assert_eq!(metadata["client_id_metadata_document_supported"], false);

    let add = [
        "client",
        "add",
        "Helpdesk",
        "--redirect-uri",
        App::REDIRECT,
        "--confidential",
        "--json",
    ];
    let added = gateway.operator(&add).ok().json();
    let app = App {
        id: added["clientId"].as_str().unwrap().into(),
        secret: added["clientSecret"].as_str().map(String::from),
    };
    let connection = gateway.connect_app(&app, ADA, "");
    assert_eq!(connection.status(), 200);
    let listing = gateway.operator(&["client", "list"]).ok().stdout;
    assert_contains!(listing, "Helpdesk", app.id);
    assert_lacks!(listing, app.secret.as_ref().unwrap());

    gateway.operator(&["client", "remove", &app.id]).ok();
    assert_eq!(connection.status(), 401);
    assert_error_page(&gateway.authorize(&app, &[]));
    gateway.operator(&["client", "remove", &app.id]).exits(1);
}
