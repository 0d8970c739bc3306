//! Proxies are the calling session's, and never see loopback traffic.

use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{MockServer, Sandbox, assert_contains, assert_lacks, json};

use super::read;

fn server() -> MockServer {
    MockServer::answering(Response::json(200, json!({})))
}

#[test]
fn loopback_bypasses_every_proxy() {
    let (proxy, backend, sandbox) = (server(), server(), Sandbox::new());
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"];
    let launch = sandbox.launch().envs(names.map(|name| (name, proxy.url())));
    for host in ["127.0.0.1", "localhost"] {
        let url = format!("http://{host}:{}", backend.port());
        read(&mut launch.env("REBASE_BASE_URL", url).session()).ok();
    }
    assert_eq!((proxy.requests().len(), backend.requests().len()), (0, 2));
}

#[test]
fn each_session_uses_its_own_proxy_and_not_the_daemons() {
    let (first, second, sandbox) = (server(), server(), Sandbox::new());
    let remote = sandbox
        .launch()
        .env("REBASE_BASE_URL", "http://shop.invalid/base/");
    let mut starter = remote.env("HTTP_PROXY", first.url()).session();
    let mut other = remote.env("http_proxy", second.url()).session();

    read(&mut starter).ok();
    read(&mut other).ok();
    for proxy in [first, second] {
        assert_eq!(proxy.requests().len(), 1);
        assert_eq!(
            proxy.last_request().target,
            "http://shop.invalid/base/api/data/books"
        );
    }
}

#[test]
fn https_is_tunnelled_so_that_the_proxy_never_sees_the_token() {
    let (proxy, sandbox) = (MockServer::answering(Response::empty(403)), Sandbox::new());
    let mut session = sandbox.session(vec![
        ("REBASE_BASE_URL", "https://shop.invalid".into()),
        ("REBASE_API_TOKEN", MockServer::TOKEN.into()),
        (
            "HTTPS_PROXY",
            format!("http://ines:hunter2@127.0.0.1:{}", proxy.port()),
        ),
    ]);

    let result = read(&mut session).failed();
    assert_contains!(result, "https://shop.invalid");
    assert_lacks!(result, "hunter2");
    let request = proxy.last_request();
    assert_eq!(
        (&*request.method, &*request.target),
        ("CONNECT", "shop.invalid:443")
    );
    assert_eq!(request.header("authorization"), None);
}
