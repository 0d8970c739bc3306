//! PocketBase's sign-in: a password, a code by email, or one after the other.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Account, DEAD_SESSION, Login, Prompt, PromptKind, Result, Step, WRONG_CODE, WRONG_PASSWORD,
    after, post, refused, time_left,
};
use crate::backend::{Backend, Reply, Request, segment};
use crate::results::Failure;

#[derive(Clone, Serialize, Deserialize)]
pub struct Challenge {
    collection: String,
    identity: String,
    /// Present once a first method has passed.
    mfa_id: Option<String>,
    wanted: Wanted,
}

#[derive(Clone, Serialize, Deserialize)]
enum Wanted {
    Code {
        otp_id: String,
    },
    Password,
    /// The person gave a username, and a code needs an address.
    Email,
}

#[derive(Deserialize)]
struct Session {
    #[serde(default)]
    token: String,
    record: Record,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    collection_id: String,
    collection_name: String,
    email: Option<String>,
}

/// What a token says of itself. Only the server can tell whether it is true.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claims {
    collection_id: String,
    exp: i64,
}

impl Claims {
    pub fn of(token: &str) -> Option<Self> {
        let payload = BASE64_URL_SAFE_NO_PAD
            .decode(token.split('.').nth(1)?)
            .ok()?;
        serde_json::from_slice(&payload).ok()
    }

    pub fn has_expired(&self) -> bool {
        self.exp <= Timestamp::now().as_second()
    }

    /// The id of `_superusers` is derived from its name, so it is the same on every server.
    pub fn is_superuser(&self) -> bool {
        self.collection_id == "pbc_3142635823"
    }
}

/// The ways into a collection, beyond an email address and a password.
#[derive(Default)]
pub struct Methods {
    pub username: bool,
    /// A code by email is enough by itself.
    pub emailed_code: bool,
}

pub async fn methods(backend: &Backend, collection: &str) -> Result<Methods> {
    let request = Request::get(route(collection, "auth-methods")?);
    let methods: Value = backend.fetch(request).await?.json()?;
    let fields = methods["password"]["identityFields"].as_array();
    Ok(Methods {
        username: fields.is_some_and(|fields| fields.iter().any(|field| field != "email")),
        emailed_code: methods["otp"]["enabled"] == true && methods["mfa"]["enabled"] != true,
    })
}

pub async fn with_password(
    backend: &Backend,
    collection: &str,
    identity: &str,
    password: &str,
    mfa_id: Option<&str>,
) -> Result<Step> {
    let body = json!({"identity": identity, "password": password, "mfaId": mfa_id});
    let reply = post(
        backend,
        None,
        &route(collection, "auth-with-password")?,
        body,
    )
    .await?;
    match second_method_id(&reply) {
        Some(id) if identity.contains('@') => {
            send_code(backend, collection, identity, Some(&id)).await
        }
        Some(id) => Ok(ask(collection, identity, Some(&id), Wanted::Email)),
        None => signed_in(reply, WRONG_PASSWORD),
    }
}

pub async fn send_code(
    backend: &Backend,
    collection: &str,
    email: &str,
    mfa_id: Option<&str>,
) -> Result<Step> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Sent {
        otp_id: String,
    }
    let path = route(collection, "request-otp")?;
    let reply = post(backend, None, &path, json!({"email": email})).await?;
    match reply.status.as_u16() {
        400 => Err(refused("That is not an email address.")),
        403 if mfa_id.is_some() => Err(refused(
            "This account's second factor is an outside provider, which cannot be used here.",
        )),
        403 => Err(refused("This kind of account cannot sign in with a code.")),
        _ => {
            let Sent { otp_id } = reply.successful()?.json()?;
            Ok(ask(collection, email, mfa_id, Wanted::Code { otp_id }))
        }
    }
}

impl Challenge {
    pub fn prompt(&self) -> Prompt {
        match self.wanted {
            Wanted::Code { .. } => {
                Prompt::new(PromptKind::Code, "Code from the email we just sent you")
            }
            Wanted::Password => Prompt::new(PromptKind::Password, "Password"),
            Wanted::Email => Prompt::new(
                PromptKind::Email,
                "Your account's email address, for a code",
            ),
        }
    }

    pub async fn answer(&self, backend: &Backend, answer: &str) -> Result<Step> {
        let (collection, identity) = (&self.collection, &self.identity);
        let mfa_id = self.mfa_id.as_deref();
        match &self.wanted {
            Wanted::Password => with_password(backend, collection, identity, answer, mfa_id).await,
            Wanted::Email => send_code(backend, collection, answer.trim(), mfa_id).await,
            Wanted::Code { otp_id } => {
                let body = json!({"otpId": otp_id, "password": answer.trim(), "mfaId": mfa_id});
                let reply = post(backend, None, &route(collection, "auth-with-otp")?, body).await?;
                match second_method_id(&reply) {
                    Some(id) => Ok(ask(collection, identity, Some(&id), Wanted::Password)),
                    None => signed_in(reply, WRONG_CODE),
                }
            }
        }
    }
}

pub async fn account(backend: &Backend) -> Result<Account> {
    Ok(refresh(backend, "").await?.record.into())
}

pub async fn renew(backend: &Backend) -> Result<Login> {
    login(refresh(backend, ",token").await?.token)
}

/// Other routes serve a dead token as a guest, and only this one applies the `authRule`.
async fn refresh(backend: &Backend, more_fields: &str) -> Result<Session> {
    const FIELDS: &str = "record.id,record.email,record.collectionId,record.collectionName";
    let claims = backend
        .token
        .as_ref()
        .and_then(|it| Claims::of(it.expose()))
        .filter(|it| is_collection_id(&it.collection_id));
    let claims = claims.ok_or_else(|| refused("That is not a PocketBase auth token."))?;
    let request = Request::post(route(&claims.collection_id, "auth-refresh")?);
    let request = request.query("fields", format!("{FIELDS}{more_fields}"));
    let reply = backend.send(request).await?;
    // A proxy's own error page is no verdict on the token.
    let is_pocketbase = || {
        reply
            .json::<Value>()
            .is_ok_and(|it| it["status"].is_number())
    };
    if matches!(reply.status.as_u16(), 401 | 403) && is_pocketbase() {
        return Err(refused(DEAD_SESSION));
    }
    Ok(reply.successful()?.json()?)
}

/// With any other text the check would miss its route, and a forged token would get no verdict.
fn is_collection_id(text: &str) -> bool {
    let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"_-".contains(&it);
    !text.is_empty() && text.bytes().all(is_plain)
}

fn route(collection: &str, action: &str) -> Result<String> {
    let collection = segment("collection", collection)?;
    Ok(format!("/api/collections/{collection}/{action}"))
}

fn ask(collection: &str, identity: &str, mfa_id: Option<&str>, wanted: Wanted) -> Step {
    Step::Ask(super::Challenge::PocketBase(Challenge {
        collection: collection.to_owned(),
        identity: identity.to_owned(),
        mfa_id: mfa_id.map(str::to_owned),
        wanted,
    }))
}

fn second_method_id(reply: &Reply) -> Option<String> {
    let body: Value = reply.json().ok().filter(|_| reply.status == 401)?;
    Some(body["mfaId"].as_str()?.to_owned())
}

fn signed_in(reply: Reply, when_wrong: &str) -> Result<Step> {
    match reply.status.as_u16() {
        400 | 401 => Err(refused(when_wrong)),
        403 => Err(refused("This account may not sign in this way.")),
        404 => Err(refused("The application has no such kind of account.")),
        _ => {
            let session: Session = reply.successful()?.json()?;
            Ok(Step::SignedIn(login(session.token)?, session.record.into()))
        }
    }
}

fn login(token: String) -> Result<Login> {
    let expires_at = Claims::of(&token).and_then(|it| Timestamp::from_second(it.exp).ok());
    let expires_at = expires_at.ok_or_else(|| Failure::new("The backend gave no auth token."))?;
    Ok(Login {
        token,
        refresh_token: None,
        expires_at,
        // Early, since an outage that outlasts the rest of the token's life ends the login.
        renew_at: after(time_left(expires_at), 0.25),
    })
}

impl From<Record> for Account {
    fn from(record: Record) -> Self {
        Self {
            id: format!("{}/{}", record.collection_id, record.id),
            name: record
                .email
                .filter(|it| !it.is_empty())
                .unwrap_or(record.id),
            collection: Some(record.collection_name),
            is_guest: false,
        }
    }
}
