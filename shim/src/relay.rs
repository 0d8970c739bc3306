//! Carries lines between the client and whichever daemon is current. Nothing is ever resent.

use std::io::{self, BufRead, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rebase_mcp_proto::frame::{Downstream, INTERNAL_ERROR, INVALID_REQUEST, error_message};
use rebase_mcp_proto::handshake::{Hello, Purpose};
use rebase_mcp_proto::launch::{self, Link};
use rebase_mcp_proto::{Home, is_newer, version};
use serde_json::value::RawValue;

use crate::envelope::{self, Incoming};
use crate::ledger::{Ledger, Open};
use crate::output::{Batch, Output, warn};

/// The answers to a batch are all held until the last one is there.
const MAX_BATCH: usize = 1000;
/// Lets `printf … | rebase-mcp` see its answers, and still ends before an editor's SIGKILL.
const LAST_ANSWERS_PATIENCE: Duration = Duration::from_secs(1);
/// Fresh memory costs page faults, so this much is reused from one answer to the next.
const KEPT_BUFFER: usize = 256 << 10;
const OUTCOME_UNKNOWN: &str = "The connection to rebase-mcpd was lost, so the outcome of this \
    request is unknown. It was not sent again. Check whether it took effect before you repeat it.";

/// Lock order: `uplink`, then `output`, then `ledger`.
pub struct Relay {
    uplink: Mutex<Uplink>,
    output: Mutex<Output>,
    ledger: Mutex<Ledger>,
    resume: Mutex<Option<String>>,
}

#[derive(Default)]
struct Uplink {
    /// Counts connections. The writer, if there is one, belongs to the latest.
    number: u64,
    writer: Option<Box<dyn Write + Send>>,
}

impl Relay {
    pub fn new() -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            uplink: Mutex::default(),
            output: Mutex::new(Output::new()?),
            ledger: Mutex::default(),
            resume: Mutex::default(),
        }))
    }

    /// Takes one line from the client.
    pub fn accept(self: &Arc<Self>, line: &[u8]) {
        let line = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(line)
            .trim_ascii();
        let items = line
            .starts_with(b"[")
            .then(|| serde_json::from_slice::<Vec<&RawValue>>(line));
        match items {
            Some(Ok(items)) if items.len() > MAX_BATCH => {
                let reason = "The batch is over the limit of 1,000 messages. Nothing was done.";
                self.refuse(envelope::NO_ID, INVALID_REQUEST, reason, None);
            }
            Some(Ok(items)) if !items.is_empty() => {
                let batch = Batch::default();
                for item in items {
                    self.route(item.get().as_bytes(), Some(batch.clone()));
                }
                self.output.lock().unwrap().deliver(Some(batch), None);
            }
            _ if line.is_empty() => {}
            _ => self.route(line, None),
        }
    }

    pub fn refuse_oversized(&self, id: String) {
        self.refuse(
            &id,
            INVALID_REQUEST,
            "The message is over the limit of 16 MiB a frame.",
            None,
        );
    }

    /// Gives the open requests a moment, once the client has closed our input.
    pub fn finish(&self) {
        launch::poll(LAST_ANSWERS_PATIENCE, || {
            // Holding the output shows that no answer is still on its way out.
            let _output = self.output.try_lock().ok()?;
            self.ledger.lock().unwrap().is_empty().then_some(())
        });
    }

    fn route(self: &Arc<Self>, message: &[u8], batch: Option<Batch>) {
        match envelope::classify(message) {
            Incoming::Request { id } => return self.send_request(id, message, batch),
            Incoming::Invalid { id, code, reason } => {
                return self.refuse(&id, code, &reason, batch);
            }
            Incoming::Cancellation { id } => self.settle(id.as_bytes(), None),
            Incoming::Unanswered => {}
        }
        self.uplink.lock().unwrap().send(message);
    }

    fn send_request(self: &Arc<Self>, id: String, message: &[u8], mut batch: Option<Batch>) {
        let has_room = || self.ledger.lock().unwrap().has_room().then_some(());
        while launch::poll(Duration::from_secs(60), has_room).is_none() {}
        if self.ledger.lock().unwrap().is_open(&id) {
            let reason = "Another request with this id is still open.";
            return self.refuse(&id, INVALID_REQUEST, reason, batch);
        }
        let mut uplink = self.uplink.lock().unwrap();
        loop {
            let is_fresh = uplink.writer.is_none();
            if is_fresh
                && let Err(error) = self
                    .find_daemon()
                    .and_then(|link| self.adopt(link, &mut uplink))
            {
                let reason =
                    format!("Nothing was done, as rebase-mcpd cannot serve this session: {error}");
                return self.refuse(&id, INTERNAL_ERROR, &reason, batch);
            }
            self.ledger.lock().unwrap().open(
                id.clone(),
                Open {
                    link: uplink.number,
                    length: message.len(),
                    batch,
                },
            );
            if uplink.send(message) || is_fresh {
                return;
            }
            // The daemon was dead before it could read the line, so the next one is the first to.
            let Some(unsent) = self.ledger.lock().unwrap().close(id.as_bytes()) else {
                return;
            };
            (batch, uplink.writer) = (unsent.batch, None);
        }
    }

    fn hello(&self) -> Hello {
        Hello {
            resume: self.resume.lock().unwrap().clone(),
            ..Hello::new(Purpose::Session)
        }
    }

    fn find_daemon(&self) -> io::Result<Link> {
        let hello = self.hello();
        let shared =
            Home::from_environment().and_then(|home| launch::connect_or_start(&home, &hello));
        shared.or_else(|error| {
            let hint = match error.kind() {
                launch::CONFLICT => return Err(error),
                io::ErrorKind::PermissionDenied => "; a sandbox may forbid it",
                _ => "",
            };
            warn(&format!(
                "Cannot reach the shared daemon ({error}{hint}). Running a private rebase-mcpd, \
                 for the default project only."
            ));
            launch::start_private(&hello)
        })
    }

    fn adopt(self: &Arc<Self>, link: Link, uplink: &mut Uplink) -> io::Result<()> {
        let Link {
            reader,
            writer,
            welcome,
        } = link;
        if let Some(refusal) = welcome.refusal {
            return Err(io::Error::other(refusal));
        }
        welcome.warnings.iter().for_each(|warning| warn(warning));
        if is_newer(version(), &welcome.version) {
            let (ours, theirs) = (version(), welcome.version);
            warn(&format!(
                "This is {ours}, but the daemon is still {theirs}. Restart it to upgrade."
            ));
        }
        *uplink = Uplink {
            number: uplink.number + 1,
            writer: Some(writer),
        };
        let (relay, number) = (self.clone(), uplink.number);
        std::thread::spawn(move || {
            relay.listen(reader, number);
            relay.rejoin(number);
        });
        Ok(())
    }

    /// Passes on what one daemon says, until it is gone or owes us nothing more.
    fn listen(self: &Arc<Self>, mut reader: impl BufRead, number: u64) {
        let (mut is_leaving, mut line) = (false, Vec::new());
        while !is_leaving
            || self
                .ledger
                .lock()
                .unwrap()
                .waiting_on(number)
                .next()
                .is_some()
        {
            line.clear();
            line.shrink_to(KEPT_BUFFER);
            if reader.read_until(b'\n', &mut line).is_err() || !line.ends_with(b"\n") {
                break;
            }
            match Downstream::parse(&line) {
                Some(Downstream::Answer { id, message }) => self.settle(id, Some(message)),
                Some(Downstream::Message(message)) => {
                    self.output.lock().unwrap().deliver(None, Some(message));
                }
                Some(Downstream::Resume(value)) => {
                    *self.resume.lock().unwrap() = Some(String::from_utf8_lossy(value).into());
                }
                Some(Downstream::Leaving) => {
                    is_leaving = true;
                    self.retire(number);
                }
                None => {}
            }
        }
        // After `Leaving`, the uplink may be locked by a request that awaits the next daemon.
        if !is_leaving {
            self.retire(number);
        }
        let lost: Vec<_> = self
            .ledger
            .lock()
            .unwrap()
            .waiting_on(number)
            .map(Vec::from)
            .collect();
        for id in lost {
            let error = error_message(
                &String::from_utf8_lossy(&id),
                INTERNAL_ERROR,
                OUTCOME_UNKNOWN,
            );
            self.settle(&id, Some(&error));
        }
    }

    fn retire(&self, number: u64) {
        let mut uplink = self.uplink.lock().unwrap();
        if uplink.number == number {
            uplink.writer = None;
        }
    }

    /// Joins a daemon that someone else starts, so that it knows this session is still here.
    fn rejoin(self: &Arc<Self>, number: u64) {
        let Ok(home) = Home::from_environment() else {
            return;
        };
        let mut pause = Duration::from_millis(50);
        loop {
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(1));
            let mut uplink = self.uplink.lock().unwrap();
            if uplink.number != number {
                return;
            }
            // An older daemon is left for the next request, which may replace it.
            if home.has_daemon()
                && let Ok(link) = launch::connect(&home, &self.hello())
                && (is_newer(version(), &link.welcome.version)
                    || self.adopt(link, &mut uplink).is_ok())
            {
                return;
            }
        }
    }

    /// Closes a request, with its answer or, when the client cancelled it, with none.
    fn settle(&self, id: &[u8], answer: Option<&[u8]>) {
        let mut output = self.output.lock().unwrap();
        let open = self.ledger.lock().unwrap().close(id);
        if let Some(open) = open {
            output.deliver(open.batch, answer);
        }
    }

    fn refuse(&self, id: &str, code: i32, reason: &str, batch: Option<Batch>) {
        let error = error_message(id, code, reason);
        self.output.lock().unwrap().deliver(batch, Some(&error));
    }
}

impl Uplink {
    /// Whether the whole line was written. The listener deals with a connection that has ended.
    fn send(&mut self, message: &[u8]) -> bool {
        let line = [message, b"\n"].concat();
        self.writer
            .as_mut()
            .is_some_and(|writer| writer.write_all(&line).is_ok())
    }
}
