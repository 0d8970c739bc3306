//! `tools`: what an agent in this directory would see.

use serde::Deserialize;
use serde_json::Value;

use super::terminal::{Style, complain, print, print_json, safe, styled, table};
use super::{Listing, client};
use crate::control::Request;

#[derive(Deserialize)]
struct Listed {
    group: String,
    tool: Value,
}

pub fn run(listing: Listing) -> anyhow::Result<()> {
    let (listed, problem): (Vec<Listed>, Option<String>) = client::ask_any(&Request::Tools)?;
    problem.iter().for_each(|problem| complain(problem));
    if listing.json {
        return print_json(&Vec::from_iter(listed.iter().map(|listed| &listed.tool)));
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let width = listed
        .iter()
        .map(|listed| text(&listed.tool["name"]).len())
        .max()
        .unwrap_or(0);
    for group in listed.chunk_by(|a, b| a.group == b.group) {
        print(&styled(Style::Bold, &safe(&group[0].group)));
        let rows = group.iter().map(|Listed { tool, .. }| {
            let effect = if tool["annotations"]["readOnlyHint"] == true {
                "reads  "
            } else {
                "changes"
            };
            [
                format!("{:width$}", text(&tool["name"])),
                effect.into(),
                text(&tool["description"]),
            ]
        });
        table(["", "", ""], rows);
    }
    Ok(())
}
