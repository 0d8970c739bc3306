//! `/api/auth`: passwords, second factors, refresh rotation and signing out.

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::access::Caller;
use super::accounts::Account;
use super::error::{Answer, ApiError, ok, text_field};
use super::router::State;
use super::{RebaseStandIn, random_text};
use crate::http::Request;

const COOKIE: &str = "__rb_refresh=";
const FACTOR: &str = "f-1";
const MFA_LIFETIME: Duration = Duration::from_mins(5);

pub struct Challenge {
    uid: String,
    expires: Timestamp,
    tries_left: u8,
}

impl State {
    pub fn auth(&mut self, request: &Request, path: &[&str]) -> Answer {
        match (request.method.as_str(), path) {
            ("POST", ["login"]) => self.login(request),
            ("POST", ["mfa", "challenge"]) => self.challenge(request),
            ("POST", ["mfa", "challenge", "verify"]) => self.verify(request),
            ("POST", ["refresh"]) => self.refresh(request),
            ("POST", ["logout"]) => self.logout(request),
            ("GET", ["me"]) => ok(json!({"user": profile(self.person(request)?)})),
            ("GET", ["scopes"]) => {
                let held = self.caller(request)?.scopes;
                ok(json!({"scopes": Caller::service().scopes, "held": held}))
            }
            _ => Err(ApiError::not_found("route")),
        }
    }

    fn login(&mut self, request: &Request) -> Answer {
        let password = text_field(request, "password")?;
        let account = self
            .account_by_email(&text_field(request, "email")?)
            .filter(|account| account.password == password)
            .ok_or_else(|| ApiError::unauthorized("INVALID_CREDENTIALS"))?;
        let Account {
            uid, second_factor, ..
        } = self.usable_account(&account.uid)?.clone();
        if !second_factor {
            let login = self.begin_login(&uid);
            return self.session(login);
        }
        let token = format!("mt-{}", random_text());
        let expires = self.now() + MFA_LIFETIME;
        self.mfa_tokens.insert(token.clone(), (uid, expires));
        let factor = json!({"id": FACTOR, "factorType": "totp", "friendlyName": "Tablet"});
        Err(
            ApiError::new(401, "MFA_REQUIRED", "A second factor is needed.")
                .with_details(json!({"mfaToken": token, "factors": [factor]})),
        )
    }

    /// The uid of whoever has given their password and bears the token for the second step.
    fn half_signed_in(&self, request: &Request) -> Result<String, ApiError> {
        match request.bearer().and_then(|text| self.mfa_tokens.get(text)) {
            Some((uid, expires)) if self.now() < *expires => Ok(uid.clone()),
            _ => Err(ApiError::unauthorized("UNAUTHORIZED")),
        }
    }

    fn challenge(&mut self, request: &Request) -> Answer {
        let uid = self.half_signed_in(request)?;
        if text_field(request, "factorId")? != FACTOR {
            return Err(ApiError::not_found("factor"));
        }
        let (id, expires) = (random_text(), self.now() + MFA_LIFETIME);
        let challenge = Challenge {
            uid,
            expires,
            tries_left: 5,
        };
        self.challenges.insert(id.clone(), challenge);
        ok(json!({"challengeId": id, "factorId": FACTOR, "expiresAt": format!("{expires:.3}")}))
    }

    fn verify(&mut self, request: &Request) -> Answer {
        let (uid, now) = (self.half_signed_in(request)?, self.now());
        let id = text_field(request, "challengeId")?;
        let challenge = (self.challenges.get_mut(&id))
            .filter(|challenge| challenge.uid == uid && now < challenge.expires)
            .ok_or_else(|| ApiError::bad("INVALID_CHALLENGE", "No such challenge."))?;
        challenge.tries_left = (challenge.tries_left.checked_sub(1))
            .ok_or_else(|| ApiError::unauthorized("CHALLENGE_EXHAUSTED"))?;
        if text_field(request, "code")? != RebaseStandIn::MFA_CODE {
            return Err(ApiError::unauthorized("INVALID_CODE"));
        }
        self.challenges.remove(&id);
        let login = self.begin_login(&uid);
        self.session(login)
    }

    fn refresh(&mut self, request: &Request) -> Answer {
        let text = refresh_token(request).ok_or_else(|| ApiError::unauthorized("NO_SESSION"))?;
        let token = (self.refresh_tokens.get(&text))
            .ok_or_else(|| ApiError::unauthorized("INVALID_TOKEN"))?;
        self.holder(token)?;
        let (login, now) = (token.login, self.now());
        if (token.rotated).is_some_and(|rotated| rotated + self.settings.refresh_grace <= now) {
            self.logins[login].ended |= self.settings.reuse_ends_login;
            return Err(ApiError::unauthorized("TOKEN_ALREADY_USED"));
        }
        let token = self.refresh_tokens.get_mut(&text).unwrap();
        token.rotated.get_or_insert(now);
        self.session(login)
    }

    fn logout(&mut self, request: &Request) -> Answer {
        if let Some(token) = refresh_token(request).and_then(|text| self.refresh_tokens.get(&text))
        {
            self.logins[token.login].ended = true;
        }
        ok(json!({"success": true}))
    }

    fn session(&mut self, login: usize) -> Answer {
        let user = profile(self.usable_account(&self.logins[login].uid)?);
        let tokens = self.issue_tokens(login);
        let cookie_mode = self.settings.cookie_mode;
        let response = ok(json!({
            "user": user,
            "tokens": {
                "accessToken": tokens.access,
                "refreshToken": if cookie_mode { "" } else { &tokens.refresh },
                "accessTokenExpiresAt": tokens.access_expires.as_millisecond(),
            },
        }))?;
        if !cookie_mode {
            return Ok(response);
        }
        let cookie = format!(
            "{COOKIE}{}; Path=/; HttpOnly; SameSite=Lax; Secure; Max-Age={}",
            byte_serialize(tokens.refresh.as_bytes()).collect::<String>(),
            self.settings.refresh_token_lifetime.as_secs()
        );
        Ok(response.with_header("set-cookie", &cookie))
    }
}

/// From the cookie first, then from the body.
fn refresh_token(request: &Request) -> Option<String> {
    let mut cookies = request.header("cookie").unwrap_or_default().split(';');
    match cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)) {
        Some(encoded) => Some(percent_decode_str(encoded).decode_utf8_lossy().into()),
        None => text_field(request, "refreshToken").ok(),
    }
}

fn profile(account: &Account) -> Value {
    json!({
        "uid": account.uid,
        "email": account.email,
        "displayName": account.display_name,
        "photoURL": null,
        "providerId": if account.anonymous { "anonymous" } else { "password" },
        "isAnonymous": account.anonymous,
        "emailVerified": !account.anonymous,
        "roles": account.roles,
        "metadata": {},
    })
}
