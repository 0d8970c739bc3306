//! The three service managers: which files each reads, and which commands make it act on them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rebase_mcp_proto::Home;
use regex::{Captures, Regex};

use crate::setup::{path_text, platform};

const SOCKET_UNIT: &str = "rebase-mcpd.socket";
const SERVICE_UNIT: &str = "rebase-mcpd.service";
const LAUNCHD_LABEL: &str = "rebase-mcpd";

macro_rules! template {
    ($name:literal) => {
        (
            $name,
            include_str!(concat!("../../../../packaging/service/", $name)),
        )
    };
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Manager {
    /// A user unit with socket activation
    Systemd,
    /// A launch agent
    Launchd,
    /// A script in the Windows Startup folder
    Logon,
}

impl Manager {
    pub const NATIVE: Self = platform::SERVICE_MANAGER;

    fn templates(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Systemd => &[
                template!("rebase-mcpd.socket"),
                template!("rebase-mcpd.service"),
            ],
            Self::Launchd => &[template!("rebase-mcpd.plist")],
            Self::Logon => &[template!("rebase-mcpd.cmd")],
        }
    }

    /// Where its files go.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        let home = std::env::home_dir().context("there is no home directory")?;
        let given = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let directory = match self {
            Self::Systemd => given("XDG_CONFIG_HOME")
                .unwrap_or(home.join(".config"))
                .join("systemd/user"),
            Self::Launchd => home.join("Library/LaunchAgents"),
            Self::Logon => given("APPDATA")
                .unwrap_or(home.join("AppData/Roaming"))
                .join("Microsoft/Windows/Start Menu/Programs/Startup"),
        };
        let paths = self
            .templates()
            .iter()
            .map(|(name, _)| directory.join(name).components().collect());
        Ok(paths.collect())
    }

    pub fn is_installed(self) -> bool {
        self.paths()
            .is_ok_and(|paths| paths.iter().any(|path| path.exists()))
    }

    /// Each file's path and text.
    pub fn files(self, program: &Path, home: &Home) -> Result<Vec<(PathBuf, String)>> {
        ensure!(
            self != Self::Systemd || !path_text(program)?.contains('\''),
            "systemd will not run a program whose path has an apostrophe; move {program:?} first"
        );
        let (program, socket) = (self.escape(program)?, self.escape(&home.socket())?);
        let home = self.escape(home.path())?;
        let slots = Regex::new("@(PROGRAM|SOCKET|HOME)@")?;
        let fill = |slot: &Captures| match &slot[1] {
            "PROGRAM" => program.clone(),
            "SOCKET" => socket.clone(),
            _ => home.clone(),
        };
        // cmd.exe misreads lines that end in LF alone, and a checkout may have either ending.
        let ending = if self == Self::Logon { "\r\n" } else { "\n" };
        let texts = self.templates().iter().map(|(_, template)| {
            let lines = template
                .lines()
                .map(|line| slots.replace_all(line, fill) + ending);
            lines.collect::<String>()
        });
        Ok(self.paths()?.into_iter().zip(texts).collect())
    }

    fn escape(self, path: &Path) -> Result<String> {
        let text = path_text(path)?;
        let (escaped, forbidden): (_, &[char]) = match self {
            Self::Systemd => (text.replace('%', "%%"), &['"', '\\']),
            Self::Logon => (text.replace('%', "%%"), &['"']),
            Self::Launchd => (
                text.replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;"),
                &[],
            ),
        };
        ensure!(
            !text.contains(forbidden) && !text.contains(char::is_control),
            "a service file cannot hold the path {path:?}; choose one without quotes, backslashes or control characters"
        );
        Ok(escaped)
    }

    /// Fails where this user has no such manager, as in a container or over SSH on macOS.
    pub fn probe(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["show-environment"]),
            Self::Launchd => run("launchctl", &["print", &platform::launchd_domain()]),
            Self::Logon => Ok(()),
        }
    }

    /// Starts the service now and at every logon. Its files are in place and no daemon runs.
    pub fn activate(self, home: &Home) -> Result<()> {
        match self {
            Self::Systemd => {
                systemctl(&["daemon-reload"])?;
                systemctl(&["enable", "--now", SOCKET_UNIT])
            }
            Self::Launchd => {
                let plist = &self.paths()?[0];
                run(
                    "launchctl",
                    &["bootstrap", &platform::launchd_domain(), path_text(plist)?],
                )
            }
            Self::Logon => super::launch(home),
        }
    }

    /// Has the manager end its daemon, with SIGTERM, and not start it again.
    pub fn deactivate(self) -> Result<()> {
        match self {
            Self::Systemd => {
                // The socket first, or a session would start the daemon again.
                systemctl(&["disable", "--now", SOCKET_UNIT])?;
                systemctl(&["stop", SERVICE_UNIT])
            }
            Self::Launchd => {
                let service = format!("{}/{LAUNCHD_LABEL}", platform::launchd_domain());
                let is_loaded = run("launchctl", &["print", &service]).is_ok();
                if is_loaded {
                    run("launchctl", &["bootout", &service])
                } else {
                    Ok(())
                }
            }
            Self::Logon => Ok(()),
        }
    }

    /// Tells the manager that the files are gone. One that is out of reach sees so at the next logon.
    pub fn forget(self) {
        if self == Self::Systemd {
            let _ = systemctl(&["daemon-reload"]);
        }
    }
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    run("systemctl", &[&["--user"], arguments].concat())
}

fn run(program: &str, arguments: &[&str]) -> Result<()> {
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let reason = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        arguments.join(" "),
        reason.trim()
    );
    Ok(())
}
