//! Every declared tool through every policy, on a local and a remote target.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Launch, MockServer, RebaseProject, Sandbox, Session, Value, json};

use super::{loosen, tighten};
use crate::projects::scene::REMOTE;

/// These change only files or processes on this machine, wherever the backend and database are.
const LOCAL_CHANGES: [&str; 6] = [
    "rebase_schema_generate",
    "rebase_schema_introspect",
    "rebase_db_generate",
    "rebase_generate_sdk",
    "rebase_db_branch_switch",
    "rebase_dev_stop",
];
/// The tools that change the registry, which no project's policy covers.
const REGISTRY_CHANGES: [&str; 2] = ["rebase_project_add", "rebase_project_remove"];
/// Whatever their arguments, these can do anything, or hand out everything.
const NEVER_READS: [&str; 7] = [
    "sql",
    "batch",
    "invoke_function",
    "cron_trigger",
    "run_cron",
    "download_backup",
    "impersonate",
];

/// The routes that take a POST and change nothing.
const POSTED_QUESTIONS: [&str; 4] = [
    "/schema/plan",
    "/files/token",
    "/dry-run-view",
    "/generate-client-secret",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Policy {
    Local,
    LocalWithRemoteWrites,
    Allow,
    AllowInReadOnlySession,
    ReadOnly,
    ReadOnlyWithRemoteWrites,
}

impl Policy {
    /// Sets it, given the one before it, and returns how its sessions start.
    fn apply(self, launch: &Launch) -> Launch {
        match self {
            Self::Local => {}
            Self::Allow => drop(loosen(launch, &["default", "allow"])),
            Self::ReadOnly => tighten(launch, "default"),
            Self::AllowInReadOnlySession => return launch.env("REBASE_MCP_READ_ONLY", "true"),
            Self::LocalWithRemoteWrites | Self::ReadOnlyWithRemoteWrites => {
                return launch.env("REBASE_MCP_ALLOW_REMOTE_WRITES", "true");
            }
        }
        launch.clone()
    }

    fn refuses(self, tool: &Value, is_remote: bool) -> bool {
        let name = tool["name"].as_str().unwrap();
        if tool["annotations"]["readOnlyHint"] == true || name == "rebase_project_switch" {
            return false;
        }
        match self {
            Self::AllowInReadOnlySession => true,
            _ if REGISTRY_CHANGES.contains(&name) => false,
            Self::ReadOnly | Self::ReadOnlyWithRemoteWrites => true,
            Self::Local => is_remote && !LOCAL_CHANGES.contains(&name),
            Self::Allow | Self::LocalWithRemoteWrites => false,
        }
    }
}

/// A value that fits `schema`.
fn example(name: &str, schema: &Value) -> Value {
    match (name, schema["type"].as_str().unwrap()) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        ("requests", _) => json!([{"method": "DELETE", "url": "/api/collections/a/records/b"}]),
        ("file", _) => json!({"name": "example.zip", "base64": "AAAA"}),
        (_, "object") => json!({"name": "example"}),
        (_, "array") => json!([example("", &schema["items"])]),
        (_, "boolean") => json!(true),
        (_, "number" | "integer") => json!(1),
        _ => json!("example"),
    }
}

fn arguments(tool: &Value) -> Value {
    let schema = &tool["inputSchema"];
    let required = schema["required"].as_array().into_iter().flatten();
    let mut arguments: Value = required
        .map(|name| name.as_str().unwrap())
        .map(|name| (name, example(name, &schema["properties"][name])))
        .collect();
    // What a schema cannot say: one of several optional arguments is needed.
    let more = match tool["name"].as_str().unwrap() {
        "rebase_project_switch" => json!({"name": "default"}),
        "rebase_project_add" => json!({"baseUrl": REMOTE}),
        "rebase_schema_plan" => json!({"collectionId": "books", "collection": {"name": "Books"}}),
        "update_user" => json!({"displayName": "Ann"}),
        _ => json!({}),
    };
    for (name, value) in more.as_object().unwrap() {
        arguments[name] = value.clone();
    }
    arguments
}

struct Walk<'a> {
    server: &'a MockServer,
    project: &'a RebaseProject,
    is_remote: bool,
    faults: Vec<String>,
}

impl Walk<'_> {
    /// Returns false if the tool is for the other kind of project.
    fn step(&mut self, session: &mut Session, tool: &Value, policy: Policy) -> bool {
        let name = tool["name"].as_str().unwrap();
        let spawns = || self.project.events("manager").len() + self.project.events("command").len();
        let before = spawns();
        let result = session.call(name, arguments(tool));
        if result.text().contains("tool, and project") {
            return false;
        }
        let (requests, has_spawned) = (self.server.take_requests(), spawns() > before);
        let has_acted = has_spawned || !requests.is_empty();
        let is_refused = result.text().starts_with("Error: Refusing to run");
        let is_read = tool["annotations"]["readOnlyHint"] == true;
        let has_changed = requests.iter().any(|request| {
            let only_asks = POSTED_QUESTIONS
                .iter()
                .any(|end| request.path.ends_with(end));
            request.method != "GET" && !only_asks
        });
        let fault = if is_refused != policy.refuses(tool, self.is_remote) {
            "got the wrong verdict"
        } else if is_refused && has_acted {
            "was refused and acted"
        } else if is_read && (has_changed || NEVER_READS.iter().any(|word| name.contains(word))) {
            "is no read"
        } else if !is_refused && !has_acted && result.is_error() && name != "rebase_job_wait" {
            "never got to act"
        } else {
            return true;
        };
        let place = if self.is_remote { "remote" } else { "local" };
        self.faults
            .push(format!("{name} ({place}, {policy:?}) {fault}: {result}"));
        true
    }
}

/// Walks the `tools` that suit a project with these variables, and returns the others.
fn walk(tools: &[Value], [url, token]: [&str; 2], is_remote: bool) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let pleases_all =
        json!({"data": [], "roles": ["admin"], "id": "a", "token": "t", "record": {"id": "a"}});
    let server = MockServer::answering(Response::json(200, pleases_all));
    let project = RebaseProject::new(&sandbox, "shop");
    if is_remote {
        project.use_database(RebaseProject::REMOTE_DATABASE);
    }
    let address = if is_remote {
        REMOTE.into()
    } else {
        server.url()
    };
    let claims =
        json!({"id": "a", "type": "auth", "collectionId": "pbc_3142635823", "exp": u32::MAX});
    let superuser = format!(
        "e30.{}.signed",
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
    );
    let launch = project.launch.envs(server.proxy_environment());
    let launch = launch.envs([
        (url, &*address),
        (token, &superuser),
        ("REBASE_MCP_TOOLS", "all"),
    ]);
    let mut walk = Walk {
        server: &server,
        project: &project,
        is_remote,
        faults: Vec::new(),
    };
    let mut unsuited = Vec::new();
    for policy in [
        Policy::Local,
        Policy::LocalWithRemoteWrites,
        Policy::Allow,
        Policy::AllowInReadOnlySession,
        Policy::ReadOnly,
        Policy::ReadOnlyWithRemoteWrites,
    ] {
        let mut session = policy.apply(&launch).session();
        for tool in tools {
            if !walk.step(&mut session, tool, policy) && policy == Policy::Local {
                unsuited.push(tool.clone());
            }
        }
    }
    assert!(walk.faults.is_empty(), "{}", walk.faults.join("\n\n"));
    unsuited
}

#[test]
fn a_refused_call_sends_and_spawns_nothing_whatever_the_tool_policy_and_target() {
    let sandbox = Sandbox::new();
    let tools = sandbox
        .launch()
        .env("REBASE_MCP_TOOLS", "all")
        .session()
        .tools();
    assert!(tools.len() > 42, "only {} tools are declared", tools.len());
    for is_remote in [false, true] {
        let rest = walk(&tools, ["REBASE_BASE_URL", "REBASE_API_TOKEN"], is_remote);
        let rest = walk(&rest, ["POCKETBASE_URL", "POCKETBASE_TOKEN"], is_remote);
        assert_eq!(rest, [Value::Null; 0], "these suit no kind of project");
    }
}
