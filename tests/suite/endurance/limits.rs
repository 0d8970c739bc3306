//! Input past each limit, and the costliest input below one, with memory and processor time capped.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    MockServer, Sandbox, Session, ToolResult, assert_contains, json, write_file,
};

/// For the shim, and so for the daemon that it starts. A process that passes one is ended.
const CAPS: &str = "ulimit -d 262144 && ulimit -t 40";

struct Capped {
    session: Session,
    mock: MockServer,
    sandbox: Sandbox,
}

impl Capped {
    fn new() -> Capped {
        let (mock, sandbox) = (
            MockServer::answering(Response::json(200, json!({}))),
            Sandbox::new(),
        );
        let launch = sandbox.launch().dir(sandbox.workspace("app"));
        let launch = launch
            .envs(mock.environment())
            .env("REBASE_MCP_TOOLS", "all");
        let mut command = launch.command("sh");
        command.args(["-c", &format!("{CAPS} && exec \"$0\"")]);
        command.arg(launch.shim_command().get_program());
        let mut session = launch.session_over(command);
        session.open();
        Capped {
            session,
            mock,
            sandbox,
        }
    }

    /// Sends a line, and returns its answer as text once the same daemon has served another call.
    fn answer_to(&mut self, line: String) -> String {
        let daemon = self.sandbox.daemon_pid();
        self.session.send_line(line);
        let answer = self.session.next_message().to_string();
        self.session.call("list_roles", json!({})).ok();
        assert_eq!(self.sandbox.daemon_pid(), daemon);
        answer
    }

    fn call(&mut self, tool: &str, arguments: &str) -> String {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.answer_to(format!(
            r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":"big"}}"#
        ))
    }

    fn read(&mut self, response: Response) -> ToolResult {
        self.mock.once("*", response);
        self.session
            .call("list_documents", json!({"collection": "a"}))
    }
}

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}

/// JSON that serde_json would parse again at each of `levels`, with a fresh depth limit each time.
fn reparsed(levels: usize) -> String {
    let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(100));
    (0..levels).fold("0".into(), |inner: String, _| {
        let inner = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!(r#"{open}{{"$serde_json::private::RawValue":"{inner}"}}{close}"#)
    })
}

#[test]
fn a_request_past_a_limit_is_refused_by_its_name() {
    let mut capped = Capped::new();
    let data = |value: &str| format!(r#"{{"collection":"a","data":{{"a":{value}}}}}"#);
    let many = zeros(3_000_000);
    for (arguments, limit) in [
        (data(&format!("\"{}\"", "x".repeat(16 << 20))), "16 MiB"),
        (data(&("[".repeat(1 << 20) + &"]".repeat(1 << 20))), "128"),
        (data(&many), "500,000"),
        (json!(data(&many)).to_string(), "500,000"),
        (
            json!({"collection": "a", "data": many}).to_string(),
            "500,000",
        ),
        (data(&reparsed(300)), "reserves"),
        (
            json!({"collection": "a".repeat(40_000), "data": {}}).to_string(),
            "32 KiB",
        ),
    ] {
        assert_contains!(capped.call("create_document", &arguments), limit, "big");
    }
    let filter = json!({"x".repeat(1 << 20): vec![json!(["==", 1]); 10_000]});
    let arguments = json!({"collection": "a", "where": filter}).to_string();
    assert_contains!(capped.call("list_documents", &arguments), "256 bytes");
    assert!(capped.mock.requests().iter().all(|it| it.method == "GET"));
}

#[test]
fn the_shim_builds_nothing_large_from_a_line_of_tiny_values() {
    let mut capped = Capped::new();
    let many = zeros(3_000_000);
    assert_contains!(capped.answer_to(many.clone()), "1,000 messages");
    let with_id = format!(r#"{{"jsonrpc":"2.0","method":"ping","id":{many}}}"#);
    assert_contains!(capped.answer_to(with_id), "An id must be");
    assert_eq!(
        capped.answer_to(zeros(1000)).matches("-32600").count(),
        1000
    );
}

#[test]
fn a_reply_past_a_limit_is_refused_by_its_name() {
    let mut capped = Capped::new();
    assert_contains!(capped.read(Response::endless()).failed(), "64 MiB");
    let brackets = "[".repeat(2 << 20) + &"]".repeat(2 << 20);
    assert_contains!(
        capped.read(Response::json_text(200, &brackets)).failed(),
        "128"
    );
    capped
        .mock
        .once("*", Response::json_text(200, &zeros(3_000_000)));
    assert_contains!(capped.call("cron_list_jobs", "{}"), "500,000");
}

#[test]
fn a_reply_of_tiny_values_is_cut_without_building_them() {
    let mut capped = Capped::new();
    let mut read = |body: String| capped.read(Response::json_text(200, &body)).ok();
    let file = r#""data:image/png;base64,AAAA""#;
    let rows = read(format!(r#"{{"data":{},"file":{file}}}"#, zeros(3_000_000)));
    assert_contains!(rows.advice(), "of 3000000 rows");
    let keys: String = (0..1_200_000)
        .map(|key| format!("\"{key:x}\":0,"))
        .collect();
    assert_contains!(read(format!("{{{keys}\"data\":[]}}")).body(), "too large");
    read(format!(r#"{{"data":[{},{file}]}}"#, reparsed(300)));
}

#[test]
fn a_project_file_past_its_limit_is_reported_by_its_name() {
    let mut capped = Capped::new();
    let workspace = capped.sandbox.workspace("huge");
    write_file(workspace.join(".env"), "");
    let file = std::fs::File::options()
        .write(true)
        .open(workspace.join(".env"));
    file.unwrap().set_len(1 << 30).unwrap();
    let arguments = json!({"project": workspace}).to_string();
    assert_contains!(capped.call("list_roles", &arguments), "4 MiB");
}
