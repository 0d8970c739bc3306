//! What one session's calls suffer from the worst of its neighbours.

use std::sync::atomic::{AtomicBool, Ordering};

use rebase_mcp_tests::RebaseProject;
use serde_json::json;

use crate::client::{StdioClient, checked, tool_call};
use crate::contenders::{Arena, Contender};
use crate::features::{Interfaces, run};
use crate::footprint::megabytes;
use crate::samples::Samples;
use crate::stub;

const CALLS: usize = 10_000;

pub fn delay() {
    let arena = Arena::new(&stub::start(20), &stub::token());
    let (mut quiet, call) = (arena.session(Contender::Ours, 20), Contender::Ours.list(20));
    let mut measure = |neighbour: &str| {
        let samples = Samples::of(CALLS, || _ = quiet.exchange(&call));
        checked(quiet.last_answer());
        let daemon = megabytes(arena.sandbox.daemon_pid().unwrap());
        // A rare stall costs only one call each time, and so would not show in a percentile.
        let worst = samples.percentile(100);
        println!("  {neighbour:34} {samples}   worst {worst:7.3} ms   daemon {daemon:5.1} MB");
    };
    measure("none");

    let numbered =
        |id: usize| String::from_utf8_lossy(&call).replacen("\"id\":1", &format!("\"id\":{id}"), 1);
    let burst: String = (0..400).map(numbered).collect();
    let mut deaf = arena.session(Contender::Ours, 20);
    deaf.send(burst.as_bytes());
    measure("a session that stopped reading");
    drop(deaf);

    let mut flooder = arena.session(Contender::Ours, 20);
    beside(&mut measure, "a session with 400 calls open", || {
        flooder.send(burst.as_bytes());
        (0..400).for_each(|_| _ = flooder.receive());
    });

    let greedy = arena
        .launch
        .env("POCKETBASE_URL", stub::start(100_000))
        .without_env("REBASE_MCP_MAX_RESULT");
    let mut greedy = StdioClient::start(greedy.shim_command());
    beside(&mut measure, "a session reading 25 MB replies", || {
        _ = checked(greedy.exchange(&call))
    });

    let file = json!({"name": "a.bin", "base64": "AAAA".repeat((10 << 20) / 3)});
    for (neighbour, value) in [
        ("a session uploading 10 MiB files", file),
        ("a session writing 400,000 values", json!(vec![0; 400_000])),
    ] {
        let arguments = json!({"collection": "posts", "data": {"value": value}});
        let write = tool_call("pb_create_record", arguments);
        beside(&mut measure, neighbour, || {
            _ = checked(flooder.exchange(&write))
        });
    }

    let project = RebaseProject::new(&arena.sandbox, "noisy");
    project.behave(json!({"flood": true}));
    run(&project.launch, &["dev", "start"]);
    measure("a dev server printing flat out");
    let mut interfaces = Interfaces::new(project.launch.clone(), None);
    interfaces.time(
        "its last 50 lines (shim, CLI), ms",
        "rebase_dev_logs",
        json!({}),
    );
    interfaces.time(
        "its lines by pattern (shim, CLI), ms",
        "rebase_dev_logs",
        json!({"pattern": "no such line"}),
    );
}

fn beside(measure: &mut impl FnMut(&str), neighbour: &str, mut work: impl FnMut() + Send) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                work();
            }
        });
        measure(neighbour);
        is_done.store(true, Ordering::Relaxed);
    });
}
