//! Ending a connection: by its client, its person or the operator.

use rebase_mcp_tests::gateway::{App, Page};
use rebase_mcp_tests::{assert_contains, assert_lacks, json, wait_until};

use super::{ADA, BEN, Site, assert_refused};

const REVOKE: &str = "/api/oauth/revoke";
const GRANTS: &str = "/api/oauth/grants";

#[test]
fn a_client_revokes_only_its_own_tokens() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    let app = gateway.register_as(json!({"redirect_uris": [App::REDIRECT]}));
    let [first, second] = [(); 2].map(|()| gateway.connect_app(&app, ADA, ""));
    let revoke =
        |app: &App, token: &str| gateway.post_form(REVOKE, &app.signed(&[("token", token)]));
    assert_eq!(
        revoke(&gateway.register(), &first.refresh_token).status,
        200
    );
    assert_eq!(revoke(&app, "unknown").status, 200);
    assert_eq!(gateway.post_form(REVOKE, &[]).status, 200);
    assert_refused(
        &revoke(&App::public(&app.id), &first.refresh_token),
        401,
        "invalid_client",
    );
    assert_eq!(first.status(), 200);

    revoke(&app, &first.refresh_token);
    assert_eq!((first.status(), second.status()), (401, 200));
    revoke(&app, &second.access_token);
    assert_eq!(second.status(), 401);
    wait_until("both logins to be signed out", || {
        rebase.live_logins(ada) == 0
    });
}

#[test]
fn a_person_lists_and_ends_only_their_own_grants() {
    let Site {
        gateway,
        rebase,
        ada,
        ben,
    } = &Site::start();
    rebase.edit_user(ben, |account| account.roles = vec!["admin".into()]);
    let connection = gateway
        .connect(ADA, "data:write")
        .refreshed(gateway)
        .refreshed(gateway);
    let (ada, ben) = (rebase.access_token(ada), rebase.access_token(ben));
    let list = |token: &str| gateway.json(Some(token), "GET", GRANTS, json!(null));
    let path = format!("{GRANTS}/{}", connection.app.id);
    let end = |token: &str| gateway.json(Some(token), "DELETE", &path, json!(null));

    let grant = list(&ada).value()["grants"][0].take();
    assert_eq!(
        (&grant["clientName"], &grant["scope"]),
        (&json!("Test app"), &json!("data:write"))
    );
    assert_eq!(grant["activeTokens"], 1);
    assert_eq!(list(&ben).value(), json!({"grants": []}));
    assert_eq!(
        (
            list(&connection.access_token).status,
            end(&connection.access_token).status
        ),
        (401, 401)
    );
    assert_eq!((end(&ben).status, connection.status()), (404, 200));

    assert_eq!(end(&ada).value()["revoked"], true);
    assert_eq!((connection.status(), end(&ada).status), (401, 404));
    assert_refused(
        &gateway.refresh(&connection.app, &connection.refresh_token, &[]),
        400,
        "invalid_grant",
    );
    assert_eq!(gateway.connect_app(&connection.app, ADA, "").status(), 200);
}

#[test]
fn a_person_disconnects_an_app_on_the_connections_page() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    let (mine, theirs) = (gateway.connect(ADA, ""), gateway.connect(BEN, ""));
    let ids = gateway.operator(&["connections", "--json"]).ok().json();
    let [my_id, their_id] = [0, 1].map(|index| ids[index]["id"].as_str().unwrap());
    let listing = Page::of(&gateway.get("/api/oauth/connections")).allow(gateway, ADA, &[]);
    assert_contains!(listing.text(), "Test app", "Read your data", my_id);
    assert_lacks!(listing.text(), their_id);
    assert_eq!(
        rebase.live_logins(ada),
        1,
        "the page keeps no login of its own"
    );

    let page = Page::of(&listing);
    page.submit(gateway, &[("end", their_id)]);
    assert_eq!(
        page.submit(gateway, &[("end", my_id), ("ticket", "forged")])
            .status,
        400
    );
    assert_eq!((mine.status(), theirs.status()), (200, 200));
    assert_contains!(
        page.submit(gateway, &[("end", my_id)]).text(),
        "is disconnected",
        "No app"
    );
    assert_eq!(mine.status(), 401);
}

#[test]
fn the_operator_ends_connections_while_it_runs_and_while_it_does_not() {
    let Site {
        gateway,
        rebase,
        ada,
        ben,
    } = Site::start();
    let [first, second, third] = [ADA, ADA, BEN].map(|email| gateway.connect(email, ""));
    assert_contains!(
        gateway.operator(&["connections"]).ok().stdout,
        ADA,
        BEN,
        "Test app",
        "data:read"
    );
    gateway.operator(&["disconnect"]).exits(2);
    gateway
        .operator(&["disconnect", "--account", "nobody@example.test"])
        .exits(1);
    let listed = gateway.operator(&["connections", "--json"]).ok().json();
    gateway
        .operator(&["disconnect", listed[0]["id"].as_str().unwrap()])
        .ok();
    assert_eq!([first.status(), second.status()], [401, 200]);
    gateway
        .operator(&["disconnect", "--account", "ADA@example.test"])
        .ok();
    assert_eq!([second.status(), third.status()], [401, 200]);
    wait_until("the logins to be signed out", || {
        rebase.live_logins(&ada) == 0
    });

    let plan = gateway.plan.clone();
    drop(gateway);
    plan.launch
        .run(&["serve", "disconnect", "--client", &third.app.id])
        .ok();
    let successor = plan.start();
    assert_eq!(third.at(&successor).status(), 401);
    wait_until("the login to be signed out", || {
        rebase.live_logins(&ben) == 0
    });
}

#[test]
fn a_persons_idlest_connection_makes_room_for_the_fifty_first() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let all: Vec<_> = (0..51)
        .map(|_| gateway.connect_app(&app, ADA, ""))
        .collect();
    assert_eq!(
        [all[0].status(), all[1].status(), all[50].status()],
        [401, 200, 200]
    );
}
