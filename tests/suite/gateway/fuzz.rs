//! Mutated requests to a running gateway. `tests/fuzz` runs these for longer.

use rebase_mcp_tests::fuzz::Fuzz;
use rebase_mcp_tests::gateway::Plan;
use rebase_mcp_tests::{Value, assert_lacks, json};

use super::{ADA, Site, pocketbase_with_notes};

/// As much of `text` as a header can carry.
fn header_value(text: &str) -> String {
    let visible = text.chars().filter(|it| matches!(it, ' '..='~'));
    visible.take(30_000).collect::<String>().trim().into()
}

#[test]
fn only_the_access_token_itself_is_let_in() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    let token = &connection.access_token;
    let examples = [
        format!("Bearer {token}"),
        format!("Basic {token}"),
        format!(
            "Bearer {}",
            connection.refresh_token.replace("_rt_", "_at_")
        ),
    ];
    let fuzz = Fuzz {
        examples: &examples.each_ref().map(String::as_str),
        words: "bearer |mcp_at_|rk_|=|%2e",
        rounds: 400,
    };
    fuzz.text(|text, _| {
        let header = header_value(text);
        let words: Vec<_> = header.split_whitespace().collect();
        let is_right = matches!(words[..], [scheme, given] if scheme.to_lowercase() == "bearer" && given == token);
        let status = gateway.send("DELETE", "/mcp", &[("authorization", &header)], "").status;
        assert_eq!(status, if is_right { 204 } else { 401 });
    });
}

#[test]
fn only_a_listed_origin_is_let_in() {
    let listed = "https://app.invalid";
    let Site { gateway, .. } = &Site::with(|plan| plan.with(&["--allowed-origin", listed]));
    let fuzz = Fuzz {
        examples: &[
            listed,
            "HTTPS://APP.INVALID",
            "https://app.invalid.other.invalid",
            "null",
        ],
        words: "@|:8443|other.invalid|http://|*",
        rounds: 300,
    };
    fuzz.text(|text, _| {
        let origin = header_value(text);
        let answer = gateway.send("OPTIONS", "/mcp", &[("origin", &origin)], "");
        let allowed = answer.header("access-control-allow-origin");
        match origin.to_lowercase() == listed {
            true => assert_eq!((answer.status, allowed), (204, Some(&*origin))),
            false => assert_eq!((answer.status, allowed), (403, None)),
        }
    });
}

#[test]
fn any_body_gets_a_json_rpc_answer_or_none() {
    let fuzz = Fuzz {
        examples: &[
            r#"{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"_meta":{}}}"#,
            r#"[{"jsonrpc":"2.0","id":1,"method":"ping"},{"id":2,"result":{}},5]"#,
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"query_collection","arguments":{"collection":"notes","where":{"text":["in",["a"]]}}}}"#,
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"create_document","arguments":{"collection":"none","id":"1","data":"{}"}}}"#,
        ],
        words: r#""params":7,|"_meta":5,|"data":[],|"id":null,|{},|0,"#,
        rounds: 400,
    };
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let bearer = format!(
        "Bearer {}",
        gateway.connect(ADA, "data:read data:write").access_token
    );
    fuzz.text(|text, _| {
        let response = gateway.send("POST", "/mcp", &[("authorization", &bearer)], text);
        rebase.take_requests();
        if response.status == 202 {
            return assert!(text.parse::<Value>().is_ok() && response.body.is_empty());
        }
        let answers = response.value();
        for answer in answers.as_array().unwrap_or(&vec![answers.clone()]) {
            assert_eq!(answer["jsonrpc"], "2.0", "{}", response.text());
            assert_ne!(answer["result"].is_object(), answer["error"].is_object());
        }
    });
}

/// PocketBase's own reading of a query is the judge: what `topics` holds must make no difference.
#[test]
fn a_connection_to_one_collection_learns_nothing_of_another() {
    let fuzz = Fuzz {
        examples: &[
            "filter=topic.title = 'hidden a'",
            "filter=text != 'x' || text = \"it\\\"s a.b\"",
            "filter=text = '\\\\' || topic.title ~ 'a' || text = '\\\\'",
            "filter=id != '' // '\n&& topic.title ~ \"a\" // '",
            "filter=text = ' || topic.title ~ \"a\" || text = '",
            "filter=strftime('%Y', text) = '' && @collection.topics.title ?~ 'hidden c'",
            "sort=-text,topic.title",
            "expand=topic",
        ],
        words: "topic.title|\\'|\\\\|//|/*|*/|&&|(|)|:lower|%2e|;|#|?|&expand=topic|-|1.",
        rounds: 200,
    };
    let pocketbase = pocketbase_with_notes("");
    pocketbase.admin(
        "PATCH",
        "/api/settings",
        json!({"batch": {"enabled": true}}),
    );
    let open = json!({"listRule": "", "viewRule": "", "updateRule": ""});
    pocketbase.admin("PATCH", "/api/collections/notes", open);
    let topics = [(); 2].map(|()| pocketbase.create_record("topics", json!({}))["id"].take());
    let notes = topics
        .each_ref()
        .map(|it| pocketbase.create_record("notes", json!({"topic": it})));
    let note = format!(
        "/api/collections/notes/records/{}",
        notes[0]["id"].as_str().unwrap()
    );
    let gateway = Plan::pocketbase(&pocketbase.url()).unlimited().start();
    let connection = gateway.connect(ADA, "data:read:notes data:write:notes");
    fuzz.text(|text, _| {
        let (name, value) = text.split_once('=').unwrap_or(("filter", text));
        let seen = [["hidden a", "hidden b"], ["hidden c", "hidden a"]].map(|titles| {
            for (id, title) in topics.iter().zip(titles) {
                let path = format!("/api/collections/topics/records/{}", id.as_str().unwrap());
                pocketbase.admin("PATCH", &path, json!({"title": title}));
            }
            let result = connection.call(
                "pb_list_records",
                json!({"collection": "notes", name: value}),
            );
            (!result.is_error()).then(|| result.json())
        });
        assert_eq!(seen[0], seen[1]);

        let item = json!({"method": "PATCH", "url": format!("{note}?{text}"), "body": {}});
        let batch = connection.try_call("pb_run_batch", json!({"requests": [item]}));
        assert_lacks!(batch.text(), "collectionName\":\"topics");
    });
}
