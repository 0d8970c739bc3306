//! `status`: the whole product on one screen.

use std::process::ExitCode;

use jiff::Timestamp;

use super::terminal::{Style, counted, print, print_json, safe, say, short_path, styled, table};
use super::{Exit, Listing, client, project};
use crate::control::Request;
use crate::control::status::{DaemonRow, Status};
use crate::time::span;

const NO_DAEMON: u8 = 3;

pub fn run(listing: Listing) -> Exit {
    let status: Status = client::ask_running(&Request::Status)?.unwrap_or_default();
    let code = if status.daemon.is_some() {
        ExitCode::SUCCESS
    } else {
        NO_DAEMON.into()
    };
    match &status.daemon {
        _ if listing.json => print_json(&status)?,
        Some(daemon) => show(daemon, &status),
        None => say(
            "No daemon is running. An editor starts one when it needs it, and so does `rebase-mcpd start`.",
        ),
    }
    Ok(code)
}

fn show(daemon: &DaemonRow, status: &Status) {
    let since = |time| span(time, Timestamp::now());
    let manner = if daemon.managed {
        "as a service"
    } else {
        "running"
    };
    let title = styled(
        Style::Bold,
        &safe(&format!("rebase-mcpd {}", daemon.version)),
    );
    print(&format!(
        "{title}  {} for {}, pid {}",
        styled(Style::Green, manner),
        since(daemon.started_at),
        daemon.pid
    ));

    if heading("Sessions", status.sessions.len(), "no editor is connected") {
        let rows = status.sessions.iter().map(|session| {
            [
                session.client.clone(),
                session.workspace.as_deref().map_or("-".into(), short_path),
                session.project.clone(),
                session.base_url.clone().unwrap_or("-".into()),
                session.modes.join(", "),
                since(session.connected_at),
            ]
        });
        table(
            ["CLIENT", "WORKSPACE", "PROJECT", "BACKEND", "MODE", "FOR"],
            rows,
        );
    }
    if heading(
        "Projects",
        status.projects.len(),
        "add one with `rebase-mcpd project add`",
    ) {
        project::show(&status.projects);
    }
    if heading(
        "Dev servers",
        status.dev_servers.len(),
        "start one with `rebase-mcpd dev start`",
    ) {
        let rows = status.dev_servers.iter().map(|server| {
            let pid = server.pid.map(|pid| pid.to_string()).unwrap_or_default();
            [
                short_path(&server.workspace),
                server
                    .url
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
                pid,
                match server.restarts {
                    0 => server.state.clone(),
                    count => format!(
                        "{}, restarted {}",
                        server.state,
                        counted(count as usize, "time")
                    ),
                },
            ]
        });
        table(["WORKSPACE", "URL", "PID", "STATE"], rows);
    }
    if !status.warnings.is_empty() {
        print("");
    }
    for warning in &status.warnings {
        print(&format!("{} {}", styled(Style::Yellow, "!"), safe(warning)));
    }
}

/// Returns whether there are rows to follow.
fn heading(title: &str, count: usize, hint: &str) -> bool {
    let rest = if count == 0 {
        format!("none: {hint}")
    } else {
        count.to_string()
    };
    print(&format!(
        "\n{} {}",
        styled(Style::Bold, title),
        styled(Style::Dim, &format!("({rest})"))
    ));
    count > 0
}
