//! Users and roles.

use serde_json::{Map, Value, json};

use crate::backend::{Backend, Request, segment};
use crate::results::{Failure, Outcome, Output, Paging, quoted};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Shape::{Choice, Number, String as Text, Strings};
use crate::tools::{Action, Call, Effect, Endpoint, Target, Tool, optional, required};

const USERS: &str = "/api/admin/users";
const USER: &str = "/api/admin/users/{uid}";
/// The server takes a name that it does not know for `createdAt`.
const SORT_KEYS: &[&str] = &["email", "displayName", "createdAt", "updatedAt"];
const SEARCH_PAGE: usize = 100;
/// Ends the search on a backend that ignores `offset`.
const MAX_SEARCHED: usize = 100_000;

pub fn tools() -> [Tool; 6] {
    let name = || optional("displayName", Text);
    let reset = Action::Backend(|call, backend| Box::pin(reset_password(call, backend)));
    [
        tool("list_users", Read, Endpoint::get(USERS))
            .describe("List users, 25 by default. Those with more roles sort first.")
            .takes([
                optional("limit", Number),
                optional("offset", Number),
                optional("search", Text).about("Part of an email or name"),
                optional("orderBy", Choice(SORT_KEYS)),
                optional("orderDir", Choice(&["asc", "desc"])).about("Default desc"),
            ])
            .paged(Paging::Offset("users")),
        tool("create_user", Write, Endpoint::post(USERS))
            .describe("Create a user. With no password, they get an invitation or a temporary one.")
            .takes([
                required("email", Text),
                name(),
                optional("password", Text),
                optional("roles", Strings),
            ]),
        tool("update_user", Destructive, Endpoint::put(USER))
            .describe("Change a user. `roles` replaces the whole list.")
            .takes([
                required("uid", Text),
                optional("email", Text),
                name(),
                optional("roles", Strings),
            ])
            .of_one_row(),
        tool("delete_user", Destructive, Endpoint::delete(USER))
            .describe("Delete a user.")
            .takes([required("uid", Text)])
            .of_one_row(),
        tool("list_roles", Read, Endpoint::get("/api/admin/roles"))
            .describe("List roles and their scopes.")
            .source("the roles table")
            .paged(Paging::Rows("roles")),
        tool("rebase_auth_reset_password", Destructive, reset)
            .describe("Reset a user's password and end their sessions.")
            .takes([required("email", Text), optional("password", Text)]),
    ]
}

fn tool(name: &'static str, effect: Effect, action: impl Into<Action>) -> Tool {
    Tool::new(name, effect, Target::REBASE, action).source("the users table")
}

async fn reset_password(call: &Call, backend: &Backend) -> Outcome {
    let email = call.arguments.text("email").trim();
    let uid = segment("uid", &find_uid(backend, email).await?)?;
    let mut request = Request::post(format!("{USERS}/{uid}/reset-password"));
    if let Some(password) = call.arguments.get("password") {
        request = request.json(json!({"password": password}));
    }
    let mut result = Map::from_iter([(
        "message".into(),
        format!("Password reset for {email}").into(),
    )]);
    result.extend(backend.fetch(request).await?.json::<Map<String, Value>>()?);
    Ok(Output::json(&result.into(), Paging::Single))
}

/// `search` matches any part of an address, so `joann@` can come before `ann@`.
async fn find_uid(backend: &Backend, email: &str) -> Result<String, Failure> {
    let wanted = email.to_lowercase();
    let is_wanted = |user: &&Value| {
        user["email"]
            .as_str()
            .is_some_and(|e| e.trim().to_lowercase() == wanted)
    };
    for offset in (0..MAX_SEARCHED)
        .step_by(SEARCH_PAGE)
        .take_while(|_| !email.is_empty())
    {
        let search = Request::get(USERS)
            .query("limit", SEARCH_PAGE)
            .query("offset", offset);
        let page: Value = backend.fetch(search.query("search", email)).await?.json()?;
        let users = page["users"].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(user) = users.iter().find(is_wanted) {
            return Ok(crate::tools::plain_text(
                user.get("uid").unwrap_or(&user["id"]),
            ));
        }
        let seen = (offset + users.len()) as u64;
        if users.len() < SEARCH_PAGE || page["total"].as_u64().is_some_and(|total| seen >= total) {
            break;
        }
    }
    Err(Failure::new(format!(
        "User with email {} not found.",
        quoted(email)
    )))
}
