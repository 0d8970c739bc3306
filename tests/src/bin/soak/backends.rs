//! One backend for each project. A collection's name says how its request is to fail.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rebase_mcp_tests::http::{Request, Response};
use rebase_mcp_tests::{MockServer, json};

pub const PROJECTS: [&str; 4] = ["north", "east", "south", "west"];

/// What a session was told about one write.
pub struct Write {
    /// The projects that its session may have meant. None, if it was told that nothing was done.
    pub may_reach: BTreeSet<&'static str>,
    pub is_acknowledged: bool,
}

pub struct Backends(BTreeMap<&'static str, MockServer>);

impl Backends {
    pub fn start() -> Backends {
        let start = |name| (name, MockServer::with_handler(move |it| answer(name, it)));
        Backends(PROJECTS.map(start).into())
    }

    pub fn url(&self, project: &str) -> String {
        self.0[project].url()
    }

    pub fn token(project: &str) -> String {
        format!("rk_live_{project}_0123456789")
    }

    pub fn open_connections(&self) -> usize {
        self.0.values().map(|it| it.open_connections()).sum()
    }

    /// Holds what arrived against `writes`, by mark. Returns how many writes arrived.
    pub fn audit(&self, writes: &BTreeMap<String, Write>) -> usize {
        let mut arrived = BTreeSet::new();
        for (project, backend) in &self.0 {
            for request in backend.take_requests() {
                if let Some(token) = request.bearer() {
                    assert_eq!(token, Backends::token(project), "a token went astray");
                }
                if request.method == "GET" {
                    continue;
                }
                let mark = mark(&request);
                let may_reach = &writes[&mark].may_reach;
                assert!(
                    may_reach.contains(project),
                    "write {mark} reached {project}, and not one of {may_reach:?}"
                );
                assert!(arrived.insert(mark.clone()), "write {mark} arrived twice");
            }
        }
        for (mark, _) in writes.iter().filter(|(_, write)| write.is_acknowledged) {
            assert!(arrived.contains(mark), "write {mark} was only acknowledged");
        }
        arrived.len()
    }
}

/// The collection for one call, which is usually one that works.
pub fn pick_collection(random: &mut fastrand::Rng) -> &'static str {
    match random.u32(..1000) {
        0 => "hangs",
        1 => "stalls",
        2..12 => "drops",
        12..22 => "breaks",
        22..32 => "fails",
        32..42 => "large",
        42..70 => "slow",
        _ => "works",
    }
}

fn mark(request: &Request) -> String {
    let in_body = request.json()["mark"].as_str().map(String::from);
    in_body.unwrap_or_else(|| request.segments().pop().unwrap())
}

fn answer(project: &str, request: &Request) -> Response {
    let mut row = json!({"mark": mark(request), "project": project, "path": request.path});
    let collection = request.path.split("/api/data/").nth(1).unwrap_or_default();
    match collection.split('/').next().unwrap_or_default() {
        "hangs" => return Response::hang(),
        "stalls" => return Response::json(200, row).stalling_halfway(),
        "drops" => return Response::disconnect(),
        "breaks" => return Response::json(200, row).disconnecting_halfway(),
        "fails" => return Response::html(503, "Down"),
        "large" => row["filler"] = "x".repeat(200_000).into(),
        "slow" => std::thread::sleep(Duration::from_millis(50)),
        _ => {}
    }
    Response::json(200, row)
}
