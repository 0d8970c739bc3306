//! The registry on disk: crashes, damage, and other releases.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rebase_mcp_tests::{Sandbox, assert_contains, json, wait_until, write_file};

use super::scene::{Calls, REMOTE, backend, changes, files_in, install_first_format, listed};

#[test]
fn weak_spot_5_twenty_sessions_lose_no_acknowledged_entry_to_a_daemon_that_is_killed() {
    let sandbox = Sandbox::new();
    let (launch, is_over) = (&sandbox.launch(), &AtomicBool::new(false));
    let acknowledged = &Mutex::new(BTreeSet::new());
    /// Lets the sessions end even when the test fails.
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let sessions = Vec::from_iter((0..20).map(|_| launch.session()));
    thread::scope(|scope| {
        let _finish = Finish(is_over);
        for (number, mut session) in sessions.into_iter().enumerate() {
            scope.spawn(move || {
                for step in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    let name = format!("p{number}-{step}");
                    let entry = json!({"name": name, "baseUrl": REMOTE});
                    let call = json!({"name": "rebase_project_add", "arguments": entry});
                    let result = session.request("tools/call", call)["result"].take();
                    if result.is_object() && result["isError"] != true {
                        acknowledged.lock().unwrap().insert(name);
                    }
                }
            });
        }
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..6 {
            let goal = acknowledged.lock().unwrap().len() + random.usize(1..40);
            wait_until("more entries", || {
                acknowledged.lock().unwrap().len() >= goal
            });
            sandbox.kill_daemon();
        }
    });

    sandbox.run(&["restart"]).ok();
    let rows = sandbox.status()["projects"].take();
    let names = rows.as_array().unwrap().iter();
    let kept = BTreeSet::from_iter(names.map(|row| row["name"].as_str().unwrap().to_owned()));
    let acknowledged = acknowledged.lock().unwrap();
    assert_eq!(Vec::from_iter(acknowledged.difference(&kept)), [""; 0]);
}

#[test]
fn a_damaged_or_newer_store_is_reported_and_left_untouched() {
    fn edit(path: &Path, change: impl Fn(&mut Vec<u8>)) {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
    type Damage = fn(&Path);
    let cases: [(Damage, &str); 8] = [
        (
            |at| edit(&at.join("sled/db"), |bytes| bytes.fill(0x5a)),
            "damaged",
        ),
        (
            |at| edit(&at.join("sled/db"), |bytes| bytes.truncate(300)),
            "damaged",
        ),
        (
            |at| edit(&at.join("sled/db"), |bytes| bytes[400] ^= 1),
            "damaged",
        ),
        (
            |at| write_file(at.join("sled/conf"), "this is not what sled wrote"),
            "damaged",
        ),
        (|at| fs::remove_dir_all(at.join("sled")).unwrap(), "damaged"),
        (|at| write_file(at.join("format.json"), ""), "damaged"),
        (
            |at| fs::remove_file(at.join("format.json")).unwrap(),
            "damaged",
        ),
        (
            |at| write_file(at.join("format.json"), r#"{"format":2}"#),
            "newer release",
        ),
    ];
    for (damage, expected) in cases {
        let sandbox = Sandbox::new();
        let (registry, server) = (sandbox.state().join("registry"), backend());
        install_first_format(&sandbox);
        // Leaves a snapshot, which must not hide the damage.
        listed(&sandbox.launch(), "staging");
        sandbox.run(&["stop"]).ok();
        damage(&registry);
        let before = files_in(&registry);

        let mut session = sandbox.session(server.environment());
        session.write(None).ok();
        session.switch("default").ok();
        let addition = json!({"name": "new", "baseUrl": REMOTE});
        for result in [
            session.call("rebase_project_add", addition).failed(),
            session.read(Some("staging")).failed(),
            session.call("rebase_project_list", json!({})).ok(),
        ] {
            assert_contains!(result, expected, "left untouched");
        }
        assert_contains!(sandbox.status()["warnings"], expected);

        // The policies that cannot be read may forbid this.
        let variables = [
            ("REBASE_BASE_URL", REMOTE),
            ("REBASE_MCP_ALLOW_REMOTE_WRITES", "1"),
        ];
        let launch = sandbox.launch().envs(server.proxy_environment());
        let refusal = launch.envs(variables).session().write(None).failed();
        assert_contains!(refusal, "Remote changes are off");
        assert_eq!(changes(&server), 1);
        sandbox.run(&["stop"]).ok();
        assert!(files_in(&registry) == before, "the store was changed");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_unchanged_registry_is_read_without_sled_and_a_broken_snapshot_costs_nothing() {
    let sandbox = Sandbox::new();
    let launch = sandbox.launch();
    let starts_with_sled = |name| {
        launch.run(&["restart"]).ok();
        assert_eq!(listed(&launch, name)["baseUrl"], REMOTE);
        let threads = fs::read_dir(format!("/proc/{}/task", sandbox.daemon_pid().unwrap()));
        let mut threads = threads.unwrap().flatten();
        threads.any(|thread| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name.contains("sled"))
        })
    };
    for name in ["first", "second"] {
        launch.run(&["project", "add", name, "--url", REMOTE]).ok();
        assert!(starts_with_sled(name));
        assert!(!starts_with_sled(name));
    }
    write_file(sandbox.state().join("registry.snapshot"), "{");
    assert!(starts_with_sled("first"));
    assert!(!starts_with_sled("first"));
}

#[cfg(unix)]
#[test]
fn a_change_that_cannot_be_stored_is_not_acknowledged() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().session();
    session.add("first", REMOTE);
    fs::remove_dir_all(sandbox.state().join("registry")).unwrap();
    let addition = json!({"name": "second", "baseUrl": REMOTE});
    assert_contains!(
        session.call("rebase_project_add", addition).failed(),
        "could not be saved"
    );
    assert_eq!(listed(&sandbox.launch(), "second"), json!(null));
}

#[test]
fn a_registry_that_is_restored_under_a_running_daemon_is_not_written_over() {
    let sandbox = Sandbox::new();
    let (launch, registry) = (sandbox.launch(), sandbox.state().join("registry"));
    let backup = registry.with_extension("backup");
    install_first_format(&sandbox);
    fs::rename(&registry, &backup).unwrap();
    let mut session = launch.session();
    fs::rename(&backup, &registry).unwrap();

    let addition = json!({"name": "new", "baseUrl": REMOTE});
    let result = session.call("rebase_project_add", addition);
    assert_contains!(result.failed(), "rebase-mcpd restart");
    launch.run(&["restart"]).ok();
    assert_contains!(listed(&launch, "production")["policy"], "read-only");
}

#[cfg(unix)]
#[test]
fn a_change_does_not_go_to_a_database_that_a_copy_has_replaced() {
    let sandbox = Sandbox::new();
    let (launch, registry) = (sandbox.launch(), sandbox.state().join("registry"));
    let mut session = launch.session();
    session.add("first", REMOTE);
    let backup = files_in(&registry);
    fs::remove_dir_all(&registry).unwrap();
    for (path, bytes) in backup {
        write_file(path, bytes);
    }

    let addition = json!({"name": "second", "baseUrl": REMOTE});
    let result = session.call("rebase_project_add", addition);
    assert_contains!(result.failed(), "rebase-mcpd restart");
    launch.run(&["restart"]).ok();
    assert_eq!(listed(&launch, "first")["baseUrl"], REMOTE);
}

#[test]
fn a_snapshot_that_is_damaged_but_still_json_is_not_believed() {
    let sandbox = Sandbox::new();
    let (launch, snapshot) = (sandbox.launch(), sandbox.state().join("registry.snapshot"));
    install_first_format(&sandbox);
    let before = listed(&launch, "production");
    launch.run(&["stop"]).ok();
    let text = fs::read_to_string(&snapshot).unwrap();
    assert_contains!(text, "production.invalid");
    write_file(&snapshot, text.replace("production.", "productiom."));
    assert_eq!(listed(&launch, "production"), before);
}

#[test]
fn the_registry_of_the_first_format_still_opens_and_takes_changes() {
    let sandbox = Sandbox::new();
    install_first_format(&sandbox);
    let launch = sandbox.launch();
    launch.run(&["project", "add", "new", "--url", REMOTE]).ok();
    launch.run(&["restart"]).ok();
    for (name, kind, token, policy) in [
        ("production", "rebase", "keychain", "read-only"),
        ("staging", "rebase", "variable STAGING_TOKEN", "allow ("),
        ("pocket", "pocketbase", "command", "local"),
        ("preview", "rebase", "daemon memory only", "local"),
        ("old", "rebase", "plain text in projects.json", "local"),
    ] {
        let row = listed(&launch, name);
        assert_eq!(json!([row["kind"], row["token"]]), json!([kind, token]));
        assert_eq!(row["baseUrl"], format!("https://{name}.invalid"));
        assert_contains!(row["policy"], policy);
    }
    assert_eq!(listed(&launch, "new")["baseUrl"], REMOTE);
    // The fixture's workspace is a directory that every Unix has.
    if cfg!(unix) {
        let row = listed(&launch.env("REBASE_PROJECT_DIR", "/usr"), "local");
        assert_eq!(
            json!([row["active"], row["policy"]]),
            json!([true, "read-only"])
        );
    }
}
