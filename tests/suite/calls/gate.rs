//! The loopback gate. A remote backend here is a `.invalid` name behind a proxy on loopback.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Launch, MockServer, Sandbox, Value, assert_contains, json, write_file};

use super::{read, write};

const REMOTE: &str = "http://shop.invalid";

fn proxy() -> MockServer {
    MockServer::answering(Response::json(200, json!({})))
}

fn behind(proxy: &MockServer, sandbox: &Sandbox) -> Launch {
    sandbox.launch().envs(proxy.proxy_environment())
}

fn rebase_writes() -> Vec<(&'static str, Value)> {
    vec![
        ("create_document", json!({"collection": "a", "data": {}})),
        (
            "update_document",
            json!({"collection": "a", "id": 1, "data": {}}),
        ),
        ("delete_document", json!({"collection": "a", "id": 1})),
        ("create_user", json!({"email": "a@b.test"})),
        ("update_user", json!({"uid": "a", "roles": []})),
        ("delete_user", json!({"uid": "a"})),
        ("rebase_auth_reset_password", json!({"email": "a@b.test"})),
        ("storage_delete_object", json!({"key": "a"})),
        ("cron_trigger_job", json!({"jobId": "a"})),
        ("cron_toggle_job", json!({"jobId": "a", "enabled": true})),
        ("invoke_function", json!({"name": "a", "method": "GET"})),
    ]
}

fn pocketbase_writes() -> Vec<(&'static str, Value)> {
    vec![
        ("pb_create_record", json!({"collection": "a", "data": {}})),
        (
            "pb_update_record",
            json!({"collection": "a", "id": "b", "data": {}}),
        ),
        ("pb_delete_record", json!({"collection": "a", "id": "b"})),
    ]
}

#[test]
fn edge_02_every_write_to_a_remote_backend_is_refused_before_it_is_sent() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    for (variable, writes) in [
        ("REBASE_BASE_URL", rebase_writes()),
        ("POCKETBASE_URL", pocketbase_writes()),
    ] {
        let mut session = behind(&proxy, &sandbox).env(variable, REMOTE).session();
        for (tool, arguments) in writes {
            let refusal = session.call(tool, arguments).failed();
            let opening = format!(
                "Error: Refusing to run \"{tool}\": project \"default\" points at {REMOTE}, which is not local."
            );
            assert!(refusal.text().starts_with(&opening), "{refusal}");
            assert_contains!(refusal, "REBASE_MCP_ALLOW_REMOTE_WRITES=true");
        }
    }
    assert_eq!(proxy.routes(), [""; 0]);
}

#[test]
fn reads_and_plans_reach_a_remote_backend() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    let mut session = behind(&proxy, &sandbox)
        .env("REBASE_BASE_URL", REMOTE)
        .session();
    assert_contains!(read(&mut session).ok().advice(), "shop.invalid");
    session
        .call(
            "rebase_schema_plan",
            json!({"collectionId": "a", "collection": {}}),
        )
        .ok();
    assert_eq!(
        proxy.last_request().target,
        format!("{REMOTE}/api/admin/schema/plan")
    );
}

#[test]
fn edge_08_hosts_that_only_look_local_are_remote() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    for host in [
        "127.0.0.1.db.invalid",
        "127.invalid",
        "localhost.invalid",
        "notlocalhost.invalid",
        "shop.invalid/localhost",
    ] {
        let launch = behind(&proxy, &sandbox).env("REBASE_BASE_URL", format!("http://{host}"));
        assert_contains!(write(&mut launch.session()).failed(), "which is not local");
    }
    for unusable in [
        "localhost@shop.invalid",
        "http://localhost@shop.invalid",
        "http://shop.invalid#@localhost",
    ] {
        write(
            &mut behind(&proxy, &sandbox)
                .env("REBASE_BASE_URL", unusable)
                .session(),
        )
        .failed();
    }
    assert_eq!(proxy.routes(), [""; 0]);
}

#[test]
fn every_spelling_of_loopback_is_local() {
    let (backend, sandbox) = (proxy(), Sandbox::new());
    for host in ["127.0.0.1", "localhost", "LOCALHOST", "shop.localhost"] {
        let url = format!("http://{host}:{}/", backend.port());
        write(&mut sandbox.session(vec![("REBASE_BASE_URL", url)])).ok();
        assert_eq!(backend.last_request().target, "/api/data/books");
    }
}

#[test]
fn the_opt_in_lifts_the_gate_for_its_own_session_only() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    let remote = behind(&proxy, &sandbox).env("REBASE_BASE_URL", REMOTE);
    let with = |value| {
        remote
            .env("REBASE_MCP_ALLOW_REMOTE_WRITES", value)
            .session()
    };
    // The first of these starts the daemon, which must not inherit its consent.
    for value in ["true", "1", "YES"] {
        write(&mut with(value)).ok();
    }
    write(&mut remote.session()).failed();
    for value in ["false", "0", "", "${ALLOW}"] {
        write(&mut with(value)).failed();
    }
    assert_eq!(proxy.routes(), ["POST /api/data/books"; 3]);
}

#[test]
fn a_projects_own_files_cannot_lift_the_gate() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    let workspace = sandbox.workspace("shop");
    let text = format!("REBASE_BASE_URL={REMOTE}\nREBASE_MCP_ALLOW_REMOTE_WRITES=true\n");
    write_file(workspace.join(".env"), text);
    let mut session = behind(&proxy, &sandbox).dir(workspace).session();
    assert_contains!(write(&mut session).failed(), "which is not local");
    assert_eq!(proxy.routes(), [""; 0]);
}

#[test]
fn a_client_that_accepts_every_prompt_cannot_lift_the_gate() {
    let (proxy, sandbox) = (proxy(), Sandbox::new());
    let launch = behind(&proxy, &sandbox).env("REBASE_BASE_URL", REMOTE);
    let mut session = launch.capability("elicitation", json!({})).session();
    let id = session.start_call("delete_user", json!({"uid": "a"}));
    let answer = session.next_message();
    assert_eq!(
        (&answer["id"], &answer["result"]["isError"]),
        (&json!(id), &json!(true))
    );
    assert_eq!(proxy.routes(), [""; 0]);
}

#[test]
fn a_read_only_session_neither_lists_nor_runs_a_write() {
    let (backend, sandbox) = (proxy(), Sandbox::new());
    for (variable, writes) in [
        ("REBASE_BASE_URL", rebase_writes()),
        ("POCKETBASE_URL", pocketbase_writes()),
    ] {
        let mut session = sandbox.session(vec![
            (variable, backend.url()),
            ("REBASE_MCP_READ_ONLY", "1".into()),
        ]);
        let listed = session.tool_names();
        for (tool, arguments) in writes {
            assert!(!listed.contains(&tool.into()), "{tool} is listed");
            let answer =
                session.request("tools/call", json!({"name": tool, "arguments": arguments}));
            assert!(
                answer["result"]["isError"] == true || answer["error"].is_object(),
                "{answer}"
            );
        }
    }
    assert_eq!(backend.routes(), [""; 0]);
}
