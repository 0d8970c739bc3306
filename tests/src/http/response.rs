//! What a test server answers, including the ways in which a real server fails to.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::request::last_value;

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    delivery: Delivery,
    latch: Option<Latch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Delivery {
    Whole,
    Hang,
    Disconnect,
    StallInBody,
    DisconnectInBody,
    Endless,
}

/// Holds back the responses given to [`Response::after`] until the test opens it.
#[derive(Clone, Debug, Default)]
pub struct Latch(Arc<OnceLock<()>>);

impl Latch {
    pub fn open(&self) {
        self.0.get_or_init(|| ());
    }
}

impl Response {
    pub fn empty(status: u16) -> Response {
        Response {
            status,
            headers: Vec::new(),
            body: Vec::new(),
            delivery: Delivery::Whole,
            latch: None,
        }
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Response {
        Response {
            body: body.into(),
            ..Response::empty(status).with_header("content-type", content_type)
        }
    }

    pub fn json(status: u16, body: Value) -> Response {
        Response::json_text(status, &body.to_string())
    }

    /// JSON exactly as written here.
    pub fn json_text(status: u16, body: &str) -> Response {
        Response::bytes(status, "application/json", body)
    }

    pub fn html(status: u16, body: &str) -> Response {
        Response::bytes(status, "text/html", body)
    }

    pub fn redirect(status: u16, location: &str) -> Response {
        Response::empty(status).with_header("location", location)
    }

    /// Sends nothing until the client gives up.
    pub fn hang() -> Response {
        Response::empty(200).delivered(Delivery::Hang)
    }

    /// Closes the connection after reading the request.
    pub fn disconnect() -> Response {
        Response::empty(200).delivered(Delivery::Disconnect)
    }

    /// A JSON body of undeclared length that goes on for as long as the client reads.
    pub fn endless() -> Response {
        Response::json_text(200, "[").delivered(Delivery::Endless)
    }

    /// Sends half of the body, then nothing until the client gives up.
    pub fn stalling_halfway(self) -> Response {
        self.delivered(Delivery::StallInBody)
    }

    /// Sends half of the body, then closes the connection.
    pub fn disconnecting_halfway(self) -> Response {
        self.delivered(Delivery::DisconnectInBody)
    }

    /// Is sent only once `latch` is open.
    pub fn after(mut self, latch: &Latch) -> Response {
        self.latch = Some(latch.clone());
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Response {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    fn delivered(self, delivery: Delivery) -> Response {
        Response { delivery, ..self }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        last_value(&self.headers, &name.to_ascii_lowercase())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON, or null when it is empty or something else.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Returns whether the connection can carry another request.
    pub(super) fn deliver(&self, mut stream: &TcpStream) -> io::Result<bool> {
        if let Some(latch) = &self.latch {
            latch.0.wait();
        }
        match self.delivery {
            Delivery::Hang | Delivery::Disconnect => {}
            Delivery::Whole | Delivery::Endless => stream.write_all(&self.wire(self.body.len()))?,
            Delivery::StallInBody | Delivery::DisconnectInBody => {
                stream.write_all(&self.wire(self.body.len() / 2))?;
            }
        }
        match self.delivery {
            Delivery::Hang | Delivery::StallInBody => drop(io::copy(&mut stream, &mut io::sink())?),
            Delivery::Endless => {
                let filler = "0,".repeat(32 * 1024);
                while stream.write_all(filler.as_bytes()).is_ok() {}
            }
            _ => {}
        }
        Ok(self.delivery == Delivery::Whole)
    }

    /// The head and the first `body_bytes` of the body.
    fn wire(&self, body_bytes: usize) -> Vec<u8> {
        let mut head = format!("HTTP/1.1 {} \r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        if self.delivery != Delivery::Endless && self.status != 204 {
            head += &format!("content-length: {}\r\n", self.body.len());
        }
        [head.as_bytes(), b"\r\n", &self.body[..body_bytes]].concat()
    }
}
