//! The account flows with their mail, and what an app user may reach.

use rebase_mcp_tests::{PocketBase, Session, SmtpSink, assert_contains, column, json};

use super::{INES, app_user, enable_batches, start, text};

#[test]
fn an_account_is_verified_and_its_password_and_address_changed_by_mail() {
    let (pocketbase, mut root) = start();
    let sink = SmtpSink::of(&pocketbase);
    let password = PocketBase::PASSWORD;
    pocketbase.create_record(
        "users",
        json!({"email": INES, "password": password, "passwordConfirm": password}),
    );
    let account = json!({"collection": "users", "email": INES});

    root.call("pb_request_verification", account.clone()).ok();
    let token = sink.take(INES, "confirm-verification").token();
    root.call(
        "pb_confirm_verification",
        json!({"collection": "users", "token": token}),
    )
    .ok();
    assert_eq!(pocketbase.records("users")[0]["verified"], true);

    root.call("pb_request_password_reset", account).ok();
    let token = sink.take(INES, "confirm-password-reset").token();
    let reset = json!({"collection": "users", "token": token, "password": "another-5678", "passwordConfirm": "another-5678"});
    root.call("pb_confirm_password_reset", reset).ok();

    let own_token = pocketbase.sign_in("users", INES, "another-5678");
    let mut ines = Session::isolated(pocketbase.environment_as(&own_token));
    ines.call(
        "pb_request_email_change",
        json!({"collection": "users", "newEmail": "new@example.test"}),
    )
    .ok();
    let token = sink
        .take("new@example.test", "confirm-email-change")
        .token();
    ines.call(
        "pb_confirm_email_change",
        json!({"collection": "users", "token": token, "password": "another-5678"}),
    )
    .ok();
    assert_eq!(pocketbase.records("users")[0]["email"], "new@example.test");
}

#[test]
fn a_requested_code_signs_in_and_a_test_mail_arrives() {
    let (pocketbase, mut root) = start();
    let sink = SmtpSink::of(&pocketbase);
    pocketbase.create_user(INES);
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"otp": {"enabled": true}}),
    );
    let methods = root
        .call("pb_list_auth_methods", json!({"collection": "users"}))
        .json();
    assert_eq!(methods["otp"]["enabled"], true);

    let sent = root
        .call(
            "pb_request_otp",
            json!({"collection": "users", "email": INES}),
        )
        .json();
    let attempt = json!({"otpId": sent["otpId"], "password": sink.code(INES)});
    let signed_in = pocketbase.request(
        None,
        "POST",
        "/api/collections/users/auth-with-otp",
        attempt,
    );
    assert_eq!(signed_in.value()["record"]["email"], INES);

    root.call(
        "pb_test_email",
        json!({"email": "probe@example.test", "template": "verification"}),
    )
    .ok();
    sink.take("probe@example.test", "confirm-verification");
}

#[test]
fn an_app_user_gets_exactly_what_the_rules_allow() {
    let pocketbase = PocketBase::start();
    enable_batches(&pocketbase);
    let ((ines, token), other) = (
        app_user(&pocketbase, INES),
        pocketbase.create_user("other@example.test"),
    );
    let own = "owner = @request.auth.id";
    pocketbase.define_collection(json!({
        "name": "notes",
        "fields": [{"name": "owner", "type": "text"}, {"name": "secret", "type": "text", "hidden": true}],
        "listRule": own, "viewRule": own, "createRule": own, "updateRule": own, "deleteRule": own,
    }));
    let mine =
        pocketbase.create_record("notes", json!({"owner": ines["id"], "secret": "kept back"}));
    let theirs = pocketbase.create_record("notes", json!({"owner": other["id"]}));
    let before = pocketbase.records("notes");
    let mut session = Session::isolated(pocketbase.environment_as(&token));

    let page = session
        .call("pb_list_records", json!({"collection": "notes"}))
        .json();
    let direct = pocketbase.request(
        Some(&token),
        "GET",
        "/api/collections/notes/records",
        json!(null),
    );
    assert_eq!(page["items"], direct.value()["items"]);
    assert_eq!(column(&page["items"], "id"), json!([mine["id"]]));
    assert!(page["items"][0].get("secret").is_none());

    let foreign = json!({"collection": "notes", "id": theirs["id"]});
    assert_contains!(
        session.call("pb_get_record", foreign.clone()).failed(),
        "404"
    );
    session.call("pb_delete_record", foreign).failed();
    session
        .call(
            "pb_update_record",
            json!({"collection": "notes", "id": theirs["id"], "data": {"owner": ines["id"]}}),
        )
        .failed();
    session
        .call(
            "pb_create_record",
            json!({"collection": "notes", "data": {"owner": other["id"]}}),
        )
        .failed();
    let deletion = |note: &serde_json::Value| json!({"method": "DELETE", "url": format!("/api/collections/notes/records/{}", text(&note["id"]))});
    session
        .call(
            "pb_run_batch",
            json!({"requests": [deletion(&mine), deletion(&theirs)]}),
        )
        .failed();
    assert_eq!(pocketbase.records("notes"), before);

    session
        .call("pb_run_batch", json!({"requests": [deletion(&mine)]}))
        .ok();
    assert_eq!(pocketbase.records("notes"), [theirs]);
}
