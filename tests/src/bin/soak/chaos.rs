//! What happens to the daemon, at random points of the run.

use std::fs;
use std::time::Duration;

use rebase_mcp_tests::process::{self, Signal};
use rebase_mcp_tests::programs::VERSION;
use rebase_mcp_tests::{Era, Launch, assert_lacks, wait_for};

use crate::Tally;
use crate::scene::Scene;

/// The most calls between two events, unless the run is too short to hold each kind a few times.
const LONGEST_LULL: usize = 1200;

#[derive(Clone, Copy)]
enum Event {
    Kill,
    Terminate,
    Restart,
    Upgrade,
    DeleteSocket,
}

pub struct Chaos<'a> {
    scene: &'a Scene,
    random: fastrand::Rng,
    newer: Launch,
    tally: Tally,
}

impl<'a> Chaos<'a> {
    pub fn new(scene: &'a Scene, random: fastrand::Rng) -> Self {
        let release = scene
            .sandbox
            .install_release(&format!("9{}", &VERSION[1..]));
        Chaos {
            scene,
            random,
            newer: scene.launch.binaries(release).era(Era::Modern),
            tally: Tally::new(),
        }
    }

    /// Goes through all the events again and again, in a new order each time.
    pub fn rage(&mut self, until_calls: usize) {
        use Event::*;
        let mut events = [Kill, Kill, Kill, Terminate, Restart, Upgrade, DeleteSocket];
        let lull = LONGEST_LULL.min(until_calls / events.len()).max(1);
        let mut due = 0;
        loop {
            self.random.shuffle(&mut events);
            for event in events {
                due += self.random.usize(..lull) + 1;
                if due >= until_calls {
                    return;
                }
                while self.scene.is_short_of(due) {
                    std::thread::sleep(Duration::from_millis(2));
                }
                let kind = self.strike(event);
                *self.tally.entry(kind).or_default() += 1;
            }
        }
    }

    fn strike(&self, event: Event) -> &'static str {
        let (sandbox, launch) = (&self.scene.sandbox, &self.scene.launch);
        let daemon = wait_for("a daemon", || {
            let running = sandbox.daemon_pid();
            // The sessions start one only while they still have calls to make.
            if running.is_none() {
                launch.run(&["start"]).ok();
            }
            running
        });
        let kind = match event {
            Event::Kill => {
                process::signal(daemon, Signal::Kill);
                "daemon killed"
            }
            Event::Terminate => {
                process::signal(daemon, Signal::Term);
                "daemon terminated"
            }
            Event::Restart => {
                launch.run(&["restart"]).ok();
                "daemon restarted"
            }
            // Two upgrades can follow each other. After any other event, an older shim starts its own.
            Event::Upgrade if sandbox.status()["daemon"]["version"] != VERSION => {
                return "daemon was already newer";
            }
            Event::Upgrade => {
                self.newer.session().tools();
                "daemon upgraded"
            }
            Event::DeleteSocket => {
                fs::remove_file(sandbox.state().join("daemon.sock")).unwrap();
                "socket deleted"
            }
        };
        process::wait_for_exit(daemon);
        kind
    }

    pub fn finish(self) -> Tally {
        let log = fs::read_to_string(self.scene.sandbox.state().join("daemon.log")).unwrap();
        assert_lacks!(log, "Panic");
        self.tally
    }
}
