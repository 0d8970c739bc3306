//! What `init` keeps of a file that is already there.

use std::fs;

use rebase_mcp_tests::{assert_contains, assert_lacks, json};

use super::{CASCADE, Project};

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
