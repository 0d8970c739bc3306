//! What holds for every call, whichever tool it names: arguments, policy, transport and results.

mod arguments;
mod cutting;
mod failing_backends;
mod gate;
mod proxies;
mod results;
mod routes;
#[cfg(target_os = "linux")]
mod tls;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{MockServer, Session, ToolResult, json};

/// A session whose Rebase backend gives one answer to everything, with any further variables.
fn answering(response: Response, more: &[(&'static str, &str)]) -> (Session, MockServer) {
    let mock = MockServer::answering(response);
    let mut variables = mock.environment();
    variables.extend(more.iter().map(|(name, value)| (*name, value.to_string())));
    (Session::isolated(variables), mock)
}

fn accepting() -> (Session, MockServer) {
    answering(Response::json(200, json!({})), &[])
}

fn read(session: &mut Session) -> ToolResult {
    session.call("list_documents", json!({"collection": "books"}))
}

fn write(session: &mut Session) -> ToolResult {
    session.call(
        "create_document",
        json!({"collection": "books", "data": {"title": "Salt"}}),
    )
}
