//! The tools over a Rebase backend's REST API.

mod collections;
mod credentials;
mod documents;
mod services;
mod users;
mod wire_vectors;

use std::env;

use rebase_mcp_tests::{RebaseStandIn, Session};

/// A session with the real Rebase that `REBASE_TEST_URL` names, or else with a stand-in.
///
/// A test that uses this shares the backend with others, so it marks its data with [`unique`].
fn any_rebase() -> (Session, Option<RebaseStandIn>) {
    let Ok(url) = env::var("REBASE_TEST_URL") else {
        let (session, stand_in) = stand_in();
        return (session, Some(stand_in));
    };
    let token = env::var("REBASE_TEST_TOKEN").expect("REBASE_TEST_URL needs REBASE_TEST_TOKEN");
    let variables = vec![("REBASE_BASE_URL", url), ("REBASE_API_TOKEN", token)];
    (Session::isolated(variables), None)
}

/// For a test that has to arrange or inspect the backend from inside.
fn stand_in() -> (Session, RebaseStandIn) {
    let rebase = RebaseStandIn::start();
    (Session::isolated(rebase.environment()), rebase)
}

fn unique() -> String {
    (0..12).map(|_| fastrand::lowercase()).collect()
}
