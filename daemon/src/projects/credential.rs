//! Which credential may go to a project's address. Every rule about where a secret travels is here.

use super::project::Named;
use super::{Address, Project, Source, TokenPlace};
use crate::backend::{Kind, Token};

#[derive(Clone)]
pub enum Credential {
    None,
    Token(Token, Source),
    /// The unscoped admin key, found in the workspace.
    ServiceKey(Token, Source),
    /// The entry's token, which has yet to be read.
    Registered(TokenPlace),
    /// A token exists and may not go there. Calling with none would pass for an empty database.
    Withheld(&'static str),
}

const NOT_FOR_FILE_URL: &str = "its token was given without a URL, so it goes only to this \
    workspace's local server, and not to the remote URL in .env. Give the URL and the token together";
const NOT_FOR_OTHER_URL: &str = "the token in .env was given without a URL, so it goes only to this \
    workspace's local server. Give the URL and the token together";
const NOT_WIDENED: &str = "this session has had a token of its own, so it uses no discovered \
    service key. Register the project with a token, or restart the session without one";
const NOT_KNOWN: &str = "the project's .env may name a narrower token than the service key";

impl Credential {
    pub(super) fn choose(
        project: &Project,
        own: Option<Token>,
        in_file: Named,
        is_narrow: bool,
    ) -> Self {
        let registered = project.entry.as_ref().and_then(|entry| entry.token.clone());
        let own = own
            .map(|token| Self::Token(token, Source::Environment))
            .or(registered.map(Self::Registered));
        let Some(Address { url, source }) = &project.address else {
            let in_file = in_file
                .token
                .map(|token| Self::Token(token, Source::EnvFile));
            return own.or(in_file).unwrap_or(Self::None);
        };
        let is_file_url = in_file
            .url
            .as_ref()
            .is_some_and(|named| named.origin() == url.origin());
        // An agent can register any URL, so the registry alone does not make one the workspace's.
        let is_own_server = url.is_loopback()
            && (*source != Source::Registry || is_file_url || project.is_on_dev_server());
        let own_may_go = *source != Source::EnvFile || url.is_loopback();
        let file_may_go = if in_file.url.is_some() {
            is_file_url
        } else {
            is_own_server
        };
        match (own, in_file.token) {
            (Some(own), _) if own_may_go => own,
            (_, Some(token)) if file_may_go => Self::Token(token, Source::EnvFile),
            (Some(_), _) => Self::Withheld(NOT_FOR_FILE_URL),
            (None, Some(_)) if in_file.url.is_none() && *source == Source::Environment => {
                Self::Withheld(NOT_FOR_OTHER_URL)
            }
            (None, _) if is_own_server && project.kind == Kind::Rebase => {
                match discovered_key(project) {
                    Some(_) if is_narrow => Self::Withheld(NOT_WIDENED),
                    _ if project.files.has_unusable_env => Self::Withheld(NOT_KNOWN),
                    key => key.unwrap_or(Self::None),
                }
            }
            (None, _) => Self::None,
        }
    }

    /// Where it comes from, with no part of the secret.
    pub fn describe(&self) -> Option<String> {
        Some(match self {
            Self::None => return None,
            Self::Token(_, source) => format!("token from {source}"),
            Self::ServiceKey(_, source) => format!("service key from {source}"),
            Self::Registered(place) => format!("registered token ({place})"),
            Self::Withheld(reason) => format!("withheld: {reason}"),
        })
    }
}

fn discovered_key(project: &Project) -> Option<Credential> {
    let in_file = project
        .files
        .service_key
        .clone()
        .map(|key| Credential::ServiceKey(key, Source::EnvFile));
    let in_state = || project.dev_server.as_ref()?.service_key.clone();
    in_file.or_else(|| Some(Credential::ServiceKey(in_state()?, Source::DevServer)))
}
