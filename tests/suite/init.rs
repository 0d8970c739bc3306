//! `rebase-mcpd init`: what it writes for each editor, and what it leaves alone.

use std::fs;
use std::path::PathBuf;

use rebase_mcp_tests::programs::{binaries, binary};
use rebase_mcp_tests::{
    Launch, Run, Sandbox, Value, assert_contains, assert_lacks, json, write_file,
};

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
const CASCADE: &str = "../.codeium/windsurf/mcp_config.json";

/// A Rebase project of a user who has only our binaries on `PATH`.
pub struct Project {
    pub sandbox: Sandbox,
    pub directory: PathBuf,
    pub launch: Launch,
}

impl Project {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let directory = sandbox.workspace("shop");
        let launch = sandbox.launch().dir(&directory).env("PATH", binaries());
        Project {
            launch: launch.without_env("REBASE_MCPD_HOME"),
            sandbox,
            directory,
        }
    }

    pub fn init(&self, editors: &str) -> Run {
        self.launch.run(&["init", "--agent", editors])
    }

    fn remove(&self, editors: &str) -> Run {
        self.launch.run(&["init", "--agent", editors, "--remove"])
    }

    pub fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        write_file(self.directory.join(file), text);
    }

    pub fn write_entry(&self, file: &str, entry: Value) {
        self.write(file, json!({"mcpServers": {"rebase": entry}}).to_string());
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.directory.join(file)).unwrap()
    }

    fn has(&self, file: &str) -> bool {
        self.directory.join(file).exists()
    }

    fn entry(&self, file: &str) -> Value {
        let key = if file.starts_with(".vscode") {
            "servers"
        } else {
            "mcpServers"
        };
        serde_json::from_str::<Value>(&self.read(file)).unwrap()[key]["rebase"].take()
    }
}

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
fn upstreams_entry_is_replaced_in_place_and_keeps_its_settings() {
    let json = |launch: &str| {
        format!(
            "\u{feff}{{\r\n\t// ours\r\n\t\"mcpServers\": {{\r\n\t\t\"Rebase\": {{\r\n\t\t\t{launch},\r\n\
             \t\t\t\"env\": {{ \"REBASE_PROJECT_DIR\": \".\", \"REBASE_API_TOKEN\": \"rk_live_kept\" }}, /* narrow */\n\
             \t\t\t\"timeout\": 1.50,\r\n\t\t}},\r\n\t\t\"alpha\": {{\"command\": \"a\"}},\r\n\t}},\r\n}}"
        )
    };
    let toml = |launch: &str| {
        format!(
            "\u{feff}model = 'o' # mine\r\n\r\n[mcp_servers.rebase]\r\n{launch} # pinned\r\n\r\n\
             [mcp_servers.rebase.env]\nREBASE_API_TOKEN = \"rk_live_kept\"\r\n\r\n[other]\r\nn = 0x10\r\n"
        )
    };
    let project = Project::new();
    project.write(
        ".gemini/settings.json",
        json(r#""command": "npx", "args": ["-y", "@rebasepro/mcp@latest"]"#),
    );
    project.write(
        ".codex/config.toml",
        toml("command = \"pnpm\"\r\nargs = [\"exec\", \"rebase-mcp\"]"),
    );

    let run = project.init("gemini,codex").ok();

    assert_eq!(
        project.read(".gemini/settings.json"),
        json(r#""command": "rebase-mcp", "args": []"#)
    );
    assert_eq!(
        project.read(".codex/config.toml"),
        toml("command = \"rebase-mcp\"\r\nargs = []")
    );
    assert_lacks!(run.output(), "rk_live_kept");
}

#[test]
fn adding_then_removing_gives_back_the_same_bytes() {
    let cases = [
        (
            "cursor",
            ".cursor/mcp.json",
            "\u{feff}{\r\n    // team\r\n    \"mcpServers\": {\r\n        \"z\": {\"url\": \"http://z.invalid\"}, // last\r\n    },\r\n}\r\n",
        ),
        (
            "cursor",
            ".cursor/mcp.json",
            "{\n  \"mcpServers\": {\n    // none yet\n  }\n}\n",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "{\n\t\"theme\": \"\\u00e9\",\n\t\"big\": 12345678901234567890123\n}",
        ),
        (
            "codex",
            ".codex/config.toml",
            "# top\r\nmodel = \"o\"\r\n\r\n[mcp_servers.z]\r\ncommand = \"z\"\r\n\r\n[tail]\r\nwhen = 2026-01-02\r\n# closing\r\n",
        ),
        (
            "codex",
            ".codex/config.toml",
            "model = \"o\"\n# effort = \"high\"\n",
        ),
        ("codex", ".codex/config.toml", "# only a comment\n"),
        (
            "codex",
            ".codex/config.toml",
            "mcp_servers.z.command = \"z\"\n",
        ),
    ];
    for (editor, file, original) in cases {
        let project = Project::new();
        project.write(file, original);
        project.init(editor).ok();
        let added = project.read(file);
        assert_contains!(added, "rebase-mcp");
        if original.contains('\r') {
            assert_eq!(added.matches("\r\n").count(), added.matches('\n').count());
        }
        project.remove(editor).ok();
        assert_eq!(project.read(file), original, "by way of:\n{added}");
    }
}

#[test]
fn a_file_that_cannot_be_edited_is_left_alone_and_the_entry_is_printed() {
    let entry = |entry: &str| format!(r#"{{"mcpServers": {{"rebase": {entry}}}}}"#).into_bytes();
    let cases: [(Vec<u8>, &str); 10] = [
        (
            b"{\n\"token\": \"rk_live_hidden\" \"b\": 1}".into(),
            "line 2",
        ),
        (b"[]".into(), "does not hold an object"),
        (b"\xff\xfe{\0}\0".into(), "UTF-8"),
        (br#"{"mcpServers": []}"#.into(), "not a table"),
        (
            br#"{"mcpServers": {}, "mcpServers": {}}"#.into(),
            "appears twice",
        ),
        ("[".repeat(100_000).into(), "not valid JSON"),
        (vec![b' '; 11 << 20], "10 MiB"),
        (
            entry(r#"{"url": "https://app.invalid/mcp"}"#),
            "some other server",
        ),
        (
            entry(r#"{"command": "op", "args": ["run", "--", "rebase-mcp"]}"#),
            "may be a wrapper",
        ),
        (entry(r#"{"command": "rebase-mcp", "env": ["A=b"]}"#), "env"),
    ];
    for (original, cause) in cases {
        let project = Project::new();
        project.write(".mcp.json", &original);
        let run = project.init("claude,cursor").exits(1);
        assert_contains!(run.output(), cause, r#""command": "rebase-mcp""#);
        assert_lacks!(run.output(), "rk_live_hidden");
        assert!(fs::read(project.directory.join(".mcp.json")).unwrap() == original);
        assert!(project.has(".cursor/mcp.json"));
    }

    let project = Project::new();
    project.write(".codex/config.toml", "a = 1\ntoken = rk_live_hidden\n");
    let run = project.init("codex").exits(1);
    assert_contains!(run.output(), "line 2", "[mcp_servers.rebase]");
    assert_lacks!(run.output(), "rk_live_hidden");
}

#[test]
fn remove_spares_other_servers_and_another_projects_entry() {
    let project = Project::new();
    let elsewhere = json!({"command": "rebase-mcp", "env": {
        "REBASE_PROJECT_DIR": project.sandbox.workspace("blog"),
        "REBASE_API_TOKEN": "rk_live_blog",
    }});
    let remote = json!({"url": "https://app.invalid/mcp"});
    project.write_entry(CASCADE, elsewhere.clone());
    project.write_entry(".mcp.json", remote.clone());

    project.remove("claude,windsurf").ok();
    assert_contains!(
        project.init("windsurf").exits(1).output(),
        "REBASE_API_TOKEN"
    );

    assert_eq!(
        [project.entry(CASCADE), project.entry(".mcp.json")],
        [elsewhere, remote]
    );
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

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_and_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::new();
    project.write("../dotfiles/mcp.json", "{}");
    let target = project.sandbox.home().join("dotfiles/mcp.json");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, project.directory.join(".mcp.json")).unwrap();

    project.init("claude").ok();

    assert!(project.directory.join(".mcp.json").is_symlink());
    assert_contains!(fs::read_to_string(&target).unwrap(), "rebase-mcp");
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
}
