//! The fixtures themselves, where a silent fault would make other tests pass for the wrong reason.

use std::time::Duration;

use rebase_mcp_tests::http::{Response, fetch, fetch_json};
use rebase_mcp_tests::{MockServer, PocketBase, RebaseStandIn, Value, json};

#[test]
fn pocketbase_runs_hooks_and_enforces_rules() {
    let pocketbase =
        PocketBase::with_hooks(r#"routerAdd("GET", "/hello", (e) => e.json(200, {"n": 1}))"#);
    pocketbase.create_collection("notes", &[("title", "text")]);
    pocketbase.create_record("notes", json!({"title": "first"}));
    pocketbase.create_user("ines@example.test");
    let token = pocketbase.sign_in("users", "ines@example.test", PocketBase::PASSWORD);

    assert_eq!(pocketbase.records("notes")[0]["title"], "first");
    assert_eq!(pocketbase.admin("GET", "/hello", Value::Null)["n"], 1);
    let path = "/api/collections/notes/records";
    let refused = pocketbase.request(Some(&token), "GET", path, Value::Null);
    assert_eq!(refused.status, 403);
}

#[test]
fn mock_follows_its_script_and_records_requests_as_sent() {
    let mock = MockServer::start();
    mock.on("POST /a/*", Response::json(201, json!({"n": 1})));
    mock.once("POST /a/*", Response::disconnect());
    let url = format!("{}/a/b%2Fc?x=1+2", mock.url());

    assert!(fetch("POST", &url, &[], b"").is_err());
    assert_eq!(fetch_json("POST", &url, Some("t"), json!([7])).status, 201);

    let request = mock.last_request();
    assert_eq!(mock.routes(), ["POST /a/b%2Fc", "POST /a/b%2Fc"]);
    assert_eq!(request.parameter("x"), Some("1 2"));
    assert_eq!((request.bearer(), request.json()), (Some("t"), json!([7])));
}

fn code(response: Response) -> Value {
    response.value()["error"]["code"].take()
}

#[test]
fn stand_in_refuses_what_rebase_refuses() {
    let rebase = RebaseStandIn::start();
    let key = rebase.api_key(&["data:read:books"], &[]);
    for (path, expected) in [
        ("/api/data/books?limit=1001", "INVALID_LIMIT"),
        ("/api/data/books?page=2&offset=0", "PAGE_WITH_OFFSET"),
        ("/api/data/books?search=x", "UNKNOWN_FILTER_FIELD"),
        ("/api/data/books?year=eq.soon", "INVALID_FILTER_VALUE"),
        (
            "/api/data/books?orderBy=id:asc,year:desc",
            "INVALID_ORDER_BY",
        ),
        ("/api/data/books?deleted=true", "INVALID_DELETED_PARAM"),
        ("/api/data/books?include=reader", "UNKNOWN_RELATION"),
        ("/api/data/collections", "NOT_FOUND"),
        ("/api/data/writers", "SCOPE_MISSING"),
        ("/api/meta/contract", "SCOPE_MISSING"),
        ("/api/auth/me", "UNAUTHORIZED"),
    ] {
        let response = rebase.request(Some(&key), "GET", path, Value::Null);
        assert_eq!(code(response), expected, "{path}");
    }
}

#[test]
fn stand_in_signs_in_with_a_second_factor_and_detects_a_reused_refresh_token() {
    let rebase = RebaseStandIn::start();
    rebase.configure(|settings| settings.reuse_ends_login = true);
    let uid = rebase.add_user("ines@example.test", &[]);
    rebase.edit_user(&uid, |account| account.second_factor = true);
    let post =
        |token, path, body| rebase.request(token, "POST", &format!("/api/auth/{path}"), body);

    let credentials = json!({"email": "ines@example.test", "password": RebaseStandIn::PASSWORD});
    let details = post(None, "login", credentials).value()["error"]["details"].take();
    let bearer = details["mfaToken"].as_str();
    let factor = json!({"factorId": details["factors"][0]["id"]});
    let challenge = post(bearer, "mfa/challenge", factor).value()["challengeId"].take();
    let answer = json!({"challengeId": challenge, "code": RebaseStandIn::MFA_CODE});
    let session = post(bearer, "mfa/challenge/verify", answer);
    assert_eq!(session.value()["tokens"]["refreshToken"], "");

    let (cookie, _) = session
        .header("set-cookie")
        .unwrap()
        .split_once(';')
        .unwrap();
    let url = format!("{}/api/auth/refresh", rebase.url());
    let refresh = || fetch("POST", &url, &[("cookie", cookie)], b"").unwrap();
    assert_eq!(refresh().status, 200);
    rebase.advance_clock(Duration::from_secs(11));
    assert_eq!(code(refresh()), "TOKEN_ALREADY_USED");
    assert_eq!(rebase.live_logins(&uid), 0);
}
