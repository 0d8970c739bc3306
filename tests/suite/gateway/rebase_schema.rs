//! Listing and describing Rebase's collections.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseStandIn, json};

use super::rebase_tools::books;
use super::{ADA, Site};

#[test]
fn the_schema_is_limited_to_the_grant_on_old_and_new_backends() {
    for minor_version in [25, 31] {
        let Site {
            gateway, rebase, ..
        } = &Site::start();
        rebase.configure(|settings| settings.minor_version = minor_version);
        let client = gateway.connect(ADA, "data:read:books data:write:notes");
        let listing = client.call("list_collections", json!({}));
        assert_eq!(listing.json()["collections"].as_array().unwrap().len(), 1);
        assert!(listing.raw.get("structuredContent").is_none());
        let schema = client.call("describe_collection", books(json!({}))).json();
        assert_eq!(schema["row"]["properties"]["year"]["type"], "integer");
        assert_eq!(
            schema["row"]["properties"]["tags"]["items"]["type"],
            "string"
        );
        assert_eq!(schema["create"]["required"], json!(["title"]));
        if minor_version == 31 {
            assert_eq!(schema["softDeleteField"], "deletedAt");
            assert_eq!(
                schema["row"]["properties"]["writerId"]["x-references"],
                "writers"
            );
            assert!(schema.get("rls").is_none());
        }
    }
}

#[test]
fn a_schema_file_stands_in_when_the_backend_shows_none() {
    let saved = RebaseStandIn::start()
        .request(None, "GET", "/api/docs", json!(null))
        .text();
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| plan.with_file("--schema-file", &format!("\u{feff}{saved}")));
    rebase.configure(|settings| settings.production = true);
    let schema = gateway
        .connect(ADA, "")
        .call("describe_collection", books(json!({})))
        .json();
    assert_eq!(schema["create"]["required"], json!(["title"]));
}

#[test]
fn a_tables_enums_are_kept_and_what_the_server_fills_in_is_not_asked_for() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let columns = json!([
        {"key": "state", "type": {"kind": "enum", "values": ["draft", "live"]}, "nullable": false},
        {"key": "rank", "type": {"kind": "integer"}, "nullable": false, "default": 0, "oneOf": [0, 1]},
        {"key": "slug", "type": {"kind": "text"}, "nullable": false, "readOnly": true},
    ]);
    rebase.on(
        "GET /api/schema/tables",
        Response::json(200, json!([{"slug": "books", "columns": columns}])),
    );
    let schema = gateway
        .connect(ADA, "")
        .call("describe_collection", books(json!({})))
        .json();
    assert_eq!(
        schema["create"],
        json!({
            "type": "object",
            "properties": {
                "state": {"type": "string", "enum": ["draft", "live"]},
                "rank": {"type": "integer", "enum": [0, 1]},
            },
            "required": ["state"],
        })
    );
    assert_eq!(schema["row"]["properties"]["slug"]["type"], "string");
}
