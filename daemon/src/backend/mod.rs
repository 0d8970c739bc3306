//! Talking to one Rebase or PocketBase server as one account.

mod address;
mod client;
mod reply;
mod request;
pub mod sign_in;

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde::{Deserialize, Serialize};

pub use address::{BaseUrl, is_loopback_host};
pub use client::{Clients, Route};
pub use reply::Reply;
pub use request::{Payload, Request, escape, segment};
pub use reqwest::Method;

use crate::results::Failure;

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REPLY: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lowercase")]
pub enum Kind {
    Rebase,
    PocketBase,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, formatter)
    }
}

/// A credential. It prints and serialises as nothing, so it cannot reach a log by accident.
#[derive(Clone, PartialEq)]
pub struct Token(Arc<str>);

impl Token {
    pub fn new(secret: &str) -> Self {
        Self(secret.trim().into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

#[derive(Clone)]
pub struct Backend {
    pub kind: Kind,
    pub url: BaseUrl,
    pub token: Option<Token>,
    pub client: reqwest::Client,
    /// For each request, from connecting to the last byte of the reply.
    pub deadline: Duration,
    /// The address of the person for whom the gateway is calling.
    pub forwarded_for: Option<std::net::IpAddr>,
}

impl Backend {
    /// Sends a request once, and returns the reply whatever its status.
    pub async fn send(&self, request: Request) -> Result<Reply, Failure> {
        let may_change = !request.method.is_safe();
        let request = self.prepare(request)?;
        let failure = match tokio::time::timeout(self.deadline, self.exchange(request)).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(Broken::Transport(error))) if error.is_connect() => {
                return Err(self.unreachable(error));
            }
            Ok(Err(Broken::Transport(error))) => {
                let cause = root_cause(error);
                Failure::new(format!("The connection to {} broke: {cause}.", self.url))
            }
            Ok(Err(Broken::TooLarge)) => {
                Failure::new("The backend's reply is over the limit of 64 MiB.")
                    .advise("Ask for fewer rows or fields.")
            }
            Err(_) => {
                let seconds = self.deadline.as_secs_f64();
                Failure::new(format!("{} did not answer within {seconds} s.", self.url))
            }
        };
        Err(if may_change {
            failure.with_unknown_outcome()
        } else {
            failure
        })
    }

    /// Like [`Self::send`], but any status other than 2xx is a failure.
    pub async fn fetch(&self, request: Request) -> Result<Reply, Failure> {
        self.send(request).await?.successful()
    }

    fn prepare(&self, request: Request) -> Result<reqwest::Request, Failure> {
        let mut prepared = reqwest::Request::new(request.method.clone(), request.url(&self.url)?);
        *prepared.headers_mut() = request.headers;
        prepared.headers_mut().remove(AUTHORIZATION);
        if let Some(token) = &self.token {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose()))
                .map_err(|_| Failure::new("The token holds characters that a header cannot."))?;
            bearer.set_sensitive(true);
            prepared.headers_mut().insert(AUTHORIZATION, bearer);
        }
        if let Some(Ok(address)) = self.forwarded_for.map(|ip| ip.to_string().try_into()) {
            prepared.headers_mut().insert("x-forwarded-for", address);
        }
        match request.payload {
            Payload::Empty => {}
            Payload::Json(value) => {
                let json = HeaderValue::from_static("application/json");
                prepared.headers_mut().insert(CONTENT_TYPE, json);
                *prepared.body_mut() = Some(value.to_string().into());
            }
        }
        Ok(prepared)
    }

    async fn exchange(&self, request: reqwest::Request) -> Result<Reply, Broken> {
        let mut response = self
            .client
            .execute(request)
            .await
            .map_err(Broken::Transport)?;
        let announced = response.content_length().unwrap_or(0);
        if announced > MAX_REPLY as u64 {
            return Err(Broken::TooLarge);
        }
        let mut body = BytesMut::with_capacity(announced as usize);
        while let Some(chunk) = response.chunk().await.map_err(Broken::Transport)? {
            if body.len() + chunk.len() > MAX_REPLY {
                return Err(Broken::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Reply {
            status: response.status(),
            headers,
            body: body.freeze(),
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let cause = root_cause(error);
        let advice = match (self.url.is_loopback(), self.kind) {
            (true, Kind::Rebase) => {
                "Start it with rebase_dev_start, or `rebase dev` in a terminal."
            }
            (true, Kind::PocketBase) => "Start it with rebase_dev_start, or `pocketbase serve`.",
            (false, _) => "Check the address and the network.",
        };
        Failure::new(format!(
            "Nothing was sent: {cause} while calling {}.",
            self.url
        ))
        .advise(format!(
            "{advice} rebase_project_current shows where the URL came from."
        ))
    }
}

enum Broken {
    Transport(reqwest::Error),
    TooLarge,
}

/// The outer layers only repeat the URL, whose query may hold a secret.
fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string()
}
