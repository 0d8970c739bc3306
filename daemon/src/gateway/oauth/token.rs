//! The token and revocation endpoints.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    authorize::{check_resource, is_pkce_text},
    client_documents,
};
use crate::gateway::{
    Gateway,
    address::Address,
    clients::Client,
    grants::{Access, Grant, Refresh, Token, family_of},
    http::{Form, credentials},
    limits::Limit,
    refusal::Refusal,
    scopes::Scopes,
    secrets::{Digest, random_secret},
};

/// Calls in flight still carry the access token from before a refresh.
const MOST_ACCESS_TOKENS: usize = 4;
/// By this time a handler's answer has been written to the socket.
const TIME_TO_SEND: Duration = Duration::from_millis(100);
/// A replica that has not noted its answer by this time has died.
const TIME_TO_NOTE: Duration = Duration::from_secs(3);
/// How long a refresh whose answer may have been lost can be repeated.
const TIME_TO_REPEAT: Duration = Duration::from_secs(5 * 60);

pub async fn issue(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    gateway.charge(Limit::Token, address)?;
    let form = Form::read(body).await?;
    form.refuse_repeats(&["grant_type", "client_id", "code", "refresh_token", "scope"])?;
    let is_refresh = match form.require("grant_type")? {
        "authorization_code" => false,
        "refresh_token" => true,
        _ => {
            let description = "grant_type must be authorization_code or refresh_token.";
            return Err(Refusal::bad_request("unsupported_grant_type", description));
        }
    };
    let client_id = authenticate(&gateway, &headers, &form).await?;
    check_resource(&gateway.settings, &form)?;
    if !is_refresh {
        return exchange(&gateway, &client_id, &form).await;
    }
    loop {
        if let Some(tokens) = refresh(&gateway, address, &client_id, &form).await? {
            return Ok(tokens);
        }
    }
}

/// Says nothing about a token that is unknown or another client's (RFC 7009).
pub async fn revoke(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    gateway.charge(Limit::Token, address)?;
    let form = Form::read(body).await?;
    if let Some(token) = form.get("token") {
        let client_id = authenticate(&gateway, &headers, &form).await?;
        for kind in [Token::Refresh, Token::Access] {
            if let Some(grant) = gateway.grant_named_by(kind, token).await?
                && grant.client_id == client_id
                && (grant.is_in_family(token) || grant.access_for(token).is_some())
            {
                gateway
                    .end_grant(&grant.id, "its client revoked it")
                    .await?;
            }
        }
    }
    Ok(Json(json!({})))
}

/// Returns the client's id.
async fn authenticate(
    gateway: &Gateway,
    headers: &HeaderMap,
    form: &Form,
) -> Result<String, Refusal> {
    let basic = credentials(headers, "Basic").and_then(|encoded| {
        let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        pair.split_once(':')
            .map(|(id, secret)| (decode(id), decode(secret)))
    });
    let field = |name| form.get(name).unwrap_or_default().to_owned();
    let (id, secret) = basic.unwrap_or_else(|| (field("client_id"), field("client_secret")));
    let is_genuine = if client_documents::is_url(&id) {
        client_documents::allowed_url(&gateway.settings, &id).is_some()
    } else {
        let client = gateway.store.get::<Client>(&id).await?;
        client.is_some_and(|it| it.secret.is_none_or(|stored| stored == Digest::of(&secret)))
    };
    if is_genuine {
        return Ok(id);
    }
    let description = "The client is unknown, or its secret is wrong.";
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "invalid_client", description);
    Err(refusal.challenging("Basic", &[("realm", &gateway.settings.issuer)]))
}

fn invalid_grant() -> Refusal {
    let description = "The code or token is wrong, expired, spent or revoked.";
    Refusal::bad_request("invalid_grant", description)
}

async fn exchange(gateway: &Gateway, client_id: &str, form: &Form) -> Result<Json<Value>, Refusal> {
    let code = form.require("code")?;
    let verifier = form.get("code_verifier").unwrap_or_default();
    let grant = gateway.grant_named_by(Token::Code, code).await?;
    let is_genuine = |grant: &Grant| {
        grant.code.digest == Digest::of(code)
            && grant.client_id == client_id
            && form
                .get("redirect_uri")
                .is_none_or(|it| it == grant.code.redirect_uri)
            && is_pkce_text(verifier)
            && grant.code.challenge == Digest::of(verifier)
    };
    let id = grant.filter(is_genuine).ok_or_else(invalid_grant)?.id;
    let family = Token::Refresh.mint(&id);
    let first_use = |grant: &mut Grant| {
        let scopes = grant.scopes.clone();
        let is_unused = grant.refresh.is_none();
        is_unused.then(|| rotate(gateway, grant, &family, scopes, None))
    };
    match Grant::edit(&gateway.store, &id, first_use).await? {
        Some(tokens) => Ok(tokens),
        None => {
            gateway.end_grant(&id, "its code was used twice").await?;
            Err(invalid_grant())
        }
    }
}

/// `None` when another request spent the token first. It must then be judged again, as a reuse.
async fn refresh(
    gateway: &Arc<Gateway>,
    address: Address,
    client_id: &str,
    form: &Form,
) -> Result<Option<Json<Value>>, Refusal> {
    let token = form.require("refresh_token")?;
    let presented = Digest::of(token);
    let (grant, seen) = settled_grant(gateway, token)
        .await?
        .ok_or_else(invalid_grant)?;
    let is_repeat = seen.unanswered.as_ref() == Some(&presented)
        && Timestamp::now() < grant.refreshed_at + TIME_TO_REPEAT;
    if !(seen.current == presented || is_repeat) || grant.client_id != client_id {
        gateway
            .end_grant(&grant.id, "a refresh token was reused")
            .await?;
        return Err(invalid_grant());
    }
    let scopes = match form.get("scope") {
        Some(asked) => grant
            .scopes
            .within(&gateway.settings.vocabulary.parse(asked)),
        None => grant.scopes.clone(),
    };
    if scopes.is_empty() {
        let description = "The grant holds none of these scopes.";
        return Err(Refusal::bad_request("invalid_scope", description));
    }
    gateway
        .check_account(&grant, address)
        .await?
        .ok_or_else(invalid_grant)?;

    // The token is spent last, and only by the one request that still finds it as it was.
    let spend = |grant: &mut Grant| {
        if grant.refresh.as_ref()?.current != seen.current {
            return None;
        }
        if is_repeat {
            // If the answer did arrive, its holder now has to refresh, which exposes the theft.
            grant.access.clear();
        }
        let spent = Some(presented.clone());
        Some(rotate(
            gateway,
            grant,
            family_of(token),
            scopes.clone(),
            spent,
        ))
    };
    let tokens = Grant::edit(&gateway.store, &grant.id, spend).await?;
    if tokens.is_some() {
        gateway.spawn_logged(note_answer(gateway.clone(), grant.id, presented));
    }
    Ok(tokens)
}

/// The grant of a refresh token, once it is known whether the last refresh was answered.
///
/// A replica can die between spending a token and sending its successor. The client then retries
/// with the spent one, which must not count as theft. So a token is spent for good only when the
/// replica has noted that the answer left.
async fn settled_grant(gateway: &Gateway, token: &str) -> Result<Option<(Grant, Refresh)>> {
    let deadline = tokio::time::Instant::now() + TIME_TO_NOTE;
    loop {
        let grant = gateway.grant_named_by(Token::Refresh, token).await?;
        let grant = grant.filter(|it| it.is_in_family(token));
        let Some((refresh, grant)) = grant.and_then(|it| Some((it.refresh.clone()?, it))) else {
            return Ok(None);
        };
        if refresh.unanswered != Some(Digest::of(token)) || tokio::time::Instant::now() > deadline {
            return Ok(Some((grant, refresh)));
        }
        sleep(TIME_TO_SEND / 2).await;
    }
}

async fn note_answer(gateway: Arc<Gateway>, grant_id: String, spent: Digest) -> Result<()> {
    sleep(TIME_TO_SEND).await;
    let note = |grant: &mut Grant| {
        grant
            .refresh
            .as_mut()?
            .unanswered
            .take_if(|it| *it == spent)
    };
    Grant::edit(&gateway.store, &grant_id, note).await.map(drop)
}

/// Gives the grant a new pair of tokens, and returns the answer that carries them.
fn rotate(
    gateway: &Gateway,
    grant: &mut Grant,
    family: &str,
    scopes: Scopes,
    spent: Option<Digest>,
) -> Json<Value> {
    let (settings, now) = (&gateway.settings, Timestamp::now());
    let access_token = Token::Access.mint(&grant.id);
    let refresh_token = format!("{family}.{}", random_secret());
    let answer = json!({
        "access_token": access_token,
        "token_type": "Bearer",
        "expires_in": settings.access_token_lifetime.as_secs(),
        "refresh_token": refresh_token,
        "scope": scopes.to_string(),
    });
    grant.refreshed_at = now;
    grant.ends_at = settings.idle_expiry.map(|idle| now + idle);
    grant.refresh = Some(Refresh {
        family: Digest::of(family),
        current: Digest::of(&refresh_token),
        unanswered: spent,
    });
    let access = Access {
        digest: Digest::of(&access_token),
        scopes,
        expires_at: now + settings.access_token_lifetime,
    };
    grant.access.retain(|it| now < it.expires_at);
    grant.access.insert(0, access);
    grant.access.truncate(MOST_ACCESS_TOKENS);
    gateway.schedule(grant);
    Json(answer)
}
