//! What a custom tool's final request may be, and what it counts as.

use crate::backend::{Kind, Method, Request};
use crate::results::{Failure, quoted};
use crate::tools::{Effect, Tool, builtin};

/// What the built-in Rebase tools read with GET. A data route reaches nested collections too.
const REBASE_READS: [&str; 15] = [
    "/api/data/{collection}",
    "/api/data/{collection}/{id}",
    "/api/data/{collection}/{id}/{nested}",
    "/api/data/{collection}/{id}/{nested}/{id}",
    "/api/admin/users",
    "/api/admin/users/{uid}",
    "/api/admin/roles",
    "/api/admin/cron",
    "/api/admin/cron/{jobId}",
    "/api/admin/cron/{jobId}/logs",
    "/api/storage/list",
    "/api/schema/tables",
    "/api/meta/contract",
    "/api/docs",
    "/api/health",
];

/// Pieces of the names of headers that carry a credential, pick a host, route, method or client
/// address, or frame the body.
const RESERVED_HEADERS: [&str; 19] = [
    "auth",
    "cookie",
    "token",
    "api-key",
    "apikey",
    "x-rebase",
    "host",
    "forwarded",
    "-ip",
    "proxy",
    "method",
    "original",
    "rewrite",
    "content-",
    "encoding",
    "connection",
    "upgrade",
    "expect",
    "trailer",
];

/// Anything but a built-in read route is a write, since a GET can change things too.
pub fn effect_of(kind: Kind, request: &Request) -> Effect {
    let is_rebase_read = kind == Kind::Rebase
        && request.method == Method::GET
        && REBASE_READS
            .iter()
            .any(|template| request.has_route(template));
    match stock_tool(kind, request) {
        Some(tool) => tool.effect,
        None if is_rebase_read => Effect::Read,
        None if request.method == Method::DELETE => Effect::Destructive,
        None => Effect::Write,
    }
}

/// The built-in PocketBase tool whose route `request` takes.
pub fn stock_tool(kind: Kind, request: &Request) -> Option<&'static Tool> {
    let tools = builtin().iter().map(AsRef::as_ref);
    tools
        .filter(|tool: &&Tool| tool.target.kind() == Some(kind))
        .find(|tool| {
            let endpoint = tool.endpoint.as_ref();
            endpoint.is_some_and(|it| it.method == request.method && request.has_route(&it.path))
        })
}

pub fn check(kind: Kind, request: &Request) -> Result<(), Failure> {
    request.check_path()?;
    let refusal = |why: &str| {
        Err(Failure::new(format!(
            "The path {} {why}.",
            quoted(&request.path)
        )))
    };
    if request.path.contains(['?', '#', '\\']) || request.path.contains("//") {
        return refusal("cannot hold \"?\", \"#\", \"\\\" or \"//\"");
    }
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let gives_token = |action: &str| {
        action.starts_with("auth-with-") || matches!(action, "auth-refresh" | "impersonate")
    };
    match (kind, segments.as_slice()) {
        (_, ["mcp"] | ["mcp", ""]) => refusal("is the MCP endpoint itself"),
        (Kind::PocketBase, ["api", "files", "token"]) => {
            refusal("hands out a token, which no tool may")
        }
        (Kind::PocketBase, ["api", "collections", _, action, ..]) if gives_token(action) => {
            refusal("hands out a token, which no tool may")
        }
        _ => Ok(()),
    }
}

pub fn drop_reserved_headers(request: &mut Request) {
    let names: Vec<_> = request.headers.keys().cloned().collect();
    for name in names {
        // Some servers read an underscore as a hyphen.
        let spelling = name.as_str().replace('_', "-");
        if RESERVED_HEADERS
            .iter()
            .any(|piece| spelling.contains(piece))
        {
            request.headers.remove(name);
        }
    }
}
