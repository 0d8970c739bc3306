//! Several gateways on one PostgreSQL.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rebase_mcp_tests::gateway::{App, Connection, FORM, Page, Plan, encode, redirected};
use rebase_mcp_tests::http::{Latch, Response, fetch, fetch_json};
use rebase_mcp_tests::postgres::Postgres;
use rebase_mcp_tests::process::kill;
use rebase_mcp_tests::{
    MockServer, RebaseStandIn, assert_contains, assert_lacks, json, wait_until,
};

use super::{ADA, assert_refused};

const HOUR: Duration = Duration::from_secs(3600);
const REFRESH: &str = "POST /api/auth/refresh";

fn plan(database_url: &str, upstream: &str) -> Plan {
    Plan::rebase(upstream)
        .unlimited()
        .capped()
        .public_url("https://app.invalid")
        .env("REBASE_MCP_DATABASE_URL", database_url)
        .env("REBASE_MCP_SECRET", &"0123456789abcdef".repeat(2))
}

/// A backend that ends a login whose refresh token is used twice.
fn strict_backend(grace: Duration) -> (RebaseStandIn, String) {
    let rebase = RebaseStandIn::start();
    rebase.configure(|settings| {
        settings.refresh_grace = grace;
        settings.reuse_ends_login = true;
    });
    let uid = rebase.add_user(ADA, &[]);
    (rebase, uid)
}

#[test]
fn any_replica_serves_any_step_and_none_races_a_refresh() {
    let (postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    let plan = plan(&postgres.url(), &rebase.url());
    let (first, second) = (plan.start(), plan.start());
    let app = first.register();
    let code = &redirected(&Page::of(&second.authorize(&app, &[])).allow(&first, ADA, &[]))["code"];
    let connection = second.finish(&app, code);
    assert_refused(
        &first.refresh(&App::public("\0"), "x", &[]),
        401,
        "invalid_client",
    );

    rebase.advance_clock(HOUR * 2);
    thread::scope(|scope| {
        for client in [&first, &second]
            .repeat(4)
            .into_iter()
            .map(|it| connection.at(it))
        {
            scope.spawn(move || assert_eq!(client.status(), 200));
        }
    });
    assert_eq!(
        rebase
            .routes()
            .iter()
            .filter(|route| *route == REFRESH)
            .count(),
        1
    );
    let stored = postgres.sql("SELECT convert_from(value, 'UTF8') FROM rebase_mcp_gateway");
    assert_lacks!(
        stored,
        connection.refresh_token,
        rebase.last_request().bearer().unwrap()
    );

    let raced = first.connect_app(&app, ADA, "");
    let racers = [first.url.clone(), second.url.clone()].map(|url| {
        let raced = raced.clone();
        thread::spawn(move || try_refresh(&url, &raced).unwrap().status)
    });
    let mut statuses = racers.map(|racer| racer.join().unwrap());
    statuses.sort();
    assert_eq!(statuses, [200, 400]);

    first.operator(&["disconnect", "--account", ADA]).ok();
    assert_eq!(
        [
            connection.at(&first).status(),
            connection.at(&second).status()
        ],
        [401, 401]
    );
}

/// `None` when the replica is gone.
fn try_refresh(url: &str, connection: &Connection) -> Option<Response> {
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &*connection.refresh_token),
    ];
    let body = encode(&connection.app.signed(&fields));
    fetch(
        "POST",
        &format!("{url}/api/oauth/token"),
        &[FORM],
        body.as_bytes(),
    )
    .ok()
}

#[test]
fn killing_a_replica_under_load_loses_no_grant() {
    let (postgres, (rebase, uid)) = (Postgres::start(), strict_backend(Duration::from_secs(10)));
    // So that backend logins rotate throughout, as well as our own tokens.
    rebase.configure(|settings| settings.access_token_lifetime = Duration::from_secs(3));
    rebase.configure(|settings| settings.refresh_token_lifetime = Duration::from_secs(600));
    let plan = plan(&postgres.url(), &rebase.url());
    let (doomed, survivor) = (plan.start(), plan.start());
    let urls = [doomed.url.clone(), survivor.url.clone()];
    let connections: Vec<_> = (0..6)
        .map(|_| doomed.connect(ADA, "").at(&survivor))
        .collect();
    let (rounds, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let keep_busy = |mut connection: Connection| {
        while !is_over.load(SeqCst) {
            // As a load balancer does, try the other replica when one gives no answer.
            let first = rounds.fetch_add(1, SeqCst) % 2;
            let answer = urls[first..]
                .iter()
                .find_map(|url| try_refresh(url, &connection));
            connection = connection.renewed(&connection.app, &answer.unwrap());
            connection
                .call("count_documents", json!({"collection": "notes"}))
                .ok();
        }
        connection
    };
    let connections: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = connections
            .into_iter()
            .map(|it| scope.spawn(|| keep_busy(it)))
            .collect();
        let has_failed = || clients.iter().any(|client| client.is_finished());
        wait_until("a login to rotate", || {
            has_failed() || rebase.routes().contains(&REFRESH.into())
        });
        kill(doomed.pid());
        let goal = rounds.load(SeqCst) + 60;
        wait_until("more load", || has_failed() || rounds.load(SeqCst) > goal);
        is_over.store(true, SeqCst);
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    for connection in connections {
        assert_eq!(connection.refreshed(&survivor).status(), 200);
    }
    assert_eq!(rebase.live_logins(&uid), 6);
}

/// Moves a time of every grant into the past.
fn age_grants(postgres: &Postgres, field: &str, seconds: u32) {
    postgres.sql(&format!(
        "UPDATE rebase_mcp_gateway SET value = convert_to(jsonb_set(grant_json, '{{{field}}}',
             to_jsonb((grant_json->>'{field}')::timestamptz - interval '{seconds} s'))::text, 'UTF8')
         FROM (SELECT key AS id, convert_from(value, 'UTF8')::jsonb AS grant_json FROM rebase_mcp_gateway) AS old
         WHERE key = id AND key LIKE 'grant/%'"
    ));
}

#[test]
fn a_code_lasts_a_minute() {
    let (postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    let gateway = plan(&postgres.url(), &rebase.url()).start();
    let app = gateway.register();
    let old = gateway.code(&app, ADA, "");
    age_grants(&postgres, "ends_at", 59);
    let young = gateway.code(&app, ADA, "");
    age_grants(&postgres, "ends_at", 1);
    assert_refused(&gateway.exchange(&app, &old, &[]), 400, "invalid_grant");
    assert_eq!(gateway.finish(&app, &young).status(), 200);
}

#[test]
fn a_refresh_whose_answer_died_with_its_replica_can_be_repeated_for_five_minutes() {
    let (postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    let gateway = plan(&postgres.url(), &rebase.url()).start();
    let [late, prompt] = [(); 2].map(|()| gateway.connect(ADA, ""));
    // Leaves the store as a replica does that dies between spending the token and answering.
    let lose_answer = |connection: &Connection| {
        let failed_notes = || gateway.log().matches("constraint \"dead\"").count();
        let before = failed_notes();
        postgres.sql(
            r#"ALTER TABLE rebase_mcp_gateway ADD CONSTRAINT dead
               CHECK (position('"unanswered":null' IN value) = 0) NOT VALID"#,
        );
        let lost = connection.refreshed(&gateway);
        wait_until("the note of the answer to fail", || failed_notes() > before);
        postgres.sql("ALTER TABLE rebase_mcp_gateway DROP CONSTRAINT dead");
        lost
    };
    let assert_reuse = |connection: &Connection| {
        let answer = gateway.refresh(&connection.app, &connection.refresh_token, &[]);
        assert_refused(&answer, 400, "invalid_grant");
    };

    let lost = lose_answer(&late);
    age_grants(&postgres, "refreshed_at", 300);
    assert_reuse(&late);
    assert_eq!(lost.status(), 401);

    let lost = lose_answer(&prompt);
    let repeated = prompt.refreshed(&gateway);
    assert_eq!([repeated.status(), lost.status()], [200, 401]);
    assert_reuse(&lost);
    assert_eq!(
        repeated.status(),
        401,
        "the token that was never delivered counts as stolen"
    );
}

#[test]
fn a_full_register_drops_clients_that_are_not_connected() {
    let (postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    let gateway = plan(&postgres.url(), &rebase.url()).start();
    let connection = gateway.connect(ADA, "");
    postgres.sql(
        "INSERT INTO rebase_mcp_gateway SELECT 'client/' || number, convert_to(json_build_object(
             'id', number::text, 'name', 'Left', 'redirect_uris', '[]'::json, 'by_operator', false,
             'was_used', true, 'created_at', now())::text, 'UTF8')
         FROM generate_series(1, 5002) AS number",
    );
    gateway.register();
    let count = "SELECT count(*) FROM rebase_mcp_gateway WHERE key LIKE 'client/%'";
    assert_eq!(postgres.sql(count), "5000");
    assert_eq!(connection.refreshed(&gateway).status(), 200);
}

#[test]
fn a_renewal_that_died_with_its_replica_is_finished_by_another() {
    let (postgres, (rebase, uid)) = (Postgres::start(), strict_backend(HOUR));
    // The doomed replica's renewal reaches the backend, and its answer never comes back.
    let (backend, never) = (rebase.url(), Latch::default());
    let relay = MockServer::with_handler(move |request| {
        let headers: Vec<_> = request
            .header("authorization")
            .map(|it| ("authorization", it))
            .into_iter()
            .collect();
        let mut reply = fetch(
            &request.method,
            &format!("{backend}{}", request.target),
            &headers,
            &request.body,
        )
        .unwrap();
        reply.headers.retain(|(name, _)| name != "content-length");
        if request.route() == REFRESH {
            reply.after(&never)
        } else {
            reply
        }
    });
    let doomed = plan(&postgres.url(), &relay.url()).start();
    let survivor = plan(&postgres.url(), &rebase.url()).start();
    let connection = doomed.connect(ADA, "");
    rebase.advance_clock(HOUR * 2);
    let (url, stuck) = (doomed.url.clone(), connection.clone());
    let call = thread::spawn(move || try_refresh(&url, &stuck));
    rebase.wait_for_request(REFRESH);
    kill(doomed.pid());
    assert!(call.join().unwrap().is_none());

    let renewals = || {
        rebase
            .routes()
            .iter()
            .filter(|route| *route == REFRESH)
            .count()
    };
    wait_until("the survivor to take over unasked", || renewals() == 2);
    assert_eq!(
        (
            connection.refreshed(&survivor).status(),
            rebase.live_logins(&uid)
        ),
        (200, 1)
    );
}

#[test]
fn a_database_outage_is_503_and_passes() {
    let (mut postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    let gateway = plan(&postgres.url(), &rebase.url()).start();
    let connection = gateway.connect(ADA, "");
    postgres.stop();
    assert_eq!(
        (connection.status(), gateway.get("/health").status),
        (503, 503)
    );
    postgres.resume();
    wait_until("the gateway to recover", || connection.status() == 200);
}

#[test]
fn tls_is_verified_and_a_newer_store_is_left_alone() {
    let postgres = Postgres::start();
    let start = |url: &str| plan(url, "http://backend.invalid").try_start();
    let untrusted = start(&format!("{}?sslmode=require", postgres.url()));
    assert_contains!(untrusted.err().unwrap(), "sslrootcert");
    let url = format!(
        "{}?sslmode=verify-full&sslrootcert={}",
        postgres.url(),
        postgres.certificate().display()
    );
    assert!(
        start(&url.replace("localhost", "127.0.0.1")).is_err(),
        "the certificate is for another name"
    );
    let gateway = start(&url).unwrap();
    assert_ne!(
        postgres.sql("SELECT count(*) FROM pg_stat_ssl WHERE ssl AND pid <> pg_backend_pid()"),
        "0"
    );
    drop(gateway);

    postgres.sql(r#"UPDATE rebase_mcp_gateway SET value = '{"version":2}' WHERE key = 'format/'"#);
    let before = postgres.sql("TABLE rebase_mcp_gateway");
    assert_contains!(start(&url).err().unwrap(), "format 2");
    assert_eq!(postgres.sql("TABLE rebase_mcp_gateway"), before);
}

#[test]
fn a_connection_in_the_first_format_still_works() {
    let (postgres, (rebase, _)) = (Postgres::start(), strict_backend(Duration::ZERO));
    postgres.sql(include_str!("../../fixtures/gateway-format-1.sql"));
    // This backend never issued the stored login, so it is told what to renew that into.
    let credentials = json!({"email": ADA, "password": RebaseStandIn::PASSWORD});
    let url = rebase.url();
    let login = fetch_json("POST", &format!("{url}/api/auth/login"), None, credentials);
    rebase.on(REFRESH, Response::json(200, login.value()));
    let gateway = plan(&postgres.url(), &url).start();

    let grant = "a80c90f8d5781fb1ab281533260d1719";
    let family = "kq4PB7hl8mCk4OApU39tUUH4vcT7ztqgJCX_zBRxS2M";
    let connection = Connection {
        app: App::public("mcp_64cd12963702ae341a17688ff323bedc"),
        refresh_token: format!(
            "mcp_rt_{grant}.{family}.yNB8_ZfNdX-zejp90NEXQExrW7Tl9iYjxA-AI28BQS4"
        ),
        ..gateway.bearing(&format!(
            "mcp_at_{grant}.bfrQzoyFhwFLKOlM-GbGvB8jZ7b7e9I9HW__NeetlDo"
        ))
    };
    assert_eq!(connection.status(), 200);
    let mut requests = rebase.requests().into_iter();
    let renewal = requests.find(|it| it.route() == REFRESH).unwrap();
    assert_eq!(
        renewal.json()["refreshToken"],
        "rt+2RuDwnvMvQkuhDVrIb39pFNn1X6W7kzx="
    );
    let refreshed = connection.refreshed(&gateway);
    assert_eq!((refreshed.status(), &*refreshed.scope), (200, "data:read"));
}
