//! The OAuth flow as a client and a browser go through it, one step at a time.

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::{Connection, Gateway, encode};
use crate::http::Response;

/// A registered client.
#[derive(Clone)]
pub struct App {
    pub id: String,
    pub secret: Option<String>,
}

impl App {
    pub const REDIRECT: &str = "https://app.invalid/callback";
    /// The example pair of RFC 7636.
    pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
    pub const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

    pub fn public(id: &str) -> App {
        App {
            id: id.into(),
            secret: None,
        }
    }

    /// `fields`, and the client's credentials.
    pub fn signed<'a>(&'a self, fields: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let secret = self
            .secret
            .as_deref()
            .map(|secret| ("client_secret", secret));
        let credentials = [("client_id", self.id.as_str())].into_iter().chain(secret);
        fields.iter().copied().chain(credentials).collect()
    }
}

/// A page with a form, whose fields start as a browser would send them.
pub struct Page {
    action: String,
    fields: Vec<(String, String)>,
}

impl Page {
    #[track_caller]
    pub fn of(response: &Response) -> Page {
        let html = response.text();
        let find = |pattern| Regex::new(pattern).unwrap();
        let unescape = |text: &str| text.replace("&#x2f;", "/");
        let Some(action) = find(r#"<form method="post" action="([^"]*)""#).captures(&html) else {
            panic!("no form in this answer ({}):\n{html}", response.status);
        };
        let inputs =
            find(r#"<input type="(hidden|checkbox)" name="(\w+)" value="([^"]*)"( checked)?"#);
        let sent = inputs
            .captures_iter(&html)
            .filter(|it| &it[1] == "hidden" || it.get(4).is_some());
        Page {
            action: unescape(&action[1]),
            fields: sent.map(|it| (it[2].into(), unescape(&it[3]))).collect(),
        }
    }

    /// Posts the form. A given field replaces all those of its name.
    #[track_caller]
    pub fn submit(&self, gateway: &Gateway, given: &[(&str, &str)]) -> Response {
        let kept = self
            .fields
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| given.iter().all(|it| it.0 != *name));
        gateway.post_form(
            &self.action,
            &kept.chain(given.iter().copied()).collect::<Vec<_>>(),
        )
    }

    /// Signs in with the backend fixture's password and allows.
    #[track_caller]
    pub fn allow(&self, gateway: &Gateway, email: &str, more: &[(&str, &str)]) -> Response {
        let usual = [
            ("identity", email),
            ("password", gateway.plan.password),
            ("decision", "allow"),
        ];
        self.submit(gateway, &[more, &usual].concat())
    }
}

/// The query with which a response sends the browser back to the client.
#[track_caller]
pub fn redirected(response: &Response) -> HashMap<String, String> {
    assert_eq!(response.status, 302, "no redirect:\n{}", response.text());
    let location = Url::parse(response.header("location").unwrap()).unwrap();
    location.query_pairs().into_owned().collect()
}

impl Gateway {
    /// Registers a public client.
    #[track_caller]
    pub fn register(&self) -> App {
        self.register_as(json!({
            "client_name": "Test app",
            "redirect_uris": [App::REDIRECT],
            "token_endpoint_auth_method": "none",
        }))
    }

    #[track_caller]
    pub fn register_as(&self, metadata: Value) -> App {
        let response = self.json(None, "POST", "/api/oauth/register", metadata);
        assert_eq!(response.status, 201, "{}", response.text());
        let text = |name: &str| response.value()[name].as_str().map(String::from);
        App {
            id: text("client_id").unwrap(),
            secret: text("client_secret"),
        }
    }

    /// A sound authorization request with `changes`, in which an empty value removes a parameter.
    #[track_caller]
    pub fn authorize(&self, app: &App, changes: &[(&str, &str)]) -> Response {
        let resource = self.resource();
        let mut query = vec![
            ("client_id", app.id.as_str()),
            ("redirect_uri", App::REDIRECT),
            ("response_type", "code"),
            ("code_challenge", App::CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("state", "a b&c"),
        ];
        query.retain(|(name, _)| changes.iter().all(|it| it.0 != *name));
        query.extend(changes.iter().filter(|it| !it.1.is_empty()));
        self.get(&format!("/api/oauth/authorize?{}", encode(&query)))
    }

    /// The code that `email` gives the app by allowing what it asks for.
    #[track_caller]
    pub fn code(&self, app: &App, email: &str, scope: &str) -> String {
        let page = Page::of(&self.authorize(app, &[("scope", scope)]));
        redirected(&page.allow(self, email, &[]))["code"].clone()
    }

    /// The first of a repeated field counts, so `changes` win.
    #[track_caller]
    pub fn exchange(&self, app: &App, code: &str, changes: &[(&str, &str)]) -> Response {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", App::VERIFIER),
            ("redirect_uri", App::REDIRECT),
        ];
        self.post_form("/api/oauth/token", &app.signed(&[changes, &usual].concat()))
    }

    #[track_caller]
    pub fn refresh(&self, app: &App, token: &str, more: &[(&str, &str)]) -> Response {
        let usual = [("grant_type", "refresh_token"), ("refresh_token", token)];
        self.post_form("/api/oauth/token", &app.signed(&[more, &usual].concat()))
    }

    /// The whole flow for a registered client.
    #[track_caller]
    pub fn connect_app(&self, app: &App, email: &str, scope: &str) -> Connection {
        self.finish(app, &self.code(app, email, scope))
    }

    /// The whole flow, with a client of its own.
    #[track_caller]
    pub fn connect(&self, email: &str, scope: &str) -> Connection {
        self.connect_app(&self.register(), email, scope)
    }

    /// Exchanges a code, which must work.
    #[track_caller]
    pub fn finish(&self, app: &App, code: &str) -> Connection {
        self.bearing("")
            .renewed(app, &self.exchange(app, code, &[]))
    }
}
