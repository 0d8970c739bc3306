//! Finding a session's workspace, wherever its editor starts it.

use std::path::{Path, PathBuf};

use rebase_mcp_tests::{Launch, Sandbox, assert_contains, json, wait_until, write_file};

use super::scene::{Calls, DevServer, STATE_KEY, TOKEN, backend, changes, token_sent};

fn workspace_of(launch: &Launch) -> Option<PathBuf> {
    launch.session().current()["projectDir"]
        .as_str()
        .map(PathBuf::from)
}

#[test]
fn the_workspace_is_the_nearest_project_below_home_or_else_the_clients_root() {
    let sandbox = Sandbox::new();
    let (shop, notes) = (sandbox.workspace("shop"), sandbox.directory("notes"));
    let pocket = sandbox.pocketbase_workspace("shop/pocket");
    sandbox.workspace("");
    let from = |name| sandbox.launch().dir(sandbox.directory(name));

    assert_eq!(workspace_of(&from("shop/a/b")), Some(shop.clone()));
    assert_eq!(workspace_of(&from("shop/pocket/a")), Some(pocket));
    assert_eq!(workspace_of(&from("notes")), None);
    assert_eq!(
        workspace_of(&from("").roots(&[&notes])),
        Some(notes.clone())
    );
    assert_eq!(workspace_of(&from("shop").roots(&[&notes])), Some(shop));
    let given = from("shop").env("REBASE_PROJECT_DIR", &notes);
    assert_eq!(workspace_of(&given), Some(notes));
    let mistyped = from("shop").env("REBASE_PROJECT_DIR", "../nodes");
    assert_eq!(workspace_of(&mistyped), None);
}

#[test]
fn edge_18_a_relative_project_directory_is_made_absolute() {
    let sandbox = Sandbox::new();
    let shop = sandbox.directory("shop");
    let launch = sandbox.launch().dir(&shop).env("REBASE_PROJECT_DIR", ".");
    let mut session = launch.session();
    assert_eq!(session.current()["projectDir"], json!(shop));
    session.close();
    assert_eq!(session.stderr(), "");
}

#[test]
fn placeholders_and_empty_values_count_as_unset() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let variables = [
        ("REBASE_PROJECT_DIR", "${workspaceFolder}"),
        ("REBASE_BASE_URL", ""),
        ("REBASE_API_TOKEN", "${env:TOKEN}"),
    ];
    let mut session = sandbox.launch().dir(&shop).envs(variables).session();
    assert_eq!(
        token_sent(&mut session, None, &dev.server).unwrap(),
        STATE_KEY
    );
    wait_until("the warning", || {
        session.stderr().contains("REBASE_PROJECT_DIR holds a")
    });
}

#[test]
fn a_session_in_home_or_at_the_root_writes_to_no_remembered_project() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut chooser = sandbox.launch().dir(sandbox.workspace("shop")).session();
    chooser.add("staging", &server.url());
    chooser.switch("staging").ok();
    let home = sandbox.home();
    for start in [&*home, home.ancestors().last().unwrap()] {
        let refusal = sandbox.launch().dir(start).session().write(None).failed();
        assert_contains!(refusal, "no project directory", "REBASE_PROJECT_DIR");
    }
    assert_eq!(changes(&server), 0);
}

#[test]
fn a_worktree_is_its_own_target_and_a_path_selects_one_without_the_callers_settings() {
    let sandbox = Sandbox::new();
    let (main, tree) = (sandbox.workspace("shop"), sandbox.workspace("shop/trees/a"));
    let bare = sandbox.directory("shop/trees/b");
    for worktree in [&tree, &bare] {
        write_file(worktree.join(".git"), "gitdir: ../../.git/worktrees/x\n");
    }
    let own = DevServer::start(&sandbox, &main, STATE_KEY);
    let other = backend();
    let settings = format!("REBASE_BASE_URL={}\nREBASE_API_TOKEN={TOKEN}", other.url());
    write_file(tree.join(".env"), settings);
    assert_eq!(workspace_of(&sandbox.launch().dir(&bare)), None);

    let launch = sandbox.launch().dir(&main);
    let mut session = launch.envs(own.server.environment()).session();
    assert_eq!(
        token_sent(&mut session, tree.to_str(), &other).unwrap(),
        TOKEN
    );
    assert_contains!(session.write(bare.to_str()).failed(), "no dev server");
    let missing = Path::join(&main, "gone");
    assert_contains!(session.write(missing.to_str()).failed(), "not a directory");
    assert!(own.server.requests().is_empty());
}

#[test]
fn a_root_that_is_named_only_after_a_restart_does_not_move_a_session_at_work() {
    let sandbox = Sandbox::new();
    let (shop, server) = (sandbox.workspace("shop"), backend());
    let mut session = sandbox.launch().roots(&[&shop]).session();
    let call = session.start_call("rebase_project_list", json!({}));
    let question = session.incoming("roots/list");
    session.answer(&question, json!({"roots": []}));
    session.finish_call(call).ok();
    session.add("staging", &server.url());
    session.switch("staging").ok();

    sandbox.run(&["restart"]).ok();
    assert_eq!(session.current()["name"], "staging");
}
