//! What `init` writes for each editor.

use std::fs;

use rebase_mcp_tests::programs::binary;
use rebase_mcp_tests::{assert_contains, assert_lacks, json};

use super::{CASCADE, Project};

const EVERY_EDITOR: &str = "claude,cursor,gemini,codex,kiro,vscode,windsurf";
const TEAM_FILES: [&str; 6] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".vscode/mcp.json",
    ".devin/mcp_config.json",
];
const KIRO: &str = ".kiro/settings/mcp.json";

#[test]
fn each_editor_gets_its_own_form_once_and_loses_it_again() {
    let project = Project::new();
    let inner = project.sandbox.directory("shop/backend/src");
    project
        .launch
        .dir(inner)
        .run(&["init", "--agent", EVERY_EDITOR])
        .ok();

    for file in [
        ".mcp.json",
        ".gemini/settings.json",
        ".devin/mcp_config.json",
    ] {
        assert_eq!(
            project.entry(file),
            json!({"command": "rebase-mcp"}),
            "{file}"
        );
    }
    let env = json!({"REBASE_PROJECT_DIR": "${workspaceFolder}"});
    assert_eq!(
        project.entry(".cursor/mcp.json"),
        json!({"command": "rebase-mcp", "env": env})
    );
    assert_eq!(
        project.entry(".vscode/mcp.json"),
        json!({"type": "stdio", "command": "rebase-mcp", "env": env})
    );
    assert_eq!(
        project.read(".codex/config.toml"),
        "[mcp_servers.rebase]\ncommand = \"rebase-mcp\"\n"
    );
    let absolute =
        json!({"command": binary("rebase-mcp"), "env": {"REBASE_PROJECT_DIR": project.directory}});
    assert_eq!(
        [project.entry(KIRO), project.entry(CASCADE)],
        [absolute.clone(), absolute]
    );

    let files = [&TEAM_FILES[..], &[KIRO, CASCADE]].concat();
    let contents = || {
        files
            .iter()
            .map(|file| project.read(file))
            .collect::<Vec<_>>()
    };
    let before = contents();
    let again = project.init(EVERY_EDITOR).ok();
    assert_eq!(again.stdout.matches("already set up").count(), files.len());
    assert_eq!(contents(), before);

    project.launch.run(&["init", "--remove"]).ok();
    assert!(!files.iter().any(|file| project.has(file)) && !project.has(".kiro"));
    assert!(!project.sandbox.state().exists(), "init needs no daemon");
}

#[test]
fn a_project_that_depends_on_the_package_starts_its_own_copy() {
    for (lock_file, command, arguments) in [
        ("pnpm-lock.yaml", "pnpm", json!(["exec", "rebase-mcp"])),
        ("package-lock.json", "npx", json!(["--no", "rebase-mcp"])),
        (
            "yarn.lock",
            "yarn",
            json!(["run", "--silent", "rebase-mcp"]),
        ),
        (
            "bun.lock",
            "bun",
            json!(["x", "--no-install", "rebase-mcp"]),
        ),
    ] {
        let project = Project::new();
        project.write(
            "package.json",
            r#"{"devDependencies": {"rebase-mcpd": "*", "@rebasepro/mcp": "*"}}"#,
        );
        project.write(lock_file, "");
        let run = project.init("claude").ok();
        assert_eq!(
            project.entry(".mcp.json"),
            json!({"command": command, "args": arguments})
        );
        assert_contains!(run.output(), "remove @rebasepro/mcp");
    }
}

#[test]
fn a_directory_without_a_marker_is_named_and_a_missing_shim_is_reported() {
    let project = Project::new();
    fs::remove_file(project.directory.join("rebase.json")).unwrap();
    let run = project
        .launch
        .env("PATH", "")
        .run(&["init", "--agent", "claude"])
        .ok();
    assert_eq!(
        project.entry(".mcp.json")["env"],
        json!({"REBASE_PROJECT_DIR": "."})
    );
    assert_contains!(run.output(), "rebase-mcp is not on PATH");
}

#[test]
fn a_moved_state_directory_is_forwarded_without_its_path() {
    let project = Project::new();
    let moved = project.sandbox.root().join("moved");
    let launch = project.launch.env("REBASE_MCPD_HOME", &moved);
    project.write(
        ".codex/config.toml",
        "[mcp_servers.rebase]\ncommand = 'rebase-mcp'\nenv_vars = ['A']\n",
    );
    for _ in 0..2 {
        launch.run(&["init", "--agent", EVERY_EDITOR]).ok();
    }

    for file in TEAM_FILES {
        assert_contains!(project.read(file), "REBASE_MCPD_HOME");
        assert_lacks!(
            project.read(file),
            project.sandbox.root().file_name().unwrap().display()
        );
    }
    assert_contains!(
        project.read(".codex/config.toml"),
        r#"env_vars = ["A", "REBASE_MCPD_HOME"]"#
    );
    assert_eq!(
        project.entry(CASCADE)["env"]["REBASE_MCPD_HOME"],
        json!(moved)
    );
}

#[test]
fn editors_are_offered_and_nothing_is_written_unasked() {
    let project = Project::new();
    assert_contains!(
        project.launch.run(&["init"]).exits(1).stderr,
        "no editor",
        "--agent"
    );
    project.sandbox.directory(".codex");
    project.sandbox.directory("shop/.cursor");

    assert_contains!(
        project.launch.run(&["init"]).exits(1).stderr,
        "--agent cursor,codex"
    );
    let preview = project.launch.run(&["init", "--dry-run"]).ok();
    assert_contains!(preview.stdout, ".cursor/mcp.json", "[mcp_servers.rebase]");
    assert_contains!(
        project
            .sandbox
            .run(&["init", "--agent", "cursor"])
            .exits(1)
            .stderr,
        "project"
    );
    assert!(
        ![".cursor/mcp.json", ".codex", "../.cursor"]
            .iter()
            .any(|file| project.has(file))
    );

    project.launch.run(&["init", "--yes"]).ok();
    assert!(
        project.has(".cursor/mcp.json")
            && project.has(".codex/config.toml")
            && !project.has(".mcp.json")
    );
}
