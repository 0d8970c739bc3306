//! HTTP clients: one for each way of reaching a backend, built on first use and kept alive.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Context;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, NoProxy, Proxy, redirect, retry};

use super::BaseUrl;
use crate::environment::Environment;
use crate::results::Failure;

/// What a client depends on, all of it taken from the calling session.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    is_loopback: bool,
    is_tls: bool,
    proxy: Option<String>,
    no_proxy: Option<String>,
    certificate_files: Vec<PathBuf>,
}

impl Route {
    pub fn new(url: &BaseUrl, environment: &Environment) -> Self {
        let first = |names: &[&str]| names.iter().find_map(|name| environment.get(name));
        let proxy = match (url.is_loopback(), url.is_tls()) {
            (true, _) => None,
            (_, true) => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            (_, false) => first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
        };
        let is_tls = url.is_tls() || proxy.is_some_and(|proxy| proxy.starts_with("https:"));
        let certificate_files = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]
            .into_iter()
            .filter(|_| is_tls)
            .filter_map(|name| environment.get(name).map(PathBuf::from));
        Self {
            is_loopback: url.is_loopback(),
            is_tls,
            proxy: proxy.map(String::from),
            no_proxy: proxy
                .and_then(|_| first(&["no_proxy", "NO_PROXY"]))
                .map(String::from),
            certificate_files: certificate_files.collect(),
        }
    }

    /// Takes relative paths to start at `directory`, and not at this process's own.
    pub fn relative_to(mut self, directory: &Path) -> Self {
        for file in &mut self.certificate_files {
            *file = directory.join(&file);
        }
        self
    }

    /// Blocks for some milliseconds when it has to load the system's certificates.
    pub fn client(&self) -> anyhow::Result<Client> {
        crate::platform::install_tls_provider();
        let mut builder = Client::builder()
            .user_agent(format!("rebase-mcpd/{}", rebase_mcp_proto::version()))
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .no_proxy()
            .connect_timeout(Duration::from_secs(10))
            .pool_idle_timeout(Duration::from_secs(50));
        if self.is_loopback {
            // Node closes an idle connection after five seconds, and a write must not race that.
            builder = builder
                .dns_resolver(Loopback)
                .pool_idle_timeout(Duration::from_secs(4));
        }
        if let Some(proxy) = &self.proxy {
            let proxy = Proxy::all(proxy)
                .ok()
                .context("the proxy variable is not a URL")?;
            let exceptions = self.no_proxy.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(proxy.no_proxy(exceptions));
        }
        for file in &self.certificate_files {
            let bundle =
                std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            builder = builder.tls_certs_merge(Certificate::from_pem_bundle(&bundle)?);
        }
        if !self.is_tls {
            builder = builder.tls_certs_only([]);
        }
        Ok(builder.build()?)
    }
}

#[derive(Default)]
pub struct Clients(Mutex<HashMap<Route, Client>>);

impl Clients {
    pub async fn get(&self, route: Route) -> Result<Client, Failure> {
        if let Some(client) = self.0.lock().unwrap().get(&route) {
            return Ok(client.clone());
        }
        let client = if route.is_tls {
            let route = route.clone();
            crate::blocking(move || route.client()).await
        } else {
            route.client()
        };
        let client = client.context("Cannot set up an HTTP client")?;
        Ok(self
            .0
            .lock()
            .unwrap()
            .entry(route)
            .or_insert(client)
            .clone())
    }
}

/// Some resolvers send `app.localhost` to DNS, and what the gate calls local must be local.
struct Loopback;

impl Resolve for Loopback {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: [SocketAddr; 2] = [
            (Ipv4Addr::LOCALHOST, 0).into(),
            (Ipv6Addr::LOCALHOST, 0).into(),
        ];
        Box::pin(std::future::ready(Ok(
            Box::new(addresses.into_iter()) as Addrs
        )))
    }
}
