//! `rebase-mcp`: stands between one MCP client and the shared daemon, and outlives the daemon.

mod envelope;
mod ledger;
mod output;
mod relay;

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use rebase_mcp_proto::frame::MAX_FRAME;
use rebase_mcp_proto::platform::Parent;

use relay::Relay;

const HELP: &str = "\
rebase-mcp: MCP tools over Rebase and PocketBase backends, on stdio

An editor starts this program; it starts the shared rebase-mcpd when none runs.
Run `rebase-mcpd init` to set up an editor, and `rebase-mcpd status` to see what is running.

Usage: rebase-mcp [--version | --help]

Environment:
  REBASE_PROJECT_DIR                 The project's directory
  REBASE_BASE_URL, REBASE_API_TOKEN  A Rebase backend
  POCKETBASE_URL, POCKETBASE_TOKEN   A PocketBase backend
  REBASE_MCP_READ_ONLY               Offer only the tools that change nothing
  REBASE_MCP_ALLOW_REMOTE_WRITES     Allow changes on a backend that is not local
  REBASE_MCP_PROJECT                 Pin the session to one registered project
  REBASE_MCP_TOOLS                   Offer only these groups or tools
  REBASE_MCP_MAX_RESULT              Result cap in bytes (32000)
  REBASE_MCPD_HOME                   State directory (~/.rebase/mcpd)";

fn main() -> ExitCode {
    let has_flag =
        |flags: &[&str]| std::env::args_os().any(|word| flags.iter().any(|f| word == *f));
    if has_flag(&["--version", "-v", "-V"]) {
        println!("{}", rebase_mcp_proto::version());
    } else if has_flag(&["--help", "-h"]) {
        println!("{HELP}");
    } else if let Err(error) = serve() {
        output::warn(&error.to_string());
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn serve() -> io::Result<()> {
    let mut parent = Parent::find();
    let relay = Relay::new()?;
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if (&mut input)
            .take(MAX_FRAME as u64 + 1)
            .read_until(b'\n', &mut line)?
            == 0
        {
            relay.finish();
            return Ok(());
        }
        if line.len() > MAX_FRAME && !line.ends_with(b"\n") {
            relay.refuse_oversized(envelope::skip_oversized(&line, &mut input)?);
        } else {
            relay.accept(&line);
        }
        // Our input never ends if the client died while another process holds its pipe.
        if let Some(parent) = parent.take() {
            std::thread::spawn(|| {
                parent.wait_for_exit();
                std::process::exit(0)
            });
        }
    }
}
