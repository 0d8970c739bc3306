//! Sends one call's request to PocketBase, with whatever its route needs before and after.

use super::{batch, collections, dead_token, download, kept_files, losses, records};
use crate::backend::{Backend, Reply, Request};
use crate::results::{Failure, Masker};
use crate::session::Local;
use crate::tools::{Call, uploads};

/// The routes that need more than being sent.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Health,
    Batch,
    UpdateRecord,
    File,
    Backup,
    Logs,
    UpdateCollection,
    ImportCollections,
    DryRunView,
    /// The bodies of these may hold any JSON, and never a file.
    SchemaOrSettings,
    Other,
}

impl Route {
    fn of(request: &Request) -> Self {
        let segments = request.segments();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        match (request.method.as_str(), segments.as_slice()) {
            ("GET", ["api", "health"]) => Self::Health,
            ("POST", ["api", "batch"]) => Self::Batch,
            ("PATCH", ["api", "collections", _, "records", _]) => Self::UpdateRecord,
            ("GET", ["api", "files", _, _, _]) => Self::File,
            ("GET", ["api", "backups", _]) => Self::Backup,
            ("GET", ["api", "logs", ..]) => Self::Logs,
            ("PATCH", ["api", "collections", _]) => Self::UpdateCollection,
            ("PUT", ["api", "collections", "import"]) => Self::ImportCollections,
            ("POST", ["api", "collections", "meta", "dry-run-view"]) => Self::DryRunView,
            (_, ["api", "collections" | "settings"]) => Self::SchemaOrSettings,
            _ => Self::Other,
        }
    }
}

/// Moves the files in a request's body into parts of their own, as its route expects them.
pub fn with_files(request: Request) -> Result<Request, Failure> {
    if request.method.is_safe() {
        return Ok(request);
    }
    match Route::of(&request) {
        Route::Batch => uploads::attach(request, batch::take_files),
        Route::UpdateRecord | Route::Other => {
            uploads::attach(request, |body| uploads::take(body, ""))
        }
        _ => Ok(request),
    }
}

/// The gateway has no `local`, and has checked the account already.
pub async fn exchange(
    call: &Call,
    backend: &Backend,
    request: Request,
    local: Option<&Local>,
) -> Result<Reply, Failure> {
    let route = Route::of(&request);
    let request = request.for_tool(call.name());
    let guard = local.and_then(|local| dead_token::Guard::new(local, backend));
    let Some(guard) = guard.filter(|_| route != Route::Health) else {
        let reply = send(call, backend, request, route, local).await?;
        return match local {
            Some(local) if matches!(reply.status.as_u16(), 401 | 403) => {
                let advice = dead_token::how_to_sign_in(local.project()?, backend);
                Err(reply.failure().advise(advice))
            }
            _ => Ok(reply),
        };
    };
    if call.effect.changes() {
        let record_id = records::id_in(&request);
        let sending = send(call, backend, request, route, local);
        return guard.write(record_id.as_deref(), sending).await;
    }
    let expands = request.query.iter().any(|(key, _)| key == "expand");
    let sending = send(call, backend, request, route, local);
    guard.read(expands, sending).await
}

async fn send(
    call: &Call,
    backend: &Backend,
    mut request: Request,
    route: Route,
    local: Option<&Local>,
) -> Result<Reply, Failure> {
    // Boxed, so that an ordinary read does not carry the state of these rare steps.
    match route {
        Route::File => return Box::pin(download::file(backend, request, local)).await,
        Route::Backup => return Box::pin(download::with_token(backend, request, local)).await,
        Route::UpdateRecord => Box::pin(kept_files::guard_update(backend, &request, local)).await?,
        Route::Batch => Box::pin(kept_files::guard_batch(backend, &request, local)).await?,
        Route::DryRunView => collections::require_one_statement(&request)?,
        Route::UpdateCollection => {
            Box::pin(losses::guard_update(call, backend, &mut request)).await?
        }
        Route::ImportCollections => {
            Box::pin(losses::guard_import(call, backend, &mut request)).await?
        }
        _ => {}
    }
    let mut reply = backend.send(request).await?;
    if route == Route::Logs {
        // Logged URLs keep their file tokens, and a superuser's opens the backups.
        let masker = Masker::new(backend.token.as_ref().map(|token| token.expose()));
        let body = reply.body;
        reply.body = crate::blocking(move || masker.apply(&String::from_utf8_lossy(&body)))
            .await
            .into();
    }
    Ok(reply)
}
