//! The two documents from which a client learns where to sign in (RFC 9728 and RFC 8414).

use std::sync::Arc;

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{AUTHORIZE, REGISTER, REVOKE, TOKEN, register::AUTH_METHODS};
use crate::gateway::Gateway;

pub async fn resource(State(gateway): State<Arc<Gateway>>) -> Json<Value> {
    let settings = &gateway.settings;
    Json(json!({
        "resource": settings.resource,
        "resource_name": settings.name,
        "authorization_servers": [settings.issuer],
        "scopes_supported": settings.vocabulary.names(),
        "bearer_methods_supported": ["header"],
    }))
}

pub async fn server(State(gateway): State<Arc<Gateway>>) -> Json<Value> {
    let settings = &gateway.settings;
    let url = |path: &str| format!("{}{path}", settings.issuer);
    let mut document = json!({
        "issuer": settings.issuer,
        "authorization_endpoint": url(AUTHORIZE),
        "token_endpoint": url(TOKEN),
        "revocation_endpoint": url(REVOKE),
        "scopes_supported": settings.vocabulary.names(),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": !settings.client_document_origins.is_empty(),
    });
    if settings.open_registration {
        document["registration_endpoint"] = url(REGISTER).into();
    }
    Json(document)
}
