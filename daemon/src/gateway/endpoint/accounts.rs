//! PocketBase's accounts are records too. A client that could set how one signs in could then sign
//! in as it, with no scopes in its way.

use serde_json::Value;

use super::batch::body_of;
use crate::{
    backend::{Backend, Request},
    results::Failure,
};

/// Only a superuser may ask. `collection` is a segment of a path, and so already escaped.
pub async fn is_system(backend: &Backend, collection: &str) -> Result<bool, Failure> {
    let request = Request::get(format!("/api/collections/{collection}"));
    let reply = backend.fetch(request.query("fields", "system")).await?;
    Ok(reply.json::<Value>()?["system"] != false)
}

/// An address counts, since a password reset goes to it.
pub async fn sets_credentials(
    backend: &Backend,
    collection: &str,
    request: &Request,
) -> Result<bool, Failure> {
    let is_credential = |key: &String| {
        let mut words = key.split(['+', '-', ':']);
        words.any(|it| matches!(it, "email" | "password"))
    };
    let fields = body_of(request).as_object();
    if !fields.is_some_and(|it| it.keys().any(is_credential)) {
        return Ok(false);
    }
    // Anyone may ask this, and only an auth collection has an answer.
    let methods = Request::get(format!("/api/collections/{collection}/auth-methods"));
    let reply = backend.send(methods).await?;
    if reply.status == 404 {
        return Ok(false);
    }
    reply.successful().map(|_| true)
}
