//! Users, roles and passwords.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseStandIn, assert_contains, column, json};

use super::{any_rebase, stand_in, unique};

#[test]
fn a_user_is_created_found_changed_reset_and_deleted() {
    let (mut session, _rebase) = any_rebase();
    let email = format!("{}+1@example.test", unique());
    let person = json!({"email": email, "displayName": "Ines", "roles": ["editor"]});
    let uid = session.call("create_user", person.clone()).json()["user"]["uid"].take();
    assert_contains!(session.call("create_user", person).failed(), "409");

    let change = json!({"uid": uid, "roles": []});
    let user = session.call("update_user", change).json()["user"].take();
    assert_eq!(
        (&user["displayName"], &user["roles"]),
        (&json!("Ines"), &json!([]))
    );

    let found = session.call("list_users", json!({"search": email})).json();
    assert_eq!(column(&found["users"], "uid"), json!([uid]));

    let reset = session
        .call("rebase_auth_reset_password", json!({"email": email}))
        .json();
    assert_eq!(reset["message"], format!("Password reset for {email}"));
    assert_eq!(reset["user"]["uid"], uid);

    assert_eq!(
        session.call("delete_user", json!({"uid": uid})).json()["success"],
        true
    );
    assert_eq!(
        session.call("list_users", json!({"search": email})).json()["total"],
        0
    );
}

#[test]
fn roles_are_listed() {
    let (mut session, _rebase) = any_rebase();
    let roles = session.call("list_roles", json!({})).json();
    assert_contains!(column(&roles["roles"], "id"), "\"admin\"", "\"editor\"");
}

#[test]
fn users_past_the_first_twenty_five_can_be_reached() {
    let (mut session, rebase) = stand_in();
    for number in 0..27 {
        rebase.add_user(&format!("person{number}@example.test"), &[]);
    }
    let page = session
        .call("list_users", json!({"offset": 25, "limit": 1}))
        .json();
    assert_eq!(
        column(&page["users"], "email"),
        json!(["person1@example.test"])
    );
    assert_eq!(page["total"], 27);
}

#[test]
fn users_are_sorted_by_a_known_field_or_not_at_all() {
    let (mut session, rebase) = stand_in();
    for email in ["b@example.test", "a@example.test", "c@example.test"] {
        rebase.add_user(email, &[]);
    }
    let sorted = session.call("list_users", json!({"orderBy": "email", "orderDir": "asc"}));
    assert_eq!(sorted.json()["users"][0]["email"], "a@example.test");
    let unknown = session.call("list_users", json!({"orderBy": "email:asc"}));
    assert_contains!(unknown.failed(), "one of email");
}

#[test]
fn edge_28_a_reset_reaches_the_exact_account_among_many_that_match() {
    let (mut session, rebase) = stand_in();
    for number in 0..150 {
        rebase.add_user(&format!("{number}joann@example.test"), &[]);
    }
    let reset = json!({"email": " ANN@example.test ", "password": "Another-Pass2"});
    let missing = session.call("rebase_auth_reset_password", reset.clone());
    assert_contains!(missing.failed(), "not found");

    let uid = rebase.add_user("Ann@example.test", &[]);
    session.call("rebase_auth_reset_password", reset).ok();

    let mut changed = rebase.users();
    changed.retain(|account| account.password != RebaseStandIn::PASSWORD);
    assert_eq!(changed.len(), 1);
    assert_eq!(
        (&changed[0].uid, &*changed[0].password),
        (&uid, "Another-Pass2")
    );
}

#[test]
fn a_reset_says_when_its_mail_was_not_delivered() {
    let (mut session, rebase) = stand_in();
    rebase.add_user("ines@example.test", &[]);
    let answer = json!({"user": {}, "invitationSent": false, "emailDeliveryFailed": true});
    rebase.on("POST /api/admin/users/*", Response::json(200, answer));

    let reset = session.call(
        "rebase_auth_reset_password",
        json!({"email": "ines@example.test"}),
    );
    assert_eq!(reset.json()["emailDeliveryFailed"], true);
}
