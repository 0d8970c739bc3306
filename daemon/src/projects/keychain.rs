//! The OS keychain. Each operation runs in a short-lived copy of this program: a keychain that
//! hangs can then be abandoned, one that restarts is met afresh, and each session's own bus is used.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tokio::io::AsyncWriteExt;

use crate::backend::Token;
use crate::environment::Environment;
use crate::platform;

const SERVICE: &str = "rebase-mcpd";
/// Long enough to answer an unlock prompt.
pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Operation {
    Get,
    Set,
    Delete,
}

/// The keychain as one session sees it.
#[derive(Clone)]
pub struct Keychain {
    pub environment: std::sync::Arc<Environment>,
    /// The session's process, whose ancestors may know the bus address that its editor stripped.
    pub pid: u32,
    pub deadline: Duration,
}

impl Keychain {
    /// `None` when the keychain works and has no such account.
    pub async fn get(&self, account: &str) -> anyhow::Result<Option<Token>> {
        let secret = self.run("get", account, "").await?;
        Ok((!secret.is_empty()).then(|| Token::new(&secret)))
    }

    pub async fn set(&self, account: &str, token: &Token) -> anyhow::Result<()> {
        let (length, capacity) = (token.expose().len(), platform::KEYCHAIN_CAPACITY);
        if length > capacity {
            bail!("it has {length} bytes, and this system's keychain holds at most {capacity}");
        }
        self.run("set", account, token.expose()).await.map(drop)
    }

    pub async fn delete(&self, account: &str) -> anyhow::Result<()> {
        self.run("delete", account, "").await.map(drop)
    }

    async fn run(&self, operation: &str, account: &str, input: &str) -> anyhow::Result<String> {
        let (environment, pid) = (self.environment.clone(), self.pid);
        let variables =
            crate::blocking(move || platform::keychain_variables(&environment, pid)).await;
        let mut command = tokio::process::Command::new(platform::own_program()?);
        command
            .args(["keychain", operation, "--", account])
            .env_clear()
            .envs(variables);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let exchange = async {
            let mut child = command.kill_on_drop(true).spawn()?;
            child
                .stdin
                .take()
                .context("no input")?
                .write_all(input.as_bytes())
                .await?;
            anyhow::Ok(child.wait_with_output().await?)
        };
        let seconds = self.deadline.as_secs_f64();
        let output = tokio::time::timeout(self.deadline, exchange)
            .await
            .map_err(|_| {
                anyhow!("the keychain did not answer within {seconds} s; it may be locked")
            })??;
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            bail!(
                "the keychain is absent or locked ({})",
                reason
                    .trim()
                    .trim_start_matches("error: ")
                    .split(" (os error")
                    .next()
                    .unwrap_or_default()
            );
        }
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// The child's side. The secret travels on standard input and output, and never in an argument.
pub fn serve(operation: Operation, account: &str) -> anyhow::Result<()> {
    // Each layer of these errors repeats all those below it.
    perform(operation, account).map_err(|error| anyhow!("{}", error.root_cause()))
}

fn perform(operation: Operation, account: &str) -> anyhow::Result<()> {
    let mut secret = Vec::new();
    std::io::stdin().read_to_end(&mut secret)?;
    let entry = platform::keychain_entry(SERVICE, account)?;
    let outcome = match operation {
        Operation::Get => entry.get_secret(),
        Operation::Set => return Ok(entry.set_secret(&secret)?),
        Operation::Delete => entry.delete_credential().map(|()| Vec::new()),
    };
    match outcome {
        Err(keyring_core::Error::NoEntry) => Ok(()),
        outcome => Ok(std::io::stdout().write_all(&outcome?)?),
    }
}
