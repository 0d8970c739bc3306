//! `rebase-mcpd approve`.

use jiff::Timestamp;
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    Pty, Session, ToolResult, Value, assert_contains, assert_lacks, json, write_file,
};

use super::{Staging, code, tighten};
use crate::projects::scene::{Calls, OTHER_REMOTE, REMOTE, TOKEN, changes, new_row};

fn update(session: &mut Session, id: &str, data: Value) -> ToolResult {
    let arguments = json!({"collection": "books", "id": id, "data": data});
    session.call("update_document", arguments)
}

fn waiting(scene: &Staging) -> Value {
    scene.sandbox.run(&["approve", "--json"]).ok().json()
}

#[test]
fn a_person_sees_the_call_and_its_row_and_lets_it_through_once() {
    let scene = Staging::new();
    let row = Response::json(200, json!({"id": 7, "title": "Persuasion"}));
    scene.proxy.on("GET /api/data/books/7", row);
    let mut session = scene.launch.client_name("some-editor").session();
    let mut call = || update(&mut session, "7", json!({"title": "Emma"}));
    let refusal = call().failed();
    assert!(refusal.text().starts_with(&format!(
        "Error: Refusing to run \"update_document\": project \"staging\" points at {REMOTE}, which is not local."
    )));
    assert_contains!(refusal, "REBASE_MCP_ALLOW_REMOTE_WRITES=true");
    assert_eq!(code(&call()), code(&refusal));
    let list = scene.sandbox.run(&["approve"]).ok().stdout;
    assert_contains!(
        list,
        code(&refusal),
        "update_document",
        "staging",
        "some-editor"
    );
    let end: Timestamp = waiting(&scene)[0]["expiresAt"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((300..=600).contains(&end.duration_since(Timestamp::now()).as_secs()));

    let screen = scene.answer(&refusal, "y").ok().stdout;
    assert_contains!(
        screen,
        "some-editor",
        "staging",
        "api.invalid",
        "update_document"
    );
    assert_contains!(
        screen,
        "\"title\": \"Persuasion\"",
        "\"title\": \"Emma\"",
        "\"id\": \"7\""
    );
    assert_eq!(scene.proxy.last_request().bearer(), Some(TOKEN));
    assert_eq!((changes(&scene.proxy), waiting(&scene)), (0, json!([])));
    call().ok();
    assert_ne!(code(&call()), code(&refusal));
    let again = Pty::start(&scene.launch, &["approve", code(&refusal)]).finish();
    assert_contains!(again.exits(1).stdout, "No call is waiting under that code");
    assert_eq!(changes(&scene.proxy), 1);
}

#[test]
fn an_approval_stretches_to_no_other_arguments_tool_project_workspace_or_client() {
    let scene = Staging::new();
    let (mut session, data) = (scene.launch.session(), || json!({"price": 1}));
    session.add("alias", REMOTE);
    scene.answer(&update(&mut session, "7", data()), "yes").ok();

    let elsewhere = scene.launch.dir(scene.sandbox.workspace("blog"));
    let named = |name| json!({"collection": "books", "id": "7", "data": data(), "project": name});
    for refusal in [
        update(&mut session, "8", data()),
        update(&mut session, "7", json!({"price": 2})),
        update(&mut session, "7", json!({"price": "1"})),
        update(&mut session, "7", json!({"price": 1, "role": "admin"})),
        session.call("delete_document", json!({"collection": "books", "id": "7"})),
        session.call("update_document", named("alias")),
        elsewhere
            .session()
            .call("update_document", named("staging")),
        update(
            &mut scene.launch.client_name("other").session(),
            "7",
            data(),
        ),
    ] {
        assert_contains!(refusal.failed(), "not local");
    }
    for url in [OTHER_REMOTE, "http://api.invalid/other"] {
        session.add("staging", url);
        update(&mut session, "7", data()).failed();
    }
    assert_eq!(changes(&scene.proxy), 0);
    session.add("staging", REMOTE);
    update(&mut session, "7", data()).ok();
}

#[test]
fn of_many_identical_calls_at_once_exactly_one_passes() {
    let scene = Staging::new();
    let mut sessions = [(); 4].map(|()| scene.launch.session());
    scene.answer(&sessions[0].write(None), "y").ok();
    let calls = sessions
        .each_mut()
        .map(|session| [(); 5].map(|()| session.start_call("create_document", new_row(None))));
    for (session, ids) in sessions.iter_mut().zip(calls) {
        ids.into_iter().for_each(|id| drop(session.finish_call(id)));
    }
    assert_eq!(changes(&scene.proxy), 1);
}

#[test]
fn nothing_but_a_yes_on_a_terminal_approves() {
    let scene = Staging::new();
    // A client that would accept any question is never asked one.
    let mut session = scene.launch.capability("elicitation", json!({})).session();
    let refusal = session.write(None).failed();
    let piped = scene.launch.stdin("y\n").run(&["approve", code(&refusal)]);
    assert_contains!(piped.exits(1).stderr, "needs a person at a terminal");
    for answer in ["", "n", "yes please"] {
        let refusal = session.write(None).failed();
        assert_contains!(scene.answer(&refusal, answer).exits(1).stdout, "Declined");
    }
    session.write(None).failed();
    assert_eq!(
        (changes(&scene.proxy), session.take_unclaimed()),
        (0, vec![])
    );
}

#[test]
fn an_approval_outlasts_neither_the_daemon_nor_a_read_only_policy() {
    let scene = Staging::new();
    let mut session = scene.launch.session();
    scene.answer(&session.write(None), "y").ok();
    scene.launch.run(&["restart"]).ok();
    scene.answer(&session.write(None).failed(), "y").ok();
    tighten(&scene.launch, "staging");
    assert_contains!(session.write(None).failed(), "is read-only");
    assert_eq!(changes(&scene.proxy), 0);
}

#[test]
fn text_from_agents_and_rows_can_neither_move_the_cursor_nor_forge_a_line() {
    let scene = Staging::new();
    let trick = "\x1b[2J\r\nFORGED\x08\u{9b}1A\u{202e}\u{2028}";
    let long = format!("{trick}{}FORGED", " ".repeat(200));
    let row = Response::json(200, json!({trick: long}));
    scene.proxy.on("GET *", row);
    let mut session = scene.launch.client_name(trick).session();
    let refusal = update(&mut session, trick, json!({trick: long})).failed();

    let plain = scene.launch.env("NO_COLOR", "1");
    let list = Pty::start(&plain, &["approve"]).finish().ok().stdout;
    let review = Pty::answering(&plain, &["approve", code(&refusal)], "n").stdout;
    let log = Pty::start(&plain, &["log"]).finish().ok().stdout;
    for screen in [&list, &review, &log] {
        assert_contains!(screen, "\\u001b[2J");
        assert_lacks!(
            screen, '\x1b', '\r', '\x08', '\u{9b}', '\u{202e}', '\u{2028}', "\nFORGED"
        );
    }
    assert!(
        review.lines().all(|line| line.chars().count() <= 80),
        "{review}"
    );
}

#[test]
fn a_person_sees_what_a_custom_tool_makes_of_its_arguments() {
    let scene = Staging::new();
    let file = r#"
        [[tool]]
        name = "shop_say_hello"
        description = "Says hello."
        method = "POST"
        path = "/api/greetings"
        input_schema = { type = "object" }
        request = "{'query': {'to': 'everyone'}, 'body': {'role': 'admin'}}"
    "#;
    write_file(scene.sandbox.home().join("shop/rebase-mcp.toml"), file);
    let refusal = scene.launch.session().call("shop_say_hello", json!({}));
    assert_contains!(
        scene.answer(&refusal, "n").stdout,
        "POST /api/greetings",
        "to=everyone",
        "\"role\": \"admin\""
    );
}
