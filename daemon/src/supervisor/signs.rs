//! What a dev server's output says about its health. `rebase dev` stays alive when its backend
//! dies, so its words are all that there is to go by.

use super::record::Role;
use crate::backend::BaseUrl;

#[derive(Debug, PartialEq)]
pub enum Sign {
    Listening(BaseUrl),
    /// The backend does not boot. Saving a fix reloads it, and a restart would not help.
    Failing,
    Crashed,
}

const CRASHED: [&str; 3] = [
    "Backend exited with code",
    "Backend was killed by",
    "The backend stopped listening on port",
];
const FAILING: [&str; 2] = [
    "The backend has not started after",
    "The backend did not come back up after",
];

pub fn in_lines(role: Role, lines: &str) -> Vec<Sign> {
    let announcement = match role {
        Role::Rebase => "Server running at http://",
        Role::PocketBase => "Server started at http://",
        Role::Command => return Vec::new(),
    };
    let sign = |line: &str| {
        if let Some((_, address)) = line.split_once(announcement) {
            return loopback_url(address).map(Sign::Listening);
        }
        // The CLI's own words open their line. Further in, they are data that the app has logged.
        let words = line.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        let opens_with = |phrase: &&str| role == Role::Rebase && words.starts_with(phrase);
        if CRASHED.iter().any(opens_with) {
            return Some(Sign::Crashed);
        }
        FAILING.iter().any(opens_with).then_some(Sign::Failing)
    };
    lines.lines().filter_map(sign).collect()
}

fn loopback_url(address: &str) -> Option<BaseUrl> {
    let (host, rest) = address.split_once(':')?;
    let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    let port: u16 = digits.parse().ok()?;
    BaseUrl::parse(&format!("http://{host}:{port}"))
        .ok()
        .filter(BaseUrl::is_loopback)
}
