//! A token that PocketBase would serve as a guest.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    PocketBase, Session, Value, assert_contains, assert_lacks, json, wait_until,
};

use super::{INES, app_user, text, through_relay};

/// Anyone may add a post, and a guest sees only the public ones.
fn with_posts() -> PocketBase {
    let pocketbase = PocketBase::start();
    let fields = json!([{"name": "public", "type": "bool"}, {"name": "author", "type": "relation", "collectionId": "_pb_users_auth_"}]);
    let rule = "public = true || @request.auth.id != ''";
    pocketbase.define_collection(json!({"name": "posts", "fields": fields, "listRule": rule, "viewRule": rule, "createRule": ""}));
    pocketbase
}

fn revoke(pocketbase: &PocketBase, user: &Value) {
    let path = format!("/api/collections/users/records/{}", text(&user["id"]));
    pocketbase.admin("PATCH", &path, json!({"tokenKey": "k".repeat(50)}));
}

#[track_caller]
fn assert_asks_to_sign_in(session: &mut Session, tool: &str, arguments: Value) {
    let result = session.call(tool, arguments).failed();
    assert_contains!(
        result,
        "does not accept this project's token",
        "rebase-mcpd project login"
    );
}

#[test]
fn a_revoked_token_is_an_error_wherever_a_guest_would_be_served() {
    let pocketbase = with_posts();
    let (ines, token) = app_user(&pocketbase, INES);
    let private = pocketbase.create_record("posts", json!({}));
    let public = pocketbase.create_record("posts", json!({"public": true, "author": ines["id"]}));
    revoke(&pocketbase, &ines);
    let calls = [
        ("pb_list_records", json!({"collection": "posts"})),
        ("pb_list_records", json!({"collection": "users"})),
        (
            "pb_list_records",
            json!({"collection": "users", "fields": "id", "skipTotal": true}),
        ),
        (
            "pb_get_record",
            json!({"collection": "posts", "id": private["id"]}),
        ),
        (
            "pb_get_record",
            json!({"collection": "posts", "id": public["id"], "expand": "author"}),
        ),
        (
            "pb_download_file",
            json!({"collection": "posts", "recordId": "x", "filename": "y"}),
        ),
        (
            "pb_create_record",
            json!({"collection": "posts", "data": {}}),
        ),
    ];
    for (tool, arguments) in calls {
        let mut session = Session::isolated(pocketbase.environment_as(&token));
        assert_asks_to_sign_in(&mut session, tool, arguments);
        // Once the token is known to be dead, a guest's part of a list does not pass either.
        assert_asks_to_sign_in(
            &mut session,
            "pb_list_records",
            json!({"collection": "posts"}),
        );
    }
    assert_eq!(pocketbase.records("posts").len(), 2);
}

#[test]
fn a_list_after_a_change_of_ones_own_password_is_not_a_guests() {
    let pocketbase = with_posts();
    pocketbase.create_record("posts", json!({"public": true}));
    let (ines, token) = app_user(&pocketbase, INES);
    let mut session = Session::isolated(pocketbase.environment_as(&token));
    let posts = json!({"collection": "posts"});
    session.call("pb_list_records", posts.clone()).ok();
    let data = json!({"oldPassword": PocketBase::PASSWORD, "password": "another-1234", "passwordConfirm": "another-1234"});
    let change = json!({"collection": "users", "id": ines["id"], "data": data});
    session.call("pb_update_record", change).ok();
    assert_asks_to_sign_in(&mut session, "pb_list_records", posts);
}

#[test]
fn an_expired_or_garbled_token_never_gets_a_guests_part_of_a_list() {
    let pocketbase = with_posts();
    pocketbase.create_record("posts", json!({"public": true}));
    let path = format!(
        "/api/collections/users/impersonate/{}",
        text(&pocketbase.create_user(INES)["id"])
    );
    let brief = pocketbase.admin("POST", &path, json!({"duration": 1}));
    let refresh = || {
        pocketbase.request(
            brief["token"].as_str(),
            "POST",
            "/api/collections/users/auth-refresh",
            Value::Null,
        )
    };
    wait_until("the token to expire", || refresh().status == 401);
    for token in [text(&brief["token"]), "not-a-token"] {
        let mut session = Session::isolated(pocketbase.environment_as(token));
        assert_asks_to_sign_in(
            &mut session,
            "pb_list_records",
            json!({"collection": "posts"}),
        );
        session.call("pb_check_health", json!({})).ok();
    }
    let mut guest = Session::isolated(vec![("POCKETBASE_URL", pocketbase.url())]);
    guest
        .call(
            "pb_create_record",
            json!({"collection": "posts", "data": {}}),
        )
        .ok();
}

#[test]
fn a_banned_account_cannot_write_until_the_ban_is_lifted() {
    let pocketbase = with_posts();
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"authRule": "name != 'banned'"}),
    );
    let (ines, token) = app_user(&pocketbase, INES);
    let path = format!("/api/collections/users/records/{}", text(&ines["id"]));
    let mut session = Session::isolated(pocketbase.environment_as(&token));
    let post = json!({"collection": "posts", "data": {}});
    pocketbase.admin("PATCH", &path, json!({"name": "banned"}));
    assert_asks_to_sign_in(&mut session, "pb_create_record", post.clone());
    pocketbase.admin("PATCH", &path, json!({"name": "Ines"}));
    session.call("pb_create_record", post).ok();
}

#[test]
fn an_ordinary_read_is_one_request_and_an_unanswered_check_stops_a_write() {
    let pocketbase = with_posts();
    let post = pocketbase.create_record("posts", json!({}));
    let (relay, mut session) = through_relay(&pocketbase, pocketbase.token());
    // A token's first list is checked, and stands when the check gets no answer.
    relay.once("POST /api/collections/pbc_*", Response::html(503, "down"));
    session
        .call("pb_list_records", json!({"collection": "posts"}))
        .ok();
    assert_contains!(relay.take_requests()[1].path, "auth-refresh");
    session
        .call("pb_list_records", json!({"collection": "posts"}))
        .ok();
    session
        .call(
            "pb_get_record",
            json!({"collection": "posts", "id": post["id"]}),
        )
        .ok();
    assert_eq!(relay.take_requests().len(), 2);

    assert_eq!(
        session
            .call("pb_list_records", json!({"collection": "users"}))
            .json()["items"],
        json!([])
    );
    assert_contains!(relay.take_requests()[1].path, "auth-refresh");

    for broken in [Response::html(503, "down"), Response::disconnect()] {
        relay.once("POST /api/collections/pbc_*", broken);
        let result = session
            .call(
                "pb_delete_record",
                json!({"collection": "posts", "id": post["id"]}),
            )
            .failed();
        assert_contains!(result, "could not be checked, so nothing was done");
        assert_lacks!(
            result,
            "outcome is unknown",
            "may still have been applied",
            "sign in"
        );
    }
    assert_eq!(pocketbase.records("posts").len(), 1);
}
