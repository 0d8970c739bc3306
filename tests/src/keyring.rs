//! A real gnome-keyring on a bus of its own, with its files inside a sandbox.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::process::{self, Signal};
use crate::{Launch, Run, Sandbox, wait_until, write_file};

const SERVICE: &str = "org.freedesktop.secrets";

/// Starts unlocked. The service and the bus end when this is dropped.
pub struct Keyring {
    /// The value for `DBUS_SESSION_BUS_ADDRESS`.
    pub address: String,
    /// The sandbox's launch, on this bus.
    pub launch: Launch,
    own: Launch,
    bus: Child,
    service: Option<Child>,
}

impl Keyring {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut keyring = Self::with_bus_only(sandbox);
        keyring.restart();
        keyring
    }

    /// A service that has no collection to store anything in, as under WSL.
    pub fn without_collection(sandbox: &Sandbox) -> Self {
        let mut keyring = Self::with_bus_only(sandbox);
        keyring.start_service(&[]);
        wait_until("the keyring", || keyring.ask_bus().stdout.contains("true"));
        keyring
    }

    fn with_bus_only(sandbox: &Sandbox) -> Self {
        let directory = sandbox.root().join("keyring");
        let address = format!("unix:path={}", directory.join("bus").display());
        // With no service directory, the bus cannot start a keyring or a prompt by itself.
        let configuration = format!(
            r#"<busconfig><type>session</type><listen>{address}</listen><policy context="default">
            <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
            </policy></busconfig>"#
        );
        write_file(directory.join("bus.conf"), configuration);
        let launch = sandbox.launch().env("DBUS_SESSION_BUS_ADDRESS", &address);
        let places = ["HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"].map(|name| (name, &directory));
        let own = launch.dir(&directory).envs(places);
        let bus = own
            .command("dbus-daemon")
            .args(["--nofork", "--config-file=bus.conf"])
            .stderr(Stdio::null())
            .spawn()
            .expect("dbus-daemon is missing: run `tests/run`");
        let keyring = Self {
            address,
            launch,
            own,
            bus,
            service: None,
        };
        wait_until("the bus", || keyring.ask_bus().code == 0);
        keyring
    }

    /// Starts the service afresh and unlocked, with the secrets that it had.
    pub fn restart(&mut self) {
        self.stop();
        let service = self.start_service(&["--unlock"]);
        service.stdin.take().unwrap().write_all(b"made-up").unwrap();
        wait_until("the keyring", || {
            let reply = self.ask_service("ReadAlias", "string:default");
            reply.stdout.contains("/collection/login")
        });
    }

    fn start_service(&mut self, options: &[&str]) -> &mut Child {
        let mut command = self.own.command("gnome-keyring-daemon");
        command
            .args(["--foreground", "--components=secrets"])
            .args(options);
        command.stdin(Stdio::piped()).stdout(Stdio::null());
        self.service
            .insert(command.stderr(Stdio::null()).spawn().unwrap())
    }

    /// Ends the service, and leaves the bus.
    pub fn stop(&mut self) {
        if let Some(mut service) = self.service.take() {
            service.kill().unwrap();
            service.wait().unwrap();
            wait_until("the keyring to leave the bus", || {
                self.ask_bus().stdout.contains("false")
            });
        }
    }

    pub fn lock(&self) {
        let login = "array:objpath:/org/freedesktop/secrets/collection/login";
        self.ask_service("Lock", login).ok();
    }

    /// The service stays on the bus and answers nothing, like one that waits for a prompt.
    pub fn freeze(&self) {
        process::signal(self.service.as_ref().unwrap().id(), Signal::Stop);
    }

    pub fn thaw(&self) {
        process::signal(self.service.as_ref().unwrap().id(), Signal::Continue);
    }

    /// How many secrets the product has in it.
    pub fn secrets(&self) -> usize {
        let reply = self.ask_service("SearchItems", "dict:string:string:service,rebase-mcpd");
        reply.ok().stdout.matches("object path").count()
    }

    fn ask_bus(&self) -> Run {
        let (bus, name) = ("org.freedesktop.DBus", format!("string:{SERVICE}"));
        self.send(bus, &["/", &format!("{bus}.NameHasOwner"), &name])
    }

    fn ask_service(&self, method: &str, argument: &str) -> Run {
        let method = format!("org.freedesktop.Secret.Service.{method}");
        self.send(SERVICE, &["/org/freedesktop/secrets", &method, argument])
    }

    fn send(&self, destination: &str, message: &[&str]) -> Run {
        let mut command = self.own.command("dbus-send");
        command.args(["--session", "--print-reply"]);
        Run::of(
            command.arg(format!("--dest={destination}")).args(message),
            b"",
        )
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        for child in self.service.iter_mut().chain([&mut self.bus]) {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
