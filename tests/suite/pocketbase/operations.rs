//! The superuser's tools: collections, settings, logs, crons, SQL and backups.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{
    MockServer, PocketBase, Sandbox, Session, Value, assert_contains, assert_lacks, column, json,
    wait_for, wait_until,
};

use super::{get, start, text};

#[test]
fn a_collection_is_created_described_emptied_and_deleted() {
    let (pocketbase, mut session) = start();
    let scaffolds = session
        .call("pb_get_collection_scaffolds", json!({}))
        .json();
    assert_eq!(scaffolds["auth"]["type"], "auth");
    let providers = session.call("pb_list_oauth2_providers", json!({})).json();
    assert_contains!(column(&providers, "name"), "github");

    // These two names are also words of other routes.
    for name in ["import", "meta"] {
        let definition = json!({"name": name, "fields": [{"name": "title", "type": "text"}]});
        session
            .call("pb_create_collection", json!({"data": definition}))
            .ok();
        session
            .call(
                "pb_update_collection",
                json!({"collection": name, "data": {"listRule": ""}}),
            )
            .ok();
        let stored = get(&pocketbase, &format!("/api/collections/{name}"));
        assert_eq!(stored["listRule"], "");
        assert_eq!(
            session
                .call("pb_get_collection", json!({"collection": name}))
                .json(),
            stored
        );
        let listed = session.call(
            "pb_list_collections",
            json!({"filter": format!("name = '{name}'"), "fields": "id"}),
        );
        assert_eq!(listed.json()["items"], json!([{"id": stored["id"]}]));

        pocketbase.create_record(name, json!({"title": "Salt"}));
        let view = session.call(
            "pb_dry_run_view",
            json!({"query": format!("select id, title from `{name}`; ")}),
        );
        assert_eq!(view.json()["sample"][0]["title"], "Salt");
        // PocketBase takes the middle for a string or a comment, and SQLite runs it.
        let select = format!("select id from `{name}` where id !=");
        let hidden = format!(
            "{select} '/*' --'\n); delete from `{name}`; select * from ({select} '*/' --'\n limit 1"
        );
        let refusal = session.call("pb_dry_run_view", json!({"query": hidden}));
        assert_eq!(pocketbase.records(name).len(), 1);
        assert_contains!(refusal.failed(), "one SELECT");
        for tool in ["pb_truncate_collection", "pb_delete_collection"] {
            session.call(tool, json!({"collection": name})).failed();
            let refusal = session.call(
                tool,
                json!({"collection": name, "confirm": name.to_uppercase()}),
            );
            assert_contains!(refusal.failed(), "must be exactly");
        }
        assert_eq!(pocketbase.records(name).len(), 1);

        let confirmed = json!({"collection": name, "confirm": name});
        session
            .call("pb_truncate_collection", confirmed.clone())
            .ok();
        assert!(pocketbase.records(name).is_empty());
        session.call("pb_delete_collection", confirmed).ok();
        assert_lacks!(get(&pocketbase, "/api/collections?fields=id"), stored["id"]);
    }
}

#[test]
fn settings_change_and_their_secrets_stay_out_of_the_log() {
    let (pocketbase, sandbox) = (PocketBase::start(), Sandbox::new());
    let mut session = sandbox.session(pocketbase.environment());
    let storage = json!({"filesystem": "storage"});
    assert_contains!(session.call("pb_test_s3", storage.clone()).failed(), "400");

    let bucket = MockServer::answering(Response::bytes(
        200,
        "application/xml",
        "<ListBucketResult/>",
    ));
    let s3 = json!({
        "enabled": true, "bucket": "b", "region": "r", "endpoint": bucket.url(),
        "accessKey": "a", "secret": "bucket-secret-1", "forcePathStyle": true,
    });
    session
        .call(
            "pb_update_settings",
            json!({"data": {"meta": {"appName": "Salt"}, "s3": s3}}),
        )
        .ok();
    assert_eq!(get(&pocketbase, "/api/settings")["meta"]["appName"], "Salt");
    let settings = session.call("pb_get_settings", json!({"fields": "meta.appName"}));
    assert_eq!(settings.json(), json!({"meta": {"appName": "Salt"}}));
    session.call("pb_test_s3", storage).ok();
    assert_contains!(bucket.routes()[0], "PUT /b/");

    let script = "process.stdout.write(require('crypto').generateKeyPairSync('ec', {namedCurve: 'P-256'})\
        .privateKey.export({type: 'pkcs8', format: 'pem'}))";
    let mut node = sandbox.launch().command(rebase_mcp_tests::programs::node());
    let key = rebase_mcp_tests::Run::of(node.args(["-e", script]), b"")
        .ok()
        .stdout;
    let apple = json!({"clientId": "app", "teamId": "0123456789", "keyId": "9876543210", "privateKey": key, "duration": 60});
    let secret = session
        .call("pb_generate_apple_client_secret", apple.clone())
        .json()["secret"]
        .take();
    assert_eq!(text(&secret).split('.').count(), 3);
    let mut narrow = sandbox
        .launch()
        .envs(pocketbase.environment())
        .env("REBASE_MCP_TOOLS", "records")
        .session();
    narrow
        .call("pb_generate_apple_client_secret", apple)
        .failed();

    let log = sandbox.run(&["log", "--json"]).ok().stdout;
    assert_contains!(log, "pb_update_settings", "pb_generate_apple_client_secret");
    assert_lacks!(
        log,
        "bucket-secret-1",
        key.lines().nth(1).unwrap(),
        text(&secret)
    );
}

#[test]
fn logs_are_read_without_their_file_tokens_and_truncated() {
    let (pocketbase, mut session) = start();
    let token = pocketbase.admin("POST", "/api/files/token", Value::Null)["token"].take();
    for query in ["token=", "thumb=1&token="] {
        pocketbase.request(
            None,
            "GET",
            &format!("/api/files/users/r/marked?{query}{}", text(&token)),
            Value::Null,
        );
    }
    let marked = "/api/logs?filter=data.url~'/r/marked'%26%26data.status=404";
    let entries = wait_for("the log entries", || {
        Some(get(&pocketbase, marked)).filter(|page| page["totalItems"] == 2)
    });
    assert_contains!(entries, text(&token));

    let filter = json!({"filter": "data.url ~ '/r/marked' && data.status = 404"});
    let listed = session.call("pb_list_logs", filter.clone());
    assert_eq!(
        column(&listed.json()["items"], "id"),
        column(&entries["items"], "id")
    );
    let one = session
        .call("pb_get_log", json!({"id": entries["items"][1]["id"]}))
        .ok();
    for result in [listed, one] {
        assert_contains!(result, "token=[redacted]");
        assert_lacks!(result, text(&token));
    }
    let hours = session.call("pb_get_log_stats", filter).json();
    let totals = hours
        .as_array()
        .unwrap()
        .iter()
        .map(|hour| hour["total"].as_u64().unwrap());
    assert_eq!(totals.sum::<u64>(), 2);

    session.call("pb_truncate_logs", json!({})).ok();
    assert_eq!(get(&pocketbase, marked)["totalItems"], 0);
}

#[test]
fn a_cron_job_and_sql_change_the_database() {
    let hook =
        "cronAdd('sweep', '0 0 29 2 *', () => $app.db().newQuery('delete from posts').execute())";
    let pocketbase = PocketBase::with_hooks(hook);
    pocketbase.create_collection("posts", &[("title", "text")]);
    let mut session = Session::isolated(pocketbase.environment());

    session
        .call(
            "pb_run_sql",
            json!({"query": "insert into posts (title) values ('Salt')"}),
        )
        .ok();
    assert_eq!(pocketbase.records("posts")[0]["title"], "Salt");
    let many = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1500) select i from n";
    assert_contains!(
        session
            .call("pb_run_sql", json!({"query": many}))
            .ok()
            .advice(),
        "stops at 1000 rows"
    );

    assert_contains!(
        column(&session.call("pb_list_crons", json!({})).json(), "id"),
        "sweep"
    );
    session.call("pb_run_cron", json!({"id": "sweep"})).ok();
    wait_until("the job to run", || pocketbase.records("posts").is_empty());
}

/// PocketBase cannot restore on Windows.
#[cfg(unix)]
#[test]
fn a_backup_is_made_downloaded_deleted_uploaded_and_restored() {
    use rebase_mcp_tests::http::fetch;

    use super::{decode, file};

    let (pocketbase, mut session) = start();
    pocketbase.create_collection("posts", &[("title", "text")]);
    pocketbase.create_record("posts", json!({"title": "before"}));
    session
        .call("pb_create_backup", json!({"name": "first.zip"}))
        .ok();
    assert_eq!(
        column(&session.call("pb_list_backups", json!({})).json(), "key"),
        json!(["first.zip"])
    );

    let download = session
        .call("pb_download_backup", json!({"key": "first.zip"}))
        .ok();
    let archive = decode(&download.raw["content"][1]["resource"]["blob"]);
    assert!(
        archive == std::fs::read(pocketbase.directory().join("pb_data/backups/first.zip")).unwrap()
    );

    for tool in ["pb_delete_backup", "pb_restore_backup"] {
        assert_contains!(
            session
                .call(tool, json!({"key": "first.zip", "confirm": "yes"}))
                .failed(),
            "must be exactly"
        );
    }
    session
        .call(
            "pb_delete_backup",
            json!({"key": "first.zip", "confirm": "first.zip"}),
        )
        .ok();
    session
        .call(
            "pb_upload_backup",
            json!({"file": file("second.zip", archive)}),
        )
        .ok();
    assert_eq!(
        column(&get(&pocketbase, "/api/backups"), "key"),
        json!(["second.zip"])
    );

    pocketbase.create_record("posts", json!({"title": "after"}));
    session
        .call(
            "pb_restore_backup",
            json!({"key": "second.zip", "confirm": "second.zip"}),
        )
        .ok();
    let url = format!("{}/api/collections/posts/records", pocketbase.url());
    wait_until("the restored server", || {
        let reply = fetch("GET", &url, &[("authorization", pocketbase.token())], b"");
        reply.is_ok_and(|reply| reply.value()["totalItems"] == 1)
    });
    assert_eq!(pocketbase.records("posts")[0]["title"], "before");
}
