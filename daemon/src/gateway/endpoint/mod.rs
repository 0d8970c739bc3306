//! The MCP endpoint: stateless Streamable HTTP, one JSON answer to each post.

mod access;
mod accounts;
mod batch;
mod bearer;
mod caller;
mod catalogue;
mod eras;
mod methods;
mod protocol;
mod rebase_tools;
mod relations;
mod schema;
mod turns;

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode, header::ALLOW},
    response::{IntoResponse, Response},
};

pub use catalogue::Catalogue;
pub use turns::Turns;

use super::{Gateway, address::Address, http::read_body, refusal::Refusal};
use bearer::Bearer;

pub async fn handle(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    // Before the body, so that a stranger cannot make us hold one.
    let bearer = Bearer::of(&gateway, address, &head.headers).await?;
    match head.method {
        Method::POST => {
            let body = read_body(body, gateway.settings.max_body).await?;
            let _turn = gateway.turns.take(&bearer.who, body.len()).await;
            protocol::respond(&gateway, &bearer, &head.headers, &body).await
        }
        // An older client ends its session so. There is none to end.
        Method::DELETE if !eras::is_modern(&head.headers) => {
            Ok(StatusCode::NO_CONTENT.into_response())
        }
        _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response()),
    }
}
