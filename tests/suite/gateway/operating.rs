//! Starting, stopping and storing.

use std::fs;

use rebase_mcp_tests::gateway::Plan;
use rebase_mcp_tests::{Sandbox, assert_contains, assert_lacks, json};

use super::{ADA, Site};

const UPSTREAM: &str = "http://backend.invalid";

#[track_caller]
fn complaint(plan: Plan) -> String {
    plan.try_start().err().expect("the gateway started")
}

#[test]
fn it_says_why_it_will_not_start() {
    let sandbox = Sandbox::new();
    let run = |arguments: &[&str]| {
        sandbox
            .run(&[&["serve"], arguments].concat())
            .exits(1)
            .stderr
    };
    assert_contains!(run(&[]), "--backend");
    assert_contains!(run(&["--backend", "rebase"]), "--upstream");
    assert_contains!(
        run(&["--backend", "rebase", "--upstream", UPSTREAM]),
        "REBASE_PUBLIC_URL"
    );
    assert_contains!(run(&["connections"]), "--data-dir");

    let plan = || Plan::rebase(UPSTREAM);
    assert_contains!(complaint(plan().public_url("http://app.invalid")), "https");
    assert_contains!(
        complaint(plan().public_url("https://app.invalid/mcp")),
        "without the path"
    );
    assert_contains!(
        complaint(plan().env("REBASE_MCP_SECRET", "short")),
        "32 characters"
    );
    assert_contains!(
        complaint(plan().env("REBASE_MCP_OPEN_REGISTRATION", "nope")),
        "nope"
    );
    assert_lacks!(
        complaint(Plan::rebase("http://root:hunter2@backend.invalid")),
        "hunter2"
    );
    for (options, reason) in [
        (["--path", "/{mcp}"], "--path"),
        (["--groups", "sql"], "no group or tool"),
        (["--groups", "none"], "no tool"),
        (["--allowed-origin", "*"], "--allowed-origin"),
        (["--trusted-proxy", "proxy.invalid"], "10.0.0.0/8"),
        (["--rate-limit", "everything=1"], "sign-in"),
        (["--tools", "absent.toml"], "absent.toml"),
        (
            ["--database-url", "postgres://db.invalid/app"],
            "REBASE_MCP_SECRET",
        ),
    ] {
        assert_contains!(complaint(plan().with(&options)), reason);
    }
    let scope = |name: &str, path: &str| {
        let entry = format!(
            "[[scope]]\nname = '{name}'\ndescription = 'x'\nmethods = ['GET']\npaths = ['{path}']"
        );
        complaint(plan().with_file("--tools", &entry))
    };
    assert_contains!(scope("data:read", "/a"), "reserved");
    assert_contains!(scope("reports", "/api/report*"), "whole segment");
}

#[test]
fn the_path_can_be_chosen() {
    let gateway = Plan::rebase(UPSTREAM)
        .with(&["--path", "/agents/v1/"])
        .start();
    assert_eq!(
        (gateway.get("/agents/v1").status, gateway.get("/mcp").status),
        (401, 404)
    );
    let metadata = gateway
        .get("/.well-known/oauth-protected-resource/agents/v1")
        .value();
    assert_eq!(metadata["resource"], format!("{}/agents/v1", gateway.url));
    assert_eq!(gateway.get("/health").value(), json!({"status": "ok"}));
}

#[test]
fn connections_survive_a_crash_and_a_wrong_secret() {
    let Site {
        gateway,
        rebase: _rebase,
        ..
    } = Site::start();
    let connection = gateway.connect(ADA, "");
    let plan = gateway.plan.clone();
    assert_contains!(complaint(plan.clone()), "--data-dir of its own");
    drop(gateway);
    assert_contains!(
        complaint(plan.clone().env("REBASE_MCP_SECRET", &"x".repeat(32))),
        "another secret"
    );
    let secret = plan.data_directory().join("secret");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&secret.metadata().unwrap()) & 0o777,
        0o600
    );
    let successor = plan
        .env("REBASE_MCP_SECRET", &fs::read_to_string(secret).unwrap())
        .start();
    assert_eq!(connection.refreshed(&successor).status(), 200);
}

#[cfg(unix)]
#[test]
fn a_signal_lets_the_call_in_hand_finish() {
    use rebase_mcp_tests::http::{Latch, Response};
    use rebase_mcp_tests::process::{Signal, signal};
    let Site {
        mut gateway,
        rebase,
        ..
    } = Site::start();
    let (connection, latch) = (gateway.connect(ADA, ""), Latch::default());
    rebase.on(
        "GET /api/data/books/count",
        Response::json(200, json!({"count": 3})).after(&latch),
    );
    let call = std::thread::spawn(move || {
        connection.call("count_documents", json!({"collection": "books"}))
    });
    rebase.wait_for_request("GET /api/data/books/count");
    signal(gateway.pid(), Signal::Term);
    rebase_mcp_tests::wait_until("the gateway to notice", || {
        gateway.log().contains("stopping")
    });
    latch.open();
    assert_eq!(call.join().unwrap().json(), json!({"count": 3}));
    assert_eq!(gateway.exit_code(), Some(0));
}

#[test]
fn it_uses_no_credential_from_its_environment_and_starts_no_daemon() {
    let key = rebase_mcp_tests::RebaseStandIn::SERVICE_KEY;
    let Site {
        gateway, rebase, ..
    } = &Site::with(|plan| {
        plan.env("REBASE_SERVICE_KEY", key)
            .env("REBASE_API_TOKEN", key)
    });
    gateway
        .connect(ADA, "")
        .call("list_collections", json!({}))
        .ok();
    assert!(
        rebase
            .requests()
            .iter()
            .all(|request| request.bearer() != Some(key))
    );
    let state = gateway.plan.data_directory().join("..");
    assert_eq!(fs::read_dir(state).unwrap().count(), 1);
}

#[test]
fn its_code_knows_nothing_of_projects_sessions_or_child_processes() {
    let forbidden =
        regex::Regex::new(r"\b(projects|supervisor|session|process|keyring_core)::").unwrap();
    let mut paths = vec![rebase_mcp_tests::programs::repository().join("daemon/src/gateway")];
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => assert!(
                !forbidden.is_match(&fs::read_to_string(&path).unwrap()),
                "{path:?}"
            ),
        }
    }
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let names = [
        "OPEN_REGISTRATION",
        "DATABASE_URL",
        "DATA_DIR",
        "TRUSTED_PROXIES",
        "SECRET",
        "PATH",
    ];
    let empty = |plan: Plan, name| plan.env(&format!("REBASE_MCP_{name}"), "");
    let Site { gateway, .. } = &Site::with(|plan| names.into_iter().fold(plan, empty));
    assert_eq!(gateway.connect(ADA, "").status(), 200);
}
