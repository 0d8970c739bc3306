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
use reqwest::multipart::{Form, Part};
use serde::{Deserialize, Serialize};

pub use address::{BaseUrl, is_loopback_host};
pub use client::{Clients, Route};
pub use reply::Reply;
pub use request::{Payload, Request, Upload, escape, segment};
pub use reqwest::Method;

use crate::results::{Failure, quoted};

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
pub const MAX_FILE: usize = 10 << 20;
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
        let file_name = request
            .is_for_file
            .then(|| request.segments().pop().unwrap_or_default().into_owned());
        let limit = if request.is_for_file {
            MAX_FILE
        } else {
            MAX_REPLY
        };
        let request = self.prepare(request)?;
        let failure = match tokio::time::timeout(self.deadline, self.exchange(request, limit)).await
        {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(Broken::Transport(error))) if error.is_connect() => {
                return Err(self.unreachable(error));
            }
            Ok(Err(Broken::Transport(error))) => {
                let cause = root_cause(error);
                Failure::new(format!("The connection to {} broke: {cause}.", self.url))
            }
            Ok(Err(Broken::TooLarge)) => match file_name {
                Some(name) => file_too_large(&name),
                None => Failure::new("The backend's reply is over the limit of 64 MiB.")
                    .advise("Ask for fewer rows or fields."),
            },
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
            Payload::Form(values, files) => {
                let builder = reqwest::RequestBuilder::from_parts(self.client.clone(), prepared);
                let built = builder.multipart(form(&values, files)?).build();
                return built.map_err(|error| Failure::new(root_cause(error)));
            }
        }
        Ok(prepared)
    }

    async fn exchange(&self, request: reqwest::Request, limit: usize) -> Result<Reply, Broken> {
        let mut response = self
            .client
            .execute(request)
            .await
            .map_err(Broken::Transport)?;
        let announced = response.content_length().unwrap_or(0);
        if announced > limit as u64 {
            return Err(Broken::TooLarge);
        }
        let mut body = BytesMut::with_capacity(announced as usize);
        while let Some(chunk) = response.chunk().await.map_err(Broken::Transport)? {
            if body.len() + chunk.len() > limit {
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

fn form(values: &serde_json::Value, files: Vec<Upload>) -> Result<Form, Failure> {
    let mut form = Form::new().text("@jsonPayload", values.to_string());
    for file in files {
        let invalid = Failure::new(format!(
            "The type of the file {} is no media type.",
            quoted(&file.name)
        ));
        let length = file.bytes.len() as u64;
        let part = Part::stream_with_length(file.bytes, length).file_name(file.name);
        form = form.part(
            file.field,
            part.mime_str(&file.media_type).map_err(|_| invalid)?,
        );
    }
    Ok(form)
}

fn file_too_large(name: &str) -> Failure {
    Failure::new(format!(
        "The file {} is over the limit of 10 MiB a file.",
        quoted(name)
    ))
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
