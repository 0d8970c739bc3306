//! A raw JSON-RPC client on the stdio of a real shim.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use crate::launch::Client;
use crate::run::spawn_piped;
use crate::{Era, PATIENCE, Sandbox, ToolResult, wait_for};

/// One editor's connection. Any line on stdout that is not JSON-RPC fails the test.
pub struct Session {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<Vec<u8>>,
    stderr: Arc<Mutex<String>>,
    /// Messages that arrived while the test was waiting for another.
    unclaimed: Vec<Value>,
    client: Client,
    last_id: u64,
    opening: Value,
    own_sandbox: Option<Sandbox>,
}

impl Session {
    /// A session with a sandbox and a daemon to itself, for a test that needs nothing else of them.
    #[track_caller]
    pub fn isolated(variables: Vec<(&str, String)>) -> Session {
        let sandbox = Sandbox::new();
        let mut session = sandbox.session(variables);
        session.own_sandbox = Some(sandbox);
        session
    }

    pub(crate) fn spawn(mut command: Command, client: Client) -> Session {
        let mut child = spawn_piped(&mut command);
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let stderr = Arc::new(Mutex::new(String::new()));
        let (log, stream) = (stderr.clone(), child.stderr.take().unwrap());
        thread::spawn(move || {
            for line in BufReader::new(stream).lines().map_while(Result::ok) {
                log.lock().unwrap().push_str(&(line + "\n"));
            }
        });
        Session {
            stdin: child.stdin.take(),
            child,
            lines,
            stderr,
            unclaimed: Vec::new(),
            client,
            last_id: 0,
            opening: Value::Null,
            own_sandbox: None,
        }
    }

    /// Sends `initialize` or `server/discover`, as the era demands.
    #[track_caller]
    pub fn open(&mut self) {
        let Era::Legacy(version) = self.client.era else {
            self.opening = self.result("server/discover", json!({}));
            return;
        };
        let parameters = json!({
            "protocolVersion": version,
            "capabilities": self.client.capabilities,
            "clientInfo": self.client_info(),
        });
        self.opening = self.result("initialize", parameters);
        self.notify("notifications/initialized", json!({}));
    }

    /// The result of the opening exchange.
    pub fn opening(&self) -> &Value {
        &self.opening
    }

    fn client_info(&self) -> Value {
        json!({"name": self.client.name, "version": "1.0.0"})
    }

    /// Calls a tool and waits for its result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.start_call(tool, arguments);
        self.finish_call(id)
    }

    /// Calls a tool without waiting, and returns the request's id.
    #[track_caller]
    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn finish_call(&mut self, id: u64) -> ToolResult {
        ToolResult::new(successful(self.response(id)))
    }

    /// The entries of `tools/list`.
    #[track_caller]
    pub fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.result("tools/list", json!({}))["tools"].take()).unwrap()
    }

    #[track_caller]
    pub fn tool_names(&mut self) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
        self.tools().iter().map(name).collect()
    }

    /// Sends a request and returns its `result`. A JSON-RPC error fails the test.
    #[track_caller]
    pub fn result(&mut self, method: &str, parameters: Value) -> Value {
        successful(self.request(method, parameters))
    }

    /// Sends a request and returns the whole response, error or not.
    #[track_caller]
    pub fn request(&mut self, method: &str, parameters: Value) -> Value {
        let id = self.send(method, parameters);
        self.response(id)
    }

    /// Sends a request without waiting, and returns its id.
    #[track_caller]
    pub fn send(&mut self, method: &str, mut parameters: Value) -> u64 {
        if self.client.era == Era::Modern {
            let meta = &mut parameters["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            meta["io.modelcontextprotocol/clientCapabilities"] = self.client.capabilities.clone();
            meta["io.modelcontextprotocol/clientInfo"] = self.client_info();
        }
        self.last_id += 1;
        let id = self.last_id;
        self.send_json(
            &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}),
        );
        id
    }

    #[track_caller]
    pub fn notify(&mut self, method: &str, parameters: Value) {
        self.send_json(&json!({"jsonrpc": "2.0", "method": method, "params": parameters}));
    }

    #[track_caller]
    pub fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({"requestId": id}));
    }

    /// Answers a request that the server sent.
    #[track_caller]
    pub fn answer(&mut self, request: &Value, result: Value) {
        self.send_json(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    #[track_caller]
    pub fn send_json(&mut self, message: &Value) {
        self.send_line(message.to_string());
    }

    /// Sends any bytes, and a newline after them.
    #[track_caller]
    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.send_bytes([line.as_ref(), b"\n"].concat());
    }

    #[track_caller]
    pub fn send_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let stdin = self.stdin.as_mut().expect("stdin has been closed");
        if let Err(error) = stdin.write_all(bytes.as_ref()) {
            panic!("the shim stopped reading ({error}):\n{}", self.stderr());
        }
    }

    /// Waits for the response with this id.
    #[track_caller]
    pub fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.receive(&format!("the response to {id}"), |message| {
            message.is_object() && message.get("method").is_none() && message["id"] == id
        })
    }

    /// Waits for a notification or a request from the server.
    #[track_caller]
    pub fn incoming(&mut self, method: &str) -> Value {
        self.receive(method, |message| message["method"] == method)
    }

    /// Waits for the next message of any kind.
    #[track_caller]
    pub fn next_message(&mut self) -> Value {
        self.receive("a message", |_| true)
    }

    /// Takes the messages that arrived during earlier waits and that nothing has asked for.
    pub fn take_unclaimed(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.unclaimed)
    }

    /// Waits for the first message that `wanted` accepts, and keeps the others for later.
    #[track_caller]
    pub fn receive(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unclaimed.iter().position(&wanted) {
            return self.unclaimed.remove(index);
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let message = match self.lines.recv_timeout(left) {
                Ok(line) => parse(&line),
                Err(error) => panic!(
                    "waiting for {what}: {error}\nother messages: {:?}\nstderr:\n{}",
                    self.unclaimed,
                    self.stderr()
                ),
            };
            if wanted(&message) {
                return message;
            }
            match self.client.roots.clone() {
                Some(roots) if message["method"] == "roots/list" => {
                    self.answer(&message, json!({"roots": roots}));
                }
                _ => self.unclaimed.push(message),
            }
        }
    }

    /// What the shim has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// Waits until the shim has written `piece` to stderr, and returns all that it has written.
    #[track_caller]
    pub fn wait_for_stderr(&self, piece: &str) -> String {
        let what = format!("{piece:?} on the shim's stderr");
        wait_for(&what, || {
            Some(self.stderr()).filter(|text| text.contains(piece))
        })
    }

    /// The shim's process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Closes stdin as a departing editor does, then waits for the shim to exit and stdout to end.
    #[track_caller]
    pub fn close(&mut self) -> ExitStatus {
        self.stdin = None;
        let status = wait_for("the shim to exit", || self.child.try_wait().unwrap());
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.unclaimed.push(parse(&line)),
                Err(mpsc::RecvTimeoutError::Disconnected) => return status,
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("stdout outlived the shim"),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn parse(line: &[u8]) -> Value {
    match serde_json::from_slice::<Value>(line) {
        Ok(message) if message["jsonrpc"] == "2.0" || message[0]["jsonrpc"] == "2.0" => message,
        _ => panic!("stdout is not JSON-RPC: {}", String::from_utf8_lossy(line)),
    }
}

#[track_caller]
fn successful(mut response: Value) -> Value {
    assert!(response.get("result").is_some(), "no result in {response}");
    response["result"].take()
}
