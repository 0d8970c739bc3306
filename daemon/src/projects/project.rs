//! A project as one call sees it: what was given for it, with the gaps filled from its workspace.

use std::path::Path;
use std::sync::Arc;

use super::{Credential, DevServer, Entry, Files, TokenPlace, Workspace};
use crate::backend::sign_in::Claims;
use crate::backend::{BaseUrl, Kind, Token};
use crate::environment::Environment;
use crate::results::Failure;

pub const DEFAULT: &str = "default";

/// Who describes a project, ahead of its workspace's files.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// The session's environment, for `default`.
    Environment(&'a Environment),
    Entry(&'a Arc<Entry>),
    /// Nobody: the project was named by its path.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Environment,
    Registry,
    EnvFile,
    DevServer,
}

#[derive(Clone)]
pub struct Address {
    pub url: BaseUrl,
    pub source: Source,
}

#[derive(Clone)]
pub struct Project {
    pub name: String,
    pub kind: Kind,
    pub entry: Option<Arc<Entry>>,
    pub workspace: Option<Arc<Workspace>>,
    pub files: Arc<Files>,
    /// The workspace's live dev server, whether or not the project points at it.
    pub dev_server: Option<DevServer>,
    pub address: Option<Address>,
    pub credential: Credential,
}

/// The URL and token that an environment or a `.env` names for one kind of backend.
pub(super) struct Named {
    pub url: Option<BaseUrl>,
    pub token: Option<Token>,
}

impl Project {
    /// `is_narrow` says that the session was launched with a token, and so may use no discovered key.
    pub fn resolve(
        name: &str,
        given: Given,
        workspace: Option<Arc<Workspace>>,
        is_narrow: bool,
    ) -> Result<Self, Failure> {
        let files = workspace
            .as_ref()
            .map(|workspace| workspace.files())
            .unwrap_or_default();
        let kind = given.kind(&files);
        let dev_server = workspace.as_ref().and_then(|workspace| match kind {
            Kind::Rebase => workspace.dev_server(),
            Kind::PocketBase => workspace.pocketbase(),
        });
        let (own, source) = match given {
            Given::Environment(environment) => (
                Named::read(environment, kind, &files, "")?,
                Source::Environment,
            ),
            Given::Entry(entry) => (Named::url(entry.url.clone()), Source::Registry),
            Given::Nothing => (Named::url(None), Source::Registry),
        };
        let in_file = match Named::read(&files.env, kind, &files, " in .env") {
            Err(_) if own.url.is_some() => Named::url(None),
            in_file => in_file?,
        };
        let addresses = [
            (own.url.as_ref(), source),
            (in_file.url.as_ref(), Source::EnvFile),
            (
                dev_server.as_ref().map(|server| &server.url),
                Source::DevServer,
            ),
        ];
        let address = addresses.into_iter().find_map(|(url, source)| {
            Some(Address {
                url: url?.clone(),
                source,
            })
        });
        let entry = if let Given::Entry(entry) = given {
            Some(entry.clone())
        } else {
            None
        };
        let credential = Credential::None;
        let mut project = Self {
            name: name.into(),
            kind,
            entry,
            workspace,
            files,
            dev_server,
            address,
            credential,
        };
        project.credential = Credential::choose(&project, own.token, in_file, is_narrow);
        Ok(project)
    }

    pub fn directory(&self) -> Option<&Path> {
        Some(&self.workspace.as_ref()?.directory)
    }

    pub fn url(&self) -> Option<&BaseUrl> {
        Some(&self.address.as_ref()?.url)
    }

    /// The URL that someone wrote down, as opposed to a dev server's, which moves.
    pub fn configured_url(&self) -> Option<&BaseUrl> {
        Some(
            &self
                .address
                .as_ref()
                .filter(|address| address.source != Source::DevServer)?
                .url,
        )
    }

    /// Whether calls go to the workspace's own dev server.
    pub fn is_on_dev_server(&self) -> bool {
        let both = self.url().zip(self.dev_server.as_ref());
        both.is_some_and(|(url, server)| url.origin() == server.url.origin())
    }

    /// Whether its PocketBase token is a superuser's, if that shows without network or keychain.
    pub fn is_superuser(&self, environment: &Environment) -> Option<bool> {
        let token = match &self.credential {
            Credential::Token(token, _) => token.expose(),
            Credential::Registered(TokenPlace::Variable(name)) => environment.get(name)?,
            Credential::Registered(_) => {
                return Some(self.entry.as_ref()?.account.as_ref()?.is_superuser);
            }
            _ => return None,
        };
        Some(Claims::of(token)?.is_superuser())
    }

    pub fn required_url(&self) -> Result<&BaseUrl, Failure> {
        let [variable, _] = variables(self.kind);
        let missing = || {
            let advice = match self.directory() {
                Some(_) => format!("Start it with rebase_dev_start, or set {variable}."),
                None => format!(
                    "This session is in no project directory. Pass a project's absolute path as \
                     `project`, or have a person set REBASE_PROJECT_DIR or {variable}."
                ),
            };
            let mut failure = Failure::new("The project has no URL, and no dev server is running.");
            failure.advice.extend(self.files.problems.iter().cloned());
            failure.advise(advice)
        };
        self.url().ok_or_else(missing)
    }

    /// Its name and host, for every result.
    pub fn label(&self) -> String {
        match (self.url(), self.directory()) {
            (Some(url), _) => format!("{:?} ({url})", self.name),
            (None, Some(directory)) => format!("{:?} ({})", self.name, directory.display()),
            (None, None) => format!("{:?}", self.name),
        }
    }

    /// Changes when the name comes to mean another target, and not when a dev server's port moves.
    pub fn identity(&self) -> String {
        let url = self
            .configured_url()
            .map_or("its dev server", BaseUrl::as_str);
        self.directory().map_or(url.into(), |directory| {
            format!("{url} in {}", directory.display())
        })
    }
}

impl Given<'_> {
    /// Rebase, unless something says PocketBase.
    pub fn kind(self, files: &Files) -> Kind {
        let named_in = |environment: &Environment| {
            let names = |kind| {
                variables(kind)
                    .iter()
                    .any(|name| environment.get(name).is_some())
            };
            match (names(Kind::Rebase), names(Kind::PocketBase)) {
                (true, false) => Some(Kind::Rebase),
                (_, true) if !names(Kind::Rebase) || files.kind != Some(Kind::Rebase) => {
                    Some(Kind::PocketBase)
                }
                _ => None,
            }
        };
        let own = match self {
            Self::Environment(environment) => named_in(environment),
            Self::Entry(entry) => Some(entry.kind),
            Self::Nothing => None,
        };
        own.or(files.kind)
            .or_else(|| named_in(&files.env))
            .unwrap_or(Kind::Rebase)
    }
}

/// The variables that hold a backend's URL and token.
pub fn variables(kind: Kind) -> [&'static str; 2] {
    match kind {
        Kind::Rebase => ["REBASE_BASE_URL", "REBASE_API_TOKEN"],
        Kind::PocketBase => ["POCKETBASE_URL", "POCKETBASE_TOKEN"],
    }
}

/// The token that `environment` names for `kind`. From 0.26, `REBASE_TOKEN` is Rebase Cloud's.
pub fn named_token<'a>(environment: &'a Environment, kind: Kind, files: &Files) -> Option<&'a str> {
    let former = || {
        environment
            .get("REBASE_TOKEN")
            .filter(|_| kind == Kind::Rebase && !files.has_rebase(26))
    };
    environment.get(variables(kind)[1]).or_else(former)
}

impl Named {
    fn url(url: Option<BaseUrl>) -> Self {
        Self { url, token: None }
    }

    fn read(
        environment: &Environment,
        kind: Kind,
        files: &Files,
        place: &str,
    ) -> Result<Self, Failure> {
        let [variable, _] = variables(kind);
        let url = environment.get(variable).map(BaseUrl::parse).transpose();
        Ok(Self {
            url: url.map_err(|error| {
                Failure::new(format!("{variable}{place} is not usable: {error}."))
            })?,
            token: named_token(environment, kind, files).map(Token::new),
        })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Environment => "the session's environment",
            Self::Registry => "the registry",
            Self::EnvFile => "the project's .env",
            Self::DevServer => "the running dev server",
        })
    }
}
