//! What other sites may send: the Origin rule with its CORS headers, and the rule for our forms.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Gateway, pages::Problem, refusal::Refusal};

/// Compares with the configuration alone: under DNS rebinding, `Origin` and `Host` agree.
pub async fn guard(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    let Some(origin) = request.headers().get(ORIGIN).cloned() else {
        return next.run(request).await;
    };
    let settings = &gateway.settings;
    let mut allowed = settings.allowed_origins.iter().chain([&settings.issuer]);
    if !allowed.any(|it| it.as_bytes().eq_ignore_ascii_case(origin.as_bytes())) {
        let description = "Requests from this origin are not allowed.";
        return Refusal::new(StatusCode::FORBIDDEN, "forbidden_origin", description)
            .into_response();
    }
    let text = HeaderValue::from_static;
    let mut response = if request.method() == Method::OPTIONS {
        let wanted = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS);
        let headers = [
            (ACCESS_CONTROL_ALLOW_METHODS, text("GET, POST, DELETE")),
            (
                ACCESS_CONTROL_ALLOW_HEADERS,
                wanted.cloned().unwrap_or(text("")),
            ),
            (ACCESS_CONTROL_MAX_AGE, text("600")),
        ];
        (StatusCode::NO_CONTENT, headers).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (
            ACCESS_CONTROL_EXPOSE_HEADERS,
            text("WWW-Authenticate, Retry-After"),
        ),
        (VARY, text("Origin")),
    ]);
    response
}

/// Another site could set a page's ticks, or have its visitors guess passwords from their addresses.
/// Our pages send no referrer, which makes their `Origin` null, so the browser's own label is read.
pub async fn guard_forms(request: Request, next: Next) -> Result<Response, Problem> {
    let site = request.headers().get("sec-fetch-site");
    let is_foreign = site.is_some_and(|it| it != "same-origin" && it != "none");
    if is_foreign && !request.method().is_safe() {
        let description = "This form was sent from another site.";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "forbidden_origin", description).into());
    }
    Ok(next.run(request).await)
}
