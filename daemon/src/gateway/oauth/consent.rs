//! The consent page, and the grant that a person's yes creates.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{body::Body, extract::State, http::StatusCode, response::Response};
use jiff::Timestamp;
use serde_json::json;

use super::{
    CONNECTIONS, DECISION,
    authorize::Pending,
    client_documents,
    sign_in_form::{BY_EMAIL, View},
};
use crate::{
    backend::sign_in::{self, Account, Login},
    gateway::{
        Gateway,
        address::Address,
        clients::{Client, printable},
        grants::{Code, Grant, Token},
        http::Form,
        limits::Limit,
        log,
        pages::{self, Problem},
        redirect,
        scopes::{FULL, Scopes},
        secrets::Digest,
    },
};

const CODE_LIFETIME: Duration = Duration::from_secs(60);
const MOST_GRANTS_A_PERSON: usize = 50;
/// The value of the button that leaves a second step for the first.
const START_AGAIN: &str = "restart";

pub async fn first_view(gateway: &Gateway, address: Address, pending: &Pending) -> Response {
    let view = View::new(gateway, address, &Form::default()).await;
    render(gateway, pending, &pending.scopes, &view)
}

pub async fn decide(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    body: Body,
) -> Result<Response, Problem> {
    gateway.charge(Limit::SignIn, address)?;
    let form = Form::read(body).await?;
    let settings = &gateway.settings;
    let sealed = form.get("request_token").unwrap_or_default();
    let pending = Pending::open(&gateway, sealed).ok_or_else(|| {
        Problem::bad_request("This request has expired. Go back to the app and connect again.")
    })?;
    let offered = settings.vocabulary.offer(&pending.scopes);
    let ticked = offered.keeping(|scope| form.all("scope").any(|it| it == scope));
    let view = match form.get("decision") {
        Some("allow" | BY_EMAIL) => View::new(&gateway, address, &form).await,
        Some(START_AGAIN) => {
            let view = View::new(&gateway, address, &Form::default()).await;
            return Ok(render(&gateway, &pending, &ticked, &view));
        }
        _ => return Ok(pending.refuse(settings, "access_denied", "The person said no.")),
    };
    if ticked.is_empty() {
        let error = "Tick at least one thing that the app may do, or choose Deny.";
        let view = view.failing(StatusCode::BAD_REQUEST, error);
        return Ok(render(&gateway, &pending, &ticked, &view));
    }
    let (login, account) = match view.submit(&gateway, address, &form).await {
        Ok(signed_in) => signed_in,
        Err(view) => return Ok(render(&gateway, &pending, &ticked, &view)),
    };
    if !settings.admits(&account) {
        // Nothing keeps this login, so it lapses even if the backend misses the request.
        let _ = sign_in::sign_out(&gateway.backend(None, address), &login).await;
        return Ok(pending.refuse(settings, "access_denied", "A guest cannot connect an app."));
    }
    let code = create_grant(&gateway, address, &pending, ticked, &login, account).await?;
    Ok(pending.answer(settings, &[("code", &code)]))
}

/// Returns the authorization code.
async fn create_grant(
    gateway: &Gateway,
    address: Address,
    pending: &Pending,
    scopes: Scopes,
    login: &Login,
    account: Account,
) -> Result<String> {
    let (store, resource) = (&gateway.store, &gateway.settings.resource);
    let mut earlier = Grant::of_person(store, resource, &account.id).await?;
    earlier.sort_by_key(|it| std::cmp::Reverse(it.refreshed_at));
    for idlest in earlier.iter().skip(MOST_GRANTS_A_PERSON - 1) {
        gateway
            .end_grant(&idlest.id, "a newer one took its place")
            .await?;
    }
    let id = Grant::new_id(resource, &account.id);
    let code = Token::Code.mint(&id);
    let now = Timestamp::now();
    let grant = Grant {
        id: id.clone(),
        resource: resource.clone(),
        client_id: pending.client_id.clone(),
        client_name: pending.client_name.clone(),
        account_id: account.id,
        account_name: printable(&account.name, 200),
        address: address.0,
        is_full_for_reading: gateway.settings.vocabulary.is_read_only && scopes.contains(FULL),
        scopes,
        granted_at: now,
        refreshed_at: now,
        ends_at: Some(now + CODE_LIFETIME),
        sealed_login: gateway.seal_login(&id, login),
        renew_login_at: login.renew_at,
        code: Code {
            digest: Digest::of(&code),
            challenge: Digest(pending.challenge.clone()),
            redirect_uri: pending.redirect_uri.clone(),
        },
        refresh: None,
        access: Vec::new(),
    };
    store.insert(&id, grant.clone()).await?;
    gateway.schedule(&grant);
    Client::mark_used(store, &grant.client_id).await?;
    log(format_args!(
        "connection {id} granted by account {} to client {}: {}",
        grant.account_id, grant.client_id, grant.scopes
    ));
    Ok(code)
}

fn render(gateway: &Gateway, pending: &Pending, ticked: &Scopes, view: &View) -> Response {
    let settings = &gateway.settings;
    let offered = settings.vocabulary.offer(&pending.scopes);
    let choice = |scope| {
        json!({
            "name": scope,
            "words": settings.vocabulary.describe(scope),
            "ticked": ticked.contains(scope),
            "asked": pending.scopes.contains(scope),
        })
    };
    let (receiver, is_on_device) = redirect::receiver(&pending.redirect_uri);
    let is_published = client_documents::is_url(&pending.client_id);
    let context = json!({
        "server": settings.name,
        "resource": settings.resource,
        "action": DECISION,
        "connections_page": CONNECTIONS,
        "request_token": pending.seal(gateway),
        "client": printable(&pending.client_name, 120),
        "publisher": is_published.then(|| redirect::receiver(&pending.client_id).0),
        "receiver": receiver,
        "is_on_device": is_on_device,
        "scopes": offered.iter().map(choice).collect::<Vec<_>>(),
        "sign_in": view,
    });
    pages::render(pages::CONSENT, view.status, &context)
}
