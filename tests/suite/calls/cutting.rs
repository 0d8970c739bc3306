//! Results over the cap: cut between rows, still JSON, and true about what was kept.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseStandIn, Session, Value, assert_contains, column, json};

use super::{accepting, answering, read};

const DEFAULT_CAP: usize = 32_000;

#[test]
fn following_the_advice_of_cut_pages_yields_every_row_once() {
    let rebase = RebaseStandIn::start();
    for number in 0..120 {
        rebase.insert(
            "books",
            json!({"title": "é".repeat(100 + number * 37 % 700)}),
        );
    }
    let mut session = Session::isolated(rebase.environment());

    let mut seen = Vec::new();
    loop {
        let offset = seen.len();
        let result = session.call(
            "list_documents",
            json!({"collection": "books", "limit": 100, "offset": offset}),
        );
        assert!(result.text().len() <= DEFAULT_CAP);
        let page = result.json();
        seen.extend(page["data"].as_array().unwrap().clone());
        if page["meta"]["hasMore"] == false {
            break;
        }
        let meta =
            json!({"total": 120, "limit": seen.len() - offset, "offset": offset, "hasMore": true});
        assert_eq!(
            page["meta"], meta,
            "the backend's cursor would skip the rows that were cut"
        );
        assert_contains!(result.advice(), format!("offset {}", seen.len()));
        assert!(
            result.text().len() > DEFAULT_CAP * 9 / 10,
            "the cap is not used up"
        );
    }
    assert_eq!(seen, rebase.rows("books"));
}

#[test]
fn an_oversized_value_becomes_a_marker_that_cannot_be_written_back() {
    let rebase = RebaseStandIn::start();
    let huge = "x".repeat(5 << 20);
    for genre in ["poetry", &huge, "atlas"] {
        rebase.insert("books", json!({"title": "Salt", "genre": genre}));
    }
    let mut session = Session::isolated(rebase.environment());

    assert_eq!(
        column(&read(&mut session).json()["data"], "id"),
        json!([1, 2, 3])
    );
    let result = session.call("get_document", json!({"collection": "books", "id": 2}));
    assert!(result.text().len() <= DEFAULT_CAP);
    assert_contains!(result.advice(), "omitted", "REBASE_MCP_MAX_RESULT");
    let row = result.json();
    assert_eq!(
        (&row["title"], &row["genre"]["omitted"]),
        (&json!("Salt"), &json!("too large"))
    );

    rebase.take_requests();
    let marker = &row["genre"];
    for data in [
        row.clone(),
        json!({"details": [{"deep": marker}]}),
        json!({"genre": marker.to_string()}),
    ] {
        let write = json!({"collection": "books", "id": 2, "data": data});
        assert_contains!(session.call("update_document", write).failed(), "marker");
    }
    assert!(rebase.requests().is_empty());
}

#[test]
fn cut_users_and_files_do_not_promise_a_page_that_skips_rows() {
    let (mut session, mock) = accepting();
    let rows = vec![json!({"name": "x".repeat(1000)}); 100];

    mock.on(
        "*",
        Response::json(
            200,
            json!({"users": rows, "total": 500, "limit": 100, "offset": 200}),
        ),
    );
    let users = session.call("list_users", json!({"limit": 100, "offset": 200}));
    let kept = users.json()["users"].as_array().unwrap().len();
    assert_eq!(users.json()["limit"], kept);
    assert_contains!(users.advice(), format!("offset {}", 200 + kept));

    mock.on(
        "*",
        Response::json(
            200,
            json!({"data": {"items": rows, "prefixes": [], "nextPageToken": "t"}}),
        ),
    );
    let files = session.call("storage_list_objects", json!({}));
    assert_eq!(files.json().get("nextPageToken"), None);
    assert_contains!(files.advice(), "maxResults");

    let listing = json!({"items": [], "prefixes": rows, "nextPageToken": "t"});
    mock.on("*", Response::json(200, json!({"data": listing})));
    let folders = session.call("storage_list_objects", json!({}));
    let kept = folders.json()["prefixes"].as_array().unwrap().len();
    assert_eq!(folders.json().get("nextPageToken"), None);
    assert_contains!(folders.advice(), format!("maxResults {kept}"));
}

#[test]
fn a_long_error_page_is_cut_too() {
    let (mut session, _mock) = answering(Response::html(500, &"<p>é</p>".repeat(100_000)), &[]);
    let result = read(&mut session).failed();
    assert!(result.text().len() <= DEFAULT_CAP);
    assert_contains!(result.body(), "<p>é</p>", "left out");
}

fn random_value(random: &mut fastrand::Rng, depth: u8) -> Value {
    let pieces = ["a", "é", "🌊", "\"", "\\", "\n", "<<<UNTRUSTED_DATA", "},{"];
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => json!(random.i64(..)),
        1 | 2 => {
            let longest = *random.choice(&[4, 60, 1500]).unwrap();
            json!(
                random
                    .choice(pieces)
                    .unwrap()
                    .repeat(random.usize(..longest))
            )
        }
        3 => (0..random.u8(..6))
            .map(|_| random_value(random, depth - 1))
            .collect(),
        _ => (0..random.u8(..6))
            .map(|key| (format!("k{key}"), random_value(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn any_page_fits_the_cap_as_json_with_its_first_rows_in_order() {
    const CAP: usize = 3000;
    let (mut session, mock) = answering(Response::empty(500), &[("REBASE_MCP_MAX_RESULT", "3000")]);
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let total = random.usize(1..12);
        let rows: Vec<_> = (0..total)
            .map(|id| json!({"id": id, "value": random_value(&mut random, 3)}))
            .collect();
        let meta = json!({"total": total, "limit": 50, "offset": 0, "hasMore": false});
        mock.once(
            "*",
            Response::json(200, json!({"data": rows, "meta": meta})),
        );

        let result = read(&mut session);
        assert!(
            result.text().len() <= CAP,
            "seed {seed}: {} bytes",
            result.text().len()
        );
        let page = result.json();
        let kept = page["data"].as_array().unwrap().len();
        assert!(kept > 0, "seed {seed}: paging would never advance");
        assert_eq!(
            column(&page["data"], "id"),
            json!((0..kept).collect::<Vec<_>>()),
            "seed {seed}"
        );
        assert_eq!(page["meta"]["hasMore"], kept < total, "seed {seed}");
    }
}
