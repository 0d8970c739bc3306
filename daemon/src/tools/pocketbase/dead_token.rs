//! PocketBase serves a dead token as a guest: lists come back empty, and public writes succeed.

use std::collections::VecDeque;
use std::sync::Mutex;

use memchr::memmem;

use crate::backend::sign_in::{self, Claims, SignInError};
use crate::backend::{Backend, Reply, Token};
use crate::projects::{Credential, Project, TokenPlace};
use crate::results::{Failure, bare};
use crate::session::Local;

const MOST_REMEMBERED: usize = 32;
/// A page's `items` key comes within this many bytes.
const PAGE_HEAD: usize = 128;

/// The tokens that were refused lately. A guest's share of a list can look like the whole of it, so
/// these are checked again before any read.
#[derive(Default)]
pub struct DeadTokens(Mutex<VecDeque<Token>>);

impl DeadTokens {
    pub fn note(&self, token: &Token, is_dead: bool) {
        let mut tokens = self.0.lock().unwrap();
        tokens.retain(|known| known != token);
        if is_dead {
            tokens.push_front(token.clone());
            tokens.truncate(MOST_REMEMBERED);
        }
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

    /// Whether there is reason to doubt the token without asking anyone.
    pub fn is_in_doubt(&self) -> bool {
        Claims::of(self.token.expose()).is_none_or(|claims| claims.has_expired())
            || self.known_dead().0.lock().unwrap().contains(self.token)
    }

    pub async fn check(&self) -> Result<(), Failure> {
        match Box::pin(sign_in::account(self.backend)).await {
            Ok(_) => {
                self.known_dead().note(self.token, false);
                Ok(())
            }
            Err(SignInError::Refused(_)) => {
                self.known_dead().note(self.token, true);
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

    fn known_dead(&self) -> &DeadTokens {
        &self.local.session.daemon.dead_tokens
    }
}

/// Whether a read's reply is one that a guest would get in place of the account's own.
pub fn could_be_for_guest(reply: &Reply, expands: bool) -> bool {
    let head = &reply.body[..reply.body.len().min(PAGE_HEAD)];
    matches!(reply.status.as_u16(), 400 | 401 | 403 | 404)
        || memmem::find(head, b"\"items\":[]").is_some()
        || (expands && memmem::find(&reply.body, b"\"expand\":{\"").is_none())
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
