//! `doctor`.

use std::process::ExitCode;

use super::terminal::{self, Style, counted, print, safe, styled};
use super::{Exit, Listing};
use crate::setup::Surroundings;
use crate::setup::doctor::{self, Finding, Level};

pub fn run(listing: Listing) -> Exit {
    let findings = doctor::examine(&Surroundings::find()?);
    let count = |level| {
        findings
            .iter()
            .filter(|finding| finding.level == level)
            .count()
    };
    if listing.json {
        terminal::print_json(&serde_json::json!({"findings": findings}))?;
    } else {
        let width = findings
            .iter()
            .map(|finding| finding.topic.len())
            .max()
            .unwrap_or(0);
        findings.iter().for_each(|finding| show(finding, width));
        print(&match (count(Level::Problem), count(Level::Warning)) {
            (0, 0) => "\nAll is well.".into(),
            (problems, warnings) => format!(
                "\n{}, {}.",
                counted(problems, "problem"),
                counted(warnings, "warning")
            ),
        });
    }
    Ok(ExitCode::from(u8::from(count(Level::Problem) > 0)))
}

fn show(finding: &Finding, width: usize) {
    let mark = match finding.level {
        Level::Ok => styled(Style::Green, "ok     "),
        Level::Warning => styled(Style::Yellow, "warning"),
        Level::Problem => styled(Style::Red, "problem"),
    };
    print(&format!(
        "{mark}  {:width$}  {}",
        safe(&finding.topic),
        safe(&finding.message)
    ));
    if let Some(fix) = &finding.fix {
        print(&format!(
            "{:7}  {:width$}  {} {}",
            "",
            "",
            styled(Style::Bold, "Fix:"),
            safe(fix)
        ));
    }
}
