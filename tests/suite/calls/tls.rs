//! HTTPS against a real TLS server, whose certificate only one of two sessions trusts.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rebase_mcp_tests::programs::node;
use rebase_mcp_tests::{MockServer, Run, Sandbox, assert_contains, json};

use super::read;

const MAKE_CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
    -keyout key.pem -out certificate.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost \
    -addext basicConstraints=critical,CA:FALSE";

/// Prints its port, answers with the bearer that it was sent, and exits when its input closes.
const SERVER: &str = r#"
    const [key, cert] = ["key.pem", "certificate.pem"].map((name) => fs.readFileSync(name));
    const server = https.createServer({ key, cert }, (request, response) =>
        response.end(JSON.stringify(request.headers.authorization)));
    server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
    process.stdin.on("end", () => process.exit()).resume();
"#;

#[test]
fn a_certificate_is_checked_against_the_sessions_own_roots() {
    let sandbox = Sandbox::new();
    let launch = sandbox.launch().env("REBASE_API_TOKEN", MockServer::TOKEN);
    Run::of(
        launch
            .command("openssl")
            .args(MAKE_CERTIFICATE.split_whitespace()),
        b"",
    )
    .ok();
    let mut server = launch.command(node());
    server
        .args(["-e", SERVER])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let at = |host| launch.env("REBASE_BASE_URL", format!("https://{host}:{port}"));
    let trusting = |host, file| at(host).env("NODE_EXTRA_CA_CERTS", file).session();
    let certificate = sandbox.home().join("certificate.pem");

    for file in [certificate.to_str().unwrap(), "certificate.pem"] {
        let bearer = read(&mut trusting("localhost", file)).json();
        assert_eq!(bearer, json!(format!("Bearer {}", MockServer::TOKEN)));
    }
    let wrong_name = trusting("127.0.0.1", certificate.to_str().unwrap());
    for mut session in [at("localhost").session(), wrong_name] {
        assert_contains!(
            read(&mut session).failed(),
            "Nothing was sent",
            "certificate"
        );
    }
    server.wait().unwrap();
}
