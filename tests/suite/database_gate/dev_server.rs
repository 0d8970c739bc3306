//! A dev server applies the schema as it boots, so its database is judged too.

use rebase_mcp_tests::*;

use super::{LOCAL, OPT_OUT, REMOTE, push, refused};

#[test]
fn a_dev_server_on_a_remote_database_is_neither_started_nor_written_through() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(REMOTE);
    let mut session = project.session();
    refused(session.call("rebase_dev_start", json!({})));
    assert!(project.events("dev").is_empty());

    let mut allowed = project.launch.env(OPT_OUT, "1").session();
    allowed.call("rebase_dev_start", json!({})).ok();
    let user = json!({"email": "ann@example.test"});
    refused(session.call("create_user", user.clone()));
    // The server still has the database that it was started with.
    project.use_database(LOCAL);
    assert_contains!(
        refused(session.call("create_user", user.clone())),
        "db.invalid"
    );
    session.call("list_users", json!({})).ok();
    allowed.call("create_user", user.clone()).ok();

    project.use_database(REMOTE);
    session.call("rebase_dev_stop", json!({})).ok();
    for managed_or_unknown in ["", "${URL}"] {
        project.use_database(managed_or_unknown);
        session.call("rebase_dev_start", json!({})).ok();
        session.call("create_user", user.clone()).ok();
        session.call("rebase_dev_stop", json!({})).ok();
    }
}

#[test]
fn a_server_stays_remote_when_the_file_that_it_booted_from_becomes_local() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(REMOTE);
    project.launch.env(OPT_OUT, "1").run(&["dev", "start"]).ok();
    let variables = project.wait_for("backend", 1).variables;
    assert_lacks!(json!(variables), "remote-password");
    project.use_database(LOCAL);
    let (mut session, user) = (project.session(), json!({"email": "ann@example.test"}));
    assert_contains!(
        refused(session.call("create_user", user.clone())),
        "db.invalid:5432/app (from the running dev server)"
    );
    session.call("rebase_dev_stop", json!({})).ok();
    session.call("rebase_dev_start", json!({})).ok();
    session.call("create_user", user).ok();
}

#[test]
fn a_callers_own_local_database_does_not_vouch_for_a_server_from_a_terminal() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(REMOTE);
    let _terminal = project.start_in_terminal();
    project.wait_for("dev", 1);
    let mut session = project.launch.env("DATABASE_URL", LOCAL).session();
    wait_until("the server", || {
        !session.call("list_roles", json!({})).is_error()
    });
    refused(session.call("create_user", json!({"email": "ann@example.test"})));
}

#[test]
fn a_further_remote_database_holds_back_the_dev_server_but_no_command() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let both = format!("DATABASE_URL={LOCAL}\nDATABASE_URL__ANALYTICS={REMOTE}");
    project.write(".env", &both);
    assert_contains!(
        refused(project.session().call("rebase_dev_start", json!({}))),
        "(from DATABASE_URL__ANALYTICS in "
    );
    push(&project.launch).ok();
    let overridden = project.launch.env("DATABASE_URL__ANALYTICS", LOCAL);
    overridden.run(&["dev", "start"]).ok();
}

#[test]
fn a_dev_server_is_refused_a_url_that_only_its_backend_would_read_as_remote() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    for url in [
        "postgres://app:hunter@2,3@db.invalid/app",
        "postgres://app:hunter@db.invalid/app?application_name=ann@laptop",
    ] {
        project.use_database(url);
        let result = refused(session.call("rebase_dev_start", json!({})));
        assert_lacks!(result, "hunter");
    }
    project.use_database("postgres://localhost/app?application_name=ann@laptop");
    session.call("rebase_dev_start", json!({})).ok();
}

#[test]
fn a_remote_database_that_only_the_dev_script_names_holds_back_the_start_but_no_command() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.write(".env.staging", &format!("DATABASE_URL={REMOTE}"));
    let variables = [
        ("STAGING", REMOTE),
        ("FAR", "db.invalid"),
        ("NEAR", "localhost"),
    ];
    let mut session = project.launch.envs(variables).session();
    let write_scripts = |scripts: Value| {
        project.write("package.json", &json!({"scripts": scripts}).to_string());
    };
    let remote = format!("DATABASE_URL={REMOTE} rebase dev");
    for scripts in [
        json!({"dev": remote}),
        json!({"dev": format!("cross-env DATABASE_URL__LOGS=\"{REMOTE}\" rebase dev")}),
        json!({"dev": format!("export DATABASE_URL='{REMOTE}'; rebase dev")}),
        json!({"dev": format!("rebase dev --database-url {REMOTE}")}),
        json!({"dev": "rebase dev --database-url=$STAGING"}),
        json!({"dev": format!("DATABASE_URL=${{UNSET:-{REMOTE}}} rebase dev")}),
        json!({"dev": "DATABASE_URL=postgres://${FAR:-localhost}:5432/app rebase dev"}),
        json!({"dev": "dotenv -e .env.staging -- rebase dev"}),
        json!({"dev": "pnpm run api", "api": remote}),
        json!({"dev": "concurrently \"npm:dev:*\"", "dev:api": remote}),
        json!({"dev": "rebase dev", "predev": "rebase db push --database-url $STAGING"}),
    ] {
        write_scripts(scripts);
        let result = refused(session.call("rebase_dev_start", json!({})));
        assert_contains!(result, "postgres://db.invalid:5432/app", "the dev script");
        assert_lacks!(result, "remote-password");
    }
    assert!(project.events("dev").is_empty());
    session.call("rebase_db_push", json!({})).ok();

    let local = "cp .env.staging copy && DATABASE_URL=postgres://$USER@$NEAR/app rebase dev";
    write_scripts(json!({"dev": local, "dev:staging": remote}));
    session.call("rebase_dev_start", json!({})).ok();
}

#[test]
fn a_crashed_server_is_not_restarted_onto_a_remote_database() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    session.call("rebase_dev_start", json!({})).ok();
    project.use_database(REMOTE);
    process::kill(project.wait_for("backend", 1).pid);
    wait_until("the keeper to give up", || {
        sandbox.status()["devServers"][0]["state"] == "crashed"
    });
    assert_contains!(
        session.call("rebase_dev_logs", json!({})).body(),
        "is not restarted"
    );
    assert_eq!(project.events("dev").len(), 1);
}
