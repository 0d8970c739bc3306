//! A loopback SMTP server that keeps what it is sent.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::json;

use crate::{PocketBase, wait_for};

/// Listens until the test program ends.
pub struct SmtpSink(Arc<Mutex<Vec<Mail>>>);

pub struct Mail {
    recipient: String,
    /// Headers and body, with the quoted-printable encoding undone.
    pub text: String,
}

impl SmtpSink {
    /// Starts a sink, and has `pocketbase` send its mail there.
    pub fn of(pocketbase: &PocketBase) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let smtp = json!({"enabled": true, "host": "127.0.0.1", "port": listener.local_addr().unwrap().port()});
        let sink = Self(Arc::default());
        let inbox = sink.0.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = converse(stream, &inbox);
            }
        });
        pocketbase.admin("PATCH", "/api/settings", json!({"smtp": smtp}));
        sink
    }

    /// Waits for a mail to `recipient` that holds `text`, and takes it out.
    #[track_caller]
    pub fn take(&self, recipient: &str, text: &str) -> Mail {
        wait_for(&format!("a mail to {recipient} with {text:?}"), || {
            let mut inbox = self.0.lock().unwrap();
            let index = inbox
                .iter()
                .position(|it| it.recipient.contains(recipient) && it.text.contains(text))?;
            Some(inbox.remove(index))
        })
    }

    /// Waits for a one-time code.
    #[track_caller]
    pub fn code(&self, recipient: &str) -> String {
        self.take(recipient, "one-time password")
            .find(r"<strong>(\d{8})<")
    }
}

impl Mail {
    /// The token in its link.
    #[track_caller]
    pub fn token(&self) -> String {
        self.find(r"(eyJ[\w-]+\.[\w-]+\.[\w-]+)")
    }

    #[track_caller]
    fn find(&self, pattern: &str) -> String {
        match Regex::new(pattern).unwrap().captures(&self.text) {
            Some(found) => found[1].into(),
            None => panic!("no {pattern} in:\n{}", self.text),
        }
    }
}

fn converse(mut stream: TcpStream, inbox: &Mutex<Vec<Mail>>) -> io::Result<()> {
    let mut lines = BufReader::new(stream.try_clone()?)
        .lines()
        .map_while(Result::ok);
    let mut recipient = String::new();
    stream.write_all(b"220 sink\r\n")?;
    while let Some(line) = lines.next() {
        match line.get(..4) {
            Some("RCPT") => recipient = line,
            Some("QUIT") => return stream.write_all(b"221 bye\r\n"),
            Some("DATA") => {
                stream.write_all(b"354 go on\r\n")?;
                let raw = Vec::from_iter(lines.by_ref().take_while(|line| line != ".")).join("\n");
                let escaped = raw.replace("=\n", "").replace('=', "%");
                let text = percent_decode_str(&escaped).decode_utf8_lossy().into();
                inbox.lock().unwrap().push(Mail {
                    recipient: recipient.clone(),
                    text,
                });
            }
            _ => {}
        }
        stream.write_all(b"250 ok\r\n")?;
    }
    Ok(())
}
