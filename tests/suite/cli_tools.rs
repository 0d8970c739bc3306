//! The tools that run the `rebase` CLI.

use rebase_mcp_tests::*;

#[test]
fn each_tool_runs_its_command_in_the_project() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    for (tool, arguments, words) in [
        (
            "rebase_db_branch_create",
            json!({"name": "a", "from": ""}),
            "db branch create a",
        ),
        (
            "rebase_db_branch_create",
            json!({"name": "a", "from": "b"}),
            "db branch create a --from b",
        ),
        (
            "rebase_db_branch_delete",
            json!({"name": "a"}),
            "db branch delete a",
        ),
        (
            "rebase_db_branch_info",
            json!({"name": "a"}),
            "db branch info a",
        ),
        (
            "rebase_db_branch_switch",
            json!({"name": ""}),
            "db branch switch",
        ),
        (
            "rebase_db_branch_switch",
            json!({"name": "a"}),
            "db branch switch a",
        ),
        (
            "rebase_db_branch_switch",
            json!({"name": "a", "off": true}),
            "db branch switch --off",
        ),
        (
            "rebase_db_branch_diff",
            json!({"name": "a"}),
            "db branch diff a --json --sample-limit 10",
        ),
        (
            "rebase_db_branch_diff",
            json!({"name": "a", "sampleLimit": 0}),
            "db branch diff a --json --sample-limit 0",
        ),
    ] {
        let result = session.call(tool, arguments).ok();
        assert_eq!(result.body(), format!("rebase {words}\nDone."));
        assert_contains!(result.advice(), tool, "CLI command");
        assert_eq!(
            project.events("command").pop().unwrap().directory,
            project.directory
        );
    }
    session
        .call(
            "rebase_db_branch_diff",
            json!({"name": "a", "sampleLimit": -1}),
        )
        .failed();
}

#[test]
fn a_child_gets_its_own_sessions_environment_less_our_tokens() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let _first = project.launch.env("OF_THE_FIRST", "1").session();
    let tokens = ["REBASE_API_TOKEN", "REBASE_TOKEN", "POCKETBASE_TOKEN"];
    let launch = project
        .launch
        .envs(tokens.map(|name| (name, "one-of-our-tokens")));
    let mut session = launch.env("OF_THE_SECOND", "a b \"c\"").session();
    session.call("rebase_doctor", json!({})).ok();
    session.call("rebase_dev_start", json!({})).ok();
    for role in ["command", "dev"] {
        let variables = project.wait_for(role, 1).variables;
        assert_eq!(variables["OF_THE_SECOND"], "a b \"c\"");
        assert_lacks!(json!(variables), "one-of-our-tokens", "OF_THE_FIRST");
        assert_eq!(
            variables.contains_key("PNPM_CONFIG_VERIFY_DEPS_BEFORE_RUN"),
            role == "command"
        );
    }
}

#[test]
fn edge_01_a_bad_branch_name_is_refused_before_anything_is_spawned() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    let long = "a".repeat(64);
    for name in [
        "a; b", "$(a)", "a\n", "-f", "--force", "é", "a b", "a&b", &long,
    ] {
        for verb in ["create", "delete", "info", "switch", "diff"] {
            let refused = session.call(&format!("rebase_db_branch_{verb}"), json!({"name": name}));
            assert_contains!(refused.failed(), "Error: Invalid branch name:");
        }
        let refused = session.call(
            "rebase_db_branch_create",
            json!({"name": "a", "from": name}),
        );
        assert_contains!(refused.failed(), "Error: Invalid branch source name:");
    }
    for name in [json!(""), json!(["a"]), json!({}), json!(true), json!(null)] {
        session
            .call("rebase_db_branch_delete", json!({"name": name}))
            .failed();
    }
    assert!(project.events("manager").is_empty());
    session
        .call(
            "rebase_db_branch_create",
            json!({"name": &long[1..], "from": "_a-1"}),
        )
        .ok();
}

#[test]
fn edge_23_a_given_key_needs_database_write_and_the_projects_own_needs_no_backend() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let backend = RebaseStandIn::start();
    let create = |token: &str| {
        let mut session = project.launch.envs(backend.environment_as(token)).session();
        session.call("rebase_db_branch_create", json!({"name": "a"}))
    };
    for token in [
        backend.api_key(&["data:read", "database:read"], &[]),
        "not-a-known-key".into(),
    ] {
        assert_contains!(create(&token).failed(), "Error: Admin authorization failed");
    }
    assert!(project.commands().is_empty());
    create(&backend.api_key(&["database:write"], &[])).ok();
    create(RebaseStandIn::SERVICE_KEY).ok();
    project
        .session()
        .call("rebase_db_branch_create", json!({"name": "a"}))
        .ok();
}

#[test]
fn edge_25_a_failing_command_is_an_error_with_both_streams_in_order() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"exit": 2, "say": ["drift found"]}));
    let failed = project.session().call("rebase_doctor", json!({})).failed();
    assert_eq!(
        failed.body(),
        "Command exited with code 2\n\nrebase doctor\ndrift found\nDone."
    );
}

#[test]
fn edge_26_a_destructive_push_is_handed_to_a_person() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    project.behave(json!({"say": ["Tip: --allow-destructive exists"]}));
    assert_lacks!(
        session.call("rebase_db_push", json!({})).ok().advice(),
        "backup"
    );
    project.behave(json!({"destructive": true}));
    let refused = session.call("rebase_db_push", json!({})).failed();
    assert_contains!(refused.body(), "DROP TABLE");
    assert_contains!(
        refused.advice(),
        "rebase db backup",
        "rebase db push --allow-destructive"
    );
    session
        .call("rebase_db_push", json!({"yes": true}))
        .failed();
    assert_eq!(project.commands(), ["db push", "db push"]);
}

#[test]
fn from_0_31_deleting_a_branch_answers_the_clis_question() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.write(
        "node_modules/@rebasepro/cli/package.json",
        r#"{"version":"0.31.0"}"#,
    );
    let mut session = project.session();
    session
        .call("rebase_db_branch_delete", json!({"name": "a"}))
        .ok();
    session.call("rebase_db_push", json!({})).ok();
    assert_eq!(project.commands(), ["db branch delete a --yes", "db push"]);
}
