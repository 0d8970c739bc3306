//! The authorization server: OAuth 2.1 routes, and the pages on which people sign in.

mod authorize;
pub mod client_documents;
mod connections;
mod consent;
mod grants_api;
mod metadata;
mod register;
mod sign_in_form;
mod token;

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderValue, header::CACHE_CONTROL},
    middleware::{from_fn, map_response},
    response::Response,
    routing::{delete, get, post},
};

use super::{Gateway, origin, settings::Settings};

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
const REGISTER: &str = "/api/oauth/register";
const AUTHORIZE: &str = "/api/oauth/authorize";
const DECISION: &str = "/api/oauth/authorize/decision";
const TOKEN: &str = "/api/oauth/token";
const REVOKE: &str = "/api/oauth/revoke";
const CONNECTIONS: &str = "/api/oauth/connections";

/// The routes that programs call.
pub fn api(settings: &Settings) -> Router<Arc<Gateway>> {
    let for_path = format!("{RESOURCE_METADATA}{}", settings.path);
    Router::new()
        .route(RESOURCE_METADATA, get(metadata::resource))
        .route(&for_path, get(metadata::resource))
        .route(SERVER_METADATA, get(metadata::server))
        .route(REGISTER, post(register::register))
        .route(TOKEN, post(token::issue))
        .route(REVOKE, post(token::revoke))
        .route("/api/oauth/grants", get(grants_api::list))
        .route("/api/oauth/grants/{*client}", delete(grants_api::end))
        .layer(map_response(forbid_caching))
}

/// The routes that a browser opens. They use no cookie, so another site has no authority to borrow.
pub fn pages() -> Router<Arc<Gateway>> {
    Router::new()
        .route(AUTHORIZE, get(authorize::authorize))
        .route(DECISION, post(consent::decide))
        .route(CONNECTIONS, get(connections::page).post(connections::act))
        .layer(from_fn(origin::guard_forms))
        .layer(map_response(forbid_caching))
}

async fn forbid_caching(mut response: Response) -> Response {
    let no_store = HeaderValue::from_static("no-store");
    response.headers_mut().insert(CACHE_CONTROL, no_store);
    response
}
