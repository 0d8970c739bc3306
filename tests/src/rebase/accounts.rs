//! Accounts, their logins, and the tokens of each login.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::json;

use super::error::ApiError;
use super::random_text;
use super::router::State;
use crate::http::Request;

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub uid: String,
    pub email: String,
    pub password: String,
    pub display_name: Option<String>,
    pub roles: Vec<String>,
    pub disabled: bool,
    /// A guest, whom Rebase reports as `isAnonymous`.
    pub anonymous: bool,
    /// Sign-in then also needs [`super::RebaseStandIn::MFA_CODE`].
    pub second_factor: bool,
    pub created_at: String,
}

/// One sign-in, which lasts through any number of refreshes.
pub struct Login {
    pub uid: String,
    pub ended: bool,
}

pub struct IssuedToken {
    /// An index into the logins.
    pub login: usize,
    pub expires: Timestamp,
    /// When a refresh token was first traded for another.
    pub rotated: Option<Timestamp>,
}

pub struct Tokens {
    pub access: String,
    pub refresh: String,
    pub access_expires: Timestamp,
}

impl State {
    pub fn add_account(&mut self, email: &str, password: &str) -> &mut Account {
        self.accounts_made += 1;
        self.accounts.push(Account {
            uid: format!("u-{}", self.accounts_made),
            email: email.into(),
            password: password.into(),
            created_at: self.now_text(),
            ..Account::default()
        });
        self.accounts.last_mut().unwrap()
    }

    pub fn account_mut(&mut self, uid: &str) -> Result<&mut Account, ApiError> {
        let found = self.accounts.iter_mut().find(|account| account.uid == uid);
        found.ok_or_else(|| ApiError::not_found("user"))
    }

    pub fn account_by_email(&self, email: &str) -> Option<&Account> {
        let mut accounts = self.accounts.iter();
        accounts.find(|account| account.email.eq_ignore_ascii_case(email.trim()))
    }

    /// The account, unless it has been deleted or disabled.
    pub fn usable_account(&self, uid: &str) -> Result<&Account, ApiError> {
        match self.accounts.iter().find(|account| account.uid == uid) {
            None => Err(ApiError::unauthorized("SESSION_REVOKED")),
            Some(account) if account.disabled => Err(ApiError::unauthorized("ACCOUNT_DISABLED")),
            Some(account) => Ok(account),
        }
    }

    /// The account whose access token the request bears. No key passes here.
    pub fn person(&self, request: &Request) -> Result<&Account, ApiError> {
        let token = request
            .bearer()
            .and_then(|text| self.access_tokens.get(text));
        self.holder(token.ok_or_else(|| ApiError::unauthorized("UNAUTHORIZED"))?)
    }

    /// The account behind a token that is still good.
    pub fn holder(&self, token: &IssuedToken) -> Result<&Account, ApiError> {
        let login = &self.logins[token.login];
        if token.expires <= self.now() {
            return Err(ApiError::unauthorized("TOKEN_EXPIRED"));
        }
        if login.ended {
            return Err(ApiError::unauthorized("SESSION_REVOKED"));
        }
        self.usable_account(&login.uid)
    }

    pub fn begin_login(&mut self, uid: &str) -> usize {
        self.logins.push(Login {
            uid: uid.into(),
            ended: false,
        });
        self.logins.len() - 1
    }

    pub fn end_logins(&mut self, uid: &str) {
        for login in self.logins.iter_mut().filter(|login| login.uid == uid) {
            login.ended = true;
        }
    }

    pub fn issue_tokens(&mut self, login: usize) -> Tokens {
        let access_expires = self.now() + self.settings.access_token_lifetime;
        let refresh_expires = self.now() + self.settings.refresh_token_lifetime;
        let claims = json!({"uid": self.logins[login].uid, "exp": access_expires.as_second()});
        let [header, claims] = [json!({"alg": "HS256", "typ": "JWT"}), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let tokens = Tokens {
            access: format!("{header}.{claims}.{}", random_text()),
            // The punctuation catches a client that forgets to decode the cookie.
            refresh: format!("rt+{}=", random_text()),
            access_expires,
        };
        let issued = |expires| IssuedToken {
            login,
            expires,
            rotated: None,
        };
        self.access_tokens
            .insert(tokens.access.clone(), issued(access_expires));
        self.refresh_tokens
            .insert(tokens.refresh.clone(), issued(refresh_expires));
        tokens
    }
}
