//! Which project a call reaches, at which address, and with which credential.

mod credential;
pub mod dotenv;
mod entry;
mod files;
pub mod keychain;
mod liveness;
mod manage;
mod project;
mod registry;
pub mod upstream;
mod vault;
mod watcher;
mod workspace;

pub use credential::Credential;
pub use entry::{Account, Entry, TokenPlace, check_name};
pub use files::{DevServer, Files, parse_json, read_small};
pub use manage::{NewProject, NewToken, orphan};
pub use project::{Address, DEFAULT, Given, Project, Source, named_token, variables};
pub use registry::{Change, Registry, State};
pub use vault::Vault;
pub use workspace::{Workspace, Workspaces, find_root};

use rebase_mcp_proto::Home;

pub struct Projects {
    pub registry: Registry,
    pub vault: Vault,
    pub workspaces: Workspaces,
    pub upstream: upstream::Takeover,
}

impl Projects {
    /// A private daemon only reads the registry, which belongs to the shared one.
    pub fn new(home: &Home, is_private: bool) -> Self {
        Self {
            registry: Registry::new(home.join("registry"), is_private),
            vault: Vault::default(),
            workspaces: Workspaces::default(),
            upstream: upstream::Takeover::default(),
        }
    }
}
