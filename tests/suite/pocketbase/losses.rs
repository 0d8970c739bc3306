//! Schema changes that drop data. Each case is judged, then carried out, and what the server really
//! lost must be what the refusal named.

use std::collections::BTreeSet;

use rebase_mcp_tests::{PocketBase, Session, Value, assert_contains, json};

use super::{start, text};

/// The fields have ids of their own, as they do after a rename.
fn fields() -> [Value; 3] {
    [
        json!({"id": "f1", "name": "title", "type": "text"}),
        json!({"id": "f2", "name": "body", "type": "text"}),
        json!({"id": "f3", "name": "tags", "type": "select", "values": ["a", "b"], "maxSelect": 2}),
    ]
}

fn with(field: &Value, changes: Value) -> Value {
    let mut field = field.as_object().unwrap().clone();
    field.extend(changes.as_object().unwrap().clone());
    field.retain(|_, value| !value.is_null());
    field.into()
}

fn reset(pocketbase: &PocketBase) {
    for name in ["posts", "articles"] {
        pocketbase.request(
            Some(pocketbase.token()),
            "DELETE",
            &format!("/api/collections/{name}"),
            Value::Null,
        );
    }
    pocketbase.define_collection(json!({"id": "posts_id", "name": "posts", "fields": fields()}));
    pocketbase.create_record(
        "posts",
        json!({"title": "T", "body": "B", "tags": ["a", "b"]}),
    );
}

/// The columns whose values are no longer there under any name, or else the whole collection.
fn really_lost(pocketbase: &PocketBase, prefix: &str) -> BTreeSet<String> {
    let page = pocketbase.request(
        Some(pocketbase.token()),
        "GET",
        "/api/collections/posts_id/records",
        Value::Null,
    );
    let Some(record) = page.value()["items"][0].as_object().cloned() else {
        return ["posts".into()].into();
    };
    let values = [
        ("title", json!("T")),
        ("body", json!("B")),
        ("tags", json!(["a", "b"])),
    ];
    let lost = values
        .iter()
        .filter(|(_, value)| record.values().all(|kept| kept != value));
    lost.map(|(name, _)| format!("{prefix}{name}")).collect()
}

#[track_caller]
fn check(
    pocketbase: &PocketBase,
    session: &mut Session,
    tool: &str,
    mut arguments: Value,
    lost: &str,
) {
    reset(pocketbase);
    let prefix = if tool == "pb_import_collections" {
        "posts."
    } else {
        ""
    };
    if !lost.is_empty() {
        for wrong in [json!(null), json!("yes"), json!(format!("{lost}, more"))] {
            arguments["confirm"] = wrong;
            let refusal = session.call(tool, arguments.clone()).failed();
            assert_contains!(
                refusal,
                format!("drop the data in: {lost}. Nothing was done.")
            );
        }
        assert_eq!(really_lost(pocketbase, prefix), BTreeSet::new());
        arguments["confirm"] = json!(Vec::from_iter(lost.split(", ")));
    }
    session.call(tool, arguments.clone()).ok();
    assert_eq!(
        Vec::from_iter(really_lost(pocketbase, prefix)).join(", "),
        lost,
        "{arguments}"
    );
}

#[test]
fn an_update_names_exactly_what_it_drops() {
    let (pocketbase, mut session) = start();
    let [title, body, tags] = &fields();
    let unnamed = |field| with(field, json!({"id": null}));
    let cases = [
        (json!({"listRule": "", "name": "articles"}), ""),
        (
            json!({"fields": [{"name": "views", "type": "number"}]}),
            "body, tags, title",
        ),
        (json!({"fields": [title, tags]}), "body"),
        (json!({"fields": []}), "body, tags, title"),
        (
            json!({"fields": [unnamed(title), unnamed(body), unnamed(tags), {"name": "views", "type": "number"}]}),
            "",
        ),
        (
            json!({"fields": [title, with(body, json!({"name": "text"})), tags]}),
            "",
        ),
        (
            json!({"fields": [with(title, json!({"name": "body"})), with(body, json!({"name": "title"})), tags]}),
            "",
        ),
        (
            json!({"fields": [title, with(body, json!({"id": null, "name": "text"})), tags]}),
            "body",
        ),
        (
            json!({"fields": [title, with(body, json!({"id": null, "name": "Body"})), tags]}),
            "body",
        ),
        (
            json!({"fields": [title, with(body, json!({"id": "other"})), tags]}),
            "body",
        ),
        (
            json!({"fields": [title, with(body, json!({"id": null, "type": "editor"})), tags]}),
            "body",
        ),
        (
            json!({"fields": [title, body, with(tags, json!({"maxSelect": null}))]}),
            "tags",
        ),
        (
            json!({"fields": [title, body, tags, with(tags, json!({"maxSelect": 1}))]}),
            "tags",
        ),
    ];
    for (data, lost) in cases {
        check(
            &pocketbase,
            &mut session,
            "pb_update_collection",
            json!({"collection": "POSTS", "data": data}),
            lost,
        );
    }
    reset(&pocketbase);
    let refused = [
        json!({"fields": null}),
        json!({"Fields": [title]}),
        json!({"fields": [title, with(body, json!({"ID": "other"})), tags]}),
        json!({"fields": [title, with(body, json!({"type": "number"})), tags]}),
        json!({"type": "view", "viewQuery": "select 1 as id"}),
    ];
    for data in refused {
        session.call(
            "pb_update_collection",
            json!({"collection": "posts", "data": data}),
        );
        assert_eq!(really_lost(&pocketbase, ""), BTreeSet::new(), "{data}");
    }
}

#[test]
fn an_import_names_exactly_what_it_drops() {
    let (pocketbase, mut session) = start();
    let [title, body, tags] = &fields();
    let refusal = session.call(
        "pb_import_collections",
        json!({"collections": [{"name": "other"}], "deleteMissing": true}),
    );
    assert_contains!(refusal.failed(), "drop the data in: users.");
    pocketbase.admin("DELETE", "/api/collections/users", Value::Null);

    let (moved, single) = (
        with(body, json!({"id": "other"})),
        with(tags, json!({"maxSelect": 1})),
    );
    let cases = [
        (json!({"name": "posts", "fields": [title]}), false, ""),
        (
            json!({"name": "posts", "fields": [title, moved]}),
            false,
            "",
        ),
        (
            json!({"name": "posts", "fields": [single]}),
            false,
            "posts.tags",
        ),
        (
            json!({"name": "posts", "fields": [with(&single, json!({"id": "other"}))]}),
            false,
            "",
        ),
        (json!({"name": "Posts", "fields": fields()}), true, ""),
        (
            json!({"id": "", "name": "posts", "fields": fields()}),
            true,
            "",
        ),
        (
            json!({"id": "posts_id", "name": "articles", "fields": fields()}),
            true,
            "",
        ),
        (
            json!({"name": "posts", "fields": [title, with(body, json!({"id": null})), tags]}),
            true,
            "",
        ),
        (
            json!({"name": "posts", "fields": [title, moved, tags]}),
            true,
            "posts.body",
        ),
        (
            json!({"name": "posts", "listRule": ""}),
            true,
            "posts.body, posts.tags, posts.title",
        ),
        (
            json!({"id": "another_id", "name": "posts", "fields": fields()}),
            true,
            "posts",
        ),
        (
            json!({"name": "articles", "fields": fields()}),
            true,
            "posts",
        ),
    ];
    for (collection, delete_missing, lost) in cases {
        let import = json!({"collections": [collection], "deleteMissing": delete_missing});
        check(
            &pocketbase,
            &mut session,
            "pb_import_collections",
            import,
            lost,
        );
    }
    let doubtful = [
        json!({"name": "posts", "fields": [with(body, json!({"id": null, "type": "number"}))]}),
        json!({"name": "posts", "fields": [with(body, json!({"type": "number"}))]}),
        json!({"id": "posts", "name": "posts", "fields": [single]}),
        json!({"id": "another_id", "name": "posts", "fields": [title]}),
        json!({"name": "posts", "type": "view", "viewQuery": "select 1 as id"}),
    ];
    for collection in doubtful {
        reset(&pocketbase);
        session.call(
            "pb_import_collections",
            json!({"collections": [collection]}),
        );
        assert_eq!(
            really_lost(&pocketbase, ""),
            BTreeSet::new(),
            "{collection}"
        );
    }
}

#[test]
fn an_auth_collection_keeps_its_system_fields_unasked() {
    let (pocketbase, mut session) = start();
    let before = pocketbase.create_user(super::INES);
    let mut change =
        json!({"collection": "users", "data": {"fields": [{"name": "name", "type": "text"}]}});
    assert_contains!(
        session
            .call("pb_update_collection", change.clone())
            .failed(),
        "in: avatar, created, updated."
    );
    change["confirm"] = json!("updated,created, avatar");
    session.call("pb_update_collection", change).ok();
    pocketbase.sign_in("users", text(&before["email"]), PocketBase::PASSWORD);
}
