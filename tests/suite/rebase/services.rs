//! Cron, storage, functions and the schema plan.

use rebase_mcp_tests::http::{Response, fetch};
use rebase_mcp_tests::{assert_contains, column, json};

use super::{any_rebase, stand_in, unique};

#[test]
fn a_cron_job_is_listed_run_and_switched() {
    let (mut session, _rebase) = any_rebase();
    let job = json!({"jobId": "sweep"});
    let jobs = session.call("cron_list_jobs", json!({})).json();
    assert_contains!(column(&jobs["jobs"], "id"), "\"sweep\"");

    let run = session.call("cron_trigger_job", job.clone()).json();
    let logs = session.call("cron_get_job_logs", json!({"jobId": "sweep", "limit": 1}));
    assert_eq!(
        column(&logs.json()["logs"], "startedAt"),
        json!([run["log"]["startedAt"]])
    );

    for enabled in [false, true] {
        session
            .call(
                "cron_toggle_job",
                json!({"jobId": "sweep", "enabled": enabled}),
            )
            .ok();
        assert_eq!(
            session.call("cron_get_job", job.clone()).json()["job"]["enabled"],
            enabled
        );
    }
}

#[test]
fn a_cron_run_that_fails_is_a_failure() {
    let (mut session, rebase) = stand_in();
    rebase.add_cron_job("night sweep", Some("shelf jammed"));
    let result = session.call("cron_trigger_job", json!({"jobId": "night sweep"}));
    assert_contains!(result.failed().body(), "shelf jammed");
}

#[test]
fn edge_29_no_cron_route_and_no_cron_jobs_both_say_how_to_add_one() {
    let (mut session, rebase) = stand_in();
    rebase.on("*", Response::html(404, "Not Found"));
    let unrouted = session.call("cron_list_jobs", json!({})).failed();
    assert_contains!(
        unrouted.advice(),
        "/api/admin/cron",
        "backend/crons/<name>.ts"
    );

    rebase.on("*", Response::json(200, json!({"jobs": []})));
    let empty = session.call("cron_list_jobs", json!({})).ok();
    assert_contains!(empty.advice(), "backend/crons/<name>.ts");
}

#[test]
fn edge_30_rejected_and_skipped_cron_jobs_are_shown() {
    let (mut session, rebase) = stand_in();
    let rejected = json!([{"id": "x", "name": "x", "schedule": "soon", "reason": "Bad schedule"}]);
    for listing in [
        json!({"jobs": [], "rejected": rejected}),
        json!({"jobs": [], "skipped": 1}),
    ] {
        rebase.on("*", Response::json(200, listing.clone()));
        assert_eq!(session.call("cron_list_jobs", json!({})).json(), listing);
    }
}

#[test]
fn edge_31_a_missing_cron_job_is_reported_in_the_backends_words() {
    let (mut session, _rebase) = stand_in();
    let result = session
        .call("cron_get_job", json!({"jobId": "swep"}))
        .failed();
    assert_contains!(result.body(), "No such cron job.");
}

#[test]
fn an_empty_folder_and_a_missing_file_are_told_plainly() {
    let (mut session, _rebase) = any_rebase();
    let listing = session.call("storage_list_objects", json!({"prefix": unique()}));
    assert_eq!(listing.json()["items"], json!([]));
    let link = session.call("storage_get_download_url", json!({"key": unique()}));
    assert_eq!(link.json(), json!({"url": null, "fileNotFound": true}));
}

#[test]
fn a_folder_is_listed_page_by_page() {
    let (mut session, rebase) = stand_in();
    for key in [
        "new art/a.png",
        "new art/b.png",
        "new art/old/c.png",
        "d.png",
    ] {
        rebase.put_object(key, b"x");
    }
    let mut arguments = json!({"prefix": "new art/", "maxResults": 1});
    let first = session
        .call("storage_list_objects", arguments.clone())
        .json();
    arguments["pageToken"] = first["nextPageToken"].clone();
    let second = session.call("storage_list_objects", arguments).json();

    assert_eq!(column(&first["prefixes"], "name"), json!(["old"]));
    assert_eq!(column(&first["items"], "name"), json!(["a.png"]));
    assert_eq!(column(&second["items"], "name"), json!(["b.png"]));
    assert_eq!(second.get("nextPageToken"), None);
}

#[test]
fn edge_40_awkward_storage_keys_are_downloaded_and_deleted_exactly() {
    let (mut session, rebase) = stand_in();
    let keys = [
        "covers/No #3 100%.png",
        "a%2Fb.png",
        "é?+.png",
        "default/a.png",
        "public/my logo.png",
    ];
    let bystanders = ["a.png", "a/b.png", "covers/No "];
    for key in keys.iter().chain(&bystanders) {
        rebase.put_object(key, key.as_bytes());
    }
    for key in keys {
        let link = session
            .call("storage_get_download_url", json!({"key": key}))
            .json();
        let download = fetch("GET", link["url"].as_str().unwrap(), &[], b"").unwrap();
        assert_eq!(download.text(), key);
        session
            .call("storage_delete_object", json!({"key": key}))
            .ok();
    }
    assert_eq!(rebase.object_keys(), bystanders);
}

#[test]
fn a_bucket_never_leads_a_delete_to_another_file() {
    let (mut session, rebase) = stand_in();
    for key in ["a.png", "default/a.png", "media/a.png"] {
        rebase.put_object(key, b"x");
    }
    let mut delete = |file| session.call("storage_delete_object", file);
    delete(json!({"bucket": "media", "key": "a.png"})).failed();
    delete(json!({"key": "local://media/a.png"})).failed();
    delete(json!({"bucket": "default", "key": "default/a.png"})).ok();
    assert_eq!(rebase.object_keys(), ["a.png", "media/a.png"]);
}

#[test]
fn a_function_gets_its_method_path_and_payload() {
    let (mut session, _rebase) = any_rebase();
    let call = json!({"name": "echo", "method": "PUT", "path": "/shelf/4", "payload": {"n": null}});
    let expected = json!({"method": "PUT", "path": "shelf/4", "body": {"n": null}});
    assert_eq!(session.call("invoke_function", call).json(), expected);
}

#[test]
fn a_get_says_that_it_left_its_payload_out() {
    let (mut session, _rebase) = any_rebase();
    for (payload, is_told) in [(json!({"n": 2}), true), (json!({}), false)] {
        let call = json!({"name": "echo", "method": "GET", "payload": payload});
        let result = session.call("invoke_function", call).ok();
        assert_eq!(result.json()["method"], "GET");
        assert_eq!(result.to_string().contains("without the payload"), is_told);
    }
}

#[test]
fn a_function_that_answers_nothing_or_plain_text_has_still_run() {
    let (mut session, rebase) = stand_in();
    let call = json!({"name": "restock"});
    rebase.on("*", Response::empty(204));
    assert_contains!(session.call("invoke_function", call.clone()).ok(), "204");

    rebase.on(
        "*",
        Response::bytes(200, "text/plain", "3 shelves restocked"),
    );
    assert_eq!(
        session.call("invoke_function", call).ok().body(),
        "3 shelves restocked"
    );
}

#[test]
fn a_schema_change_is_planned() {
    let (mut session, _rebase) = any_rebase();
    let properties = json!({"name": {"type": "string"}, "born": {"type": "string"}});
    let collection =
        json!({"name": "Writers", "slug": "writers", "table": "writers", "properties": properties});
    let plan = json!({"collectionId": "writers", "collection": collection});
    assert_contains!(
        session.call("rebase_schema_plan", plan).json()["statements"],
        "born"
    );
}

#[test]
fn edge_27_a_backend_that_cannot_plan_is_explained_outside_the_fence() {
    let (mut session, rebase) = stand_in();
    let error =
        json!({"error": {"message": "No source.", "code": "SCHEMA_EDITOR_MISSING_DEPENDENCY"}});
    rebase.on("*", Response::json(501, error));
    let result = session.call(
        "rebase_schema_plan",
        json!({"collectionId": "a", "collection": {}}),
    );
    assert_contains!(
        result.failed().advice(),
        "501",
        "collectionsDir",
        "liveSchema.repository"
    );
    assert_eq!(rebase.routes(), ["POST /api/admin/schema/plan"]);
}
