//! Access lists, files that another program holds open, and the search for programs.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;

use rebase_mcp_tests::rebase_project::install_stand_in;
use rebase_mcp_tests::*;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE};

use super::system::descriptor_of;

#[test]
fn the_state_directory_is_closed_to_other_users_also_if_it_was_there_before() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.state()).unwrap();
    sandbox.run(&["start"]).ok();
    let descriptor = descriptor_of(sandbox.state());
    assert_contains!(descriptor, ";;;SY)");
    // Everyone, Users and Authenticated Users.
    assert_lacks!(descriptor, ";;;WD)", ";;;BU)", ";;;AU)");
}

#[test]
fn another_spelling_of_the_state_directory_reaches_the_same_daemon() {
    let sandbox = Sandbox::new();
    let _first = sandbox.session(vec![]);
    let state = sandbox.state().display().to_string();
    for spelling in [
        state.to_uppercase(),
        state.replace('\\', "/"),
        format!(r"\\?\{state}"),
    ] {
        let launch = sandbox.launch().env("REBASE_MCPD_HOME", spelling);
        let status = launch.run(&["status", "--json"]).ok().json();
        assert_eq!(status["sessions"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_full_log_that_a_viewer_holds_in_place_loses_no_line() {
    let sandbox = Sandbox::new();
    let log = sandbox.state().join("daemon.log");
    write_file(&log, "an old line\n".repeat(50_000));
    let mut options = File::options();
    options
        .read(true)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
    let _viewer = options.open(&log).unwrap();
    sandbox.run(&["start"]).ok();
    wait_until("the daemon's first line", || {
        fs::read_to_string(&log).unwrap().contains("is listening")
    });
}

#[test]
fn pathext_chooses_among_launchers_and_never_one_that_cannot_be_started() {
    let sandbox = Sandbox::new();
    let project = RebaseProject::without_manager(&sandbox, "app");
    project.write("pnpm-lock.yaml", "");
    let programs = sandbox.directory("programs");
    install_stand_in(&programs, "inner");
    write_file(programs.join("pnpm.ps1"), "exit 8\r\n");
    write_file(programs.join("pnpm.bat"), "@exit /b 9\r\n");
    write_file(programs.join("pnpm.cmd"), "@\"%~dp0inner.exe\" %*\r\n");
    let doctor = |extensions| {
        let launch = project
            .launch
            .path_first(&programs)
            .env("PATHEXT", extensions);
        launch.session().call("rebase_doctor", json!({}))
    };
    doctor(".PS1;.CMD;.BAT").ok();
    assert_contains!(doctor(".BAT;.CMD").failed(), "code 9");
}
