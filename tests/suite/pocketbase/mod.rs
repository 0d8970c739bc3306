//! The `pb_*` tools and `project login`, against a real PocketBase.

mod accounts;
mod catalogue;
mod dead_tokens;
mod files;
mod kept_files;
mod login;
mod losses;
mod operations;
mod records;

use base64::prelude::{BASE64_STANDARD, Engine};
use rebase_mcp_tests::http::{Response, fetch};
use rebase_mcp_tests::{MockServer, PocketBase, Session, Value, json};

pub const INES: &str = "ines@example.test";

/// A server, and a session as its superuser.
fn start() -> (PocketBase, Session) {
    let pocketbase = PocketBase::start();
    let session = Session::isolated(pocketbase.environment());
    (pocketbase, session)
}

/// A session whose requests a mock records and passes on.
fn through_relay(pocketbase: &PocketBase, token: &str) -> (MockServer, Session) {
    let url = pocketbase.url();
    let relay = MockServer::with_handler(move |request| {
        let passed = |name| Some((name, request.header(name)?));
        let headers = Vec::from_iter(
            ["authorization", "content-type"]
                .into_iter()
                .filter_map(passed),
        );
        let url = format!("{url}{}", request.target);
        let reply = fetch(&request.method, &url, &headers, &request.body).unwrap();
        Response::bytes(reply.status, "application/json", reply.body)
    });
    let session = Session::isolated(vec![
        ("POCKETBASE_URL", relay.url()),
        ("POCKETBASE_TOKEN", token.into()),
    ]);
    (relay, session)
}

/// Creates an app user, and returns their record and token.
pub fn app_user(pocketbase: &PocketBase, email: &str) -> (Value, String) {
    let record = pocketbase.create_user(email);
    (
        record,
        pocketbase.sign_in("users", email, PocketBase::PASSWORD),
    )
}

fn get(pocketbase: &PocketBase, path: &str) -> Value {
    pocketbase.admin("GET", path, Value::Null)
}

fn enable_batches(pocketbase: &PocketBase) {
    pocketbase.admin(
        "PATCH",
        "/api/settings",
        json!({"batch": {"enabled": true, "timeout": 60}}),
    );
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> Value {
    json!({"name": name, "base64": BASE64_STANDARD.encode(bytes)})
}

fn decode(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
