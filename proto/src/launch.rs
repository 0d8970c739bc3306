//! Finding the daemon, starting it when none answers, and replacing it when it is older.
//!
//! One launcher at a time holds the start lock. Only the holder of the lifetime lock unlinks and
//! binds the socket, so nothing here ever removes one.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::detached::{Audience, Detached};
use crate::frame::json_line;
use crate::handshake::{Hello, Purpose, Welcome};
use crate::platform::{self, Stream};
use crate::{Home, is_newer, version};

/// A leaving daemon first finishes its calls, and each of those answers within a minute.
const LEAVING_PATIENCE: Duration = Duration::from_secs(70);
/// After this, a newer shim settles for an older daemon that is busy with long work.
const HAND_OVER_PATIENCE: Duration = Duration::from_secs(3);
const GREETING_PATIENCE: Duration = Duration::from_secs(10);

/// The kind of error when this user's daemon runs and may not be used, as with mixed elevation.
/// A person has to settle that, and no other daemon is started in its place.
pub const CONFLICT: ErrorKind = ErrorKind::AddrInUse;

/// A greeted connection to a daemon.
pub struct Link {
    pub reader: BufReader<Box<dyn Read + Send>>,
    pub writer: Box<dyn Write + Send>,
    pub welcome: Welcome,
}

/// Connects to the daemon that is running, and never starts one.
pub fn connect(home: &Home, hello: &Hello) -> io::Result<Link> {
    let socket = home.socket();
    // This checks whose socket it is, since the greeting carries the whole environment.
    let stream = platform::connect(&socket)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", socket.display())))?;
    let stream = std::sync::Arc::new(stream);
    let half = || Box::new(Shared(stream.clone()));
    platform::with_deadline(&stream, GREETING_PATIENCE, || greet(half(), half(), hello))
}

/// Connects to a daemon that is at least as new as this binary, if that can be had.
pub fn connect_or_start(home: &Home, hello: &Hello) -> io::Result<Link> {
    match connect(home, hello) {
        Ok(link) if !is_replaceable(&link.welcome) => return Ok(link),
        Err(error) if !is_absence(&error) => return Err(error),
        _ => {}
    }
    // Held through a hand-over too, so that an older shim cannot start its own release in the gap.
    let _starting = lock(home.start_lock()?)?;
    let mut may_replace = true;
    // A daemon that is ended just as it starts must not condemn a session to a private one.
    let mut retries = 2;
    let deadline = Instant::now() + LEAVING_PATIENCE;
    loop {
        match connect(home, hello) {
            Ok(link) if may_replace && has_successor(&link.welcome) => {
                drop(link);
                may_replace = false;
                let _ = connect(home, &Hello::new(Purpose::HandOver));
                wait_for_exit(home, HAND_OVER_PATIENCE);
            }
            Err(error) if is_absence(&error) && Instant::now() < deadline => {
                if wait_for_exit(home, Duration::from_millis(50)) {
                    let report = start(home, &["--idle-exit", "30m"])?;
                    match connect(home, hello) {
                        // A daemon that was started by hand may have won the lifetime lock.
                        Err(_) if home.has_daemon() => {}
                        Err(_) if retries > 0 => retries -= 1,
                        Err(_) => return Err(io::Error::other(report)),
                        link => return link,
                    }
                }
            }
            outcome => return outcome,
        }
    }
}

/// Starts a daemon that serves only this process, over its standard streams.
pub fn start_private(hello: &Hello) -> io::Result<Link> {
    let mut child = Command::new(daemon_program()?)
        .args(["run", "--private"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let streams = child.stdout.take().zip(child.stdin.take());
    let (reader, writer) = streams.ok_or(ErrorKind::BrokenPipe)?;
    std::thread::spawn(move || child.wait());
    greet(Box::new(reader), Box::new(writer), hello)
}

/// Whether the daemon was gone within `patience`.
pub fn wait_for_exit(home: &Home, patience: Duration) -> bool {
    poll(patience, || (!home.has_daemon()).then_some(())).is_some()
}

/// `rebase-mcpd` beside this binary, else on `PATH`.
pub fn daemon_program() -> io::Result<PathBuf> {
    let name = format!("rebase-mcpd{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().and_then(|own| own.canonicalize().or(Ok(own)))?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|directory| directory.is_absolute());
    (beside
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(on_path))
    .map(|directory| directory.join(&name))
    .find(|program| program.is_file())
    .ok_or_else(|| io::Error::other("rebase-mcpd is neither beside rebase-mcp nor on PATH"))
}

fn greet(
    reader: Box<dyn Read + Send>,
    mut writer: Box<dyn Write + Send>,
    hello: &Hello,
) -> io::Result<Link> {
    let mut reader = BufReader::with_capacity(16 << 10, reader);
    let mut line = String::new();
    let sent = writer.write_all(&json_line(hello)?);
    match sent.and_then(|()| reader.read_line(&mut line)) {
        Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            return Err(io::Error::other("the daemon does not answer"));
        }
        outcome => outcome?,
    };
    let welcome: Welcome = serde_json::from_str(&line)?;
    Ok(Link {
        reader,
        writer,
        welcome,
    })
}

/// Any other failure, such as a sandbox's denial, says nothing about whether a daemon runs.
fn is_absence(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    matches!(
        error.kind(),
        NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof
    )
}

fn is_replaceable(daemon: &Welcome) -> bool {
    !daemon.managed && is_newer(version(), &daemon.version)
}

/// The program that we would start may be no newer, and restarting into it would gain nothing.
fn has_successor(daemon: &Welcome) -> bool {
    let successor_version = || {
        let output = Command::new(daemon_program().ok()?)
            .arg("--version")
            .output()
            .ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        Some(text.split_whitespace().next_back()?.to_owned())
    };
    is_replaceable(daemon) && successor_version().is_some_and(|v| is_newer(&v, &daemon.version))
}

/// Starts a detached daemon and returns its first line: that it listens, or why it does not.
pub fn start(home: &Home, options: &[&str]) -> io::Result<String> {
    let arguments = [&["run"], options].concat();
    let daemon = Detached::new(&daemon_program()?, &arguments, Audience::EverySession);
    let (_, output) = daemon.in_home(home).spawn()?;
    let mut report = String::new();
    BufReader::new(output).read_line(&mut report)?;
    Ok(format!("the daemon did not start: {}", report.trim()))
}

/// Waits for a lock, but not for ever: its holder may be suspended in someone's terminal.
pub fn lock(file: File) -> io::Result<File> {
    let attempt = || match file.try_lock() {
        Err(TryLockError::WouldBlock) => None,
        outcome => Some(outcome),
    };
    poll(LEAVING_PATIENCE, attempt)
        .ok_or_else(|| io::Error::other("another process is stuck starting the daemon"))??;
    Ok(file)
}

/// Repeats `attempt`, ever more slowly, until it gives a value or `patience` runs out.
pub fn poll<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_micros(500);
    loop {
        match attempt() {
            None if Instant::now() < deadline => std::thread::sleep(pause),
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_millis(16));
    }
}

/// One stream that two threads use, each in one direction.
struct Shared(std::sync::Arc<Stream>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
