//! A real, throw-away PostgreSQL.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::http::unused_port;
use crate::process::{Signal, signal};
use crate::programs::on_path;
use crate::{Run, wait_for};

/// PostgreSQL refuses to run as root, so root lends it this user.
const NOBODY: u32 = 65534;

/// A server on loopback that trusts the user `app`, with TLS on offer. Ends when dropped.
pub struct Postgres {
    child: Child,
    directory: TempDir,
    port: u16,
}

impl Postgres {
    pub fn start() -> Postgres {
        let directory = tempfile::Builder::new().prefix("pg").tempdir().unwrap();
        let path = directory.path();
        if owner(path) == 0 {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let arguments =
            "--pgdata data --username app --auth trust --no-sync --no-locale --encoding UTF8";
        Run::of(
            command(path, program("initdb")).args(arguments.split(' ')),
            b"",
        )
        .ok();
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=localhost -addext subjectAltName=DNS:localhost \
            -addext basicConstraints=critical,CA:FALSE -keyout data/server.key -out data/server.crt";
        Run::of(
            command(path, "openssl".into()).args(certificate.split(' ')),
            b"",
        )
        .ok();
        fs::set_permissions(
            path.join("data/server.key"),
            PermissionsExt::from_mode(0o600),
        )
        .unwrap();
        // Another test may take the chosen port first.
        let (child, port) = (0..5)
            .map(|_| unused_port())
            .find_map(|port| Some((serve(path, port)?, port)))
            .unwrap_or_else(|| panic!("PostgreSQL did not start:\n{}", log(path)));
        Postgres {
            child,
            directory,
            port,
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://app@localhost:{}/postgres", self.port)
    }

    /// The server's self-signed certificate, which is for `localhost`.
    pub fn certificate(&self) -> PathBuf {
        self.directory.path().join("data/server.crt")
    }

    /// What `psql` prints for a statement, without decoration.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        let mut psql = Command::new(program("psql"));
        psql.args(["-XAt", "-d", &self.url(), "-c", statement]);
        Run::of(&mut psql, b"").ok().stdout.trim().to_owned()
    }

    pub fn stop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            signal(self.child.id(), Signal::Interrupt);
            let _ = self.child.wait();
        }
    }

    /// Starts it again after [`Postgres::stop`].
    pub fn resume(&mut self) {
        self.child = wait_for("PostgreSQL's port", || {
            serve(self.directory.path(), self.port)
        });
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn owner(directory: &Path) -> u32 {
    fs::metadata(directory).unwrap().uid()
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> PathBuf {
    let releases = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let debian = releases.map(|release| release.path().join("bin").join(name));
    let found = debian
        .filter(|path| path.is_file())
        .max()
        .or_else(|| on_path(name).next());
    found.unwrap_or_else(|| panic!("no {name}: run `tests/run`"))
}

fn command(directory: &Path, program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory);
    if owner(directory) == NOBODY {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn log(directory: &Path) -> String {
    fs::read_to_string(directory.join("log")).unwrap_or_default()
}

fn serve(directory: &Path, port: u16) -> Option<Child> {
    let mut child = command(directory, program("postgres"))
        .args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-F",
            "-l",
            "-p",
            &port.to_string(),
        ])
        .stdin(Stdio::null())
        .stderr(File::create(directory.join("log")).unwrap())
        .spawn()
        .unwrap();
    let is_up = wait_for("PostgreSQL to start", || match child.try_wait().unwrap() {
        Some(_) => Some(false),
        None => log(directory).contains("ready to accept").then_some(true),
    });
    is_up.then_some(child)
}
