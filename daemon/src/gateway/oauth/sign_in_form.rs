//! The sign-in part of a page. It relays what a person types to the backend, and keeps none of it.

use axum::http::StatusCode;
use serde::Serialize;

use crate::{
    backend::{
        Kind,
        sign_in::{self, Account, Challenge, Login, Prompt, SUPERUSERS, SignInError, Step},
    },
    gateway::{Gateway, address::Address, clients::printable, http::Form, refusal::Refusal},
};

/// The value of the button that asks for a code by email in place of a password.
pub const BY_EMAIL: &str = "email";

/// What the form shows.
#[derive(Default, Serialize)]
pub struct View {
    #[serde(skip)]
    pub status: StatusCode,
    error: Option<String>,
    identity: String,
    identity_label: &'static str,
    collection: String,
    collections: Vec<String>,
    offers_emailed_code: bool,
    /// The sealed state of a sign-in that has passed its first step.
    challenge: Option<String>,
    prompt: Option<Prompt>,
}

impl View {
    /// The form as it was posted, without its secrets.
    pub async fn new(gateway: &Gateway, address: Address, form: &Form) -> Self {
        let collections = gateway.settings.sign_in_collections();
        let chosen = form.get("collection");
        let chosen = collections.iter().find(|it| Some(it.as_str()) == chosen);
        let challenge = open_challenge(gateway, form);
        let mut view = Self {
            identity: form.get("identity").unwrap_or_default().trim().to_owned(),
            identity_label: "Email",
            collection: chosen.or(collections.first()).cloned().unwrap_or_default(),
            collections,
            ..Self::default()
        };
        if let Some(challenge) = challenge {
            view.ask(gateway, &challenge);
        } else if gateway.settings.kind == Kind::PocketBase {
            let backend = gateway.backend(None, address);
            for collection in view.collections.iter().filter(|it| *it != SUPERUSERS) {
                let methods = sign_in::methods(&backend, collection).await;
                let methods = methods.unwrap_or_default();
                view.offers_emailed_code |= methods.emailed_code;
                if methods.username {
                    view.identity_label = "Email or username";
                }
            }
        }
        view
    }

    pub fn failing(mut self, status: StatusCode, error: &str) -> Self {
        self.status = status;
        self.error = Some(printable(error, 300));
        self
    }

    fn ask(&mut self, gateway: &Gateway, challenge: &Challenge) {
        let sealed = gateway
            .sealer
            .seal_briefly(&gateway.purpose("challenge"), challenge);
        self.challenge = Some(sealed);
        self.prompt = Some(challenge.prompt());
    }

    /// Takes the next step of the sign-in. Short of success, it gives the form to show next.
    pub async fn submit(
        mut self,
        gateway: &Gateway,
        address: Address,
        form: &Form,
    ) -> Result<(Login, Account), Box<Self>> {
        let backend = gateway.backend(None, address);
        let field = |name| form.get(name).unwrap_or_default();
        let (collection, identity) = (&self.collection, &self.identity);
        let step = if let Some(challenge) = open_challenge(gateway, form) {
            sign_in::answer(&backend, &challenge, field("answer")).await
        } else if identity.is_empty() {
            Err(SignInError::Refused("Enter your email address.".into()))
        } else if field("decision") == BY_EMAIL {
            sign_in::with_emailed_code(&backend, collection, identity).await
        } else {
            sign_in::with_password(&backend, collection, identity, field("password")).await
        };
        Err(Box::new(match step {
            Ok(Step::SignedIn(login, account)) => return Ok((login, account)),
            Ok(Step::Ask(challenge)) => {
                self.ask(gateway, &challenge);
                self
            }
            Err(SignInError::Refused(why)) => self.failing(StatusCode::BAD_REQUEST, &why),
            Err(unavailable) => {
                let refusal = Refusal::from(anyhow::Error::from(unavailable));
                self.failing(refusal.status, &refusal.description)
            }
        }))
    }
}

fn open_challenge(gateway: &Gateway, form: &Form) -> Option<Challenge> {
    let sealed = form.get("challenge")?;
    gateway
        .sealer
        .open_unexpired(&gateway.purpose("challenge"), sealed)
}
