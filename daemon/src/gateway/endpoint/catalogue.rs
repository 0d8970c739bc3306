//! The tools that this gateway offers, fixed at its start.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{access::ANY, rebase_tools, schema};
use crate::{
    backend::{Kind, Method, Request},
    gateway::{
        options::Options,
        scopes::{Declared, Vocabulary},
        settings::listed,
    },
    mcp::convert,
    results::Failure,
    tools::{
        Action, Arguments, Dialect, Endpoint, Shape, Tool, pocketbase,
        rebase::collections::{self, Collection},
    },
};

const SUPERUSER_GROUPS: [&str; 6] = ["collections", "settings", "logs", "crons", "sql", "backups"];
/// A backup holds every password hash and token secret, which is as good as writing.
const NOT_FOR_READERS: &str = "pb_download_backup";

pub struct Catalogue {
    pub offers: Vec<Offer>,
    pub saved_schema: Option<Vec<Collection>>,
}

pub struct Offer {
    pub tool: Arc<Tool>,
    /// Its entry of `tools/list`, as JSON text.
    pub definition: String,
    pub is_custom: bool,
    pub is_for_superusers: bool,
    /// The method and path of its request, with [`ANY`] for each argument.
    pub sample: Option<(Method, String)>,
}

impl Catalogue {
    pub fn load(options: &Options) -> Result<(Self, Vocabulary)> {
        let kind = options.kind()?;
        let (custom, declared) = match &options.tools {
            Some(path) => {
                read_tools(path, kind).with_context(|| format!("--tools {}", path.display()))?
            }
            None => Default::default(),
        };
        let has_full = kind == Kind::PocketBase || !custom.is_empty();
        let vocabulary =
            Vocabulary::new(declared, has_full, options.read_only).context("--tools")?;
        let builtin = chosen_builtins(kind, &options.groups)?;
        let custom = custom.into_iter().map(|tool| Offer::new(tool, true));
        let mut offers: Vec<_> = custom
            .chain(builtin.into_iter().map(|tool| Offer::new(tool, false)))
            .collect();
        if options.read_only {
            offers.retain(|it| !it.tool.effect.changes() && it.tool.name != NOT_FOR_READERS);
        }
        ensure!(!offers.is_empty(), "these options leave no tool to offer");
        let saved_schema = options.schema_file.as_deref().map(|path| {
            let text = read_text(path)?;
            collections::read(text.as_bytes())
                .context("it is not a copy of /api/docs or /api/schema/tables")
        });
        let saved_schema = saved_schema.transpose().context("--schema-file")?;
        Ok((
            Self {
                offers,
                saved_schema,
            },
            vocabulary,
        ))
    }

    pub fn find(&self, name: &str) -> Option<&Offer> {
        self.offers.iter().find(|it| it.tool.answers_to(name))
    }
}

impl Offer {
    fn new(tool: Tool, is_custom: bool) -> Self {
        let mut definition = json!(convert::tool(&tool, Dialect::Documents, false));
        definition["annotations"]["openWorldHint"] = false.into();
        if matches!(&*tool.name, "update_document" | "delete_document") {
            definition["annotations"]["idempotentHint"] = true.into();
        }
        let mut offer = Self {
            definition: definition.to_string(),
            is_custom,
            is_for_superusers: !is_custom && SUPERUSER_GROUPS.contains(&tool.group),
            sample: None,
            tool: Arc::new(tool),
        };
        let arguments = sample_arguments(&offer.tool);
        let request = match &offer.tool.action {
            Action::Request(build) => build(&arguments).ok(),
            _ => offer.main_request(&arguments).ok().flatten(),
        };
        offer.sample = request.map(|it| (it.method, it.path));
        offer
    }

    pub fn is_about_schema(&self) -> bool {
        !self.is_custom && schema::TOOLS.contains(&&*self.tool.name)
    }

    /// For a tool that makes several requests, the one by which scopes judge it.
    pub fn main_request(&self, arguments: &Arguments) -> Result<Option<Request>, Failure> {
        let route = Endpoint::get("/api/files/{collection}/{recordId}/{filename}");
        (self.tool.name == "pb_download_file")
            .then(|| route.request(arguments))
            .transpose()
    }
}

fn sample_arguments(tool: &Tool) -> Arguments {
    let sample = |shape: &Shape| match shape {
        Shape::Object => json!({}),
        Shape::Strings | Shape::Objects => json!([]),
        _ => Value::from(ANY),
    };
    let required = tool.arguments.iter().filter(|it| it.is_required);
    Arguments(
        required
            .map(|it| (it.name.to_string(), sample(&it.shape)))
            .collect(),
    )
}

fn chosen_builtins(kind: Kind, choice: &[String]) -> Result<Vec<Tool>> {
    let mut tools = match kind {
        Kind::Rebase => rebase_tools::tools(),
        Kind::PocketBase => pocketbase::tools(),
    };
    let names =
        |tool: &Tool, name: &str| name == "all" || tool.group == name || tool.answers_to(name);
    for name in listed(choice).filter(|it| *it != "none") {
        let groups: indexmap::IndexSet<_> = tools.iter().map(|it| it.group).collect();
        ensure!(
            tools.iter().any(|tool| names(tool, name)),
            "--groups names {name:?}, which is no group or tool; the groups are {}",
            Vec::from_iter(groups).join(", ")
        );
    }
    if listed(choice).next().is_some() {
        tools.retain(|tool| listed(choice).any(|name| names(tool, name)));
    }
    Ok(tools)
}

fn read_tools(path: &Path, _kind: Kind) -> Result<(Vec<Tool>, Vec<Declared>)> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        scope: Vec<Declared>,
    }
    let text = read_text(path)?;
    Ok((Vec::new(), toml::from_str::<File>(&text)?.scope))
}

fn read_text(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
