//! Reading and writing the records of a real PocketBase.

use rebase_mcp_tests::{Era, PocketBase, Sandbox, Session, assert_contains, column, json};

fn with_posts() -> PocketBase {
    let pocketbase = PocketBase::start();
    pocketbase.create_collection("posts", &[("title", "text"), ("views", "number")]);
    pocketbase
}

#[test]
fn a_record_is_created_read_changed_and_deleted_in_both_eras() {
    let pocketbase = with_posts();
    let sandbox = Sandbox::new();
    for era in Era::BOTH {
        let mut session = sandbox
            .launch()
            .envs(pocketbase.environment())
            .era(era)
            .session();
        assert_eq!(
            session.call("pb_check_health", json!({})).json()["code"],
            200
        );

        let post = json!({"collection": "posts", "data": {"title": "Salt <🌊>", "views": 1}});
        let created = session.call("pb_create_record", post).json();
        assert_eq!(json!(pocketbase.records("posts")), json!([created]));
        let record = json!({"collection": "posts", "id": created["id"]});
        assert_eq!(
            session.call("pb_get_record", record.clone()).json(),
            created
        );

        let change = json!({"collection": "posts", "id": created["id"], "data": {"views+": 2}, "fields": "views"});
        assert_eq!(
            session.call("pb_update_record", change).json(),
            json!({"views": 3})
        );

        session.call("pb_delete_record", record.clone()).ok();
        assert!(pocketbase.records("posts").is_empty());
        assert_contains!(session.call("pb_get_record", record).failed(), "404");
    }
}

#[test]
fn records_are_filtered_sorted_and_paged() {
    let pocketbase = with_posts();
    for views in 0..25 {
        pocketbase.create_record(
            "posts",
            json!({"title": format!("a & b+{views}"), "views": views}),
        );
    }
    let mut session = Session::isolated(pocketbase.environment());
    let mut list = |mut arguments: serde_json::Value| {
        arguments["collection"] = json!("posts");
        session.call("pb_list_records", arguments).json()
    };

    let first = list(json!({}));
    assert_eq!(
        (&first["perPage"], &first["totalItems"]),
        (&json!(20), &json!(25))
    );
    let window = list(json!({"filter": "views >= 20", "sort": "-views", "page": 2, "perPage": 2}));
    assert_eq!(column(&window["items"], "views"), json!([22, 21]));
    let exact = list(json!({"filter": "title = 'a & b+7'", "fields": "views", "skipTotal": true}));
    assert_eq!(
        (&exact["items"], &exact["totalItems"]),
        (&json!([{"views": 7}]), &json!(-1))
    );
}

#[test]
fn a_relation_is_expanded() {
    let pocketbase = with_posts();
    let post = pocketbase.create_record("posts", json!({"title": "Salt"}));
    let field = json!({"name": "post", "type": "relation", "collectionId": post["collectionId"]});
    pocketbase.define_collection(json!({"name": "comments", "fields": [field]}));
    let mut session = Session::isolated(pocketbase.environment());

    let comment = json!({"collection": "comments", "data": {"post": post["id"]}, "expand": "post"});
    assert_eq!(
        session.call("pb_create_record", comment).json()["expand"]["post"],
        post
    );
}

#[test]
fn a_user_reaches_only_what_the_rules_allow() {
    let pocketbase = with_posts();
    let ines = pocketbase.create_user("ines@example.test");
    let other = pocketbase.create_user("other@example.test");
    let token = pocketbase.sign_in("users", "ines@example.test", PocketBase::PASSWORD);
    let mut session = Session::isolated(pocketbase.environment_as(&token));

    let users = session
        .call("pb_list_records", json!({"collection": "users"}))
        .json();
    assert_eq!(column(&users["items"], "id"), json!([ines["id"]]));
    let hidden = session.call(
        "pb_delete_record",
        json!({"collection": "users", "id": other["id"]}),
    );
    assert_contains!(hidden.failed().advice(), "404");
    let locked = session.call("pb_list_records", json!({"collection": "posts"}));
    assert_contains!(locked.failed().advice(), "403");
}

#[test]
fn a_validation_error_names_its_field_inside_the_fence() {
    let pocketbase = PocketBase::start();
    let mut session = Session::isolated(pocketbase.environment());
    let result = session
        .call(
            "pb_create_record",
            json!({"collection": "users", "data": {}}),
        )
        .failed();
    assert_contains!(result.advice(), "400");
    assert_contains!(result.body(), "password", "validation_required");
}

#[test]
fn no_record_id_reaches_the_collections_own_route() {
    let pocketbase = with_posts();
    pocketbase.create_record("posts", json!({"title": "Salt"}));
    let mut session = Session::isolated(pocketbase.environment());
    for id in ["..", ".", "", "%2e%2e", "../truncate", "x/../..", "..\\"] {
        session
            .call("pb_delete_record", json!({"collection": "posts", "id": id}))
            .failed();
    }
    for collection in ["posts?", "posts#", "posts/truncate?"] {
        session
            .call(
                "pb_delete_record",
                json!({"collection": collection, "id": "x"}),
            )
            .failed();
    }
    assert_eq!(pocketbase.records("posts").len(), 1);
}

#[test]
fn following_the_advice_of_cut_pages_yields_every_record_once() {
    let pocketbase = with_posts();
    for views in 0..40 {
        let title = "x".repeat(200 + views * 37 % 900);
        pocketbase.create_record("posts", json!({"title": title, "views": views}));
    }
    let cap = vec![("REBASE_MCP_MAX_RESULT", "6000".to_owned())];
    let mut session = Session::isolated([pocketbase.environment(), cap].concat());

    let (mut seen, mut page, mut size) = (Vec::new(), 1, 40);
    loop {
        let arguments =
            json!({"collection": "posts", "sort": "views", "page": page, "perPage": size});
        let result = session.call("pb_list_records", arguments);
        assert!(result.text().len() <= 6000, "{result}");
        let listing = result.json();
        seen.extend(
            column(&listing["items"], "views")
                .as_array()
                .unwrap()
                .clone(),
        );
        if listing["page"] == listing["totalPages"] {
            break;
        }
        let asked_size = size;
        (page, size) = (
            listing["page"].as_u64().unwrap() + 1,
            listing["perPage"].as_u64().unwrap(),
        );
        if size < asked_size {
            assert_contains!(result.advice(), format!("page {page} and perPage {size}"));
        }
    }
    assert_eq!(json!(seen), json!((0..40).collect::<Vec<_>>()));
}
