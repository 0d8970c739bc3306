//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, terminal};

pub fn run(shell: Shell) -> anyhow::Result<()> {
    // The generator would offer hidden commands too.
    let whole = Cli::command();
    let shown = whole
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("rebase-mcpd")
        .version(rebase_mcp_proto::version())
        .subcommands(shown.cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "rebase-mcpd", &mut script);
    // For bash it spells the hyphen in our name in two ways, so that no subcommand's case would match.
    let script = String::from_utf8(script)?.replace("rebase__subcmd__mcpd", "rebase__mcpd");
    terminal::print(script.trim_end());
    Ok(())
}
