//! The default mapping from a call's arguments to one REST request.

use serde_json::{Map, Value};

use super::{Arguments, Text, plain_text, uploads};
use crate::backend::{Method, Request, segment};
use crate::results::{Failure, quoted};

/// `{name}` in the path is filled from that argument, as one segment. The other arguments go to the
/// query for GET, HEAD and DELETE, and to a JSON body otherwise.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub method: Method,
    pub path: Text,
    /// This argument is the whole body, and the others go to the query.
    body: Option<&'static str>,
    /// This argument is for us, and is never sent.
    unsent: Option<&'static str>,
}

impl Endpoint {
    pub fn new(method: Method, path: impl Into<Text>) -> Self {
        Self {
            method,
            path: path.into(),
            body: None,
            unsent: None,
        }
    }

    pub fn get(path: &'static str) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &'static str) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn put(path: &'static str) -> Self {
        Self::new(Method::PUT, path)
    }

    pub fn patch(path: &'static str) -> Self {
        Self::new(Method::PATCH, path)
    }

    pub fn delete(path: &'static str) -> Self {
        Self::new(Method::DELETE, path)
    }

    pub fn with_body(self, argument: &'static str) -> Self {
        Self {
            body: Some(argument),
            ..self
        }
    }

    pub fn without(self, argument: &'static str) -> Self {
        Self {
            unsent: Some(argument),
            ..self
        }
    }

    pub fn request(&self, arguments: &Arguments) -> Result<Request, Failure> {
        let mut in_path = Vec::new();
        let path = arguments.fill(&self.path, |name, value| {
            in_path.push(name.to_owned());
            segment(name, value)
        })?;
        let mut request = Request::new(self.method.clone(), path);
        let has_no_body = matches!(self.method, Method::GET | Method::HEAD | Method::DELETE);
        let mut members = Map::new();
        for (name, value) in arguments
            .0
            .iter()
            .filter(|(name, _)| !in_path.contains(name) && self.unsent != Some(name))
        {
            if self.body == Some(name) {
                request = request.json(value.clone());
            } else if has_no_body && uploads::has_file(value) {
                return Err(Failure::new(format!(
                    "Argument {} holds a file, which a {} cannot carry.",
                    quoted(name),
                    self.method
                )));
            } else if has_no_body || self.body.is_some() {
                request = request.query(name, plain_text(value));
            } else {
                members.insert(name.clone(), value.clone());
            }
        }
        Ok(if members.is_empty() {
            request
        } else {
            request.json(Value::Object(members))
        })
    }
}
