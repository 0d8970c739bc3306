//! The flags and variables of `rebase-mcpd serve`.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, ValueEnum, builder::BoolishValueParser};
use ipnet::IpNet;
use rebase_mcp_proto::Home;

use super::{limits::Limit, store::Location};
use crate::backend::Kind;

pub const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct StoreOptions {
    /// Where the embedded store and its generated secret are [default: <state directory>/gateway]
    #[arg(long, global = true, env = "REBASE_MCP_DATA_DIR")]
    #[arg(value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// A PostgreSQL database for replicas to share; needs REBASE_MCP_SECRET
    #[arg(long, global = true, env = "REBASE_MCP_DATABASE_URL")]
    #[arg(value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
}

impl StoreOptions {
    pub fn location(&self) -> Result<Location> {
        Ok(match (&self.database_url, &self.data_dir) {
            (Some(url), _) => Location::Database(url.trim().to_owned()),
            (_, Some(directory)) => Location::Directory(std::path::absolute(directory)?),
            (_, None) => Location::Directory(Home::from_environment()?.join("gateway")),
        })
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// The kind of backend
    #[arg(long, env = "REBASE_MCP_BACKEND")]
    pub backend: Option<Kind>,
    /// Where the gateway reaches the backend, such as http://127.0.0.1:8090
    #[arg(long, env = "REBASE_MCP_UPSTREAM")]
    #[arg(value_name = "URL", hide_env_values = true)]
    pub upstream: Option<String>,
    /// The origin at which people reach the gateway, such as https://app.example.com
    #[arg(long, env = "REBASE_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<String>,
    /// The address and port to listen on
    #[arg(long, env = "REBASE_MCP_LISTEN")]
    #[arg(value_name = "ADDR", default_value = "127.0.0.1:8787")]
    pub listen: String,
    /// The endpoint's path
    #[arg(long, env = "REBASE_MCP_PATH", default_value = "/mcp")]
    pub path: String,
    /// The application's name, for people and clients [default: the public host]
    #[arg(long, env = "REBASE_MCP_NAME")]
    pub name: Option<String>,

    /// A TOML file of custom tools and scopes
    #[arg(
        long,
        env = "REBASE_MCP_TOOLS_FILE",
        value_name = "FILE",
        help_heading = "Tools"
    )]
    pub tools: Option<PathBuf>,
    /// Offer only these built-in groups or tools, or `none`
    #[arg(long, env = "REBASE_MCP_GROUPS", help_heading = "Tools")]
    #[arg(value_delimiter = ',', value_name = "NAMES")]
    pub groups: Vec<String>,
    /// Offer no tool that changes anything
    #[arg(long, env = "REBASE_MCP_READ_ONLY", help_heading = "Tools")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub read_only: bool,
    /// A saved copy of Rebase's /api/docs, for people whom the backend shows no schema
    #[arg(
        long,
        env = "REBASE_MCP_SCHEMA_FILE",
        value_name = "FILE",
        help_heading = "Tools"
    )]
    pub schema_file: Option<PathBuf>,

    /// Whether clients may register themselves
    #[arg(long, env = "REBASE_MCP_OPEN_REGISTRATION", help_heading = "Access")]
    #[arg(value_name = "BOOL", default_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub open_registration: bool,
    /// A host whose client ID metadata documents are accepted, or `none` [default: claude.ai and claude.com, while registration is open]
    #[arg(
        long,
        env = "REBASE_MCP_CLIENT_METADATA_HOSTS",
        help_heading = "Access"
    )]
    #[arg(value_delimiter = ',', value_name = "HOST")]
    pub client_metadata_host: Vec<String>,
    /// Refuse rk_ keys and pasted PocketBase tokens
    #[arg(long, env = "REBASE_MCP_OAUTH_ONLY", help_heading = "Access")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub oauth_only: bool,
    /// A PocketBase auth collection whose accounts may connect [default: users and _superusers]
    #[arg(long, env = "REBASE_MCP_AUTH_COLLECTIONS", help_heading = "Access")]
    #[arg(value_delimiter = ',', value_name = "NAME")]
    pub auth_collection: Vec<String>,
    /// Another site whose scripts may call the endpoint
    #[arg(long, env = "REBASE_MCP_ALLOWED_ORIGINS", help_heading = "Access")]
    #[arg(value_delimiter = ',', value_name = "ORIGIN")]
    pub allowed_origin: Vec<String>,
    /// An address or network whose X-Forwarded-For is believed
    #[arg(long, env = "REBASE_MCP_TRUSTED_PROXIES", help_heading = "Access")]
    #[arg(value_delimiter = ',', value_name = "CIDR", value_parser = network)]
    pub trusted_proxy: Vec<IpNet>,

    /// Requests in 15 minutes, 0 for no limit: calls=1000, sign-in=60, token=120, register=10, rejected=120
    #[arg(long, env = "REBASE_MCP_RATE_LIMITS", help_heading = "Limits")]
    #[arg(value_delimiter = ',', value_name = "NAME=COUNT", value_parser = rate_limit)]
    pub rate_limit: Vec<(Limit, u32)>,
    /// The largest request [default: 10 MiB for Rebase, 16 MiB for PocketBase]
    #[arg(
        long,
        env = "REBASE_MCP_MAX_BODY",
        value_name = "BYTES",
        help_heading = "Limits"
    )]
    pub max_body: Option<usize>,
    /// The largest result; a longer one is cut between rows
    #[arg(long, env = "REBASE_MCP_MAX_RESULT", help_heading = "Limits")]
    #[arg(value_name = "BYTES", default_value = "32000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1000..))]
    pub max_result: u32,
    /// How long a backend request may take
    #[arg(long, env = "REBASE_MCP_TIMEOUT", help_heading = "Limits")]
    #[arg(value_name = "SECONDS", default_value = "30")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: u64,
    /// How long a connection may take to send a request's headers, or stay idle
    #[arg(long, env = "REBASE_MCP_CLIENT_TIMEOUT", help_heading = "Limits")]
    #[arg(value_name = "SECONDS", default_value = "75")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub client_timeout: u64,
    /// How long an access token lasts
    #[arg(long, env = "REBASE_MCP_TOKEN_LIFETIME", help_heading = "Limits")]
    #[arg(value_name = "DURATION", default_value = "1h", value_parser = lifetime)]
    pub token_lifetime: Duration,
    /// End a connection whose client has not refreshed for this long [default: 30d for Rebase, never for PocketBase]
    #[arg(long, env = "REBASE_MCP_IDLE_EXPIRY", help_heading = "Limits")]
    #[arg(value_name = "DURATION", value_parser = lifetime)]
    pub idle_expiry: Option<Duration>,
}

fn network(text: &str) -> Result<IpNet> {
    let single = text.trim().parse::<IpAddr>().map(IpNet::from);
    let parsed = single.or_else(|_| text.trim().parse());
    parsed.context("give an address or a network, such as 127.0.0.1 or 10.0.0.0/8")
}

fn rate_limit(text: &str) -> Result<(Limit, u32)> {
    let parsed = text.split_once('=').and_then(|(name, count)| {
        Some((
            Limit::from_str(name.trim(), true).ok()?,
            count.trim().parse().ok()?,
        ))
    });
    parsed.context("give calls, sign-in, token, register or rejected, then = and a whole number")
}

fn lifetime(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    let range = Duration::from_secs(1)..=DAY * 36_500;
    ensure!(
        range.contains(&duration),
        "give between a second and 100 years"
    );
    Ok(duration)
}
