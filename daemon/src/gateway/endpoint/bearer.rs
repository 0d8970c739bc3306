//! Who a request to the endpoint is from, and what they may do.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;

use crate::{
    backend::{Backend, Kind, Request},
    gateway::{
        Gateway,
        address::Address,
        grants::Token,
        http::credentials,
        limits::{Exhausted, Limit},
        oauth::RESOURCE_METADATA,
        refusal::Refusal,
        scopes::{FULL, READ, Scopes},
        secrets::Digest,
        settings::Settings,
    },
};

/// A backend gives no verdict on a header over its own limit, so such a guess would not be counted.
const LONGEST_TOKEN: usize = 4096;

pub struct Bearer {
    /// Speaks as the person or key.
    pub backend: Backend,
    pub scopes: Scopes,
    /// An API key, whose scopes the backend enforces on every route.
    pub is_key: bool,
    pub is_superuser: bool,
    /// The account or key, for rate limits and the log.
    pub who: String,
    pub grant_id: Option<String>,
}

impl Bearer {
    /// Checks the token and its account, and counts one call.
    pub async fn of(
        gateway: &Arc<Gateway>,
        address: Address,
        headers: &HeaderMap,
    ) -> Result<Self, Refusal> {
        let settings = &gateway.settings;
        let Some(token) = credentials(headers, "Bearer") else {
            let description = "Sign in to get an access token.";
            let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", description);
            return Err(challenge(settings, refusal, READ));
        };
        let bearer = if token.starts_with("mcp_") {
            Self::of_grant(gateway, address, token).await?
        } else if settings.oauth_only {
            None
        } else {
            Self::of_backend_token(gateway, address, token).await?
        };
        bearer.ok_or_else(|| {
            let description = "The token is wrong, expired or revoked.";
            let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "invalid_token", description);
            challenge(settings, refusal, READ)
        })
    }

    async fn of_grant(
        gateway: &Arc<Gateway>,
        address: Address,
        token: &str,
    ) -> Result<Option<Self>, Refusal> {
        let Some(grant) = gateway.grant_named_by(Token::Access, token).await? else {
            return Ok(None);
        };
        let Some(scopes) = grant.access_for(token).map(|it| it.scopes.clone()) else {
            return Ok(None);
        };
        gateway.limits.charge(Limit::Calls, &grant.account_id, 1)?;
        let live = gateway.check_account(&grant, address).await?;
        Ok(live.map(|(backend, account)| Self {
            backend,
            scopes,
            is_key: false,
            is_superuser: account.is_superuser(),
            who: grant.account_id,
            grant_id: Some(grant.id),
        }))
    }

    /// Only the backend can judge such a token, so an address may offer only so many bad ones.
    async fn of_backend_token(
        gateway: &Gateway,
        address: Address,
        token: &str,
    ) -> Result<Option<Self>, Refusal> {
        // Charged first, or guesses sent together would all pass before the first is counted.
        gateway.charge(Limit::Rejected, address)?;
        let verdict = match gateway.settings.kind {
            _ if token.len() > LONGEST_TOKEN => Ok(None),
            Kind::Rebase if token.starts_with("rk_") => Self::of_key(gateway, address, token).await,
            Kind::Rebase => Ok(None),
            Kind::PocketBase => Self::of_pasted_token(gateway, address, token).await,
        };
        if !matches!(verdict, Ok(None)) {
            gateway.limits.refund(Limit::Rejected, address.subscriber());
        }
        let bearer = verdict?;
        if let Some(bearer) = &bearer {
            gateway.limits.charge(Limit::Calls, &bearer.who, 1)?;
        }
        Ok(bearer)
    }

    async fn of_pasted_token(
        gateway: &Gateway,
        address: Address,
        token: &str,
    ) -> Result<Option<Self>, Refusal> {
        let live = gateway.identify(token, address).await?;
        Ok(live.map(|(backend, account)| Self {
            backend,
            scopes: [FULL].into_iter().collect(),
            is_key: false,
            is_superuser: account.is_superuser(),
            who: account.id,
            grant_id: None,
        }))
    }

    async fn of_key(
        gateway: &Gateway,
        address: Address,
        key: &str,
    ) -> Result<Option<Self>, Refusal> {
        #[derive(Deserialize)]
        struct Answer {
            held: Vec<String>,
        }
        let backend = gateway.backend(Some(key), address);
        let reply = backend.send(Request::get("/api/auth/scopes")).await;
        let reply = reply.map_err(anyhow::Error::from)?;
        match reply.status.as_u16() {
            401 | 403 | 404 => return Ok(None),
            429 => return Err(Exhausted::of(&reply).into()),
            _ => {}
        }
        let answer = reply.successful().and_then(|it| it.json::<Answer>());
        let held = answer.map_err(anyhow::Error::from)?.held;
        // A service key may start with anything, but no API key can hold the scopes for keys.
        if held.iter().any(|it| it.starts_with("keys:") || it == "*") {
            return Ok(None);
        }
        Ok(Some(Self {
            backend,
            scopes: held
                .iter()
                .map(String::as_str)
                .filter(|it| it.starts_with("data:"))
                .collect(),
            is_key: true,
            is_superuser: false,
            who: format!("key {}", &Digest::of(key).0[..12]),
            grant_id: None,
        }))
    }
}

/// Tells the client where to get a token, and for which scopes.
pub fn challenge(settings: &Settings, refusal: Refusal, scope: &str) -> Refusal {
    let metadata = format!("{}{RESOURCE_METADATA}{}", settings.issuer, settings.path);
    let mut parameters = vec![("resource_metadata", metadata.as_str()), ("scope", scope)];
    // A request with no token at all gets no error code (RFC 6750).
    if refusal.code != "unauthorized" {
        parameters.push(("error", refusal.code));
    }
    refusal.challenging("Bearer", &parameters)
}
