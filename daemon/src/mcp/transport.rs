//! Our framing in front of rmcp, which would leave some malformed requests without an answer.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use rebase_mcp_proto::frame::{Downstream, error_message};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};

use super::Outbox;
use super::encode::encode;
use super::parse::{Parsed, Refusal, parse};
use crate::ipc::Lines;
use crate::json;
use crate::session::Session;

pub struct Transport {
    pub session: Arc<Session>,
    pub lines: Lines,
    pub outbox: Outbox,
    /// Whether we have sent the client a request on this connection.
    pub has_asked: bool,
    /// A large line's parse. It is kept here, since rmcp drops `receive` at any other event.
    pub parsing: Option<BoxFuture<'static, Parsed>>,
}

impl Transport {
    async fn next(&mut self) -> Option<Parsed> {
        let parsing = match &mut self.parsing {
            Some(parsing) => parsing,
            None => match self.lines.next().await? {
                line if line.len() <= json::LARGE => return Some(parse(&line)),
                line => (self.parsing).insert(Box::pin(crate::blocking(move || parse(&line)))),
            },
        };
        let parsed = parsing.await;
        self.parsing = None;
        Some(parsed)
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        self.outbox.send_bytes(encode(message));
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(parsed) = self.next().await {
            match parsed {
                // Before the handshake, rmcp would end the session over a stray response.
                Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) if !self.has_asked => {}
                Ok(message) => return Some(message),
                Err(Some(Refusal { id, code, reason })) => {
                    let message = &error_message(&id, code, &reason);
                    self.outbox.send(Downstream::Answer {
                        id: id.as_bytes(),
                        message,
                    });
                }
                Err(None) => {}
            }
        }
        self.session.leave();
        None
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
