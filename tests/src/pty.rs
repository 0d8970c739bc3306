//! `rebase-mcpd` on a real pseudo-terminal, as a person runs it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::wait::poll;
use crate::{Launch, Run, wait_for, wait_until};

/// The command is ended when this is dropped.
pub struct Pty {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Pty {
    pub fn start(launch: &Launch, arguments: &[&str]) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: both descriptors are new, and each gets one owner.
        let (keyboard, terminal) = unsafe {
            let status = libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut());
            assert_eq!(status, 0, "no pseudo-terminal is to be had");
            libc::fcntl(ours, libc::F_SETFD, libc::FD_CLOEXEC);
            libc::fcntl(theirs, libc::F_SETFD, libc::FD_CLOEXEC);
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let copy = || terminal.try_clone().unwrap();
        let mut command = launch.daemon_command();
        command.args(arguments);
        command.stdin(copy()).stdout(copy()).stderr(copy());
        // SAFETY: two plain system calls. They make this terminal the command's `/dev/tty`.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (shown, mut output) = (screen.clone(), keyboard.try_clone().unwrap());
        let reader = thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut piece) {
                shown.lock().unwrap().extend(&piece[..length]);
            }
        });
        Self {
            child: command.spawn().unwrap(),
            keyboard,
            screen,
            reader,
        }
    }

    /// Runs a command that asks one yes-or-no question, and types `answer`.
    #[track_caller]
    pub fn answering(launch: &Launch, arguments: &[&str], answer: &str) -> Run {
        let mut terminal = Self::start(launch, arguments);
        terminal.wait_for("[y/N]");
        terminal.type_line(answer);
        terminal.finish()
    }

    /// Everything so far, with plain line ends.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n")
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        poll(|| (self.reader.is_finished() || self.screen().contains(text)).then_some(()));
        crate::assert_contains!(self.screen(), text);
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.keyboard, "{line}").unwrap();
    }

    /// Types once the command has turned the echo off, which it may do after showing its prompt.
    #[track_caller]
    pub fn type_secret(&mut self, line: &str) {
        // SAFETY: `termios` is plain data, and the descriptor is open.
        wait_until("the echo to be off", || unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            libc::tcgetattr(self.keyboard.as_raw_fd(), &mut modes) == 0
                && modes.c_lflag & libc::ECHO == 0
        });
        self.type_line(line);
    }

    /// Waits for the command's end. All that it printed is in `stdout`.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = wait_for("the command to exit", || self.child.try_wait().unwrap());
        wait_until("the terminal to close", || self.reader.is_finished());
        Run {
            code: status.code().unwrap_or(-1),
            stdout: self.screen(),
            stderr: String::new(),
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
