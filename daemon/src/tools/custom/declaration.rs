//! One endpoint, checked and turned into a tool.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{GROUP, registered, routes, schema};
use crate::backend::{Kind, Reply, Request};
use crate::results::{Failure, Outcome, Output, quoted};
use crate::tools::{
    Action, Answer, Arguments, Call, Effect, Endpoint, Target, Tool, builtin, pocketbase, uploads,
};

/// With a server's name before it, this is as much as every client takes.
const LONGEST_NAME: usize = 40;
const LONGEST_TITLE: usize = 100;
const LONGEST_DESCRIPTION: usize = 2000;

/// Changes the request that the default mapping made.
pub type Reshape = Box<dyn Fn(&Arguments, Request) -> Result<Request, Failure> + Send + Sync>;

pub struct Declaration {
    pub name: String,
    pub description: String,
    pub endpoint: Endpoint,
    pub input_schema: Value,
    pub title: Option<String>,
    pub annotations: Annotations,
    pub output_schema: Option<Value>,
    pub superuser_only: bool,
    pub request: Option<Reshape>,
    /// Shapes a successful reply.
    pub response: Option<Answer>,
}

/// MCP's hints. They can make a tool look more dangerous than we judge it, and never less.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Annotations {
    pub title: Option<String>,
    #[serde(alias = "read_only_hint")]
    pub read_only_hint: Option<bool>,
    #[serde(alias = "destructive_hint")]
    pub destructive_hint: Option<bool>,
    #[serde(alias = "idempotent_hint")]
    pub idempotent_hint: Option<bool>,
    #[serde(alias = "open_world_hint")]
    pub open_world_hint: Option<bool>,
}

/// What only a custom tool has.
pub struct Listing {
    pub annotations: Annotations,
    /// Only for a caller that sends `structuredContent`, which a listed one obliges it to.
    pub output_schema: Option<Value>,
    pub takes_undeclared: bool,
}

#[derive(Debug)]
pub struct Mistake {
    /// The part of the declaration that is wrong.
    pub key: &'static str,
    pub problem: String,
}

impl Mistake {
    pub(super) fn at(key: &'static str) -> impl Fn(String) -> Self {
        move |problem| Self { key, problem }
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.key, self.problem)
    }
}

impl std::error::Error for Mistake {}

impl Declaration {
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        endpoint: Endpoint,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            endpoint,
            input_schema: json!({"type": "object"}),
            title: None,
            annotations: Annotations::default(),
            output_schema: None,
            superuser_only: false,
            request: None,
            response: None,
        }
    }

    pub fn into_tool(self, kind: Kind) -> Result<Tool, Mistake> {
        let Self {
            name,
            endpoint,
            mut annotations,
            request,
            response,
            ..
        } = self;
        check_name(&name).map_err(Mistake::at("name"))?;
        check_text(&self.description, LONGEST_DESCRIPTION).map_err(Mistake::at("description"))?;
        annotations.title = self.title.or(annotations.title);
        if let Some(title) = &annotations.title {
            check_text(title, LONGEST_TITLE).map_err(Mistake::at("title"))?;
        }
        let mut input =
            schema::Input::read(&self.input_schema).map_err(Mistake::at("input_schema"))?;
        if let Some(output) = &self.output_schema {
            schema::check_root(output).map_err(Mistake::at("output_schema"))?;
        }
        let sample = input.require_path(&endpoint).map_err(Mistake::at("path"))?;
        routes::check(kind, &sample).map_err(|failure| Mistake::at("path")(failure.message))?;

        let mut effect = routes::effect_of(kind, &sample);
        if effect.changes() && annotations.destructive_hint == Some(true) {
            effect = Effect::Destructive;
        }
        // Clients run a read-only tool without asking, so one that says so is held to it.
        let only_reads =
            !effect.changes() && annotations.read_only_hint.unwrap_or(request.is_none());
        annotations.read_only_hint = Some(only_reads);
        let stock = routes::stock_tool(kind, &sample);
        let paging = stock.filter(|_| response.is_none()).map(|tool| tool.paging);

        let (mapping, choices, own_name) = (endpoint.clone(), input.choices, name.clone());
        let build = move |arguments: &Arguments| {
            choices.check(arguments)?;
            let mut built = mapping.request(arguments)?;
            if let Some(reshape) = &request {
                built = reshape(arguments, built)?;
            }
            finish(kind, built.for_tool(&own_name), only_reads)
        };
        let action = Action::Request(Box::new(build));
        let mut tool = Tool::new(name.clone(), effect, Target::Backend(Some(kind)), action)
            .at(endpoint)
            .describe(self.description.trim().to_owned())
            .takes(input.arguments)
            .source(format!("the custom tool {name}"))
            .for_superusers(self.superuser_only)
            .paged(paging.unwrap_or_default())
            .answer(move |call, reply| {
                let reply = reply.successful()?;
                match &response {
                    Some(shape) => shape(call, reply),
                    None => as_it_is(call, reply),
                }
            });
        tool.group = GROUP;
        tool.custom = Some(Box::new(Listing {
            annotations,
            output_schema: self.output_schema,
            takes_undeclared: input.takes_undeclared,
        }));
        Ok(tool)
    }
}

fn finish(kind: Kind, mut request: Request, only_reads: bool) -> Result<Request, Failure> {
    routes::check(kind, &request)?;
    routes::drop_reserved_headers(&mut request);
    if only_reads && routes::effect_of(kind, &request).changes() {
        return Err(Failure::new(format!(
            "This tool is listed as read-only, and {} {} is no built-in read route. Nothing was done.",
            request.method,
            quoted(&request.path)
        )));
    }
    match kind {
        Kind::PocketBase => pocketbase::with_files(request),
        Kind::Rebase => uploads::attach(request, |body| uploads::take(body, "")),
    }
}

/// An application's route may answer with anything.
fn as_it_is(call: &Call, reply: Reply) -> Outcome {
    if reply.body.trim_ascii().is_empty() {
        return Ok(Output::message(format!(
            "Done (HTTP {}).",
            reply.status.as_u16()
        )));
    }
    if reply.json::<IgnoredAny>().is_ok() {
        return call.pass_on(reply);
    }
    match str::from_utf8(&reply.body) {
        Ok(text) => Ok(Output::text(text)),
        Err(_) => reply.into_file(call.name()),
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    let shown = quoted(name);
    if name.starts_with("pb_") {
        return Err(format!(
            "{shown} starts with pb_, which is reserved for built-in tools"
        ));
    }
    if builtin()
        .iter()
        .chain(&registered())
        .any(|tool| tool.answers_to(name))
    {
        return Err(format!("{shown} is a built-in tool"));
    }
    let is_well_formed = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.split('_').count() >= 3
        && name.split('_').all(is_word);
    if !is_well_formed {
        return Err(format!(
            "{shown} must be lowercase <app>_<verb>_<noun>, such as blog_publish_post, and at most {LONGEST_NAME} characters"
        ));
    }
    Ok(())
}

/// For text that an agent reads as ours.
pub(super) fn check_text(text: &str, limit: usize) -> Result<(), String> {
    // Tag characters and direction marks are read by a model, and not seen by a reviewer.
    let is_hidden = |c: char| {
        (c.is_control() && !"\n\t".contains(c))
            || matches!(c as u32, 0x202a..=0x202e | 0x2066..=0x2069 | 0xe0000..=0xe007f)
    };
    match text.trim().len() {
        0 => Err("it is empty".into()),
        length if length > limit => Err(format!("it is over the limit of {limit} bytes")),
        _ if text.contains(is_hidden) => Err("it holds a control or invisible character".into()),
        _ => Ok(()),
    }
}
