//! `rebase-mcpd service`, for all three systems. No test can have a real manager, so `systemctl` and
//! `launchctl` are scripts that act on the files that were written.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rebase_mcp_tests::process::{self, Signal};
use rebase_mcp_tests::programs::binary;
use rebase_mcp_tests::rebase_project::is_listening;
use rebase_mcp_tests::*;

const UNITS: &str = ".config/systemd/user";
const PLIST: &str = "Library/LaunchAgents/rebase-mcpd.plist";
const SCRIPT: &str =
    "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup/rebase-mcpd.cmd";

const SYSTEMCTL: &str = r#"#!/bin/sh
setting() { sed -n "s/^$1=//p" "$HOME"/.config/systemd/user/rebase-mcpd.*; }
case "$*" in
  "--user enable --now rebase-mcpd.socket")
    eval "systemd-socket-activate -l $(setting ListenStream) -E $(setting Environment) $(setting ExecStart) >/dev/null 2>&1 &"
    echo $! >"$HOME/service.pid" ;;
  "--user disable --now rebase-mcpd.socket") kill "$(cat "$HOME/service.pid")" ;;
esac
"#;

const LAUNCHCTL: &str = r#"#!/bin/sh
case "$1 $2" in
  "bootstrap gui/"*)
    python3 -c 'import os, plistlib, sys
job = plistlib.load(open(sys.argv[1], "rb"))
os.execve(job["ProgramArguments"][0], job["ProgramArguments"], job["EnvironmentVariables"])' "$3" >/dev/null 2>&1 &
    echo $! >"$HOME/service.pid" ;;
  "print gui/"*/rebase-mcpd) test -e "$HOME/service.pid" ;;
  "bootout gui/"*/rebase-mcpd) kill "$(cat "$HOME/service.pid")" && rm "$HOME/service.pid" ;;
esac
"#;

/// By another process, so that no child of this one holds the program open for writing.
fn copy(program: &Path, target: &Path) {
    Run::of(Command::new("cp").arg(program).arg(target), b"").ok();
}

/// The sandbox's launch, with a script of ours as this program.
fn with_script(sandbox: &Sandbox, name: &str, text: &str) -> Launch {
    let (directory, draft) = (sandbox.directory("managers"), sandbox.home().join("draft"));
    write_file(&draft, text);
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
    copy(&draft, &directory.join(name));
    sandbox.launch().path_first(directory)
}

fn service(launch: &Launch, action: &str, manager: &str) -> Run {
    launch.run(&["service", action, "--manager", manager])
}

#[track_caller]
fn assert_works(session: &mut Session) {
    session.call("list_collections", json!({})).ok();
}

#[test]
fn the_service_takes_over_restarts_and_leaves_with_one_daemon_and_the_same_dev_server() {
    for (manager, file) in [
        ("systemd", &*format!("{UNITS}/rebase-mcpd.socket")),
        ("launchd", PLIST),
        ("logon", SCRIPT),
    ] {
        let sandbox = Sandbox::new();
        with_script(&sandbox, "systemctl", SYSTEMCTL);
        let launch = with_script(&sandbox, "launchctl", LAUNCHCTL);
        let project = RebaseProject::new(&sandbox, "app");
        project.launch.run(&["dev", "start"]).ok();
        let port = project.wait_for("backend", 1).port.unwrap();
        let mut session = project.session();
        let mut previous = sandbox.daemon_pid().unwrap();

        for (action, is_managed) in [("install", true), ("install", true), ("uninstall", false)] {
            service(&launch, action, manager).ok();
            process::wait_for_exit(previous);
            assert_works(&mut session);
            assert_works(&mut project.session());
            let status = sandbox.status();
            assert_eq!(
                status["daemon"]["managed"], is_managed,
                "{manager} {action}"
            );
            assert_eq!(sandbox.home().join(file).exists(), is_managed);
            assert!(is_listening(port) && status["devServers"][0]["state"] == "running");
            previous = sandbox.daemon_pid().unwrap();
        }
        let log = fs::read_to_string(sandbox.state().join("daemon.log")).unwrap();
        assert_eq!(log.matches("is listening").count(), 4, "{manager}:\n{log}");
        assert_eq!(project.events("backend").len(), 1);
        assert_contains!(
            service(&launch, "uninstall", manager).ok().stdout,
            "not installed"
        );
    }
}

#[test]
fn a_service_that_starts_second_displaces_the_shims_daemon() {
    for is_socket_activated in [false, true] {
        let (sandbox, backend) = (Sandbox::new(), RebaseStandIn::start());
        let mut session = sandbox.session(backend.environment());
        let first = sandbox.daemon_pid().unwrap();
        let mut command = sandbox.launch().daemon_command();
        if is_socket_activated {
            command = sandbox.launch().command("systemd-socket-activate");
            command
                .arg("-l")
                .arg(sandbox.state().join("daemon.sock"))
                .arg(binary("rebase-mcpd"));
        }
        let command = command
            .args(["run", "--managed"])
            .stderr(std::process::Stdio::null());
        let mut managed = command.spawn().unwrap();

        wait_until("the service's daemon", || {
            sandbox.daemon_pid() == Some(managed.id())
        });
        process::wait_for_exit(first);
        assert_works(&mut session);
        if !is_socket_activated {
            assert_contains!(
                sandbox.run(&["run", "--managed"]).exits(1).stderr,
                "already running"
            );
        }
        process::signal(managed.id(), Signal::Term);
        assert!(managed.wait().unwrap().success());
    }
}

#[test]
fn a_manager_that_is_absent_or_refuses_leaves_nothing_behind() {
    for (script, outcome) in [
        (
            "#!/bin/sh\necho 'no bus' >&2; exit 1\n",
            "nothing was installed",
        ),
        (
            "#!/bin/sh\n[ \"$2\" != enable ] || { echo 'no bus' >&2; exit 1; }\n",
            "it was removed",
        ),
    ] {
        let sandbox = Sandbox::new();
        let launch = with_script(&sandbox, "systemctl", script);
        assert_contains!(
            service(&launch, "install", "systemd").exits(1).stderr,
            outcome,
            "no bus"
        );
        assert!(
            !sandbox
                .home()
                .join(UNITS)
                .join("rebase-mcpd.socket")
                .exists()
        );
        sandbox.run(&["start"]).ok();
    }
}

/// The files of a dry run from a directory with an awkward name, and that directory.
fn awkward_files(sandbox: &Sandbox, manager: &str) -> (Vec<(PathBuf, String)>, PathBuf) {
    let directory = sandbox.directory("é 5%h & <$x> @HOME@");
    copy(&binary("rebase-mcpd"), &directory);
    let launch = sandbox
        .launch()
        .binaries(&directory)
        .env("REBASE_MCPD_HOME", directory.join("state"));
    let printed = launch
        .run(&["service", "install", "--dry-run", "--manager", manager])
        .ok()
        .stdout;
    let files = printed.split("==> ~/").skip(1).map(|file| {
        let (path, text) = file.split_once(" <==\n").unwrap();
        assert!(!sandbox.home().join(path).exists());
        (sandbox.home().join(path), text.to_owned())
    });
    (files.collect(), directory)
}

#[test]
fn systemd_reads_the_units_as_they_were_meant() {
    let sandbox = Sandbox::new();
    let (files, directory) = awkward_files(&sandbox, "systemd");
    files.iter().for_each(|(path, text)| write_file(path, text));
    let launch = sandbox
        .launch()
        .env("XDG_RUNTIME_DIR", sandbox.directory("run"));
    let verify = |launch: Launch| {
        let mut command = launch.command("systemd-analyze");
        command
            .args(["--user", "verify", "--recursive-errors=no"])
            .args(files.iter().map(|(path, _)| path));
        Run::of(&mut command, b"").ok().output()
    };

    assert_eq!(verify(launch.clone()), "");
    let directory = directory.display();
    assert_contains!(
        verify(launch.env("SYSTEMD_LOG_LEVEL", "debug")),
        format!("ListenStream: {directory}/state/daemon.sock\n").replace('é', r"\303\251"),
        format!("Environment: REBASE_MCPD_HOME={directory}/state\n"),
        "KillMode: process",
    );

    let injecting = sandbox
        .launch()
        .env("REBASE_MCPD_HOME", "/tmp/a\nExecStartPre=/bin/false");
    assert_contains!(
        injecting
            .run(&["service", "install", "--dry-run"])
            .exits(1)
            .stderr,
        "cannot hold the path"
    );
}

#[test]
fn the_plist_parses_and_the_logon_script_keeps_its_paths_literal() {
    let sandbox = Sandbox::new();
    let (files, directory) = awkward_files(&sandbox, "launchd");
    let to_json =
        "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
    let job = Run::of(
        Command::new("python3").args(["-c", to_json]),
        files[0].1.as_bytes(),
    )
    .ok()
    .json();
    assert_eq!(
        job["ProgramArguments"],
        json!([directory.join("rebase-mcpd"), "run", "--managed"])
    );
    assert_eq!(
        job["EnvironmentVariables"],
        json!({"REBASE_MCPD_HOME": directory.join("state")})
    );
    assert_eq!(job["AbandonProcessGroup"], true);

    let sandbox = Sandbox::new();
    let (files, directory) = awkward_files(&sandbox, "logon");
    let quoted = |path: &Path| path.display().to_string().replace('%', "%%");
    assert_contains!(
        files[0].1,
        format!(
            "\n\"{}\" service launch\n",
            quoted(&directory.join("rebase-mcpd"))
        )
    );
    sandbox.run(&["service", "launch"]).ok();
    assert_eq!(sandbox.status()["daemon"]["managed"], true);
}
