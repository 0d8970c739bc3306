//! The three stdio servers, each making the same request to the same PocketBase.

use std::path::PathBuf;

use rebase_mcp_tests::programs::{node, repository};
use rebase_mcp_tests::{Launch, PocketBase, Sandbox};
use serde_json::{Value, json};

use crate::client::{StdioClient, checked, tool_call};

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Ours,
    Baseline,
    Supabase,
}

pub const ALL: [Contender; 3] = [Contender::Ours, Contender::Baseline, Contender::Supabase];

/// A user account with a project, and the backend that every contender is pointed at.
pub struct Arena {
    pub launch: Launch,
    url: String,
    token: String,
    pub sandbox: Sandbox,
}

impl Arena {
    pub fn new(url: &str, token: &str) -> Self {
        let sandbox = Sandbox::new();
        let launch = sandbox.launch().dir(sandbox.pocketbase_workspace("shop"));
        // The peers have no cap, and cutting 500 rows to the default would be doing less work.
        let variables = [
            ("POCKETBASE_URL", url),
            ("POCKETBASE_TOKEN", token),
            ("REBASE_MCP_MAX_RESULT", "10000000"),
        ];
        Self {
            launch: launch.envs(variables),
            url: url.into(),
            token: token.into(),
            sandbox,
        }
    }

    /// Leaves a daemon with the store open.
    pub fn change_registry(&self) {
        let url = "--url=https://staging.invalid";
        self.sandbox.run(&["project", "add", "staging", url]).ok();
    }

    /// Leaves no daemon, and a registry that has not changed since it was last read.
    pub fn register_project(&self) {
        self.change_registry();
        for command in ["restart", "status", "stop"] {
            self.sandbox.run(&[command]).ok();
        }
    }

    pub fn command(&self, contender: Contender) -> std::process::Command {
        let mut node = self.launch.command(node());
        match contender {
            Contender::Ours => return self.launch.shim_command(),
            Contender::Baseline => node.arg(peer("stdio-baseline.js")),
            Contender::Supabase => node
                .arg(peer(
                    "node_modules/@supabase/mcp-server-postgrest/dist/stdio.js",
                ))
                .args([
                    "--apiUrl",
                    &self.url,
                    "--apiKey",
                    &self.token,
                    "--schema",
                    "public",
                ]),
        };
        node
    }

    /// A session that has made one call, whose answer was checked.
    pub fn session(&self, contender: Contender, rows: usize) -> StdioClient {
        let mut client = StdioClient::start(self.command(contender));
        let result = checked(client.exchange(&contender.list(rows)));
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert_eq!(
            text.matches("collectionId").count(),
            rows,
            "{contender} answered {result}"
        );
        client
    }

    pub fn direct_request(&self, rows: usize) -> Vec<u8> {
        let (path, token) = (list_path(rows), &self.token);
        format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n")
            .into()
    }
}

impl Contender {
    pub fn list(self, rows: usize) -> Vec<u8> {
        match self {
            Self::Supabase => tool_call(
                "postgrestRequest",
                json!({"method": "GET", "path": list_path(rows)}),
            ),
            _ => tool_call(
                "pb_list_records",
                json!({"collection": "posts", "perPage": rows}),
            ),
        }
    }
}

impl std::fmt::Display for Contender {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Ours => "rebase-mcp",
            Self::Baseline => "SDK 1.7 baseline",
            Self::Supabase => "supabase postgrest",
        })
    }
}

pub fn peer(name: &str) -> PathBuf {
    repository().join("tests/bench").join(name)
}

fn list_path(rows: usize) -> String {
    format!("/api/collections/posts/records?perPage={rows}")
}

/// A row of about 300 bytes, as PocketBase returns it, with quotes and non-ASCII text in it.
pub fn post(random: &mut fastrand::Rng) -> Value {
    const WORDS: [&str; 10] = [
        "tide",
        "salt",
        "harbour",
        "\"north\"",
        "café",
        "ledger",
        "and",
        "the",
        "rope",
        "of",
    ];
    let mut words = |count| {
        (0..count)
            .map(|_| WORDS[random.usize(..WORDS.len())])
            .collect::<Vec<_>>()
            .join(" ")
    };
    json!({"title": words(5), "body": words(25), "views": random.u32(..100_000), "live": random.bool()})
}

pub fn pocketbase_with_posts(count: usize) -> PocketBase {
    let pocketbase = PocketBase::start();
    pocketbase.create_collection(
        "posts",
        &[
            ("title", "text"),
            ("body", "text"),
            ("views", "number"),
            ("live", "bool"),
        ],
    );
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).for_each(|_| drop(pocketbase.create_record("posts", post(&mut random))));
    pocketbase
}
