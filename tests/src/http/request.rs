//! A request as a test server received it.

use std::io::{self, BufRead, Read};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The target as sent: a path and query, a whole URL (to a proxy), or `host:port` (`CONNECT`).
    pub target: String,
    /// Still percent-encoded, and without the query.
    pub path: String,
    /// Decoded, in the order sent.
    pub query: Vec<(String, String)>,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The method and path, such as `GET /api/health`.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The decoded segments of the path.
    pub fn segments(&self) -> Vec<String> {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        self.path.split('/').skip(1).map(decode).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        last_value(&self.headers, &name.to_ascii_lowercase())
    }

    /// The last value of a query key.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        last_value(&self.query, name)
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// The body as JSON, or null when it is empty or something else.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(super) fn read(stream: &mut impl BufRead) -> io::Result<Request> {
        let first_line = read_line(stream)?;
        let [method, target, _version] = first_line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let mut headers = Vec::new();
        while let Some((name, value)) = read_line(stream)?.split_once(':') {
            headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        let local = match target.strip_prefix("http://") {
            Some(rest) => rest.find('/').map_or("/", |start| &rest[start..]),
            None => target,
        };
        let (path, query) = local.split_once('?').unwrap_or((local, ""));
        Ok(Request {
            method: method.into(),
            target: target.into(),
            path: path.into(),
            query: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            body: read_body(stream, &headers)?,
            headers,
        })
    }
}

pub(super) fn last_value<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let (_, value) = pairs.iter().rfind(|(key, _)| key == name)?;
    Some(value)
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match stream.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}

fn read_body(stream: &mut impl BufRead, headers: &[(String, String)]) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if last_value(headers, "transfer-encoding") != Some("chunked") {
        let length = last_value(headers, "content-length").unwrap_or("0");
        body.resize(length.parse().map_err(io::Error::other)?, 0);
        stream.read_exact(&mut body)?;
        return Ok(body);
    }
    loop {
        let size = u64::from_str_radix(&read_line(stream)?, 16).map_err(io::Error::other)?;
        stream.by_ref().take(size).read_to_end(&mut body)?;
        read_line(stream)?;
        if size == 0 {
            return Ok(body);
        }
    }
}
