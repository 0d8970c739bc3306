//! The workspace's one dev server, which all its sessions share.

use std::sync::Arc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::{Action, Call, Effect, Shape, Target, Tool, group, optional};
use crate::blocking;
use crate::results::{Failure, Outcome, Output, bare};
use crate::session::Local;
use crate::supervisor::{Foreign, Outset, Presence, Site, Slot, Start};

pub const DEV_START: &str = "rebase_dev_start";
pub const DEV_LOGS: &str = "rebase_dev_logs";
pub const DEV_STOP: &str = "rebase_dev_stop";

const SOURCE: &str = "the dev server's output";
const NOT_RUNNING: &str = "Dev server is not running.";
const DEFAULT_LINES: usize = 50;
/// For the fence and our advice, so that the cap never has to cut the newest lines.
const FRAME_BYTES: usize = 1200;
/// The size limit of a regex applies only after parsing, which takes kilobytes for each class.
const LONGEST_PATTERN: usize = 1000;

pub fn tools() -> Vec<Tool> {
    declare(Action::Local(|call, local| {
        let linger = local.session.daemon.options.linger;
        Box::pin(start(call, local, Some(linger)))
    }))
}

/// The same for `rebase-mcpd dev`, whose server stays until it is stopped.
pub fn tools_for_a_person() -> Vec<Tool> {
    declare(Action::Local(|call, local| {
        Box::pin(start(call, local, None))
    }))
}

fn declare(start: Action) -> Vec<Tool> {
    let tool =
        |name, effect, action| Tool::new(name, effect, Target::DevServer, Action::Local(action));
    let tools = [
        Tool::new(DEV_START, Effect::Write, Target::DevServer, start)
        .describe(
            "Start the workspace's shared dev server, or join it. Returns its URL once it answers.",
        )
        .source(SOURCE)
        .long(),
        tool(DEV_LOGS, Effect::Read, |call, local| {
            Box::pin(logs(call, local))
        })
        .describe("Read the dev server's output.")
        .takes([
            optional("lines", Shape::Number).about("Default 50"),
            optional("pattern", Shape::String).about("Regex, any case"),
            optional("new", Shape::Boolean).about("Only since your last read"),
        ])
        .source(SOURCE),
        tool(DEV_STOP, Effect::Write, |_, local| Box::pin(stop(local)))
            .describe("Stop the dev server. Other agents may be using it."),
    ];
    group("dev_server", tools)
}

async fn start(call: &Call, local: &Local, linger: Option<Duration>) -> Outcome {
    let start = Start {
        call,
        local,
        site: Site::of(local)?,
        linger,
    };
    let (mut result, url) = match start.run().await? {
        Outset::Foreign(foreign) => (
            Output::message(notice(&foreign)).advise("It is ready for use."),
            foreign.url,
        ),
        Outset::AlreadyRunning { pid, url } => {
            let message = format!("Dev server is already running (PID {pid}) at {url}.");
            (Output::message(message), Some(url))
        }
        Outset::Started {
            pid,
            url,
            output,
            advice,
        } => {
            let mut result =
                Output::text(output).advise(format!("Dev server started (PID {pid}) at {url}."));
            result.advice.extend(advice);
            (result, Some(url))
        }
    };
    let project = local.project()?;
    if let Some((configured, url)) = project.configured_url().zip(url)
        && configured.origin() != url.origin()
    {
        let name = &project.name;
        result = result.advise(format!(
            "Project {name:?} is set to {configured}, so its calls do not go to this server."
        ));
    }
    Ok(result)
}

async fn stop(local: &Local) -> Outcome {
    let (site, session) = (Site::of(local)?, &local.session);
    match session.daemon.supervisor.stop(&site).await? {
        Presence::Absent => Ok(Output::message(NOT_RUNNING)),
        Presence::Foreign(foreign) => Ok(Output::message(notice(&foreign))
            .advise("It is left running. A person can stop it there with Ctrl-C.")),
        Presence::Kept(_) => {
            let mut others = session.daemon.sessions();
            others.retain(|other| !Arc::ptr_eq(other, session) && other.uses(site.directory()));
            let name = |other: &Arc<crate::session::Session>| {
                format!("{} (PID {})", bare(&other.client()), other.context.pid)
            };
            let names: Vec<_> = others.iter().map(name).collect();
            let mut result = Output::message("Dev server stopped.");
            if !names.is_empty() {
                result = result.advise(format!(
                    "Other sessions were using it: {}.",
                    names.join(", ")
                ));
            }
            Ok(result)
        }
    }
}

async fn logs(call: &Call, local: &Local) -> Outcome {
    let (site, session) = (Site::of(local)?, &local.session);
    let count = call.arguments.get("lines").and_then(|lines| lines.as_f64());
    let count = count.map_or(DEFAULT_LINES, |count| count.max(1.0) as usize);
    let pattern = match call.arguments.optional_text("pattern") {
        Some(pattern) => Some(compile(pattern.to_owned()).await?),
        None => None,
    };
    let (is_search, is_new) = (pattern.is_some(), call.arguments.flag("new"));

    let presence = Presence::of(&session.daemon.home, &site.workspace, site.kind).await?;
    if let Presence::Foreign(foreign) = &presence {
        return Ok(
            Output::message(notice(foreign)).advise("Its output is in the terminal that did.")
        );
    }
    let slot = Slot::of_dev_server(&session.daemon.home, site.directory());
    let since = session
        .log_positions
        .lock()
        .unwrap()
        .get(site.directory())
        .cloned();
    let since = since.filter(|_| is_new).unwrap_or_default();
    let (room, masker) = (session.settings.cap - FRAME_BYTES, local.masker());
    let ((text, left_out), has_gap, end) = blocking(move || {
        let (mut excerpt, end) = slot.read_log(&since);
        // A search must not be able to spell out a secret that was learnt after the line was kept.
        if is_search {
            excerpt.text = masker.apply(&excerpt.text);
        }
        let is_wanted = |line: &str| {
            pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(line))
        };
        (
            excerpt.last_lines(count, room, is_wanted),
            excerpt.has_gap,
            end,
        )
    })
    .await;
    if is_new || !is_search {
        session
            .log_positions
            .lock()
            .unwrap()
            .insert(site.directory().into(), end);
    }

    let is_running = matches!(presence, Presence::Kept(_));
    let mut result = match text {
        text if !text.is_empty() || left_out > 0 => Output::text(text),
        _ if is_search => Output::message("No line matches."),
        _ if !is_running => return Ok(Output::message(NOT_RUNNING)),
        _ if is_new => Output::message("No new output."),
        _ => Output::message("No output captured yet."),
    };
    let notes = [
        (left_out > 0)
            .then(|| format!("{left_out} earlier lines are left out; use `lines` or `pattern`.")),
        (has_gap && left_out == 0)
            .then(|| "Output from earlier than this is no longer kept.".into()),
        (!is_running).then(|| NOT_RUNNING.into()),
    ];
    result.advice.extend(notes.into_iter().flatten());
    Ok(result)
}

async fn compile(pattern: String) -> Result<Regex, Failure> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(Failure::new(format!(
            "Argument \"pattern\" is over the limit of {LONGEST_PATTERN} bytes."
        )));
    }
    let compiled = blocking(move || {
        RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .size_limit(1 << 20)
            .build()
    });
    compiled.await.map_err(|error| {
        Failure::new("Argument \"pattern\" is not a regular expression that can be used.")
            .with_detail(error.to_string())
    })
}

fn notice(Foreign { pid, url }: &Foreign) -> String {
    let place = url.as_ref().map(|url| format!(" at {url}"));
    let place = place.unwrap_or_default();
    format!("A dev server is running{place} (PID {pid}), but this session did not start it.")
}
