//! A message for the client as one tagged line for its shim.

use memchr::memmem;
use rebase_mcp_proto::frame::Downstream;
use rmcp::model::{ContentBlock, JsonRpcMessage, ServerJsonRpcMessage, ServerResult};

/// Its quotes are unescaped, so it cannot occur inside a string such as the request's id.
const EMPTY_TEXT: &[u8] = br#""text":"""#;

pub fn encode(mut message: ServerJsonRpcMessage) -> Vec<u8> {
    let id = match &message {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    };
    let mut line = match id.and_then(|id| serde_json::to_vec(id).ok()) {
        Some(id) => Downstream::Answer {
            id: &id,
            message: b"",
        }
        .to_bytes(),
        None => Downstream::Message(b"").to_bytes(),
    };
    let text = take_text(&mut message);
    serde_json::to_writer(&mut line, &message).expect("a message is plain data");
    // Escaping a result's text is the largest cost of a large call, and SIMD does it far faster.
    if let Some(text) = text {
        let start = memmem::find(&line, EMPTY_TEXT).expect("the block is still there");
        let rest = line.split_off(start + EMPTY_TEXT.len());
        line.truncate(line.len() - 2);
        json_escape_simd::escape_into(&text, &mut line);
        line.extend_from_slice(&rest);
    }
    line
}

/// Leaves a tool result's first block, which is always its text, empty.
fn take_text(message: &mut ServerJsonRpcMessage) -> Option<String> {
    if let JsonRpcMessage::Response(response) = message
        && let ServerResult::CallToolResult(result) = &mut response.result
        && let Some(ContentBlock::Text(block)) = result.content.first_mut()
    {
        return Some(std::mem::take(&mut block.text));
    }
    None
}
