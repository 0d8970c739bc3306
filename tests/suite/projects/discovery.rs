//! Following a workspace's `state.json` and `.env` as they change.

use std::fs;
use std::time::Duration;

use rebase_mcp_tests::{
    Sandbox, Session, assert_contains, assert_lacks, json, wait_until, write_file,
};

use super::scene::{
    Calls, DevServer, ENV_KEY, REMOTE, STATE_KEY, backend, changes, token_sent, write_state,
};

#[track_caller]
fn wait_for_url(session: &mut Session, url: &str) {
    wait_until(&format!("the URL {url:?}"), || {
        session.current()["baseUrl"] == url
    });
}

#[test]
fn edge_20_every_session_follows_a_server_that_starts_moves_changes_key_and_dies() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let (mut inside, mut outside) = (
        sandbox.launch().dir(&shop).session(),
        sandbox.launch().session(),
    );
    let first = DevServer::start(&sandbox, &shop, "first-key");
    wait_for_url(&mut inside, &first.url());
    let entry = json!({"name": "shop", "projectDir": shop});
    outside.call("rebase_project_add", entry).ok();
    outside.switch("shop").ok();

    fs::remove_dir_all(shop.join(".rebase")).unwrap();
    wait_for_url(&mut inside, "");
    let mut second = DevServer::start(&sandbox, &shop, "second-key");
    for session in [&mut inside, &mut outside] {
        wait_for_url(session, &second.url());
        assert_eq!(
            token_sent(session, None, &second.server).unwrap(),
            "second-key"
        );
        session.write(None).ok();
    }
    write_state(&shop, &second.state("third-key"));
    wait_until("the new key", || {
        !inside.read(None).is_error() && second.server.last_request().bearer() == Some("third-key")
    });
    second.kill();
    for session in [&mut inside, &mut outside] {
        wait_for_url(session, "");
    }
    assert!(first.server.requests().is_empty());
}

#[test]
fn a_change_that_sends_no_event_is_seen_within_100_ms() {
    const PROMISED: Duration = Duration::from_millis(100);
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let dev = DevServer::start(&sandbox, &shop, "first-key");
    // A write through another name reaches no watch, like one on a network mount.
    let other_name = sandbox.directory("elsewhere").join("state");
    fs::hard_link(shop.join(".rebase/state.json"), &other_name).unwrap();
    let mut session = sandbox.launch().dir(&shop).session();
    for key in ["a-second-key", "and-a-third-key"] {
        fs::write(&other_name, dev.state(key).to_string()).unwrap();
        // A slow machine only waits longer, so this cannot fail by chance.
        std::thread::sleep(PROMISED);
        assert_eq!(token_sent(&mut session, None, &dev.server).unwrap(), key);
    }
}

#[test]
fn weak_spots_2_and_3_no_port_is_guessed_and_no_stale_or_foreign_state_is_believed() {
    let sandbox = Sandbox::new();
    let proxy = backend();
    let live = DevServer::start(&sandbox, &sandbox.workspace("live"), STATE_KEY);
    let mut dead = DevServer::start(&sandbox, &sandbox.workspace("dead"), STATE_KEY);
    dead.kill();
    let with = |member: &str, value| {
        let mut state = live.state(STATE_KEY);
        state[member] = value;
        state.to_string()
    };
    let no_pid = json!({"baseUrl": live.url()}).to_string();
    let whole = live.state(STATE_KEY).to_string();
    let cases = [
        (Some(no_pid), "missing field `pid`"),
        (None, "rebase_dev_start"),
        (Some(dead.state(STATE_KEY).to_string()), "rebase_dev_start"),
        // The process that has this pid now started long after the server did.
        (
            Some(with("startedAt", json!("2020-01-01T00:00:00.000Z"))),
            "rebase_dev_start",
        ),
        (Some(with("pid", json!(null))), "state.json is not usable"),
        (Some(with("pid", json!(0))), "state.json is not usable"),
        (Some(with("baseUrl", json!(REMOTE))), "on this machine"),
        (Some(whole[..whole.len() - 2].into()), "line 1 column"),
    ];
    for (index, (state, expected)) in cases.into_iter().enumerate() {
        let shop = sandbox.workspace(&format!("shop-{index}"));
        write_file(shop.join(".env"), format!("REBASE_SERVICE_KEY={ENV_KEY}"));
        if let Some(state) = state {
            write_file(shop.join(".rebase/state.json"), state);
        }
        let launch = sandbox.launch().dir(shop).envs(proxy.proxy_environment());
        let refusal = launch.session().write(None).failed();
        assert_contains!(refusal, "no dev server is running", expected);
        assert_lacks!(refusal, STATE_KEY, "3001");
    }
    for server in [&live.server, &dead.server, &proxy] {
        assert!(server.requests().is_empty());
    }
}

#[test]
fn files_with_a_byte_order_mark_and_windows_line_ends_read_like_clean_ones() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let as_on_windows = |text: String| format!("\u{feff}{text}\n").replace('\n', "\r\n");
    let state = format!("{:#}", dev.state(STATE_KEY));
    write_file(shop.join(".rebase/state.json"), as_on_windows(state));
    let settings = format!("export REBASE_SERVICE_KEY = \"{ENV_KEY}\" # admin");
    write_file(shop.join("app/.env"), as_on_windows(settings));
    let mut session = sandbox.launch().dir(&shop).session();
    assert_eq!(
        token_sent(&mut session, None, &dev.server).unwrap(),
        ENV_KEY
    );
}

#[test]
fn a_new_url_in_env_is_followed_by_reads_and_holds_back_writes() {
    let sandbox = Sandbox::new();
    let (shop, first, second) = (sandbox.workspace("shop"), backend(), backend());
    write_file(
        shop.join(".env"),
        format!("REBASE_BASE_URL={}", first.url()),
    );
    let mut session = sandbox.launch().dir(&shop).session();
    session.write(None).ok();

    // As editors save: to another file, which then replaces the old one.
    write_file(
        shop.join("draft"),
        format!("REBASE_BASE_URL={}", second.url()),
    );
    fs::rename(shop.join("draft"), shop.join(".env")).unwrap();
    wait_for_url(&mut session, &second.url());
    assert_contains!(session.read(None).ok(), "used to be", first.url());
    assert_contains!(session.write(None).failed(), first.url(), second.url());
    session.call("rebase_project_status", json!({})).ok();
    session.write(None).ok();
    assert_eq!((changes(&first), changes(&second)), (1, 1));
}

#[cfg(target_os = "linux")]
#[test]
fn an_open_workspace_is_watched_until_its_last_session_leaves() {
    use std::os::unix::fs::MetadataExt;

    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let mut session = sandbox.launch().dir(&shop).session();
    let descriptors = format!("/proc/{}/fdinfo", sandbox.daemon_pid().unwrap());
    let is_watched = |directory: &std::path::Path| {
        let watch = format!(" ino:{:x} ", directory.metadata().unwrap().ino());
        let mut all = fs::read_dir(&descriptors).unwrap().flatten();
        all.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text.contains(&watch)))
    };
    for name in ["shop", "shop/.rebase"] {
        let directory = sandbox.directory(name);
        wait_until("the watch", || {
            session.current();
            is_watched(&directory)
        });
    }
    session.close();
    wait_until("the watch to end", || !is_watched(&shop));
}
