//! Our tools and results as rmcp's types, for local sessions and the gateway alike.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{self, CallToolResult, ContentBlock, ResourceContents, ToolAnnotations};

use crate::backend::escape;
use crate::results::{File, ToolResult};
use crate::tools::custom::Annotations;
use crate::tools::{Dialect, Effect, Tool};

pub fn tool(tool: &Tool, dialect: Dialect, offer_project: bool) -> model::Tool {
    let hints = ToolAnnotations::new().read_only(tool.effect == Effect::Read);
    let hints = match tool.effect {
        Effect::Read => hints,
        effect => hints.destructive(effect == Effect::Destructive),
    };
    let hints = match &tool.custom {
        Some(custom) => custom_hints(&custom.annotations, tool.effect),
        None => hints,
    };
    let title = hints.title.clone();
    let schema = tool.schema(dialect, offer_project);
    let mut listed = model::Tool::new(
        tool.name_in(dialect).to_owned(),
        tool.description.clone(),
        schema,
    )
    .with_annotations(hints);
    listed.title = title;
    listed
}

fn custom_hints(given: &Annotations, effect: Effect) -> ToolAnnotations {
    let mut hints = ToolAnnotations::new();
    hints.title = given.title.clone();
    hints.read_only_hint = given.read_only_hint;
    // A read route that `request` may turn into anything gets MCP's cautious default.
    hints.destructive_hint = effect.changes().then_some(effect == Effect::Destructive);
    hints.idempotent_hint = given.idempotent_hint;
    hints.open_world_hint = given.open_world_hint;
    hints
}

/// Text only, since `structuredContent` would hide the fence from some clients.
pub fn result(result: ToolResult) -> CallToolResult {
    let content = [ContentBlock::text(result.text)]
        .into_iter()
        .chain(result.file.map(file))
        .collect();
    if result.is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    }
}

fn file(file: File) -> ContentBlock {
    let uri = format!("file:///{}", escape(&file.name));
    let kind = file.media_type.split(';').next().unwrap_or_default().trim();
    let is_text = kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml");
    let contents = match str::from_utf8(&file.bytes) {
        Ok(text) if is_text => ResourceContents::text(text, uri),
        _ if kind.starts_with("image/") => {
            return ContentBlock::image(BASE64_STANDARD.encode(&file.bytes), kind);
        }
        _ => ResourceContents::blob(BASE64_STANDARD.encode(&file.bytes), uri),
    };
    ContentBlock::resource(contents.with_mime_type(kind))
}
