//! `rebase-mcpd doctor`.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::*;

use crate::init::Project;

/// Each finding as `level topic: message Fix: fix`, after checking that every fault has a fix.
#[track_caller]
fn examine(launch: &Launch, exit_code: i32) -> String {
    let report = launch.run(&["doctor", "--json"]).exits(exit_code).json();
    let lines = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| {
            assert_eq!(
                finding["level"] == "ok",
                finding["fix"].is_null(),
                "{finding}"
            );
            let [level, topic, message, fix] = ["level", "topic", "message", "fix"]
                .map(|key| finding[key].as_str().unwrap_or_default());
            format!("{level} {topic}: {message} Fix: {fix}\n")
        });
    lines.collect()
}

#[test]
fn a_working_project_passes_every_check() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let launch = project.launch.path_first(programs::binaries());
    assert_contains!(
        examine(&launch, 0),
        "Run `rebase-mcpd init`",
        "Run `rebase-mcpd dev start`"
    );

    launch.run(&["init", "--agent", "claude,codex,kiro"]).ok();
    launch.run(&["dev", "start"]).ok();

    let report = examine(&launch, 0);
    for topic in [
        "program",
        "shim",
        "daemon",
        "editor",
        "workspace",
        "package manager",
        "backend",
        "credential",
    ] {
        assert_contains!(report, format!("ok {topic}:"));
        assert_lacks!(report, format!("warning {topic}:"));
    }
    assert_contains!(report, "warning keychain:", "--token-env");
}

#[test]
fn every_command_sees_a_pocketbase_dev_server_with_no_session_open() {
    let (sandbox, pocketbase) = (Sandbox::new(), PocketBase::start());
    let launch = sandbox.launch().dir(pocketbase.directory());
    let launch = launch.path_first(programs::binaries());
    let project = |words: &[&str]| launch.run(&[&["project"], words].concat()).ok().stdout;

    assert_contains!(
        examine(&launch, 0),
        format!(
            "ok backend: {}, from the running dev server",
            pocketbase.url()
        )
    );
    assert_contains!(project(&["list"]), pocketbase.url());
    project(&["add", "staging", "--url", "http://shop.invalid"]);
    project(&["switch", "staging"]);
    assert_contains!(project(&["add", "own", "--dir", "."]), pocketbase.url());
    assert_contains!(project(&["switch", "default"]), pocketbase.url());
}

#[test]
fn the_fix_for_a_missing_credential_suits_the_project() {
    let (project, server) = (
        Project::new(),
        MockServer::answering(Response::json(200, json!({}))),
    );
    let (launch, url) = (&project.launch, server.url());
    for (kind, variable, for_default, for_registered) in [
        (
            "rebase",
            "REBASE_BASE_URL",
            "Set REBASE_API_TOKEN",
            "project add --token",
        ),
        (
            "pocketbase",
            "POCKETBASE_URL",
            "project login NAME",
            "project login shop",
        ),
    ] {
        assert_contains!(examine(&launch.env(variable, &url), 0), for_default);
        launch
            .run(&["project", "add", "shop", "--url", &url, "--kind", kind])
            .ok();
        launch.run(&["project", "switch", "shop"]).ok();
        assert_contains!(examine(launch, 0), for_registered);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_token_that_ended_with_its_daemon_is_called_lost() {
    let project = Project::new();
    let add = [
        "project",
        "add",
        "staging",
        "--url",
        "http://shop.invalid",
        "--token",
    ];
    project.launch.stdin("made-up\n").run(&add).ok();
    assert_contains!(examine(&project.launch, 0), "daemon memory only");
    project.launch.run(&["restart"]).ok();
    assert_contains!(examine(&project.launch, 0), "\"staging\": lost");
}

#[test]
fn a_dead_token_is_told_from_a_users_and_a_superusers() {
    let (project, pocketbase, rebase) =
        (Project::new(), PocketBase::start(), RebaseStandIn::start());
    pocketbase.create_user("ines@example.test");
    let users = pocketbase.sign_in("users", "ines@example.test", PocketBase::PASSWORD);
    let narrow = rebase.api_key(&["data:read:books"], &[]);
    for (variables, exit_code, verdict) in [
        (pocketbase.environment(), 0, "is accepted."),
        (pocketbase.environment_as(&users), 0, "is not a superuser's"),
        (pocketbase.environment_as("dead-token"), 1, "is refused"),
        (rebase.environment_as(&narrow), 0, "is accepted."),
        (rebase.environment_as("rk_live_dead"), 1, "is refused"),
        (
            vec![(
                "REBASE_BASE_URL",
                format!("http://127.0.0.1:{}", http::unused_port()),
            )],
            1,
            "is unreachable",
        ),
    ] {
        assert_contains!(examine(&project.launch.envs(variables), exit_code), verdict);
    }
}

#[test]
fn broken_entries_are_named_and_init_mends_them() {
    let project = Project::new();
    let launch = project
        .launch
        .env("REBASE_MCPD_HOME", project.sandbox.root().join("moved"));
    project.write_entry(
        ".mcp.json",
        json!({"command": "npx", "args": ["-y", "@rebasepro/mcp"]}),
    );
    project.write_entry(".cursor/mcp.json", json!({"command": "/gone/rebase-mcp"}));
    project.write_entry(
        ".kiro/settings/mcp.json",
        json!({"command": "rebase-mcp", "env": {"REBASE_PROJECT_DIR": "."}}),
    );
    assert_contains!(
        examine(&launch, 1),
        "starts @rebasepro/mcp. Fix: Run `rebase-mcpd init --agent claude`",
        "cannot be found. Fix: Run `rebase-mcpd init --agent cursor`",
        "absolute path. Fix: Run `rebase-mcpd init --agent kiro`",
        "does not pass on REBASE_MCPD_HOME",
    );
    launch
        .run(&["init", "--agent", "claude,cursor,kiro,windsurf"])
        .ok();
    assert_lacks!(examine(&launch, 0), "warning editor");
    launch.run(&["stop"]).ok();

    project.write(".gemini/settings.json", "{");
    let key = project.directory.to_str().unwrap().replace('\\', "/");
    let private = json!({"projects": {key: {"mcpServers": {"rebase": {"command": "npx"}}}}});
    project.write("../.claude.json", private.to_string());
    assert_contains!(
        examine(&project.launch.env("PATH", ""), 1),
        "reaches another daemon",
        "uses that instead of .mcp.json",
        ".gemini/settings.json cannot be used",
        "problem shim: rebase-mcp is not on PATH",
    );
}

#[test]
fn the_report_finds_plain_tokens_and_gives_nothing_away() {
    let project = Project::new();
    let proxy = MockServer::answering(Response::json(
        401,
        json!({"error": {"message": "private words"}}),
    ));
    project.write(
        ".env",
        "REBASE_BASE_URL=http://acme-internal.invalid\nREBASE_API_TOKEN=rk_live_in_dotenv\n",
    );
    project.write_entry(
        ".mcp.json",
        json!({"command": "rebase-mcp", "env": {"REBASE_API_TOKEN": "rk_live_in_entry"}}),
    );
    let listed =
        json!({"name": "old", "baseUrl": "http://old.invalid", "token": "rk_live_in_registry"});
    project.write(
        "../.rebase/projects.json",
        json!({"projects": {"old": listed}}).to_string(),
    );
    let launch = project.launch.envs(proxy.proxy_environment());

    for report in [
        examine(&launch, 1),
        launch.run(&["doctor"]).exits(1).output(),
    ] {
        assert_contains!(
            report,
            "holds REBASE_API_TOKEN in plain text",
            "project import --scrub",
            "is refused",
            "[remote host]"
        );
        assert_lacks!(
            report,
            "rk_live",
            ".invalid",
            "private words",
            project.sandbox.home().display()
        );
    }
}

#[test]
fn an_unusable_state_directory_is_a_finding() {
    let project = Project::new();
    let launch = project
        .launch
        .env("REBASE_MCPD_HOME", project.directory.join("rebase.json"));
    assert_contains!(examine(&launch, 1), "problem daemon:", "ok shim:");
}
