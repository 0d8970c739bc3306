//! `rebase-mcpd serve` against a stateless server on the Node SDK.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rebase_mcp_tests::http::unused_port;
use rebase_mcp_tests::programs::node;
use rebase_mcp_tests::{Sandbox, wait_until};
use serde_json::json;

use crate::calls::{Caller, SESSIONS, check_if, race};
use crate::client::{HttpClient, tool_call};
use crate::contenders::peer;
use crate::samples::verdict;
use crate::stub;

/// An MCP server on a loopback port, which ends when this is dropped.
pub struct Endpoint {
    child: Child,
    port: u16,
}

impl Endpoint {
    pub fn ours(sandbox: &Sandbox, backend: &str, upstream: &str) -> Self {
        let (port, mut command) = (unused_port(), sandbox.launch().daemon_command());
        let address = format!("127.0.0.1:{port}");
        command.args([
            "serve",
            "--backend",
            backend,
            "--upstream",
            upstream,
            "--listen",
            &address,
        ]);
        // The limiter still counts every call.
        command.args([
            "--public-url",
            &format!("http://{address}"),
            "--rate-limit",
            "calls=1000000000",
        ]);
        Self::start(command.stderr(Stdio::null()), port)
    }

    fn start(command: &mut Command, port: u16) -> Self {
        let endpoint = Self {
            child: command.stdout(Stdio::null()).spawn().unwrap(),
            port,
        };
        wait_until("the server to listen", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        endpoint
    }

    pub fn connect(&self) -> HttpClient {
        HttpClient::connect(&format!("127.0.0.1:{}", self.port))
    }

    pub fn post(&self, token: &str, message: &[u8]) -> Vec<u8> {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             MCP-Protocol-Version: 2025-06-18\r\nContent-Length: {}\r\n\r\n",
            self.port,
            message.len()
        );
        [head.as_bytes(), message].concat()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn throughput() {
    let (upstream, sandbox, port) = (stub::start(20), Sandbox::new(), unused_port());
    let mut baseline = sandbox.launch().command(node());
    baseline
        .arg(peer("http-baseline.js"))
        .args([&upstream, &port.to_string()]);
    let endpoints = [
        (
            "rebase-mcpd serve",
            Endpoint::ours(&sandbox, "rebase", &upstream),
        ),
        ("SDK 1.32 baseline", Endpoint::start(&mut baseline, port)),
    ];
    let call = tool_call(
        "query_collection",
        json!({"collection": "posts", "limit": 20}),
    );
    let team = |(name, endpoint): &(&str, Endpoint)| {
        let caller = |_| {
            let (mut http, post) = (
                endpoint.connect(),
                endpoint.post("rk_live_benchmark", &call),
            );
            Box::new(move |is_checked| check_if(is_checked, http.exchange(&post))) as Caller
        };
        ((*name).to_owned(), (0..SESSIONS).map(caller).collect())
    };
    let rates = race(endpoints.iter().map(team).collect());
    verdict("calls a second", rates[0] / rates[1], 3.0);
}
