//! The `REBASE_MCP_*` variables. They come from the session alone, and never from a project's files.

use std::time::Duration;

use crate::environment::Environment;
use crate::results::Failure;

const DEFAULT_CAP: usize = 32_000;
/// Below this the fence and our advice would leave no room for data.
const SMALLEST_CAP: usize = 2_000;
/// Several clients give up on a call after a minute.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);

pub struct Settings {
    pub allows_remote_writes: bool,
    pub is_read_only: bool,
    pub pinned_project: Option<String>,
    /// Groups and tools, in lower case.
    pub tools: Option<Vec<String>>,
    pub cap: usize,
    /// For one backend request.
    pub deadline: Option<Duration>,
    /// For one command of the `rebase` CLI.
    pub command_deadline: Option<Duration>,
    /// Before long work returns a job id.
    pub wait: Duration,
}

impl Settings {
    pub fn read(environment: &Environment) -> Result<Self, Failure> {
        let word = |name| environment.get(name).map(str::to_ascii_lowercase);
        let seconds = |name| {
            let parse = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
            let parse =
                |text| parse(text).filter(|span| !span.is_zero() && span.as_secs() <= 86_400);
            number(environment, name, parse, "a number of seconds, up to a day")
        };
        let cap = |text: &str| text.parse().ok().filter(|&cap| cap >= SMALLEST_CAP);
        let names = |list: String| {
            list.split([',', ' '])
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect()
        };
        Ok(Self {
            allows_remote_writes: word("REBASE_MCP_ALLOW_REMOTE_WRITES")
                .is_some_and(|value| matches!(&*value, "1" | "true" | "yes")),
            // A value that we do not know must err on the safe side.
            is_read_only: word("REBASE_MCP_READ_ONLY")
                .is_some_and(|value| !matches!(&*value, "0" | "false" | "no" | "off")),
            pinned_project: environment.get("REBASE_MCP_PROJECT").map(String::from),
            tools: word("REBASE_MCP_TOOLS").map(names),
            cap: number(
                environment,
                "REBASE_MCP_MAX_RESULT",
                cap,
                "a number of bytes, 2000 or more",
            )?
            .unwrap_or(DEFAULT_CAP),
            deadline: seconds("REBASE_MCP_TIMEOUT")?,
            command_deadline: seconds("REBASE_MCP_COMMAND_TIMEOUT")?,
            wait: seconds("REBASE_MCP_WAIT")?.unwrap_or(DEFAULT_WAIT),
        })
    }
}

fn number<'a, T>(
    environment: &'a Environment,
    name: &str,
    parse: impl Fn(&'a str) -> Option<T>,
    expected: &str,
) -> Result<Option<T>, Failure> {
    let invalid = || Failure::new(format!("{name} must be {expected}."));
    environment
        .get(name)
        .map(|text| parse(text).ok_or_else(invalid))
        .transpose()
}

/// A warning for each of our variables that still holds an editor's placeholder.
pub fn unexpanded(environment: &Environment) -> Vec<String> {
    let ours = environment
        .iter()
        .filter(|(name, _)| name.starts_with("REBASE_") || name.starts_with("POCKETBASE_"));
    ours.filter(|(name, value)| !value.trim().is_empty() && environment.get(name).is_none())
        .map(|(name, _)| {
            format!("{name} holds a ${{…}} placeholder that was not expanded, and counts as unset.")
        })
        .collect()
}
