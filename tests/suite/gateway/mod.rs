//! `rebase-mcpd serve`, against the Rebase stand-in, a real PocketBase, PostgreSQL and Chromium.

mod accounts;
mod authorize;
mod bearer;
#[cfg(target_os = "linux")]
mod browser;
mod client_documents;
mod conformance;
mod consent;
mod custom_tools;
mod framing;
mod fuzz;
mod limits;
mod operating;
mod pocketbase;
mod pocketbase_scopes;
mod rebase_schema;
mod rebase_tools;
mod registration;
#[cfg(target_os = "linux")]
mod replicas;
mod revocation;
mod sizes;
mod sockets;
mod tokens;

use rebase_mcp_tests::gateway::{Connection, Gateway, Page, Plan, redirected};
use rebase_mcp_tests::http::Response;
use rebase_mcp_tests::{PocketBase, RebaseStandIn, json};

const ADA: &str = "ada@example.test";
const BEN: &str = "ben@example.test";
const ALL_DATA: &str = "data:read data:write data:delete";

/// A Rebase backend with two people, and beside it a gateway with its memory and time capped.
struct Site {
    gateway: Gateway,
    rebase: RebaseStandIn,
    ada: String,
    ben: String,
}

impl Site {
    fn start() -> Site {
        Site::with(Plan::unlimited)
    }

    fn with(plan: impl FnOnce(Plan) -> Plan) -> Site {
        let rebase = RebaseStandIn::start();
        Site {
            gateway: plan(Plan::rebase(&rebase.url()).capped()).start(),
            ada: rebase.add_user(ADA, &[]),
            ben: rebase.add_user(BEN, &[]),
            rebase,
        }
    }

    fn data_requests(&self) -> Vec<String> {
        let routes = self.rebase.routes().into_iter();
        routes.filter(|route| route.contains("/api/data")).collect()
    }
}

/// Keeps mail on this machine, and leaves the last emailed code in a file.
const MAIL_HOOKS: &str = r#"
    onMailerRecordOTPSend((e) => $os.writeFile($app.dataDir() + "/code", e.meta.password, 0o600))
    onMailerSend(() => {})
"#;

/// A PocketBase with two people, whose `notes` are their own and may point at a public `topics` row.
fn pocketbase_with_notes(hooks: &str) -> PocketBase {
    let pocketbase = PocketBase::with_hooks(&format!("{MAIL_HOOKS}\n{hooks}"));
    let topics = pocketbase.define_collection(json!({
        "name": "topics", "fields": [{"name": "title", "type": "text"}],
        "listRule": "", "viewRule": "", "createRule": "", "deleteRule": "",
    }));
    let own = "owner = @request.auth.id";
    pocketbase.define_collection(json!({
        "name": "notes",
        "fields": [
            {"name": "text", "type": "text"},
            {"name": "owner", "type": "relation", "collectionId": "_pb_users_auth_"},
            {"name": "topic", "type": "relation", "collectionId": topics["id"]},
            {"name": "file", "type": "file", "protected": true},
        ],
        "listRule": own, "viewRule": own, "updateRule": own, "deleteRule": own,
        "createRule": "@request.auth.id != ''",
    }));
    for email in [ADA, BEN] {
        let owner = pocketbase.create_user(email)["id"].take();
        pocketbase.create_record(
            "notes",
            json!({"text": format!("of {email}"), "owner": owner}),
        );
    }
    pocketbase
}

#[track_caller]
fn assert_refused(response: &Response, status: u16, error: &str) {
    let found = (response.status, response.value()["error"].take());
    assert_eq!(found, (status, json!(error)), "{}", response.text());
}

/// An error that stays on the gateway's own page.
#[track_caller]
fn assert_error_page(response: &Response) {
    assert_eq!(
        (response.status, response.header("location")),
        (400, None),
        "{}",
        response.text()
    );
    assert!(
        response
            .header("content-type")
            .unwrap()
            .starts_with("text/html")
    );
}

fn connect_superuser(gateway: &Gateway, scope: &str) -> Connection {
    let app = gateway.register();
    let page = Page::of(&gateway.authorize(&app, &[("scope", scope)]));
    let allowed = page.allow(
        gateway,
        PocketBase::SUPERUSER,
        &[("collection", "_superusers")],
    );
    gateway.finish(&app, &redirected(&allowed)["code"])
}
