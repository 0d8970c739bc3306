//! Rebase's sign-in: a password, then an authenticator's code if the account has one.

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use reqwest::header::SET_COOKIE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Account, DEAD_SESSION, Login, Prompt, PromptKind, Result, Step, WRONG_CODE, WRONG_PASSWORD,
    after, post, refused, time_left, with_token,
};
use crate::backend::{Backend, Reply, Request};
use crate::results::Failure;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    mfa_token: String,
    factors: Vec<Factor>,
    /// Absent until one of the factors is chosen.
    challenge_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Factor {
    id: String,
    friendly_name: Option<String>,
}

#[derive(Deserialize)]
struct Session {
    tokens: Tokens,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    access_token_expires_at: i64,
}

pub async fn with_password(backend: &Backend, email: &str, password: &str) -> Result<Step> {
    let body = json!({"email": email, "password": password});
    let reply = post(backend, None, "/api/auth/login", body).await?;
    if reply.code() != Some("MFA_REQUIRED") {
        return signed_in(backend, judged(reply, WRONG_PASSWORD)?).await;
    }
    let details = reply.json::<Value>()?["error"]["details"].take();
    let challenge: Challenge = serde_json::from_value(details)
        .map_err(|_| Failure::new("The backend asks for a second factor and names none."))?;
    match challenge.factors.as_slice() {
        [only] => challenge.start(backend, only).await,
        _ => Ok(Step::Ask(super::Challenge::Rebase(challenge))),
    }
}

impl Challenge {
    pub fn prompt(&self) -> Prompt {
        if self.challenge_id.is_some() {
            let label = "Code from your authenticator app, or a recovery code";
            return Prompt::new(PromptKind::Code, label);
        }
        let name = |it: &Factor| it.friendly_name.clone().unwrap_or("Authenticator".into());
        Prompt {
            choices: self.factors.iter().map(name).collect(),
            ..Prompt::new(
                PromptKind::Choice,
                "Which authenticator do you have at hand?",
            )
        }
    }

    pub async fn answer(&self, backend: &Backend, answer: &str) -> Result<Step> {
        let Some(id) = &self.challenge_id else {
            let position = answer
                .parse::<usize>()
                .ok()
                .and_then(|it| it.checked_sub(1));
            let factor = position.and_then(|it| self.factors.get(it));
            let factor = factor.ok_or_else(|| refused("Choose one of the authenticators."))?;
            return self.start(backend, factor).await;
        };
        // Authenticators show their digits in groups.
        let body = json!({"challengeId": id, "code": answer.replace(' ', "")});
        let path = "/api/auth/mfa/challenge/verify";
        let reply = post(backend, Some(&self.mfa_token), path, body).await?;
        signed_in(backend, judged(reply, WRONG_CODE)?).await
    }

    async fn start(&self, backend: &Backend, factor: &Factor) -> Result<Step> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Started {
            challenge_id: String,
        }
        let body = json!({"factorId": factor.id});
        let reply = post(
            backend,
            Some(&self.mfa_token),
            "/api/auth/mfa/challenge",
            body,
        )
        .await?;
        let started: Started = judged(reply, "That took too long. Start again.")?.json()?;
        Ok(Step::Ask(super::Challenge::Rebase(Self {
            challenge_id: Some(started.challenge_id),
            ..self.clone()
        })))
    }
}

pub async fn account(backend: &Backend) -> Result<Account> {
    #[derive(Deserialize)]
    struct Me {
        user: User,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct User {
        uid: String,
        email: Option<String>,
        is_anonymous: Option<bool>,
        disabled: Option<bool>,
    }
    let reply = backend.send(Request::get("/api/auth/me")).await?;
    let Me { user } = alive(reply, &[401, 403, 404])?.json()?;
    if user.disabled == Some(true) {
        return Err(refused(DEAD_SESSION));
    }
    Ok(Account {
        name: user.email.unwrap_or_else(|| user.uid.clone()),
        id: user.uid,
        collection: None,
        is_guest: user.is_anonymous == Some(true),
    })
}

pub async fn renew(backend: &Backend, old: &Login) -> Result<Login> {
    let reply = send_refresh_token(backend, "/api/auth/refresh", old).await?;
    let mut login = login(&alive(reply, &[401, 403])?)?;
    login.refresh_token = login.refresh_token.or_else(|| old.refresh_token.clone());
    Ok(login)
}

pub async fn sign_out(backend: &Backend, login: &Login) -> Result<()> {
    let reply = send_refresh_token(backend, "/api/auth/logout", login).await?;
    alive(reply, &[400, 401, 403]).map(drop)
}

async fn send_refresh_token(backend: &Backend, path: &str, login: &Login) -> Result<Reply> {
    let request = Request::post(path).json(json!({"refreshToken": login.refresh_token}));
    Ok(with_token(backend, None).send(request).await?)
}

/// Only Rebase's own error counts as a verdict: a proxy's error page must not end a login.
fn alive(reply: Reply, dead: &[u16]) -> Result<Reply> {
    if dead.contains(&reply.status.as_u16()) && reply.code().is_some() {
        return Err(refused(DEAD_SESSION));
    }
    Ok(reply.successful()?)
}

fn judged(reply: Reply, when_wrong: &str) -> Result<Reply> {
    match (reply.status.as_u16(), reply.code()) {
        (_, Some("ACCOUNT_DISABLED")) => Err(refused("This account is disabled.")),
        (_, Some("CHALLENGE_EXHAUSTED")) => {
            Err(refused("There were too many wrong codes. Start again."))
        }
        (400..=403, Some(code)) if code.contains("CAPTCHA") => Err(refused(
            "The application's sign-in asks for a captcha, which cannot be shown here.",
        )),
        (400 | 401, Some(_)) => Err(refused(when_wrong)),
        (403, Some(code)) => Err(refused(&format!("This account may not sign in ({code})."))),
        _ => Ok(reply.successful()?),
    }
}

/// The reply to a second factor may leave the user out, so the account is always asked for.
async fn signed_in(backend: &Backend, reply: Reply) -> Result<Step> {
    let login = login(&reply)?;
    let account = account(&with_token(backend, Some(&login.token))).await?;
    Ok(Step::SignedIn(login, account))
}

fn login(reply: &Reply) -> Result<Login> {
    // Not `Reply::json`, whose failure would quote the tokens.
    let Session { tokens } = serde_json::from_slice(&reply.body)
        .map_err(|_| Failure::new("The backend's answer to a sign-in is not a session."))?;
    let expiry = Timestamp::from_millisecond(tokens.access_token_expires_at).unwrap_or_default();
    let lifetime = time_left(expiry);
    let (from_cookie, cookie_lifetime) = refresh_cookie(reply).unzip();
    Ok(Login {
        token: tokens.access_token,
        refresh_token: tokens
            .refresh_token
            .filter(|it| !it.is_empty())
            .or(from_cookie),
        // A little early, so that it does not run out in the middle of a call.
        expires_at: after(lifetime, 0.95),
        renew_at: match cookie_lifetime.flatten() {
            Some(known) => after(known.min(DAY * 4), 0.25),
            // The refresh token lasts at least as long as the access token.
            None => after(lifetime, 0.75),
        },
    })
}

/// In cookie mode, the refresh token and its lifetime. The cookie's name is configurable.
fn refresh_cookie(reply: &Reply) -> Option<(String, Option<Duration>)> {
    let cookies = reply.headers.get_all(SET_COOKIE).into_iter();
    let cookies = cookies.filter_map(|it| it.to_str().ok());
    let likeness = |cookie: &&str| {
        let cookie = cookie.to_ascii_lowercase();
        let name = cookie.split('=').next().unwrap_or_default();
        (
            name == "__rb_refresh",
            name.contains("refresh"),
            cookie.contains("httponly"),
        )
    };
    let cookie = cookies.max_by_key(likeness)?;
    let mut pairs = cookie.split(';').filter_map(|it| it.trim().split_once('='));
    let value = percent_decode_str(pairs.next()?.1).decode_utf8().ok()?;
    let seconds = pairs.find(|(name, _)| name.eq_ignore_ascii_case("max-age"));
    let seconds = seconds.and_then(|(_, seconds)| seconds.parse().ok());
    Some((value.into_owned(), seconds.map(Duration::from_secs)))
}
