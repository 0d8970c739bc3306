//! The gateway's life: its routes, its start, and leaving without dropping a request.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::State,
    middleware::from_fn_with_state,
    routing::{any, get},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    Gateway, control, endpoint, listener, log, oauth, options::Options, origin, refusal::Refusal,
    store::Location,
};
use crate::platform::Signals;

/// Beyond the time of one backend request.
const LEAVING_PATIENCE: Duration = Duration::from_secs(5);

/// Serves until a signal, and then until the requests in hand are answered.
pub async fn run(options: &Options, location: &Location) -> Result<()> {
    let mut signals = Signals::new()?;
    let gateway = Arc::new(Gateway::open(options, location).await?);
    let control = control::listen(location)?;
    let listener = TcpListener::bind(&options.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.listen))?;
    announce(&gateway, listener.local_addr()?);

    let leaving = CancellationToken::new();
    let serving = async {
        let accepting =
            listener::serve(gateway.clone(), listener, router(&gateway), leaving.clone());
        // On a worker, so that upkeep on this thread never delays a new connection.
        tokio::spawn(accepting).await?;
        gateway.tasks.close();
        gateway.tasks.wait().await;
        Ok(())
    };
    let given_up = async {
        tokio::select! {
            () = signals.next() => {}
            () = gateway.keep_up() => {}
            () = control::answer(&gateway, control) => {}
        }
        log(format_args!(
            "stopping once the requests in hand are answered"
        ));
        leaving.cancel();
        let patience = gateway.settings.timeout + LEAVING_PATIENCE;
        let _ = tokio::time::timeout(patience, signals.next()).await;
    };
    tokio::select! {
        outcome = serving => outcome,
        () = given_up => Ok(()),
    }
}

fn router(gateway: &Arc<Gateway>) -> Router {
    oauth::api(&gateway.settings)
        .route(&gateway.settings.path, any(endpoint::handle))
        .route(
            &format!("{}/", gateway.settings.path),
            any(endpoint::handle),
        )
        .layer(from_fn_with_state(gateway.clone(), origin::guard))
        .merge(oauth::pages())
        .route("/health", get(health))
        .with_state(gateway.clone())
}

/// Leaves the backend out: when it is down, taking every replica out of service helps nobody.
async fn health(State(gateway): State<Arc<Gateway>>) -> Result<Json<Value>, Refusal> {
    gateway.store.check_health().await?;
    Ok(Json(json!({"status": "ok"})))
}

fn announce(gateway: &Gateway, address: SocketAddr) {
    let settings = &gateway.settings;
    if settings.issuer.starts_with("https:") && settings.trusted_proxies.is_empty() {
        log(format_args!(
            "warning: with no --trusted-proxy, everyone behind the proxy shares one address's rate limits"
        ));
    }
    if !settings.upstream.is_tls() && !settings.upstream.is_loopback() {
        log(format_args!(
            "warning: passwords and sessions reach {} without TLS",
            settings.upstream
        ));
    }
    log(format_args!(
        "listening on {address}: {} serves {} at {}",
        settings.resource, settings.kind, settings.upstream
    ));
}
