//! The official TypeScript client, and a person in Chromium.

use std::fs;

use rebase_mcp_tests::gateway::{Gateway, Plan};
use rebase_mcp_tests::programs::{node, node_modules, on_path};
use rebase_mcp_tests::{PocketBase, RebaseStandIn, Run, Sandbox, Value, assert_contains, json};

use super::{ADA, BEN, Site, pocketbase_with_notes};

/// Runs `browser.mjs`. With `REBASE_TEST_SCREENSHOTS` set, it saves each page in that directory.
fn visit(gateway: &Gateway, visits: Value) -> Value {
    let sandbox = Sandbox::new();
    let script = sandbox.home().join("browser.mjs");
    fs::write(&script, include_str!("browser.mjs")).unwrap();
    std::os::unix::fs::symlink(node_modules(), sandbox.home().join("node_modules")).unwrap();
    let job = json!({
        "endpoint": gateway.resource(),
        "chromium": on_path("chromium").next().expect("no chromium: run `tests/run`"),
        "screenshots": std::env::var("REBASE_TEST_SCREENSHOTS").ok(),
        "visits": visits,
    });
    Run::of(
        sandbox.launch().command(node()).arg(script),
        job.to_string().as_bytes(),
    )
    .ok()
    .json()
}

#[test]
fn two_people_go_from_a_401_to_their_own_rows_on_pocketbase() {
    let pocketbase = pocketbase_with_notes("");
    let gateway = Plan::pocketbase(&pocketbase.url())
        .with(&["--name", "Field Notes"])
        .start();
    let call = json!({"name": "pb_list_records", "arguments": {"collection": "notes"}});
    let results = visit(
        &gateway,
        json!([
            {"name": "desktop", "email": ADA, "password": PocketBase::PASSWORD, "call": call},
            {"name": "phone", "email": BEN, "password": PocketBase::PASSWORD, "call": call, "phone": true, "modern": true},
        ]),
    );
    for (result, email) in [(&results[0], ADA), (&results[1], BEN)] {
        let rows = result["result"]["structuredContent"]["items"]
            .as_array()
            .unwrap();
        assert_eq!(
            (rows.len(), &rows[0]["text"]),
            (1, &json!(format!("of {email}")))
        );
        assert_contains!(result["result"]["content"][0]["text"], "<<<UNTRUSTED_DATA");
        assert_contains!(result["tools"], "pb_list_records");
    }
    assert_eq!(
        (&results[0]["revision"], &results[1]["revision"]),
        (&json!("2025-11-25"), &json!("2026-07-28"))
    );
}

#[test]
fn a_person_with_a_second_factor_grants_writing_on_rebase() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::with(|plan| plan.with(&["--name", "Library"]));
    rebase.edit_user(ada, |account| account.second_factor = true);
    let results = visit(
        gateway,
        json!([{
            "name": "second-factor", "phone": true, "dark": true, "tick": "Add to and change your data",
            "email": ADA, "password": RebaseStandIn::PASSWORD, "code": RebaseStandIn::MFA_CODE,
            "call": {"name": "create_document", "arguments": {"collection": "notes", "data": {"text": "hello"}}},
        }]),
    );
    assert_eq!(results[0]["result"]["structuredContent"]["ownerId"], *ada);
}
