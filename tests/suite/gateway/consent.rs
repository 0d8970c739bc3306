//! The consent page, and signing in on it.

use std::fs;

use rebase_mcp_tests::gateway::{App, FORM, Page, redirected};
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{RebaseStandIn, assert_contains, assert_lacks, json, wait_until};

use super::{ADA, ALL_DATA, BEN, Site, assert_error_page};

#[test]
fn the_page_names_the_client_the_receiver_and_the_scopes_as_text() {
    let Site { gateway, .. } = &Site::start();
    let name = r#""><script>alert('x')</script>"#;
    let app = gateway.register_as(json!({"client_name": name, "redirect_uris": [App::REDIRECT]}));
    let response = gateway.authorize(&app, &[("scope", "data:read:notes data:delete")]);
    let html = response.text();
    assert_contains!(
        html,
        "&quot;&gt;&lt;script&gt;",
        "app.invalid</strong>",
        "Unverified"
    );
    assert_contains!(
        html,
        "Read your data in “notes”",
        "Delete your data",
        "Forgot password"
    );
    assert_lacks!(html, "<script", "data:write");
    assert_lacks!(
        Page::of(&response).allow(gateway, name, &[]).text(),
        "<script"
    );
}

#[test]
fn the_page_cannot_be_framed_or_cached_and_has_a_fresh_nonce() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let [first, second] = [(); 2].map(|()| gateway.authorize(&app, &[]));
    let policy = first.header("content-security-policy").unwrap();
    assert_contains!(
        policy,
        "default-src 'none'",
        "frame-ancestors 'none'",
        "base-uri 'none'"
    );
    assert_ne!(Some(policy), second.header("content-security-policy"));
    assert_eq!(first.header("x-frame-options"), Some("DENY"));
    assert_eq!(first.header("cache-control"), Some("no-store"));
    assert_eq!(first.header("referrer-policy"), Some("no-referrer"));
}

#[test]
fn anything_but_allow_is_a_denial_and_needs_no_credentials() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let page = Page::of(&gateway.authorize(&gateway.register(), &[]));
    for decision in ["deny", "ALLOW", "yes", ""] {
        let signed_in = [
            ("decision", decision),
            ("identity", ADA),
            ("password", RebaseStandIn::PASSWORD),
        ];
        for fields in [&signed_in[..], &signed_in[..1]] {
            let query = redirected(&page.submit(gateway, fields));
            assert_eq!(
                (&*query["error"], query.get("code")),
                ("access_denied", None)
            );
        }
    }
    assert!(rebase.requests().is_empty());
}

#[test]
fn a_request_token_must_be_ours_and_for_this_purpose() {
    let Site { gateway, .. } = &Site::start();
    let connection = gateway.connect(ADA, "");
    let page = Page::of(&gateway.authorize(&connection.app, &[]));
    let signed_in = Page::of(&gateway.get("/api/oauth/connections"))
        .allow(gateway, ADA, &[])
        .text();
    let ticket = signed_in
        .split("name=\"ticket\" value=\"")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    for token in ["", "forged", ticket, &connection.access_token] {
        assert_error_page(&page.allow(gateway, ADA, &[("request_token", token)]));
    }
}

#[test]
fn only_a_sign_in_gives_a_code() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    let connection = gateway.connect(ADA, "");
    let page = Page::of(&gateway.authorize(&connection.app, &[]));
    for token in [
        "forged",
        &connection.access_token,
        &rebase.access_token(ada),
    ] {
        let fields = [
            ("decision", "allow"),
            ("session_token", token),
            ("challenge", token),
            ("answer", "012345"),
        ];
        assert_error_page(&page.submit(gateway, &fields));
    }
    let wrong = page.allow(gateway, ADA, &[("password", "wrong-guess")]);
    assert_contains!(wrong.text(), "do not match", ADA);
    assert_lacks!(wrong.text(), "wrong-guess");
    assert!(redirected(&Page::of(&wrong).allow(gateway, ADA, &[])).contains_key("code"));
}

#[test]
fn guests_and_closed_accounts_cannot_consent() {
    let Site {
        gateway,
        rebase,
        ada,
        ben,
    } = &Site::start();
    let page = Page::of(&gateway.authorize(&gateway.register(), &[]));
    rebase.edit_user(ada, |account| account.anonymous = true);
    assert_eq!(
        redirected(&page.allow(gateway, ADA, &[]))["error"],
        "access_denied"
    );
    assert_eq!(rebase.live_logins(ada), 0);
    rebase.edit_user(ben, |account| account.disabled = true);
    assert_contains!(page.allow(gateway, BEN, &[]).text(), "disabled");
    rebase.delete_user(ben);
    assert_error_page(&page.allow(gateway, BEN, &[]));
}

#[test]
fn the_person_chooses_among_the_scopes_on_the_page() {
    let Site { gateway, .. } = &Site::start();
    let app = gateway.register();
    let granted = |asked, ticked: &[&str]| {
        let ticks: Vec<_> = ticked.iter().map(|scope| ("scope", *scope)).collect();
        let response =
            Page::of(&gateway.authorize(&app, &[("scope", asked)])).allow(gateway, ADA, &ticks);
        (response.status == 302).then(|| gateway.finish(&app, &redirected(&response)["code"]).scope)
    };
    assert_eq!(granted(ALL_DATA, &["data:read"]).unwrap(), "data:read");
    assert_eq!(
        granted("data:read", &["data:read", "data:write"]).unwrap(),
        "data:read data:write"
    );
    assert_eq!(
        granted("data:read:notes", &["data:read:notes", "data:read", "full"]).unwrap(),
        "data:read:notes"
    );
    assert_eq!(granted(ALL_DATA, &[""]), None);
}

#[test]
fn a_second_factor_is_asked_for_and_the_ticks_survive_it() {
    let Site {
        gateway,
        rebase,
        ada,
        ..
    } = &Site::start();
    rebase.edit_user(ada, |account| account.second_factor = true);
    let app = gateway.register();
    let first = Page::of(&gateway.authorize(&app, &[("scope", ALL_DATA)]));
    let second = first.allow(gateway, ADA, &[("scope", "data:write")]);
    assert_contains!(second.text(), "authenticator");
    assert_lacks!(second.text(), RebaseStandIn::PASSWORD, "mt-");
    let answer = |page: &Response, code| {
        Page::of(page).submit(gateway, &[("decision", "allow"), ("answer", code)])
    };
    let third = answer(&second, "999999");
    assert_contains!(third.text(), "wrong or has expired");
    let code = &redirected(&answer(&third, "012 345"))["code"];
    assert_eq!(gateway.finish(&app, code).scope, "data:write");
}

#[test]
fn a_person_with_two_authenticators_picks_one() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let factors =
        json!([{"id": "f-1", "friendlyName": "Phone"}, {"id": "f-2", "friendlyName": "<Tablet>"}]);
    let error = json!({"error": {"code": "MFA_REQUIRED", "details": {"mfaToken": "half", "factors": factors}}});
    rebase.on("POST /api/auth/login", Response::json(401, error));
    rebase.on(
        "POST /api/auth/mfa/challenge",
        Response::json(200, json!({"challengeId": "c"})),
    );
    let choice = Page::of(&gateway.authorize(&gateway.register(), &[])).allow(gateway, ADA, &[]);
    assert_contains!(choice.text(), "Phone", "&lt;Tablet&gt;");
    let next = Page::of(&choice).submit(gateway, &[("decision", "allow"), ("answer", "2")]);
    assert_contains!(next.text(), "recovery code");
    assert_eq!(rebase.last_request().json(), json!({"factorId": "f-2"}));
}

#[test]
fn no_password_or_token_rests_on_disk_or_in_the_log() {
    let Site {
        gateway, rebase, ..
    } = &Site::start();
    let app = gateway.register_as(json!({"redirect_uris": [App::REDIRECT]}));
    let code = gateway.code(&app, ADA, "");
    let connection = gateway.finish(&app, &code);
    assert_eq!(connection.status(), 200);
    let backend_token = rebase.last_request().bearer().unwrap().to_owned();
    let store = gateway.plan.data_directory().join("store/db");
    let stored = || String::from_utf8_lossy(&fs::read(&store).unwrap()).into_owned();
    wait_until("the grant to be on disk", || stored().contains(ADA));
    let kept = stored() + &gateway.log();
    let secrets = [
        &code,
        &connection.access_token,
        &connection.refresh_token,
        &backend_token,
    ];
    for secret in secrets
        .into_iter()
        .chain(&app.secret)
        .map(String::as_str)
        .chain([RebaseStandIn::PASSWORD])
    {
        assert!(
            !kept.contains(secret.rsplit('.').next().unwrap()),
            "{secret} is kept"
        );
    }
}

#[test]
fn another_site_can_link_to_the_pages_but_not_post_to_them() {
    let Site { gateway, .. } = &Site::start();
    let send = |method, path, site| {
        gateway
            .send(method, path, &[FORM, ("sec-fetch-site", site)], "")
            .status
    };
    for path in ["/api/oauth/authorize/decision", "/api/oauth/connections"] {
        let statuses =
            ["cross-site", "same-site", "same-origin"].map(|site| send("POST", path, site));
        assert_eq!(statuses, [403, 403, 400]);
    }
    assert_eq!(send("GET", "/api/oauth/connections", "cross-site"), 200);
}
