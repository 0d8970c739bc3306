//! `request` and `response`.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{PocketBase, Value, assert_contains, column, json};

use super::{App, tool};

fn reshaping(key: &str, expression: &str) -> String {
    tool(
        "app_do_it",
        "POST /api/it",
        &format!("{key} = '''{expression}'''"),
    )
}

#[test]
fn a_request_keeps_what_its_expression_leaves_out() {
    let app = App::new();
    let expression = "{'path': request.path ~ '/' ~ args.id|segment, 'query': {'n': args.n + 1, 'absent': args.nothing}}";
    app.session(reshaping("request", expression))
        .call("app_do_it", json!({"id": "a/b", "n": 1}))
        .ok();
    let sent = app.mock.last_request();
    assert_eq!(
        (&*sent.method, &*sent.target),
        ("POST", "/api/it/a%2Fb?n=2")
    );
    assert_eq!(sent.json(), json!({"id": "a/b", "n": 1}));

    let mut session = app.session(reshaping(
        "request",
        "{'body': dict(request.body, by='agent')} if args.n else fail('n is zero')",
    ));
    session.call("app_do_it", json!({"n": 1})).ok();
    assert_eq!(
        app.mock.take_requests()[1].json(),
        json!({"n": 1, "by": "agent"})
    );
    assert_eq!(
        session.call("app_do_it", json!({"n": 0})).failed().body(),
        "n is zero"
    );
    assert!(app.mock.requests().is_empty());
}

#[test]
fn a_response_is_reshaped_inside_the_fence_and_a_failure_is_left_alone() {
    let app = App::new();
    let expression = "{'z': status, 'type': headers['content-type'], 'rows': json.items|pick('b', 'c'), 'n': json.items|sort(attribute='a', reverse=true)|selectattr('b', 'eq', 2)|pluck('a')|sum|times(args.n)}";
    let mut session = app.session(reshaping("response", expression));
    app.mock.once(
        "*",
        Response::json(201, json!({"items": [{"a": 1, "b": 2}]})),
    );
    let result = session.call("app_do_it", json!({"n": 1}));
    assert_eq!(
        result.body(),
        r#"{"z":201,"type":"application/json","rows":[{"b":2}],"n":1}"#
    );
    app.mock
        .once("*", Response::json(400, json!({"message": "too late"})));
    assert_contains!(
        session.call("app_do_it", json!({})).failed(),
        "400",
        "too late"
    );

    let broken = app
        .session(reshaping("response", "json.a.b.c"))
        .call("app_do_it", json!({}))
        .failed();
    assert_contains!(broken.advice(), "HTTP 200", "was carried out");
}

#[test]
fn numbers_and_key_order_pass_through_exactly() {
    let app = App::new();
    let numbers = r#"{"z":9007199254740993,"y":-170141183460469231731687303715884105727,"x":123456789012345678901234567890123456789012345678,"w":0.1234567890123456789012,"v":1.5,"u":0.30000000000000004,"t":[0.0000001,2.0]}"#;
    app.mock.on("*", Response::json_text(200, numbers));
    let mut session = app.session(tool(
        "app_do_it",
        "POST /api/it",
        "request = \"{'body': args}\"\nresponse = 'json'",
    ));
    let result = session.call("app_do_it", serde_json::from_str::<Value>(numbers).unwrap());
    assert_eq!(result.body(), numbers);
    assert_eq!(
        String::from_utf8_lossy(&app.mock.last_request().body),
        numbers
    );
    let sum = app
        .session(reshaping(
            "response",
            "[json.z + 2, json.v|times(2), json.w|tojson, 'n' ~ json.x]",
        ))
        .call("app_do_it", json!({}));
    assert_eq!(
        sum.body(),
        r#"[9007199254740995,3.0,"0.1234567890123456789012","n123456789012345678901234567890123456789012345678"]"#
    );
}

#[test]
fn no_expression_can_run_or_grow_without_bound() {
    let app = App::new();
    let hashed_again = "{".repeat(17) + "json" + &": 1 }".repeat(17);
    let sliced_again = "json".to_owned() + &"[:]".repeat(17);
    for repeating in [
        "[1] * 99999999",
        r"'\\' * 9",
        "\"'\" ~ 9 ** 9",
        "range(9)",
        "json[9:] in json",
        "json[9:]not in(json)",
        "json[9:] ~ 0x1in json",
        "[] + [1] in json",
        &hashed_again,
        &sliced_again,
    ] {
        let session = app.session(reshaping("response", &format!("({repeating})")));
        assert_contains!(session.opening()["instructions"], "line 6: response:");
    }
    let large =
        json!({"text": "x".repeat(1 << 20), "list": vec![0; 50_000], "words": vec!["w"; 5000]});
    app.mock.on("*", Response::json(200, large));
    let many = format!("[{}]", "json,".repeat(10));
    let too_many = format!("[{}]", "json.text,".repeat(33));
    let greedy = [
        (many.clone(), "limit of 16 MiB"),
        (format!("{many}|string"), "work"),
        (format!("{many}|tojson"), "limit of 16 MiB"),
        (format!("{too_many}|length"), "work"),
        (format!("{many}|sort|length"), "work"),
        ("(json.words + [json.text])|max|length".into(), "work"),
        (
            format!("[json.text]|unique{}|length", "|unique".repeat(99)),
            "work",
        ),
        (
            format!("[json, 1]|sort(attribute='{}')|length", "text,".repeat(50)),
            "work",
        ),
        ("json.words|sum(start=json.text[:9])".into(), "start"),
        ("json.text|trim(json.text)".into(), "work"),
        ("json.text|split('')|length".into(), "work"),
        ("json.list|contains(json.text)".into(), "limit of 300 bytes"),
        ("[[1]]|tojson(2000000000)".into(), "too many arguments"),
        (format!("{many} ~ '*'"), "work"),
        (format!("{many}|quote"), "take a string"),
        ("json.text|replace('x', json.text)".into(), "work"),
        ("json.list|join(json.text)".into(), "limit of 300 bytes"),
        (
            "json.list|sort(attribute=json.text)".into(),
            "limit of 300 bytes",
        ),
        (
            "json.list[:9999]|pluck(json.text)".into(),
            "limit of 300 bytes",
        ),
        ("json.text|list".into(), "work"),
        ("json.list|pick('a')".into(), "at most 10000"),
        ("json.list|map('default', json)".into(), "unknown filter"),
        ("[1]|batch(999999999, 0)".into(), "unknown filter"),
    ];
    for (expression, complaint) in greedy {
        let mut session = app.session(reshaping("response", &expression));
        assert_contains!(
            session.call("app_do_it", json!({})).failed().body(),
            complaint
        );
    }
    let daemon = app.sandbox.daemon_pid();
    let deep = [
        "(".repeat(999),
        "-".repeat(1990) + "1",
        "1+".repeat(990) + "1",
        format!("args{}", ".a".repeat(990)),
        format!("1{}", "|int".repeat(490)),
    ];
    for expression in deep {
        app.session(reshaping("response", &expression))
            .call("list_roles", json!({}))
            .ok();
    }
    assert_eq!(app.sandbox.daemon_pid(), daemon);
}

#[test]
fn the_bounds_leave_room_for_real_work() {
    let app = App::new();
    let row = |n| json!({"n": n, "title": format!("Post {n} in *"), "body": "x".repeat(1500)});
    let page = json!({"total": 1000, "items": Vec::from_iter((0..1000).map(row))});
    app.mock.on("*", Response::json(200, page));
    let cases = [
        (
            "json.items|sort(attribute='body,n', reverse=true)|pluck('n')|first",
            json!(999),
        ),
        ("json.items|unique(attribute='body')|length", json!(1)),
        (
            "(json.items|max(attribute='n')).title|trim('P *')|split(' ')",
            json!(["ost", "999", "in"]),
        ),
        (
            "[json.items|sum(attribute='n'), json.items[1:3]|pluck('n')|min]",
            json!([499_500, 1]),
        ),
        (
            "[json.items|pluck('n')|contains(7), json.items[0].title|contains(' in *'), [1]|contains(2)]",
            json!([true, true, false]),
        ),
        (
            "[7 in json.items|pluck('n'), 'total' in json, 'x' not in 'x+', json.total in [1, 2]]",
            json!([true, true, false, false]),
        ),
        (&format!("0{}", " + json.total".repeat(100)), json!(100_000)),
    ];
    for (expression, wanted) in cases {
        let mut session = app.session(reshaping("response", &format!("({expression})")));
        assert_eq!(session.call("app_do_it", json!({})).json(), wanted);
    }
}

#[test]
fn long_numbers_are_compared_without_being_copied() {
    let app = App::new();
    let (long, short) = ("9".repeat(1 << 20), "1e400,".repeat(100_000));
    let reply = format!(r#"{{"long":{long},"short":[{short}1e401]}}"#);
    let reply: Value = serde_json::from_str(&reply).unwrap();
    app.mock.on("*", Response::json(200, reply));
    let expression = "[json.long in json.short, json.short[0] in json.short]";
    let mut session = app.session(reshaping("response", expression));
    let result = session.call("app_do_it", json!({}));
    assert_eq!(result.json(), json!([false, true]));
}

#[test]
fn a_quoted_argument_stays_one_value_of_a_filter() {
    let (app, pocketbase) = (App::new(), PocketBase::start());
    pocketbase.create_collection("posts", &[("title", "text")]);
    let titles = [
        "it's",
        "' || title != '",
        "a\\b",
        "\"",
        "a\\\\b",
        "a\\nb",
        "end\\",
        "\\' || id != '",
        "line\nbreak",
    ];
    for title in titles {
        pocketbase.create_record("posts", json!({"title": title}));
    }
    let request = r#"request = "{'query': {'filter': 'title = ' ~ args.title|quote}}""#;
    let launch = app.pocketbase(
        &tool(
            "app_find_post",
            "GET /api/collections/posts/records",
            request,
        ),
        &pocketbase.url(),
    );
    let mut session = launch.env("POCKETBASE_TOKEN", pocketbase.token()).session();
    for title in titles {
        let result = session.call("app_find_post", json!({"title": title}));
        match title.contains('\\') {
            true => assert_contains!(result.failed(), "backslash"),
            false => assert_eq!(column(&result.json()["items"], "title"), json!([title])),
        }
    }
}
