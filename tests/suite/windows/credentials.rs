//! Tokens in the Credential Manager, which a sandbox shares with the user who runs the tests.

use rebase_mcp_tests::*;

use super::system::credentials_named;

/// A project with a name of its own, which is removed again.
struct Registered {
    name: String,
    report: String,
    mock: MockServer,
    sandbox: Sandbox,
}

impl Registered {
    fn with(token: &str) -> Registered {
        let mock = MockServer::answering(http::Response::json(200, json!({})));
        let (sandbox, name) = (Sandbox::new(), format!("test-{}", fastrand::u64(..)));
        let add = ["project", "add", &name, "--url", &mock.url(), "--token"];
        let report = sandbox.launch().stdin(token).run(&add).ok().output();
        Registered {
            name,
            report,
            mock,
            sandbox,
        }
    }

    fn call(&self) -> ToolResult {
        let mut session = self.sandbox.session(vec![]);
        session.call("list_roles", json!({"project": self.name}))
    }

    #[track_caller]
    fn assert_sends(&self, token: &str) {
        self.call().ok();
        let request = self.mock.last_request();
        assert_eq!(
            request.header("authorization"),
            Some(&*format!("Bearer {token}"))
        );
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.sandbox.run(&["project", "remove", &self.name]);
    }
}

#[test]
fn a_token_of_the_greatest_size_outlives_the_daemon_and_goes_with_its_project() {
    let token = "t".repeat(2560);
    let project = Registered::with(&token);
    assert_lacks!(project.report, "memory");
    assert_eq!(credentials_named(&project.name), 1);

    project.sandbox.kill_daemon();
    project.assert_sends(&token);

    project
        .sandbox
        .run(&["project", "remove", &project.name])
        .ok();
    assert_eq!(credentials_named(&project.name), 0);
}

#[test]
fn a_longer_token_stays_in_memory_and_the_reply_says_why() {
    let token = "t".repeat(2561);
    let project = Registered::with(&token);
    assert_contains!(
        project.report,
        "memory only",
        "2561 bytes",
        "at most 2560",
        "--token-env"
    );
    assert_eq!(credentials_named(&project.name), 0);
    project.assert_sends(&token);

    project.sandbox.kill_daemon();
    assert_contains!(project.call().failed(), "Nothing was sent");
}
