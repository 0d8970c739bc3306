//! The page on which a person sees and ends their own connections.

use std::sync::Arc;

use axum::{body::Body, extract::State, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CONNECTIONS, sign_in_form::View};
use crate::{
    backend::sign_in,
    gateway::{
        Gateway,
        address::Address,
        grants::Grant,
        http::Form,
        limits::Limit,
        pages::{self, Problem},
        redirect,
    },
};

pub const BY_PERSON: &str = "its person ended it";

/// Newest first.
pub async fn grants_of(gateway: &Gateway, account_id: &str) -> anyhow::Result<Vec<Grant>> {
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
    let view = View::new(&gateway, address, &Form::default()).await;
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
