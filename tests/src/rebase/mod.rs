//! A stand-in for the REST API of a Rebase backend, which keeps state and refuses what Rebase refuses.
//!
//! It starts with the collections of [`Collection::samples`] and no rows, the roles `admin`,
//! `editor` and `support`, the cron job `sweep` and the function `echo`.

mod access;
mod accounts;
mod collection;
mod cron;
mod data;
mod discovery;
mod error;
mod filter;
mod query;
mod router;
mod sign_in;
mod storage;
mod users;
mod writes;

use std::io;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;

use crate::http::{Response, Server, fetch_json};
use crate::mock::Script;
use access::{ApiKey, Caller};
use router::State;

pub use accounts::Account;
pub use collection::{Collection, Column, ColumnType, RowAccess};
pub use router::Settings;

/// Dereferences to its [`Server`], which has the URL and the recorded requests.
pub struct RebaseStandIn {
    server: Server,
    state: Arc<Mutex<State>>,
    script: Script,
}

impl RebaseStandIn {
    pub const SERVICE_KEY: &str = "stand-in+service/key=0123456789abcdefghij";
    /// The password of every account from [`RebaseStandIn::add_user`].
    pub const PASSWORD: &str = "Made-up-Pass1";
    /// The one-time code that every second factor accepts.
    pub const MFA_CODE: &str = "012345";

    /// Listens on a free port, with [`RebaseStandIn::SERVICE_KEY`].
    pub fn start() -> RebaseStandIn {
        RebaseStandIn::bind(0, Some(Self::SERVICE_KEY)).unwrap()
    }

    /// Listens on `port` of 127.0.0.1, or on any free one for 0.
    pub fn bind(port: u16, service_key: Option<&str>) -> io::Result<RebaseStandIn> {
        let state = Arc::new(Mutex::new(State::new(service_key)));
        let script = Script::default();
        let (served, rules) = (state.clone(), script.clone());
        let server = Server::bind(port, move |request| {
            let scripted = rules.answer(request);
            scripted.unwrap_or_else(|| served.lock().unwrap().answer(request))
        })?;
        Ok(RebaseStandIn {
            server,
            state,
            script,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The variables that make this server a session's backend, with the service key.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let key = self.state().service_key.clone();
        self.environment_as(&key.unwrap_or_default())
    }

    pub fn environment_as(&self, token: &str) -> Vec<(&'static str, String)> {
        vec![
            ("REBASE_BASE_URL", self.url()),
            ("REBASE_API_TOKEN", token.into()),
        ]
    }

    /// Any request, as the holder of `token` or as nobody. Null is no body.
    #[track_caller]
    pub fn request(&self, token: Option<&str>, method: &str, path: &str, body: Value) -> Response {
        fetch_json(method, &format!("{}{path}", self.url()), token, body)
    }

    /// Replaces the answer to `route` (`GET /api/auth/me`, `POST /api/*`) from now on.
    pub fn on(&self, route: &str, response: Response) {
        self.script.add(route, response, false);
    }

    /// As [`RebaseStandIn::on`], for the next matching request only.
    pub fn once(&self, route: &str, response: Response) {
        self.script.add(route, response, true);
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.state().settings);
    }

    /// Moves the clock that tokens and challenges expire by.
    pub fn advance_clock(&self, by: Duration) {
        self.state().clock_offset += by;
    }

    pub fn add_collection(&self, collection: Collection) {
        self.state().collections.push(collection);
    }

    /// Stores a row as the service key would, without recording a request, and returns it.
    #[track_caller]
    pub fn insert(&self, slug: &str, row: Value) -> Value {
        let inserted = self.state().insert(&Caller::service(), slug, row);
        inserted.expect("the row was refused")
    }

    /// Every row, those in the trash included.
    #[track_caller]
    pub fn rows(&self, slug: &str) -> Vec<Value> {
        self.state().collection(slug).unwrap().rows.clone()
    }

    /// Creates an `rk_` key. Without the role `admin` it sees no rows of an admin-only collection.
    pub fn api_key(&self, scopes: &[&str], roles: &[&str]) -> String {
        self.state().add_key(ApiKey {
            scopes: strings(scopes),
            roles: strings(roles),
            owner: None,
        })
    }

    /// Creates an `rk_` key that acts as the account `uid`.
    pub fn personal_key(&self, uid: &str, scopes: &[&str]) -> String {
        self.state().add_key(ApiKey {
            scopes: strings(scopes),
            roles: Vec::new(),
            owner: Some(uid.into()),
        })
    }

    pub fn revoke_key(&self, key: &str) {
        self.state().keys.remove(key);
    }

    /// Creates an account with [`RebaseStandIn::PASSWORD`], and returns its uid.
    pub fn add_user(&self, email: &str, roles: &[&str]) -> String {
        let mut state = self.state();
        let account = state.add_account(email, Self::PASSWORD);
        account.roles = strings(roles);
        account.uid.clone()
    }

    /// Changes an account: disables it, gives it a second factor, makes it a guest, sets its roles.
    #[track_caller]
    pub fn edit_user(&self, uid: &str, change: impl FnOnce(&mut Account)) {
        change(self.state().account_mut(uid).expect("no such account"));
    }

    pub fn users(&self) -> Vec<Account> {
        self.state().accounts.clone()
    }

    pub fn delete_user(&self, uid: &str) {
        self.state().accounts.retain(|account| account.uid != uid);
    }

    /// Signs the account in without a request, and returns its access token.
    pub fn access_token(&self, uid: &str) -> String {
        let mut state = self.state();
        let login = state.begin_login(uid);
        state.issue_tokens(login).access
    }

    /// Ends every login of the account, as a new password does.
    pub fn sign_out_everywhere(&self, uid: &str) {
        self.state().end_logins(uid);
    }

    /// How many logins of the account have not been ended.
    pub fn live_logins(&self, uid: &str) -> usize {
        let state = self.state();
        let logins = state.logins.iter();
        logins
            .filter(|login| login.uid == uid && !login.ended)
            .count()
    }

    /// Adds a cron job whose every run fails with `error`, or succeeds when there is none.
    pub fn add_cron_job(&self, id: &str, error: Option<&str>) {
        self.state().jobs.push(cron::Job::new(id, error));
    }

    pub fn put_object(&self, key: &str, bytes: &[u8]) {
        self.state().objects.insert(key.into(), bytes.into());
    }

    pub fn object_keys(&self) -> Vec<String> {
        self.state().objects.keys().cloned().collect()
    }
}

impl Deref for RebaseStandIn {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

fn random_text() -> String {
    (0..32).map(|_| fastrand::alphanumeric()).collect()
}
