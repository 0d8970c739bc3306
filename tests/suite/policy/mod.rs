//! What may be changed. Loosening needs a terminal, which the harness has only on Unix.

mod approvals;
mod databases;
mod levels;
mod log;
mod queue;
mod settings;
mod walk;

use rebase_mcp_tests::{Launch, MockServer, Pty, Sandbox, ToolResult, Value};

use crate::projects::scene::{REMOTE, TOKEN, backend};

/// A workspace whose active project, `staging`, is remote.
struct Staging {
    launch: Launch,
    /// Stands for every remote host.
    proxy: MockServer,
    sandbox: Sandbox,
}

impl Staging {
    fn new() -> Self {
        let (sandbox, proxy) = (Sandbox::new(), backend());
        let launch = sandbox.launch().dir(sandbox.workspace("shop"));
        let launch = launch
            .envs(proxy.proxy_environment())
            .env("SHOP_TOKEN", TOKEN);
        let token = "--token-env=SHOP_TOKEN";
        launch
            .run(&["project", "add", "staging", "--url", REMOTE, token])
            .ok();
        launch.run(&["project", "switch", "staging"]).ok();
        Self {
            launch,
            proxy,
            sandbox,
        }
    }

    /// Answers a refusal's approval in a terminal that has none of the session's variables.
    #[track_caller]
    fn answer(&self, refusal: &ToolResult, answer: &str) -> rebase_mcp_tests::Run {
        Pty::answering(&self.sandbox.launch(), &["approve", code(refusal)], answer)
    }
}

#[track_caller]
fn code(refusal: &ToolResult) -> &str {
    match refusal.text().split_once("`rebase-mcpd approve ") {
        Some((_, rest)) => rest.split('`').next().unwrap(),
        None => panic!("no approval is offered:\n{refusal}"),
    }
}

/// Runs `project policy` with these words, and says yes.
#[track_caller]
fn loosen(launch: &Launch, words: &[&str]) -> String {
    let command = [&["project", "policy"], words].concat();
    Pty::answering(launch, &command, "y").ok().stdout
}

#[track_caller]
fn tighten(launch: &Launch, name: &str) {
    launch.run(&["project", "policy", name, "read-only"]).ok();
}

/// The entries of `log --json` with these filters.
#[track_caller]
fn log(sandbox: &Sandbox, filters: &[&str]) -> Vec<Value> {
    let text = sandbox
        .run(&[&["log", "--json"], filters].concat())
        .ok()
        .stdout;
    text.lines().map(|line| line.parse().unwrap()).collect()
}
