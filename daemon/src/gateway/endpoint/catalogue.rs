//! The tools that this gateway offers, fixed at its start.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{rebase_tools, schema};
use crate::{
    backend::Kind,
    gateway::{
        options::Options,
        scopes::{Declared, Vocabulary},
        settings::listed,
    },
    mcp::convert,
    tools::{
        Dialect, Tool,
        custom::{self, ToolFile},
        pocketbase,
        rebase::collections::{self, Collection},
    },
};

/// Its SELECT can read the secrets that tokens are signed with, which is as good as writing.
const NOT_FOR_READERS: &str = "pb_dry_run_view";

pub struct Catalogue {
    pub offers: Vec<Offer>,
    /// The operator's own words for agents.
    pub instructions: Option<String>,
    pub saved_schema: Option<Vec<Collection>>,
}

pub struct Offer {
    pub tool: Arc<Tool>,
    /// Its entry of `tools/list`, as JSON text.
    pub definition: String,
}

impl Catalogue {
    pub fn load(options: &Options) -> Result<(Self, Vocabulary)> {
        let kind = options.kind()?;
        let file = read_tools(options.tools.as_deref(), kind)?;
        let mut tools = custom::registered();
        tools.retain(|tool| tool.target.kind() == Some(kind));
        tools.extend(file.tools.into_iter().map(Arc::new));
        let has_full = kind == Kind::PocketBase || !tools.is_empty();
        let vocabulary =
            Vocabulary::new(file.scopes, has_full, options.read_only).context("--tools")?;
        tools.extend(
            chosen_builtins(kind, &options.groups)?
                .into_iter()
                .map(Arc::new),
        );
        if options.read_only {
            tools.retain(|tool| !tool.effect.changes() && tool.name != NOT_FOR_READERS);
        }
        ensure!(!tools.is_empty(), "these options leave no tool to offer");
        let saved_schema = options.schema_file.as_deref().map(read_schema);
        let catalogue = Self {
            offers: tools.into_iter().map(Offer::new).collect(),
            instructions: file.instructions,
            saved_schema: saved_schema.transpose().context("--schema-file")?,
        };
        Ok((catalogue, vocabulary))
    }

    pub fn find(&self, name: &str) -> Option<&Offer> {
        self.offers.iter().find(|it| it.tool.answers_to(name))
    }
}

impl Offer {
    fn new(tool: Arc<Tool>) -> Self {
        let mut definition = json!(convert::tool(&tool, Dialect::Documents, false));
        match tool.custom.as_ref().map(|it| &it.output_schema) {
            Some(Some(schema)) => definition["outputSchema"] = schema.clone(),
            Some(None) => {}
            None => definition["annotations"]["openWorldHint"] = false.into(),
        }
        if matches!(&*tool.name, "update_document" | "delete_document") {
            definition["annotations"]["idempotentHint"] = true.into();
        }
        Self {
            definition: definition.to_string(),
            tool,
        }
    }

    pub fn is_about_schema(&self) -> bool {
        schema::TOOLS.contains(&&*self.tool.name)
    }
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

fn read_tools(path: Option<&Path>, kind: Kind) -> Result<ToolFile<Declared>> {
    let Some(path) = path else {
        return Ok(ToolFile {
            instructions: None,
            tools: Vec::new(),
            scopes: Vec::new(),
        });
    };
    let file = custom::load(path, kind).map_err(anyhow::Error::msg);
    file.and_then(|file| file.context("there is no such file"))
        .with_context(|| format!("--tools {}", path.display()))
}

fn read_schema(path: &Path) -> Result<Vec<Collection>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    collections::read(text.trim_start_matches('\u{feff}').as_bytes())
        .context("it is not a copy of /api/docs or /api/schema/tables")
}
