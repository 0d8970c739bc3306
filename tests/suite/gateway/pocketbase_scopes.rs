//! Chosen scopes on PocketBase, which has none of its own.

use rebase_mcp_tests::gateway::{Gateway, Plan};
use rebase_mcp_tests::{PocketBase, Value, assert_contains, assert_lacks, json};

use super::{ADA, ALL_DATA, connect_superuser, pocketbase_with_notes};

const NOTES: &str = "/api/collections/notes/records";
const TOPICS: &str = "/api/collections/topics/records";

fn start() -> (PocketBase, Gateway) {
    let pocketbase = pocketbase_with_notes("");
    pocketbase.admin(
        "PATCH",
        "/api/settings",
        json!({"batch": {"enabled": true}}),
    );
    let gateway = Plan::pocketbase(&pocketbase.url()).unlimited().start();
    (pocketbase, gateway)
}

fn batch(items: &[Value]) -> Value {
    json!({"requests": items})
}

#[test]
fn a_scope_decides_the_tools_and_the_collections() {
    let (pocketbase, gateway) = start();
    let reader = gateway.connect(ADA, "data:read:notes");
    assert_eq!(
        reader.tool_names(),
        [
            "pb_check_health",
            "pb_list_records",
            "pb_get_record",
            "pb_download_file"
        ]
    );
    reader
        .call("pb_list_records", json!({"collection": "notes"}))
        .ok();
    let topics = pocketbase.admin("GET", "/api/collections/topics", json!(null));
    for name in ["topics", "TOPICS", topics["id"].as_str().unwrap()] {
        reader.assert_needs(
            &format!("data:read:{name}"),
            "pb_list_records",
            json!({"collection": name}),
        );
    }
    let file = json!({"collection": "topics", "recordId": "a", "filename": "b"});
    reader.assert_needs("data:read:topics", "pb_download_file", file);
    reader.assert_needs(
        "data:write:notes",
        "pb_create_record",
        json!({"collection": "notes", "data": {}}),
    );
    let change = json!({"collection": "users", "newEmail": "thief@example.test"});
    gateway
        .connect(ADA, ALL_DATA)
        .assert_needs("full", "pb_request_email_change", change);
}

#[test]
fn files_go_up_and_come_down_under_the_data_scopes() {
    let (pocketbase, gateway) = start();
    let client = gateway.connect(ADA, "data:read:notes data:write:notes");
    let id = pocketbase.records("notes")[0]["id"].take();
    let data = json!({"file": {"name": "hello.txt", "base64": "aGVsbG8="}});
    let saved = client
        .call(
            "pb_update_record",
            json!({"collection": "notes", "id": id, "data": data}),
        )
        .json();
    let file = client.call(
        "pb_download_file",
        json!({"collection": "notes", "recordId": id, "filename": saved["file"]}),
    );
    assert_eq!(file.ok().raw["content"][1]["resource"]["text"], "hello");
}

#[test]
fn relations_are_followed_only_by_someone_who_may_read_every_collection() {
    let (_pocketbase, gateway) = start();
    let (narrow, broad) = (
        gateway.connect(ADA, "data:read:notes data:write:notes"),
        gateway.connect(ADA, "data:read"),
    );
    for (name, value) in [
        ("expand", "owner"),
        ("filter", "owner.name = ''"),
        ("filter", "id != '' // '\n&& owner.name = \"\" // '"),
        ("sort", "-topic.title"),
    ] {
        let arguments = json!({"collection": "notes", name: value});
        assert_contains!(
            narrow.call("pb_list_records", arguments.clone()).failed(),
            "needs the scope data:read."
        );
        broad.call("pb_list_records", arguments).ok();
    }
    let create = json!({"collection": "notes", "data": {}, "expand": "owner"});
    assert_contains!(
        narrow.call("pb_create_record", create).failed(),
        "needs the scope data:read."
    );
    let plain = json!({"collection": "notes", "filter": "text ~ 'example.test' && owner != ''"});
    assert_eq!(
        narrow.call("pb_list_records", plain).json()["totalItems"],
        1
    );
}

#[test]
fn every_item_of_a_batch_is_held_to_the_scopes() {
    let (pocketbase, gateway) = start();
    let topic = pocketbase.create_record("topics", json!({}))["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let client = gateway.connect(ADA, "data:write:notes");
    let allowed = json!({"method": "POST", "url": NOTES, "body": {"text": "new"}});
    let with = |item: Value| batch(&[allowed.clone(), item]);
    client.assert_needs(
        "data:write:topics",
        "pb_run_batch",
        with(json!({"method": "POST", "url": TOPICS})),
    );
    client.assert_needs(
        "data:delete:notes",
        "pb_run_batch",
        with(json!({"method": "DELETE", "url": format!("{NOTES}/a")})),
    );
    let with_file =
        json!({"method": "POST", "url": TOPICS, "body": {"f": {"name": "a", "base64": "YQ=="}}});
    client.assert_needs("data:write:topics", "pb_run_batch", with(with_file));
    for item in [
        json!({"method": "POST", "url": NOTES, "URL": TOPICS}),
        json!({"method": format!("DELETE {TOPICS}/{topic}?"), "url": NOTES}),
        json!({"method": "POST", "url": format!("{NOTES}/../../topics/records")}),
        json!({"method": "POST", "url": format!("{NOTES}?%65xpand=owner")}),
    ] {
        client.call("pb_run_batch", with(item)).failed();
    }
    assert_eq!(
        (
            pocketbase.records("notes").len(),
            pocketbase.records("topics").len()
        ),
        (2, 1)
    );
    client.call("pb_run_batch", with(allowed.clone())).ok();
    assert_eq!(pocketbase.records("notes").len(), 4);
}

#[test]
fn a_superusers_data_scopes_do_not_lead_to_full_access() {
    let (pocketbase, gateway) = start();
    let client = connect_superuser(&gateway, ALL_DATA);
    assert_eq!(
        client
            .call("pb_list_records", json!({"collection": "notes"}))
            .json()["totalItems"],
        2
    );
    let superusers = pocketbase.admin("GET", "/api/collections/_superusers", json!(null));
    for name in [
        "_superusers",
        "_SUPERUSERS",
        superusers["id"].as_str().unwrap(),
    ] {
        client.assert_needs(
            "full",
            "pb_create_record",
            json!({"collection": name, "data": {}}),
        );
        let item = json!({"method": "POST", "url": format!("/api/collections/{name}/records")});
        client.assert_needs("full", "pb_run_batch", batch(&[item]));
    }
    client.assert_needs("full", "pb_download_backup", json!({"key": "a.zip"}));
    client.assert_needs("full", "pb_run_sql", json!({"query": "SELECT 1"}));
    for (collection, filter) in [
        ("notes", "@collection._superusers.tokenKey ?~ 'a'"),
        ("notes", "@request.auth.email ~ 'a'"),
        ("notes", "owner.password ~ '$2a%'"),
        ("users", "tokenKey ~ 'a'"),
    ] {
        let probe = json!({"collection": collection, "filter": filter});
        assert_contains!(
            client.call("pb_list_records", probe).failed(),
            "needs the scope full"
        );
    }
}

#[test]
fn data_scopes_cannot_set_how_an_account_signs_in() {
    let (pocketbase, gateway) = start();
    pocketbase.admin(
        "PATCH",
        "/api/collections/users",
        json!({"manageRule": "id = @request.auth.id"}),
    );
    pocketbase.create_collection("contacts", &[("email", "text")]);
    let id = pocketbase.records("users")[0]["id"].take();
    let url = format!("/api/collections/users/records/{}", id.as_str().unwrap());
    let update = |data: &Value| json!({"collection": "users", "id": id, "data": data});
    let superuser = connect_superuser(&gateway, ALL_DATA);
    for client in [&superuser, &gateway.connect(ADA, ALL_DATA)] {
        for data in [
            json!({"password": "chosen-by-the-app", "passwordConfirm": "chosen-by-the-app"}),
            json!({"email": "app@example.test"}),
        ] {
            client.assert_needs("full", "pb_update_record", update(&data));
            let item = json!({"method": "PATCH", "url": url, "body": data});
            client.assert_needs("full", "pb_run_batch", batch(&[item]));
        }
        client
            .call("pb_update_record", update(&json!({"name": "Ada"})))
            .ok();
    }
    let contact = json!({"collection": "contacts", "data": {"email": ADA}});
    superuser.call("pb_create_record", contact).ok();
}

#[test]
fn a_declared_wildcard_does_not_reach_the_system_collections() {
    let pocketbase = pocketbase_with_notes("");
    let file = r#"
        [[scope]]
        name = "add"
        description = "Add records"
        methods = ["POST"]
        paths = ["/api/collections/*/records"]

        [[scope]]
        name = "invite"
        description = "Invite people"
        methods = ["POST"]
        paths = ["/api/collections/users/records"]
    "#;
    let gateway = Plan::pocketbase(&pocketbase.url())
        .with_file("--tools", file)
        .start();
    let account = |collection: &str| {
        let password = PocketBase::PASSWORD;
        let data =
            json!({"email": "cy@example.test", "password": password, "passwordConfirm": password});
        json!({"collection": collection, "data": data})
    };
    let client = connect_superuser(&gateway, "add");
    for collection in ["_superusers", "users"] {
        client.assert_needs("full", "pb_create_record", account(collection));
    }
    client.assert_needs(
        "full",
        "pb_create_record",
        json!({"collection": "_otps", "data": {}}),
    );
    client.call("pb_create_record", account("topics")).ok();
    connect_superuser(&gateway, "invite")
        .call("pb_create_record", account("users"))
        .ok();
}

#[test]
fn an_update_is_no_way_to_read() {
    let (pocketbase, gateway) = start();
    let id = pocketbase.records("notes")[0]["id"].take();
    let writer = gateway.connect(ADA, "data:write:notes");
    let upsert = json!({"method": "PUT", "url": NOTES, "body": {"id": id}});
    for (tool, arguments) in [
        (
            "pb_update_record",
            json!({"collection": "notes", "id": id, "data": {}}),
        ),
        ("pb_run_batch", batch(&[upsert])),
    ] {
        assert_lacks!(writer.call(tool, arguments).ok().raw.to_string(), ADA);
    }
}

#[test]
fn a_batch_item_cannot_forge_its_address() {
    let (_pocketbase, gateway) = start();
    let item = json!({"method": "POST", "url": NOTES, "headers": {"X-Forwarded-For": "192.0.2.1"}});
    let result = gateway
        .connect(ADA, "full")
        .call("pb_run_batch", batch(&[item]));
    assert_contains!(result.failed(), "cannot have headers");
}

#[test]
fn an_upload_to_a_text_field_does_not_tell_a_writer_whether_it_is_empty() {
    let (pocketbase, gateway) = start();
    let note = pocketbase.records("notes")[0].take();
    let empty = pocketbase.create_record("notes", json!({"owner": note["owner"]}));
    let writer = gateway.connect(ADA, "data:write:notes");
    let [of_filled, of_empty] = [note, empty].map(|note| {
        let data = json!({"text+": {"name": "a", "base64": "YQ=="}});
        let update = json!({"collection": "notes", "id": note["id"], "data": data});
        writer.call("pb_update_record", update).failed().to_string()
    });
    assert_eq!(of_filled, of_empty);
}

#[test]
fn consent_to_read_everything_does_not_become_full_access() {
    let pocketbase = pocketbase_with_notes("");
    let plan = Plan::pocketbase(&pocketbase.url());
    let gateway = plan.env("REBASE_MCP_READ_ONLY", "true").start();
    let [everything, data] = ["full", "data:read"].map(|scope| gateway.connect(ADA, scope));
    let gateway = gateway.restart();
    assert_eq!(everything.at(&gateway).status(), 200);

    let writable = gateway.plan.clone().env("REBASE_MCP_READ_ONLY", "false");
    drop(gateway);
    let gateway = writable.start();
    assert_eq!(everything.at(&gateway).status(), 401);
    assert_eq!(data.at(&gateway).status(), 200);
}
