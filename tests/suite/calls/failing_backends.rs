//! A backend that is down, hangs, redirects or talks nonsense costs one clear error, and no more.

use rebase_mcp_tests::http::{ClosedPort, Latch, Response};
use rebase_mcp_tests::{MockServer, Session, assert_contains, assert_lacks, json, wait_until};

use super::{accepting, answering, read, write};

fn assert_recovers(session: &mut Session, mock: &MockServer) {
    mock.on("*", Response::json(200, json!({"data": []})));
    assert_eq!(read(session).json(), json!({"data": []}));
}

#[test]
fn edge_32_a_refused_connection_names_the_url_and_how_to_start_the_server() {
    let port = ClosedPort::reserve();
    let url = format!("http://127.0.0.1:{}", port.number());
    let mut session = Session::isolated(vec![("REBASE_BASE_URL", url.clone())]);
    let result = write(&mut session).failed();
    assert_contains!(result, url, "rebase_dev_start", "Nothing was sent");
    assert_lacks!(result, "unknown");
}

#[test]
fn a_backend_that_hangs_meets_the_deadline() {
    let (mut session, mock) = answering(Response::hang(), &[("REBASE_MCP_TIMEOUT", "0.2")]);
    let timed_out = read(&mut session).failed();
    assert_contains!(timed_out, "did not answer", mock.url());
    assert_lacks!(timed_out, "unknown");

    mock.on(
        "*",
        Response::json(201, json!({"id": 1})).stalling_halfway(),
    );
    assert_contains!(
        write(&mut session).failed(),
        "did not answer",
        "outcome is unknown"
    );
    wait_until("the connections to be closed", || {
        mock.open_connections() == 0
    });
}

#[test]
fn a_slow_call_holds_up_no_other() {
    let (mut session, mock) = accepting();
    let latch = Latch::default();
    mock.on(
        "GET /api/admin/roles",
        Response::json(200, json!({"roles": []})).after(&latch),
    );
    let slow = session.start_call("list_roles", json!({}));
    mock.wait_for_request("GET /api/admin/roles");

    read(&mut session).ok();
    assert!(!session.tools().is_empty());
    latch.open();
    assert_eq!(session.finish_call(slow).json(), json!({"roles": []}));
}

#[test]
fn a_cancelled_call_drops_its_request_and_is_not_answered() {
    let large = json!({"collection": "books", "data": {"text": "x".repeat(100_000)}});
    for (tool, arguments, route) in [
        ("list_roles", json!({}), "GET /api/admin/roles"),
        ("create_document", large, "POST /api/data/books"),
    ] {
        let (mut session, mock) = answering(Response::hang(), &[("REBASE_MCP_TIMEOUT", "600")]);
        let id = session.start_call(tool, arguments);
        mock.wait_for_request(route);

        session.cancel(id);
        wait_until("the connection to be closed", || {
            mock.open_connections() == 0
        });
        assert_recovers(&mut session, &mock);
        assert_eq!(json!(session.take_unclaimed()), json!([]));
    }
}

#[test]
fn a_write_whose_connection_breaks_is_sent_once_and_its_outcome_called_unknown() {
    let (mut session, mock) = accepting();
    for broken in [
        Response::disconnect(),
        Response::json(201, json!({"id": 1})).disconnecting_halfway(),
    ] {
        // The read leaves a connection to be reused, which is when HTTP clients like to retry.
        assert_recovers(&mut session, &mock);
        mock.take_requests();
        mock.on("*", broken);
        assert_contains!(write(&mut session).failed(), "outcome is unknown");
        assert_eq!(mock.routes(), ["POST /api/data/books"]);
    }
}

#[test]
fn a_redirect_is_reported_and_not_followed() {
    let elsewhere = MockServer::start();
    let (mut session, mock) = accepting();
    for status in [301, 302, 303, 307, 308] {
        mock.on("*", Response::redirect(status, &elsewhere.url()));
        for result in [read(&mut session), write(&mut session)] {
            assert_contains!(result.body(), elsewhere.url());
            assert_contains!(result.failed().advice(), status, "not followed");
        }
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn edge_43_a_web_page_is_never_a_success() {
    let (mut session, mock) = answering(
        Response::html(200, "<!doctype html><title>Shop</title>"),
        &[],
    );
    for (tool, arguments) in [
        ("list_documents", json!({"collection": "a"})),
        ("create_document", json!({"collection": "a", "data": {}})),
        ("delete_document", json!({"collection": "a", "id": 1})),
        ("list_collections", json!({})),
        ("cron_list_jobs", json!({})),
        ("storage_list_objects", json!({})),
        ("storage_delete_object", json!({"key": "a"})),
        ("storage_get_download_url", json!({"key": "a"})),
        ("rebase_auth_reset_password", json!({"email": "a@b.test"})),
    ] {
        assert_contains!(
            session.call(tool, arguments).failed().advice(),
            "INVALID_JSON_RESPONSE"
        );
    }
    assert_recovers(&mut session, &mock);
}

#[test]
fn broken_json_is_an_error() {
    let (mut session, mock) = accepting();
    for body in [&b""[..], b"{\"data\":[", b"{}{}", b"{\"a\":\"\xff\"}"] {
        mock.on("*", Response::bytes(200, "application/json", body));
        assert_contains!(read(&mut session).failed(), "INVALID_JSON_RESPONSE");
    }
}

#[test]
fn replies_past_a_limit_are_refused_by_its_name() {
    let (mut session, mock) = accepting();
    let nested = |depth| Response::json_text(200, &("[".repeat(depth) + &"]".repeat(depth)));
    let announced = Response::bytes(200, "application/json", vec![b' '; (64 << 20) + 1]);
    for (response, limit) in [
        (Response::endless(), "64 MiB"),
        (announced, "64 MiB"),
        (nested(129), "128"),
        (nested(200_000), "128"),
    ] {
        mock.once("*", response);
        assert_contains!(read(&mut session).failed().advice(), limit);
    }
    mock.once("*", nested(128));
    assert_eq!(read(&mut session).ok().body().len(), 256);
}
