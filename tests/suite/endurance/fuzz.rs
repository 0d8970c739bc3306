//! Mutated input through the real binaries. `tests/fuzz` runs these for longer.

use std::collections::HashMap;

use rebase_mcp_tests::fuzz::Fuzz;
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    MockServer, PocketBase, RebaseStandIn, Sandbox, Session, Value, column, json, write_file,
};
use serde_json::value::RawValue;

/// Whether a line must be answered. A line that is too odd to say gets at most one answer.
fn is_answered(line: &str) -> Option<bool> {
    if let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(line) {
        let has_request = batch.iter().any(|it| is_answered(it.get()) == Some(true));
        return has_request.then_some(true);
    }
    let Ok(members) = serde_json::from_str::<HashMap<String, &RawValue>>(line) else {
        return Some(true);
    };
    serde_json::from_str::<String>(members.get("method")?.get()).ok()?;
    let is_repeated = |key| line.matches(&format!("\"{key}\"")).count() > 1;
    let is_request = members.contains_key("id");
    (is_request || !members.keys().any(is_repeated)).then_some(is_request)
}

#[test]
fn any_line_gets_its_one_answer_and_the_session_goes_on() {
    let fuzz = Fuzz {
        examples: &[
            r#"{"jsonrpc":"2.0","id":"a","method":"ping"}"#,
            r#"{"jsonrpc":"2.0","id":-0,"method":"tools/call","params":{"name":7}}"#,
            r#"{"jsonrpc":"2.0","id":-7,"method":"resources/read","params":{"uri":"x:y","_meta":{}}}"#,
            r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"list_documents","arguments":{"collection":"a","where":{"b":["in",[1]]},"orderBy":"[\"b\"]"},"_meta":{"progressToken":1}},"id":"\u0062"}"#,
            r#"{"jsonrpc":"2.0","id":"c","method":"notifications/initialized","params":[]}"#,
            r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"z"}}"#,
            r#"[{"jsonrpc":"2.0","id":"d","method":"ping"},{"jsonrpc":"2.0","id":"e","result":{}},5]"#,
        ],
        words: r#""id":"f",|"method":"ping",|"params":null,|"result":1,|"error":{},|"_meta":5,|{},|0,"#,
        rounds: 1500,
    };
    let mock = MockServer::answering(Response::json(200, json!({})));
    let mut session = Session::isolated(mock.environment());
    fuzz.bytes(|bytes, _| {
        let line: Vec<u8> = bytes.iter().copied().filter(|&it| it != b'\n').collect();
        session.send_line(&line);
        let text = String::from_utf8_lossy(&line);
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text).trim_ascii();
        let is_whole = str::from_utf8(&line).is_ok();
        let expected = is_answered(text).filter(|&it| !text.is_empty() && (it || is_whole));
        if expected == Some(true) {
            session.next_message();
        }
        session.call("list_roles", json!({})).ok();
        mock.take_requests();
        let extra = session.take_unclaimed();
        assert!(extra.len() <= usize::from(expected.is_none()), "{extra:?}");
    });
    assert!(session.close().success());
}

#[test]
fn a_filter_matches_exactly_the_text_that_it_was_given() {
    let fuzz = Fuzz {
        examples: &["plain", "(a,b)", "\\(a\\)", "in.(1)", "a,b", "\\"],
        words: "(|)|\\(|\\\\|eq.|&|=|+|#",
        rounds: 150,
    };
    let rebase = RebaseStandIn::start();
    let mut session = Session::isolated(rebase.environment());
    fuzz.text(|text, random| {
        let mut call = |tool, mut arguments: Value| {
            arguments["collection"] = "writers".into();
            session.call(tool, arguments).ok()
        };
        let text = &text[..text.floor_char_boundary(8000)];
        // Beside it stand the rows that a wrong escape would match instead.
        let others = [text.replace('\\', ""), text.replace(['(', ')'], "")];
        let names = [text]
            .into_iter()
            .chain(others.iter().map(|it| &**it).filter(|it| *it != text));
        let ids: Vec<_> = names
            .map(|name| {
                call("create_document", json!({"data": {"name": name}})).json()["id"].take()
            })
            .collect();
        let conditions = [
            json!(["==", text]),
            json!(["in", [text, "no,ne"]]),
            json!(["in", text]),
        ];
        let filter = json!({"name": random.choice(&conditions)});
        let found = call("list_documents", json!({"where": filter, "fields": ["id"]})).json();
        assert_eq!(column(&found["data"], "id"), json!([ids[0]]), "{filter}");
        for id in ids {
            call("delete_document", json!({"id": id}));
        }
        rebase.take_requests();
    });
}

#[test]
fn init_leaves_an_editors_file_alone_or_keeps_all_that_it_held() {
    let fuzz = Fuzz {
        examples: &[
            "{\n  \"a\": [1, \"b\"],\n  \"mcpServers\": {\n    \"other\": {}\n  }\n}\n",
            "\u{feff}{\r\n\t// kept\r\n\t\"a\": 1.50, /* kept */\r\n}",
            "{\"mcpServers\":{ // kept\n}}\r\n",
        ],
        words: "\r\n|// kept\n|/* kept */|\"b\":0,|\"mcpServers\":",
        rounds: 99,
    };
    let sandbox = Sandbox::new();
    let launch = sandbox.launch().dir(sandbox.workspace("app"));
    let path = sandbox.workspace("app").join(".mcp.json");
    fuzz.bytes(|old, _| {
        write_file(&path, old);
        let run = launch.run(&["init", "--agent", "claude"]);
        let new = std::fs::read(&path).unwrap();
        if run.code != 0 {
            return assert!(run.code == 1 && new == old, "{}", run.output());
        }
        let [old, new] = [old, &new].map(|it| str::from_utf8(it).unwrap());
        let mut left = new.chars();
        let mut written = old.chars().filter(|it| !it.is_whitespace());
        assert!(written.all(|it| left.any(|found| found == it)), "{new}");
        let has_bare_line_feed = |text: &str| text.replace("\r\n", "").contains('\n');
        if old.contains('\n') && !has_bare_line_feed(old) {
            assert!(!has_bare_line_feed(new), "{new:?}");
        }
        if let Ok(mut expected) = old.parse::<Value>() {
            let found: Value = new.parse().unwrap();
            assert!(found["mcpServers"]["rebase"].is_object());
            expected["mcpServers"]["rebase"] = found["mcpServers"]["rebase"].clone();
            assert_eq!(found, expected);
        }
    });
}

#[test]
fn a_quoted_value_matches_exactly_its_text_on_pocketbase() {
    let fuzz = Fuzz {
        examples: &["it's", "' || title != '", "a // b", "{:a}", "\"a\nb\""],
        words: "''|\\'|//|/*|&&|(|)|@now|%27",
        rounds: 150,
    };
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    pocketbase.create_collection("posts", &[("title", "text")]);
    let [wanted, _] =
        ["a", "other"].map(|it| pocketbase.create_record("posts", json!({"title": it})));
    let file = r#"
        [[tool]]
        name = "app_find_post"
        description = "Finds."
        method = "GET"
        path = "/api/collections/posts/records"
        request = "{'query': {'filter': 'title = ' ~ args.title|quote}}"
    "#;
    let directory = sandbox.pocketbase_workspace("app");
    write_file(directory.join("rebase-mcp.toml"), file);
    let launch = sandbox.launch().dir(directory);
    let mut session = launch.envs(pocketbase.environment()).session();
    let path = format!(
        "/api/collections/posts/records/{}",
        wanted["id"].as_str().unwrap()
    );
    fuzz.text(|text, _| {
        let title = json!({"title": text[..text.floor_char_boundary(1000)]});
        pocketbase.admin("PATCH", &path, title.clone());
        let result = session.call("app_find_post", title.clone());
        if !(result.is_error() && text.contains(['\\', '\0'])) {
            assert_eq!(column(&result.json()["items"], "id"), json!([wanted["id"]]));
        }
    });
}
