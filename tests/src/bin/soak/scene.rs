//! What all the threads of a soak share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use rebase_mcp_tests::{Launch, RebaseProject, Sandbox};

use crate::backends::{Backends, PROJECTS};

pub struct Scene {
    pub backends: Backends,
    /// Where the tools that start a child process run.
    pub project: RebaseProject,
    pub launch: Launch,
    pub sandbox: Sandbox,
    pub calls: AtomicUsize,
    has_failed: AtomicBool,
    deadline: Instant,
}

impl Scene {
    pub fn new(deadline: Instant) -> Scene {
        let (sandbox, backends) = (Sandbox::new(), Backends::start());
        let project = RebaseProject::new(&sandbox, "app");
        let mut launch = project.launch.env("REBASE_MCP_TIMEOUT", "2");
        for name in PROJECTS {
            let (url, variable) = (backends.url(name), format!("{name}_TOKEN").to_uppercase());
            let add = [
                "project",
                "add",
                name,
                "--url",
                &url,
                "--token-env",
                &variable,
            ];
            launch = launch.env(&variable, Backends::token(name));
            launch.run(&add).ok();
        }
        Scene {
            backends,
            project,
            launch,
            sandbox,
            calls: AtomicUsize::new(0),
            has_failed: AtomicBool::new(false),
            deadline,
        }
    }

    /// Whether the run should go on towards this many calls.
    pub fn is_short_of(&self, calls: usize) -> bool {
        assert!(Instant::now() < self.deadline, "the soak is out of time");
        self.calls.load(Ordering::Relaxed) < calls && !self.has_failed.load(Ordering::Relaxed)
    }

    /// A guard that stops the other threads if this one fails.
    pub fn stop_on_panic(&self) -> impl Drop {
        struct Guard<'a>(&'a AtomicBool);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.fetch_or(std::thread::panicking(), Ordering::Relaxed);
            }
        }
        Guard(&self.has_failed)
    }
}
