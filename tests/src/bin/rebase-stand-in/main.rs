//! A stand-in for the `rebase` CLI, as awkward as the real one. Under any other name it is a
//! package manager that runs it.

mod dev;
mod platform;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio, exit};
use std::time::Duration;
use std::{env, fs};

use rebase_mcp_tests::rebase_project::{Event, Journal};
use rebase_mcp_tests::{json, wait_until, write_file};

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let words: Vec<&str> = arguments[1..].iter().map(String::as_str).collect();
    let name = Path::new(&arguments[0]).file_stem().unwrap();
    match words[..] {
        _ if !name.to_string_lossy().starts_with("rebase") => manage(&words),
        ["dev"] => dev::serve(),
        ["watcher"] => dev::watch(),
        ["backend"] => dev::backend(),
        ["frontend"] => dev::frontend(),
        ["escape"] => drop(start_apart("frontend", |command| command.env_clear())),
        ["database"] => database(),
        _ => command(&words),
    }
}

/// Like a real package manager, it stays as the parent. Unlike a good one, it passes no signal on.
fn manage(words: &[&str]) {
    note("manager", None);
    let words = match words {
        ["run", "dev"] => &["dev"],
        _ => words.splitn(2, |word| *word == "rebase").nth(1).unwrap(),
    };
    let status = Command::new(own_program()).args(words).status().unwrap();
    exit(status.code().unwrap_or(1));
}

fn command(words: &[&str]) {
    let journal = journal();
    let behaviour = journal.behaviour();
    note("command", None);
    // A prompt: this returns only if the caller has closed our input.
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    println!("\x1b[1mrebase {}\x1b[0m", words.join(" "));
    start_database_if_managed();
    if behaviour.hold {
        wait_until("the release", || journal.is_released());
    }
    // These fail, as Node's do, if nobody reads them any more.
    behaviour.say.iter().for_each(|line| eprintln!("{line}"));
    println!("Done.");
    let may_lose_data = |word: &&str| matches!(*word, "--allow-destructive" | "--yes" | "-y");
    if behaviour.destructive
        && words.starts_with(&["db", "push"])
        && !words.iter().any(may_lose_data)
    {
        eprintln!("DROP TABLE books;\nAborting: destructive changes require confirmation.");
        exit(1);
    }
    note("finished", None);
    exit(behaviour.exit);
}

fn start_database_if_managed() {
    let record = journal().0.join(".rebase/pglite.json");
    if journal().behaviour().managed_database && !record.exists() {
        start_apart("database", |command| command.stdout(Stdio::null()));
        wait_until("the database", || record.exists());
    }
}

fn database() {
    note("database", None);
    let folder = journal().0.join(".rebase");
    write_file(
        folder.join("draft"),
        json!({"pid": std::process::id()}).to_string(),
    );
    fs::rename(folder.join("draft"), folder.join("pglite.json")).unwrap();
    idle_until(|| false);
}

/// Starts another role of this program in a process group of its own, and never waits for it.
fn start_apart(role: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> u32 {
    let mut command = Command::new(own_program());
    platform::in_own_group(adjust(command.arg(role)));
    command.spawn().map(|child| child.id()).unwrap()
}

/// Exits once the project is deleted, so that a failed test leaves nothing behind.
fn idle_until(mut condition: impl FnMut() -> bool) {
    let journal = journal();
    while !condition() {
        if journal.is_deleted() {
            exit(0);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn own_program() -> PathBuf {
    let program = env::current_exe().unwrap();
    let name = program.file_name().unwrap().to_string_lossy();
    if name.starts_with("rebase") {
        return program;
    }
    // Where it is installed as a copy, a package manager has to turn into the project's `rebase`.
    let name = rebase_mcp_tests::programs::executable_name("rebase");
    journal().0.join("node_modules").join(".bin").join(name)
}

fn journal() -> Journal {
    let here = env::current_dir().unwrap_or_else(|_| exit(0));
    let root = here
        .ancestors()
        .find(|directory| directory.join("rebase.json").exists());
    Journal(root.unwrap_or(&here).to_owned())
}

fn note(role: &str, port: Option<u16>) {
    journal().append(&Event {
        role: role.to_owned(),
        pid: std::process::id(),
        port,
        words: env::args().skip(1).collect::<Vec<_>>().join(" "),
        directory: env::current_dir().unwrap(),
        variables: env::vars().collect(),
    });
}
