//! A running `rebase-mcpd serve`, and the steps by which a client and a person connect to it.

mod connection;
mod oauth;

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::rc::Rc;

use serde_json::Value;

use crate::http::{Response, fetch, fetch_json, unused_port};
use crate::{Launch, PATIENCE, PocketBase, RebaseStandIn, Run, Sandbox, wait_for};

pub use connection::Connection;
pub use oauth::{App, Page, redirected};

/// How to start a gateway. Gateways started from one plan share a sandbox, and so a data directory.
#[derive(Clone)]
pub struct Plan {
    sandbox: Rc<Sandbox>,
    pub launch: Launch,
    arguments: Vec<String>,
    public_url: Option<String>,
    password: &'static str,
}

impl Plan {
    pub fn rebase(upstream: &str) -> Plan {
        Plan::new("rebase", upstream, RebaseStandIn::PASSWORD)
    }

    pub fn pocketbase(upstream: &str) -> Plan {
        Plan::new("pocketbase", upstream, PocketBase::PASSWORD)
    }

    fn new(backend: &str, upstream: &str, password: &'static str) -> Plan {
        let sandbox = Sandbox::new();
        let variables = [
            ("REBASE_MCP_BACKEND", backend),
            ("REBASE_MCP_UPSTREAM", upstream),
        ];
        Plan {
            launch: sandbox.launch().envs(variables),
            sandbox: Rc::new(sandbox),
            arguments: Vec::new(),
            public_url: None,
            password,
        }
    }

    pub fn with(mut self, arguments: &[&str]) -> Plan {
        self.arguments
            .extend(arguments.iter().map(|it| it.to_string()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Plan {
        self.launch = self.launch.env(name, value);
        self
    }

    /// See [`Launch::capped`].
    pub fn capped(mut self) -> Plan {
        self.launch = self.launch.capped();
        self
    }

    /// Writes a file, and passes its path after `flag`.
    pub fn with_file(self, flag: &str, contents: &str) -> Plan {
        let path = self.sandbox.home().join(flag.trim_start_matches('-'));
        fs::write(&path, contents).unwrap();
        self.with(&[flag, path.to_str().unwrap()])
    }

    /// Without this, the public URL is the address that the gateway listens on.
    pub fn public_url(mut self, url: &str) -> Plan {
        self.public_url = Some(url.into());
        self
    }

    /// Every limit off, for tests that are about something else and make many requests.
    pub fn unlimited(self) -> Plan {
        self.with(&[
            "--rate-limit",
            "calls=0,sign-in=0,token=0,register=0,rejected=0",
        ])
    }

    pub fn data_directory(&self) -> PathBuf {
        self.sandbox.state().join("gateway")
    }

    #[track_caller]
    pub fn start(&self) -> Gateway {
        self.try_start()
            .unwrap_or_else(|log| panic!("the gateway did not start:\n{log}"))
    }

    /// The gateway, or what it said before it gave up.
    pub fn try_start(&self) -> Result<Gateway, String> {
        loop {
            match self.spawn(unused_port()) {
                // Another test took the port first.
                Err(log) if log.contains("cannot listen on 127.0.0.1") => {}
                outcome => return outcome,
            }
        }
    }

    fn spawn(&self, port: u16) -> Result<Gateway, String> {
        let url = format!("http://127.0.0.1:{port}");
        let public_url = self.public_url.clone().unwrap_or(url.clone());
        let log = self.sandbox.root().join(format!("serve-{port}.log"));
        let child = (self
            .launch
            .env("REBASE_PUBLIC_URL", &public_url)
            .daemon_command())
        .args(["serve", "--listen", &format!("127.0.0.1:{port}")])
        .args(&self.arguments)
        .stdin(Stdio::null())
        .stderr(File::create(&log).unwrap())
        .spawn()
        .unwrap();
        let mut gateway = Gateway {
            plan: self.clone().public_url(&public_url),
            child,
            log,
            url,
            public_url,
        };
        let is_up = wait_for("the gateway to start", || {
            match gateway.child.try_wait().unwrap() {
                Some(_) => Some(false),
                None => gateway.log().contains("listening on").then_some(true),
            }
        });
        if is_up {
            Ok(gateway)
        } else {
            Err(gateway.log())
        }
    }
}

/// Killed when dropped.
pub struct Gateway {
    /// Starts another with the same public URL and store: a successor, or a replica.
    pub plan: Plan,
    child: Child,
    log: PathBuf,
    /// Where it listens.
    pub url: String,
    pub public_url: String,
}

impl Gateway {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the gateway to exit", || self.child.try_wait().unwrap()).code()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Kills it, and starts another on the same store.
    pub fn restart(self) -> Gateway {
        let plan = self.plan.clone();
        drop(self);
        plan.start()
    }

    pub fn resource(&self) -> String {
        format!("{}/mcp", self.public_url)
    }

    /// A bare connection, for what an HTTP client would not send.
    pub fn open(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        fetch(
            method,
            &format!("{}{path}", self.url),
            headers,
            body.as_bytes(),
        )
        .unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    pub fn json(&self, token: Option<&str>, method: &str, path: &str, body: Value) -> Response {
        fetch_json(method, &format!("{}{path}", self.url), token, body)
    }

    #[track_caller]
    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.send("POST", path, &[FORM], &encode(fields))
    }

    /// Runs `rebase-mcpd serve` with an operator's subcommand.
    #[track_caller]
    pub fn operator(&self, arguments: &[&str]) -> Run {
        self.plan.launch.run(&[&["serve"], arguments].concat())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

pub fn encode(fields: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish()
}
