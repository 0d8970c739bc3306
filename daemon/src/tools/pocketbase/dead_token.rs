//! PocketBase serves a dead token as a guest: lists come back empty, and public writes succeed.

use std::collections::VecDeque;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use memchr::memmem;

use crate::backend::sign_in::{self, Account, Claims, SignInError};
use crate::backend::{Backend, Reply, Token};
use crate::projects::{Credential, Project, TokenPlace};
use crate::results::{Failure, bare};
use crate::session::Local;

const MOST_REMEMBERED: usize = 32;
/// A page's `items` key comes within this many bytes.
const PAGE_HEAD: usize = 128;
/// How long after a check a page with rows in it is taken to be the account's own.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_secs(60);

/// What the latest check of each token found.
#[derive(Default)]
pub struct DeadTokens(Mutex<VecDeque<(Token, Standing)>>);

enum Standing {
    Refused,
    /// By the server at this URL. The wall clock runs on while the machine sleeps.
    NotRefused(String, Timestamp),
}

impl DeadTokens {
    pub fn note_refused(&self, token: &Token) {
        self.set(token, Some(Standing::Refused));
    }

    fn set(&self, token: &Token, standing: Option<Standing>) {
        let mut tokens = self.0.lock().unwrap();
        tokens.retain(|(known, _)| known != token);
        if let Some(standing) = standing {
            tokens.push_front((token.clone(), standing));
            tokens.truncate(MOST_REMEMBERED);
        }
    }

    fn has(&self, token: &Token, fits: impl Fn(&Standing) -> bool) -> bool {
        let tokens = self.0.lock().unwrap();
        tokens
            .iter()
            .any(|(known, standing)| known == token && fits(standing))
    }
}

pub struct Guard<'a> {
    local: &'a Local,
    backend: &'a Backend,
    token: &'a Token,
}

impl<'a> Guard<'a> {
    /// A project with no token is meant to be a guest.
    pub fn new(local: &'a Local, backend: &'a Backend) -> Option<Self> {
        let token = backend.token.as_ref()?;
        Some(Self {
            local,
            backend,
            token,
        })
    }

    /// Checks the token, and then makes a change. `record_id` is given when that touches one record
    /// alone, and is empty for a new one.
    pub async fn write(
        &self,
        record_id: Option<&str>,
        send: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let account = self.check().await?;
        let reply = send.await;
        // A new password, a restore and the like end the very token that asked for them.
        if record_id.is_none_or(|id| account.id.rsplit('/').next() == Some(id)) {
            self.standings().set(self.token, None);
        }
        reply
    }

    /// Makes a read, and checks the token only where the reply could be a guest's.
    pub async fn read(
        &self,
        expands: bool,
        send: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        if self.is_in_doubt() {
            self.check().await?;
            return send.await;
        }
        let reply = send.await?;
        if looks_refused(&reply, expands) {
            self.check().await?;
        } else if items_of_page(&reply).is_some() && !self.was_checked_lately() {
            // A guest's share of a list looks like the whole of it. Nothing else is amiss, so a
            // check that gets no verdict costs neither this read nor a request with each next one.
            match self.ask().await {
                Err(SignInError::Unavailable(_)) => self.note_not_refused(),
                verdict => drop(self.judge(verdict)?),
            }
        }
        Ok(reply)
    }

    /// Whether there is reason to doubt the token without asking anyone.
    fn is_in_doubt(&self) -> bool {
        let was_refused = |standing: &Standing| matches!(standing, Standing::Refused);
        Claims::of(self.token.expose()).is_none_or(|claims| claims.has_expired())
            || self.standings().has(self.token, was_refused)
    }

    fn was_checked_lately(&self) -> bool {
        self.standings().has(self.token, |standing| {
            matches!(standing, Standing::NotRefused(url, at)
                if url == self.backend.url.as_str()
                    && Timestamp::now().duration_since(*at).abs() < TRUSTED_FOR)
        })
    }

    async fn check(&self) -> Result<Account, Failure> {
        self.judge(self.ask().await)
    }

    async fn ask(&self) -> Result<Account, SignInError> {
        Box::pin(sign_in::account(self.backend)).await
    }

    fn judge(&self, verdict: Result<Account, SignInError>) -> Result<Account, Failure> {
        match verdict {
            Ok(account) => {
                self.note_not_refused();
                Ok(account)
            }
            Err(SignInError::Refused(_)) => {
                self.standings().note_refused(self.token);
                Err(Failure::new(
                    "PocketBase does not accept this project's token: it has expired, was revoked, \
                     or is no auth token of this server. Nothing was done.",
                )
                .advise(how_to_sign_in(self.local.project()?, self.backend)))
            }
            Err(SignInError::Unavailable(mut failure)) => {
                // It was the check that went unanswered, and not the change.
                if failure.is_outcome_unknown || failure.status.is_some() {
                    failure.advice = vec!["Try again later.".into()];
                    failure.is_outcome_unknown = false;
                }
                Err(failure.advise("The token could not be checked, so nothing was done."))
            }
        }
    }

    fn note_not_refused(&self) {
        let standing = Standing::NotRefused(self.backend.url.to_string(), Timestamp::now());
        self.standings().set(self.token, Some(standing));
    }

    fn standings(&self) -> &DeadTokens {
        &self.local.session.daemon.dead_tokens
    }
}

/// Whether a read's reply is what a guest gets when the rules turn them away.
fn looks_refused(reply: &Reply, expands: bool) -> bool {
    matches!(reply.status.as_u16(), 400 | 401 | 403 | 404)
        || items_of_page(reply).is_some_and(|items| items.starts_with(b"]"))
        || (expands && memmem::find(&reply.body, b"\"expand\":{\"").is_none())
}

/// The text after the bracket that opens a page's items.
fn items_of_page(reply: &Reply) -> Option<&[u8]> {
    const OPENING: &[u8] = b"\"items\":[";
    let head = &reply.body[..reply.body.len().min(PAGE_HEAD)];
    Some(&reply.body[memmem::find(head, OPENING)? + OPENING.len()..])
}

pub fn how_to_sign_in(project: &Project, backend: &Backend) -> String {
    let login = |name: &str| format!("run `rebase-mcpd project login {name}` in their terminal");
    let own_login = login(&bare(&project.name));
    let new_login = login(&format!("NAME --url {}", backend.url)) + " and switch to that project";
    let step = match &project.credential {
        Credential::Registered(place @ (TokenPlace::Variable(_) | TokenPlace::Command(_))) => {
            format!("renew the token that comes from the {place}, or to {own_login}")
        }
        Credential::Token(_, source) => {
            format!("replace POCKETBASE_TOKEN in {source}, or to {new_login}")
        }
        _ if project.entry.is_none() => new_login,
        _ => own_login,
    };
    format!("To sign in, ask a person to {step}.")
}
