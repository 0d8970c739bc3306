//! One REST request, apart from its host and credential, and the escaping that keeps it on its route.

use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use super::BaseUrl;
use crate::results::{Failure, quoted};

/// What JavaScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// Already escaped, and below the base URL. Only a function's path brings a query of its own.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub payload: Payload,
    /// Its reply is held to the limit of a file.
    pub is_for_file: bool,
}

#[derive(Clone, Debug)]
pub enum Payload {
    Empty,
    Json(Value),
    /// Multipart, the way PocketBase takes it: the files, and all else as JSON in one part.
    Form(Value, Vec<Upload>),
}

impl Payload {
    /// Its JSON, which is null if it has none, and its files.
    pub(crate) fn parts(&self) -> (&Value, &[Upload]) {
        match self {
            Self::Empty => (&Value::Null, &[]),
            Self::Json(body) => (body, &[]),
            Self::Form(body, files) => (body, files),
        }
    }
}

#[derive(Clone)]
pub struct Upload {
    pub field: String,
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{:?}",
            (&self.field, &self.name, self.bytes.len())
        )
    }
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            query: Vec::new(),
            headers: HeaderMap::new(),
            payload: Payload::Empty,
            is_for_file: false,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: impl Into<String>) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn query(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.query.push((key.into(), value.to_string()));
        self
    }

    pub fn json(self, body: Value) -> Self {
        Self {
            payload: Payload::Json(body),
            ..self
        }
    }

    pub fn for_file(self) -> Self {
        Self {
            is_for_file: true,
            ..self
        }
    }

    /// Tells the application's hooks and rules which tool is calling.
    pub fn for_tool(mut self, name: &str) -> Self {
        if let Ok(name) = name.try_into() {
            self.headers.insert("x-mcp-tool", name);
        }
        self
    }

    /// The segments of the path, as a router reads them.
    pub fn segments(&self) -> Vec<Cow<'_, str>> {
        let route = self.path.split(['?', '#']).next().unwrap_or_default();
        let segments = route.split('/').skip(1);
        segments
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect()
    }

    /// Whether the path fits `template`, even behind a proxy that decodes slashes.
    pub fn has_route(&self, template: &str) -> bool {
        let (found, wanted) = (self.segments(), template.split('/').skip(1));
        let fits = |(wanted, found): (&str, &Cow<str>)| {
            wanted == found
                || (wanted.starts_with('{') && !found.is_empty() && !found.contains(['/', '\\']))
        };
        wanted.clone().count() == found.len() && wanted.zip(&found).all(fits)
    }

    /// The whole URL. Every request passes here, so no path can climb out of its route.
    pub fn url(&self, base: &BaseUrl) -> Result<Url, Failure> {
        self.check_path()?;
        let mut text = format!("{base}{}", self.path);
        let mut separator = if self.path.contains('?') { '&' } else { '?' };
        for (key, value) in &self.query {
            text.push(std::mem::replace(&mut separator, '&'));
            text.extend(utf8_percent_encode(key, COMPONENT));
            text.push('=');
            text.extend(utf8_percent_encode(value, COMPONENT));
        }
        if text.len() > usize::from(u16::MAX) / 2 {
            return Err(Failure::new(
                "The request's URL is over the limit of 32 KiB.",
            ));
        }
        Url::parse(&text).map_err(|error| Failure::new(format!("The URL is not valid: {error}.")))
    }

    /// Refuses dot segments, also those that appear only once a proxy has decoded the path.
    pub fn check_path(&self) -> Result<(), Failure> {
        let route = self.path.split(['?', '#']).next().unwrap_or_default();
        let decoded = percent_decode_str(route).decode_utf8_lossy();
        let climbs = decoded
            .split(['/', '\\'])
            .any(|part| matches!(part, "." | ".."));
        // A URL parser drops tabs, newlines and a final space, which could join dots together.
        let hides = self.path.contains(char::is_control) || self.path.ends_with(' ');
        if climbs || hides || !route.starts_with('/') {
            let path = quoted(&self.path);
            return Err(Failure::new(format!(
                "The path {path} would reach another route: it must start with \"/\" and have no \
                 \".\" or \"..\" segment and no control character."
            )));
        }
        Ok(())
    }
}

/// `text` as one component of a URL.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, COMPONENT).collect()
}

/// The argument `name` as exactly one path segment.
pub fn segment(name: &str, value: &str) -> Result<String, Failure> {
    if matches!(value, "" | "." | "..") {
        return Err(Failure::new(format!(
            "Argument \"{name}\" cannot be empty, \".\" or \"..\": that would reach another route."
        )));
    }
    Ok(escape(value))
}
