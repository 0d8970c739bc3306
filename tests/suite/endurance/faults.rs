//! A disk that fills or turns read-only under a running daemon, and a client that stops reading.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::process::{self, Usage};
use rebase_mcp_tests::{
    MockServer, Sandbox, Session, ToolResult, Value, assert_contains, column, json, wait_until,
};

const OWN_MOUNTS: [&str; 4] = ["unshare", "--user", "--map-root-user", "--mount"];
const MOUNT: &str = r#"mount -t tmpfs -o size=2m,mode=700 tmpfs "$REBASE_MCPD_HOME""#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// A small file system that only the session and its daemon see.
    Full,
    /// No file may grow, which needs no privilege.
    SizeLimit,
    ReadOnly,
}

struct Disk {
    fault: Fault,
    session: Session,
    /// The state directory, as the session sees it.
    state: PathBuf,
    mock: MockServer,
    _sandbox: Sandbox,
}

impl Disk {
    fn new(fault: Fault) -> Disk {
        let (mock, sandbox) = (
            MockServer::answering(Response::json(200, json!({}))),
            Sandbox::new(),
        );
        fs::create_dir_all(sandbox.state()).unwrap();
        let launch = sandbox.launch().envs(mock.environment());
        let (wrapper, prelude) = match fault {
            Fault::Full => (&OWN_MOUNTS[..], MOUNT),
            _ => (&["env"][..], "trap '' XFSZ"),
        };
        let mut command = launch.command(wrapper[0]);
        command
            .args(&wrapper[1..])
            .args(["sh", "-c", &format!("{prelude} && exec \"$0\"")]);
        command.arg(launch.shim_command().get_program());
        if fault == Fault::ReadOnly {
            // Root then starts programs without its privileges. For anyone else this just fails.
            // SAFETY: prctl is a plain system call.
            unsafe {
                command.pre_exec(|| {
                    libc::prctl(
                        libc::PR_SET_SECUREBITS,
                        libc::SECBIT_NOROOT as libc::c_ulong,
                    );
                    Ok(())
                })
            };
        }
        let mut session = launch.session_over(command);
        session.open();
        let state = format!("/proc/{}/root{}", session.pid(), sandbox.state().display());
        Disk {
            fault,
            session,
            state: state.into(),
            mock,
            _sandbox: sandbox,
        }
    }

    fn daemon(&self) -> u32 {
        let log = fs::read_to_string(self.state.join("daemon.log")).unwrap();
        let line = log.lines().rfind(|line| line.contains("is listening"));
        line.unwrap()
            .split(['[', ']'])
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }

    fn set_failing(&self, is_failing: bool) {
        let filler = self.state.join("filler");
        match (self.fault, is_failing) {
            (Fault::Full, true) => {
                let full = io::copy(&mut io::repeat(1), &mut File::create(filler).unwrap());
                assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
            }
            (Fault::Full, false) => fs::remove_file(filler).unwrap(),
            (Fault::SizeLimit, _) => {
                let limit = libc::rlimit {
                    rlim_cur: if is_failing { 0 } else { libc::RLIM_INFINITY },
                    rlim_max: libc::RLIM_INFINITY,
                };
                let (pid, no_old) = (self.daemon() as i32, std::ptr::null_mut());
                // SAFETY: the limit outlives the call, and the old one is not asked for.
                assert_eq!(
                    unsafe { libc::prlimit(pid, libc::RLIMIT_FSIZE, &limit, no_old) },
                    0
                );
            }
            (Fault::ReadOnly, _) => {
                for name in ["", "changes.jsonl", "registry", "registry/sled"] {
                    let mode = Permissions::from_mode(if is_failing { 0o500 } else { 0o700 });
                    fs::set_permissions(self.state.join(name), mode).unwrap();
                }
            }
        }
    }

    fn add(&mut self, name: &str) -> ToolResult {
        let arguments = json!({"name": name, "baseUrl": self.mock.url()});
        self.session.call("rebase_project_add", arguments)
    }

    fn write(&mut self) -> ToolResult {
        let arguments = json!({"collection": "books", "data": {}});
        self.session.call("create_document", arguments)
    }

    /// Reads go on, no change is acknowledged unless it lasts, and all recovers with the disk.
    fn endure(mut self) {
        let mut acknowledged = vec!["before".to_owned()];
        self.add("before").ok();
        self.set_failing(true);
        // A full disk still has the rest of each file's last block.
        for number in 0.. {
            assert!(number < 50, "the disk never failed");
            let name = format!("during-{number}");
            let result = self.add(&name);
            if result.is_error() {
                assert_contains!(result, "could not be");
                break;
            }
            acknowledged.push(name);
        }
        let mut sent = 0;
        wait_until("a write to be refused", || {
            let result = self.write();
            sent += usize::from(!result.is_error());
            result.text().contains("could not be logged")
        });
        assert_eq!(self.mock.requests().len(), sent);
        self.session
            .call("list_roles", json!({"project": "before"}))
            .ok();

        self.set_failing(false);
        self.write().ok();
        self.add("after").ok();
        acknowledged.push("after".into());
        process::kill(self.daemon());
        let listing = self.session.call("rebase_project_list", json!({})).json();
        let names = column(&listing["projects"], "name");
        for name in acknowledged {
            assert_contains!(names, json!(name));
        }
    }
}

impl Drop for Disk {
    /// The sandbox cannot reach a daemon whose socket is on a file system of its own.
    fn drop(&mut self) {
        process::kill(self.daemon());
    }
}

#[test]
fn a_full_disk_loses_nothing_that_was_acknowledged() {
    Disk::new(Fault::SizeLimit).endure();
    let sandbox = Sandbox::new();
    let launch = sandbox
        .launch()
        .env("REBASE_MCPD_HOME", sandbox.directory("probe"));
    let mut probe = launch.command(OWN_MOUNTS[0]);
    probe.args(&OWN_MOUNTS[1..]).args(["sh", "-c", MOUNT]);
    // Where mounting is forbidden, the limit above has already failed the same writes.
    if probe.status().is_ok_and(|status| status.success()) {
        Disk::new(Fault::Full).endure();
    }
}

#[test]
fn a_state_directory_that_turns_read_only_loses_nothing_that_was_acknowledged() {
    Disk::new(Fault::ReadOnly).endure();
}

#[test]
fn a_client_that_writes_and_never_reads_is_held_back_and_later_gets_every_answer() {
    const CALLS: usize = 3000;
    let mock = MockServer::answering(Response::json(200, json!("x".repeat(20_000))));
    let sandbox = Sandbox::new();
    let launch = sandbox.launch().envs(mock.environment());
    let mut other = launch.session();
    let daemon = sandbox.daemon_pid().unwrap();
    let before = Usage::of(daemon).memory;
    let mut command = launch.shim_command();
    let mut shim = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (shim.stdin.take().unwrap(), shim.stdout.take().unwrap());
    let written = AtomicUsize::new(0);

    std::thread::scope(|threads| {
        let output = BufReader::new(output);
        threads.spawn(|| {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            let params = json!({"name": "list_users", "_meta": meta});
            for id in 0..CALLS {
                let call =
                    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
                writeln!(input, "{call}").unwrap();
                written.fetch_add(1, Ordering::Relaxed);
            }
        });
        wait_until("the calls to pile up", || {
            written.load(Ordering::Relaxed) > 1024
        });
        for _ in 0..100 {
            other.call("list_roles", json!({})).ok();
        }
        assert!(written.load(Ordering::Relaxed) < CALLS);
        assert!(mock.requests().len() < 300, "answers pile up");
        assert!(Usage::of(daemon).memory < before + (40 << 20));

        let id = |line: io::Result<String>| {
            let answer: Value = serde_json::from_str(&line.unwrap()).unwrap();
            assert_eq!(answer["result"]["isError"], false);
            answer["id"].as_u64().unwrap() as usize
        };
        let mut ids: Vec<_> = output.lines().take(CALLS).map(id).collect();
        ids.sort();
        assert!(ids.into_iter().eq(0..CALLS));
    });
    drop(input);
    assert!(shim.wait().unwrap().success());
}
