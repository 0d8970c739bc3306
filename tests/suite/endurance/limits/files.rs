//! Files that are sent, fetched, or read from a project.

use std::fs::File;
use std::path::Path;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Sandbox, assert_contains, json, write_file};

use super::Capped;

/// A gibibyte that takes no room on the disk.
fn write_huge(path: &Path) {
    write_file(path, "");
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(1 << 30).unwrap();
}

#[test]
fn a_file_past_its_limit_is_refused_by_its_name_in_both_directions() {
    let mut capped = Capped::with(|launch, mock| {
        let launch = launch
            .without_env("REBASE_BASE_URL")
            .without_env("REBASE_API_TOKEN");
        launch.env("POCKETBASE_URL", mock.url())
    });
    let file = json!({"name": "a.bin", "base64": "A".repeat(15 << 20)});
    let upload = json!({"collection": "a", "data": {"file": file}});
    assert_contains!(
        capped.session.call("pb_create_record", upload).failed(),
        "10 MiB"
    );
    assert!(capped.mock.requests().is_empty());

    capped.mock.on("GET /api/files/*", Response::endless());
    let download = json!({"collection": "a", "recordId": "b", "filename": "c"});
    assert_contains!(
        capped.session.call("pb_download_file", download).failed(),
        "10 MiB"
    );
}

#[test]
fn a_project_file_past_its_limit_is_reported_by_its_name() {
    let mut capped = Capped::new();
    for name in [".env", ".rebase/state.json"] {
        let workspace = capped.sandbox.workspace(&format!("huge-{}", name.len()));
        write_huge(&workspace.join(name));
        let arguments = json!({"project": workspace}).to_string();
        assert_contains!(capped.call("list_roles", &arguments), name, "4 MiB");
    }
}

#[test]
fn an_editors_file_past_its_limit_is_reported_by_its_name() {
    let sandbox = Sandbox::new();
    let workspace = sandbox.workspace("app");
    write_huge(&workspace.join(".mcp.json"));
    let launch = sandbox.launch().dir(workspace).capped();
    assert_contains!(
        launch.run(&["init", "--agent", "claude"]).exits(1).output(),
        "10 MiB"
    );
}
