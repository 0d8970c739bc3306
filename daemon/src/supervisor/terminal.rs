//! Recognising, in the process table, a dev server that someone started in a terminal.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, UpdateKind};

use super::tree::process_table;
use crate::backend::{BaseUrl, Kind};
use crate::environment::Environment;
use crate::projects::DevServer;

/// Where `pocketbase serve` listens when it is given no address.
const POCKETBASE_DEFAULT: &str = "127.0.0.1:8090";

#[derive(Clone, Debug)]
pub struct Foreign {
    pub pid: u32,
    /// Unknown for a `rebase dev` whose backend is not up, and for a PocketBase off loopback.
    pub url: Option<BaseUrl>,
}

/// The server of this workspace among all processes, or among `only` that one.
pub fn find(workspace: &Path, kind: Kind, only: Option<u32>) -> Option<Foreign> {
    let only = only.map(|pid| [Pid::from_u32(pid)]);
    let which = only
        .as_ref()
        .map_or(ProcessesToUpdate::All, |pid| ProcessesToUpdate::Some(pid));
    let details = ProcessRefreshKind::nothing()
        .with_cmd(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    let table = process_table(which, details)?;
    let recognise = match kind {
        Kind::PocketBase => as_pocketbase,
        Kind::Rebase => as_rebase,
    };
    let servers = table.processes().values();
    let servers = servers.filter_map(|process| recognise(process, workspace));
    servers.min_by_key(|server| server.pid)
}

/// A pid that was reused within moments of the server's start passes for it, but has no port.
pub fn accepts_connections(server: &DevServer) -> bool {
    let addresses = url::Url::parse(server.url.as_str())
        .ok()
        .and_then(|url| url.socket_addrs(|| None).ok());
    let mut addresses = addresses
        .into_iter()
        .flatten()
        .filter(|address| address.ip().is_loopback());
    addresses
        .any(|address| TcpStream::connect_timeout(&address, Duration::from_millis(500)).is_ok())
}

/// The environment that a dev server's process was started with, where the system tells.
pub fn variables_of(pid: u32) -> Environment {
    let pid = Pid::from_u32(pid);
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let table = process_table(ProcessesToUpdate::Some(&[pid]), details);
    let process = table.as_ref().and_then(|table| table.process(pid));
    let entries = process.map(Process::environ).unwrap_or_default().iter();
    let pairs = entries.filter_map(|entry| entry.to_str()?.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn as_rebase(process: &Process, workspace: &Path) -> Option<Foreign> {
    // It is the program, or the script of `node`. `git rebase dev` is neither.
    let is_dev = |(index, pair): (usize, &[OsString])| {
        let program = Path::new(&pair[0]);
        let is_path = index == 0 || program.components().count() > 1;
        is_path && program.file_stem() == Some("rebase".as_ref()) && pair[1] == "dev"
    };
    let is_server = process.cmd().windows(2).take(3).enumerate().any(is_dev)
        && !process
            .cmd()
            .iter()
            .any(|word| word == "--frontend-only" || word == "-f")
        && is_same(process.cwd()?, &super::rebase::root(workspace));
    is_server.then(|| Foreign {
        pid: process.pid().as_u32(),
        url: None,
    })
}

fn as_pocketbase(process: &Process, workspace: &Path) -> Option<Foreign> {
    let (program, words) = process.cmd().split_first()?;
    let serve = words.iter().position(|word| word == "serve")?;
    let words: Vec<&str> = words.iter().filter_map(|word| word.to_str()).collect();
    let (program, directory) = (Path::new(program), process.cwd()?);
    let data = match option(&words, "--dir") {
        Some(given) => directory.join(given),
        None => default_data(directory, program)?,
    };
    // An app built on PocketBase has a name of its own, but it has the database open.
    let name = program.file_name()?.to_string_lossy().to_lowercase();
    let is_pocketbase = name.starts_with("pocketbase")
        || (option(&words, "--http").is_some() && serve == 0 && is_open(&data));
    if !is_pocketbase || !is_same(&data, &workspace.join("pb_data")) {
        return None;
    }
    // With a domain after `serve`, the default is the public ports and TLS.
    let has_domain = words
        .get(serve + 1)
        .is_some_and(|next| !next.starts_with('-'));
    let address = option(&words, "--http").or((!has_domain).then_some(POCKETBASE_DEFAULT));
    Some(Foreign {
        pid: process.pid().as_u32(),
        url: address
            .filter(|_| option(&words, "--https").is_none())
            .and_then(|address| loopback_url(address)?.parse().ok()),
    })
}

/// Builds differ on whether `pb_data` is beside the program or in the working directory.
fn default_data(directory: &Path, program: &Path) -> Option<PathBuf> {
    let here = directory.join("pb_data");
    let beside = directory.join(program.parent()?).join("pb_data");
    if is_same(&here, &beside) || !beside.exists() {
        return Some(here);
    }
    match (is_open(&here), is_open(&beside)) {
        (true, false) => Some(here),
        (false, true) => Some(beside),
        _ => (!here.exists()).then_some(beside),
    }
}

fn is_open(data: &Path) -> bool {
    data.join("data.db-wal").exists()
}

fn option<'a>(words: &[&'a str], name: &str) -> Option<&'a str> {
    words
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, word)| match word.strip_prefix(name)? {
            "" => words.get(index + 1).copied(),
            rest => rest.strip_prefix('='),
        })
}

fn loopback_url(address: &str) -> Option<String> {
    let mut address: SocketAddr = match address.rsplit_once(':')? {
        ("" | "localhost", port) => (Ipv4Addr::LOCALHOST, port.parse().ok()?).into(),
        _ => address.parse().ok()?,
    };
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    (address.ip().is_loopback() && address.port() != 0).then(|| format!("http://{address}"))
}

fn is_same(one: &Path, other: &Path) -> bool {
    let (one, other) = (dunce::canonicalize(one), dunce::canonicalize(other));
    matches!((one, other), (Ok(one), Ok(other)) if one == other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_loopback_reaches_gives_a_url() {
        for (address, url) in [
            ("localhost:81", Some("http://127.0.0.1:81")),
            (":82", Some("http://127.0.0.1:82")),
            ("0.0.0.0:83", Some("http://127.0.0.1:83")),
            ("[::]:84", Some("http://[::1]:84")),
            ("127.0.0.1:0", None),
            ("192.0.2.1:85", None),
            ("app.invalid:86", None),
        ] {
            assert_eq!(loopback_url(address).as_deref(), url, "{address}");
        }
    }
}
