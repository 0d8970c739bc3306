//! The programs, the daemon and the service.

use std::env::consts::{ARCH, OS};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rebase_mcp_proto::handshake::Welcome;
use rebase_mcp_proto::{is_newer, launch, version};

use super::Finding;
use crate::setup::service::Manager;
use crate::setup::{Surroundings, UPSTREAM_PACKAGE, own_program};

const VERSION_PATIENCE: Duration = Duration::from_secs(10);

pub fn program() -> Finding {
    let path = own_program().unwrap_or_default();
    Finding::ok(
        "program",
        format!(
            "rebase-mcpd {} for {OS} {ARCH}, at {}",
            version(),
            path.display()
        ),
    )
}

pub fn shim(surroundings: &Surroundings) -> Finding {
    let installation = &surroundings.installation;
    if let Some(obstacle) = installation.obstacle() {
        return obstacle;
    }
    let Some(shim) = installation.portable_shim() else {
        return Finding::ok("shim", "Provided by Yarn Plug'n'Play.");
    };
    let place = shim.display();
    match release_of(&shim) {
        Some(release) if release == version() => {
            Finding::ok("shim", format!("rebase-mcp {release}, at {place}"))
        }
        Some(release) => Finding::warning(
            "shim",
            format!(
                "{place} is release {release}, and this program is {}.",
                version()
            ),
            "Install both from one release.",
        ),
        None => Finding::problem(
            "shim",
            format!("{place} does not answer as the shim of rebase-mcpd."),
            format!(
                "If it belongs to {UPSTREAM_PACKAGE}, uninstall that. Otherwise install rebase-mcpd again."
            ),
        ),
    }
}

/// Another program of the same name has a version too, so the help text has to name the daemon.
fn release_of(shim: &Path) -> Option<String> {
    answer(shim, "--help").filter(|help| help.contains("rebase-mcpd"))?;
    Some(
        semver::Version::parse(answer(shim, "--version")?.trim())
            .ok()?
            .to_string(),
    )
}

fn answer(program: &Path, option: &str) -> Option<String> {
    let mut command = Command::new(program);
    command
        .arg(option)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let Some(status) = launch::poll(VERSION_PATIENCE, || child.try_wait().ok()?) else {
        let _ = child.kill();
        return None;
    };
    let mut text = String::new();
    child.stdout.take()?.read_to_string(&mut text).ok()?;
    status.success().then_some(text)
}

pub fn daemon(surroundings: &Surroundings, daemon: Result<&Welcome, &anyhow::Error>) -> Finding {
    let socket = surroundings.home.socket();
    match daemon {
        Ok(daemon) if is_newer(version(), &daemon.version) => Finding::warning(
            "daemon",
            format!(
                "Release {} is running, which is older than this program.",
                daemon.version
            ),
            format!(
                "Run `rebase-mcpd {}`.",
                if daemon.managed {
                    "service install"
                } else {
                    "restart"
                }
            ),
        ),
        Ok(daemon) => Finding::ok(
            "daemon",
            format!(
                "Release {} (pid {}) answers on {}",
                daemon.version,
                daemon.pid,
                socket.display()
            ),
        ),
        Err(error) => Finding::problem(
            "daemon",
            format!(
                "{}: {error:#}. The project was not checked.",
                socket.display()
            ),
            "Run this outside any sandbox, or set REBASE_MCPD_HOME to a directory of your own on a local disk.",
        ),
    }
}

/// Nothing, for the many who need no service.
pub fn service(surroundings: &Surroundings, daemon: Option<&Welcome>) -> Option<Finding> {
    if !Manager::NATIVE.is_installed() {
        return None;
    }
    let files =
        own_program().and_then(|program| Manager::NATIVE.files(&program, &surroundings.home));
    let is_written = |(path, text): &(_, String)| {
        std::fs::read_to_string(path).is_ok_and(|found| found == *text)
    };
    let fix = "Run `rebase-mcpd service install`.";
    Some(if !files.is_ok_and(|files| files.iter().all(is_written)) {
        Finding::warning(
            "service",
            "It was installed for another program, release or state directory.",
            fix,
        )
    } else if daemon.is_some_and(|daemon| daemon.managed) {
        Finding::ok("service", "Installed, and running the daemon.")
    } else {
        Finding::warning(
            "service",
            "It is installed, but is not running the daemon.",
            fix,
        )
    })
}
