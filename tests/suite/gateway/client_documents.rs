//! Clients that are identified by the URL of a metadata document.

use rebase_mcp_tests::gateway::App;
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{MockServer, Value, assert_contains, json};

use super::{ADA, Site, assert_error_page};

fn document(id: &str) -> Value {
    json!({"client_id": id, "client_name": "Published", "redirect_uris": ["javascript:x", App::REDIRECT]})
}

fn site_trusting(host: &MockServer) -> Site {
    Site::with(|plan| plan.with(&["--client-metadata-host", &host.url()]))
}

#[test]
fn a_published_client_connects_without_registering() {
    let host = MockServer::start();
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &site_trusting(&host);
    let app = App::public(&format!("{}/client.json", host.url()));
    host.on("GET /client.json", Response::json(200, document(&app.id)));
    assert_contains!(
        gateway.authorize(&app, &[]).text(),
        "Published",
        "published by 127.0.0.1"
    );
    assert_error_page(&gateway.authorize(&app, &[("redirect_uri", "javascript:x")]));
    let connection = gateway.connect_app(&app, ADA, "").refreshed(gateway);
    assert_eq!(connection.status(), 200);
    assert_eq!(host.requests().len(), 1, "the document is cached");

    let path = format!("/api/oauth/grants/{}", app.id.replace('/', "%2F"));
    gateway.json(
        Some(&rebase.access_token(ada)),
        "DELETE",
        &path,
        json!(null),
    );
    assert_eq!(connection.status(), 401);
}

#[test]
fn a_document_that_forbids_caching_is_read_each_time() {
    let host = MockServer::start();
    let Site { gateway, .. } = &site_trusting(&host);
    let app = App::public(&format!("{}/client.json", host.url()));
    let answer = Response::json(200, document(&app.id)).with_header("cache-control", "No-Store");
    host.once("GET /client.json", answer);
    assert_eq!(gateway.authorize(&app, &[]).status, 200);
    assert_error_page(&gateway.authorize(&app, &[]));
}

#[test]
fn a_bad_document_is_refused() {
    let (host, elsewhere) = (MockServer::start(), MockServer::start());
    let Site { gateway, .. } = &site_trusting(&host);
    let app = App::public(&format!("{}/client.json", host.url()));
    let changed = |name: &str, value: Value| {
        let mut changed = document(&app.id);
        changed[name] = value;
        Response::json(200, changed)
    };
    for answer in [
        changed("client_id", json!("https://other.invalid/client.json")),
        changed("client_name", json!(null)),
        changed("redirect_uris", json!([])),
        changed("token_endpoint_auth_method", json!("client_secret_post")),
        changed("padding", json!("x".repeat(70_000))),
        Response::json(404, document(&app.id)),
        Response::endless(),
        Response::redirect(302, &elsewhere.url()),
    ] {
        host.once("GET /client.json", answer);
        assert_error_page(&gateway.authorize(&app, &[]));
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn nothing_is_fetched_from_an_unlisted_host_or_an_odd_url() {
    let (host, unlisted) = (MockServer::start(), MockServer::start());
    let Site { gateway, .. } = &site_trusting(&host);
    let listed = host.url();
    for id in [
        format!("{}/client.json", unlisted.url()),
        format!("{listed}/"),
        format!("{listed}/a/../client.json"),
        format!("{listed}/client.json#x"),
        format!("{}/client.json", listed.replace("://", "://user@")),
    ] {
        assert_error_page(&gateway.authorize(&App::public(&id), &[]));
    }
    assert!(host.requests().is_empty() && unlisted.requests().is_empty());
}

#[test]
fn a_listed_host_is_reached_by_https_only() {
    let proxy = MockServer::answering(Response::empty(502));
    let Site { gateway, .. } = &Site::with(|plan| {
        let plan = plan
            .env("HTTPS_PROXY", &proxy.url())
            .env("HTTP_PROXY", &proxy.url());
        plan.with(&["--client-metadata-host", "clients.invalid"])
    });
    for id in [
        "http://clients.invalid/a",
        "https://sub.clients.invalid/a",
        "https://clients.invalid/a",
    ] {
        assert_error_page(&gateway.authorize(&App::public(id), &[]));
    }
    assert_eq!(proxy.routes(), ["CONNECT clients.invalid:443"]);
}
