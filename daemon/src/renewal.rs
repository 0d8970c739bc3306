//! Keeps PocketBase logins alive, by trading each token for a new one well before it expires.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;

use crate::backend::Token;
use crate::backend::sign_in::{self, Claims, SignInError};
use crate::daemon::Daemon;
use crate::projects::{Change, Entry, Given, Project, State, TokenPlace};
use crate::results::Failure;
use crate::session::{Context, Session};

/// A timer stands still while the machine sleeps, so the clock is read at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Renewals {
    /// The latest session's keychain and proxies, since the daemon has none of its own. It is
    /// present for as long as the renewing task runs.
    context: Mutex<Option<Context>>,
    changed: Notify,
}

/// When to try again after a failure, and how long the last wait was.
type Retries = HashMap<TokenPlace, (Timestamp, Duration)>;

impl Renewals {
    /// Starts renewing, if there are logins, with the surroundings of `session`.
    pub fn attend(&self, session: &Session) {
        let daemon = &session.daemon;
        if daemon.options.private || logins(daemon).is_empty() {
            return;
        }
        match self
            .context
            .lock()
            .unwrap()
            .replace(session.context.clone())
        {
            Some(_) => self.changed.notify_one(),
            None => drop(tokio::spawn(renew_all(daemon.clone()))),
        }
    }

    pub fn is_running(&self) -> bool {
        self.context.lock().unwrap().is_some()
    }
}

/// Each login, with its token's place and the time to renew it.
fn logins(daemon: &Daemon) -> Vec<(Arc<Entry>, TokenPlace, Timestamp)> {
    let state = daemon.projects.registry.state();
    let login = |entry: &Arc<Entry>| {
        let due = entry.account.as_ref()?.renew_at?;
        let place = entry.token.clone()?;
        let is_lost =
            matches!(place, TokenPlace::Memory(_)) && daemon.projects.vault.peek(&place).is_none();
        (!is_lost).then(|| (entry.clone(), place, due))
    };
    state.projects.values().filter_map(login).collect()
}

async fn renew_all(daemon: Arc<Daemon>) {
    let renewals = &daemon.renewals;
    let mut retries = Retries::new();
    loop {
        let due = |(entry, place, at)| {
            let at = retries.get(&place).map_or(at, |retry| retry.0);
            (entry, place, at)
        };
        let next = logins(&daemon)
            .into_iter()
            .map(due)
            .min_by_key(|login| login.2);
        let context = renewals.context.lock().unwrap().clone();
        let (Some((entry, place, at)), Some(context)) = (next, context) else {
            *renewals.context.lock().unwrap() = None;
            return;
        };
        if let Ok(wait) = Duration::try_from(at.duration_since(Timestamp::now())) {
            let _ =
                tokio::time::timeout(wait.min(LONGEST_SLEEP), renewals.changed.notified()).await;
            continue;
        }
        match renew(&daemon, &context, &entry, &place).await {
            Ok(()) => drop(retries.remove(&place)),
            Err(failure) => {
                let wait = retries
                    .get(&place)
                    .map_or(FIRST_RETRY, |retry| LONGEST_RETRY.min(retry.1 * 2));
                retries.insert(place, (Timestamp::now() + wait, wait));
                crate::log::write(&format!(
                    "The login of project {:?} is not renewed yet: {}",
                    entry.name, failure.message
                ));
            }
        }
    }
}

async fn renew(
    daemon: &Daemon,
    context: &Context,
    entry: &Arc<Entry>,
    place: &TokenPlace,
) -> Result<(), Failure> {
    let (projects, keychain) = (&daemon.projects, context.keychain());
    let token = projects.vault.get(entry, place, &keychain).await?;
    let renewed = if Claims::of(token.expose()).is_none_or(|claims| claims.has_expired()) {
        None
    } else {
        let workspace = entry
            .directory
            .as_deref()
            .map(|directory| projects.workspaces.open(directory));
        let resolve =
            || Project::resolve(&entry.name, Given::Entry(entry), workspace.clone(), false);
        daemon.supervisor.look_for_pocketbase(&resolve()?).await;
        let project = resolve()?;
        match sign_in::renew_pocketbase(&context.backend(daemon, &project).await?).await {
            Ok(login) => Some(login),
            Err(SignInError::Refused(_)) => None,
            Err(SignInError::Unavailable(failure)) => return Err(failure),
        }
    };
    match &renewed {
        Some(login) => {
            let token = projects.vault.keep(place, Token::new(&login.token));
            if let TokenPlace::Keychain(account) = place {
                keychain.set(account, &token).await?;
            }
        }
        None => {
            daemon.dead_tokens.note_refused(&token);
            crate::log::write(&format!("The login of project {:?} has ended.", entry.name));
        }
    }
    let (name, own_place, renew_at) = (
        entry.name.clone(),
        place.clone(),
        renewed.map(|it| it.renew_at),
    );
    let decide = move |state: &State| Ok(reschedule(state, name, own_place, renew_at));
    if !projects.registry.update(decide).await? {
        projects.discard(Some(place.clone()), &keychain).await;
    }
    Ok(())
}

/// The changes, and whether the project still has that token. If not, the copy just saved is a stray.
fn reschedule(
    state: &State,
    name: String,
    place: TokenPlace,
    renew_at: Option<Timestamp>,
) -> (Vec<Change>, bool) {
    let Some(entry) = state
        .projects
        .get(&name)
        .filter(|it| it.token.as_ref() == Some(&place))
    else {
        return (Vec::from_iter(crate::projects::orphan(Some(&place))), false);
    };
    let mut entry = Entry::clone(entry);
    entry
        .account
        .iter_mut()
        .for_each(|account| account.renew_at = renew_at);
    (vec![Change::Project(name, Some(entry))], true)
}
