//! `rebase-mcpd serve`: an MCP endpoint with its own OAuth server, beside one backend, on which an
//! assistant acts as the person who connected it.
//!
//! It holds no credential of its own and knows nothing of projects, the keychain or child processes.

mod address;
mod clients;
pub mod control;
mod endpoint;
#[cfg(test)]
mod fuzz;
mod grants;
mod http;
mod limits;
mod listener;
mod logins;
mod oauth;
pub mod operator;
pub mod options;
mod origin;
mod pages;
mod platform;
mod redirect;
mod refusal;
mod scopes;
mod secrets;
pub mod server;
mod settings;
pub mod store;
mod upkeep;

use std::io::Write;

use anyhow::{Context, Result, bail};
use tokio_util::task::TaskTracker;

use crate::{
    backend::{Backend, Clients, Route, Token as BackendToken},
    environment::Environment,
};
use address::Address;
use clients::printable;
use endpoint::{Catalogue, Turns};
use grants::{Grant, Token};
use limits::{Exhausted, Limit, Limits};
use options::Options;
use secrets::Sealer;
use settings::Settings;
use store::{Location, Store};

/// What every request shares.
struct Gateway {
    settings: Settings,
    catalogue: Catalogue,
    store: Store,
    sealer: Sealer,
    limits: Limits,
    turns: Turns,
    /// The backend, with no token.
    upstream: Backend,
    environment: Environment,
    http_clients: Clients,
    client_documents: oauth::client_documents::Cache,
    agenda: upkeep::Agenda,
    /// Held for each registration, which reads the whole register into memory.
    registering: tokio::sync::Mutex<()>,
    /// Work that must finish before the process ends.
    tasks: TaskTracker,
}

impl Gateway {
    async fn open(options: &Options, location: &Location) -> Result<Self> {
        let (catalogue, vocabulary) = Catalogue::load(options)?;
        let settings = options.settings(vocabulary)?;
        let environment = Environment::of_this_process();
        let given_secret = environment
            .get("REBASE_MCP_SECRET")
            .map(Sealer::new)
            .transpose()?;
        let (store, sealer) = match (location, given_secret) {
            (_, Some(sealer)) => (Store::open(location).await?, sealer),
            (Location::Directory(directory), None) => (
                Store::open(location).await?,
                Sealer::from_directory(directory)?,
            ),
            (Location::Database(_), None) => bail!(
                "with --database-url, set REBASE_MCP_SECRET to the same value on every replica; \
                 `openssl rand -hex 32` makes one"
            ),
        };
        sealer.claim(&store).await?;
        let http_clients = Clients::default();
        let client = http_clients
            .get(Route::new(&settings.upstream, &environment))
            .await;
        Ok(Self {
            upstream: Backend {
                kind: settings.kind,
                url: settings.upstream.clone(),
                token: None,
                client: client.context("--upstream")?,
                deadline: settings.timeout,
                forwarded_for: None,
            },
            limits: Limits::new(options.rate_limit.clone()),
            turns: Turns::default(),
            settings,
            catalogue,
            store,
            sealer,
            environment,
            http_clients,
            client_documents: Default::default(),
            agenda: Default::default(),
            registering: Default::default(),
            tasks: TaskTracker::new(),
        })
    }

    /// The backend as the holder of `token`, who is at `address`.
    fn backend(&self, token: Option<&str>, address: Address) -> Backend {
        Backend {
            token: token.map(BackendToken::new),
            forwarded_for: Some(address.0),
            ..self.upstream.clone()
        }
    }

    /// The live grant that `token` names. The token's secret is still to be checked.
    async fn grant_named_by(&self, kind: Token, token: &str) -> Result<Option<Grant>> {
        let Some(id) = kind.grant_id(token) else {
            return Ok(None);
        };
        let grant = self.store.get::<Grant>(id).await?;
        Ok(grant.filter(|it| it.is_live() && it.resource == self.settings.resource))
    }

    fn charge(&self, limit: Limit, address: Address) -> Result<(), Exhausted> {
        self.limits.charge(limit, address.subscriber(), 1)
    }

    /// Keeps what one gateway sealed from opening at another that shares its secret.
    fn purpose(&self, what: &str) -> String {
        format!("{what} at {}", self.settings.resource)
    }
}

/// One line on stderr. A closed stderr must not stop the service.
fn log(message: std::fmt::Arguments) {
    let message = printable(&message.to_string(), 2000);
    let line = format!("{:.0} {message}\n", jiff::Timestamp::now());
    let _ = std::io::stderr().write_all(line.as_bytes());
}
