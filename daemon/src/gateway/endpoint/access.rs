//! Holds a call to its grant's scopes. The backend sees the person's whole session, so this is the
//! only place where scopes are enforced.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    bearer::Bearer,
    relations::{self, Reach},
};
use crate::{
    backend::{Kind, Method, Payload, Request, escape},
    gateway::{
        scopes::{DELETE, FULL, READ, Scopes, WRITE, is_collection_name},
        settings::Settings,
    },
    results::{Failure, quoted},
    tools::{Call, Tool},
};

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
    pub fn lists(&self, tool: &Tool) -> bool {
        if tool.is_for_superusers
            && !self.bearer.is_superuser
            && self.settings.kind == Kind::PocketBase
        {
            return false;
        }
        if self.is_one_of_the_eight(tool) {
            return tool.scope.is_some_and(|verb| self.scopes.has_any(verb));
        }
        if self.is_unlimited() {
            return true;
        }
        let may_match = |wanted: &str, found: &str| wanted == found || found.contains('{');
        let reaches = |method: &Method, path: &str| {
            self.declared_scope_reaches(method, path, may_match)
                || match self.data_route(method, path) {
                    Some((verb, name)) if name.contains('{') => self.scopes.has_any(verb),
                    Some((verb, name)) => self.scopes.covers(&format!("{verb}:{name}")),
                    None => false,
                }
        };
        let Some(endpoint) = &tool.endpoint else {
            return false;
        };
        match (self.settings.kind, &*endpoint.path) {
            (Kind::PocketBase, HEALTH) => true,
            (Kind::PocketBase, BATCH) => {
                let record = "/api/collections/{collection}/records/{id}";
                reaches(&Method::POST, "/api/collections/{collection}/records")
                    || reaches(&Method::PATCH, record)
                    || reaches(&Method::DELETE, record)
            }
            (_, path) => reaches(&endpoint.method, path),
        }
    }

    pub async fn judge(&self, call: &Call) -> Result<(), Denial> {
        // A custom tool's expression can turn a listed read into a change.
        if call.effect.changes() && self.settings.vocabulary.is_read_only {
            return Err(Failure::new("This endpoint is read-only. Nothing was done.").into());
        }
        if self.is_one_of_the_eight(&call.tool) {
            let verb = call.tool.scope.unwrap_or(FULL);
            match call.arguments.optional_text("collection") {
                Some(collection) => self.require_data(verb, collection)?,
                None if self.scopes.has_any(verb) => {}
                None => return Err(Denial::Lacks(verb.to_owned())),
            }
            return self.require_reach(relations::of_rebase_arguments(&call.arguments));
        }
        if self.is_unlimited() {
            return Ok(());
        }
        let unjudgeable = || Denial::Lacks(FULL.to_owned());
        let request = call.request.as_ref().ok_or_else(unjudgeable)?;
        let mut ordinary = HashSet::new();
        match (self.settings.kind, request.path.as_str()) {
            (Kind::PocketBase, HEALTH) => Ok(()),
            (Kind::PocketBase, BATCH) => {
                for item in batch_items(request).ok_or_else(unjudgeable)? {
                    self.judge_request(&item, &mut ordinary).await?;
                }
                Ok(())
            }
            _ => self.judge_request(request, &mut ordinary).await,
        }
    }

    /// Rebase's built-in tools name their scope. All others are judged by their request.
    fn is_one_of_the_eight(&self, tool: &Tool) -> bool {
        self.settings.kind == Kind::Rebase && tool.custom.is_none()
    }

    fn is_unlimited(&self) -> bool {
        self.scopes.contains(FULL) || self.bearer.is_key
    }

    /// `ordinary` remembers the collections that are known not to be PocketBase's own.
    async fn judge_request(
        &self,
        request: &Request,
        ordinary: &mut HashSet<String>,
    ) -> Result<(), Denial> {
        let (method, path) = (&request.method, &request.path);
        // A proxy that decodes the path would turn one judged segment into several.
        if request.segments().iter().any(|it| it.contains(['/', '\\'])) {
            return Err(Failure::new("A name or an id cannot hold a slash.").into());
        }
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
            // A grant that is not narrowed is asked for the verb once, not for each collection.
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

/// The requests that PocketBase will make of a batch. Each item's form was checked when the batch
/// was built.
fn batch_items(batch: &Request) -> Option<Vec<Request>> {
    let (Payload::Json(body) | Payload::Form(body, _)) = &batch.payload else {
        return None;
    };
    let request = |item: &Value| {
        let method = item["method"].as_str()?.to_ascii_uppercase().parse().ok()?;
        let url = item["url"].as_str()?;
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        Some(Request {
            query: url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            ..Request::new(method, path)
        })
    };
    // Go reads keys in any letter case, so a further one could replace the list judged here.
    let body = body.as_object().filter(|members| members.len() == 1)?;
    body.get("requests")?
        .as_array()?
        .iter()
        .map(request)
        .collect()
}
