//! `log`: the changes, refusals and approvals. It reads the files, and so needs no daemon.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rebase_mcp_proto::Home;

use super::terminal::{Style, print, safe, say, short_path, styled};
use crate::policy::changes::{Event, Reader, Record};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
/// While following, a change is shown without its outcome only after this long.
const OUTCOME_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// Keep printing new entries
    #[arg(short, long)]
    follow: bool,
    /// How many of the latest entries to show
    #[arg(short = 'n', long, default_value_t = 50)]
    lines: usize,
    /// Only this project
    #[arg(long)]
    project: Option<String>,
    /// Only this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only clients whose name contains this
    #[arg(long)]
    client: Option<String>,
    /// Only sessions in this directory
    #[arg(long, value_name = "DIRECTORY", value_parser = |given: &str| dunce::canonicalize(given).or(std::path::absolute(given)))]
    workspace: Option<PathBuf>,
    /// Only this kind of entry
    #[arg(long)]
    event: Option<Event>,
    /// Only entries from the last while, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut reader = Reader::new(&Home::from_environment()?);
    let mut records = reader.read()?;
    records.retain(|_, record| arguments.wants(record));
    if records.is_empty() && !arguments.follow && !arguments.json {
        say("Nothing is in the log, or nothing matches.");
    }
    for record in records
        .values()
        .skip(records.len().saturating_sub(arguments.lines))
    {
        arguments.show(record)?;
    }
    if arguments.follow {
        follow(&arguments, reader)
    } else {
        Ok(())
    }
}

fn follow(arguments: &Arguments, mut reader: Reader) -> anyhow::Result<()> {
    let mut records = IndexMap::new();
    loop {
        std::thread::sleep(FOLLOW_INTERVAL);
        records.extend(
            reader
                .read()?
                .into_iter()
                .filter(|(_, record)| arguments.wants(record)),
        );
        let mut shown = HashSet::new();
        let is_due = |record: &&Record| {
            record.outcome.is_some() || record.time + OUTCOME_PATIENCE < Timestamp::now()
        };
        for record in records.values().filter(is_due) {
            arguments.show(record)?;
            shown.insert(record.id.clone());
        }
        records.retain(|id, _| !shown.contains(id));
    }
}

impl Arguments {
    fn wants(&self, record: &Record) -> bool {
        let age = Timestamp::now().duration_since(record.time).unsigned_abs();
        let is_client = |part: &String| record.client.to_lowercase().contains(&part.to_lowercase());
        (self.project.is_none() || self.project == record.project)
            && (self.workspace.is_none() || self.workspace == record.workspace)
            && self.tool.as_ref().is_none_or(|tool| *tool == record.tool)
            && self.client.as_ref().is_none_or(is_client)
            && self.event.is_none_or(|event| event == record.event)
            && self.since.is_none_or(|since| age <= since)
    }

    fn show(&self, record: &Record) -> anyhow::Result<()> {
        let outcome = record.outcome.as_deref().unwrap_or("outcome unknown");
        if self.json {
            let record = Record {
                outcome: Some(outcome.into()),
                ..record.clone()
            };
            print(&safe(&serde_json::to_string(&record)?));
            return Ok(());
        }
        let (verdict, reason) = outcome.split_once(": ").unwrap_or((outcome, ""));
        let (style, verdict) = match (record.event, verdict) {
            (Event::Refusal, _) => (Style::Yellow, "refused"),
            (_, "ok" | "approved") => (Style::Green, verdict),
            _ => (Style::Red, verdict),
        };
        let time = record
            .time
            .to_zoned_datetime(TimeZone::system())
            .strftime("%F %T")
            .to_string();
        let host = record
            .host
            .as_ref()
            .map(|host| format!(" ({host})"))
            .unwrap_or_default();
        let project = record
            .project
            .as_ref()
            .map(|name| format!(" on {name}{host}"))
            .unwrap_or_default();
        let place = record
            .workspace
            .as_deref()
            .map(|at| format!(" in {}", short_path(at)))
            .unwrap_or_default();
        let approval = record
            .approval
            .as_ref()
            .map(|code| format!(", approval {code}"))
            .unwrap_or_default();
        let (verdict, tool) = (
            styled(style, &format!("{:8}", safe(verdict))),
            styled(Style::Bold, &safe(&record.tool)),
        );
        print(&format!(
            "{} {verdict} {tool}{}",
            styled(Style::Dim, &time),
            safe(&project)
        ));
        print(&safe(&format!("    by {}{place}{approval}", record.client)));
        print(&safe(&format!("    {}", record.arguments)));
        if !reason.is_empty() {
            print(&safe(&format!("    {reason}")));
        }
        Ok(())
    }
}
