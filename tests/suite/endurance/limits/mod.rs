//! Input past each limit, and the costliest input below one, with memory and processor time capped.

mod custom_tools;
mod files;
mod messages;
mod work;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Launch, MockServer, Sandbox, Session, ToolResult, json};

struct Capped {
    session: Session,
    launch: Launch,
    mock: MockServer,
    sandbox: Sandbox,
}

impl Capped {
    fn new() -> Capped {
        Capped::with(|launch, _| launch)
    }

    fn with(adjust: impl FnOnce(Launch, &MockServer) -> Launch) -> Capped {
        let mock = MockServer::answering(Response::json(200, json!({})));
        let sandbox = Sandbox::new();
        let launch = sandbox.launch().dir(sandbox.workspace("app")).capped();
        let launch = launch
            .envs(mock.environment())
            .env("REBASE_MCP_TOOLS", "all");
        let launch = adjust(launch, &mock);
        Capped {
            session: launch.session(),
            launch,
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
