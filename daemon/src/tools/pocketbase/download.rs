//! Fetching a file: with a file token where one is needed, and through one redirect to storage.

use reqwest::header::LOCATION;
use serde::Deserialize;
use url::{Host, Position, Url};

use crate::backend::{Backend, BaseUrl, Clients, Method, Reply, Request, Route};
use crate::environment::Environment;
use crate::results::Failure;
use crate::session::Local;

/// Most files are not protected, and a token in a URL ends up in the server's logs.
pub async fn file(
    backend: &Backend,
    request: Request,
    local: Option<&Local>,
) -> Result<Reply, Failure> {
    let reply = fetch(backend, request.clone(), local).await?;
    if reply.status == 404 && backend.token.is_some() {
        return with_token(backend, request, local).await;
    }
    Ok(reply)
}

pub async fn with_token(
    backend: &Backend,
    request: Request,
    local: Option<&Local>,
) -> Result<Reply, Failure> {
    #[derive(Deserialize)]
    struct Issued {
        token: String,
    }
    let reply = backend.send(Request::post("/api/files/token")).await?;
    if !reply.status.is_success() {
        return Ok(reply);
    }
    let Issued { token } = reply.json()?;
    fetch(backend, request.query("token", token), local).await
}

async fn fetch(
    backend: &Backend,
    request: Request,
    local: Option<&Local>,
) -> Result<Reply, Failure> {
    let asked = Request::get(&request.path).url(&backend.url)?;
    let wants_content = request.method == Method::GET;
    let reply = backend.send(request.for_file()).await?;
    let location = reply
        .header(LOCATION)
        .filter(|_| wants_content && reply.status.is_redirection());
    let Some(target) = location.and_then(|location| asked.join(location).ok()) else {
        return Ok(reply);
    };
    let url = BaseUrl::parse(&target[..Position::BeforePath]).ok();
    let url = url.filter(|url| may_follow(&backend.url, url, &target)).ok_or_else(|| {
        Failure::new(
            "The file's redirect was not followed: storage must be at an http(s) address, and a \
             remote backend may lead neither to a private address nor from https to http.",
        )
    })?;
    let client = match local {
        Some(Local { session, .. }) => {
            session
                .daemon
                .clients
                .get(Route::new(&url, &session.context.environment))
                .await?
        }
        None => {
            Clients::default()
                .get(Route::new(&url, &Environment::of_this_process()))
                .await?
        }
    };
    let storage = Backend {
        url,
        client,
        token: None,
        forwarded_for: None,
        ..backend.clone()
    };
    let path = &target[Position::BeforePath..Position::AfterQuery];
    storage.send(Request::get(path).for_file()).await
}

fn may_follow(backend: &BaseUrl, storage: &BaseUrl, target: &Url) -> bool {
    let is_private = match target.host() {
        Some(Host::Ipv4(ip)) => ip.is_private() || ip.is_link_local(),
        Some(Host::Ipv6(ip)) => {
            ip.is_unique_local()
                || ip.is_unicast_link_local()
                || ip.is_unspecified()
                || ip.to_ipv4_mapped().is_some()
        }
        _ => false,
    };
    backend.is_loopback()
        || backend.origin() == storage.origin()
        || !(is_private || storage.is_loopback() || (backend.is_tls() && !storage.is_tls()))
}
