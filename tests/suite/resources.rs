//! The schema sources that a project offers as resources.

use rebase_mcp_tests::*;

fn uris(session: &mut Session) -> Vec<String> {
    let listing = session.result("resources/list", json!({}));
    let resources = listing["resources"].as_array().unwrap().iter();
    resources
        .map(|resource| resource["uri"].as_str().unwrap().to_owned())
        .collect()
}

/// The resource's text, or the error's message.
fn read(session: &mut Session, uri: &str) -> String {
    let response = session.request("resources/read", json!({"uri": uri}));
    let text = response["result"]["contents"][0]["text"].as_str();
    text.or(response["error"]["message"].as_str())
        .unwrap()
        .to_owned()
}

#[test]
fn collections_are_listed_and_read_in_both_eras() {
    let sandbox = Sandbox::new();
    let project = sandbox.workspace("app");
    for name in [
        "books.ts",
        "my #1.ts",
        "index.ts",
        "types.d.ts",
        "notes.md",
        "nested/deep.ts",
    ] {
        write_file(
            project.join("config/collections").join(name),
            format!("// {name}"),
        );
    }
    for era in Era::BOTH {
        let mut session = sandbox.launch().dir(&project).era(era).session();
        assert!(session.opening()["capabilities"]["resources"].is_object());
        let listed = uris(&mut session);
        assert_eq!(
            listed,
            [
                "rebase://collections/books",
                "rebase://collections/my%20%231"
            ]
        );
        assert_eq!(read(&mut session, &listed[1]), "// my #1.ts");
        let contents = session.result("resources/read", json!({"uri": listed[0]}));
        assert_eq!(contents["contents"][0]["mimeType"], "text/typescript");
        let templates = session.result("resources/templates/list", json!({}));
        assert_eq!(
            templates["resourceTemplates"][0]["uriTemplate"],
            "rebase://collections/{name}"
        );
        assert_contains!(
            read(&mut session, "rebase://collections/no"),
            "Collection \"no\" not found."
        );
        assert_contains!(read(&mut session, "rebase://other"), "Unknown resource");
    }
    assert!(uris(&mut sandbox.launch().session()).is_empty());
}

#[test]
fn from_0_31_tables_are_listed_and_both_spellings_are_read() {
    let sandbox = Sandbox::new();
    let project = sandbox.workspace("app");
    write_file(
        project.join("node_modules/@rebasepro/cli/package.json"),
        r#"{"version":"0.31.0"}"#,
    );
    write_file(project.join("backend/schema/books.ts"), "// books");
    let mut session = sandbox.launch().dir(&project).session();
    assert_eq!(uris(&mut session), ["rebase://tables/books"]);
    assert_eq!(read(&mut session, "rebase://tables/books"), "// books");
    assert_eq!(read(&mut session, "rebase://collections/books"), "// books");

    let manifest =
        json!({"apps": {"web": {"type": "static"}, "api": {"type": "backend", "tables": "db"}}});
    write_file(project.join("rebase.json"), manifest.to_string());
    write_file(project.join("db/authors.ts"), "");
    assert_eq!(uris(&mut session), ["rebase://tables/authors"]);
}

#[test]
fn edge_36_the_schema_is_found_at_the_root_and_under_app() {
    let sandbox = Sandbox::new();
    for (name, backend) in [("flat", "backend"), ("nested", "app/backend")] {
        let project = sandbox.workspace(name);
        let mut session = sandbox.launch().dir(&project).session();
        assert_contains!(
            read(&mut session, "rebase://schema"),
            "No backend directory found."
        );
        write_file(project.join(backend).join("src/index.ts"), "");
        assert_contains!(
            read(&mut session, "rebase://schema"),
            "Generated schema not found at"
        );
        write_file(project.join(backend).join("src/schema.generated.ts"), name);
        assert_eq!(uris(&mut session), ["rebase://schema"]);
        assert_eq!(read(&mut session, "rebase://schema"), name);
    }
}

#[test]
fn edge_37_no_name_leaves_its_folder_and_no_setting_leaves_the_project() {
    let sandbox = Sandbox::new();
    let project = sandbox.workspace("app");
    write_file(project.join("config/collections/books.ts"), "");
    write_file(project.join("config/collections_private/x.ts"), "private");
    write_file(sandbox.home().join("app_private/x.ts"), "private");
    let manifest = json!({"apps": {"api": {"type": "backend", "tables": "../app_private"}}});
    write_file(project.join("rebase.json"), manifest.to_string());
    let mut session = sandbox.launch().dir(&project).session();
    let absolute = sandbox.home().join("app_private/x").display().to_string();
    for name in [
        "../collections_private/x",
        "../../package",
        "%2e%2e%2Fcollections_private/x",
        "..\\x",
        &absolute,
    ] {
        assert_contains!(
            read(&mut session, &format!("rebase://collections/{name}")),
            "Access denied"
        );
    }
    assert_contains!(read(&mut session, "rebase://tables/x"), "Access denied");
}

#[test]
#[cfg(unix)]
fn a_link_is_followed_only_to_a_source_in_the_project() {
    let sandbox = Sandbox::new();
    let project = sandbox.workspace("app");
    write_file(
        sandbox.home().join("outside/src/schema.generated.ts"),
        "private",
    );
    write_file(project.join(".env"), "private");
    write_file(project.join("shared.ts"), "// shared");
    sandbox.directory("app/collections");
    for (target, link) in [
        (
            "../../outside/src/schema.generated.ts",
            "collections/away.ts",
        ),
        ("../.env", "collections/secrets.ts"),
        ("../.env", "collections/.ts"),
        ("../shared.ts", "collections/shared.ts"),
        ("../outside", "backend"),
    ] {
        std::os::unix::fs::symlink(target, project.join(link)).unwrap();
    }
    let mut session = sandbox.launch().dir(&project).session();
    assert_eq!(uris(&mut session), ["rebase://collections/shared"]);
    assert_eq!(
        read(&mut session, "rebase://collections/shared"),
        "// shared"
    );
    for uri in [
        "rebase://collections/away",
        "rebase://collections/secrets",
        "rebase://collections/",
        "rebase://schema",
    ] {
        assert_contains!(read(&mut session, uri), "Access denied");
    }
}
