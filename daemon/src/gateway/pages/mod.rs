//! The HTML pages. They hold no script, and every value in them is escaped.

use std::sync::LazyLock;

use axum::{
    http::{StatusCode, header::*},
    response::{Html, IntoResponse, Response},
};
use minijinja::{Environment, context, value::Serde};
use serde_json::{Value, json};

use super::{refusal::Refusal, secrets::random_id};

pub const CONSENT: &str = "consent.html";
pub const SIGN_IN: &str = "connections_sign_in.html";
pub const CONNECTIONS: &str = "connections.html";
const PROBLEM: &str = "problem.html";

// Escaping follows from the `.html` in a template's name.
static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    for (name, source) in [
        ("layout.html", include_str!("layout.html")),
        ("style.css", include_str!("style.css")),
        ("sign_in.html", include_str!("sign_in.html")),
        ("no_password.html", include_str!("no_password.html")),
        (CONSENT, include_str!("consent.html")),
        (SIGN_IN, include_str!("connections_sign_in.html")),
        (CONNECTIONS, include_str!("connections.html")),
        (PROBLEM, include_str!("problem.html")),
    ] {
        templates
            .add_template(name, source)
            .expect("our templates parse");
    }
    templates
});

pub fn render(template: &str, status: StatusCode, values: &Value) -> Response {
    let nonce = random_id();
    let html = TEMPLATES
        .get_template(template)
        .and_then(|it| it.render(context!(nonce => nonce.as_str(), page => Serde(values))))
        .expect("our templates render");
    // Chromium holds each redirect that follows a post to `form-action`, and a client's callback
    // may redirect anywhere. So the page that leads there cannot have that directive.
    let forms = if template == CONSENT {
        ""
    } else {
        "; form-action 'self'"
    };
    let policy = format!(
        "default-src 'none'; style-src 'nonce-{nonce}'; base-uri 'none'; frame-ancestors 'none'{forms}"
    );
    let headers = [
        (CONTENT_SECURITY_POLICY, policy.as_str()),
        (X_FRAME_OPTIONS, "DENY"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, Html(html)).into_response()
}

/// A refusal that is shown to a person as a page.
pub struct Problem(Refusal);

impl Problem {
    pub fn bad_request(description: &str) -> Self {
        Self(Refusal::bad_request("invalid_request", description))
    }
}

impl<Cause: Into<Refusal>> From<Cause> for Problem {
    fn from(cause: Cause) -> Self {
        Self(cause.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let values = json!({"description": self.0.description, "code": self.0.code});
        let mut response = render(PROBLEM, self.0.status, &values);
        response.headers_mut().extend(self.0.header);
        response
    }
}
