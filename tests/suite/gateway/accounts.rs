//! The account behind a connection is checked on each request, and its login is kept alive.

use std::thread;
use std::time::Duration;

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseStandIn, json, wait_until};

use super::{ADA, Site, assert_refused};

const HOUR: Duration = Duration::from_secs(3600);

fn renewals(rebase: &RebaseStandIn) -> usize {
    rebase
        .routes()
        .iter()
        .filter(|route| *route == "POST /api/auth/refresh")
        .count()
}

#[test]
fn a_deleted_disabled_or_signed_out_account_is_refused_at_once_and_for_good() {
    let closings: [fn(&RebaseStandIn, &str); 3] = [
        |rebase, uid| rebase.delete_user(uid),
        |rebase, uid| rebase.edit_user(uid, |account| account.disabled = true),
        |rebase, uid| rebase.sign_out_everywhere(uid),
    ];
    for close in closings {
        let Site {
            gateway,
            rebase,
            ada,
            ..
        } = &Site::start();
        let [calling, refreshing] = [(); 2].map(|()| gateway.connect(ADA, ""));
        close(rebase, ada);
        assert_eq!(calling.status(), 401);
        assert_refused(
            &gateway.refresh(&refreshing.app, &refreshing.refresh_token, &[]),
            400,
            "invalid_grant",
        );
        assert_eq!(
            gateway.operator(&["connections", "--json"]).ok().json(),
            json!([])
        );
    }
}

#[test]
fn roles_survive_a_refresh_and_a_demotion_applies_to_the_next_call() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    rebase.insert("writers", json!({"name": "Woolf"}));
    rebase.edit_user(ada, |account| account.roles = vec!["admin".into()]);
    let connection = gateway.connect(ADA, "").refreshed(gateway);
    let count = || {
        connection
            .call("count_documents", json!({"collection": "writers"}))
            .json()["count"]
            .take()
    };
    assert_eq!(count(), 1);
    rebase.edit_user(ada, |account| account.roles.clear());
    assert_eq!(count(), 0);
}

#[test]
fn a_backend_that_gives_no_verdict_is_503_and_costs_nothing() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let connection = gateway.connect(ADA, "");
    for trouble in [
        Response::empty(500),
        Response::html(404, "no route"),
        Response::html(403, "blocked"),
        Response::disconnect(),
    ] {
        rebase.once("GET /api/auth/me", trouble.clone());
        assert_eq!(connection.status(), 503);
        rebase.once("GET /api/auth/me", trouble);
        assert_eq!(
            gateway
                .refresh(&connection.app, &connection.refresh_token, &[])
                .status,
            503
        );
    }
    rebase.advance_clock(HOUR * 2);
    rebase.once(
        "POST /api/auth/refresh",
        Response::html(401, "a proxy's own page"),
    );
    assert_eq!(connection.status(), 503);
    assert_eq!(connection.refreshed(gateway).status(), 200);
}

#[test]
fn calls_that_meet_an_expired_login_share_one_renewal() {
    for cookie_mode in [true, false] {
        let Site {
            gateway, rebase, ..
        } = &Site::start();
        rebase.configure(|settings| {
            settings.cookie_mode = cookie_mode;
            settings.refresh_grace = Duration::ZERO;
            settings.reuse_ends_login = true;
        });
        let connection = gateway.connect(ADA, "");
        for round in 1..=2 {
            rebase.advance_clock(HOUR * 2);
            thread::scope(|scope| {
                for _ in 0..8 {
                    scope.spawn(|| assert_eq!(connection.status(), 200));
                }
            });
            assert_eq!(renewals(rebase), round);
        }
    }
}

#[test]
fn an_idle_connections_login_is_renewed_in_the_background_and_after_a_restart() {
    let Site {
        gateway, rebase, ..
    } = Site::start();
    rebase.configure(|settings| {
        settings.cookie_mode = false;
        settings.access_token_lifetime = Duration::from_secs(2);
    });
    let connection = gateway.connect(ADA, "");
    wait_until("a renewal", || renewals(&rebase) >= 1);
    let gateway = gateway.restart();
    let before = renewals(&rebase);
    rebase.configure(|settings| settings.access_token_lifetime = HOUR);
    wait_until("another renewal", || renewals(&rebase) > before);
    assert_eq!(connection.at(&gateway).status(), 200);
}
