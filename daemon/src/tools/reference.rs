//! Generates `docs/tools.md` from the declarations, and checks that the page is current.

use std::fmt::Write;

use super::{Argument, Dialect, Effect, Shape, Target, Tool, builtin};

const INTRODUCTION: &str = "\
# Tools

Generated from the declarations by `UPDATE_DOCS=1 cargo test -p rebase-mcpd reference`.

A session lists the tools of its project's kind. Each heading is a group that `REBASE_MCP_TOOLS` accepts. Required
arguments are in bold. Every tool that acts on a project also takes `project`: a registered name, or the absolute path of
another workspace. A name after a slash is the one listed from Rebase 0.31; both are always accepted.

A write or destructive tool is hidden in a read-only session, and is refused when the backend or database that it acts on
is not local. A long tool reports progress, and may return a job id for `rebase_job_wait`.
";

fn page() -> String {
    let mut page = String::from(INTRODUCTION);
    let groups: indexmap::IndexSet<_> = builtin().iter().map(|tool| tool.group).collect();
    for group in groups {
        write!(
            page,
            "\n## `{group}`\n\n| Tool | Does | Arguments | Effect |\n|---|---|---|---|\n"
        )
        .unwrap();
        for tool in builtin().iter().filter(|tool| tool.group == group) {
            let arguments: Vec<_> = tool.arguments.iter().map(argument).collect();
            let cells = [
                names(&tool.name, tool.later_name),
                prose(&tool.description),
                arguments.join("<br>"),
                effect(tool),
            ];
            writeln!(page, "| {} |", cells.join(" | ")).unwrap();
        }
    }
    page
}

fn names(first: &str, later: Option<&str>) -> String {
    later.map_or(format!("`{first}`"), |later| {
        format!("`{first}` / `{later}`")
    })
}

fn prose(text: &str) -> String {
    text.replace('|', "\\|")
        .replace('<', "&lt;")
        .replace('*', "\\*")
        .replace('\n', " ")
}

fn argument(argument: &Argument) -> String {
    let mut text = names(&argument.name, argument.later_name);
    if argument.is_required {
        text = format!("**{text}**");
    }
    let schema = argument.schema();
    match (&argument.shape, schema["items"]["type"].as_str()) {
        (Shape::Choice(choices), _) => write!(text, " {}", choices.join(" or ")),
        (_, Some(item)) => write!(text, " {item}[]"),
        _ => write!(text, " {}", schema["type"].as_str().unwrap_or("any")),
    }
    .unwrap();
    text += match argument.dialect {
        Some(Dialect::Documents) => ", before 0.31",
        Some(Dialect::Rows) => ", from 0.31",
        None => "",
    };
    if let Some(default) = &argument.default {
        write!(text, ", default `{default}`").unwrap();
    }
    if !argument.description.is_empty() {
        write!(text, ": {}", prose(&argument.description)).unwrap();
    }
    text
}

fn effect(tool: &Tool) -> String {
    let target = match tool.target {
        _ if matches!(tool.effect, Effect::Read | Effect::Select) => "",
        Target::Backend(_) => " (backend)",
        Target::Database => " (database)",
        Target::Files => " (files)",
        Target::DevServer => " (dev server)",
        Target::Daemon => " (daemon)",
    };
    let length = if tool.is_long { ", long" } else { "" };
    format!("{:?}{target}{length}", tool.effect).to_lowercase()
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tools.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .eq(page().lines()),
        "docs/tools.md is out of date: run this test with UPDATE_DOCS=1"
    );
}
