//! Finding a project's package manager, and running the real ones.

use rebase_mcp_tests::rebase_project::install_stand_in;
use rebase_mcp_tests::*;

/// npm would otherwise ask its registry for a newer npm.
const OFFLINE: [(&str, &str); 2] = [
    ("npm_config_update_notifier", "false"),
    ("npm_config_offline", "true"),
];

#[test]
fn real_npm_and_pnpm_pass_arguments_on_and_their_server_stops_whole() {
    for (manager, lock_file) in [("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml")] {
        let sandbox = Sandbox::new();
        let project = RebaseProject::without_manager(&sandbox, "with spaces/app");
        project.write(lock_file, "{}");
        let launch = project.launch.envs(OFFLINE);
        let mut session = launch
            .path_first(programs::node_modules().join(".bin"))
            .session();
        session
            .call("rebase_db_branch_create", json!({"name": "a", "from": "b"}))
            .ok();
        let command = project.wait_for("command", 1);
        assert_eq!(command.words, "db branch create a --from b");
        assert!(command.variables["npm_config_user_agent"].starts_with(manager));

        session.call("rebase_dev_start", json!({})).ok();
        session.call("list_roles", json!({})).ok();
        session.call("rebase_dev_stop", json!({})).ok();
        project.assert_nothing_is_left();
    }
}

#[test]
fn the_nearest_lock_file_or_declaration_decides_also_from_a_parent_workspace() {
    let sandbox = Sandbox::new();
    let programs = sandbox.directory("bin");
    for name in ["pnpm", "yarn", "npm", "bun"] {
        install_stand_in(&programs, name);
    }
    let declares_yarn = "\u{feff}{\"packageManager\": \"yarn@4.1.0\"}";
    for (number, (file, contents, words)) in [
        ("nothing", "", "exec rebase doctor"),
        ("yarn.lock", "", "exec -- rebase doctor"),
        ("bun.lock", "", "x --no-install rebase doctor"),
        ("../../package-lock.json", "", "exec --no -- rebase doctor"),
        ("../../bun.lockb", "", "x --no-install rebase doctor"),
        ("../../package.json", declares_yarn, "exec -- rebase doctor"),
    ]
    .into_iter()
    .enumerate()
    {
        let project = RebaseProject::without_manager(&sandbox, &format!("{number}/packages/app"));
        project.write(file, contents);
        project
            .launch
            .path_first(&programs)
            .session()
            .call("rebase_doctor", json!({}))
            .ok();
        assert_eq!(project.wait_for("manager", 1).words, words, "{file}");
    }
}

#[test]
fn a_runner_that_could_download_is_not_run_when_the_cli_is_missing() {
    for (manager, lock_file) in [("npm", "package-lock.json"), ("bun", "bun.lock")] {
        let sandbox = Sandbox::new();
        let project = RebaseProject::without_manager(&sandbox, "app");
        project.write(lock_file, "");
        std::fs::remove_dir_all(project.directory.join("node_modules")).unwrap();
        install_stand_in(&sandbox.directory("bin"), manager);
        let mut session = project
            .launch
            .path_first(sandbox.directory("bin"))
            .session();
        assert_contains!(
            session.call("rebase_doctor", json!({})).failed(),
            format!("`{manager} install`")
        );
        assert!(project.events("manager").is_empty());
    }
}

#[test]
#[cfg(unix)]
fn under_a_desktop_editors_path_the_projects_nvm_version_is_found() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::without_manager(&sandbox, "app");
    project.write("pnpm-lock.yaml", "");
    let version = |name: &str| {
        sandbox
            .home()
            .join(format!(".nvm/versions/node/{name}/bin"))
    };
    for name in ["v9.11.2", "v22.9.0", "v22.12.0", "v24.1.0"] {
        rebase_project::install_program(&programs::node(), &version(name), "node");
        rebase_project::install_program(
            &programs::node_modules().join(".bin/pnpm"),
            &version(name),
            "pnpm",
        );
    }
    let mut session = project
        .launch
        .envs(OFFLINE)
        .env("PATH", sandbox.directory("empty"))
        .session();
    for (count, wanted, chosen) in [(1, "lts/*", "v24.1.0"), (2, "v22\r\n", "v22.12.0")] {
        project.write(".nvmrc", wanted);
        session.call("rebase_doctor", json!({})).ok();
        assert_contains!(
            project.wait_for("command", count).variables["PATH"],
            version(chosen).display()
        );
    }
}

#[test]
fn edge_33_a_missing_or_broken_package_manager_is_an_error_that_says_where_we_looked() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::without_manager(&sandbox, "app");
    project.write("bun.lock", "");
    let empty = sandbox.directory("empty");
    let mut session = project.launch.env("PATH", &empty).session();
    for tool in ["rebase_dev_start", "rebase_doctor"] {
        assert_contains!(
            session.call(tool, json!({})).failed(),
            "Cannot find bun",
            empty.display(),
            ".bun"
        );
    }

    let broken = empty.join(programs::executable_name("bun"));
    std::fs::copy(programs::binary("rebase-stand-in"), &broken).unwrap();
    write_file(broken, "#!/no/such/interpreter\n");
    assert_contains!(
        session.call("rebase_doctor", json!({})).failed(),
        "Error spawning command"
    );
    assert_contains!(
        session.call("rebase_dev_start", json!({})).failed(),
        "could not start"
    );
    assert_contains!(
        session.call("rebase_dev_stop", json!({})).ok(),
        "not running"
    );
}

#[test]
#[cfg(windows)]
fn a_cmd_launcher_in_a_path_with_spaces_gets_its_arguments_intact() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::without_manager(&sandbox, "my app");
    project.write("pnpm-lock.yaml", "");
    let programs = sandbox.directory("Program Files (x86)");
    install_stand_in(&programs, "inner");
    write_file(programs.join("pnpm"), "#!/bin/sh\nexit 9\n");
    write_file(programs.join("pnpm.cmd"), "@\"%~dp0inner.exe\" %*\r\n");
    let mut session = project.launch.path_first(programs).session();
    session
        .call(
            "rebase_db_branch_create",
            json!({"name": "a-1", "from": "b_2"}),
        )
        .ok();
    assert_eq!(project.commands(), ["db branch create a-1 --from b_2"]);
}
