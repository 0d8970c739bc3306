//! Who a bearer token stands for, and which scopes they hold.

use serde_json::json;

use super::error::ApiError;
use super::router::State;
use super::{random_text, strings};
use crate::http::Request;

/// What every signed-in person holds. Row-level rules then decide what they reach.
const PERSON_SCOPES: [&str; 7] = [
    "data:read",
    "data:write",
    "data:delete",
    "storage:read",
    "storage:write",
    "storage:delete",
    "functions:invoke",
];

const ADMIN_SCOPES: [&str; 12] = [
    "users:read",
    "users:write",
    "schema:read",
    "schema:write",
    "cron:read",
    "cron:write",
    "database:read",
    "database:write",
    "backups:read",
    "logs:read",
    "keys:read",
    "keys:write",
];

/// Each role's id, name and scopes.
pub const ROLES: [(&str, &str, &[&str]); 3] = [
    ("admin", "Admin", &ADMIN_SCOPES),
    ("editor", "Editor", &[]),
    ("support", "Support", &["users:read"]),
];

pub struct ApiKey {
    pub scopes: Vec<String>,
    pub roles: Vec<String>,
    /// The account that a personal key acts as.
    pub owner: Option<String>,
}

pub struct Caller {
    pub uid: String,
    pub roles: Vec<String>,
    pub scopes: Vec<String>,
}

impl Caller {
    pub fn service() -> Caller {
        Caller::holding("service", &strings(&["admin"]))
    }

    fn holding(uid: &str, roles: &[String]) -> Caller {
        let held = ROLES
            .iter()
            .filter(|(id, ..)| roles.iter().any(|role| role == id));
        let mut scopes = strings(&PERSON_SCOPES);
        scopes.extend(held.flat_map(|(_, _, scopes)| strings(scopes)));
        Caller {
            uid: uid.into(),
            roles: roles.into(),
            scopes,
        }
    }

    pub fn is_admin(&self) -> bool {
        self.roles.iter().any(|role| role == "admin")
    }

    pub fn holds(&self, scope: &str) -> bool {
        self.scopes.iter().any(|held| held == scope)
    }

    /// Whether the caller holds the scope for everything, or narrowed to `target`.
    pub fn holds_for(&self, scope: &str, target: &str) -> bool {
        self.holds(scope) || self.holds(&format!("{scope}:{target}"))
    }

    pub fn require(&self, scope: &str) -> Result<(), ApiError> {
        if self.holds(scope) {
            return Ok(());
        }
        let error = ApiError::new(403, "SCOPE_MISSING", "The scope is not held.");
        Err(error.with_details(json!({"requiredScope": scope})))
    }

    pub fn require_for(&self, scope: &str, target: &str) -> Result<(), ApiError> {
        self.require(scope)
            .or_else(|_| self.require(&format!("{scope}:{target}")))
    }
}

impl State {
    pub fn add_key(&mut self, key: ApiKey) -> String {
        let text = format!("rk_live_{}", random_text());
        self.keys.insert(text.clone(), key);
        text
    }

    pub fn caller(&self, request: &Request) -> Result<Caller, ApiError> {
        let token = request.bearer().unwrap_or_default();
        if self.service_key.as_deref() == Some(token) {
            return Ok(Caller::service());
        }
        let Some(key) = self.keys.get(token) else {
            let account = self.person(request)?;
            return Ok(Caller::holding(&account.uid, &account.roles));
        };
        let (uid, roles) = match &key.owner {
            Some(owner) => (owner.clone(), self.usable_account(owner)?.roles.clone()),
            None => (
                format!("api-key:{}", &token[8..16]),
                [strings(&["service"]), key.roles.clone()].concat(),
            ),
        };
        Ok(Caller {
            uid,
            roles,
            scopes: key.scopes.clone(),
        })
    }
}
