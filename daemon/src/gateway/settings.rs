//! The checked form of the gateway's options.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ipnet::IpNet;
use url::Url;

use super::{
    options::{DAY, Options},
    scopes::Vocabulary,
};
use crate::backend::{
    BaseUrl, Kind, is_loopback_host,
    sign_in::{Account, SUPERUSERS},
};

const CLAUDE: [&str; 2] = ["https://claude.ai", "https://claude.com"];

pub struct Settings {
    pub kind: Kind,
    pub upstream: BaseUrl,
    /// The public origin.
    pub issuer: String,
    pub path: String,
    /// The issuer and the path: what a token is for.
    pub resource: String,
    pub name: String,
    pub vocabulary: Vocabulary,
    pub open_registration: bool,
    pub client_document_origins: Vec<String>,
    pub oauth_only: bool,
    auth_collections: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub max_body: usize,
    pub max_result: usize,
    pub timeout: Duration,
    pub client_timeout: Duration,
    pub access_token_lifetime: Duration,
    pub idle_expiry: Option<Duration>,
}

impl Options {
    pub fn kind(&self) -> Result<Kind> {
        let missing = "say which backend this is: --backend rebase or --backend pocketbase";
        self.backend.context(missing)
    }

    pub fn settings(&self, vocabulary: Vocabulary) -> Result<Settings> {
        let kind = self.kind()?;
        let upstream = self.upstream.as_deref();
        let upstream = upstream.context("say where the backend is: --upstream URL")?;
        let upstream = BaseUrl::parse(upstream)
            .map_err(anyhow::Error::msg)
            .context("--upstream")?;
        let public_url = self.public_url.as_deref().context(
            "say where people reach the gateway: --public-url URL, or REBASE_PUBLIC_URL. \
             Tokens are bound to it, so it is never taken from a request",
        )?;
        let issuer = secure_origin(public_url).context("--public-url")?;
        let host = issuer.split_once("://").unwrap_or_default().1;
        let path = endpoint_path(&self.path)?;
        let allowed_origins =
            listed(&self.allowed_origin).map(|it| Ok(origin(it)?.origin().ascii_serialization()));
        let is_rebase = kind == Kind::Rebase;
        Ok(Settings {
            kind,
            upstream,
            resource: format!("{issuer}{path}"),
            name: self.name.clone().unwrap_or_else(|| host.to_owned()),
            path,
            issuer,
            vocabulary,
            open_registration: self.open_registration,
            client_document_origins: self
                .client_document_origins()
                .context("--client-metadata-host")?,
            oauth_only: self.oauth_only,
            auth_collections: listed(&self.auth_collection).map(String::from).collect(),
            allowed_origins: allowed_origins
                .collect::<Result<_>>()
                .context("--allowed-origin")?,
            trusted_proxies: self.trusted_proxy.clone(),
            max_body: self
                .max_body
                .unwrap_or(if is_rebase { 10 << 20 } else { 16 << 20 }),
            max_result: self.max_result as usize,
            timeout: Duration::from_secs(self.timeout),
            client_timeout: Duration::from_secs(self.client_timeout),
            access_token_lifetime: self.token_lifetime,
            idle_expiry: self.idle_expiry.or(is_rebase.then_some(DAY * 30)),
        })
    }

    fn client_document_origins(&self) -> Result<Vec<String>> {
        if self.client_metadata_host.is_empty() && self.open_registration {
            return Ok(CLAUDE.map(String::from).into());
        }
        let origin = |host: &str| match host.contains("://") {
            true => secure_origin(host),
            false => secure_origin(&format!("https://{host}")),
        };
        listed(&self.client_metadata_host)
            .filter(|it| *it != "none")
            .map(origin)
            .collect()
    }
}

impl Settings {
    /// What the sign-in form offers, the usual choice first. Rebase has nothing to choose.
    pub fn sign_in_collections(&self) -> Vec<String> {
        let mut collections = match self.kind {
            Kind::Rebase => Vec::new(),
            _ if self.auth_collections.is_empty() => vec!["users".into(), SUPERUSERS.into()],
            _ => self.auth_collections.clone(),
        };
        collections.sort_by_key(|it| it == SUPERUSERS);
        collections
    }

    pub fn admits(&self, account: &Account) -> bool {
        let allowed = &self.auth_collections;
        let is_allowed = |name: &String| allowed.iter().any(|it| it.eq_ignore_ascii_case(name));
        !account.is_guest
            && (allowed.is_empty() || account.collection.as_ref().is_none_or(is_allowed))
    }
}

/// The entries of a comma-separated option, which people write with spaces too.
pub fn listed(entries: &[String]) -> impl Iterator<Item = &str> {
    entries
        .iter()
        .map(|it| it.trim())
        .filter(|it| !it.is_empty())
}

fn origin(text: &str) -> Result<Url> {
    let url = Url::parse(BaseUrl::parse(text).map_err(anyhow::Error::msg)?.as_str())?;
    ensure!(
        url.path() == "/",
        "give an origin, without the path {}",
        url.path()
    );
    ensure!(
        !url.authority().contains('*'),
        "name each host in full, without *"
    );
    Ok(url)
}

fn secure_origin(text: &str) -> Result<String> {
    let url = origin(text)?;
    let is_secure = url.scheme() == "https" || url.host_str().is_some_and(is_loopback_host);
    ensure!(is_secure, "it must be https, except on localhost");
    Ok(url.origin().ascii_serialization())
}

fn endpoint_path(given: &str) -> Result<String> {
    let path = given.trim().trim_end_matches('/');
    let is_plain = |it: &str| {
        it.starts_with(|first: char| first.is_ascii_alphanumeric())
            && it
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let is_taken = path == "/health" || path.starts_with("/api/oauth");
    if is_taken
        || !path
            .strip_prefix('/')
            .is_some_and(|it| it.split('/').all(is_plain))
    {
        bail!("--path must be a plain path such as /mcp, and not /health or under /api/oauth");
    }
    Ok(path.to_owned())
}
