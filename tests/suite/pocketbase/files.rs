//! Uploads and downloads.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    MockServer, PocketBase, Session, ToolResult, Value, assert_contains, assert_lacks, json,
};

use super::{INES, app_user, decode, enable_batches, file, start, text};

const MAX_FILE: usize = 10 << 20;
const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89";

fn with_papers() -> (PocketBase, Session) {
    let (pocketbase, session) = start();
    let fields = json!([
        {"name": "owner", "type": "text"},
        {"name": "extra", "type": "json"},
        {"name": "docs", "type": "file", "maxSelect": 5, "maxSize": 20 << 20},
        {"name": "sealed", "type": "file", "protected": true},
    ]);
    pocketbase.define_collection(
        json!({"name": "papers", "fields": fields, "viewRule": "owner = @request.auth.id"}),
    );
    (pocketbase, session)
}

fn create(session: &mut Session, data: Value) -> ToolResult {
    session.call(
        "pb_create_record",
        json!({"collection": "papers", "data": data}),
    )
}

fn download(session: &mut Session, record: &Value, name: &Value) -> ToolResult {
    session.call(
        "pb_download_file",
        json!({"collection": "papers", "recordId": record["id"], "filename": name}),
    )
}

/// The contents of the first record's `docs`, as the server has them.
fn stored(pocketbase: &PocketBase) -> Vec<String> {
    let record = &pocketbase.records("papers")[0];
    let fetch = |name| {
        let path = format!("/api/files/papers/{}/{}", text(&record["id"]), text(name));
        pocketbase.request(None, "GET", &path, Value::Null).text()
    };
    record["docs"]
        .as_array()
        .unwrap()
        .iter()
        .map(fetch)
        .collect()
}

#[test]
fn files_are_set_appended_and_removed_beside_other_values() {
    let (pocketbase, mut session) = with_papers();
    let wrapped = json!({"name": "año \"1\".txt", "base64": "b2\n5l", "type": "text/plain"});
    let record = create(
        &mut session,
        json!({"owner": "007", "extra": {"a": [1]}, "docs": [wrapped, file("b.txt", "two")]}),
    )
    .json();
    assert_eq!(
        (&record["owner"], &record["extra"]),
        (&json!("007"), &json!({"a": [1]}))
    );
    assert_eq!(stored(&pocketbase), ["one", "two"]);

    let data = json!({"docs+": file("c", "three"), "docs-": [record["docs"][0]]});
    session
        .call(
            "pb_update_record",
            json!({"collection": "papers", "id": record["id"], "data": data}),
        )
        .ok();
    assert_eq!(stored(&pocketbase), ["two", "three"]);

    enable_batches(&pocketbase);
    let url = format!("/api/collections/papers/records/{}", text(&record["id"]));
    let requests = json!([
        {"method": "POST", "url": "/api/collections/papers/records?fields=id", "body": {"sealed": file("s.txt", "s")}},
        {"method": "patch", "url": url, "body": {"docs+": [file("d.txt", "four")], "docs-": record["docs"][1]}},
    ]);
    session
        .call("pb_run_batch", json!({"requests": requests}))
        .ok();
    assert_eq!(stored(&pocketbase), ["three", "four"]);
    assert_contains!(pocketbase.records("papers")[1]["sealed"], ".txt");
}

#[test]
fn a_file_is_never_dropped_in_silence() {
    let (pocketbase, mut session) = with_papers();
    enable_batches(&pocketbase);
    let malformed = [
        json!({"docs": {"base64": "YQ=="}}),
        json!({"docs": {"name": "a", "base64": null}}),
        json!({"docs": {"name": "a", "Base64": "YQ=="}}),
        json!({"docs": {"name": "a", "base64": "not base64!"}}),
        json!({"docs": {"name": "a", "base64": "YQ==", "type": "a\r\nb"}}),
        json!({"docs": ["kept.txt", file("a", "a")]}),
        json!({"docs-": file("a", "a")}),
    ];
    for data in malformed {
        create(&mut session, data.clone()).failed();
        let item =
            json!({"method": "POST", "url": "/api/collections/papers/records", "body": data});
        session
            .call("pb_run_batch", json!({"requests": [item]}))
            .failed();
    }
    assert!(pocketbase.records("papers").is_empty());

    let misplaced = [
        json!({"dcos": file("a", "a")}),
        json!({"extra": file("a", "a")}),
        json!({"sealed": [file("a", "a"), file("b", "b")]}),
        json!({"docs": {"name": "a", "content": "YQ=="}}),
        json!({"extra": [1], "extra+": {}}),
    ];
    for data in misplaced {
        let item =
            json!({"method": "POST", "url": "/api/collections/papers/records", "body": data});
        for result in [
            create(&mut session, data),
            session.call("pb_run_batch", json!({"requests": [item]})),
        ] {
            assert_contains!(result.failed(), "saved, but without what was given for");
        }
    }
    let as_text = file("a", "a").to_string();
    assert_eq!(
        create(&mut session, json!({"extra": as_text})).json()["extra"],
        file("a", "a")
    );
}

#[test]
fn a_batch_item_is_held_to_a_record_route() {
    let mock = MockServer::start();
    let mut session = Session::isolated(vec![("POCKETBASE_URL", mock.url())]);
    let items = [
        json!({"method": "DELETE", "url": "/api/collections/posts"}),
        json!({"method": "DELETE", "url": "/api/collections/posts/records/.."}),
        json!({"method": "DELETE", "url": "/api/collections/posts/records"}),
        json!({"method": "GET", "url": "/api/collections/posts/records"}),
        json!({"method": "POST", "url": "http://other.invalid/api/collections/posts/records"}),
        json!({"method": "POST", "url": "/api/collections/posts/records", "Body": {"docs": file("a", "a")}}),
    ];
    for item in items {
        assert_contains!(
            session
                .call("pb_run_batch", json!({"requests": [item]}))
                .failed(),
            "Item 0"
        );
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn a_download_is_an_image_text_or_data_and_a_protected_one_follows_the_view_rule() {
    let (pocketbase, mut root) = with_papers();
    let (ines, token) = app_user(&pocketbase, INES);
    let docs = [file("a.png", PNG), file("b.bin", [0, 159, 146, 150])];
    let record = create(
        &mut root,
        json!({"owner": ines["id"], "docs": docs, "sealed": file("c.txt", "for Inés")}),
    )
    .json();

    let image = &download(&mut root, &record, &record["docs"][0]).ok().raw["content"][1];
    assert_eq!(
        (&image["type"], &image["mimeType"]),
        (&json!("image"), &json!("image/png"))
    );
    assert_eq!(decode(&image["data"]), PNG);
    let data = download(&mut root, &record, &record["docs"][1]).ok();
    assert_eq!(
        decode(&data.raw["content"][1]["resource"]["blob"]),
        [0, 159, 146, 150]
    );

    let mut owner = Session::isolated(pocketbase.environment_as(&token));
    let sealed = download(&mut owner, &record, &record["sealed"]).ok();
    assert_eq!(sealed.raw["content"][1]["resource"]["text"], "for Inés");
    assert_lacks!(sealed.raw, "eyJ");
    let (_, token) = app_user(&pocketbase, "other@example.test");
    let mut stranger = Session::isolated(pocketbase.environment_as(&token));
    assert_contains!(
        download(&mut stranger, &record, &record["sealed"]).failed(),
        "404"
    );
}

#[test]
fn ten_mebibytes_go_both_ways_and_one_byte_more_is_refused_by_name() {
    let (pocketbase, mut session) = with_papers();
    let mut bytes = vec![0; MAX_FILE];
    fastrand::Rng::with_seed(5).fill(&mut bytes);
    let record = create(&mut session, json!({"docs": file("large.bin", &bytes)})).json();
    let result = download(&mut session, &record, &record["docs"][0]).ok();
    assert!(decode(&result.raw["content"][1]["resource"]["blob"]) == bytes);

    bytes.push(0);
    let refused = create(&mut session, json!({"docs": file("larger.bin", &bytes)})).failed();
    assert_contains!(refused, "\"larger.bin\" is over the limit of 10 MiB");
    assert_eq!(pocketbase.records("papers").len(), 1);

    let name = text(&record["docs"][0]);
    let on_disk = format!(
        "pb_data/storage/{}/{}/{name}",
        text(&record["collectionId"]),
        text(&record["id"])
    );
    std::fs::write(pocketbase.directory().join(on_disk), bytes).unwrap();
    assert_contains!(
        download(&mut session, &record, &record["docs"][0]).failed(),
        name,
        "over the limit of 10 MiB"
    );
}

#[test]
fn one_redirect_to_storage_is_followed_without_credentials() {
    let pocketbase = PocketBase::start();
    let storage = MockServer::answering(Response::bytes(200, "text/plain", "stored"));
    let signed = format!("{}/bucket/a%20b.txt?X-Amz-Signature=a%2Fb", storage.url());
    let server = MockServer::answering(Response::redirect(307, &signed));
    let token = ("POCKETBASE_TOKEN", pocketbase.token().to_owned());
    let mut session = Session::isolated(vec![("POCKETBASE_URL", server.url()), token]);
    let (record, name) = (json!({"id": "r"}), json!("a.txt"));

    assert_eq!(
        download(&mut session, &record, &name).raw["content"][1]["resource"]["text"],
        "stored"
    );
    let followed = storage.take_requests().remove(0);
    assert_eq!(followed.target, "/bucket/a%20b.txt?X-Amz-Signature=a%2Fb");
    assert_lacks!(format!("{followed:?}"), "authorization", "eyJ");

    storage.on("*", Response::redirect(302, "/further"));
    assert_contains!(download(&mut session, &record, &name).failed(), "302");
    assert_eq!(storage.take_requests().len(), 1);

    let remote = vec![("POCKETBASE_URL", "http://pocketbase.invalid".to_owned())];
    let mut session = Session::isolated([remote, server.proxy_environment()].concat());
    assert_contains!(
        download(&mut session, &record, &name).failed(),
        "not followed"
    );
    assert!(storage.requests().is_empty());
    server.on(
        "GET /api/*",
        Response::redirect(302, "http://storage.invalid/a"),
    );
    server.on("GET /a", Response::bytes(200, "text/plain", "far away"));
    assert_eq!(
        download(&mut session, &record, &name).raw["content"][1]["resource"]["text"],
        "far away"
    );
}
