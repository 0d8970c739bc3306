//! Holds a call to its grant's scopes. The backend sees the person's whole session, so this is the
//! only place where scopes are enforced.

use std::collections::HashSet;

use super::{
    accounts, batch,
    bearer::Bearer,
    relations::{self, Reach},
};
use crate::{
    backend::{Kind, Method, Request},
    gateway::{
        scopes::{DELETE, Declared, FULL, READ, Scopes, WRITE, is_collection_name},
        settings::Settings,
    },
    results::{Failure, quoted},
    tools::{Call, Tool},
};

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
            (Kind::PocketBase, batch::PATH) => {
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
            return self.judge_arguments(call);
        }
        let is_pocketbase = self.settings.kind == Kind::PocketBase;
        if is_pocketbase && let Some(request) = &call.request {
            batch::refuse_headers(request)?;
        }
        if self.is_unlimited() {
            return Ok(());
        }
        let unjudgeable = || Denial::Lacks(FULL.to_owned());
        let request = call.request.as_ref().ok_or_else(unjudgeable)?;
        let mut ordinary = HashSet::new();
        if !is_pocketbase {
            return self.judge_request(request, &mut ordinary).await;
        }
        if request.path != HEALTH {
            for part in batch::parts(request).ok_or_else(unjudgeable)? {
                self.judge_request(&part, &mut ordinary).await?;
                // Its answer may have a schema to keep to, and so cannot be withheld.
                if call.tool.custom.is_some()
                    && !self.declared_scope_reaches(&part.method, &part.path, str::eq)
                    && let Some(collection) = self.unreadable_update(&part)
                {
                    self.require_data(READ, collection)?;
                }
            }
        }
        Ok(())
    }

    /// An update answers with the whole row, so one that changes nothing would be a way to read it.
    pub fn withholds_result(&self, call: &Call) -> bool {
        if self.is_unlimited() || call.tool.custom.is_some() || !call.effect.changes() {
            return false;
        }
        if self.is_one_of_the_eight(&call.tool) {
            let collection = call.arguments.text("collection");
            return call.tool.name == "update_document" && !self.may_read(collection);
        }
        let parts = call.request.as_ref().and_then(batch::parts);
        let mut parts = parts.into_iter().flatten();
        parts.any(|part| self.unreadable_update(&part).is_some())
    }

    /// The collection of a PocketBase update whose record the connection may not read.
    fn unreadable_update<'r>(&self, request: &'r Request) -> Option<&'r str> {
        let (_, collection) = self.data_route(&request.method, &request.path)?;
        let is_readable = self.may_read(collection)
            || self.declared_scope_reaches(&Method::GET, &request.path, str::eq);
        let is_update = matches!(request.method, Method::PATCH | Method::PUT);
        (is_update && !is_readable).then_some(collection)
    }

    fn may_read(&self, collection: &str) -> bool {
        self.scopes.covers(&format!("{READ}:{collection}"))
    }

    fn judge_arguments(&self, call: &Call) -> Result<(), Denial> {
        let verb = call.tool.scope.unwrap_or(FULL);
        match call.arguments.optional_text("collection") {
            Some(collection) => self.require_data(verb, collection)?,
            None if self.scopes.has_any(verb) => {}
            None => return Err(Denial::Lacks(verb.to_owned())),
        }
        // Behind a proxy that decodes the path, the id `4/posts/7` is a row of another collection.
        if !self.scopes.covers(verb) {
            refuse_slash(call.arguments.optional_text("id").unwrap_or_default())?;
        }
        self.require_reach(relations::of_rebase_arguments(&call.arguments))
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
        for segment in request.segments() {
            refuse_slash(&segment)?;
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
        }
        let Some((_, collection)) = data_route else {
            return Ok(());
        };
        let (backend, is_superuser) = (&self.bearer.backend, self.bearer.is_superuser);
        self.require_reach(relations::of_pocketbase_query(&request.query, is_superuser))?;
        let is_meant = |it: &Declared| it.names(collection) && it.reaches(method, path, str::eq);
        if self.held_declared_scopes().any(is_meant) {
            return Ok(());
        }
        let is_system = is_superuser
            && ordinary.insert(collection.to_owned())
            && accounts::is_system(backend, collection).await?;
        if is_system || accounts::sets_credentials(backend, collection, request).await? {
            return Err(Denial::Lacks(FULL.to_owned()));
        }
        Ok(())
    }

    fn held_declared_scopes(&self) -> impl Iterator<Item = &Declared> {
        let declared = self.settings.vocabulary.declared.iter();
        declared.filter(|it| self.scopes.contains(&it.name))
    }

    fn declared_scope_reaches(
        &self,
        method: &Method,
        path: &str,
        matches: fn(&str, &str) -> bool,
    ) -> bool {
        self.held_declared_scopes()
            .any(|it| it.reaches(method, path, matches))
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
            Reach::Relations => (
                READ,
                "An expand, or a dotted path in a filter or sort, can reach other collections",
            ),
            Reach::Secrets => (
                FULL,
                "@collection, @request, password and tokenKey can reveal the secrets of accounts",
            ),
        };
        if self.scopes.covers(scope) {
            return Ok(());
        }
        let message = format!("{what}, so it needs the scope {scope}. Nothing was done.");
        Err(Failure::new(message)
            .advise("Query each collection by itself.")
            .into())
    }
}

fn refuse_slash(name: &str) -> Result<(), Failure> {
    match name.contains(['/', '\\']) {
        true => Err(Failure::new("A name or an id cannot hold a slash.")),
        false => Ok(()),
    }
}
