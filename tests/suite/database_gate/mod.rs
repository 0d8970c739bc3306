//! Which database a command or dev server would reach, and when that is refused.

mod dev_server;

use rebase_mcp_tests::*;

const LOCAL: &str = RebaseProject::LOCAL_DATABASE;
const REMOTE: &str = RebaseProject::REMOTE_DATABASE;
const OPT_OUT: &str = "REBASE_MCP_ALLOW_REMOTE_WRITES";

fn push(launch: &Launch) -> ToolResult {
    launch.session().call("rebase_db_push", json!({}))
}

#[track_caller]
fn refused(result: ToolResult) -> ToolResult {
    assert_contains!(
        result,
        "Error: Refusing to run",
        "which is not local.",
        format!("{OPT_OUT}=true")
    );
    result.failed()
}

/// Asserts the verdict on each URL as the project's `DATABASE_URL`.
#[track_caller]
fn assert_verdicts(local: &[&str], not_local: &[&str]) {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    for url in local.iter().chain(not_local) {
        project.use_database(&format!("'{url}'"));
        let result = session.call("rebase_db_push", json!({}));
        assert_eq!(
            result.text().contains("is not local"),
            not_local.contains(url),
            "{url}: {result}"
        );
        assert_lacks!(result, "hunter");
    }
    assert_eq!(project.commands().len(), local.len());
}

#[test]
fn edge_03_a_remote_database_is_refused_whatever_the_backends_url() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(REMOTE);
    let backend = RebaseStandIn::start();
    let launch = project.launch.envs(backend.environment());
    let expected = format!(
        "Error: Refusing to run \"rebase_db_push\": DATABASE_URL for project \"default\" points at \
         postgres://db.invalid:5432/app (from {}), which is not local.",
        project.directory.join(".env").display()
    );
    assert_contains!(refused(push(&launch)), expected);
    assert!(project.commands().is_empty());
    push(&launch.env(OPT_OUT, "true")).ok();

    project.write(".env", &format!("DATABASE_URL={REMOTE}\n{OPT_OUT}=true\n"));
    refused(push(&launch));
}

#[test]
fn edge_04_the_environment_outranks_the_files() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let result = refused(push(&project.launch.env("DATABASE_URL", REMOTE)));
    assert_contains!(result, "(from the environment)");
    // The child would get this text, so it cannot count as unset.
    refused(push(
        &project.launch.env("DATABASE_URL", "${env:DATABASE_URL}"),
    ));
    project.use_database(REMOTE);
    push(&project.launch.env("DATABASE_URL", LOCAL)).ok();
    refused(push(&project.launch.env("DATABASE_URL", " ")));
}

#[test]
fn edge_05_every_file_that_the_cli_may_load_counts() {
    let sandbox = Sandbox::new();
    for (number, (own, file)) in [
        ("", "app/backend/.env"),
        ("", ".env"),
        ("", "app/other.env"),
        (LOCAL, "app/backend/.env"),
        (LOCAL, "app/backend/other.env"),
        (LOCAL, "app/app/.env"),
    ]
    .into_iter()
    .enumerate()
    {
        let project = RebaseProject::new(&sandbox, &format!("{number}/app"));
        project.use_database(own);
        let mut path = sandbox.directory(&number.to_string());
        path.extend(file.split('/'));
        write_file(&path, format!("DATABASE_URL={REMOTE}"));
        let result = push(&project.launch.env("DOTENV_CONFIG_PATH", "other.env"));
        assert_contains!(refused(result), format!("(from {})", path.display()));
    }
}

#[test]
fn the_folder_above_does_not_count_against_a_project_with_its_own_database() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "repository/app");
    project.write("../.env", &format!("DATABASE_URL={REMOTE}"));
    push(&project.launch).ok();
}

#[test]
fn edge_06_a_file_is_read_as_dotenv_reads_it() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let mut session = project.session();
    for layout in [
        "DATABASE_URL=LOSER\nDATABASE_URL=WINNER",
        "DATABASE_URL=LOSER\nexport DATABASE_URL=WINNER",
        "DATABASE_URL=LOSER\r\n   DATABASE_URL = \"WINNER\" # LOSER\r\n",
        "\u{feff}DATABASE_URL='WINNER'\n# DATABASE_URL=LOSER",
        "DATABASE_URL=WINNER\nNOTE=\"\nDATABASE_URL=LOSER\n\"",
    ] {
        for (winner, loser) in [(LOCAL, REMOTE), (REMOTE, LOCAL)] {
            project.write(
                ".env",
                &layout.replace("WINNER", winner).replace("LOSER", loser),
            );
            let result = session.call("rebase_db_push", json!({}));
            assert_eq!(result.is_error(), winner == REMOTE, "{layout:?}: {result}");
        }
    }
}

#[test]
fn edge_07_a_local_admin_connection_does_not_hide_a_remote_database_nor_the_reverse() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    refused(push(&project.launch.env("ADMIN_CONNECTION_STRING", REMOTE)));
    project.use_database(REMOTE);
    refused(push(&project.launch.env("ADMIN_CONNECTION_STRING", LOCAL)));
}

#[test]
fn edge_08_only_loopback_is_local() {
    assert_verdicts(
        &[
            "postgres://LOCALHOST/app",
            "postgresql://u:p@w@127.8.9.1:5433/app?sslmode=disable",
            "postgres://[::1]:5432/app",
            "postgres://db.localhost/app",
            "postgres://0.0.0.0/app",
        ],
        &[
            "postgres://127.0.0.1.db.invalid/app",
            "postgres://127.db.invalid/app",
            "postgres://127.0.0.999/app",
            "postgres://localhost.db.invalid/app",
            "postgres://localhost@db.invalid/app",
            "postgres://10.0.0.5/app",
            "postgres://192.168.1.5/app",
            "postgres://localhost:1,db.invalid:2/app",
            "postgres://${HOST}/app",
            "host=localhost dbname=app",
            "jdbc:postgresql://db.invalid/app",
        ],
    );
}

#[test]
fn edge_09_host_parameters_count_and_a_socket_is_local() {
    assert_verdicts(
        &[
            "postgres://u:p@localhost/app?host=/var/run/postgresql",
            "postgres://u@/app?host=/tmp,localhost",
            "postgres://%2Fvar%2Frun/app",
            "postgres:///app",
        ],
        &[
            "postgres://u:p@localhost/app?host=db.invalid",
            "postgres://localhost/app?hostaddr=192.0.2.1",
            "postgres://localhost/app?host=localhost,db.invalid",
            "postgres://localhost/app?host=localhost&%68ost=db.invalid",
            "postgres:///app?service=production",
        ],
    );
}

#[test]
fn a_url_with_no_host_takes_it_from_pghost() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let launch = project.launch.env("PGHOST", "db.invalid");
    push(&launch).ok();
    project.use_database("postgres:///app");
    assert_contains!(refused(push(&launch)), "db.invalid");
}

#[test]
fn edge_10_no_password_appears_in_a_refusal() {
    assert_verdicts(
        &[],
        &[
            "postgres://hunter:hunter2@db.invalid/app",
            "postgres://db.invalid/app?password=hunter2",
            "postgres://localhost:12#hunter@db.invalid/app",
            "postgres://localhost:12/hunter@db.invalid/app",
            "postgres://localhost:12?hunter@db.invalid/app",
            "hunter2",
        ],
    );
}

#[test]
fn edge_11_the_managed_database_is_refused_without_offering_the_opt_out() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database("");
    let mut session = project.session();
    let migrate = session.call("rebase_db_migrate", json!({})).failed();
    let branch = session
        .call("rebase_db_branch_create", json!({"name": "a"}))
        .failed();
    for result in [&migrate, &branch] {
        let opening = "project \"default\" sets no DATABASE_URL";
        assert_contains!(
            result,
            opening,
            "managed development database",
            "rebase dev --docker"
        );
        assert_lacks!(result, OPT_OUT, "approve");
    }
    assert_contains!(
        migrate,
        "rebase_dev_stop",
        "rebase_dev_start",
        "rebase db push"
    );
    assert_contains!(branch, "Branches do not work there");

    project.write(".rebase/dev-database.json", r#"{"kind":"docker"}"#);
    session.call("rebase_db_migrate", json!({})).ok();
}

#[test]
#[cfg(unix)]
fn a_file_that_cannot_be_read_is_a_refusal() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let file = sandbox.directory("app/backend").join(".env");
    std::os::unix::fs::symlink(&file, &file).unwrap();
    assert_contains!(
        push(&project.launch).failed(),
        "Refusing to run",
        file.display()
    );
}

#[test]
fn edge_12_the_files_of_the_project_that_is_reached_decide_and_none_leak_into_a_child() {
    let sandbox = Sandbox::new();
    let [home, other] = ["home", "other"].map(|name| RebaseProject::new(&sandbox, name));
    let mut session = home.launch.env("FROM_THE_SHELL", "1").session();
    let added =
        json!({"name": "other", "projectDir": other.directory, "baseUrl": "http://app.invalid"});
    session.call("rebase_project_add", added).ok();
    session
        .call("rebase_project_switch", json!({"name": "other"}))
        .ok();
    session.call("rebase_db_push", json!({})).ok();
    let variables = other.wait_for("command", 1).variables;
    assert!(variables.contains_key("FROM_THE_SHELL") && !variables.contains_key("DATABASE_URL"));

    other.use_database(REMOTE);
    refused(session.call("rebase_db_push", json!({})));
    assert!(home.commands().is_empty());
}

#[test]
fn the_file_that_yarn_injects_outranks_the_environment() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "repository/app");
    project.write("../yarn.lock", "");
    project.write("../.env.yarn", &format!("DATABASE_URL={REMOTE}"));
    let launch = project.launch.env("DATABASE_URL", LOCAL);
    assert_contains!(refused(push(&launch)), ".env.yarn");
    refused(launch.session().call("rebase_dev_start", json!({})));
}

#[test]
fn the_file_that_yarn_1_ignores_hides_no_other() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.use_database(REMOTE);
    project.write("yarn.lock", "");
    project.write(".env.yarn", &format!("DATABASE_URL={LOCAL}"));
    refused(push(&project.launch));
    refused(project.session().call("rebase_dev_start", json!({})));
}

#[test]
fn a_file_saved_as_utf_16_is_named() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let units = format!("\u{feff}DATABASE_URL={LOCAL}");
    let bytes: Vec<u8> = units.encode_utf16().flat_map(u16::to_le_bytes).collect();
    write_file(project.directory.join(".env"), bytes);
    assert_contains!(push(&project.launch).failed(), ".env is not UTF-8");
}

#[test]
fn an_agent_cannot_write_through_that_server_by_naming_its_port() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    let allowed = project.launch.env(OPT_OUT, "1").env("DATABASE_URL", REMOTE);
    allowed.run(&["dev", "start"]).ok();
    let port = project.wait_for("backend", 1).port.unwrap();
    let mut session = sandbox.session(vec![
        ("REBASE_BASE_URL", format!("http://127.0.0.1:{port}")),
        ("REBASE_API_TOKEN", RebaseStandIn::SERVICE_KEY.into()),
    ]);
    refused(session.call("create_user", json!({"email": "ann@example.test"})));
}

#[test]
fn a_read_only_policy_follows_the_database_to_other_workspaces() {
    let sandbox = Sandbox::new();
    let [one, other] = ["one", "other"].map(|name| RebaseProject::new(&sandbox, name));
    one.use_database(REMOTE);
    other.use_database(REMOTE);
    one.launch
        .run(&["project", "policy", "default", "read-only"])
        .ok();
    assert_contains!(
        push(&other.launch.env(OPT_OUT, "1")).failed(),
        "read-only",
        "db.invalid"
    );
}
