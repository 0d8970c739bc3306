//! What follows the handshake. The shim sends its client's JSON-RPC lines as they are. The daemon
//! tags each line that it sends back, so that the shim never has to parse a result.

use serde::Serialize;
use serde_json::value::RawValue;

/// The longest line that a client may send, without its line end.
pub const MAX_FRAME: usize = 16 << 20;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;

/// One line from the daemon.
#[derive(Debug, PartialEq)]
pub enum Downstream<'a> {
    /// The answer to the request whose id is this JSON text.
    Answer { id: &'a [u8], message: &'a [u8] },
    /// A notification or request for the client.
    Message(&'a [u8]),
    /// An opaque value to hand to the next daemon.
    Resume(&'a [u8]),
    /// Open requests will still be answered, but new ones belong to the next daemon.
    Leaving,
}

impl<'a> Downstream<'a> {
    /// A message keeps the line's end, to be passed on with no copy. Tags from a later release are
    /// `None`.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        match line.split_first()? {
            (b'A', rest) => {
                let tab = memchr::memchr(b'\t', rest)?;
                Some(Self::Answer {
                    id: &rest[..tab],
                    message: &rest[tab + 1..],
                })
            }
            (b'M', message) => Some(Self::Message(message)),
            (b'R', value) => Some(Self::Resume(value.trim_ascii_end())),
            (b'L', _) => Some(Self::Leaving),
            _ => None,
        }
    }

    /// The line without its end, to which a message can still be appended.
    pub fn to_bytes(&self) -> Vec<u8> {
        match *self {
            Self::Answer { id, message } => [b"A", id, b"\t", message].concat(),
            Self::Message(message) => [b"M", message].concat(),
            Self::Resume(value) => [b"R", value].concat(),
            Self::Leaving => b"L".to_vec(),
        }
    }
}

/// A usable request id, spelt the one way that both sides use.
pub fn id_text(id: &RawValue) -> Option<String> {
    match id.get() {
        text if text.starts_with('"') => serde_json::from_str::<String>(text)
            .and_then(|text| serde_json::to_string(&text))
            .ok(),
        number => number.parse::<i64>().ok().map(|number| number.to_string()),
    }
}

/// A JSON-RPC error for the request whose id is the JSON text `id`.
pub fn error_message(id: &str, code: i32, message: &str) -> Vec<u8> {
    let message = serde_json::Value::from(message);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{message}}}}}"#).into()
}

/// `value` as one line of JSON.
pub fn json_line(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
