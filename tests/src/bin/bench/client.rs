//! Clients that add little of their own: blocking, on one thread, and parsing nothing while timed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

const BUFFER: usize = 256 << 10;

/// One MCP server on stdio.
pub struct StdioClient {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
}

impl StdioClient {
    /// Spawns the server, shakes hands and fetches its tool list.
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let input = child.stdin.take().unwrap();
        let output = BufReader::with_capacity(BUFFER, child.stdout.take().unwrap());
        let mut client = Self {
            child,
            input,
            output,
            line: Vec::new(),
        };
        let client_info = json!({"name": "bench", "version": "1"});
        let opening =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info});
        client.exchange(&request("initialize", opening));
        client.send(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        client.exchange(&request("tools/list", json!({})));
        client
    }

    pub fn send(&mut self, line: &[u8]) {
        self.input.write_all(line).unwrap();
    }

    pub fn receive(&mut self) -> &[u8] {
        self.line.clear();
        assert!(
            self.output.read_until(b'\n', &mut self.line).unwrap() > 0,
            "the server left"
        );
        &self.line
    }

    pub fn exchange(&mut self, request: &[u8]) -> &[u8] {
        self.send(request);
        self.receive()
    }

    pub fn last_answer(&self) -> &[u8] {
        &self.line
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for StdioClient {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One request at a time is open, so one id serves for all.
pub fn request(method: &str, parameters: Value) -> Vec<u8> {
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters})
    )
    .into()
}

pub fn tool_call(name: &str, arguments: Value) -> Vec<u8> {
    request("tools/call", json!({"name": name, "arguments": arguments}))
}

/// The result in `answer`, which must be a success. A fast error would be no win.
pub fn checked(answer: &[u8]) -> Value {
    let mut message: Value = serde_json::from_slice(answer).unwrap();
    let is_success = message["result"].is_object() && message["result"]["isError"] != true;
    assert!(
        is_success,
        "{}",
        String::from_utf8_lossy(&answer[..answer.len().min(2000)])
    );
    message["result"].take()
}

/// One kept-alive HTTP/1.1 connection.
pub struct HttpClient {
    stream: BufReader<TcpStream>,
    body: Vec<u8>,
}

impl HttpClient {
    pub fn connect(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::with_capacity(BUFFER, stream),
            body: Vec::new(),
        }
    }

    /// Sends a whole request, and returns the body of its 200 answer.
    pub fn exchange(&mut self, request: &[u8]) -> &[u8] {
        self.stream.get_mut().write_all(request).unwrap();
        let status = self.line();
        let mut length = None;
        loop {
            match self.line().to_ascii_lowercase().split_once(':') {
                Some(("content-length", value)) => length = value.trim().parse().ok(),
                Some(_) => {}
                None => break,
            }
        }
        self.body.clear();
        match length {
            Some(length) => self.read(length),
            None => self.read_chunks(),
        }
        assert!(
            status.contains(" 200"),
            "{status}{}",
            String::from_utf8_lossy(&self.body)
        );
        &self.body
    }

    fn read_chunks(&mut self) {
        loop {
            let length = u64::from_str_radix(self.line().trim(), 16).unwrap();
            self.read(length);
            self.line();
            if length == 0 {
                return;
            }
        }
    }

    fn read(&mut self, length: u64) {
        (&mut self.stream)
            .take(length)
            .read_to_end(&mut self.body)
            .unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).unwrap();
        line
    }
}
