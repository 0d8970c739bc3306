//! Reading a dev server's output.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rebase_mcp_tests::*;

/// Makes the backend print `GET /word`, and waits until that is in the log.
fn make_it_say(project: &RebaseProject, word: &str) {
    let port = project.events("backend").pop().unwrap().port.unwrap();
    http::fetch("GET", &format!("http://127.0.0.1:{port}/{word}"), &[], b"").unwrap();
    let logs = || project.launch.run(&["dev", "logs"]).ok().stdout;
    wait_until("the line", || logs().contains(word));
}

fn files_below(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let nested = paths.map(|path| {
        if path.is_dir() {
            files_below(&path)
        } else {
            vec![path]
        }
    });
    nested.flatten().collect()
}

#[test]
fn edge_34_lines_counts_lines_however_they_arrived() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let chunk: Vec<_> = (1..=200).map(|number| format!("line {number}")).collect();
    project.behave(json!({"say": [chunk.join("\n")]}));
    let mut session = project.session();
    assert_contains!(
        session.call("rebase_dev_logs", json!({})).ok(),
        "Dev server is not running."
    );
    session.call("rebase_dev_start", json!({})).ok();
    make_it_say(&project, "last");

    let mut read = |arguments| {
        session
            .call("rebase_dev_logs", arguments)
            .ok()
            .body()
            .to_owned()
    };
    let three = read(json!({"lines": 3}));
    assert!(
        three.starts_with("line 200\n") && three.lines().count() == 3,
        "{three}"
    );
    assert_eq!(read(json!({})).lines().count(), 50);
    assert_eq!(read(json!({"lines": 0})), "[backend]  GET /last");
    assert_eq!(read(json!({"pattern": "^LINE 1?7$"})), "line 7\nline 17");
    assert_eq!(
        read(json!({"pattern": "^line.*7$", "lines": 1})),
        "line 197"
    );
    assert_contains!(
        session
            .call("rebase_dev_logs", json!({"pattern": "("}))
            .failed(),
        "pattern"
    );
    assert_contains!(
        session
            .call("rebase_dev_logs", json!({"pattern": "absent"}))
            .ok(),
        "No line"
    );
}

#[test]
fn each_session_reads_what_is_new_to_it() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let (mut one, mut other) = (project.session(), project.session());
    let news = |session: &mut Session| session.call("rebase_dev_logs", json!({"new": true})).ok();
    one.call("rebase_dev_start", json!({})).ok();
    make_it_say(&project, "first");
    assert_contains!(news(&mut one).body(), "GET /first");
    assert_contains!(news(&mut one), "No new output");
    make_it_say(&project, "second");
    // A search is no reason to miss the lines that it passed over.
    one.call("rebase_dev_logs", json!({"pattern": "first"}))
        .ok();
    assert_eq!(news(&mut one).body(), "[backend]  GET /second");
    assert_contains!(news(&mut other).body(), "GET /first", "GET /second");

    one.call("rebase_dev_stop", json!({})).ok();
    one.call("rebase_dev_start", json!({})).ok();
    make_it_say(&project, "third");
    assert_contains!(news(&mut other).body(), "Server running", "GET /third");
}

#[test]
fn no_secret_colour_or_environment_reaches_the_log_or_the_disk() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.write(
        "backend/.env",
        "SIGNING_KEY=\"first-line-of-a-key\nsecond-line-of-a-key\"\n",
    );
    let secrets = [
        RebaseStandIn::SERVICE_KEY,
        "from-the-session",
        "local-password",
        "first-line-of-a-key",
        "second-line-of-a-key",
    ];
    let mut say = secrets.map(str::to_owned).to_vec();
    say.push("from-the\x1b[0m-session postgres://me:printed-password@localhost/db".into());
    project.behave(json!({"say": say}));
    let launch = project
        .launch
        .env("STRIPE_SECRET", secrets[1])
        .env("PLAIN", "plain-value");
    let mut session = launch.session();
    let mut seen = session.call("rebase_dev_start", json!({})).ok().to_string();
    make_it_say(&project, "done");
    seen += project
        .session()
        .call("rebase_dev_logs", json!({}))
        .ok()
        .text();
    seen += session.call("rebase_doctor", json!({})).ok().text();
    assert_contains!(seen, "[redacted]");
    for file in files_below(&sandbox.state().join("dev")) {
        seen += &std::fs::read_to_string(file).unwrap_or_default();
    }
    secrets
        .iter()
        .for_each(|secret| assert_lacks!(seen, secret));
    assert_lacks!(seen, "printed-password", "plain-value", "\x1b", "[36m");
}

#[test]
fn a_flood_stays_bounded_on_disk_and_in_results() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"flood": true}));
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    let slot = std::fs::read_dir(sandbox.state().join("dev"))
        .unwrap()
        .next();
    let slot = slot.unwrap().unwrap().path();
    wait_until("10 MB of output", || {
        let start = |file: &PathBuf| file.file_stem()?.to_str()?.parse::<u64>().ok();
        files_below(&slot)
            .iter()
            .filter_map(start)
            .any(|start| start > 10_000_000)
    });
    session.call("list_roles", json!({})).ok();
    let logs = session
        .call("rebase_dev_logs", json!({"lines": 1_000_000}))
        .ok();
    assert!(logs.text().len() <= 32_000);
    assert!(logs.body().lines().all(|line| line == "noise ".repeat(20)));
    assert_contains!(logs.advice(), "earlier");

    session.call("rebase_dev_stop", json!({})).ok();
    let files = files_below(&slot);
    let size: u64 = files
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!(size < 2_500_000, "{size} bytes");
}

#[test]
fn follow_prints_lines_as_they_come_and_ends_with_the_server() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    assert_contains!(
        project.launch.run(&["dev", "start"]).ok().stdout,
        "http://localhost:"
    );
    let mut command = project.launch.daemon_command();
    command
        .args(["dev", "logs", "-f"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut follower = command.spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line.contains("Server running")));
    make_it_say(&project, "live");
    assert_eq!(lines.next().unwrap(), "[backend]  GET /live");
    assert_lacks!(
        project.launch.run(&["dev", "stop"]).ok().stdout,
        "UNTRUSTED"
    );
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_pattern_past_the_limit_is_refused_unparsed() {
    let sandbox = Sandbox::new();
    let mut session = RebaseProject::new(&sandbox, "app").session();
    let mut search = |pattern: String| session.call("rebase_dev_logs", json!({"pattern": pattern}));
    assert_contains!(search("a".repeat(1000)).ok(), "No line matches");
    assert_contains!(search(r"\pL".repeat(334)).failed(), "limit of 1000 bytes");
}

#[test]
fn a_blank_last_line_is_not_called_an_empty_log() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"say": ["before\n"]}));
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    let arguments = json!({"lines": 1, "pattern": "before|^$"});
    let logs = session.call("rebase_dev_logs", arguments).ok();
    assert_contains!(logs.advice(), "1 earlier lines");
    assert_lacks!(logs, "No line matches");
}
