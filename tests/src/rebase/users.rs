//! `/api/admin/users` and `/api/admin/roles`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Caller, ROLES};
use super::accounts::Account;
use super::error::{Answer, ApiError, limit, offset, ok};
use super::random_text;
use super::router::State;
use crate::http::{Request, Response};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changes {
    email: Option<String>,
    display_name: Option<String>,
    password: Option<String>,
    roles: Option<Vec<String>>,
    disabled: Option<bool>,
}

impl State {
    pub fn roles(&self, request: &Request) -> Answer {
        self.caller(request)?.require("users:read")?;
        let roles = ROLES.map(|(id, name, scopes)| {
            json!({"id": id, "name": name, "scopes": scopes, "builtIn": id == "admin"})
        });
        ok(json!({"roles": roles}))
    }

    pub fn users(&mut self, request: &Request, path: &[&str]) -> Answer {
        let caller = self.caller(request)?;
        let method = request.method.as_str();
        caller.require(match method {
            "GET" => "users:read",
            _ => "users:write",
        })?;
        if let (false, [uid, ..]) = (method == "GET", path) {
            let is_admin = self.account_mut(uid)?.roles.contains(&"admin".into());
            if is_admin && !caller.is_admin() {
                return Err(forbidden("ACCOUNT_OUTRANKS_CALLER"));
            }
        }
        match (method, path) {
            ("GET", []) => self.list_users(request),
            ("GET", [uid]) => ok(json!({"user": describe(self.account_mut(uid)?)})),
            ("POST", []) => self.create_user(changes(request, &caller)?),
            ("PUT", [uid]) => {
                let user = self.update_user(uid, changes(request, &caller)?)?;
                ok(json!({"user": user}))
            }
            ("DELETE", [uid]) if *uid == caller.uid => {
                Err(ApiError::bad("SELF_DELETE", "That is your own account."))
            }
            ("DELETE", [uid]) => {
                self.accounts.retain(|account| account.uid != *uid);
                ok(json!({"success": true}))
            }
            ("POST", [uid, "reset-password"]) => {
                let password = changes(request, &caller)?.password;
                let changes = Changes {
                    password,
                    ..Changes::default()
                };
                ok(self.set_password(uid, changes)?)
            }
            _ => Err(ApiError::not_found("route")),
        }
    }

    fn list_users(&self, request: &Request) -> Answer {
        let limit = limit(request.parameter("limit"), 25)?;
        let offset = offset(request.parameter("offset"))?.unwrap_or(0);
        let search = request.parameter("search").unwrap_or("").to_lowercase();
        let found = |account: &&Account| {
            let name = account.display_name.as_deref().unwrap_or_default();
            let role = request.parameter("role");
            [&account.email, name]
                .iter()
                .any(|text| text.to_lowercase().contains(&search))
                && role.is_none_or(|role| account.roles.contains(&role.into()))
        };
        let mut users: Vec<_> = self.accounts.iter().filter(found).map(describe).collect();
        let key = request.parameter("orderBy").unwrap_or("createdAt");
        users.sort_by_key(|user| user.get(key).unwrap_or(&user["createdAt"]).to_string());
        if request.parameter("orderDir") != Some("asc") {
            users.reverse();
        }
        users.sort_by_key(|user| std::cmp::Reverse(user["roles"].as_array().unwrap().len()));
        let page: Vec<_> = users.iter().skip(offset).take(limit).collect();
        ok(json!({"users": page, "total": users.len(), "limit": limit, "offset": offset}))
    }

    fn create_user(&mut self, changes: Changes) -> Answer {
        let Some(email) = &changes.email else {
            return Err(ApiError::bad("INVALID_INPUT", "Expected email."));
        };
        self.check_email_is_free(email, "")?;
        let uid = self.add_account(email, "").uid.clone();
        Ok(Response::json(201, self.set_password(&uid, changes)?))
    }

    /// Applies the changes, making up a password when they have none. No mail is set up.
    fn set_password(&mut self, uid: &str, mut changes: Changes) -> Result<Value, ApiError> {
        let temporary = (changes.password.is_none()).then(|| format!("Temp1-{}", random_text()));
        changes.password = changes.password.or(temporary.clone());
        let mut body = json!({"user": self.update_user(uid, changes)?, "invitationSent": false});
        if let Some(temporary) = temporary {
            body["temporaryPassword"] = json!(temporary);
        }
        Ok(body)
    }

    fn update_user(&mut self, uid: &str, changes: Changes) -> Result<Value, ApiError> {
        if let Some(email) = changes.email {
            self.check_email_is_free(&email, uid)?;
            self.account_mut(uid)?.email = email;
        }
        if let Some(password) = changes.password {
            self.end_logins(uid);
            self.account_mut(uid)?.password = password;
        }
        let account = self.account_mut(uid)?;
        account.display_name = changes.display_name.or(account.display_name.take());
        account.roles = changes.roles.unwrap_or(account.roles.clone());
        account.disabled = changes.disabled.unwrap_or(account.disabled);
        Ok(describe(account))
    }

    fn check_email_is_free(&self, email: &str, for_uid: &str) -> Result<(), ApiError> {
        match self.account_by_email(email) {
            Some(other) if other.uid != for_uid => {
                Err(ApiError::new(409, "CONFLICT", "That email is taken."))
            }
            _ => Ok(()),
        }
    }
}

fn forbidden(code: &'static str) -> ApiError {
    ApiError::new(403, code, "That takes a higher role than yours.")
}

fn changes(request: &Request, caller: &Caller) -> Result<Changes, ApiError> {
    if request.body.is_empty() {
        return Ok(Changes::default());
    }
    let changes: Changes = serde_json::from_slice(&request.body)
        .map_err(|error| ApiError::bad("INVALID_INPUT", error.to_string()))?;
    if (changes.email.iter()).any(|email| !email.contains('@')) {
        return Err(ApiError::bad("INVALID_INPUT", "That is not an email."));
    }
    if (changes.password.iter()).any(|password| password.len() < 8) {
        return Err(ApiError::bad("WEAK_PASSWORD", "The password is too short."));
    }
    if !caller.is_admin() && changes.roles.iter().flatten().any(|role| role == "admin") {
        return Err(forbidden("ROLE_EXCEEDS_CALLER"));
    }
    Ok(changes)
}

fn describe(account: &Account) -> Value {
    json!({
        "uid": account.uid,
        "email": account.email,
        "displayName": account.display_name,
        "photoURL": null,
        "providerId": "custom",
        "roles": account.roles,
        "disabled": account.disabled,
        "createdAt": account.created_at,
        "updatedAt": account.created_at,
    })
}
