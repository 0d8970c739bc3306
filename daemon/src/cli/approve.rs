//! `approve`: a person looks at one refused call, and lets it through once or not.

use std::process::ExitCode;

use jiff::Timestamp;
use serde_json::Value;

use super::terminal::{self, Style, print, print_json, safe, say, short_path, styled, table};
use super::{Exit, Listing, client};
use crate::control::{Request, Review, WaitingCall};
use crate::time::span;

/// A row is context, so a long one is cut. Arguments are what is being approved, and never are.
const MOST_ROW_LINES: usize = 60;
/// Lines are folded by us, so that a value cannot use the terminal's wrapping to pose as a line.
const FOLD_WIDTH: usize = 72;

#[derive(clap::Args)]
pub struct Arguments {
    /// The code in the refusal. Without one, lists the calls that are waiting
    #[arg(conflicts_with = "json")]
    code: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(arguments: Arguments) -> Exit {
    let Some(code) = arguments.code else {
        return list(arguments.listing);
    };
    terminal::require_person("Approving a call")?;
    let review = client::ask_running(&Request::Review { code: code.clone() })?;
    let review: Review =
        review.ok_or_else(|| anyhow::anyhow!("no daemon is running, so no call is waiting"))?;
    show(&review)?;
    let is_approved =
        terminal::confirm(&format!("Let this one {} call through?", review.call.tool))?;
    client::ask::<()>(&Request::Decide { code, is_approved })?;
    say(match is_approved {
        true => "Approved. Tell the agent to repeat the call: it passes once, within ten minutes.",
        false => "Declined. Nothing was done.",
    });
    Ok(if is_approved {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn list(listing: Listing) -> Exit {
    let waiting: Vec<WaitingCall> = client::ask_running(&Request::Waiting)?.unwrap_or_default();
    if listing.json {
        print_json(&waiting)?;
    } else if waiting.is_empty() {
        say("No call is waiting for approval.");
    } else {
        let row = |call: WaitingCall| {
            let left = span(Timestamp::now(), call.expires_at);
            [
                call.code,
                call.tool,
                call.project,
                call.targets.join(", "),
                left,
                // A run of spaces could wrap the rest of the name into a line of its own.
                Vec::from_iter(call.client.split_whitespace()).join(" "),
            ]
        };
        table(
            ["CODE", "TOOL", "PROJECT", "HOST", "TIME LEFT", "CLIENT"],
            waiting.into_iter().map(row),
        );
        say("\nLook at one with `rebase-mcpd approve CODE`.");
    }
    Ok(ExitCode::SUCCESS)
}

/// What is being approved comes last, so that nothing long can scroll it out of sight.
fn show(review: &Review) -> anyhow::Result<()> {
    match &review.row {
        Some(Ok(row)) => block("The row as it is now", row, MOST_ROW_LINES)?,
        Some(Err(reason)) => say(&format!("The row could not be read: {reason}\n")),
        None => {}
    }
    block("Arguments", &review.arguments, usize::MAX)?;
    if let Some(content) = &review.content {
        block("What this custom tool would send", content, usize::MAX)?;
    }
    let call = &review.call;
    let facts = [
        ("Client", Some(call.client.clone())),
        ("Workspace", call.workspace.as_deref().map(short_path)),
        ("Project", Some(call.project.clone())),
        ("Host", Some(call.targets.join(", "))),
        ("Tool", Some(call.tool.clone())),
        ("Request", review.route.clone()),
    ];
    for (label, value) in facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
    {
        for (index, piece) in fold(&value, FOLD_WIDTH - 8).iter().enumerate() {
            let label = format!("{:10}", if index == 0 { label } else { "  │" });
            print(&format!("{} {piece}", styled(Style::Bold, &label)));
        }
    }
    print("");
    Ok(())
}

fn block(title: &str, value: &Value, most_lines: usize) -> anyhow::Result<()> {
    print(&styled(Style::Bold, title));
    let text = serde_json::to_string_pretty(value)?;
    let lines: Vec<_> = text
        .lines()
        .flat_map(|line| fold(line, FOLD_WIDTH))
        .collect();
    lines
        .iter()
        .take(most_lines)
        .for_each(|line| print(&format!("  │ {line}")));
    if lines.len() > most_lines {
        print(&format!("  ({} more lines)", lines.len() - most_lines));
    }
    print("");
    Ok(())
}

/// Counts every character beyond ASCII as two columns, which is the most that one takes.
fn fold(line: &str, width: usize) -> Vec<String> {
    let (mut pieces, mut piece, mut used) = (Vec::new(), String::new(), 0);
    for character in safe(line).chars() {
        if used >= width {
            pieces.push(std::mem::take(&mut piece));
            used = 0;
        }
        piece.push(character);
        used += if character.is_ascii() { 1 } else { 2 };
    }
    pieces.push(piece);
    pieces
}
