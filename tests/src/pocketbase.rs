//! A real, throw-away PocketBase.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{Response, fetch_json, unused_port};
use crate::programs::{executable_name, on_path, tools};
use crate::{Run, wait_for, write_file};

/// A server on loopback with one superuser and the stock `users` collection. Ends when dropped.
pub struct PocketBase {
    child: Child,
    directory: TempDir,
    url: String,
    token: String,
}

impl PocketBase {
    pub const VERSION: &str = "0.40.6";
    pub const SUPERUSER: &str = "root@example.test";
    /// The password of the superuser and of every account from [`PocketBase::create_user`].
    pub const PASSWORD: &str = "throw-away-1234";

    /// The program: one of the right version on `PATH`, else the one that `tests/run` installed.
    pub fn binary() -> &'static Path {
        static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
            let name = executable_name("pocketbase");
            let installed = ["bin", "Scripts"].map(|bin| tools().join("pocketbase").join(bin));
            on_path(&name)
                .chain(installed.iter().map(|directory| directory.join(&name)))
                .find(|path| path.is_file() && has_right_version(path))
                .unwrap_or_else(|| panic!("no PocketBase {}: run `tests/run`", PocketBase::VERSION))
        });
        &BINARY
    }

    pub fn start() -> PocketBase {
        PocketBase::with_hooks("")
    }

    /// Starts with this JavaScript, unless it is empty, as `pb_hooks/main.pb.js`.
    pub fn with_hooks(hooks: &str) -> PocketBase {
        let directory = tempfile::Builder::new().prefix("pb").tempdir().unwrap();
        if !hooks.is_empty() {
            write_file(directory.path().join("pb_hooks/main.pb.js"), hooks);
        }
        // With no superuser, `serve` would try to open a browser.
        let create = ["superuser", "upsert", Self::SUPERUSER, Self::PASSWORD];
        Run::of(command(directory.path()).args(create), b"").ok();
        // Another test may take the chosen port before PocketBase binds it.
        let (child, url) = (0..5)
            .find_map(|_| serve(directory.path()))
            .unwrap_or_else(|| panic!("PocketBase did not start:\n{}", log(directory.path())));
        let mut pocketbase = PocketBase {
            child,
            directory,
            url,
            token: String::new(),
        };
        pocketbase.token = pocketbase.sign_in("_superusers", Self::SUPERUSER, Self::PASSWORD);
        pocketbase
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The superuser's token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The directory that holds `pb_data` and `pb_hooks`.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The variables that make this server a session's backend, as the superuser.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        self.environment_as(&self.token)
    }

    pub fn environment_as(&self, token: &str) -> Vec<(&'static str, String)> {
        vec![
            ("POCKETBASE_URL", self.url()),
            ("POCKETBASE_TOKEN", token.into()),
        ]
    }

    /// Any request, as the holder of `token` or as a guest. Null is no body.
    #[track_caller]
    pub fn request(&self, token: Option<&str>, method: &str, path: &str, body: Value) -> Response {
        fetch_json(method, &format!("{}{path}", self.url), token, body)
    }

    /// A request as the superuser, which must succeed.
    #[track_caller]
    pub fn admin(&self, method: &str, path: &str, body: Value) -> Value {
        succeeded(self.request(Some(&self.token), method, path, body))
    }

    /// Creates a collection that only superusers may use, from `(name, type)` fields.
    #[track_caller]
    pub fn create_collection(&self, name: &str, fields: &[(&str, &str)]) -> Value {
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, kind)| json!({"name": name, "type": kind}))
            .collect();
        self.define_collection(json!({"name": name, "fields": fields}))
    }

    /// Creates a collection from a whole definition, with rules and field options.
    #[track_caller]
    pub fn define_collection(&self, definition: Value) -> Value {
        self.admin("POST", "/api/collections", definition)
    }

    #[track_caller]
    pub fn create_record(&self, collection: &str, data: Value) -> Value {
        let path = format!("/api/collections/{collection}/records");
        self.admin("POST", &path, data)
    }

    /// The first thousand records, in the order they were made.
    #[track_caller]
    pub fn records(&self, collection: &str) -> Vec<Value> {
        let path = format!("/api/collections/{collection}/records?perPage=1000&sort=@rowid");
        serde_json::from_value(self.admin("GET", &path, Value::Null)["items"].take()).unwrap()
    }

    /// Creates a verified account in `users`, and returns its record.
    #[track_caller]
    pub fn create_user(&self, email: &str) -> Value {
        let account = json!({
            "email": email,
            "password": Self::PASSWORD,
            "passwordConfirm": Self::PASSWORD,
            "verified": true,
        });
        self.create_record("users", account)
    }

    /// Signs in with a password, and returns the token.
    #[track_caller]
    pub fn sign_in(&self, collection: &str, identity: &str, password: &str) -> String {
        let path = format!("/api/collections/{collection}/auth-with-password");
        let credentials = json!({"identity": identity, "password": password});
        let session = succeeded(self.request(None, "POST", &path, credentials));
        session["token"].as_str().unwrap().to_owned()
    }
}

impl Drop for PocketBase {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn succeeded(response: Response) -> Value {
    let status = response.status;
    assert!(status < 300, "PocketBase: {status} {}", response.text());
    response.value()
}

fn has_right_version(program: &Path) -> bool {
    let output = Run::of(Command::new(program).arg("--version"), b"").stdout;
    output.split_whitespace().last() == Some(PocketBase::VERSION)
}

fn command(directory: &Path) -> Command {
    let mut command = Command::new(PocketBase::binary());
    command
        .current_dir(directory)
        .arg("--dir")
        .arg(directory.join("pb_data"))
        .args(["--automigrate=false", "--hooksWatch=false", "--hooksPool=1"])
        // PocketBase takes a program under the temporary directory for `go run`, and logs all SQL.
        .arg("--dev=false");
    command
}

fn log(directory: &Path) -> String {
    fs::read_to_string(directory.join("serve.log")).unwrap_or_default()
}

/// Returns the server and its URL once it listens, or nothing if it exits first.
fn serve(directory: &Path) -> Option<(Child, String)> {
    let address = format!("127.0.0.1:{}", unused_port());
    let output = File::create(directory.join("serve.log")).unwrap();
    let mut child = command(directory)
        .args(["serve", "--http", &address])
        .stdin(Stdio::null())
        .stdout(output.try_clone().unwrap())
        .stderr(output)
        .spawn()
        .unwrap();
    let listening = wait_for("PocketBase to start", || match child.try_wait().unwrap() {
        Some(_) => Some(false),
        None => log(directory).contains("Server started").then_some(true),
    });
    listening.then(|| (child, format!("http://{address}")))
}
