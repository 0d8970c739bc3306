//! Everything the stand-in remembers, and which code answers which route.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::access::ApiKey;
use super::accounts::{Account, IssuedToken, Login};
use super::collection::Collection;
use super::cron::Job;
use super::error::{Answer, ApiError, ok};
use super::sign_in::Challenge;
use crate::http::Request;

/// The ways in which one Rebase backend differs from another.
pub struct Settings {
    /// The `25` of release 0.25. `/query` arrives with 25 and `/api/schema/tables` with 31.
    pub minor_version: u32,
    /// `/api/docs` then needs `schema:read` (before 0.31), and a missing row has no `details`.
    pub production: bool,
    /// The refresh token travels only in `Set-Cookie`, as with the stock runtime.
    pub cookie_mode: bool,
    pub access_token_lifetime: Duration,
    pub refresh_token_lifetime: Duration,
    /// How long a rotated refresh token goes on working.
    pub refresh_grace: Duration,
    /// Whether using a rotated refresh token after the grace ends the whole login.
    pub reuse_ends_login: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            minor_version: 25,
            production: false,
            cookie_mode: true,
            access_token_lifetime: Duration::from_hours(1),
            refresh_token_lifetime: Duration::from_hours(30 * 24),
            refresh_grace: Duration::from_secs(10),
            reuse_ends_login: false,
        }
    }
}

#[derive(Default)]
pub struct State {
    pub settings: Settings,
    pub service_key: Option<String>,
    pub clock_offset: Duration,
    pub collections: Vec<Collection>,
    pub keys: HashMap<String, ApiKey>,
    pub accounts: Vec<Account>,
    pub logins: Vec<Login>,
    pub access_tokens: HashMap<String, IssuedToken>,
    pub refresh_tokens: HashMap<String, IssuedToken>,
    /// The uid and expiry behind each token that awaits a second factor.
    pub mfa_tokens: HashMap<String, (String, Timestamp)>,
    pub challenges: HashMap<String, Challenge>,
    pub jobs: Vec<Job>,
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The object key that each download token opens.
    pub download_tokens: HashMap<String, String>,
    pub accounts_made: usize,
    requests_answered: usize,
}

impl State {
    pub fn new(service_key: Option<&str>) -> State {
        State {
            service_key: service_key.map(String::from),
            collections: Collection::samples(),
            jobs: vec![Job::new("sweep", None)],
            ..State::default()
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.clock_offset
    }

    /// The time as JavaScript's `toISOString` writes it.
    pub fn now_text(&self) -> String {
        format!("{:.3}", self.now())
    }

    pub fn answer(&mut self, request: &Request) -> crate::http::Response {
        self.requests_answered += 1;
        let id = format!("req-{:04}", self.requests_answered);
        self.route(request)
            .unwrap_or_else(|error| error.into_response(&id))
            .with_header("x-request-id", &id)
    }

    fn route(&mut self, request: &Request) -> Answer {
        let segments = request.segments();
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        match (request.method.as_str(), &segments[..]) {
            ("GET", ["livez"]) => ok(json!({"status": "ok"})),
            ("GET", ["health"] | ["api", "health"]) => ok(json!({"status": "ok", "latencyMs": 1})),
            (_, ["api", "auth", rest @ ..]) => self.auth(request, rest),
            (_, ["api", "data", rest @ ..]) => self.data(request, rest),
            (_, ["api", "admin", "users", rest @ ..]) => self.users(request, rest),
            ("GET", ["api", "admin", "roles"]) => self.roles(request),
            (_, ["api", "admin", "cron", rest @ ..]) => self.cron(request, rest),
            (_, ["api", "storage", rest @ ..]) => self.storage(request, rest),
            (_, ["api", "functions", name, rest @ ..]) => self.function(request, name, rest),
            (_, ["api", rest @ ..]) => self.discovery(request, rest),
            _ => Err(ApiError::not_found("route")),
        }
    }

    fn function(&self, request: &Request, name: &str, path: &[&str]) -> Answer {
        self.caller(request)?
            .require_for("functions:invoke", name)?;
        if name != "echo" {
            return Err(ApiError::not_found("function"));
        }
        ok(json!({"method": request.method, "path": path.join("/"), "body": request.json()}))
    }
}
