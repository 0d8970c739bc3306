//! Reading and writing rows.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Session, Value, assert_contains, column, json};

use super::{any_rebase, stand_in, unique};

/// Creates books in a genre of their own, and returns that genre.
fn shelve(session: &mut Session, books: Value) -> String {
    let genre = unique();
    for mut book in books.as_array().unwrap().clone() {
        book["genre"] = json!(genre);
        let arguments = json!({"collection": "books", "data": book});
        session.call("create_document", arguments).ok();
    }
    genre
}

fn in_genre(genre: &str, mut arguments: Value) -> Value {
    arguments["collection"] = json!("books");
    arguments["where"]["genre"] = json!(["==", genre]);
    arguments
}

fn titles(session: &mut Session, genre: &str, arguments: Value) -> Value {
    let page = session.call("list_documents", in_genre(genre, arguments));
    column(&page.json()["data"], "title")
}

#[test]
fn a_row_is_created_read_changed_and_deleted() {
    let (mut session, _rebase) = any_rebase();
    let data = json!({"title": "Salt 🌊", "year": 1990, "tags": ["sea"], "isbn": null});
    let created = session.call(
        "create_document",
        json!({"collection": "books", "data": data}),
    );
    assert_contains!(created.advice(), "collection \"books\"", "default");
    let id = created.json()["id"].take();
    let row = json!({"collection": "books", "id": id});

    assert_eq!(
        session.call("get_document", row.clone()).json(),
        created.json()
    );

    let change = json!({"collection": "books", "id": id, "data": {"year": {"$inc": 2}}});
    let changed = session.call("update_document", change).json();
    assert_eq!(
        (&changed["title"], &changed["year"]),
        (&json!("Salt 🌊"), &json!(1992))
    );

    let deleted = session.call("delete_document", row.clone()).ok();
    assert_contains!(
        deleted,
        format!("Deleted document {id} from books"),
        "default"
    );
    assert_contains!(
        session.call("get_document", row).failed(),
        "404",
        "NOT_FOUND"
    );
}

#[test]
fn every_operator_selects_the_rows_it_should() {
    let (mut session, _rebase) = any_rebase();
    let books = json!([
        {"title": "Salt", "year": 1990, "tags": ["sea"], "signed": true, "page": 3},
        {"title": "Tide, (2nd)", "year": 2001, "tags": ["sea", "sky"], "signed": false, "page": 9},
        {"title": "(untitled)", "tags": []},
        {"title": "null", "year": 2010},
    ]);
    let genre = shelve(&mut session, books);
    for (filter, expected) in [
        (json!({"year": ["==", 1990]}), json!(["Salt"])),
        (
            json!({"year": ["!=", 1990]}),
            json!(["Tide, (2nd)", "null"]),
        ),
        (
            json!({"year": [[">", 1990], ["<=", 2001]]}),
            json!(["Tide, (2nd)"]),
        ),
        (
            json!({"year": [[">=", 1990], ["<", 2001]]}),
            json!(["Salt"]),
        ),
        (json!({"year": "gte.2010"}), json!(["null"])),
        (json!({"year": ["==", null]}), json!(["(untitled)"])),
        (json!({"year": ["is-null", true]}), json!(["(untitled)"])),
        (
            json!({"page": ["is-not-null", null]}),
            json!(["Salt", "Tide, (2nd)"]),
        ),
        (
            json!({"page": [[">", 3], ["<", 10]]}),
            json!(["Tide, (2nd)"]),
        ),
        (json!({"signed": ["==", false]}), json!(["Tide, (2nd)"])),
        (json!({"title": ["==", "null"]}), json!(["null"])),
        (
            json!({"title": ["==", "(untitled)"]}),
            json!(["(untitled)"]),
        ),
        (
            json!({"title": ["in", ["Tide, (2nd)", "x"]]}),
            json!(["Tide, (2nd)"]),
        ),
        (json!({"title": ["in", "Salt"]}), json!(["Salt"])),
        (json!({"title": ["in", []]}), json!([])),
        (json!({"year": ["not-in", [1990, 2001]]}), json!(["null"])),
        (json!({"title": ["like", "S_l%"]}), json!(["Salt"])),
        (
            json!({"title": ["ilike", "%TIDE%"]}),
            json!(["Tide, (2nd)"]),
        ),
        (
            json!({"title": ["not-like", "%l%"]}),
            json!(["Tide, (2nd)"]),
        ),
        (json!({"title": ["not-ilike", "%T%"]}), json!(["null"])),
        (
            json!({"tags": ["array-contains", "sky"]}),
            json!(["Tide, (2nd)"]),
        ),
        (
            json!({"tags": ["array-contains-any", ["sea", "x"]]}),
            json!(["Salt", "Tide, (2nd)"]),
        ),
    ] {
        let arguments = json!({"where": filter, "orderBy": "id"});
        assert_eq!(
            titles(&mut session, &genre, arguments),
            expected,
            "{filter}"
        );
        let counted = session.call(
            "count_documents",
            in_genre(&genre, json!({"where": filter})),
        );
        assert_eq!(
            counted.json()["count"],
            expected.as_array().unwrap().len(),
            "{filter}"
        );
    }
}

#[test]
fn a_condition_that_the_server_would_misread_is_refused() {
    let (mut session, rebase) = stand_in();
    for condition in [
        json!(["is-null", false]),
        json!(["is-not-null", "false"]),
        json!(["not-in", ["x", null]]),
        json!(["in", null]),
        json!([">", null]),
        json!(["like", ["a%", "b%"]]),
        json!(["array-contains", ["sea", "sky"]]),
    ] {
        let arguments = json!({"collection": "books", "where": {"isbn": condition}});
        assert_contains!(
            session.call("list_documents", arguments).failed(),
            "not valid"
        );
    }
    assert!(rebase.requests().is_empty());
}

#[test]
fn an_id_that_only_starts_with_a_rows_key_does_not_get_that_row() {
    let (mut session, rebase) = stand_in();
    rebase.insert("books", json!({"title": "Salt"}));
    let uuid = "1f0c6a52-7d1e-4b7a-9c55-0e2f6d3b8a41";
    let mut get = |id| session.call("get_document", json!({"collection": "books", "id": id}));
    for id in [uuid, "1,2", "1.5"] {
        assert_contains!(get(id).failed(), "No row has the id");
    }
    rebase.on("*", Response::json(200, json!({"key": uuid, "stock": 1})));
    assert_eq!(get(uuid).json()["key"], uuid);
}

#[test]
fn an_id_that_only_starts_with_a_rows_key_does_not_change_that_row() {
    let (mut session, rebase) = stand_in();
    rebase.insert("books", json!({"title": "Salt"}));
    let before = rebase.rows("books");
    let uuid = "1f0c6a52-7d1e-4b7a-9c55-0e2f6d3b8a41";
    let row = json!({"collection": "books", "id": uuid});
    let change = json!({"collection": "books", "id": uuid, "data": {"title": "Tide"}});
    session.call("update_document", change).failed();
    session.call("delete_document", row.clone()).failed();
    assert_eq!(rebase.rows("books"), before);

    rebase.on("*", Response::json(200, json!({"id": uuid, "stock": 1})));
    session.call("delete_document", row).ok();
    assert_eq!(rebase.last_request().method, "DELETE");
}

#[test]
fn rows_are_sorted_paged_and_searched() {
    let (mut session, _rebase) = any_rebase();
    let books = json!([
        {"title": "Salt", "year": 1990},
        {"title": "Tide", "year": 2001},
        {"title": "Salt & tide+", "year": 2001},
    ]);
    let genre = shelve(&mut session, books);
    for (arguments, expected) in [
        (
            json!({"orderBy": "id:desc", "limit": 1}),
            json!(["Salt & tide+"]),
        ),
        (
            json!({"orderBy": [["year", "desc"], ["id", "asc"]]}),
            json!(["Tide", "Salt & tide+", "Salt"]),
        ),
        (json!({"searchString": "& TIDE+"}), json!(["Salt & tide+"])),
    ] {
        assert_eq!(titles(&mut session, &genre, arguments), expected);
    }

    let window = in_genre(&genre, json!({"orderBy": "id", "limit": 1, "offset": 1}));
    let page = session.call("list_documents", window).json();
    assert_eq!(column(&page["data"], "title"), json!(["Tide"]));
    assert_eq!(
        (&page["meta"]["total"], &page["meta"]["hasMore"]),
        (&json!(3), &json!(true))
    );
}

#[test]
fn fields_narrow_a_row_and_include_joins_a_relation() {
    let (mut session, _rebase) = any_rebase();
    let writer = json!({"collection": "writers", "data": {"name": "Ines"}});
    let writer = session.call("create_document", writer).json();
    let genre = shelve(
        &mut session,
        json!([{"title": "Salt", "writerId": writer["id"]}]),
    );
    let mut first = |arguments| {
        session
            .call("list_documents", in_genre(&genre, arguments))
            .json()["data"][0]
            .take()
    };

    let narrow = first(json!({"fields": ["title"]}));
    assert_eq!(narrow, json!({"id": narrow["id"], "title": "Salt"}));
    assert_eq!(
        first(json!({"include": ["writer"]}))["writer"]["name"],
        "Ines"
    );
}

#[test]
fn a_deleted_row_is_found_in_the_trash_and_restored() {
    let (mut session, _rebase) = any_rebase();
    let genre = shelve(&mut session, json!([{"title": "Salt"}, {"title": "Tide"}]));
    let page = session.call("list_documents", in_genre(&genre, json!({"orderBy": "id"})));
    let id = page.json()["data"][0]["id"].take();
    session
        .call("delete_document", json!({"collection": "books", "id": id}))
        .ok();

    assert_eq!(titles(&mut session, &genre, json!({})), json!(["Tide"]));
    assert_eq!(
        titles(&mut session, &genre, json!({"deleted": "only"})),
        json!(["Salt"])
    );
    let everything = in_genre(&genre, json!({"deleted": "include"}));
    assert_eq!(
        session.call("count_documents", everything).json()["count"],
        2
    );

    let restore = json!({"collection": "books", "id": id, "data": {"deletedAt": null}});
    session.call("update_document", restore).ok();
    assert_eq!(
        titles(&mut session, &genre, json!({"deleted": "only"})),
        json!([])
    );
}

#[test]
fn a_refusal_keeps_its_status_code_and_request_id() {
    let (mut session, _rebase) = any_rebase();
    let book = json!({"title": "Salt", "isbn": unique()});
    shelve(&mut session, json!([book]));
    for (tool, mut arguments, status, code) in [
        (
            "list_documents",
            json!({"limit": 1001}),
            400,
            "INVALID_LIMIT",
        ),
        (
            "list_documents",
            json!({"where": {"yaer": ["==", 1]}}),
            400,
            "UNKNOWN_FILTER_FIELD",
        ),
        (
            "create_document",
            json!({"data": {"title": "x", "titel": 1}}),
            400,
            "VALIDATION_UNKNOWN_FIELDS",
        ),
        ("create_document", json!({"data": book}), 409, "PG_23505"),
        ("get_document", json!({"id": 999_999_999}), 404, "NOT_FOUND"),
        (
            "delete_document",
            json!({"id": 999_999_999}),
            404,
            "NOT_FOUND",
        ),
    ] {
        arguments["collection"] = json!("books");
        let result = session.call(tool, arguments).failed();
        assert_contains!(result.advice(), "Error: ", status, code);
        assert_contains!(result.body(), "requestId");
    }
}

#[test]
fn a_missing_collection_does_not_look_like_a_missing_row() {
    let (mut session, _rebase) = stand_in();
    let mut get = |collection| {
        session
            .call("get_document", json!({"collection": collection, "id": 1}))
            .failed()
    };
    assert_contains!(get("boks").body(), "No such collection");
    assert_contains!(get("books").body(), "No such row");
}

#[test]
fn a_query_too_long_for_a_url_is_posted_or_on_an_old_backend_sent_as_it_is() {
    let (mut session, rebase) = stand_in();
    rebase.insert("books", json!({"title": "Salt"}));
    let ids: Vec<_> = (1..2000).collect();
    let arguments = json!({"collection": "books", "where": {"id": ["in", ids]}});

    assert_eq!(
        session.call("list_documents", arguments.clone()).json()["meta"]["total"],
        1
    );
    assert_eq!(
        session.call("count_documents", arguments.clone()).json()["count"],
        1
    );
    rebase.configure(|settings| settings.minor_version = 23);
    assert_eq!(
        session.call("list_documents", arguments).json()["meta"]["total"],
        1
    );

    let expected = [
        "POST /api/data/books/query",
        "POST /api/data/books/count",
        "POST /api/data/books/query",
        "GET /api/data/books",
    ];
    assert_eq!(rebase.routes(), expected);
}

#[test]
fn edge_44_an_embedded_file_is_replaced_by_its_size_unless_asked_for() {
    let (mut session, rebase) = stand_in();
    let file = |length| format!("data:image/png;base64,{}", "A".repeat(length));
    rebase.insert(
        "books",
        json!({"title": "Salt", "details": {"cover": file(1 << 20)}}),
    );
    rebase.insert("books", json!({"title": file(400)}));

    let page = session
        .call("list_documents", json!({"collection": "books"}))
        .json();
    let marker = &page["data"][0]["details"]["cover"];
    assert_eq!(
        (&marker["omitted"], &marker["bytes"]),
        (&json!("binary"), &json!(786_432))
    );

    let asked = json!({"collection": "books", "id": 2, "includeBinary": true});
    assert_eq!(
        session.call("get_document", asked).json()["title"],
        file(400)
    );

    let write_back =
        json!({"collection": "books", "id": 1, "data": {"details": {"cover": marker}}});
    assert_contains!(
        session.call("update_document", write_back).failed(),
        "marker"
    );
    assert_eq!(rebase.rows("books")[0]["details"]["cover"], file(1 << 20));
}
