//! Updates that PocketBase would answer by deleting a record's files.

use rebase_mcp_tests::{PocketBase, Session, ToolResult, Value, assert_contains, json};

use super::{INES, app_user, enable_batches, file, start, text, through_relay};

const RECORDS: &str = "/api/collections/papers/records";

/// A server with one record, which any account may read and change.
fn with_paper() -> (PocketBase, Session, Value) {
    let (pocketbase, mut root) = start();
    enable_batches(&pocketbase);
    let fields = json!([
        {"name": "title", "type": "text"},
        {"name": "extra", "type": "json"},
        {"name": "docs", "type": "file", "maxSelect": 5},
        {"name": "sealed", "type": "file", "protected": true},
    ]);
    let rule = "@request.auth.id != ''";
    pocketbase.define_collection(
        json!({"name": "papers", "fields": fields, "viewRule": rule, "createRule": rule, "updateRule": rule}),
    );
    let data =
        json!({"docs": [file("a.txt", "a"), file("b.txt", "b")], "sealed": file("c.txt", "c")});
    let paper = root.call(
        "pb_create_record",
        json!({"collection": "papers", "data": data}),
    );
    (pocketbase, root, paper.json())
}

fn update(session: &mut Session, paper: &Value, data: &Value) -> ToolResult {
    let arguments = json!({"collection": "papers", "id": paper["id"], "data": data});
    session.call("pb_update_record", arguments)
}

fn batch(session: &mut Session, requests: Value) -> ToolResult {
    session.call("pb_run_batch", json!({"requests": requests}))
}

#[test]
fn a_value_that_is_no_file_deletes_nothing() {
    let (pocketbase, root, paper) = with_paper();
    let ines = Session::isolated(pocketbase.environment_as(&app_user(&pocketbase, INES).1));
    let misspelt = json!({"name": "d.txt", "content": "ZA=="});
    let (deletes, refused) = ("would delete them. Nothing was done", "HTTP 400");
    let cases = [
        (json!({"docs": misspelt}), deletes),
        (json!({"sealed": misspelt}), deletes),
        (json!({"docs": {}, "sealed": file("e.txt", "e")}), deletes),
        (json!({"docs": [paper["docs"][0], misspelt]}), deletes),
        (json!({"docs+": misspelt, "docs-": paper["docs"]}), deletes),
        (json!({"docs": [null]}), deletes),
        (json!({"docs": [""]}), deletes),
        (json!({"docs": [paper["docs"]]}), deletes),
        (json!({"docs": [paper["docs"].to_string()]}), deletes),
        (json!({"sealed+": file("e.txt", "e")}), "holds one value"),
        (json!({"docs": "stray"}), refused),
        (json!({"docs": misspelt.to_string()}), refused),
        (json!({"sealed": 5}), refused),
        (json!({"sealed": [false]}), refused),
    ];
    let url = format!("{RECORDS}/{}?fields=id", text(&paper["id"]));
    for mut session in [root, ines] {
        for (mut data, complaint) in cases.clone() {
            data["id"] = paper["id"].clone();
            let before = json!({"method": "POST", "url": RECORDS, "body": {}});
            let results = [
                update(&mut session, &paper, &data),
                batch(
                    &mut session,
                    json!([before, {"method": "PATCH", "url": url, "body": data}]),
                ),
                batch(
                    &mut session,
                    json!([{"method": "PUT", "url": RECORDS, "body": data}]),
                ),
            ];
            assert_eq!(
                json!(pocketbase.records("papers")),
                json!([paper]),
                "{data}"
            );
            for result in results {
                assert_contains!(result.failed(), complaint);
            }
        }
    }
}

#[test]
fn json_fields_and_deliberate_changes_to_files_pass() {
    let (pocketbase, _root, paper) = with_paper();
    let mut ines = Session::isolated(pocketbase.environment_as(&app_user(&pocketbase, INES).1));
    for before in [
        json!(["like_a1b2c3d4e5.txt"]),
        json!(["a/.."]),
        json!({"a": 1}),
    ] {
        for extra in [before, json!([{"name": "a"}, null])] {
            let saved = update(&mut ines, &paper, &json!({"extra": extra})).json();
            assert_eq!(saved["extra"], extra);
        }
    }
    let (made, upserted) = ("m".repeat(15), "u".repeat(15));
    let requests = json!([
        {"method": "POST", "url": RECORDS, "body": {"id": made}},
        {"method": "PATCH", "url": format!("{RECORDS}/{made}"), "body": {"extra": {}}},
        {"method": "PUT", "url": RECORDS, "body": {"id": upserted, "extra": {}}},
    ]);
    batch(&mut ines, requests).ok();

    let swap = json!({"docs": null, "sealed-": paper["sealed"], "sealed+": file("new.txt", "n")});
    let saved = update(&mut ines, &paper, &swap).json();
    assert_eq!(saved["docs"], json!([]));
    assert_contains!(saved["sealed"], "new_");
}

#[test]
fn an_account_that_cannot_read_the_record_sends_json_as_text() {
    let (pocketbase, _root, paper) = with_paper();
    pocketbase.admin(
        "PATCH",
        "/api/collections/papers",
        json!({"viewRule": null}),
    );
    let mut ines = Session::isolated(pocketbase.environment_as(&app_user(&pocketbase, INES).1));
    let refusal = update(&mut ines, &paper, &json!({"docs": {}})).failed();
    assert_contains!(refusal, "Nothing was done", "string of JSON");
    update(&mut ines, &paper, &json!({"extra": r#"{"a":1}"#})).ok();
    let stored = &pocketbase.records("papers")[0];
    assert_eq!(
        (&stored["docs"], &stored["extra"]),
        (&paper["docs"], &json!({"a": 1}))
    );
}

#[test]
fn an_ordinary_update_does_not_read_the_record() {
    let (pocketbase, _root, paper) = with_paper();
    let (relay, mut session) = through_relay(&pocketbase, pocketbase.token());
    let data = json!({"title": "Salt", "extra": ["a", 1], "docs": [paper["docs"][1]], "sealed": file("e.txt", "e")});
    update(&mut session, &paper, &data).ok();
    let methods = Vec::from_iter(relay.requests().into_iter().map(|it| it.method));
    assert_eq!(methods, ["POST", "PATCH"]);
}
