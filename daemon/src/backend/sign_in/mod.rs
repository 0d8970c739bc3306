//! Signing a person in through a backend's own login, and keeping that login alive.
//!
//! A sign-in starts with [`with_password`] or [`with_emailed_code`]. While it gives
//! [`Step::Ask`], show the challenge's prompt and pass what the person types to [`answer`].

mod pocketbase;
mod rebase;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use pocketbase::{Claims, methods, renew as renew_pocketbase};

use super::{Backend, Kind, Reply, Request, Token};
use crate::results::Failure;

/// PocketBase's auth collection of superusers.
pub const SUPERUSERS: &str = "_superusers";

/// A live session. It holds secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub token: String,
    /// Rebase only. It changes with every renewal.
    pub refresh_token: Option<String>,
    pub expires_at: Timestamp,
    /// When to [`renew`] an unused login, so that it does not lapse.
    pub renew_at: Timestamp,
}

impl Login {
    pub fn has_expired(&self) -> bool {
        self.expires_at <= Timestamp::now()
    }
}

#[derive(Clone, Debug)]
pub struct Account {
    /// Unique in the backend. On PocketBase it is `<collection id>/<record id>`.
    pub id: String,
    /// The email address, or else the id. Its owner chose it, so it is not safe to print as it is.
    pub name: String,
    /// PocketBase only: the name of its auth collection.
    pub collection: Option<String>,
    pub is_guest: bool,
}

impl Account {
    pub fn is_superuser(&self) -> bool {
        self.collection.as_deref() == Some(SUPERUSERS)
    }
}

pub enum Step {
    SignedIn(Login, Account),
    Ask(Challenge),
}

/// A sign-in that needs one more answer. It holds a half-signed-in token, so keep it secret.
#[derive(Clone, Serialize, Deserialize)]
pub enum Challenge {
    Rebase(rebase::Challenge),
    PocketBase(pocketbase::Challenge),
}

/// What to ask the person.
#[derive(Clone, Debug, Serialize)]
pub struct Prompt {
    pub kind: PromptKind,
    pub label: &'static str,
    /// For [`PromptKind::Choice`], whose answer is a position in this list, counted from 1.
    pub choices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptKind {
    Code,
    Password,
    Email,
    Choice,
}

impl Prompt {
    fn new(kind: PromptKind, label: &'static str) -> Self {
        Self {
            kind,
            label,
            choices: Vec::new(),
        }
    }
}

impl Challenge {
    pub fn prompt(&self) -> Prompt {
        match self {
            Self::Rebase(challenge) => challenge.prompt(),
            Self::PocketBase(challenge) => challenge.prompt(),
        }
    }
}

#[derive(Debug)]
pub enum SignInError {
    /// The backend said no. The text is ours, and fit to show to the person.
    Refused(String),
    /// The backend gave no verdict, so a login that was alive may still be.
    Unavailable(Failure),
}

impl std::fmt::Display for SignInError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Refused(why) => formatter.write_str(why),
            Self::Unavailable(failure) => formatter.write_str(&failure.message),
        }
    }
}

impl std::error::Error for SignInError {}

impl From<Failure> for SignInError {
    fn from(failure: Failure) -> Self {
        Self::Unavailable(failure)
    }
}

type Result<T> = std::result::Result<T, SignInError>;

/// `collection` is PocketBase's auth collection; Rebase has none.
pub async fn with_password(
    backend: &Backend,
    collection: &str,
    identity: &str,
    password: &str,
) -> Result<Step> {
    match backend.kind {
        Kind::Rebase => rebase::with_password(backend, identity, password).await,
        Kind::PocketBase => {
            pocketbase::with_password(backend, collection, identity, password, None).await
        }
    }
}

pub async fn with_emailed_code(backend: &Backend, collection: &str, email: &str) -> Result<Step> {
    match backend.kind {
        Kind::Rebase => Err(refused("This application signs in by password only.")),
        Kind::PocketBase => pocketbase::send_code(backend, collection, email, None).await,
    }
}

/// After a refusal the same challenge may be answered again.
pub async fn answer(backend: &Backend, challenge: &Challenge, answer: &str) -> Result<Step> {
    match challenge {
        Challenge::Rebase(challenge) => challenge.answer(backend, answer.trim()).await,
        Challenge::PocketBase(challenge) => challenge.answer(backend, answer).await,
    }
}

/// Whose session the backend's token is. Refused when it is dead, or its account deleted or banned.
pub async fn account(backend: &Backend) -> Result<Account> {
    match backend.kind {
        Kind::Rebase => rebase::account(backend).await,
        Kind::PocketBase => pocketbase::account(backend).await,
    }
}

/// On Rebase this spends the refresh token: renew one at a time, and save the result before use.
pub async fn renew(backend: &Backend, login: &Login) -> Result<Login> {
    match backend.kind {
        Kind::Rebase => rebase::renew(backend, login).await,
        Kind::PocketBase => pocketbase::renew(&with_token(backend, Some(&login.token))).await,
    }
}

/// PocketBase cannot end one token, which can only be forgotten.
pub async fn sign_out(backend: &Backend, login: &Login) -> Result<()> {
    match backend.kind {
        Kind::Rebase => rebase::sign_out(backend, login).await,
        Kind::PocketBase => Ok(()),
    }
}

fn with_token(backend: &Backend, token: Option<&str>) -> Backend {
    Backend {
        token: token.map(Token::new),
        ..backend.clone()
    }
}

fn refused(why: &str) -> SignInError {
    SignInError::Refused(why.to_owned())
}

const WRONG_PASSWORD: &str = "That account and password do not match.";
const WRONG_CODE: &str = "That code is wrong or has expired.";
const DEAD_SESSION: &str = "The session has ended. Sign in again.";

/// Posts one step of a sign-in, without whatever token the backend has.
async fn post(backend: &Backend, token: Option<&str>, path: &str, body: Value) -> Result<Reply> {
    let request = Request::post(path).json(body);
    let reply = with_token(backend, token).send(request).await?;
    if reply.status == 429 {
        return Err(refused("There were too many attempts. Wait a few minutes."));
    }
    Ok(reply)
}

/// The time at which `fraction` of `lifetime` has passed, but never so soon as to make a busy loop.
fn after(lifetime: Duration, fraction: f64) -> Timestamp {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Timestamp::now()
        + lifetime
            .mul_f64(fraction)
            .clamp(Duration::from_secs(1), YEAR)
}

fn time_left(end: Timestamp) -> Duration {
    end.duration_since(Timestamp::now())
        .try_into()
        .unwrap_or_default()
}
