//! `rebase-mcpd init`.

mod entries;
mod existing_files;

use std::fs;
use std::path::PathBuf;

use rebase_mcp_tests::programs::binaries;
use rebase_mcp_tests::{Launch, Run, Sandbox, Value, json, write_file};

const CASCADE: &str = "../.codeium/windsurf/mcp_config.json";

/// A Rebase project of a user who has only our binaries on `PATH`.
pub struct Project {
    pub sandbox: Sandbox,
    pub directory: PathBuf,
    pub launch: Launch,
}

impl Project {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let directory = sandbox.workspace("shop");
        let launch = sandbox.launch().dir(&directory).env("PATH", binaries());
        Project {
            launch: launch.without_env("REBASE_MCPD_HOME"),
            sandbox,
            directory,
        }
    }

    pub fn init(&self, editors: &str) -> Run {
        self.launch.run(&["init", "--agent", editors])
    }

    fn remove(&self, editors: &str) -> Run {
        self.launch.run(&["init", "--agent", editors, "--remove"])
    }

    pub fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        write_file(self.directory.join(file), text);
    }

    pub fn write_entry(&self, file: &str, entry: Value) {
        self.write(file, json!({"mcpServers": {"rebase": entry}}).to_string());
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.directory.join(file)).unwrap()
    }

    fn has(&self, file: &str) -> bool {
        self.directory.join(file).exists()
    }

    fn entry(&self, file: &str) -> Value {
        let key = if file.starts_with(".vscode") {
            "servers"
        } else {
            "mcpServers"
        };
        serde_json::from_str::<Value>(&self.read(file)).unwrap()[key]["rebase"].take()
    }
}
