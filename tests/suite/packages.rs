//! Each way of installing, outside the checkout and with an empty home, ends in a real tool call.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::programs::{VERSION, binaries, node_modules, repository};
use rebase_mcp_tests::{
    Launch, MockServer, PocketBase, Run, Sandbox, Session, Value, assert_contains, json, write_file,
};

/// Someone with a PocketBase that holds one note, and with Node 24 and pnpm.
struct User {
    sandbox: Sandbox,
    pocketbase: PocketBase,
    launch: Launch,
}

impl User {
    fn new() -> Self {
        let (sandbox, pocketbase) = (Sandbox::new(), PocketBase::start());
        pocketbase.create_collection("notes", &[("title", "text")]);
        pocketbase.create_record("notes", json!({"title": "installed and working"}));
        let launch = sandbox
            .launch()
            .without_env("REBASE_MCPD_HOME")
            .path_first(node_modules().join(".bin"));
        let launch = launch.env("npm_config_update_notifier", "false");
        User {
            sandbox,
            pocketbase,
            launch,
        }
    }

    fn project(&self, name: &str) -> (PathBuf, Launch) {
        let directory = self.sandbox.pocketbase_workspace(name);
        let variables = self
            .pocketbase
            .environment()
            .into_iter()
            .map(|(name, value)| format!("{name}={value}\n"));
        write_file(directory.join(".env"), variables.collect::<String>());
        (directory.clone(), self.launch.dir(directory))
    }

    /// Runs a packing script, and returns the files that it names.
    fn pack(&self, script: &str, binaries: &Path, options: &[&str]) -> Vec<PathBuf> {
        let mut command = Command::new(repository().join("packaging").join(script));
        command
            .arg("--binaries")
            .arg(binaries)
            .arg("--out")
            .arg(self.out())
            .args(options);
        command.env("npm_config_cache", self.sandbox.root().join("npm-cache"));
        Run::of(&mut command, b"")
            .ok()
            .stdout
            .lines()
            .map(PathBuf::from)
            .collect()
    }

    fn manifest(&self, tarball: &Path) -> Value {
        let tarball = tarball.to_str().unwrap();
        run(
            &self.launch,
            &["tar", "-xzOf", tarball, "package/package.json"],
        )
        .json()
    }

    fn out(&self) -> PathBuf {
        self.sandbox.root().join("packages")
    }
}

#[track_caller]
fn run(launch: &Launch, words: &[&str]) -> Run {
    Run::of(launch.command(words[0]).args(&words[1..]), b"").ok()
}

/// Starts the project's `.mcp.json` entry as an editor would, and reads the note through it.
#[track_caller]
fn read_note_as_editor(project: &Path, launch: &Launch) -> Session {
    let file: Value =
        serde_json::from_slice(&fs::read(project.join(".mcp.json")).unwrap()).unwrap();
    let entry = &file["mcpServers"]["rebase"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = launch.command(text(&entry["command"]));
    command.args(entry["args"].as_array().into_iter().flatten().map(text));
    command.envs(
        entry["env"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name, text(value))),
    );
    let mut session = launch.session_over(command);
    session.open();
    let notes = session
        .call("pb_list_records", json!({"collection": "notes"}))
        .ok();
    assert_contains!(notes, "installed and working");
    session
}

/// `packaging/test-cargo-install` runs this one on what `cargo install` built.
#[test]
fn binaries_on_path_take_a_new_user_from_init_to_a_tool_call() {
    let user = User::new();
    let (project, launch) = user.project("notes");
    let launch = launch.path_first(binaries());
    run(&launch, &["rebase-mcpd", "init", "--agent", "claude"]);
    read_note_as_editor(&project, &launch);
}

#[test]
fn the_inspector_connects_through_what_init_wrote_and_finds_no_schema_problem() {
    let user = User::new();
    let (pocketbase, rebase) = (
        user.project("notes").1,
        user.launch.dir(user.sandbox.workspace("shop")),
    );
    let inspect = |launch: &Launch, options: &[&str]| {
        let launch = launch
            .path_first(binaries())
            .env("MCP_INSPECTOR_SECRET_STORE", "memory");
        run(&launch, &["rebase-mcpd", "init", "--agent", "claude"]);
        let opening = [
            "mcp-inspector",
            "--cli",
            "--config",
            ".mcp.json",
            "--server",
            "rebase",
        ];
        run(&launch, &[&opening, options].concat())
    };
    for (launch, tool) in [
        (&pocketbase, "pb_list_records"),
        (&rebase, "list_documents"),
    ] {
        let listing = inspect(launch, &["--method", "tools/list", "--strict"]);
        assert_contains!(listing.stdout, tool);
        // Findings below error severity are printed, but do not fail the command.
        let mut remarks = listing.stderr.lines().filter(|line| !line.is_empty());
        assert!(
            remarks.all(|line| line.starts_with("[mcp-inspector]")),
            "{}",
            listing.stderr
        );
    }
    let call = [
        "--method",
        "tools/call",
        "--tool-name",
        "pb_list_records",
        "--tool-arg",
        "collection=notes",
    ];
    assert_contains!(inspect(&pocketbase, &call).stdout, "installed and working");
}

#[test]
fn the_archive_matches_its_checksum_and_works_once_unpacked() {
    let user = User::new();
    let archive = user.pack("pack-archive", &binaries(), &[]).remove(0);
    let name = archive.file_name().unwrap().to_str().unwrap();
    let checked = run(
        &user.launch.dir(user.out()),
        &["shasum", "--check", "SHA256SUMS"],
    );
    assert_eq!(checked.stdout, format!("{name}: OK\n"));

    run(&user.launch, &["tar", "-xzf", archive.to_str().unwrap()]);
    let unpacked = user.sandbox.home().join(name.trim_end_matches(".tar.gz"));
    assert!(unpacked.join("LICENSE").is_file() && unpacked.join("docs/setup.md").is_file());
    let (project, launch) = user.project("notes");
    let launch = launch.path_first(unpacked);
    run(&launch, &["rebase-mcpd", "init", "--agent", "claude"]);
    read_note_as_editor(&project, &launch);
}

#[test]
fn the_npm_tarballs_serve_upstreams_entry_under_npm_and_pnpm() {
    let user = User::new();
    let tarballs = user.pack("pack-npm", &binaries(), &[]);
    let tarballs: Vec<&str> = tarballs.iter().map(|path| path.to_str().unwrap()).collect();
    let empty_registry = MockServer::answering(Response::json(404, json!({})));
    let registry = format!("--registry={}", empty_registry.url());

    for (manager, command, first_argument) in [("npm", "npx", "--no"), ("pnpm", "pnpm", "exec")] {
        let (project, launch) = user.project(manager);
        let entry = json!({"command": command, "args": [first_argument, "rebase-mcp"], "env": {"REBASE_PROJECT_DIR": "."}});
        let upstreams = format!("{:#}\n", json!({"mcpServers": {"rebase": entry}}));
        write_file(project.join(".mcp.json"), &upstreams);
        write_file(project.join("package.json"), "{}");
        run(
            &launch,
            &[
                &[manager, "add", "-D", "--ignore-scripts", &registry],
                &tarballs[..],
            ]
            .concat(),
        );

        assert!(read_note_as_editor(&project, &launch).close().success());
        run(
            &launch,
            &[
                command,
                first_argument,
                "--",
                "rebase-mcpd",
                "init",
                "--agent",
                "claude",
            ],
        );
        assert_eq!(
            fs::read_to_string(project.join(".mcp.json")).unwrap(),
            upstreams
        );

        let launcher = |name: &str| launch.command(project.join("node_modules/.bin").join(name));
        let mut session = launch.session_over(launcher("rebase-mcp"));
        session.open();
        #[cfg(target_os = "linux")]
        assert!(
            fs::read_link(format!("/proc/{}/exe", session.pid()))
                .unwrap()
                .ends_with("bin/rebase-mcp"),
            "Node stayed in the middle"
        );
        session.close();

        // Before 22.15, Node has no execve, and stays as the parent.
        let old_node = user.sandbox.root().join("old-node.cjs");
        write_file(&old_node, "delete process.execve");
        let option = format!("--require={}", old_node.display());
        assert!(
            read_note_as_editor(&project, &launch.env("NODE_OPTIONS", &option))
                .close()
                .success()
        );
        user.sandbox.run(&["stop"]).ok();
        Run::of(
            launcher("rebase-mcpd")
                .arg("status")
                .env("NODE_OPTIONS", &option),
            b"",
        )
        .exits(3);
    }
}

#[test]
fn windows_binaries_are_packed_from_here_and_a_stale_build_is_refused() {
    let user = User::new();
    let built = user.sandbox.directory("built");
    let build = |version: &str| {
        for name in ["rebase-mcp.exe", "rebase-mcpd.exe"] {
            write_file(
                built.join(name),
                format!("MZ rebase-mcpd-release:{version}"),
            );
        }
    };
    let target = ["--target", "x86_64-pc-windows-msvc"];
    build(VERSION);
    let archive = user.pack("pack-archive", &built, &target).remove(0);
    let tarball = user.pack("pack-npm", &built, &target).remove(1);

    assert_contains!(
        String::from_utf8_lossy(&fs::read(&archive).unwrap()),
        "msvc/rebase-mcpd.exe"
    );
    let manifest = user.manifest(&tarball);
    let tarball = tarball.to_str().unwrap();
    assert_contains!(
        run(&user.launch, &["tar", "-tzf", tarball]).stdout,
        "package/bin/rebase-mcp.exe"
    );
    assert_eq!(
        (&manifest["name"], &manifest["os"]),
        (&json!("rebase-mcpd-win32-x64"), &json!(["win32"]))
    );
    assert_eq!(
        fs::read_to_string(user.out().join("SHA256SUMS"))
            .unwrap()
            .lines()
            .count(),
        3
    );

    build("0.0.0");
    let mut stale = Command::new(repository().join("packaging/pack-archive"));
    let stale = Run::of(stale.arg("--binaries").arg(&built).args(target), b"").exits(1);
    assert_contains!(stale.stderr, format!("is not release {VERSION}"));
}

#[test]
fn only_launchers_packed_for_a_registry_take_binaries_from_one() {
    let user = User::new();
    let built = user.sandbox.directory("built");
    for name in ["rebase-mcp", "rebase-mcpd"] {
        write_file(
            built.join(name),
            format!("#!/bin/sh\necho rebase-mcpd-release:{VERSION} \"$@\"\n"),
        );
    }
    let registry = MockServer::answering(Response::json(404, json!({})));
    for tarball in user.pack("pack-npm", &built, &["--for-registry"]) {
        let mut manifest = user.manifest(&tarball);
        let name = manifest["name"].as_str().unwrap().to_owned();
        manifest["dist"] = json!({"tarball": format!("{}/{name}.tgz", registry.url())});
        let listing = json!({"name": name, "dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}});
        registry.on(&format!("GET /{name}"), Response::json(200, listing));
        let bytes = Response::bytes(200, "application/octet-stream", fs::read(tarball).unwrap());
        registry.on(&format!("GET /{name}.tgz"), bytes);
    }
    let unpublished = user.pack("pack-npm", &built, &[]).remove(0);
    for manager in ["npm", "pnpm"] {
        let add = |name: &str, package: &str| {
            let (project, launch) = user.project(&format!("{manager}-{name}"));
            write_file(project.join("package.json"), "{}");
            run(
                &launch,
                &[manager, "add", "-D", "--registry", &registry.url(), package],
            );
            let mut shim = launch.command(project.join("node_modules/.bin/rebase-mcp"));
            Run::of(shim.arg("two words"), b"")
        };
        let answer = add("by-name", "rebase-mcpd").ok().stdout;
        assert_eq!(answer, format!("rebase-mcpd-release:{VERSION} two words\n"));
        let alone = add("from-file", unpublished.to_str().unwrap()).exits(1);
        assert_contains!(alone.stderr, "is not installed", "Add its tarball");
    }
}
