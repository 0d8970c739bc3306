//! Two JSON routes with which an application lists and ends a person's own connections.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::connections::{BY_PERSON, grants_of};
use crate::gateway::{
    Gateway, address::Address, grants::Grant, http::credentials, limits::Limit, refusal::Refusal,
    scopes::Scopes,
};

pub async fn list(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    let mut by_client = IndexMap::<_, Vec<_>>::new();
    for grant in grants_of_session(&gateway, address, &headers).await? {
        by_client
            .entry(grant.client_id.clone())
            .or_default()
            .push(grant);
    }
    let summary = |(client_id, grants): (String, Vec<Grant>)| {
        let scopes: Scopes = grants.iter().flat_map(|it| it.scopes.iter()).collect();
        json!({
            "clientId": client_id,
            "clientName": grants[0].client_name,
            "scope": scopes.to_string(),
            "grantedAt": format!("{:.3}", grants[0].granted_at),
            "activeTokens": grants.iter().filter(|it| it.is_connected()).count(),
        })
    };
    let grants: Vec<_> = by_client.into_iter().map(summary).collect();
    Ok(Json(json!({"grants": grants})))
}

pub async fn end(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    Path(client_id): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    let mut grants = grants_of_session(&gateway, address, &headers).await?;
    grants.retain(|it| it.client_id == client_id);
    if grants.is_empty() {
        let description = "You have no connection of this client.";
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "not_found",
            description,
        ));
    }
    for grant in grants {
        gateway.end_grant(&grant.id, BY_PERSON).await?;
    }
    let note = "The client's tokens have stopped working.";
    Ok(Json(json!({"revoked": true, "note": note})))
}

/// The grants of the person whose own backend session the request carries.
async fn grants_of_session(
    gateway: &Gateway,
    address: Address,
    headers: &HeaderMap,
) -> Result<Vec<Grant>, Refusal> {
    gateway.charge(Limit::Token, address)?;
    // One of our own tokens is no session, and must never reach the backend.
    let token = credentials(headers, "Bearer").filter(|it| !it.starts_with("mcp_"));
    if let Some(token) = token
        && let Some((_, account)) = gateway.identify(token, address).await?
    {
        return Ok(grants_of(gateway, &account.id).await?);
    }
    let description = "Send the access token of your own session with the application.";
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "invalid_token", description);
    Err(refusal.challenging("Bearer", &[("realm", &gateway.settings.issuer)]))
}
