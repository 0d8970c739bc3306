//! One session, which checks each answer against what it has been told before.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use rebase_mcp_tests::{Era, Launch, Session, ToolResult, Value, json};

use crate::Tally;
use crate::backends::{PROJECTS, Write, pick_collection};
use crate::scene::Scene;

const LOST: &str = "lost with the daemon";
const REFUSED: &str = "refused after another's switch";
const NO_PROJECT: &str = "named a removed project";

/// Every way in which a call may fail here, by its words. Any other failure ends the soak.
const FAILURES: [(&str, &str); 5] = [
    ("someone else changed the active project", REFUSED),
    ("not found", NO_PROJECT),
    ("did not answer within", "backend stalled"),
    (" broke: ", "backend dropped the connection"),
    ("HTTP 503", "backend failed"),
];

type Answer = Result<ToolResult, &'static str>;

pub struct Agent<'a> {
    scene: &'a Scene,
    number: usize,
    random: fastrand::Rng,
    launch: Launch,
    pub session: Session,
    /// The project that it last switched to, and any that it tried since with an unknown outcome.
    believed: BTreeSet<&'static str>,
    /// What its own registry entry may hold: a mark in the URL, or `None` once it is removed.
    registered: BTreeSet<Option<String>>,
    /// A cancelled call may have been answered already, but only once.
    cancelled: BTreeSet<u64>,
    marks: usize,
    writes: BTreeMap<String, Write>,
    tally: Tally,
}

impl<'a> Agent<'a> {
    /// Three agents share a workspace, so each one's switches surprise two others.
    pub fn new(scene: &'a Scene, number: usize, random: fastrand::Rng) -> Self {
        let workspace = scene.sandbox.workspace(&format!("work-{}", number / 3));
        // The agents that reopen their sessions have no handshake that a kill could interrupt.
        let era = [Era::LEGACY, Era::Modern][number % 2];
        let launch = scene.launch.dir(workspace).era(era);
        let mut agent = Agent {
            scene,
            number,
            random,
            session: launch.session(),
            launch,
            believed: BTreeSet::new(),
            registered: [None].into(),
            cancelled: BTreeSet::new(),
            marks: 0,
            writes: BTreeMap::new(),
            tally: Tally::new(),
        };
        while !agent.switch() {}
        agent
    }

    pub fn step(&mut self) {
        match self.random.u32(..200) {
            0..3 => drop(self.switch()),
            3..7 => self.change_registry(),
            7..10 => self.cancel(),
            10 => self.run_child(),
            11 => self.list_tools(),
            12 | 13 if self.number % 10 == 9 => self.reopen(),
            14..18 if self.number == 0 => self.use_dev_server(),
            _ => self.read_and_write(),
        }
        self.check_for_extra_answers();
    }

    pub fn finish(mut self) -> (Tally, BTreeMap<String, Write>) {
        assert!(self.check_registry(), "the last daemon did not answer");
        self.close();
        (self.tally, self.writes)
    }

    fn read_and_write(&mut self) {
        let calls: Vec<_> = (0..self.random.usize(1..5))
            .map(|_| self.start_row_call())
            .collect();
        let mut was_refused = false;
        for (id, mark, named) in calls {
            let answer = self.answer(id);
            if let Ok(result) = &answer {
                let row = result.json();
                assert_eq!(row["mark"], mark, "the answer to another call");
                assert!(named.is_none_or(|name| row["project"] == name), "{result}");
            }
            let is_refused = matches!(answer, Err(REFUSED));
            if let Some(write) = self.writes.get_mut(&mark) {
                write.is_acknowledged = answer.is_ok();
                write.may_reach.retain(|_| !is_refused);
            }
            assert!(!matches!(answer, Err(NO_PROJECT)), "a project was lost");
            was_refused |= is_refused;
        }
        // Switching back every time would leave the workspace doing little else.
        if was_refused && self.random.u8(..4) == 0 {
            self.switch();
        }
    }

    fn start_row_call(&mut self) -> (u64, String, Option<&'static str>) {
        let mark = self.mark();
        let named = self.name_project();
        let mut arguments =
            json!({"collection": pick_collection(&mut self.random), "project": named});
        let tools = ["get_document", "get_document", "get_document"];
        let changes = ["create_document", "update_document"];
        let tool = self.random.choice([&tools[..], &changes].concat()).unwrap();
        if tool != "create_document" {
            arguments["id"] = json!(mark);
        }
        if changes.contains(&tool) {
            arguments["data"] = json!({"mark": mark});
            let write = Write {
                may_reach: named.map_or_else(|| self.believed.clone(), |name| [name].into()),
                is_acknowledged: false,
            };
            self.writes.insert(mark.clone(), write);
        }
        (self.start(tool, arguments), mark, named)
    }

    /// Returns whether the switch was acknowledged.
    fn switch(&mut self) -> bool {
        let name = self.pick_project();
        let is_done = self.change("rebase_project_switch", json!({"name": name}));
        self.believed.retain(|_| !is_done);
        self.believed.insert(name);
        is_done
    }

    /// Looks at its entry first, so that the next change cannot hide the loss of the last.
    fn change_registry(&mut self) {
        if !self.check_registry() {
            return;
        }
        let name = self.entry_name();
        let removes = !self.registered.contains(&None) && self.random.bool();
        let mark = (!removes).then(|| self.mark());
        let is_done = match &mark {
            Some(mark) => {
                let url = format!("{}/{mark}", self.scene.backends.url(PROJECTS[0]));
                self.change("rebase_project_add", json!({"name": name, "baseUrl": url}))
            }
            None => self.change("rebase_project_remove", json!({"name": name})),
        };
        self.registered.retain(|_| !is_done);
        self.registered.insert(mark);
        self.count("registry changes");
    }

    /// Returns whether it could tell what its entry holds.
    fn check_registry(&mut self) -> bool {
        let arguments = json!({"collection": "works", "id": "1", "project": self.entry_name()});
        let id = self.start("get_document", arguments);
        let found = match self.answer(id) {
            Ok(result) => {
                let path = result.json()["path"].take();
                path.as_str().unwrap().split('/').nth(1).map(String::from)
            }
            Err(NO_PROJECT) => None,
            Err(_) => return false,
        };
        let expected = &self.registered;
        assert!(
            expected.contains(&found),
            "a registry change was lost: found {found:?}, and not one of {expected:?}"
        );
        self.registered = [found].into();
        true
    }

    fn cancel(&mut self) {
        let arguments = json!({"collection": "hangs", "id": "1", "project": self.name_project()});
        let id = self.start("get_document", arguments);
        self.session.cancel(id);
        self.cancelled.insert(id);
        self.count("cancelled");
    }

    pub fn run_child(&mut self) {
        let arguments = json!({"name": "main", "project": self.scene.project.directory});
        self.change("rebase_db_branch_info", arguments);
        self.count("commands run");
    }

    /// One agent has the server to itself, so it knows what each answer must be. Any of the calls may
    /// be lost, and the next daemon then has to find the server.
    pub fn use_dev_server(&mut self) {
        let arguments = json!({"project": self.scene.project.directory});
        for (tool, expected) in [
            ("rebase_dev_start", "http://localhost:"),
            ("rebase_dev_logs", "Server running at"),
            ("rebase_dev_stop", "Dev server"),
        ] {
            let result = loop {
                let id = self.start(tool, arguments.clone());
                match self.answer(id) {
                    Err(LOST) => {}
                    answer => break answer.expect(tool),
                }
            };
            rebase_mcp_tests::assert_contains!(result, expected);
        }
        self.count("dev servers started and stopped");
    }

    fn list_tools(&mut self) {
        self.scene.calls.fetch_add(1, Ordering::Relaxed);
        let id = self.session.send("tools/list", json!({}));
        if let Ok(result) = self.answer(id) {
            assert!(result.raw["tools"][0].is_object());
        }
    }

    fn reopen(&mut self) {
        self.close();
        self.session = self.launch.unopened_session();
        self.cancelled.clear();
        self.count("sessions reopened");
        while !self.switch() {}
    }

    fn close(&mut self) {
        assert!(self.session.close().success());
        self.check_for_extra_answers();
        rebase_mcp_tests::assert_lacks!(self.session.stderr(), "private");
    }

    fn check_for_extra_answers(&mut self) {
        for message in self.session.take_unclaimed() {
            let id = message["id"].as_u64();
            let was_due = id.is_some_and(|id| self.cancelled.remove(&id));
            assert!(was_due, "an answer that nothing awaits: {message}");
        }
    }

    /// A call that only the daemon's death can fail. Returns whether it was acknowledged.
    fn change(&mut self, tool: &str, arguments: Value) -> bool {
        let id = self.start(tool, arguments);
        let failure = self.answer(id).err();
        assert!(matches!(failure, None | Some(LOST)), "{tool}: {failure:?}");
        failure.is_none()
    }

    fn start(&mut self, tool: &str, arguments: Value) -> u64 {
        self.scene.calls.fetch_add(1, Ordering::Relaxed);
        self.session.start_call(tool, arguments)
    }

    fn answer(&mut self, id: u64) -> Answer {
        let mut response = self.session.response(id);
        let result = ToolResult::new(response["result"].take());
        let answer = if let Some(error) = response.get("error") {
            rebase_mcp_tests::assert_contains!(error, "connection to rebase-mcpd was lost");
            Err(LOST)
        } else if result.is_error() {
            let known = FAILURES.iter().find(|it| result.text().contains(it.0));
            Err(known.unwrap_or_else(|| panic!("{result}")).1)
        } else {
            Ok(result)
        };
        self.count(answer.as_ref().map_or_else(|kind| *kind, |_| "succeeded"));
        answer
    }

    fn count(&mut self, kind: &'static str) {
        *self.tally.entry(kind).or_default() += 1;
    }

    fn mark(&mut self) -> String {
        self.marks += 1;
        format!("{}-{}", self.number, self.marks)
    }

    fn entry_name(&self) -> String {
        format!("own-{}", self.number)
    }

    /// Some agents always name their project. The others rely on the workspace's active one, and never
    /// name it: that would accept another's switch.
    fn name_project(&mut self) -> Option<&'static str> {
        (!self.number.is_multiple_of(3)).then(|| self.pick_project())
    }

    fn pick_project(&mut self) -> &'static str {
        self.random.choice(PROJECTS).unwrap()
    }
}
