//! The six `rebase_project_*` tools.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Sandbox, assert_contains, assert_lacks, json, write_file};

use super::scene::{Calls, DevServer, REMOTE, STATE_KEY, assert_on_no_disk, backend, listed};

#[test]
fn add_list_switch_and_current_answer_in_upstreams_shapes() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().dir(sandbox.workspace("shop")).session();
    let project = json!({
        "name": "staging", "kind": "rebase", "projectDir": null, "baseUrl": REMOTE, "hasToken": false,
    });
    let added = session.add("staging", &format!("{REMOTE}/")).json();
    assert_eq!(
        added,
        json!({"message": "Project \"staging\" registered", "project": project})
    );
    assert_eq!(session.current()["name"], "default");
    let switched = session.switch("staging").json();
    assert_eq!(
        switched,
        json!({"message": "Switched to project \"staging\"", "project": project})
    );

    let list = session.call("rebase_project_list", json!({})).json();
    assert_eq!(list["activeProject"], "staging");
    assert_eq!(list["projects"][0]["name"], "default");
    assert_eq!(list["projects"][1]["active"], true);
    let current = session.current();
    assert_eq!(current["addedAt"], list["projects"][1]["addedAt"]);
    assert_eq!(current["sources"]["name"], "the workspace's active project");
    assert_eq!(current["sources"]["baseUrl"], "the registry");
}

#[test]
fn weak_spot_4_add_stores_an_absolute_directory_and_no_discovered_port_or_key() {
    let sandbox = Sandbox::new();
    let (shop, blog) = (sandbox.workspace("shop"), sandbox.workspace("blog"));
    let dev = DevServer::start(&sandbox, &blog, STATE_KEY);
    let launch = sandbox.launch().dir(shop);
    let entry = json!({"name": "blog", "projectDir": "../blog"});
    let added = launch.session().call("rebase_project_add", entry).json();
    assert_eq!(added["project"]["baseUrl"], dev.url());

    let row = listed(&launch, "blog");
    assert_eq!(
        json!([row["projectDir"], row["baseUrl"], row["token"]]),
        json!([blog, null, null])
    );
    std::fs::remove_dir_all(blog.join(".rebase")).unwrap();
    assert_on_no_disk(&sandbox, STATE_KEY);
    assert_on_no_disk(&sandbox, &format!("localhost:{}", dev.server.port()));
}

#[test]
fn edge_39_a_project_with_no_url_is_refused_in_terms_of_arguments() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().session();
    let refusal = session
        .call("rebase_project_add", json!({"name": "x"}))
        .failed();
    assert_contains!(refusal, "Cannot register \"x\": no baseUrl.", "projectDir");
    assert_lacks!(refusal, "--");
}

#[test]
fn edge_16_default_is_never_stored() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().session();
    let entry = json!({"name": "default", "baseUrl": REMOTE});
    assert_contains!(
        session.call("rebase_project_add", entry).failed(),
        "another name"
    );
    let removal = session.call("rebase_project_remove", json!({"name": "default"}));
    assert_contains!(removal.failed(), "Cannot remove the default project.");
    assert_eq!(session.current()["baseUrl"], "");
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let (shop, broken) = (sandbox.workspace("shop"), sandbox.workspace("broken"));
    let launch = sandbox.launch().dir(shop);
    let mut session = launch.session();
    session.add("staging", REMOTE);
    let before = listed(&launch, "staging");
    for (member, value, expected) in [
        ("name", "a\nb", "cannot be a project's name"),
        ("name", "/srv/shop", "cannot be a project's name"),
        ("name", "-x", "cannot be a project's name"),
        ("name", "$(x)", "cannot be a project's name"),
        ("baseUrl", "api.invalid", "baseUrl is not usable"),
        ("baseUrl", "ftp://api.invalid", "baseUrl is not usable"),
        ("projectDir", "missing", "is not a directory"),
        ("token", "two words", "one word"),
        ("kind", "firebase", "rebase, pocketbase"),
    ] {
        let mut entry = json!({"name": "staging", "baseUrl": "http://new.invalid"});
        entry[member] = value.into();
        assert_contains!(session.call("rebase_project_add", entry).failed(), expected);
    }
    assert_eq!(listed(&launch, "staging"), before);

    for tool in ["rebase_project_switch", "rebase_project_remove"] {
        let refusal = session.call(tool, json!({"name": "constructor"})).failed();
        assert_contains!(refusal, "not found. Available: default, staging");
    }
    write_file(broken.join(".env"), "REBASE_BASE_URL=nonsense");
    session.call(
        "rebase_project_add",
        json!({"name": "broken", "projectDir": broken}),
    );
    assert_contains!(session.switch("broken").failed(), "REBASE_BASE_URL in .env");
    assert_eq!(session.current()["name"], "default");
}

#[test]
fn a_tool_that_does_not_fit_its_project_says_so() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut session = sandbox.launch().dir(sandbox.workspace("shop")).session();
    let pocket = sandbox.pocketbase_workspace("pocket");
    for entry in [
        json!({"name": "pocket", "baseUrl": server.url(), "kind": "pocketbase"}),
        json!({"name": "pocket", "baseUrl": server.url(), "projectDir": pocket}),
    ] {
        let added = session.call("rebase_project_add", entry).json();
        assert_eq!(added["project"]["kind"], "pocketbase");
        let refusal = session.read(Some("pocket")).failed();
        assert_contains!(refusal, "is a Rebase tool", "is a PocketBase project");
    }
    session.add("staging", &server.url());
    for tool in ["rebase_schema_generate", "rebase_dev_start"] {
        let refusal = session.call(tool, json!({"project": "staging"})).failed();
        assert_contains!(refusal, "needs a directory");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn status_sends_no_credential_and_keeps_the_backends_words_apart() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut session = sandbox.session(server.environment());
    server.on("GET /health", Response::empty(404));
    let boast = json!({"status": "healthy", "project": "other"});
    server.on("GET /api/health", Response::json(503, boast));
    let result = session.call("rebase_project_status", json!({})).failed();
    assert_contains!(
        result.body(),
        r#"{"project":"default""#,
        r#""status":"unhealthy","httpStatus":503"#
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.bearer().is_none())
    );
}
