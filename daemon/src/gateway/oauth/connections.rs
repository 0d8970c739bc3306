//! A person's own connections: two JSON routes for the application, and a page for the person.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::Response,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CONNECTIONS, sign_in_form::View};
use crate::{
    backend::sign_in,
    gateway::{
        Gateway,
        address::Address,
        grants::Grant,
        http::{Form, credentials},
        limits::Limit,
        pages::{self, Problem},
        redirect,
        refusal::Refusal,
        scopes::Scopes,
    },
};

const BY_PERSON: &str = "its person ended it";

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

/// Newest first.
async fn grants_of(gateway: &Gateway, account_id: &str) -> anyhow::Result<Vec<Grant>> {
    let resource = &gateway.settings.resource;
    let mut grants = Grant::of_person(&gateway.store, resource, account_id).await?;
    grants.sort_by_key(|it| std::cmp::Reverse(it.granted_at));
    Ok(grants)
}

/// Proof of a recent sign-in, good only for seeing and ending that person's connections.
#[derive(Serialize, Deserialize)]
struct Ticket {
    account_id: String,
    account_name: String,
}

pub async fn page(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
) -> Result<Response, Problem> {
    gateway.charge(Limit::SignIn, address)?;
    let view = View::new(&gateway, address, &Form::parse(b"")).await;
    Ok(render_sign_in(&gateway, &view))
}

pub async fn act(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    body: Body,
) -> Result<Response, Problem> {
    gateway.charge(Limit::SignIn, address)?;
    let form = Form::read(body).await?;
    let purpose = gateway.purpose("connections");
    let given = form.get("ticket").unwrap_or_default();
    let (sealed, ticket) = match gateway.sealer.open_unexpired::<Ticket>(&purpose, given) {
        Some(ticket) => (given.to_owned(), ticket),
        None => match sign_in_for_ticket(&gateway, address, &form).await {
            Ok(ticket) => (gateway.sealer.seal_briefly(&purpose, &ticket), ticket),
            Err(view) => return Ok(render_sign_in(&gateway, &view)),
        },
    };
    let mut grants = grants_of(&gateway, &ticket.account_id).await?;
    let position = grants.iter().position(|it| form.get("end") == Some(&it.id));
    let ended = position.map(|index| grants.remove(index));
    if let Some(grant) = &ended {
        gateway.end_grant(&grant.id, BY_PERSON).await?;
    }
    let vocabulary = &gateway.settings.vocabulary;
    let row = |grant: &Grant| {
        json!({
            "id": grant.id,
            "client": grant.client_name,
            "receiver": redirect::receiver(&grant.code.redirect_uri).0,
            "granted": grant.granted_at.strftime("%-d %B %Y, %H:%M UTC").to_string(),
            "scopes": grant.scopes.iter().map(|it| vocabulary.describe(it)).collect::<Vec<_>>(),
        })
    };
    let context = json!({
        "server": gateway.settings.name,
        "action": CONNECTIONS,
        "ticket": sealed,
        "account": ticket.account_name,
        "ended": ended.map(|it| it.client_name),
        "grants": grants.iter().map(row).collect::<Vec<_>>(),
    });
    Ok(pages::render(pages::CONNECTIONS, StatusCode::OK, &context))
}

async fn sign_in_for_ticket(
    gateway: &Gateway,
    address: Address,
    form: &Form,
) -> Result<Ticket, Box<View>> {
    let view = View::new(gateway, address, form).await;
    if form.get("ticket").is_some() {
        let error = "Nothing was changed, because this page had expired. Sign in again.";
        return Err(Box::new(view.failing(StatusCode::BAD_REQUEST, error)));
    }
    let (login, account) = view.submit(gateway, address, form).await?;
    // Nothing keeps this login, so it lapses even if the backend misses the request.
    let _ = sign_in::sign_out(&gateway.backend(None, address), &login).await;
    Ok(Ticket {
        account_id: account.id,
        account_name: account.name,
    })
}

fn render_sign_in(gateway: &Gateway, view: &View) -> Response {
    let context = json!({"server": gateway.settings.name, "action": CONNECTIONS, "sign_in": view});
    pages::render(pages::SIGN_IN, view.status, &context)
}
