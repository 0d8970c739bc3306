//! Dynamic client registration (RFC 7591).

use std::sync::Arc;

use axum::{Json, body::Body, extract::State, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::gateway::{
    Gateway,
    address::Address,
    clients::Client,
    http::{LARGEST_FORM, read_body},
    limits::Limit,
    refusal::Refusal,
};

pub const AUTH_METHODS: [&str; 3] = ["client_secret_post", "client_secret_basic", "none"];

/// What a client says of itself, when it registers or in its metadata document.
#[derive(Deserialize)]
pub struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    pub grant_types: Option<Vec<String>>,
    pub token_endpoint_auth_method: Option<String>,
}

pub async fn register(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    body: Body,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let closed = |why: &str| Refusal::new(StatusCode::FORBIDDEN, "access_denied", why);
    if !gateway.settings.open_registration {
        return Err(closed(
            "Registration is closed. Ask the operator for a client id.",
        ));
    }
    gateway.charge(Limit::Register, address)?;
    let invalid = |why: &str| Refusal::bad_request("invalid_client_metadata", why);
    let metadata: Metadata = serde_json::from_slice(&read_body(body, LARGEST_FORM).await?)
        .map_err(|error| invalid(&format!("The body is not client metadata: {error}.")))?;
    let lacks_code = |types: &Vec<String>| !types.iter().any(|it| it == "authorization_code");
    if metadata.grant_types.as_ref().is_some_and(lacks_code) {
        return Err(invalid("grant_types must include authorization_code."));
    }
    let method = metadata.token_endpoint_auth_method.as_deref();
    let method = method.unwrap_or("client_secret_basic");
    if !AUTH_METHODS.contains(&method) {
        return Err(invalid("This token_endpoint_auth_method is not supported."));
    }
    let name = metadata.client_name.unwrap_or_default();
    let mut client = Client::new(&name, metadata.redirect_uris)
        .map_err(|why| Refusal::bad_request("invalid_redirect_uri", why))?;
    let mut answer = json!({
        "client_id": client.id,
        "client_id_issued_at": client.created_at.as_second(),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if method != "none" {
        answer["client_secret"] = client.issue_secret().into();
        answer["client_secret_expires_at"] = 0.into();
    }
    let _turn = gateway.registering.lock().await;
    if !client.admit(&gateway.store).await? {
        return Err(closed("The limit of 5000 clients is reached."));
    }
    Ok((StatusCode::CREATED, Json(answer)))
}
