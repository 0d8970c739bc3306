//! What the daemon and the shims hold while no call is running.

use std::fmt;

use rebase_mcp_tests::process::Usage;
use rebase_mcp_tests::wait_for;

use crate::agent::Agent;
use crate::scene::Scene;

/// The allocator keeps some of what a burst needed. In the full run this is 280 bytes a call.
const DAEMON_SLACK: usize = 8 << 20;
const SHIM_SLACK: usize = 256 << 10;
/// For the store and the like, which are opened on first use.
const DESCRIPTOR_SLACK: usize = 8;

pub struct Gauges {
    pid: u32,
    daemon: Usage,
    /// Kept alive for reuse, so their number follows the busiest moment.
    backend_connections: usize,
    shims: Usage,
}

impl Gauges {
    pub fn read(scene: &Scene, agents: &[Agent]) -> Gauges {
        // A session whose daemon was replaced joins the new one within a second.
        let pid = wait_for("every session to be connected", || {
            scene.launch.run(&["start"]).ok();
            let status = scene.sandbox.status();
            let is_whole = status["sessions"].as_array()?.len() == agents.len();
            status["daemon"]["pid"].as_u64().filter(|_| is_whole)
        }) as u32;
        let mut shims = Usage::default();
        for shim in agents.iter().map(|agent| Usage::of(agent.session.pid())) {
            shims.memory += shim.memory;
            shims.descriptors += shim.descriptors;
            shims.children += shim.children;
        }
        Gauges {
            pid,
            daemon: Usage::of(pid),
            backend_connections: scene.backends.open_connections(),
            shims,
        }
    }

    /// Waits until the present readings are level with these, and returns them.
    pub fn assert_flat(&self, scene: &Scene, agents: &[Agent]) -> Gauges {
        let mut shown = String::new();
        wait_for("memory, descriptors and children to be level", || {
            let now = Gauges::read(scene, agents);
            assert_eq!(now.pid, self.pid, "the daemon died by itself");
            let is_flat = now.daemon.memory <= self.daemon.memory + DAEMON_SLACK
                && now.shims.memory <= self.shims.memory + SHIM_SLACK * agents.len()
                && now.own_descriptors() <= self.own_descriptors() + DESCRIPTOR_SLACK
                && now.shims.descriptors <= self.shims.descriptors
                && now.daemon.children + now.shims.children == 0;
            if !is_flat && std::mem::replace(&mut shown, now.to_string()) != shown {
                eprintln!("Was {self}\nIs  {now}");
            }
            is_flat.then_some(now)
        })
    }

    fn own_descriptors(&self) -> usize {
        (self.daemon.descriptors).saturating_sub(self.backend_connections)
    }
}

impl fmt::Display for Gauges {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let megabytes = |usage: &Usage| usage.memory as f64 / 1e6;
        write!(
            formatter,
            "daemon {:.1} MB, {} descriptors and {} backend connections; shims {:.1} MB, {} \
             descriptors; {} children",
            megabytes(&self.daemon),
            self.own_descriptors(),
            self.backend_connections,
            megabytes(&self.shims),
            self.shims.descriptors,
            self.daemon.children + self.shims.children
        )
    }
}
