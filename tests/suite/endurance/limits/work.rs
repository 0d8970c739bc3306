//! Calls that run too long, and calls that wait for a person.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseProject, Sandbox, assert_contains, column, json};

use super::{Capped, zeros};

fn remote() -> Capped {
    Capped::with(|launch, proxy| {
        launch
            .envs(proxy.proxy_environment())
            .env("REBASE_BASE_URL", "http://shop.invalid")
    })
}

#[test]
fn a_backend_or_a_command_past_its_time_is_given_up_by_the_name_of_the_limit() {
    let mut capped = Capped::with(|launch, _| launch.env("REBASE_MCP_TIMEOUT", "1"));
    assert_contains!(capped.read(Response::hang()).failed(), "within 1 s");

    let sandbox = Sandbox::new();
    let project = RebaseProject::new(&sandbox, "app");
    project.behave(json!({"hold": true}));
    let launch = project.launch.env("REBASE_MCP_COMMAND_TIMEOUT", "1");
    let failure = launch
        .capped()
        .session()
        .call("rebase_db_migrate", json!({}));
    assert_contains!(failure.failed(), "REBASE_MCP_COMMAND_TIMEOUT");
}

#[test]
fn the_oldest_call_that_awaits_approval_makes_room() {
    let mut capped = remote();
    // Gives the codes that were offered, and those that still wait.
    let mut refuse = |count: usize, size: usize| {
        let call = |number| {
            let data = json!({"number": number, "text": "x".repeat(size)});
            let refusal = capped
                .session
                .call("create_document", json!({"collection": "a", "data": data}));
            let (_, code) = refusal.text().split_once("rebase-mcpd approve ").unwrap();
            code[..8].to_owned()
        };
        let offered: Vec<_> = (0..count).map(call).collect();
        let waiting = capped.launch.run(&["approve", "--json"]).ok().json();
        (offered, column(&waiting, "code"))
    };
    let (offered, waiting) = refuse(101, 1);
    assert_eq!(waiting, json!(offered[1..]));
    let (offered, waiting) = refuse(9, 8_000_000);
    assert_eq!(waiting, json!(offered[1..]));
}

#[test]
fn calls_of_tiny_values_await_approval_in_the_room_of_their_text() {
    let mut capped = remote();
    for number in 0..6 {
        let arguments = format!(
            r#"{{"collection":"a{number}","data":{{"a":{}}}}}"#,
            zeros(490_000)
        );
        assert_contains!(capped.call("create_document", &arguments), "not local");
    }
}
