//! How a workspace's PocketBase is run.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::launch::Invocation;
use super::programs::Search;
use super::slot::Slot;
use super::{Patience, Site, platform};
use crate::backend::BaseUrl;
use crate::environment::Environment;

/// The workspace's `pocketbase`, and the search that found it.
pub fn program<'a>(
    workspace: &Path,
    environment: &'a Environment,
) -> Result<(PathBuf, Search<'a>)> {
    let search = Search::new(environment, vec![workspace.to_owned()], workspace);
    let program = search.find("pocketbase");
    Ok((
        program.with_context(|| search.not_found("pocketbase"))?,
        search,
    ))
}

/// `pocketbase serve` on loopback, on the first free port of `earlier` URLs, else on any.
pub fn dev_server(
    site: &Site,
    slot: &Slot,
    earlier: impl Iterator<Item = BaseUrl>,
) -> Result<Invocation> {
    let (workspace, environment) = (site.directory(), &site.environment);
    let (program, search) = program(workspace, environment)?;
    let try_port = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
    let ports = earlier.filter_map(|url| url::Url::parse(url.as_str()).ok()?.port());
    let mut addresses = ports.chain([0]).map(try_port);
    let address = addresses.find_map(Result::ok);
    let address = address.context("No port on 127.0.0.1 is free.")?;

    // With no superuser, PocketBase hands a link that can create one to the first browser opener
    // on its PATH. It has no flag against that, but it ignores an opener that fails.
    let duds = slot.folder().join("no-browser");
    rebase_mcp_proto::platform::create_private_directory(&duds)?;
    for opener in platform::BROWSER_OPENERS {
        platform::create_dud(&duds.join(opener))?;
    }

    let data = workspace.join("pb_data");
    let arguments = [
        "serve",
        "--http",
        &address.to_string(),
        "--dir",
        &data.to_string_lossy(),
    ];
    let arguments = arguments.map(str::to_owned).into();
    Ok(search.invocation(program, arguments, workspace.to_owned(), Some(duds)))
}

/// PocketBase says that it has no superuser only after it has begun to answer. On a first boot it
/// hashes a password before that.
pub async fn superuser_advice(slot: &Slot, is_first_boot: bool) -> Option<String> {
    let deadline = Instant::now() + Duration::from_millis(if is_first_boot { 5000 } else { 200 });
    let mut patience = Patience::default();
    loop {
        let log = slot.log();
        let asks = crate::blocking(move || log.read_from(0).text.contains(" superuser upsert "));
        if asks.await {
            return Some(
                "It has no superuser yet. A person can make one in the project's directory with \
                 `pocketbase superuser upsert EMAIL PASSWORD --dir pb_data`, and then sign in with \
                 `rebase-mcpd project login`."
                    .into(),
            );
        }
        if Instant::now() > deadline {
            return None;
        }
        patience.pause().await;
    }
}
