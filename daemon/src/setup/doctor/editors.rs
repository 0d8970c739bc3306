//! The editors' entries. Their arguments and values may be secret, so none is ever repeated.

use std::path::Path;

use anyhow::Result;
use rebase_mcp_proto::Home;

use super::Finding;
use crate::setup::config_file::{ConfigFile, Format};
use crate::setup::editors::{PLACES, Place, ProjectDirectory};
use crate::setup::entry::{self, Entry, PROJECT_VARIABLE, TOKEN_VARIABLES};
use crate::setup::{Surroundings, UPSTREAM_PACKAGE};

const TOPIC: &str = "editor";

pub fn examine(surroundings: &Surroundings) -> Vec<Finding> {
    let places = PLACES
        .iter()
        .filter(|place| place.is_in_home || surroundings.is_in_project());
    let mut findings = Vec::from_iter(places.flat_map(|place| {
        examine_file(place, surroundings).unwrap_or_else(|error| {
            let message = format!("{} cannot be used: {error:#}.", place.label());
            vec![Finding::problem(TOPIC, message, "Correct the file.")]
        })
    }));
    findings.extend(private_claude_entry(surroundings));
    if findings.is_empty() {
        let fix = "Run `rebase-mcpd init` in your project.";
        findings.push(Finding::warning(
            TOPIC,
            "No editor has an entry for this project.",
            fix,
        ));
    }
    findings
}

/// `claude mcp add` stores one by default, and it wins over the project's file.
fn private_claude_entry(surroundings: &Surroundings) -> Option<Finding> {
    let file = ConfigFile::read(&surroundings.user_home.join(".claude.json"), Format::Json).ok()?;
    let project = surroundings
        .project
        .to_str()?
        .replace(std::path::MAIN_SEPARATOR, "/");
    file.value["projects"][project]["mcpServers"].get(entry::NAME)?;
    Some(Finding::warning(
        TOPIC,
        "Claude Code has a private \"rebase\" entry in ~/.claude.json, and uses that instead of .mcp.json.",
        "Unless you want that, run `claude mcp remove rebase --scope local`.",
    ))
}

fn examine_file(place: &Place, surroundings: &Surroundings) -> Result<Vec<Finding>> {
    let file = ConfigFile::read(&place.path(surroundings), place.format)?;
    let mut findings = Vec::new();
    for entry in entry::all(place, &file.value)?
        .into_iter()
        .filter(Entry::is_for_rebase)
    {
        let subject = format!(
            "{} ({}, {:?})",
            place.editor.name(),
            place.label(),
            entry.name
        );
        let faults = faults(&subject, entry, place, surroundings);
        findings.extend(
            faults
                .is_empty()
                .then(|| Finding::ok(TOPIC, format!("{subject} is set up."))),
        );
        findings.extend(faults);
        for variable in TOKEN_VARIABLES
            .iter()
            .filter(|name| entry.variable(name).is_some())
        {
            findings.push(Finding::warning(
                "tokens",
                format!("{subject} holds {variable} in plain text."),
                "Store it with `rebase-mcpd project add`, name that project in REBASE_MCP_PROJECT, and \
                 delete the token from the entry. Revoke it if the file was ever committed.",
            ));
        }
    }
    Ok(findings)
}

fn faults(subject: &str, entry: Entry, place: &Place, surroundings: &Surroundings) -> Vec<Finding> {
    let init = format!("Run `rebase-mcpd init --agent {}`.", place.editor.id());
    let is_init_able = entry.name.eq_ignore_ascii_case(entry::NAME) && !entry.is_wrapped();
    let mend = if is_init_able {
        init.as_str()
    } else {
        "Edit the entry; `rebase-mcpd init --dry-run` shows a working one."
    };
    let problem =
        |fault: &str, fix: &str| Finding::problem(TOPIC, format!("{subject} {fault}."), fix);
    let warning =
        |fault: &str, fix: &str| Finding::warning(TOPIC, format!("{subject} {fault}."), fix);
    let mut faults = Vec::new();

    let installation = &surroundings.installation;
    // Where `init` would write this same command, it is the installation that needs mending.
    let is_as_init_writes = entry.words() == installation.portable_command();
    let mend_command = if is_as_init_writes {
        "See the finding about the shim."
    } else {
        mend
    };
    let command = entry.words().first().copied().unwrap_or_default();
    let uses_project_copy = entry.words().len() > 1 && !entry.is_wrapped() && !place.is_in_home;
    if entry.fetches_upstream() || (uses_project_copy && installation.has_upstream) {
        faults.push(problem(&format!("starts {UPSTREAM_PACKAGE}"), mend_command));
    } else if !command.contains("${") && which::which(command).is_err() {
        faults.push(problem("has a command that cannot be found", mend_command));
    } else if uses_project_copy && !installation.is_dependency() {
        faults.push(warning(
            "starts the project's copy of rebase-mcpd, which package.json does not list",
            mend,
        ));
    }

    if entry.value["disabled"] == true || entry.value["enabled"] == false {
        faults.push(warning(
            "is turned off",
            "Turn it on in the editor's MCP settings.",
        ));
    }

    let needs_path = place.project_directory == ProjectDirectory::Absolute;
    match entry.fixed_project() {
        Some(directory) if !directory.is_dir() => {
            let fix = if needs_path {
                mend.into()
            } else {
                format!("Remove {PROJECT_VARIABLE} from its env.")
            };
            faults.push(problem(
                "names a project directory that does not exist",
                &fix,
            ));
        }
        Some(_)
            if surroundings.is_in_project()
                && entry.other_project(place, surroundings).is_some() =>
        {
            faults.push(warning("serves another project", mend));
        }
        None if needs_path => faults.push(warning(
            "does not name the project by an absolute path",
            mend,
        )),
        _ => {}
    }

    let is_ours =
        |given| Home::named(Some(given)).is_ok_and(|home| home.path() == surroundings.home.path());
    let other_daemon = "so it reaches another daemon than this terminal does";
    match entry.variable(Home::VARIABLE) {
        Some(given) if !is_ours(given) => faults.push(problem(
            &format!("sets REBASE_MCPD_HOME to {}, {other_daemon}", Path::new(given).display()),
            "Give the variable one value in both places.",
        )),
        None if surroundings.has_moved_home && !entry.forwards(Home::VARIABLE) => faults.push(problem(
            "does not pass on REBASE_MCPD_HOME, so it may reach another daemon than this terminal does",
            mend,
        )),
        _ => {}
    }
    faults
}
