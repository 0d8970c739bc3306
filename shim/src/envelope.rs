//! Reads just enough of a client's line to know whether it needs an answer, and under which id.

use std::io::{self, BufRead, BufReader, Read};

use rebase_mcp_proto::frame::{INVALID_REQUEST, MAX_FRAME, PARSE_ERROR, id_text};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The id of an answer to something that has no usable id.
pub const NO_ID: &str = "null";
/// How far into an oversized line its id is sought. A parser may have to hold all that it reads.
const ID_SEARCH_LENGTH: usize = 8 * MAX_FRAME;

/// Ids are kept as JSON text, spelt the way the daemon spells them.
pub enum Incoming {
    Request {
        id: String,
    },
    Cancellation {
        id: String,
    },
    /// A notification, or the answer to a request of the daemon's.
    Unanswered,
    Invalid {
        id: String,
        code: i32,
        reason: String,
    },
}

/// Holds text and no tree, which could take fifty times the memory.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default, deserialize_with = "present")]
    id: Option<Box<RawValue>>,
    method: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "present")]
    result: Option<serde::de::IgnoredAny>,
    error: Option<serde::de::IgnoredAny>,
}

/// Tells a member that is null from one that is absent.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

pub fn classify(message: &[u8]) -> Incoming {
    let invalid = |id: Option<String>, code, reason: &str| Incoming::Invalid {
        id: id.unwrap_or(NO_ID.into()),
        code,
        reason: reason.into(),
    };
    let envelope: Envelope = match serde_json::from_slice(message) {
        Ok(envelope) if message.starts_with(b"{") => envelope,
        Err(error) if serde_json::from_slice::<&RawValue>(message).is_err() => {
            return invalid(
                None,
                PARSE_ERROR,
                &format!("The line is not JSON: {error}."),
            );
        }
        _ => {
            return invalid(
                None,
                INVALID_REQUEST,
                "A message must be one JSON-RPC object.",
            );
        }
    };
    let id = envelope.id.as_deref().and_then(id_text);
    let method = (envelope.method).and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
    match (method.as_deref(), id) {
        (Some(_), Some(id)) => Incoming::Request { id },
        (Some(_), None) if envelope.id.is_some() => invalid(
            None,
            INVALID_REQUEST,
            "An id must be a string or a 64-bit whole number.",
        ),
        (Some("notifications/cancelled"), None) => {
            cancelled_id(message).map_or(Incoming::Unanswered, |id| Incoming::Cancellation { id })
        }
        (Some(_), None) => Incoming::Unanswered,
        (None, _) if envelope.result.is_some() || envelope.error.is_some() => Incoming::Unanswered,
        (None, id) => invalid(id, INVALID_REQUEST, "A request needs a method name."),
    }
}

fn cancelled_id(message: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Cancellation {
        params: Params,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        request_id: Box<RawValue>,
    }
    let Cancellation { params } = serde_json::from_slice(message).ok()?;
    id_text(&params.request_id)
}

/// Consumes the rest of a line that began with `head`, keeping nothing but its id.
pub fn skip_oversized(head: &[u8], input: &mut impl BufRead) -> io::Result<String> {
    let mut rest = RestOfLine {
        input,
        ended: false,
    };
    let searched = head.chain(&mut rest).take(ID_SEARCH_LENGTH as u64);
    let envelope = serde_json::from_reader::<_, Envelope>(BufReader::new(searched));
    if !rest.ended {
        rest.input.skip_until(b'\n')?;
    }
    let id = envelope.ok().and_then(|envelope| id_text(&envelope.id?));
    Ok(id.unwrap_or(NO_ID.into()))
}

struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let mut piece = Vec::new();
        let length = self
            .input
            .take(buffer.len() as u64)
            .read_until(b'\n', &mut piece)?;
        buffer[..length].copy_from_slice(&piece);
        self.ended = piece.ends_with(b"\n");
        Ok(length)
    }
}
