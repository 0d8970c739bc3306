//! The official conformance suite, on the scenarios that apply to a server with tools alone.

use std::fs::{self, File};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use rebase_mcp_tests::gateway::Page;
use rebase_mcp_tests::http::{fetch, unused_port};
use rebase_mcp_tests::programs::{node, node_modules};
use rebase_mcp_tests::{MockServer, Run, Sandbox, assert_contains, json, wait_for, write_file};

use super::{ADA, ALL_DATA, Site};

/// These checks call tools and methods of the suite's own example server.
const NOT_APPLICABLE: &str = "server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
";

fn suite(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.launch().command(node());
    command.arg(node_modules().join("@modelcontextprotocol/conformance/dist/index.js"));
    command
}

fn conformance(arguments: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    write_file(sandbox.home().join("baseline.yml"), NOT_APPLICABLE);
    Run::of(suite(&sandbox).args(arguments), b"")
}

/// The suite cannot send a token, so it talks to a proxy that adds one.
fn passes(revision: &str, scenarios: &[&str]) {
    let target = Arc::new(OnceLock::<(String, String)>::new());
    let shared = target.clone();
    let proxy = MockServer::with_handler(move |request| {
        let (url, bearer) = shared.wait();
        let headers = request
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let headers = headers.filter(|(name, _)| {
            !["content-length", "transfer-encoding", "connection"].contains(name)
        });
        let headers: Vec<_> = headers
            .chain([("authorization", bearer.as_str())])
            .collect();
        let mut response = fetch(&request.method, url, &headers, &request.body).unwrap();
        response
            .headers
            .retain(|(name, _)| name != "content-length");
        response
    });
    let Site { gateway, .. } = &Site::with(|plan| plan.unlimited().public_url(&proxy.url()));
    let connection = gateway.connect(ADA, ALL_DATA);
    target
        .set((
            connection.endpoint,
            format!("Bearer {}", connection.access_token),
        ))
        .unwrap();
    for scenario in scenarios {
        let url = gateway.resource();
        let options = [
            "--spec-version",
            revision,
            "--scenario",
            scenario,
            "--expected-failures",
            "baseline.yml",
        ];
        let run = conformance(&[&["server", "--url", &url], &options[..]].concat()).ok();
        assert_contains!(run.output(), "SUCCESS");
    }
}

#[test]
fn legacy_scenarios() {
    passes(
        "2025-11-25",
        &[
            "server-initialize",
            "ping",
            "tools-list",
            "dns-rebinding-protection",
        ],
    );
}

#[test]
fn modern_scenarios() {
    let scenarios = [
        "server-stateless",
        "tools-list",
        "dns-rebinding-protection",
        "http-header-validation",
        "sep-2164-resource-not-found",
    ];
    passes("2026-07-28", &scenarios);
}

#[test]
fn authorization_server_metadata() {
    let Site { gateway, .. } = &Site::start();
    let scenario = "authorization-server-metadata-endpoint";
    let run = conformance(&[
        "authorization",
        "--url",
        &gateway.url,
        "--scenario",
        scenario,
    ])
    .ok();
    assert_contains!(run.output(), "SUCCESS");
}

#[test]
fn authorization_code_grant() {
    let (Site { gateway, .. }, sandbox) = (&Site::start(), Sandbox::new());
    let port = unused_port().to_string();
    let app = gateway.register_as(json!({"redirect_uris": ["http://127.0.0.1/callback"], "token_endpoint_auth_method": "none"}));
    let log = sandbox.root().join("output");
    let mut child = suite(&sandbox)
        .args(["authorization", "--url", &gateway.url, "--port", &port])
        .args(["--resource", &gateway.resource(), "--client-id", &app.id])
        .stdout(File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let output = || fs::read_to_string(&log).unwrap();
    let link = regex::Regex::new(r"(/api/oauth/authorize\?\S+)\s").unwrap();
    let link = wait_for("the link", || Some(link.captures(&output())?[1].to_owned()));
    let allowed = Page::of(&gateway.get(&link)).allow(gateway, ADA, &[]);
    let callback = allowed.header("location").unwrap();
    wait_for("the callback", || fetch("GET", callback, &[], b"").ok());
    assert!(child.wait().unwrap().success(), "{}", output());
    assert_contains!(output(), "✓ authorization-code-grant");
}
