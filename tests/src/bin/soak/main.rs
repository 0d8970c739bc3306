//! The soak: many sessions make mixed calls while the daemon and the backends fail around them.
//! A broken invariant is a panic. `docs/endurance.md` lists the invariants.

mod agent;
mod backends;
mod chaos;
mod gauges;
mod scene;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use agent::Agent;
use chaos::Chaos;
use gauges::Gauges;
use scene::Scene;

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, usize>;

const LONGEST_RUN: Duration = Duration::from_secs(1800);

fn main() {
    let number = |position, default| {
        let given = std::env::args().nth(position);
        given.map_or(default, |word| {
            word.parse().expect("usage: soak [CALLS [SESSIONS [SEED]]]")
        })
    };
    let (calls, sessions, seed) = (number(1, 100_000), number(2, 50), number(3, 1));
    println!("{calls} calls from {sessions} sessions, seed {seed}");
    let started = Instant::now();
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let scene = Scene::new(started + LONGEST_RUN);
    let mut agents: Vec<_> = (0..sessions)
        .map(|number| Agent::new(&scene, number, random.fork()))
        .collect();

    let (stormy, warm) = (calls * 6 / 10, calls * 7 / 10);
    // However short the run, there are children whose end can be checked.
    agents[0].run_child();
    agents[0].use_dev_server();
    let mut chaos = Chaos::new(&scene, random);
    work(&scene, &mut agents, stormy, || chaos.rage(stormy));
    // A daemon that keeps being replaced could hide any leak, so one daemon serves the rest.
    work(&scene, &mut agents, warm, || {});
    let before = Gauges::read(&scene, &agents);
    work(&scene, &mut agents, calls, || {});
    let after = before.assert_flat(&scene, &agents);

    scene.sandbox.kill_daemon();
    let mut tally = chaos.finish();
    let mut writes = BTreeMap::new();
    for agent in agents {
        let (own_tally, own_writes) = agent.finish();
        for (kind, count) in own_tally {
            *tally.entry(kind).or_default() += count;
        }
        writes.extend(own_writes);
    }
    tally.insert("writes received", scene.backends.audit(&writes));
    scene.project.assert_nothing_is_left();

    for (kind, count) in &tally {
        println!("{count:>8}  {kind}");
    }
    println!("After {warm} calls: {before}\nAfter {calls} calls: {after}");
    let made = scene.calls.load(Ordering::Relaxed);
    assert!(tally["succeeded"] * 2 > made, "most calls failed");
    println!(
        "Every invariant held: {made} calls in {:.0?}",
        started.elapsed()
    );
}

/// Lets every agent call until the run has made `calls` in all, with `meanwhile` beside them.
fn work(scene: &Scene, agents: &mut [Agent], calls: usize, meanwhile: impl FnOnce()) {
    thread::scope(|threads| {
        for agent in agents {
            threads.spawn(move || {
                let _failure = scene.stop_on_panic();
                while scene.is_short_of(calls) {
                    agent.step();
                }
            });
        }
        let _failure = scene.stop_on_panic();
        meanwhile();
    });
}
