//! Registered tokens: fetched from their place on first use, then kept in memory.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use tokio::sync::OnceCell;

use super::keychain::Keychain;
use super::{Entry, TokenPlace, upstream};
use crate::backend::Token;
use crate::platform;
use crate::results::{Failure, bare};

/// A command's token may be short-lived, so it is asked for again after this.
const COMMAND_TOKEN_LIFE: Duration = Duration::from_secs(300);

type Slot = Arc<OnceCell<(Token, Instant)>>;

#[derive(Default)]
pub struct Vault(Mutex<HashMap<TokenPlace, Slot>>);

impl Vault {
    /// A token that cannot be read is an error, and never a reason to use a wider one.
    pub async fn get(
        &self,
        entry: &Entry,
        place: &TokenPlace,
        keychain: &Keychain,
    ) -> Result<Token, Failure> {
        let fetch = || async { anyhow::Ok((fetch(entry, place, keychain).await?, Instant::now())) };
        let token = match place {
            // These are cheap and can change, so they are kept only to be masked.
            TokenPlace::Variable(_) | TokenPlace::UpstreamFile { .. } => {
                fetch().await.map(|(token, _)| self.keep(place, token))
            }
            _ => {
                let slot = self.slot(place);
                // Callers queue behind one read, and none may wait for a whole queue of them.
                let patience = keychain.deadline + Duration::from_millis(500);
                match tokio::time::timeout(patience, slot.get_or_try_init(fetch)).await {
                    Ok(found) => found.map(|(token, _)| token.clone()),
                    Err(_) => Err(anyhow!("the {place} did not answer in time")),
                }
            }
        };
        token.map_err(|error| {
            let name = bare(&entry.name);
            Failure::new(format!(
                "The token of project {name} cannot be read: {error:#}. Nothing was sent."
            ))
            .advise(
                "A person can fix that, or give the token again with `rebase-mcpd project add`.",
            )
        })
    }

    /// The token, if it has been read already.
    pub fn peek(&self, place: &TokenPlace) -> Option<Token> {
        Some(self.0.lock().unwrap().get(place)?.get()?.0.clone())
    }

    pub fn forget(&self, place: &TokenPlace) {
        self.0.lock().unwrap().remove(place);
    }

    /// Whether a token would be lost with this process.
    pub fn holds_only_copy(&self) -> bool {
        let slots = self.0.lock().unwrap();
        slots
            .iter()
            .any(|(place, slot)| matches!(place, TokenPlace::Memory(_)) && slot.initialized())
    }

    pub fn keep(&self, place: &TokenPlace, token: Token) -> Token {
        let slot = Arc::new(OnceCell::from((token.clone(), Instant::now())));
        self.0.lock().unwrap().insert(place.clone(), slot);
        token
    }

    fn slot(&self, place: &TokenPlace) -> Slot {
        let mut slots = self.0.lock().unwrap();
        let slot = slots.entry(place.clone()).or_default();
        let is_old = slot
            .get()
            .is_some_and(|(_, read_at)| read_at.elapsed() > COMMAND_TOKEN_LIFE);
        if is_old && matches!(place, TokenPlace::Command(_)) {
            *slot = Slot::default();
        }
        slot.clone()
    }
}

/// Anything else is some other text, which may hold more secrets and is not to be sent.
pub(super) fn is_one_word(token: &Token) -> bool {
    let text = token.expose();
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

async fn fetch(entry: &Entry, place: &TokenPlace, keychain: &Keychain) -> anyhow::Result<Token> {
    match place {
        TokenPlace::Keychain(account) => keychain
            .get(account)
            .await?
            .context("the keychain no longer has it"),
        TokenPlace::Memory(_) => Err(anyhow!(
            "with no keychain it was only in the memory of a daemon that has since ended \
             (--token-env and --token-command last)"
        )),
        TokenPlace::Variable(name) => {
            let value = keychain.environment.get(name).map(Token::new);
            value.with_context(|| format!("{name} is not set in this session"))
        }
        TokenPlace::Command(line) => run(line, keychain).await,
        TokenPlace::UpstreamFile { path, name } => upstream::token(path, name, entry),
    }
}

/// Only a person at the command line can register `line`, so it may use the shell.
async fn run(line: &str, keychain: &Keychain) -> anyhow::Result<Token> {
    let mut command = tokio::process::Command::from(platform::shell_command(line));
    command
        .env_clear()
        .envs(keychain.environment.iter())
        .stdin(Stdio::null())
        .kill_on_drop(true);
    if let Some(home) = keychain.environment.user_home() {
        command.current_dir(home);
    }
    let output = command
        .output()
        .await
        .context("its command could not start")?;
    ensure!(
        output.status.success(),
        "its command failed ({})",
        output.status
    );
    let token = Token::new(&String::from_utf8_lossy(&output.stdout));
    ensure!(!token.expose().is_empty(), "its command printed nothing");
    ensure!(
        is_one_word(&token),
        "its command printed more than one word of printable ASCII"
    );
    Ok(token)
}
