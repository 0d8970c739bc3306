//! Reading `rebase-mcp.toml`. A mistake is reported with its line.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;

use super::declaration::check_text;
use super::{Annotations, Declaration, Mistake, reshape};
use crate::backend::Kind;
use crate::projects::read_small;
use crate::results::quoted;
use crate::tools::{Endpoint, Tool};

pub const FILE_NAME: &str = "rebase-mcp.toml";
const LARGEST_FILE: usize = 256 << 10;
const MOST_TOOLS: usize = 50;
/// Some clients cut a server's instructions at 2 KB, and ours come first.
const LONGEST_INSTRUCTIONS: usize = 1200;
const LONGEST_REPORT: usize = 400;

/// `Scope` is the type of the `[[scope]]` entries, which only the gateway reads.
pub struct ToolFile<Scope> {
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    pub scopes: Vec<Scope>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<Scope> {
    instructions: Option<Spanned<String>>,
    #[serde(default)]
    tool: Vec<Entry>,
    #[serde(default = "Vec::new")]
    scope: Vec<Scope>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    description: Spanned<String>,
    method: Spanned<String>,
    path: Spanned<String>,
    input_schema: Option<Spanned<Value>>,
    title: Option<Spanned<String>>,
    #[serde(default)]
    annotations: Annotations,
    output_schema: Option<Spanned<Value>>,
    #[serde(default)]
    superuser_only: bool,
    request: Option<Spanned<String>>,
    response: Option<Spanned<String>>,
}

/// The tools of the file at `path`, for a backend of `kind`, or `None` when there is no such file.
/// One mistake rejects the whole file, since its tools and instructions may lean on each other.
pub fn load<Scope: DeserializeOwned>(
    path: &Path,
    kind: Kind,
) -> Result<Option<ToolFile<Scope>>, String> {
    let Some(bytes) = read_small(path).map_err(|error| format!("it cannot be read: {error}"))?
    else {
        return Ok(None);
    };
    if bytes.len() > LARGEST_FILE {
        return Err("it is over the limit of 256 KiB".into());
    }
    let report = |before: &[u8], problem: &str| {
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let problem =
            problem[..problem.floor_char_boundary(LONGEST_REPORT)].replace(char::is_control, " ");
        format!("line {line}: {}", problem.trim_end_matches('.'))
    };
    let text = str::from_utf8(&bytes).map_err(|error| {
        report(
            &bytes[..error.valid_up_to()],
            "it is not UTF-8: save it in that encoding",
        )
    })?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let parsed = parse(&text, kind);
    parsed
        .map(Some)
        .map_err(|(span, problem)| report(&text.as_bytes()[..span.start], &problem))
}

fn parse<Scope: DeserializeOwned>(
    text: &str,
    kind: Kind,
) -> Result<ToolFile<Scope>, (Range<usize>, String)> {
    let document: Document<Scope> = toml::from_str(text)
        .map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()))?;
    if let Some(instructions) = &document.instructions {
        check_text(instructions.get_ref(), LONGEST_INSTRUCTIONS)
            .map_err(|problem| (instructions.span(), format!("instructions: {problem}")))?;
    }
    let mut tools: Vec<Tool> = Vec::new();
    for entry in &document.tool {
        let name = entry.name.get_ref();
        if tools.len() == MOST_TOOLS {
            return Err((
                entry.name.span(),
                format!("this is over the limit of {MOST_TOOLS} tools"),
            ));
        }
        if tools.iter().any(|tool| tool.name == *name) {
            return Err((
                entry.name.span(),
                format!("name: {} is declared twice", quoted(name)),
            ));
        }
        let tool = entry
            .declaration()
            .and_then(|declaration| declaration.into_tool(kind));
        tools.push(tool.map_err(|mistake| (entry.span_of(mistake.key), mistake.to_string()))?);
    }
    Ok(ToolFile {
        instructions: document
            .instructions
            .map(|text| text.get_ref().trim().into()),
        tools,
        scopes: document.scope,
    })
}

impl Entry {
    fn declaration(&self) -> Result<Declaration, Mistake> {
        fn given<T>(value: &Option<Spanned<T>>) -> Option<&T> {
            value.as_ref().map(Spanned::get_ref)
        }
        let method = reshape::method(self.method.get_ref()).map_err(Mistake::at("method"))?;
        let endpoint = Endpoint::new(method, self.path.get_ref().clone());
        let plain = Declaration::new(self.name.get_ref(), self.description.get_ref(), endpoint);
        let request = given(&self.request).map(|source| reshape::request(source));
        let response = given(&self.response).map(|source| reshape::response(source));
        Ok(Declaration {
            input_schema: given(&self.input_schema)
                .unwrap_or(&plain.input_schema)
                .clone(),
            title: given(&self.title).cloned(),
            annotations: self.annotations.clone(),
            output_schema: given(&self.output_schema).cloned(),
            superuser_only: self.superuser_only,
            request: request.transpose().map_err(Mistake::at("request"))?,
            response: response.transpose().map_err(Mistake::at("response"))?,
            ..plain
        })
    }

    fn span_of(&self, key: &str) -> Range<usize> {
        let span = match key {
            "description" => Some(self.description.span()),
            "method" => Some(self.method.span()),
            "path" => Some(self.path.span()),
            "title" => self.title.as_ref().map(Spanned::span),
            "input_schema" => self.input_schema.as_ref().map(Spanned::span),
            "output_schema" => self.output_schema.as_ref().map(Spanned::span),
            "request" => self.request.as_ref().map(Spanned::span),
            "response" => self.response.as_ref().map(Spanned::span),
            _ => None,
        };
        span.unwrap_or(self.name.span())
    }
}
