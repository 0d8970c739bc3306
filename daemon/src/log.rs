//! The daemon's own log, `daemon.log`. It tells of its life, and holds no arguments or secrets.

use std::sync::OnceLock;

use rebase_mcp_proto::Home;

use crate::rotating_file::RotatingFile;

const FILE_SIZE: u64 = 512 << 10;

static LOG: OnceLock<RotatingFile> = OnceLock::new();

pub fn start(home: &Home) {
    LOG.get_or_init(|| RotatingFile::new(home.join("daemon.log"), FILE_SIZE));
    // A panic's message may quote data, so only its place is kept.
    std::panic::set_hook(Box::new(|panic| {
        write(&format!(
            "Panic at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        ));
    }));
}

pub fn write(message: &str) {
    if let Some(log) = LOG.get() {
        let message = message[..message.floor_char_boundary(2000)].replace(char::is_control, " ");
        let line = format!(
            "{:.3} [{}] {message}\n",
            jiff::Timestamp::now(),
            std::process::id()
        );
        let _ = log.append(line.as_bytes());
    }
}
