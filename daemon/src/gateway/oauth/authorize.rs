//! Checks an authorization request, and sends the browser back to the client with the outcome.

use std::sync::Arc;

use axum::{
    extract::{RawQuery, State},
    http::{StatusCode, header::*},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{client_documents, consent};
use crate::gateway::{
    Gateway, address::Address, clients::Client, http::Form, limits::Limit, pages::Problem,
    redirect, refusal::Refusal, scopes::Scopes, settings::Settings,
};

const LONGEST_STATE: usize = 512;

/// A checked request. It travels sealed through the consent form, so any replica can finish it.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub client_id: String,
    pub client_name: String,
    pub redirect_uri: String,
    pub state: Option<String>,
    pub challenge: String,
    pub scopes: Scopes,
}

impl Pending {
    pub fn seal(&self, gateway: &Gateway) -> String {
        gateway
            .sealer
            .seal_briefly(&gateway.purpose("consent"), self)
    }

    pub fn open(gateway: &Gateway, sealed: &str) -> Option<Self> {
        gateway
            .sealer
            .open_unexpired(&gateway.purpose("consent"), sealed)
    }

    pub fn answer(&self, settings: &Settings, parameters: &[(&str, &str)]) -> Response {
        let mut url = Url::parse(&self.redirect_uri).expect("a matched redirect URI parses");
        url.query_pairs_mut()
            .extend_pairs(parameters)
            .extend_pairs(self.state.iter().map(|state| ("state", state)))
            .append_pair("iss", &settings.issuer);
        let headers = [(LOCATION, url.as_str()), (REFERRER_POLICY, "no-referrer")];
        (StatusCode::FOUND, headers).into_response()
    }

    pub fn refuse(&self, settings: &Settings, code: &str, description: &str) -> Response {
        let parameters = [("error", code), ("error_description", description)];
        self.answer(settings, &parameters)
    }
}

pub async fn authorize(
    State(gateway): State<Arc<Gateway>>,
    address: Address,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    gateway.charge(Limit::SignIn, address)?;
    let query = Form::parse(query.unwrap_or_default().as_bytes());
    let settings = &gateway.settings;

    // Until the redirect URI is known to be the client's own, errors stay on our page.
    query.refuse_repeats(&["client_id", "redirect_uri", "state"])?;
    let client = find_client(&gateway, query.require("client_id")?).await?;
    let redirect_uri = query.require("redirect_uri")?;
    let mut registered = client.redirect_uris.iter();
    if !registered.any(|it| redirect::matches(it, redirect_uri)) {
        return Err(Problem::bad_request(
            "The app asked to return to an address that it has not registered.",
        ));
    }
    let state = query.get("state");
    if state.is_some_and(|it| it.chars().count() > LONGEST_STATE) {
        return Err(Problem::bad_request("state is over 512 characters."));
    }

    let asked = query.get("scope").unwrap_or_default();
    let pending = Pending {
        client_id: client.id,
        client_name: client.name,
        redirect_uri: redirect_uri.to_owned(),
        state: state.map(str::to_owned),
        challenge: query.get("code_challenge").unwrap_or_default().to_owned(),
        scopes: settings.vocabulary.parse(asked).or_default(),
    };
    Ok(match check_parameters(settings, &query) {
        Ok(()) => consent::first_view(&gateway, address, &pending).await,
        Err(refusal) => pending.refuse(settings, refusal.code, &refusal.description),
    })
}

async fn find_client(gateway: &Gateway, id: &str) -> Result<Client, Refusal> {
    if client_documents::is_url(id) {
        return client_documents::find(gateway, id).await;
    }
    gateway.store.get(id).await?.ok_or_else(|| {
        let description =
            "This app is not registered here. Remove the server from it and add it again.";
        Refusal::bad_request("invalid_client", description)
    })
}

fn check_parameters(settings: &Settings, query: &Form) -> Result<(), Refusal> {
    query.refuse_repeats(&[
        "response_type",
        "code_challenge",
        "code_challenge_method",
        "scope",
    ])?;
    if query.get("response_type") != Some("code") {
        let description = "response_type must be code.";
        return Err(Refusal::bad_request(
            "unsupported_response_type",
            description,
        ));
    }
    if !is_pkce_text(query.require("code_challenge")?)
        || query.get("code_challenge_method") != Some("S256")
    {
        let description = "PKCE is required, with code_challenge_method S256.";
        return Err(Refusal::bad_request("invalid_request", description));
    }
    query.require("resource")?;
    check_resource(settings, query)
}

/// The form of a PKCE verifier or challenge (RFC 7636).
pub fn is_pkce_text(text: &str) -> bool {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    (43..=128).contains(&text.len()) && text.bytes().all(is_unreserved)
}

/// Each `resource` must be this endpoint or a path below it (RFC 8707).
pub fn check_resource(settings: &Settings, form: &Form) -> Result<(), Refusal> {
    let is_ours = |resource: &str| {
        Url::parse(resource).is_ok_and(|url| {
            let rest = url.as_str().strip_prefix(&settings.resource);
            url.fragment().is_none()
                && rest.is_some_and(|it| it.is_empty() || it.starts_with(['/', '?']))
        })
    };
    if form
        .all("resource")
        .filter(|it| !it.is_empty())
        .all(is_ours)
    {
        return Ok(());
    }
    let description = format!("resource must be {}.", settings.resource);
    Err(Refusal::bad_request("invalid_target", description))
}
