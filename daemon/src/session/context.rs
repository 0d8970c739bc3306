//! The outside world as one session sees it: its proxies, its certificates and its keychain.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Backend, BaseUrl, DEFAULT_DEADLINE, Kind, Route, Token};
use crate::daemon::Daemon;
use crate::environment::Environment;
use crate::projects::keychain::{self, Keychain};
use crate::projects::{Credential, Project};
use crate::results::{Failure, Masker};

#[derive(Clone)]
pub struct Context {
    pub environment: Arc<Environment>,
    /// Where the session was started, and so where its relative paths begin.
    pub directory: Arc<Path>,
    /// The shim's, or the command line's.
    pub pid: u32,
    /// From `REBASE_MCP_TIMEOUT`.
    pub deadline: Option<Duration>,
}

impl Context {
    pub fn keychain(&self) -> Keychain {
        let deadline = self
            .deadline
            .map_or(keychain::DEADLINE, |own| own.min(keychain::DEADLINE));
        Keychain {
            environment: self.environment.clone(),
            pid: self.pid,
            deadline,
        }
    }

    /// The project's backend, with the credential that may go there.
    pub async fn backend(&self, daemon: &Daemon, project: &Project) -> Result<Backend, Failure> {
        let url = project.required_url()?;
        let token = match (&project.credential, &project.entry) {
            (Credential::Token(token, _) | Credential::ServiceKey(token, _), _) => {
                Some(token.clone())
            }
            (Credential::Registered(place), Some(entry)) => Some(
                daemon
                    .projects
                    .vault
                    .get(entry, place, &self.keychain())
                    .await?,
            ),
            (Credential::Withheld(reason), _) => {
                return Err(Failure {
                    advice: project.files.problems.clone(),
                    ..Failure::new(format!("Nothing was sent to {url}, because {reason}."))
                });
            }
            _ => None,
        };
        Ok(Backend {
            token,
            ..self.guest(daemon, project.kind, url).await?
        })
    }

    /// A backend with no credential.
    pub async fn guest(
        &self,
        daemon: &Daemon,
        kind: Kind,
        url: &BaseUrl,
    ) -> Result<Backend, Failure> {
        Ok(Backend {
            forwarded_for: None,
            kind,
            url: url.clone(),
            token: None,
            client: daemon
                .clients
                .get(Route::new(url, &self.environment).relative_to(&self.directory))
                .await?,
            deadline: self.deadline.unwrap_or(DEFAULT_DEADLINE),
        })
    }

    /// Every secret that we know of for this session and `project`.
    pub fn secrets(&self, daemon: &Daemon, project: Option<&Project>) -> Vec<String> {
        let mut secrets: Vec<_> = self.environment.secrets().map(String::from).collect();
        if let Some(project) = project {
            let in_state = project
                .dev_server
                .as_ref()
                .and_then(|server| server.service_key.clone());
            let registered = match &project.credential {
                Credential::Registered(place) => daemon.projects.vault.peek(place),
                _ => None,
            };
            secrets.extend(
                [in_state, registered]
                    .iter()
                    .flatten()
                    .map(Token::expose)
                    .map(String::from),
            );
            secrets.extend(project.files.secrets.iter().cloned());
        }
        secrets
    }

    pub fn masker(&self, daemon: &Daemon, project: Option<&Project>) -> Masker {
        Masker::new(self.secrets(daemon, project))
    }
}
