//! Holds a call to its grant's scopes. The backend sees the person's whole session, so this is the
//! only place where scopes are enforced.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    bearer::Bearer,
    catalogue::Offer,
    relations::{self, Reach},
};
use crate::{
    backend::{Kind, Method, Request, escape},
    gateway::{
        scopes::{DELETE, FULL, READ, Scopes, WRITE, is_collection_name},
        settings::Settings,
    },
    results::{Failure, quoted},
    tools::Call,
};

/// Stands for an argument in the path of a sample request.
pub const ANY: &str = "__any__";
const BATCH: &str = "/api/batch";
const HEALTH: &str = "/api/health";

pub enum Denial {
    /// The person could grant this scope.
    Lacks(String),
    Refused(Failure),
}

impl From<Failure> for Denial {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

pub struct Access<'a> {
    settings: &'a Settings,
    bearer: &'a Bearer,
    scopes: &'a Scopes,
}

impl<'a> Access<'a> {
    pub fn new(settings: &'a Settings, bearer: &'a Bearer) -> Self {
        Self {
            settings,
            bearer,
            scopes: &bearer.scopes,
        }
    }

    /// Whether some call of the tool could pass. That is presentation: [`Self::judge`] decides.
    pub fn lists(&self, offer: &Offer) -> bool {
        if offer.is_for_superusers && !self.bearer.is_superuser {
            return false;
        }
        if self.scopes.contains(FULL) {
            return true;
        }
        if self.settings.kind == Kind::Rebase && !offer.is_custom {
            return offer
                .tool
                .scope
                .is_some_and(|verb| self.scopes.has_any(verb));
        }
        let Some((method, path)) = &offer.sample else {
            return self.bearer.is_key;
        };
        let may_match = |wanted: &str, found: &str| wanted == found || found.contains(ANY);
        let reaches = |method: &Method, path: &str| {
            self.declared_scope_reaches(method, path, may_match)
                || match self.data_route(method, path) {
                    Some((verb, ANY)) => self.scopes.has_any(verb),
                    Some((verb, collection)) => self.scopes.covers(&format!("{verb}:{collection}")),
                    None => false,
                }
        };
        let records = format!("/api/collections/{ANY}/records");
        let record = format!("{records}/{ANY}");
        match (self.settings.kind, path.as_str()) {
            (Kind::PocketBase, HEALTH) => true,
            (Kind::PocketBase, BATCH) => {
                reaches(&Method::POST, &records)
                    || reaches(&Method::PATCH, &record)
                    || reaches(&Method::DELETE, &record)
            }
            _ => self.bearer.is_key || reaches(method, path),
        }
    }

    pub async fn judge(&self, offer: &Offer, call: &Call) -> Result<(), Denial> {
        if self.settings.kind == Kind::Rebase && !offer.is_custom {
            let collection = call.arguments.optional_text("collection");
            let verb = call.tool.scope.unwrap_or(FULL);
            match collection {
                Some(collection) => self.require_data(verb, collection)?,
                None if self.scopes.has_any(verb) => {}
                None => return Err(Denial::Lacks(verb.to_owned())),
            }
            return self.require_reach(relations::of_rebase_arguments(&call.arguments));
        }
        if self.scopes.contains(FULL) || self.bearer.is_key {
            return Ok(());
        }
        let own_request = offer.main_request(&call.arguments)?;
        let Some(request) = call.request.as_ref().or(own_request.as_ref()) else {
            return Err(Denial::Lacks(FULL.to_owned()));
        };
        match (self.settings.kind, request.path.as_str()) {
            (Kind::PocketBase, HEALTH) => Ok(()),
            (Kind::PocketBase, BATCH) => {
                let items = call.arguments.get("requests").and_then(Value::as_array);
                let mut judged = HashSet::new();
                for item in items.ok_or_else(|| Denial::Lacks(FULL.to_owned()))? {
                    self.judge_request(&batch_item(item)?, &mut judged).await?;
                }
                Ok(())
            }
            _ => self.judge_request(request, &mut Default::default()).await,
        }
    }

    /// `ordinary` remembers the collections that are known not to be PocketBase's own.
    async fn judge_request(
        &self,
        request: &Request,
        ordinary: &mut HashSet<String>,
    ) -> Result<(), Denial> {
        let (method, path) = (&request.method, &request.path);
        let data_route = self.data_route(method, path);
        if !self.declared_scope_reaches(method, path, str::eq) {
            let Some((verb, collection)) = data_route else {
                let mut declared = self.settings.vocabulary.declared.iter();
                let fitting = declared.find(|it| it.reaches(method, path, str::eq));
                return Err(Denial::Lacks(
                    fitting.map_or(FULL, |it| &it.name).to_owned(),
                ));
            };
            self.require_data(verb, collection)?;
            if self.bearer.is_superuser && ordinary.insert(collection.to_owned()) {
                self.require_ordinary(collection).await?;
            }
        }
        match data_route {
            Some(_) => self.require_reach(relations::of_pocketbase_query(&request.query)),
            None => Ok(()),
        }
    }

    fn declared_scope_reaches(
        &self,
        method: &Method,
        path: &str,
        matches: fn(&str, &str) -> bool,
    ) -> bool {
        let mut declared = self.settings.vocabulary.declared.iter();
        declared.any(|it| self.scopes.contains(&it.name) && it.reaches(method, path, matches))
    }

    /// The data scope and the collection of one of PocketBase's routes for records and their files.
    fn data_route<'p>(&self, method: &Method, path: &'p str) -> Option<(&'static str, &'p str)> {
        if self.settings.kind != Kind::PocketBase {
            return None;
        }
        let segments: Vec<_> = path.split('/').collect();
        let collection = match segments[..] {
            ["", "api", "collections", name, "records"]
            | ["", "api", "collections", name, "records", _] => name,
            ["", "api", "files", name, _, _] if method == Method::GET => name,
            _ => return None,
        };
        match *method {
            Method::GET | Method::HEAD => Some((READ, collection)),
            Method::POST | Method::PUT | Method::PATCH => Some((WRITE, collection)),
            Method::DELETE => Some((DELETE, collection)),
            _ => None,
        }
    }

    /// A collection also answers to its id and to other letter cases, so only its name as granted passes.
    fn require_data(&self, verb: &str, collection: &str) -> Result<(), Denial> {
        if !is_collection_name(collection) {
            let message = format!("{} is not the name of a collection.", quoted(collection));
            return Err(Failure::new(message).into());
        }
        let scope = format!("{verb}:{collection}");
        match self.scopes.covers(&scope) {
            true => Ok(()),
            // Someone who holds the verb for no collection is asked for it once, not once for each.
            false if !self.scopes.has_any(verb) && self.scopes.covers(READ) => {
                Err(Denial::Lacks(verb.to_owned()))
            }
            false => Err(Denial::Lacks(scope)),
        }
    }

    fn require_reach(&self, reach: Reach) -> Result<(), Denial> {
        let (scope, what) = match reach {
            Reach::OwnCollection => return Ok(()),
            Reach::Relations => (READ, "An expand, or a dotted path in a filter or sort,"),
            Reach::Anywhere => (FULL, "@collection"),
        };
        if self.scopes.covers(scope) {
            return Ok(());
        }
        let message = format!(
            "{what} can reach other collections, so it needs the scope {scope}. Nothing was done."
        );
        Err(Failure::new(message)
            .advise("Query each collection by itself.")
            .into())
    }

    /// A superuser who may write `_superusers` could make an account with no limits.
    async fn require_ordinary(&self, collection: &str) -> Result<(), Denial> {
        let request = Request::get(format!("/api/collections/{}", escape(collection)));
        let reply = self
            .bearer
            .backend
            .fetch(request.query("fields", "system"))
            .await?;
        match reply.json::<Value>()?["system"] == false {
            true => Ok(()),
            false => Err(Denial::Lacks(FULL.to_owned())),
        }
    }
}

/// The request that PocketBase will make of one item of a batch.
fn batch_item(item: &Value) -> Result<Request, Failure> {
    let invalid = || {
        Failure::new("A batch item is not valid. Nothing was done.").advise(
            "Each has a method (POST, PUT, PATCH or DELETE), a url such as \
             /api/collections/posts/records, and optionally a body and headers.",
        )
    };
    // Go reads keys in any letter case, so a second "URL" would replace the one judged here.
    let is_known = |key: &String| ["method", "url", "body", "headers"].contains(&key.as_str());
    let method = match item["method"]
        .as_str()
        .map(str::to_ascii_uppercase)
        .as_deref()
    {
        _ if !item.as_object().is_some_and(|it| it.keys().all(is_known)) => return Err(invalid()),
        Some("POST") => Method::POST,
        Some("PUT") => Method::PUT,
        Some("PATCH") => Method::PATCH,
        Some("DELETE") => Method::DELETE,
        _ => return Err(invalid()),
    };
    let url = item["url"].as_str().ok_or_else(invalid)?;
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let request = Request {
        query: url::form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect(),
        ..Request::new(method, path)
    };
    request.check_path()?;
    match path.starts_with("/api/collections/") && !url.contains(char::is_control) {
        true => Ok(request),
        false => Err(invalid()),
    }
}
