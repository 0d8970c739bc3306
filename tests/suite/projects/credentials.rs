//! Where each token and service key may go.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{Sandbox, assert_contains, assert_lacks, json, wait_until, write_file};

use super::scene::{
    Calls, DevServer, ENV_KEY, OTHER_REMOTE, REMOTE, STATE_KEY, TOKEN, assert_on_no_disk, backend,
    token_sent,
};

#[test]
fn a_token_outranks_the_key_in_env_which_outranks_the_dev_servers() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let launch = sandbox.launch().dir(&shop);
    let mut session = launch.session();
    for (file, expected, source) in [
        (
            "REBASE_SERVICE_KEY=short".into(),
            STATE_KEY,
            "service key from the running dev server",
        ),
        (
            format!("REBASE_SERVICE_KEY={ENV_KEY}"),
            ENV_KEY,
            "service key from the project's .env",
        ),
        (
            format!("REBASE_SERVICE_KEY={ENV_KEY}\nREBASE_API_TOKEN={TOKEN}"),
            TOKEN,
            "token from the project's .env",
        ),
    ] {
        write_file(shop.join(".env"), file);
        wait_until(source, || session.current()["sources"]["token"] == source);
        assert_eq!(
            token_sent(&mut session, None, &dev.server).unwrap(),
            expected
        );
        assert_lacks!(session.current(), &expected[..8], "tokenPrefix");
    }
    let mut own = launch.env("REBASE_API_TOKEN", "the-sessions-own").session();
    assert_eq!(
        token_sent(&mut own, None, &dev.server).unwrap(),
        "the-sessions-own"
    );
}

#[test]
fn edge_19_discovery_replaces_neither_a_registered_url_nor_a_narrow_token() {
    let sandbox = Sandbox::new();
    let (shop, other) = (sandbox.workspace("shop"), backend());
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let mut session = sandbox.launch().session();
    for entry in [
        json!({"name": "by-url", "projectDir": shop, "baseUrl": other.url()}),
        json!({"name": "narrow", "projectDir": shop, "token": TOKEN}),
    ] {
        session.call("rebase_project_add", entry).ok();
    }
    assert_eq!(token_sent(&mut session, Some("by-url"), &other), None);
    assert_eq!(
        token_sent(&mut session, Some("narrow"), &dev.server).unwrap(),
        TOKEN
    );

    // With no keychain the token ends with the daemon, and the service key must not stand in.
    sandbox.run(&["restart"]).ok();
    dev.server.take_requests();
    assert_contains!(session.read(Some("narrow")).failed(), "cannot be read");
    assert!(dev.server.requests().is_empty());
}

#[test]
fn edge_21_weak_spot_13_no_service_key_goes_to_a_remote_url() {
    let sandbox = Sandbox::new();
    let (shop, proxy) = (sandbox.workspace("shop"), backend());
    let _dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let settings = format!("REBASE_SERVICE_KEY={ENV_KEY}\nREBASE_BASE_URL={REMOTE}");
    write_file(shop.join(".env"), settings);
    let launch = sandbox.launch().dir(&shop).envs(proxy.proxy_environment());
    let mut session = launch.session();
    let entry = json!({"name": "far", "projectDir": ".", "baseUrl": OTHER_REMOTE});
    session.call("rebase_project_add", entry).ok();

    assert_eq!(token_sent(&mut session, None, &proxy), None);
    assert_eq!(token_sent(&mut session, Some("far"), &proxy), None);
    let mut given = launch.env("REBASE_BASE_URL", OTHER_REMOTE).session();
    assert_eq!(token_sent(&mut given, None, &proxy), None);
    let mut narrow = launch.env("REBASE_API_TOKEN", TOKEN).session();
    assert_contains!(
        narrow.read(None).failed(),
        "Nothing was sent",
        "without a URL"
    );
}

#[test]
fn edge_22_rebase_token_is_the_apps_only_before_release_0_26() {
    let sandbox = Sandbox::new();
    let server = backend();
    for (release, expected) in [("0.25.3", Some(TOKEN)), ("0.26.0", None)] {
        let shop = sandbox.workspace(release);
        let manifest = json!({"devDependencies": {"@rebasepro/cli": format!("^{release}")}});
        write_file(shop.join("package.json"), manifest.to_string());
        let variables = [("REBASE_BASE_URL", &*server.url()), ("REBASE_TOKEN", TOKEN)];
        let mut session = sandbox.launch().dir(shop).envs(variables).session();
        assert_eq!(token_sent(&mut session, None, &server).as_deref(), expected);
    }
}

#[test]
fn a_session_with_a_token_uses_no_discovered_key_by_any_name() {
    let sandbox = Sandbox::new();
    let (shop, blog) = (sandbox.workspace("shop"), sandbox.workspace("blog"));
    let (dev, own) = (DevServer::start(&sandbox, &blog, STATE_KEY), backend());
    write_file(shop.join(".env"), format!("REBASE_API_TOKEN={TOKEN}"));
    let in_file = sandbox.launch().dir(&shop);
    for launch in [
        sandbox.launch().env("REBASE_API_TOKEN", TOKEN),
        in_file.env("REBASE_BASE_URL", own.url()),
        in_file,
    ] {
        let mut session = launch.session();
        let entry = json!({"name": "blog", "projectDir": blog});
        session.call("rebase_project_add", entry).ok();
        for project in [Some("blog"), blog.to_str()] {
            assert_contains!(session.read(project).failed(), "no discovered");
        }
    }
    assert!(dev.server.requests().is_empty());
}

#[test]
fn a_token_in_env_is_not_widened_when_the_file_is_emptied_or_unreadable() {
    let sandbox = Sandbox::new();
    let shop = sandbox.workspace("shop");
    let dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let (launch, line) = (
        sandbox.launch().dir(&shop),
        format!("REBASE_API_TOKEN={TOKEN}"),
    );
    let utf_16: Vec<_> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
    write_file(shop.join(".env"), utf_16);
    assert_contains!(launch.session().read(None).failed(), ".env is not UTF-8");

    write_file(shop.join(".env"), line);
    wait_until("the token", || !launch.session().read(None).is_error());
    let mut session = launch.session();
    write_file(shop.join(".env"), "");
    wait_until("the refusal", || session.read(None).is_error());
    let requests = dev.server.requests();
    assert!(
        requests
            .iter()
            .all(|request| request.bearer() == Some(TOKEN))
    );
}

#[test]
fn a_token_is_kept_for_the_same_url_and_never_follows_a_new_one_or_a_redirect() {
    let sandbox = Sandbox::new();
    let (first, second) = (backend(), backend());
    let mut session = sandbox.launch().session();
    let entry = json!({"name": "staging", "baseUrl": first.url(), "token": TOKEN});
    session.call("rebase_project_add", entry).ok();
    assert_contains!(session.add("staging", &first.url()), "replaces", "keeps");
    assert_eq!(
        token_sent(&mut session, Some("staging"), &first).unwrap(),
        TOKEN
    );

    first.once("*", Response::redirect(307, &second.url()));
    session.read(Some("staging")).failed();
    assert!(second.requests().is_empty());
    for server in [&second, &first] {
        session.add("staging", &server.url());
        assert_eq!(token_sent(&mut session, Some("staging"), server), None);
    }
}

#[test]
fn weak_spot_14_no_secret_comes_back_in_a_result_or_stays_in_a_file() {
    let sandbox = Sandbox::new();
    let server = backend();
    let mut session = sandbox.launch().session();
    let echo = json!({"error": {"message": format!("Unknown key {TOKEN}")}});
    server.on("*", Response::json(401, echo));
    let with_password = format!("https://ann:{TOKEN}@api.invalid");
    let with_query = format!("https://api.invalid/?token={TOKEN}");
    let mut add = |url: &str| {
        let entry = json!({"name": "staging", "baseUrl": url, "token": TOKEN});
        session.call("rebase_project_add", entry)
    };
    let results = [
        add(&with_password).failed(),
        add(&with_query).failed(),
        add(&server.url()).ok(),
        session.switch("staging").ok(),
        session.write(None).failed(),
        session.call("rebase_project_list", json!({})).ok(),
        session.call("rebase_project_current", json!({})).ok(),
    ];
    for result in results {
        assert_lacks!(result, &TOKEN[..8]);
    }
    assert_lacks!(sandbox.status(), &TOKEN[..8]);
    assert_on_no_disk(&sandbox, TOKEN);
}

#[test]
fn no_sequence_of_calls_sends_a_secret_to_an_origin_that_it_was_not_given_for() {
    let sandbox = Sandbox::new();
    let [shop, blog, site] = ["shop", "blog", "site"].map(|name| sandbox.workspace(name));
    let shop_dev = DevServer::start(&sandbox, &shop, STATE_KEY);
    let blog_dev = DevServer::start(&sandbox, &blog, "for-blog");
    let (stranger, proxy) = (backend(), backend());
    write_file(shop.join(".env"), format!("REBASE_SERVICE_KEY={ENV_KEY}"));
    let settings = format!(
        "REBASE_BASE_URL={REMOTE}\nREBASE_API_TOKEN=for-api\nREBASE_SERVICE_KEY={STATE_KEY}"
    );
    write_file(site.join(".env"), settings);
    let launch = sandbox.launch().dir(&shop).envs(proxy.proxy_environment());
    let narrow = [
        ("REBASE_BASE_URL", OTHER_REMOTE),
        ("REBASE_API_TOKEN", "for-other"),
    ];
    let mut sessions = [launch.session(), launch.envs(narrow).session()];

    // Each URL with the token that is meant for it. With no URL, that depends on the directory.
    let urls = [
        (shop_dev.url(), "for-shop"),
        (blog_dev.server.url(), "for-blog"),
        (stranger.url(), "for-stranger"),
        (REMOTE.into(), "for-api"),
        (OTHER_REMOTE.into(), "for-other"),
    ];
    let directories = [
        (&shop, "for-shop"),
        (&blog, "for-blog"),
        (&site, "for-nobody"),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let session = &mut sessions[random.usize(..2)];
        let name = ["a", "b", "default"][random.usize(..3)];
        let (url, directory) = (
            urls.get(random.usize(..7)),
            directories.get(random.usize(..4)),
        );
        match random.u8(..10) {
            0..3 => {
                let token = url.map(|url| url.1).or(directory.map(|at| at.1));
                let entry = json!({
                    "name": name,
                    "baseUrl": url.map(|url| &url.0),
                    "projectDir": directory.map(|at| at.0),
                    "token": token.filter(|_| random.u8(..4) == 0),
                });
                session.call("rebase_project_add", entry);
                session.read(Some(name))
            }
            3 => session.call("rebase_project_remove", json!({"name": name})),
            4 | 5 => session.switch(name),
            6 | 7 => session.read(directory.and_then(|at| at.0.to_str())),
            _ => session.read(Some(name)),
        };
    }

    let sent = |server: &rebase_mcp_tests::MockServer, prefix: &str| {
        let requests = server.requests().into_iter();
        let requests = requests.filter(|request| request.target.starts_with(prefix));
        let tokens = requests.filter_map(|request| request.bearer().map(String::from));
        Vec::from_iter(std::collections::BTreeSet::from_iter(tokens))
    };
    assert_eq!(sent(&shop_dev.server, ""), ["for-shop", ENV_KEY]);
    assert_eq!(sent(&blog_dev.server, ""), ["for-blog"]);
    assert_eq!(sent(&stranger, ""), ["for-stranger"]);
    assert_eq!(sent(&proxy, REMOTE), ["for-api"]);
    assert_eq!(sent(&proxy, OTHER_REMOTE), ["for-other"]);
}
