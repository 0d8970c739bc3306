//! Signing in to a real PocketBase, and what each kind of account then gets.

use std::fs;

use rebase_mcp_tests::gateway::{Gateway, Page, Plan, redirected};
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{PocketBase, assert_contains, assert_lacks, json, wait_for, wait_until};

use super::{ADA, BEN, connect_superuser, pocketbase_with_notes};

fn start(options: &[&str]) -> (PocketBase, Gateway) {
    let pocketbase = pocketbase_with_notes("");
    let gateway = Plan::pocketbase(&pocketbase.url())
        .unlimited()
        .with(options)
        .start();
    (pocketbase, gateway)
}

fn emailed_code(pocketbase: &PocketBase) -> String {
    let path = pocketbase.directory().join("pb_data/code");
    let code = wait_for("the email", || {
        fs::read_to_string(&path).ok().filter(|it| !it.is_empty())
    });
    fs::remove_file(path).unwrap();
    code
}

fn answer(gateway: &Gateway, page: &Response, answer: &str) -> Response {
    Page::of(page).submit(gateway, &[("decision", "allow"), ("answer", answer)])
}

#[test]
fn the_tools_follow_the_accounts_rights() {
    let (_pocketbase, gateway) = start(&[]);
    let (user, superuser) = (
        gateway.connect(ADA, "full"),
        connect_superuser(&gateway, "full"),
    );
    assert_eq!(
        (user.tool_names().len(), superuser.tool_names().len()),
        (16, 44)
    );
    let sql = json!({"query": "SELECT count(*) FROM notes"});
    assert_eq!(
        superuser.call("pb_run_sql", sql.clone()).json()["rows"],
        json!([["2"]])
    );
    assert_contains!(user.call("pb_run_sql", sql).failed(), "403");
}

#[test]
fn options_narrow_the_tools() {
    let (_pocketbase, gateway) = start(&[
        "--groups",
        "records, backups, pb_dry_run_view",
        "--read-only",
    ]);
    let superuser = connect_superuser(&gateway, "full");
    assert_eq!(
        superuser.tool_names(),
        ["pb_list_records", "pb_get_record", "pb_list_backups"]
    );
    let hidden = superuser.try_call("pb_download_backup", json!({"key": "a.zip"}));
    assert_eq!(hidden.value()["error"]["code"], -32602);
}

#[test]
fn a_second_factor_arrives_by_email_also_after_a_username() {
    let (pocketbase, gateway) = start(&[]);
    let mut users = pocketbase.admin("GET", "/api/collections/users", json!(null));
    users["fields"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "handle", "type": "text"}));
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({
            "fields": users["fields"],
            "indexes": [
                "CREATE UNIQUE INDEX by_handle ON users (handle) WHERE handle != ''",
                users["indexes"][0], users["indexes"][1],
            ],
            "passwordAuth": {"identityFields": ["email", "handle"]},
            "otp": {"enabled": true},
            "mfa": {"enabled": true},
        }),
    );
    let ada = format!(
        "/api/collections/users/records/{}",
        pocketbase.records("users")[0]["id"].as_str().unwrap()
    );
    pocketbase.admin("PATCH", &ada, json!({"handle": "ada"}));
    let app = gateway.register();
    let first = gateway.authorize(&app, &[]);
    assert_contains!(first.text(), "Email or username");
    assert_lacks!(first.text(), "get a code by email");

    let asks_code = Page::of(&first).allow(&gateway, ADA, &[]);
    let code = emailed_code(&pocketbase);
    let again = answer(&gateway, &asks_code, "00000000");
    assert_contains!(again.text(), "wrong or has expired");
    let connection = gateway.finish(&app, &redirected(&answer(&gateway, &again, &code))["code"]);
    assert_eq!(connection.status(), 200);

    let asks_email = Page::of(&first).allow(&gateway, "ada", &[]);
    let asks_code = answer(&gateway, &asks_email, ADA);
    assert!(
        redirected(&answer(&gateway, &asks_code, &emailed_code(&pocketbase))).contains_key("code")
    );

    let asks_code = Page::of(&first).submit(&gateway, &[("decision", "email"), ("identity", BEN)]);
    let asks_password = answer(&gateway, &asks_code, &emailed_code(&pocketbase));
    assert!(
        redirected(&answer(&gateway, &asks_password, PocketBase::PASSWORD)).contains_key("code")
    );
}

#[test]
fn someone_with_no_password_signs_in_with_an_emailed_code() {
    let (pocketbase, gateway) = start(&[]);
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"otp": {"enabled": true}}),
    );
    let app = gateway.register();
    let first = gateway.authorize(&app, &[]);
    assert_contains!(first.text(), "get a code by email");
    let second = Page::of(&first).submit(&gateway, &[("decision", "email"), ("identity", ADA)]);
    let done = answer(&gateway, &second, &emailed_code(&pocketbase));
    let connection = gateway.finish(&app, &redirected(&done)["code"]);
    assert_contains!(
        connection.call("pb_list_records", json!({"collection": "notes"})),
        ADA
    );
}

#[test]
fn a_dead_token_is_401_and_never_an_empty_list() {
    let (pocketbase, gateway) = start(&[]);
    pocketbase.create_user("cy@example.test");
    let connections = [ADA, BEN, "cy@example.test"].map(|email| gateway.connect(email, ""));
    let ban = json!({"authRule": "name != 'banned'"});
    let users = pocketbase.records("users");
    let path = |index: usize| {
        format!(
            "/api/collections/users/records/{}",
            users[index]["id"].as_str().unwrap()
        )
    };
    pocketbase.admin(
        "PATCH",
        &path(0),
        json!({"password": "a-new-password", "passwordConfirm": "a-new-password"}),
    );
    pocketbase.admin("DELETE", &path(1), json!(null));
    assert_eq!(
        connections.each_ref().map(|it| it.status()),
        [401, 401, 200]
    );

    pocketbase.admin("PATCH", "/api/collections/users", ban);
    let connection = gateway.connect("cy@example.test", "");
    pocketbase.admin("PATCH", &path(2), json!({"name": "banned"}));
    assert_eq!(connection.status(), 401);
}

#[test]
fn an_idle_connection_outlives_the_token_that_it_began_with() {
    let (pocketbase, gateway) = start(&[]);
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"authToken": {"duration": 10}}),
    );
    let connection = gateway.connect(ADA, "");
    let as_old = pocketbase.sign_in("users", ADA, PocketBase::PASSWORD);
    // Later tokens last, so that a slow machine cannot miss a second renewal.
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"authToken": {"duration": 3600}}),
    );
    wait_until("a token of that age to expire", || {
        std::thread::sleep(std::time::Duration::from_millis(250));
        gateway.bearing(&as_old).status() == 401
    });
    assert_eq!(connection.status(), 200);
}

#[test]
fn a_pasted_token_has_its_accounts_rights_unless_oauth_only() {
    let (pocketbase, gateway) = start(&[]);
    let token = pocketbase.sign_in("users", BEN, PocketBase::PASSWORD);
    let notes = gateway
        .bearing(&token)
        .call("pb_list_records", json!({"collection": "notes"}));
    assert_contains!(notes, BEN);
    assert_lacks!(notes, ADA);
    let file_token = pocketbase
        .request(Some(&token), "POST", "/api/files/token", json!(null))
        .value();
    for wrong in [
        "garbage",
        &token[..token.len() - 4],
        file_token["token"].as_str().unwrap(),
    ] {
        assert_eq!(gateway.bearing(wrong).status(), 401);
    }
    let connection = gateway.connect(BEN, "");
    let grants = gateway
        .json(Some(&token), "GET", "/api/oauth/grants", json!(null))
        .value();
    assert_eq!(grants["grants"][0]["clientId"], connection.app.id);
    let direct = pocketbase.request(
        Some(&connection.access_token),
        "GET",
        "/api/collections/notes/records",
        json!(null),
    );
    assert_eq!(
        direct.value()["items"],
        json!([]),
        "our token is nobody to PocketBase"
    );

    let strict = Plan::pocketbase(&pocketbase.url())
        .with(&["--oauth-only"])
        .start();
    assert_eq!(strict.bearing(&token).status(), 401);
}

#[test]
fn only_the_named_auth_collections_connect() {
    let (pocketbase, gateway) = start(&["--auth-collection", "users,staff"]);
    pocketbase.define_collection(json!({"name": "staff", "type": "auth"}));
    let password = PocketBase::PASSWORD;
    pocketbase.create_record(
        "staff",
        json!({"email": "cy@example.test", "password": password, "passwordConfirm": password}),
    );
    let first = gateway.authorize(&gateway.register(), &[]);
    assert_contains!(first.text(), "Kind of account");
    assert_lacks!(first.text(), "superuser");
    let sign_in = |email, collection| {
        Page::of(&first)
            .allow(&gateway, email, &[("collection", collection)])
            .status
    };
    assert_eq!(sign_in("cy@example.test", "staff"), 302);
    assert_eq!(sign_in(PocketBase::SUPERUSER, "_superusers"), 400);
    assert_eq!(gateway.bearing(pocketbase.token()).status(), 401);
}
