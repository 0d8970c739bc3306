//! The active project that a workspace shares, and the writes that must not follow it blindly.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rebase_mcp_tests::http::{Latch, Response};
use rebase_mcp_tests::{
    Launch, MockServer, Sandbox, Session, assert_contains, assert_lacks, json, wait_until,
};

use super::scene::{Calls, backend, changes, listed, new_row};

/// A workspace on project `red`, with `blue` to switch to.
struct Two {
    launch: Launch,
    red: MockServer,
    blue: MockServer,
    other: Session,
    sandbox: Sandbox,
}

fn two() -> Two {
    let sandbox = Sandbox::new();
    let launch = sandbox.launch().dir(sandbox.workspace("shop"));
    let (red, blue, mut other) = (backend(), backend(), launch.session());
    other.add("red", &red.url());
    other.add("blue", &blue.url());
    other.switch("red").ok();
    Two {
        launch,
        red,
        blue,
        other,
        sandbox,
    }
}

/// A request that is sent just as the daemon dies gets an error.
fn reconnect(session: &mut Session) {
    wait_until("a new daemon", || {
        session.request("tools/list", json!({}))["result"].is_object()
    });
}

#[test]
fn a_switch_is_shared_by_its_workspace_and_moves_no_other() {
    let mut scene = two();
    let below = scene.launch.dir(scene.sandbox.directory("shop/backend"));
    let elsewhere = scene.launch.dir(scene.sandbox.workspace("blog"));
    let (mut same, mut apart) = (below.session(), elsewhere.session());
    scene.other.switch("blue").ok();

    assert_eq!(same.current()["name"], "blue");
    assert_eq!(apart.current()["name"], "default");
    let status = scene.sandbox.status();
    let sessions = status["sessions"].as_array().unwrap().iter();
    let projects: Vec<_> = sessions.map(|session| &session["project"]).collect();
    assert_eq!(projects, ["blue", "blue", "default"]);
    scene.sandbox.kill_daemon();
    assert_eq!(listed(&scene.launch, "blue")["active"], true);
    assert_eq!(listed(&elsewhere, "blue")["active"], false);
}

#[test]
fn reads_follow_a_switch_and_writes_wait_until_the_session_names_the_project() {
    let mut scene = two();
    let (mut names, mut switches) = (scene.launch.session(), scene.launch.session());
    scene.other.switch("blue").ok();
    for session in [&mut names, &mut switches] {
        let read = session.read(None).ok().advice();
        assert_contains!(read, "\"blue\"", scene.blue.url(), "switched", "\"red\"");
        for _ in 0..2 {
            assert_contains!(session.write(None).failed(), "from \"red\" to \"blue\"");
        }
    }
    assert_eq!((changes(&scene.red), changes(&scene.blue)), (0, 0));

    names.write(Some("red")).ok();
    names.write(None).failed();
    names.write(Some("blue")).ok();
    assert_lacks!(names.write(None).ok(), "switched");
    switches.switch("blue").ok();
    switches.write(None).ok();
    assert_eq!((changes(&scene.red), changes(&scene.blue)), (1, 3));
}

#[test]
fn a_switch_back_is_a_switch_to_a_session_that_saw_the_other_project() {
    let mut scene = two();
    let mut unaware = scene.launch.session();
    for (look, arguments) in [
        ("list_documents", json!({"collection": "books"})),
        ("rebase_project_current", json!({})),
        ("rebase_project_list", json!({})),
    ] {
        let mut session = scene.launch.session();
        scene.other.switch("blue").ok();
        session.call(look, arguments).ok();
        scene.other.switch("red").ok();
        assert_contains!(session.write(None).failed(), "from \"blue\" to \"red\"");
    }
    unaware.write(None).ok();
    assert_eq!((changes(&scene.red), changes(&scene.blue)), (1, 0));
}

#[test]
fn a_name_that_is_pointed_elsewhere_takes_no_write_until_that_is_confirmed() {
    let mut scene = two();
    let (mut session, green) = (scene.launch.session(), backend());
    session.call("rebase_project_list", json!({})).ok();
    scene.other.add("red", &green.url());
    scene.other.add("blue", &green.url());

    let together = [None, Some("red"), Some("red"), Some("blue"), Some("blue")]
        .map(|project| session.start_call("create_document", new_row(project)));
    for id in together {
        assert_contains!(session.finish_call(id).failed(), "is now", green.url());
    }
    assert_contains!(session.read(None).ok(), "used to be", scene.red.url());
    assert_eq!(changes(&green), 0);

    let status = session.call("rebase_project_status", json!({"project": "blue"}));
    assert_contains!(status.ok(), green.url());
    session.write(Some("blue")).ok();
    session.write(None).failed();
    session.switch("red").ok();
    session.write(None).ok();
}

#[test]
fn removing_the_active_project_sends_no_write_to_the_default_one() {
    let mut scene = two();
    let mut session = scene.launch.session();
    let removal = json!({"name": "red"});
    let removed = scene.other.call("rebase_project_remove", removal).ok();
    assert_contains!(removed, "Project \"red\" removed.", "now \"default\"");
    assert_contains!(session.write(None).failed(), "from \"red\" to \"default\"");
}

#[test]
fn a_session_keeps_what_it_knew_when_the_daemon_is_killed() {
    let mut scene = two();
    let mut session = scene.launch.session();
    session.read(None).ok();
    scene.other.switch("blue").ok();
    scene.sandbox.kill_daemon();
    reconnect(&mut session);
    assert_contains!(session.write(None).failed(), "from \"red\" to \"blue\"");
}

#[test]
fn weak_spot_6_a_switch_does_not_retarget_a_call_in_flight() {
    let mut scene = two();
    let (mut session, latch) = (scene.launch.session(), Latch::default());
    let found = json!({"users": [{"uid": "u1", "email": "ann@example.com"}], "total": 1});
    let slowly = Response::json(200, found).after(&latch);
    scene.red.on("GET /api/admin/users", slowly);
    let arguments = json!({"email": "ann@example.com"});
    let call = session.start_call("rebase_auth_reset_password", arguments);
    scene.red.wait_for_request("GET /api/admin/users");
    scene.other.switch("blue").ok();
    latch.open();

    assert_contains!(session.finish_call(call).ok().advice(), "\"red\"");
    assert_eq!((changes(&scene.red), scene.blue.requests().len()), (1, 0));
}

#[test]
fn calls_that_are_sent_together_keep_their_order_around_additions_and_switches() {
    let mut scene = two();
    let (session, green) = (&mut scene.other, backend());
    let addition = json!({"name": "green", "baseUrl": green.url()});
    let calls = [
        session.start_call("create_document", new_row(None)),
        session.start_call("rebase_project_add", addition),
        session.start_call("create_document", new_row(Some("green"))),
        session.start_call("rebase_project_switch", json!({"name": "green"})),
        session.start_call("create_document", new_row(None)),
    ];
    for id in calls {
        session.finish_call(id).ok();
    }
    assert_eq!((changes(&scene.red), changes(&green)), (1, 2));
}

#[test]
fn a_switch_does_not_overtake_a_large_write() {
    let mut scene = two();
    let large = json!({"collection": "books", "data": {"pages": vec![0; 100_000]}});
    let calls = [
        ("rebase_project_switch", json!({"name": "blue"})),
        ("create_document", large),
        ("rebase_project_switch", json!({"name": "red"})),
    ];
    for id in calls.map(|(tool, arguments)| scene.other.start_call(tool, arguments)) {
        scene.other.finish_call(id).ok();
    }
    assert_eq!((changes(&scene.red), changes(&scene.blue)), (0, 1));
}

#[test]
fn a_switch_does_not_overtake_a_write_that_waits_behind_large_ones() {
    let scene = two();
    let own = scene.launch.envs(scene.blue.environment());
    let large = json!({"collection": "books", "data": {"pages": vec![0; 1000]}});
    let mut sent = 0;
    // The later rounds are over the number of calls that run at once.
    for small_writes in 1..50 {
        // The workspace has chosen `red` already, so this session's switch takes no time.
        let mut session = own.session();
        let mut calls = vec![("create_document", large.clone()); 3];
        calls.extend(vec![("create_document", new_row(None)); small_writes]);
        sent += calls.len();
        calls.push(("rebase_project_switch", json!({"name": "red"})));
        let start = |(tool, arguments)| session.start_call(tool, arguments);
        for id in Vec::from_iter(calls.into_iter().map(start)) {
            session.finish_call(id).ok();
        }
    }
    assert_eq!((changes(&scene.red), changes(&scene.blue)), (0, sent));
}

#[cfg(target_os = "linux")]
#[test]
fn a_switch_does_not_overtake_a_write_that_waits_for_an_addition_or_looks_for_its_server() {
    let mut scene = two();
    // Offering the token to a keychain makes the addition the slower one.
    let addition = json!({"name": "red", "baseUrl": scene.red.url(), "token": "made-up"});
    let calls = [
        scene.other.start_call("rebase_project_add", addition),
        scene.other.start_call("create_document", new_row(None)),
        scene
            .other
            .start_call("rebase_project_switch", json!({"name": "blue"})),
    ];
    for id in calls {
        scene.other.finish_call(id).ok();
    }
    assert_eq!(changes(&scene.red), 1);

    let mut session = scene
        .launch
        .dir(scene.sandbox.pocketbase_workspace("pocket"))
        .session();
    let entry = json!({"name": "far", "baseUrl": scene.blue.url(), "kind": "pocketbase"});
    session.call("rebase_project_add", entry).ok();
    let write = session.start_call("pb_create_record", new_row(None));
    session.switch("far").ok();
    assert_contains!(session.finish_call(write).failed(), "no dev server");
    assert_eq!(changes(&scene.blue), 0);
}

#[test]
fn racing_switches_send_no_write_to_a_project_that_its_session_did_not_name() {
    let scene = two();
    let (launch, is_over) = (&scene.launch, &AtomicBool::new(false));
    let pick = |random: &mut fastrand::Rng| ["red", "blue"][random.usize(..2)];
    let writer = move |seed| {
        let (mut random, mut session) = (fastrand::Rng::with_seed(seed), launch.session());
        let (mut meant, mut accepted) = ("", 0);
        for step in 0..60 {
            if step == 0 || random.u8(..6) == 0 {
                meant = pick(&mut random);
                session.switch(meant).ok();
            }
            let row = json!({"collection": "books", "data": {"meant": meant}});
            accepted += usize::from(!session.call("create_document", row).is_error());
        }
        accepted
    };
    let accepted: usize = thread::scope(|scope| {
        scope.spawn(move || {
            let (mut random, mut session) = (fastrand::Rng::with_seed(9), launch.session());
            while !is_over.load(Ordering::Relaxed) {
                session.switch(pick(&mut random)).ok();
            }
        });
        let writers = [1, 2, 3, 4].map(|seed| scope.spawn(move || writer(seed)));
        let outcomes = writers.map(|writer| writer.join());
        is_over.store(true, Ordering::Relaxed);
        outcomes.into_iter().map(Result::unwrap).sum()
    });

    let mut arrived = 0;
    for (name, server) in [("red", &scene.red), ("blue", &scene.blue)] {
        for request in server.requests() {
            assert_eq!(request.json()["meant"], name);
            arrived += 1;
        }
    }
    assert_eq!(arrived, accepted);
    assert!((1..240).contains(&accepted), "nothing raced: {accepted}");
}

#[test]
fn weak_spot_1_a_launch_environment_outranks_the_workspaces_choice() {
    let mut scene = two();
    let own = backend();
    let mut session = scene.launch.envs(own.environment()).session();
    scene.other.switch("blue").ok();
    session.write(None).ok();
    assert_eq!((changes(&own), changes(&scene.blue)), (1, 0));

    session.switch("red").ok();
    scene.other.switch("blue").ok();
    assert_eq!(session.current()["name"], "blue");
}

#[test]
fn a_pinned_session_reaches_no_other_project_and_moves_nobody() {
    let mut scene = two();
    let mut pinned = scene.launch.env("REBASE_MCP_PROJECT", "blue").session();
    pinned.switch("blue").ok();
    pinned.write(None).ok();
    let moved = json!({"name": "blue", "baseUrl": scene.red.url()});
    for refused in [
        pinned.switch("red"),
        pinned.write(Some("red")),
        pinned.read(Some("default")),
        pinned.read(scene.sandbox.workspace("blog").to_str()),
        pinned.call("rebase_project_add", moved),
        pinned.call("rebase_project_remove", json!({"name": "red"})),
    ] {
        assert_contains!(refused.failed(), "REBASE_MCP_PROJECT");
    }
    assert_lacks!(pinned.call("rebase_project_list", json!({})), "\"red\"");
    assert_lacks!(json!(pinned.tools()), "\"project\":");
    assert_eq!(scene.other.current()["name"], "red");
    assert_eq!((scene.red.requests().len(), changes(&scene.blue)), (0, 1));
}

#[test]
fn sessions_with_no_workspace_share_a_choice_that_ends_with_them() {
    let scene = two();
    let homeless = scene.sandbox.launch();
    let mut pinned = homeless.env("REBASE_MCP_PROJECT", "red").session();
    pinned.read(None).ok();
    scene.sandbox.kill_daemon();
    reconnect(&mut pinned);
    let (mut first, mut second) = (homeless.session(), homeless.session());
    assert_eq!(first.current()["name"], "default");

    first.switch("blue").ok();
    assert_eq!(second.current()["name"], "blue");
    drop((first, second, pinned));
    wait_until("the choice to go", || {
        listed(&homeless, "blue")["active"] == false
    });
}
