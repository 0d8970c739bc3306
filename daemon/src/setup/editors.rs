//! The editors: where each keeps its MCP servers, and what it can be relied on to do.

use std::path::PathBuf;

use super::Surroundings;
use super::config_file::Format;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Editor {
    Claude,
    Cursor,
    Gemini,
    Codex,
    Kiro,
    Vscode,
    Windsurf,
}

/// One file in which an editor looks for MCP servers.
#[derive(Clone, Copy)]
pub struct Place {
    pub editor: Editor,
    /// Relative to the project, or to the home directory.
    file: &'static str,
    pub is_in_home: bool,
    pub format: Format,
    pub servers_key: &'static str,
    pub needs_type: bool,
    pub project_directory: ProjectDirectory,
    pub forwarding: Forwarding,
}

/// How a server learns which project it serves.
#[derive(Clone, Copy, PartialEq)]
pub enum ProjectDirectory {
    /// The editor starts it there, or further down.
    WorkingDirectory,
    /// The editor expands `${workspaceFolder}`.
    Placeholder,
    /// The editor starts it somewhere else and expands nothing.
    Absolute,
}

/// How an entry passes on `REBASE_MCPD_HOME`.
#[derive(Clone, Copy, PartialEq)]
pub enum Forwarding {
    /// With this placeholder in `env`.
    Placeholder(&'static str),
    /// By naming the variable in `env_vars`.
    ByName,
    /// With the path itself, which only a file in the home directory may hold.
    Path,
}

const MOST: Place = Place {
    editor: Editor::Claude,
    file: "",
    is_in_home: false,
    format: Format::Json,
    servers_key: "mcpServers",
    needs_type: false,
    project_directory: ProjectDirectory::WorkingDirectory,
    forwarding: Forwarding::Placeholder("${env:REBASE_MCPD_HOME}"),
};

pub const PLACES: &[Place] = &[
    Place {
        editor: Editor::Claude,
        file: ".mcp.json",
        forwarding: Forwarding::Placeholder("${REBASE_MCPD_HOME:-}"),
        ..MOST
    },
    Place {
        editor: Editor::Cursor,
        file: ".cursor/mcp.json",
        project_directory: ProjectDirectory::Placeholder,
        ..MOST
    },
    Place {
        editor: Editor::Gemini,
        file: ".gemini/settings.json",
        forwarding: Forwarding::Placeholder("${REBASE_MCPD_HOME}"),
        ..MOST
    },
    Place {
        editor: Editor::Codex,
        file: ".codex/config.toml",
        format: Format::Toml,
        servers_key: "mcp_servers",
        forwarding: Forwarding::ByName,
        ..MOST
    },
    Place {
        editor: Editor::Kiro,
        file: ".kiro/settings/mcp.json",
        project_directory: ProjectDirectory::Absolute,
        forwarding: Forwarding::Placeholder("${REBASE_MCPD_HOME}"),
        ..MOST
    },
    Place {
        editor: Editor::Vscode,
        file: ".vscode/mcp.json",
        servers_key: "servers",
        needs_type: true,
        project_directory: ProjectDirectory::Placeholder,
        ..MOST
    },
    // Windsurf became Devin Desktop. Its Cascade agent reads the first file, Devin Local the second.
    Place {
        editor: Editor::Windsurf,
        file: ".codeium/windsurf/mcp_config.json",
        is_in_home: true,
        project_directory: ProjectDirectory::Absolute,
        forwarding: Forwarding::Path,
        ..MOST
    },
    Place {
        editor: Editor::Windsurf,
        file: ".devin/mcp_config.json",
        ..MOST
    },
];

impl Place {
    pub fn path(&self, surroundings: &Surroundings) -> PathBuf {
        let base = if self.is_in_home {
            &surroundings.user_home
        } else {
            &surroundings.project
        };
        base.join(self.file).components().collect()
    }

    /// The file as a person would name it.
    pub fn label(&self) -> String {
        format!("{}{}", if self.is_in_home { "~/" } else { "" }, self.file)
    }
}

impl Editor {
    /// Its name after `--agent`.
    pub fn id(self) -> String {
        let value = clap::ValueEnum::to_possible_value(&self);
        value
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Codex => "Codex",
            Self::Kiro => "Kiro",
            Self::Vscode => "VS Code",
            Self::Windsurf => "Windsurf",
        }
    }

    /// What a person must do before the editor starts a new entry.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "start it here and approve the rebase server",
            Self::Cursor => "turn on the rebase server in its MCP settings",
            Self::Gemini | Self::Codex => "start it here and trust this folder",
            Self::Vscode => "start the rebase server from \"MCP: List Servers\"",
            Self::Kiro | Self::Windsurf => "restart it",
        }
    }

    /// Whether it has left a trace in the project or the home directory, or is on `PATH`.
    pub fn is_present(self, surroundings: &Surroundings) -> bool {
        let (traces, programs): (&[&str], &[&str]) = match self {
            Self::Claude => (&[".claude", ".mcp.json"], &["claude"]),
            Self::Cursor => (&[".cursor"], &["cursor"]),
            Self::Gemini => (&[".gemini"], &["gemini"]),
            Self::Codex => (&[".codex"], &["codex"]),
            Self::Kiro => (&[".kiro"], &["kiro", "kiro-cli"]),
            Self::Vscode => (&[".vscode"], &["code"]),
            Self::Windsurf => (
                &[".windsurf", ".codeium/windsurf", ".devin", ".config/devin"],
                &["windsurf", "devin"],
            ),
        };
        let bases = [&surroundings.project, &surroundings.user_home];
        traces
            .iter()
            .any(|trace| bases.iter().any(|base| base.join(trace).exists()))
            || programs.iter().any(|program| which::which(program).is_ok())
    }
}
