//! `call`: one tool call, as an agent in this directory would make it.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::Context;
use rebase_mcp_proto::frame::MAX_FRAME;
use serde_json::{Map, Value};

use super::terminal::{print, print_json, say};
use super::{Exit, client};
use crate::control::Request;

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool's name, as `rebase-mcpd tools` lists it
    tool: String,
    /// Its arguments as a JSON object, or - to read them from standard input
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// Print the whole MCP result, files included
    #[arg(long)]
    json: bool,
}

pub fn run(given: Arguments) -> Exit {
    let mut text = given.arguments.unwrap_or("{}".into());
    if text == "-" {
        text.clear();
        std::io::stdin()
            .take(MAX_FRAME as u64 + 1)
            .read_to_string(&mut text)?;
        anyhow::ensure!(
            text.len() <= MAX_FRAME,
            "the arguments are over the limit of 16 MiB a frame"
        );
    }
    crate::json::check_size(text.as_bytes()).map_err(|why| anyhow::anyhow!("the call {why}"))?;
    let arguments = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context(r#"the arguments must be a JSON object, such as '{"collection":"posts"}'"#)?;
    let result = call(&given.tool, arguments)?;
    if given.json {
        print_json(&result.whole)?;
    } else if std::io::stdout().is_terminal() {
        say(&result.text);
    } else {
        print(&result.text);
    }
    Ok(if result.is_error {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

pub struct Called {
    pub text: String,
    pub is_error: bool,
    whole: Value,
}

/// Calls a tool, for this command and for those that are a tool underneath.
pub fn call(tool: &str, arguments: Map<String, Value>) -> anyhow::Result<Called> {
    let whole: Value = client::ask_any(&Request::Call {
        tool: tool.into(),
        arguments,
    })?;
    let text = whole["content"][0]["text"]
        .as_str()
        .unwrap_or_default()
        .into();
    Ok(Called {
        text,
        is_error: whole["isError"] == true,
        whole,
    })
}
