//! `rebase-mcp.toml`, its schemas and its expressions.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Session, assert_contains, json, write_file};

use super::{Capped, zeros};

fn tool(name: &str, more: &str) -> String {
    format!(
        "[[tool]]\nname = '{name}'\ndescription = 'Does.'\nmethod = 'POST'\npath = '/a'\n{more}\n"
    )
}

fn session_with(capped: &Capped, file: &str) -> Session {
    write_file(
        capped.sandbox.directory("app").join("rebase-mcp.toml"),
        file,
    );
    capped.launch.session()
}

#[test]
fn a_declaration_past_a_limit_is_refused_by_its_name() {
    let with = |more: String| tool("app_do_it", &more);
    let long = "x".repeat(200_000);
    let nested = (0..9).fold("{ type = 'string' }".to_owned(), |inner, _| {
        format!("{{ type = 'array', items = {inner} }}")
    });
    let capped = Capped::new();
    let daemon = capped.sandbox.daemon_pid();
    for (file, limit) in [
        (format!("a = {}", zeros(2_000_000)), "256 KiB"),
        (
            (0..3000).map(|n| tool(&format!("a_b_{n}"), "")).collect(),
            "50 tools",
        ),
        (format!("instructions = '{long}'"), "1200 bytes"),
        (
            tool(&format!("app_do_{}", &long[..34]), ""),
            "40 characters",
        ),
        (with(format!("title = '{long}'")), "100 bytes"),
        (with(String::new()).replace("Does.", &long), "2000 bytes"),
        (
            with(format!("input_schema.default = {}", zeros(120_000))),
            "8192 bytes",
        ),
        (
            with(format!("input_schema.properties.a = {nested}")),
            "8 levels",
        ),
        (
            with(format!("request = '{}'", "(".repeat(200_000))),
            "2000 bytes",
        ),
    ] {
        assert_contains!(
            session_with(&capped, &file).opening()["instructions"],
            limit
        );
    }
    assert_eq!(capped.sandbox.daemon_pid(), daemon);
}

#[test]
fn an_expression_past_a_limit_is_refused_by_its_name() {
    let text = |length| json!("x".repeat(length)).to_string();
    let many = format!("[{}]", "json,".repeat(70));
    let capped = Capped::new();
    for (expression, reply, limit) in [
        ("json", text(30 << 20), "2 MiB"),
        (&many, text(300_000), "16 MiB"),
        ("json", zeros(490_000), "16 MiB"),
        (
            &format!("{many}|string"),
            text(2_000_000),
            "an expression's work",
        ),
        (
            r#"json|replace("x", json)"#,
            text(1 << 20),
            "an expression's work",
        ),
        (
            &format!("{many}|string"),
            text(450_000),
            "an expression's work",
        ),
        ("json|list", text(2_000_000), "an expression's work"),
    ] {
        capped.mock.once("*", Response::json_text(200, &reply));
        let mut session = session_with(
            &capped,
            &tool("app_do_it", &format!("response = '{expression}'")),
        );
        assert_contains!(session.call("app_do_it", json!({})).failed(), limit);
    }
}
