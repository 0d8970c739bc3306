//! An application's own endpoints as tools, declared in `rebase-mcp.toml`.

mod example;
mod expressions;
mod file;
mod gate;
mod mapping;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Launch, MockServer, Sandbox, Session, json, write_file};

/// A workspace whose backend is a mock of either kind.
struct App {
    sandbox: Sandbox,
    mock: MockServer,
}

impl App {
    fn new() -> Self {
        let mock = MockServer::answering(Response::json(200, json!({"ok": true})));
        Self {
            sandbox: Sandbox::new(),
            mock,
        }
    }

    /// With `file` as its `rebase-mcp.toml`, and the mock as its Rebase.
    fn launch(&self, file: impl AsRef<[u8]>) -> Launch {
        let directory = self.sandbox.directory("app");
        write_file(directory.join("rebase-mcp.toml"), file);
        self.sandbox
            .launch()
            .env("REBASE_PROJECT_DIR", directory)
            .envs(self.mock.environment())
    }

    fn session(&self, file: impl AsRef<[u8]>) -> Session {
        self.launch(file).session()
    }

    fn pocketbase(&self, file: &str, url: &str) -> Launch {
        let launch = self
            .launch(file)
            .without_env("REBASE_BASE_URL")
            .without_env("REBASE_API_TOKEN");
        launch.env("POCKETBASE_URL", url)
    }
}

/// An entry of five lines, for `route` such as `GET /api/x`, followed by `more`.
fn tool(name: &str, route: &str, more: &str) -> String {
    let (method, path) = route.split_once(' ').unwrap();
    format!(
        "[[tool]]\nname = '{name}'\ndescription = 'Does it.'\nmethod = '{method}'\npath = '{path}'\n{more}\n"
    )
}

const TAKES_ID: &str = "input_schema = { properties = { id = { type = 'string' } } }";
