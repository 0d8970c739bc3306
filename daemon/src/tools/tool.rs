//! The one declaration of a tool. Its schema, annotations, gate and fence all follow from it.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::{Argument, Arguments, Call, Endpoint, custom};
use crate::backend::{Backend, Kind, Reply, Request};
use crate::results::{Failure, Outcome, Paging};
use crate::session::Local;

pub type Text = Cow<'static, str>;
pub type Schema = Arc<Map<String, Value>>;
pub type Build = Box<dyn Fn(&Arguments) -> Result<Request, Failure> + Send + Sync>;
pub type Answer = Box<dyn Fn(&Call, Reply) -> Outcome + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Read,
    /// Changes only which project later calls reach.
    Select,
    /// Adds something, or does something that cannot be called a read.
    Write,
    /// May overwrite or remove what exists.
    Destructive,
}

impl Effect {
    pub fn changes(self) -> bool {
        matches!(self, Self::Write | Self::Destructive)
    }
}

/// What a tool acts on, which is what the gate judges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// The project's REST API, of this kind or of either.
    Backend(Option<Kind>),
    /// The database that a Rebase project's CLI connects to.
    Database,
    /// The files in a Rebase project's directory.
    Files,
    DevServer,
    /// The daemon's own state, and no project.
    Daemon,
}

impl Target {
    pub const REBASE: Self = Self::Backend(Some(Kind::Rebase));
    pub const POCKETBASE: Self = Self::Backend(Some(Kind::PocketBase));

    /// The only kind of project that has this target.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Backend(kind) => kind,
            Self::Database | Self::Files => Some(Kind::Rebase),
            Self::DevServer | Self::Daemon => None,
        }
    }

    pub fn needs_directory(self) -> bool {
        matches!(self, Self::Database | Self::Files | Self::DevServer)
    }
}

/// Rebase 0.31 renamed collections and documents to tables and rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Documents,
    Rows,
}

pub enum Action {
    /// One REST request, which is built before the gate so that the gate can see it.
    Request(Build),
    /// Any number of requests to the project's backend.
    Backend(for<'a> fn(&'a Call, &'a Backend) -> BoxFuture<'a, Outcome>),
    /// Work on this machine. The gateway has no [`Local`], so it cannot run these.
    Local(for<'a> fn(&'a Call, &'a Local) -> BoxFuture<'a, Outcome>),
}

pub struct Tool {
    pub name: Text,
    /// Its name in the [`Dialect::Rows`] dialect. Both names are always accepted.
    pub later_name: Option<&'static str>,
    pub group: &'static str,
    pub description: Text,
    pub arguments: Vec<Argument>,
    pub effect: Effect,
    pub target: Target,
    pub action: Action,
    /// The scope that the gateway asks for. A tool with none is not offered there by scope.
    pub scope: Option<&'static str>,
    /// The fence's label, with `{argument}` placeholders.
    pub source: Text,
    pub paging: Paging,
    /// Shapes the reply to an [`Action::Request`], whatever its status.
    pub answer: Option<Answer>,
    /// Its request changes one row, which a GET of the same path shows to the person who approves.
    pub changes_one_row: bool,
    /// May take minutes, so it reports progress and can become a job.
    pub is_long: bool,
    /// Left out of the list for an account that is known to be an ordinary one.
    pub is_for_superusers: bool,
    /// The declared route of a PocketBase or custom tool.
    pub endpoint: Option<Endpoint>,
    /// Present for an application's own tool, whose effect is judged anew from each request.
    pub custom: Option<Box<custom::Listing>>,
    /// By dialect, and by whether `project` is offered.
    schemas: [[OnceLock<Schema>; 2]; 2],
}

impl Tool {
    /// Effect and target have no default, so a new tool arrives gated.
    pub fn new(
        name: impl Into<Text>,
        effect: Effect,
        target: Target,
        action: impl Into<Action>,
    ) -> Self {
        Self {
            name: name.into(),
            later_name: None,
            group: "",
            description: "".into(),
            arguments: Vec::new(),
            effect,
            target,
            action: action.into(),
            scope: None,
            source: "the backend".into(),
            paging: Paging::Single,
            answer: None,
            changes_one_row: false,
            is_long: false,
            is_for_superusers: false,
            endpoint: None,
            custom: None,
            schemas: Default::default(),
        }
    }

    pub fn describe(self, description: impl Into<Text>) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }

    pub fn takes(self, arguments: impl Into<Vec<Argument>>) -> Self {
        Self {
            arguments: arguments.into(),
            ..self
        }
    }

    pub fn renamed(self, later_name: &'static str) -> Self {
        Self {
            later_name: Some(later_name),
            ..self
        }
    }

    pub fn scope(self, scope: &'static str) -> Self {
        Self {
            scope: Some(scope),
            ..self
        }
    }

    pub fn source(self, source: impl Into<Text>) -> Self {
        Self {
            source: source.into(),
            ..self
        }
    }

    pub fn paged(self, paging: Paging) -> Self {
        Self { paging, ..self }
    }

    pub fn answer(self, answer: impl Fn(&Call, Reply) -> Outcome + Send + Sync + 'static) -> Self {
        Self {
            answer: Some(Box::new(answer)),
            ..self
        }
    }

    pub fn of_one_row(self) -> Self {
        Self {
            changes_one_row: true,
            ..self
        }
    }

    pub fn long(self) -> Self {
        Self {
            is_long: true,
            ..self
        }
    }

    pub fn for_superusers(self, is_for_superusers: bool) -> Self {
        Self {
            is_for_superusers,
            ..self
        }
    }

    pub fn at(self, endpoint: Endpoint) -> Self {
        Self {
            endpoint: Some(endpoint),
            ..self
        }
    }

    pub fn name_in(&self, dialect: Dialect) -> &str {
        self.later_name
            .filter(|_| dialect == Dialect::Rows)
            .unwrap_or(&self.name)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.later_name == Some(name)
    }

    /// Whether the common `project` argument applies. A tool's own argument of that name wins.
    pub fn takes_project(&self) -> bool {
        self.target != Target::Daemon && self.arguments.iter().all(|a| a.name != "project")
    }

    /// A plain object schema: every client that we know accepts this subset.
    pub fn schema(&self, dialect: Dialect, offer_project: bool) -> Schema {
        let offer_project = offer_project && self.takes_project();
        let cached = &self.schemas[dialect as usize][usize::from(offer_project)];
        let build = || {
            let listed = || {
                self.arguments
                    .iter()
                    .filter_map(|a| Some((a.name_in(dialect)?, a)))
            };
            let mut properties: Map<_, _> = listed()
                .map(|(name, a)| (name.into(), a.schema()))
                .collect();
            if offer_project {
                properties.insert("project".into(), json!({"type": "string"}));
            }
            let required: Vec<_> = listed()
                .filter(|(_, a)| a.is_required)
                .map(|a| a.0)
                .collect();
            let mut schema = Map::new();
            schema.insert("type".into(), "object".into());
            schema.insert("properties".into(), properties.into());
            if !required.is_empty() {
                schema.insert("required".into(), required.into());
            }
            Arc::new(schema)
        };
        cached.get_or_init(build).clone()
    }
}

/// Puts `tools` into the group that `REBASE_MCP_TOOLS` knows them by.
pub fn group(name: &'static str, tools: impl IntoIterator<Item = Tool>) -> Vec<Tool> {
    tools
        .into_iter()
        .map(|tool| Tool {
            group: name,
            ..tool
        })
        .collect()
}

impl Action {
    pub fn request(build: fn(&Arguments) -> Result<Request, Failure>) -> Self {
        Self::Request(Box::new(build))
    }
}

impl From<Endpoint> for Action {
    fn from(endpoint: Endpoint) -> Self {
        Self::Request(Box::new(move |arguments| endpoint.request(arguments)))
    }
}
