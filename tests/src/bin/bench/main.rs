//! The benchmark. `tests/bench/run` builds and starts it; `docs/performance.md` has the method.

mod calls;
mod client;
mod contenders;
mod features;
mod footprint;
mod gateway;
mod neighbours;
mod samples;
mod stub;

use std::process::ExitCode;

const PARTS: [(&str, fn()); 8] = [
    ("start", footprint::start),
    ("memory", footprint::memory),
    ("calls", calls::added_time),
    ("throughput", calls::throughput),
    ("gateway", gateway::throughput),
    ("idle", footprint::idle),
    ("features", features::sizes),
    ("neighbours", neighbours::delay),
];

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "There is no part {unknown:?}. The parts are: {}",
            names.join(", ")
        );
        return ExitCode::FAILURE;
    }
    for (name, run) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n== {name}");
            run();
        }
    }
    ExitCode::SUCCESS
}
