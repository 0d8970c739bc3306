//! What a session costs before it does any work: its start, its memory, and an idle daemon.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use crate::client::{StdioClient, checked};
use crate::contenders::{ALL, Arena, Contender, pocketbase_with_posts};
use crate::samples::{Samples, median, verdict};
use crate::stub;

const STARTS: usize = 100;
const SESSIONS: usize = 10;
const IDLE: Duration = Duration::from_secs(20);

pub fn start() {
    // Listing tools reaches no backend.
    let arena = || Arena::new("http://127.0.0.1:9", &stub::token());
    let (warm, cold, registered) = (arena(), arena(), arena());
    registered.register_project();
    warm.sandbox.run(&["start"]).ok();
    let in_rebase = warm
        .launch
        .dir(warm.sandbox.workspace("app"))
        .without_env("POCKETBASE_URL")
        .without_env("POCKETBASE_TOKEN");
    let mut samples: [Samples; 6] = Default::default();
    for _ in 0..STARTS {
        let ours = [&warm, &cold, &registered].map(|arena| arena.command(Contender::Ours));
        let others = [
            in_rebase.shim_command(),
            warm.command(Contender::Baseline),
            warm.command(Contender::Supabase),
        ];
        for (command, samples) in ours.into_iter().chain(others).zip(&mut samples) {
            let client = samples.time(|| StdioClient::start(command));
            assert!(checked(client.last_answer())["tools"][0].is_object());
        }
        for arena in [&cold, &registered] {
            arena.sandbox.run(&["stop"]).ok();
        }
    }
    let names = [
        "rebase-mcp, daemon running",
        "rebase-mcp, no daemon",
        "rebase-mcp, no daemon, a registry",
        "rebase-mcp, Rebase's tool list",
        "SDK 1.7 baseline",
        "supabase postgrest",
    ];
    names
        .iter()
        .zip(&samples)
        .for_each(|(name, samples)| println!("  {name:34} {samples}"));
    let peer = samples[4].median().min(samples[5].median());
    verdict(
        "daemon running",
        peer / samples[0].median().max(samples[3].median()),
        25.0,
    );
    verdict("no daemon", peer / samples[1].median(), 4.0);
    verdict("no daemon, a registry", peer / samples[2].median(), 4.0);
}

pub fn memory() {
    let pocketbase = pocketbase_with_posts(20);
    let total = |contender, has_registry| {
        let measure = |_| {
            let arena = Arena::new(&pocketbase.url(), pocketbase.token());
            if has_registry {
                arena.register_project();
            }
            ten_sessions(&arena, contender)
        };
        let total = median((0..3).map(measure).collect());
        let note = if has_registry { ", a registry" } else { "" };
        println!("  {contender:20} {total:7.1} MB (PSS) for {SESSIONS} sessions{note}");
        total
    };
    let [ours, baseline, supabase] = ALL.map(|contender| total(contender, false));
    let (peer, registered) = (baseline.min(supabase), total(Contender::Ours, true));
    verdict("memory", peer / ours, 20.0);
    verdict("memory, a registry", peer / registered, 20.0);
}

fn ten_sessions(arena: &Arena, contender: Contender) -> f64 {
    let sessions: Vec<_> = (0..SESSIONS)
        .map(|_| arena.session(contender, 20))
        .collect();
    // `status` would name the daemon too, but runs code that no session has needed.
    let started = arena.sandbox.run(&["start"]).ok().stdout;
    let daemon = started
        .split(['(', ')', ' '])
        .find_map(|word| word.parse().ok())
        .unwrap();
    let pids = sessions
        .iter()
        .map(StdioClient::pid)
        .chain((contender == Contender::Ours).then_some(daemon));
    pids.map(megabytes).sum()
}

pub fn idle() {
    let pocketbase = pocketbase_with_posts(1);
    let arena = Arena::new(&pocketbase.url(), pocketbase.token());
    // With the store open and a session attached, as on a working day.
    arena.change_registry();
    let _session = arena.session(Contender::Ours, 1);
    let daemon = arena.sandbox.daemon_pid().unwrap();
    let before = processor_times(daemon);
    std::thread::sleep(IDLE);
    let spent = |(thread, time): (OsString, u64)| time - before.get(&thread).unwrap_or(&0);
    let nanoseconds: u64 = processor_times(daemon).into_iter().map(spent).sum();
    let share = nanoseconds as f64 / IDLE.as_nanos() as f64;
    println!(
        "  {:.4}% of a core over {IDLE:?}; goal under 0.1%",
        share * 100.0
    );
}

/// The proportional set size, in which shared pages count once over all who share them.
pub fn megabytes(pid: u32) -> f64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let line = rollup
        .lines()
        .find_map(|line| line.strip_prefix("Pss:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// By thread, since the sum would fall whenever a pool's thread ends.
fn processor_times(pid: u32) -> HashMap<OsString, u64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanoseconds = |thread: fs::DirEntry| {
        let statistics = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((
            thread.file_name(),
            statistics.split(' ').next()?.parse().ok()?,
        ))
    };
    threads.filter_map(nanoseconds).collect()
}
