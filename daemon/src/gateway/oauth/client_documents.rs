//! Client ID metadata documents: a client whose id is the URL of its own description.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use reqwest::header::{ACCEPT, CACHE_CONTROL};
use url::Url;

use super::register::Metadata;
use crate::{
    backend::{BaseUrl, Route},
    gateway::{Gateway, clients::Client, log, redirect, refusal::Refusal, settings::Settings},
};

const LARGEST: usize = 64 << 10;
const DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_CACHED: Duration = Duration::from_secs(600);
const MOST_CACHED: usize = 256;

#[derive(Default)]
pub struct Cache(Mutex<HashMap<String, (Instant, Client)>>);

pub fn is_url(client_id: &str) -> bool {
    client_id.contains("://")
}

/// The allow-list is what keeps a stranger from pointing the gateway at an internal address.
pub fn allowed_url(settings: &Settings, client_id: &str) -> Option<Url> {
    let url = Url::parse(client_id).ok()?;
    let is_allowed = settings
        .client_document_origins
        .contains(&url.origin().ascii_serialization());
    // A URL that parsing changes, such as one with dot segments, is not the one that we would fetch.
    let is_plain = url.as_str() == client_id
        && client_id.len() <= 512
        && url.path() != "/"
        && url.fragment().is_none()
        && !url.authority().contains('@');
    (is_allowed && is_plain).then_some(url)
}

pub async fn find(gateway: &Gateway, client_id: &str) -> Result<Client, Refusal> {
    let refuse = |why: &str| Refusal::bad_request("invalid_client", why);
    let url = allowed_url(&gateway.settings, client_id).ok_or_else(|| {
        refuse("This app's identity is published at an address that is not allowed here.")
    })?;
    let cache = || {
        gateway
            .client_documents
            .0
            .lock()
            .expect("the cache does not panic")
    };
    if let Some((_, client)) = cache().get(client_id).filter(|it| Instant::now() < it.0) {
        return Ok(client.clone());
    }
    let (client, lifetime) = fetch(gateway, url).await.map_err(|error| {
        log(format_args!(
            "cannot use the client document {client_id}: {error:#}"
        ));
        refuse("The document that identifies this app cannot be read or is not valid.")
    })?;
    let mut cache = cache();
    cache.retain(|_, (until, _)| Instant::now() < *until);
    if cache.len() < MOST_CACHED {
        cache.insert(
            client.id.clone(),
            (Instant::now() + lifetime, client.clone()),
        );
    }
    Ok(client)
}

/// The client, and how long it may be cached. Redirects are not followed.
async fn fetch(gateway: &Gateway, url: Url) -> Result<(Client, Duration)> {
    let origin = BaseUrl::parse(&url.origin().ascii_serialization()).map_err(anyhow::Error::msg)?;
    let http = gateway
        .http_clients
        .get(Route::new(&origin, &gateway.environment))
        .await?;
    let request = http.get(url.clone()).header(ACCEPT, "application/json");
    let mut response = request.timeout(DEADLINE).send().await?;
    ensure!(
        response.status() == 200,
        "it answered {}",
        response.status()
    );
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= LARGEST, "it is over 64 KiB");
    }
    let mut metadata: Metadata = serde_json::from_slice(&body)?;
    ensure!(
        metadata.client_id.as_deref() == Some(url.as_str()),
        "it names another client_id"
    );
    let is_public = metadata
        .token_endpoint_auth_method
        .is_none_or(|it| it == "none");
    ensure!(is_public, "it is not a public client");
    metadata
        .redirect_uris
        .retain(|it| redirect::is_registrable(it));
    let name = metadata.client_name.context("it has no client_name")?;
    let mut client = Client::new(&name, metadata.redirect_uris).map_err(anyhow::Error::msg)?;
    client.id = url.into();
    let directives = response
        .headers()
        .get(CACHE_CONTROL)
        .and_then(|it| it.to_str().ok());
    Ok((client, cache_lifetime(directives.unwrap_or_default())))
}

fn cache_lifetime(directives: &str) -> Duration {
    let limit = |directive: &str| match directive.trim() {
        "no-store" | "no-cache" => Some(Duration::ZERO),
        other => other
            .strip_prefix("max-age=")?
            .parse()
            .ok()
            .map(Duration::from_secs),
    };
    let directives = directives.to_ascii_lowercase();
    directives
        .split(',')
        .filter_map(limit)
        .fold(LONGEST_CACHED, Duration::min)
}
