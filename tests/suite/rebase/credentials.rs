//! The three kinds of credential, and which one a session sends.

use rebase_mcp_tests::{
    RebaseStandIn, Sandbox, Session, assert_contains, assert_lacks, column, json, write_file,
};

#[test]
fn a_narrow_key_is_told_which_scope_it_lacks() {
    let rebase = RebaseStandIn::start();
    rebase.insert("books", json!({"title": "Salt"}));
    let key = rebase.api_key(&["data:read:books"], &[]);
    let mut session = Session::isolated(rebase.environment_as(&key));
    let row = json!({"collection": "books", "id": 1});

    assert_eq!(
        session.call("get_document", row.clone()).json()["title"],
        "Salt"
    );
    let refused = session.call("delete_document", row).failed();
    assert_contains!(refused.advice(), "403", "SCOPE_MISSING");
    assert_contains!(refused.body(), "data:delete:books");
}

#[test]
fn a_persons_token_reaches_their_own_rows_until_they_are_signed_out() {
    let rebase = RebaseStandIn::start();
    let uid = rebase.add_user("ines@example.test", &[]);
    rebase.insert("notes", json!({"text": "mine", "ownerId": uid}));
    rebase.insert("notes", json!({"text": "not mine"}));
    let token = rebase.access_token(&uid);
    let mut session = Session::isolated(rebase.environment_as(&token));
    let notes = json!({"collection": "notes"});

    let page = session.call("list_documents", notes.clone()).json();
    assert_eq!(column(&page["data"], "text"), json!(["mine"]));

    rebase.sign_out_everywhere(&uid);
    let refused = session.call("list_documents", notes).failed();
    assert_contains!(refused.advice(), "401", "SESSION_REVOKED");
    assert_lacks!(refused, token);
}

#[test]
fn sessions_of_one_daemon_each_send_their_own_token_to_their_own_backend() {
    let (first, second) = (RebaseStandIn::start(), RebaseStandIn::start());
    let key = second.api_key(&["users:read"], &[]);
    let sandbox = Sandbox::new();
    let mut starter = sandbox.session(first.environment());
    let mut other = sandbox.session(second.environment_as(&key));
    let mut tokenless = sandbox.session(vec![("REBASE_BASE_URL", first.url())]);

    starter.call("list_roles", json!({})).ok();
    assert_eq!(
        first.last_request().bearer(),
        Some(RebaseStandIn::SERVICE_KEY)
    );
    other.call("list_roles", json!({})).ok();
    assert_eq!(second.last_request().bearer(), Some(&*key));
    tokenless.call("list_roles", json!({})).failed();
    assert_eq!(first.last_request().header("authorization"), None);
}

#[test]
fn the_workspace_env_file_may_name_the_backend() {
    let rebase = RebaseStandIn::start();
    let sandbox = Sandbox::new();
    let workspace = sandbox.workspace("shop");
    let (url, key) = (rebase.url(), RebaseStandIn::SERVICE_KEY);
    let text = format!(
        "\u{feff}export REBASE_BASE_URL={url}/ # local\r\nREBASE_SERVICE_KEY=\"{key}\"\r\n"
    );
    write_file(workspace.join(".env"), text);

    let mut session = sandbox.launch().dir(&workspace).session();
    session.call("list_roles", json!({})).ok();
    assert_eq!(rebase.routes().last().unwrap(), "GET /api/admin/roles");
}

#[test]
fn with_no_backend_named_no_port_is_guessed() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.launch().dir(sandbox.workspace("shop")).session();
    let result = session.call("list_roles", json!({})).failed();
    assert_contains!(result, "rebase_dev_start");
    assert_lacks!(result, "Nothing was sent", "3001");
}

#[test]
fn placeholders_and_empty_values_count_as_unset() {
    let rebase = RebaseStandIn::start();
    let sandbox = Sandbox::new();
    let mut session = sandbox.session(vec![
        ("REBASE_BASE_URL", rebase.url()),
        ("REBASE_API_TOKEN", "${env:REBASE_API_TOKEN}".into()),
        ("REBASE_PROJECT_DIR", "${workspaceFolder}".into()),
        ("POCKETBASE_URL", String::new()),
    ]);

    assert_contains!(session.call("list_roles", json!({})).failed(), "401");
    assert_eq!(rebase.last_request().header("authorization"), None);
    session.wait_for_stderr("REBASE_PROJECT_DIR");
    assert!(!sandbox.home().join("${workspaceFolder}").exists());
}
