//! `rebase dev`: a watcher with the backend below it and a frontend, each in a group of its own.

use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, exit};
use std::{env, fs};

use rebase_mcp_tests::{RebaseStandIn, json, write_file};

use crate::{idle_until, journal, note, own_program, platform, start_apart};

pub fn serve() {
    let behaviour = journal().behaviour();
    platform::catch_termination();
    note("dev", None);
    if behaviour.exit != 0 {
        eprintln!("  ✗ Nothing to start.");
        exit(behaviour.exit);
    }
    crate::start_database_if_managed();
    let frontend = if behaviour.stubborn {
        "escape"
    } else {
        "frontend"
    };
    let groups = [
        start_apart(frontend, |command| command),
        start_apart("watcher", |command| command),
    ];
    idle_until(platform::is_asked_to_end);
    // The backend gets no chance to remove its state.json.
    groups.into_iter().for_each(platform::kill_group);
}

/// Outlives its backend, as `tsx watch` does.
pub fn watch() {
    note("watcher", None);
    let status = Command::new(own_program()).arg("backend").status().unwrap();
    match status.code() {
        Some(BOOT_FAILURE) => {
            eprintln!("\x1b[31m  ✗ The backend has not started after 30s.\x1b[39m")
        }
        _ => eprintln!("\x1b[31m  ✗ The backend stopped listening on port 0.\x1b[39m"),
    }
    idle_until(|| false);
}

const BOOT_FAILURE: i32 = 70;

pub fn backend() {
    let journal = journal();
    let behaviour = journal.behaviour();
    let say = |line: &str| println!("\x1b[36m\x1b[1m[backend]\x1b[22m\x1b[39m  {line}");
    behaviour.say.iter().for_each(|line| say(line));
    if behaviour.boot_fails {
        say("SyntaxError: Unexpected token in config/collections/books.ts");
        (0..80).for_each(|depth| say(&format!("    at load (node:internal/modules:{depth}:1)")));
        exit(BOOT_FAILURE);
    }
    idle_until(|| !behaviour.hold || journal.is_released());
    let key = setting("REBASE_SERVICE_KEY");
    let server = RebaseStandIn::bind(0, key.as_deref()).unwrap();
    let (port, pid) = (server.port(), std::process::id());
    let url = format!("http://localhost:{port}");
    note("backend", Some(port));
    let state = json!({"port": port, "baseUrl": url, "pid": pid, "serviceKey": key});
    write_file(journal.0.join(".rebase/state.json"), format!("{state:#}"));
    say(&format!("Server running at {url}"));
    if behaviour.flood {
        let noise = format!("{}\n", "noise ".repeat(20)).repeat(500);
        while !journal.is_deleted() {
            print!("{noise}");
        }
    }
    // Each request is logged, which lets a test make the server speak.
    idle_until(|| {
        let routes = server
            .take_requests()
            .into_iter()
            .map(|request| request.route());
        routes
            .filter(|route| route != "GET /livez")
            .for_each(|route| say(&route));
        false
    });
}

/// The backend reads the first of its files itself, so the process table shows none of it.
fn setting(name: &str) -> Option<String> {
    env::var(name).ok().or_else(|| {
        let read = |file| fs::read_to_string(journal().0.join(file)).ok();
        let text = read(".env").or_else(|| read("backend/.env"))?;
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        Some(pairs.rfind(|(key, _)| *key == name)?.1.to_owned())
    })
}

pub fn frontend() {
    if journal().behaviour().stubborn {
        platform::catch_termination();
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    note("frontend", Some(listener.local_addr().unwrap().port()));
    idle_until(|| false);
}
