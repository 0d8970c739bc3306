//! What each protocol revision demands of a server.

use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::programs::VERSION;
use rebase_mcp_tests::{Era, MockServer, RebaseStandIn, Sandbox, assert_contains, json};
use regex::Regex;

#[test]
fn edge_38_initialize_echoes_each_legacy_revision_and_gives_the_real_version() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    for (asked, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2099-01-01", "2025-11-25"),
    ] {
        let mut session = sandbox
            .launch()
            .envs(rebase.environment())
            .era(Era::Legacy(asked))
            .session();
        let opening = session.opening();
        assert_eq!(opening["protocolVersion"], agreed);
        assert_eq!(opening["serverInfo"]["name"], "rebase-mcp-server");
        assert_eq!(opening["serverInfo"]["version"], VERSION);
        assert!(opening["capabilities"]["tools"].is_object());
        // Claude Code cuts instructions at 2 KB.
        assert!((1..2000).contains(&opening["instructions"].as_str().unwrap().len()));
        assert_eq!(session.result("ping", json!({})), json!({}));
        session.call("list_roles", json!({})).ok();
    }
}

#[test]
fn a_modern_client_needs_no_handshake() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let mut session = sandbox
        .launch()
        .envs(rebase.environment())
        .era(Era::Modern)
        .unopened_session();

    assert_eq!(
        session.call("list_roles", json!({})).ok().raw["resultType"],
        "complete"
    );
    let listing = session.result("tools/list", json!({}));
    assert!(listing["ttlMs"].is_u64(), "{}", listing["ttlMs"]);
    assert_eq!(listing["cacheScope"], "private");
    let discovery = session.result("server/discover", json!({}));
    assert_contains!(discovery["supportedVersions"], "2026-07-28");
    assert_contains!(discovery["instructions"], "UNTRUSTED_DATA");
    assert_eq!(session.request("ping", json!({}))["error"]["code"], -32601);
}

#[test]
fn a_client_may_probe_for_a_later_revision_and_then_fall_back() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    for (revision, code) in [("2099-01-01", json!(-32022)), ("2026-07-28", json!(null))] {
        let mut session = sandbox
            .launch()
            .envs(rebase.environment())
            .unopened_session();
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let probe = session.request("server/discover", json!({"_meta": meta}));
        assert_eq!(probe["error"]["code"], code, "{probe}");

        session.open();
        session.call("list_roles", json!({})).ok();
    }
}

#[test]
fn messages_before_the_handshake_do_not_end_the_session() {
    let (rebase, sandbox) = (RebaseStandIn::start(), Sandbox::new());
    let mut session = sandbox
        .launch()
        .envs(rebase.environment())
        .unopened_session();
    for method in ["tools/list", "no/such"] {
        let early = session.request(method, json!({}));
        assert!(
            [-32602, -32601]
                .map(|code| json!(code))
                .contains(&early["error"]["code"]),
            "{early}"
        );
        session.notify("notifications/initialized", json!({}));
        session.answer(&json!({"id": 7}), json!({}));
        session.result("ping", json!({}));
    }
    session.open();
    session.call("list_roles", json!({})).ok();
}

#[test]
fn an_unknown_tool_or_method_is_a_protocol_error() {
    let sandbox = Sandbox::new();
    for era in Era::BOTH {
        let mut session = sandbox.launch().era(era).session();
        let unknown = session.request("tools/call", json!({"name": "drop_everything"}));
        assert_eq!(unknown["error"]["code"], -32602);
        assert_contains!(unknown["error"]["message"], "drop_everything");
        assert_eq!(
            session.request("no/such", json!({}))["error"]["code"],
            -32601
        );
    }
}

#[test]
fn a_long_call_reports_progress_under_the_clients_own_token() {
    let (latch, sandbox) = (Latch::default(), Sandbox::new());
    let mock = MockServer::answering(Response::json(200, json!({})).after(&latch));
    let mut silent = sandbox.session(mock.environment());
    let mut session = sandbox.session(mock.environment());
    let untracked = silent.start_call("invoke_function", json!({"name": "slow"}));
    mock.wait_for_request("POST /api/functions/slow");
    let call = json!({"name": "invoke_function", "arguments": {"name": "slow"}, "_meta": {"progressToken": "p-1"}});
    let id = session.send("tools/call", call);

    assert_eq!(
        session.incoming("notifications/progress")["params"]["progressToken"],
        "p-1"
    );
    latch.open();
    session.finish_call(id).ok();
    silent.finish_call(untracked).ok();
    assert_eq!(json!(silent.take_unclaimed()), json!([]));
}

#[test]
fn a_call_that_outlasts_the_wait_becomes_a_job_and_runs_once() {
    let (latch, sandbox) = (Latch::default(), Sandbox::new());
    let run = json!({"log": {"success": true}});
    let mock = MockServer::answering(Response::json(200, run.clone()).after(&latch));
    let launch = sandbox.launch().envs(mock.environment());

    let mut hasty = launch.env("REBASE_MCP_WAIT", "0.1").session();
    let early = hasty
        .call("cron_trigger_job", json!({"jobId": "sweep"}))
        .ok();
    let job = Regex::new("job-[0-9a-f]+")
        .unwrap()
        .find(early.text())
        .unwrap();
    latch.open();

    let waited = launch
        .session()
        .call("rebase_job_wait", json!({"jobId": job.as_str()}));
    assert_eq!(waited.json(), run);
    assert_eq!(mock.routes(), ["POST /api/admin/cron/sweep/trigger"]);
}
