//! MCP for one local session, on rmcp, in both protocol eras.

pub mod convert;
mod encode;
mod handler;
mod outbox;
mod parse;
mod resources;
mod transport;

use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::serve_directly;

pub use outbox::Outbox;

use crate::ipc::Lines;
use crate::session::Session;

/// Serves `session` until its shim hangs up.
pub async fn serve(session: Arc<Session>, lines: Lines, outbox: Outbox) {
    let handshake = session.recall(|memory| serde_json::from_value(memory.handshake.clone()?).ok());
    // Boxing each request's future spares rmcp and tokio from copying all of it ten times.
    let handler = handler::Handler::new(session.clone(), outbox.clone()).into_dyn();
    let transport = transport::Transport {
        session,
        lines,
        outbox,
        has_asked: false,
        parsing: None,
    };
    let service = match handshake {
        // The client shook hands with an earlier daemon, and will not do so again.
        Some(handshake) => Ok(serve_directly(handler, transport, Some(handshake))),
        None => handler.serve(transport).await,
    };
    if let Ok(service) = service {
        let _ = service.waiting().await;
    }
}
