//! Each feature through each interface, at its usual size and at ten times that.

use std::io::Write;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::rebase::{Collection, Column, ColumnType, RowAccess};
use rebase_mcp_tests::{Launch, MockServer, PocketBase, RebaseStandIn, Sandbox};
use serde_json::{Value, json};

use crate::client::{HttpClient, StdioClient, checked, tool_call};
use crate::contenders::{pocketbase_with_posts, post};
use crate::footprint::megabytes;
use crate::gateway::Endpoint;
use crate::samples::Samples;

const REPEATS: usize = 15;

/// The ways to make a call against one backend.
pub struct Interfaces {
    launch: Launch,
    shim: StdioClient,
    gateway: Option<(Endpoint, HttpClient, String)>,
}

impl Interfaces {
    pub fn new(launch: Launch, gateway: Option<(Endpoint, &str)>) -> Self {
        let gateway = gateway.map(|(endpoint, token)| (endpoint.connect(), endpoint, token.into()));
        let gateway = gateway.map(|(http, endpoint, token)| (endpoint, http, token));
        Self {
            shim: StdioClient::start(launch.shim_command()),
            launch,
            gateway,
        }
    }

    /// Prints the median through each interface, and returns the shim's last result.
    pub fn time(&mut self, feature: &str, tool: &str, arguments: Value) -> Value {
        let call = tool_call(tool, arguments.clone());
        let shim = Samples::of(REPEATS, || _ = self.shim.exchange(&call));
        let input = arguments.to_string();
        let command = Samples::of(REPEATS, || {
            run_with(&self.launch, &["call", tool, "-"], input.as_bytes())
        });
        let gateway = self.gateway.as_mut().map(|(endpoint, http, token)| {
            let post = endpoint.post(token, &call);
            checked(http.exchange(&post));
            Samples::of(REPEATS, || _ = http.exchange(&post))
        });
        row(feature, [Some(shim), Some(command), gateway]);
        checked(self.shim.last_answer())
    }
}

pub fn run(launch: &Launch, arguments: &[&str]) {
    run_with(launch, arguments, b"");
}

/// The harness would poll for the exit, which rounds the time up.
fn run_with(launch: &Launch, arguments: &[&str], input: &[u8]) {
    let mut command = launch.daemon_command();
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    assert!(
        child.wait_with_output().unwrap().status.success(),
        "{arguments:?} failed"
    );
}

fn time_command(feature: &str, launch: &Launch, arguments: &[&str]) {
    row(
        feature,
        [
            None,
            Some(Samples::of(REPEATS, || run(launch, arguments))),
            None,
        ],
    );
}

fn row(feature: &str, cells: [Option<Samples>; 3]) {
    let [shim, command, gateway] =
        cells.map(|cell| cell.map_or("-".into(), |cell| format!("{:.2}", cell.median())));
    println!("  {feature:44} {shim:>9} {command:>9} {gateway:>9}");
}

pub fn sizes() {
    println!(
        "  {:44} {:>9} {:>9} {:>9}",
        "median, ms", "shim", "CLI", "gateway"
    );
    records_and_files();
    collections();
    projects_and_sessions();
    logs();
}

fn records_and_files() {
    let (pocketbase, sandbox) = (pocketbase_with_posts(1000), Sandbox::new());
    let fields = json!([{"name": "data", "type": "json", "maxSize": 10 << 20}, {"name": "file", "type": "file", "maxSize": 10 << 20}]);
    pocketbase.define_collection(json!({"name": "things", "fields": fields}));
    let gateway = (
        Endpoint::ours(&sandbox, "pocketbase", &pocketbase.url()),
        pocketbase.token(),
    );
    let mut interfaces = Interfaces::new(
        sandbox.launch().envs(pocketbase.environment()),
        Some(gateway),
    );
    let mut random = fastrand::Rng::with_seed(3);
    for rows in [100, 1000] {
        let arguments = json!({"collection": "posts", "perPage": rows});
        interfaces.time(
            &format!("list {rows} rows, cut to the default cap"),
            "pb_list_records",
            arguments,
        );
    }
    for items in [10, 100, 1000] {
        let data = json!({"data": Value::from_iter((0..items).map(|_| post(&mut random)))});
        let feature = format!("write a row of {} kB", data.to_string().len() / 1000);
        interfaces.time(
            &feature,
            "pb_create_record",
            json!({"collection": "things", "data": data}),
        );
    }
    for mebibytes in [1, 10] {
        let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
            .take(mebibytes << 20)
            .collect();
        let file = json!({"name": "noise.bin", "base64": BASE64_STANDARD.encode(bytes)});
        let upload = json!({"collection": "things", "data": {"file": file}});
        interfaces.time(
            &format!("upload {mebibytes} MiB"),
            "pb_create_record",
            upload,
        );
        interfaces.time(
            &format!("download {mebibytes} MiB"),
            "pb_download_file",
            newest_file(&pocketbase),
        );
    }
}

fn newest_file(pocketbase: &PocketBase) -> Value {
    let page = pocketbase.admin(
        "GET",
        "/api/collections/things/records?sort=-@rowid&perPage=1",
        Value::Null,
    );
    json!({"collection": "things", "recordId": page["items"][0]["id"], "filename": page["items"][0]["file"]})
}

fn collections() {
    for count in [20, 200] {
        let (backend, sandbox) = (RebaseStandIn::start(), Sandbox::new());
        for index in 0..count {
            let columns =
                (0..20).map(|index| Column::new(&format!("field{index}"), ColumnType::Text));
            backend.add_collection(Collection::new(
                &format!("table{index}"),
                RowAccess::Everyone,
                columns.collect(),
            ));
        }
        let key = backend.api_key(&["data:read", "schema:read"], &["admin"]);
        let gateway = (Endpoint::ours(&sandbox, "rebase", &backend.url()), &*key);
        let mut interfaces =
            Interfaces::new(sandbox.launch().envs(backend.environment()), Some(gateway));
        interfaces.time(
            &format!("list {count} collections"),
            "list_collections",
            json!({}),
        );
        interfaces.time(
            &format!("describe one of {count}"),
            "describe_collection",
            json!({"collection": "table7"}),
        );
    }
}

fn projects_and_sessions() {
    for (projects, sessions) in [(100, 20), (1000, 200)] {
        let sandbox = Sandbox::new();
        let launch = sandbox.launch().dir(sandbox.workspace("app"));
        let mut interfaces = Interfaces::new(launch.clone(), None);
        let project = |index| json!({"name": format!("p{index}"), "baseUrl": format!("https://p{index}.invalid")});
        (0..projects).for_each(|index| {
            _ = checked(
                interfaces
                    .shim
                    .exchange(&tool_call("rebase_project_add", project(index))),
            )
        });
        interfaces.time(
            &format!("add a project to {projects}"),
            "rebase_project_add",
            project(0),
        );
        interfaces.time(
            &format!("list {projects} projects"),
            "rebase_project_list",
            json!({}),
        );
        let restart = Samples::of(REPEATS, || {
            ["restart", "tools"]
                .iter()
                .for_each(|command| run(&launch, &[command]))
        });
        row(
            &format!("restart and read {projects} projects"),
            [None, Some(restart), None],
        );

        let mut starts = Samples::default();
        let open: Vec<_> = (0..sessions)
            .map(|_| starts.time(|| StdioClient::start(launch.shim_command())))
            .collect();
        row(
            &format!("start each of {sessions} sessions"),
            [Some(starts), None, None],
        );
        time_command(
            &format!("status, {projects} projects, {sessions} sessions"),
            &launch,
            &["status"],
        );
        let total: f64 = open
            .iter()
            .map(StdioClient::pid)
            .chain(sandbox.daemon_pid())
            .map(megabytes)
            .sum();
        println!("    those sessions and the daemon: {total:.1} MB");
    }
}

fn logs() {
    let (backend, sandbox) = (
        MockServer::answering(Response::json(201, json!({"id": 1}))),
        Sandbox::new(),
    );
    let launch = sandbox.launch().envs(backend.environment());
    let mut client = StdioClient::start(launch.shim_command());
    let write = tool_call(
        "create_document",
        json!({"collection": "posts", "data": post(&mut fastrand::Rng::with_seed(4))}),
    );
    for (changes, more) in [(2000, 2000), (20_000, 18_000)] {
        let writes = Samples::of(more, || _ = client.exchange(&write));
        checked(client.last_answer());
        row(
            &format!("logged write, up to {changes} changes"),
            [Some(writes), None, None],
        );
        time_command(&format!("log, after {changes} changes"), &launch, &["log"]);
    }
}
