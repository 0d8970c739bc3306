//! The backend login behind each grant: checked on every use, renewed by one replica at a time.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{
    Gateway,
    address::Address,
    grants::Grant,
    log,
    secrets::{Digest, random_id},
    store::{Change, Record, Store},
};
use crate::backend::{
    Backend,
    sign_in::{self, Account, Login, SignInError},
};

/// Rebase honours a replaced refresh token for 10 s, so a dead replica's work must be taken over
/// well within that.
const LEASE: Duration = Duration::from_secs(4);
const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(40);

/// The right to renew one grant's login.
#[derive(Clone, Serialize, Deserialize)]
struct Lease {
    grant_id: String,
    /// The sealed login that is being replaced.
    stale: Digest,
    holder: String,
    until: Timestamp,
}

impl Record for Lease {
    const KIND: &'static str = "lease";
}

impl Lease {
    fn is_abandoned(&self) -> bool {
        self.until < Timestamp::now()
    }

    /// Takes or extends the lease, unless another holds it.
    async fn hold(&self, store: &Store) -> Result<bool> {
        let decide = |found: Option<Self>| match found {
            Some(other) if other.holder != self.holder && !other.is_abandoned() => {
                (Change::Keep, false)
            }
            _ => {
                let mut held = self.clone();
                held.until = Timestamp::now() + LEASE;
                (Change::Put(held), true)
            }
        };
        store.update(&self.grant_id, decide).await
    }

    async fn release(&self, store: &Store) -> Result<()> {
        let decide = |found: Option<Self>| match found {
            Some(lease) if lease.holder == self.holder => (Change::Remove, ()),
            _ => (Change::Keep, ()),
        };
        store.update(&self.grant_id, decide).await
    }
}

impl Gateway {
    /// The grant's id is the purpose, so a login cannot be moved to another grant.
    pub(super) fn seal_login(&self, grant_id: &str, login: &Login) -> String {
        self.sealer.seal(grant_id, login)
    }

    pub(super) fn open_login(&self, grant: &Grant) -> Result<Login> {
        let login = self.sealer.open(&grant.id, &grant.sealed_login);
        login.context("a stored login does not open with this secret")
    }

    /// Asks the backend whether the person may still act. If not, the grant ends and this is `None`.
    /// An error means that it could not be found out, and leaves the grant as it was.
    pub(super) async fn check_account(
        self: &Arc<Self>,
        grant: &Grant,
        address: Address,
    ) -> Result<Option<(Backend, Account)>> {
        if grant.is_full_for_reading && !self.settings.vocabulary.is_read_only {
            let reason = "its person agreed to reading, and the gateway is no longer read-only";
            self.end_grant(&grant.id, reason).await?;
            return Ok(None);
        }
        let login = self.open_login(grant)?;
        if !login.has_expired()
            && let Some(live) = self.identify(&login.token, address).await?
        {
            return Ok(Some(live));
        }
        let stale = Digest::of(&grant.sealed_login);
        let Some(login) = self.renew_login(&grant.id, stale).await? else {
            return Ok(None);
        };
        let live = self.identify(&login.token, address).await?;
        if live.is_none() {
            self.end_grant(&grant.id, "the account is refused").await?;
        }
        Ok(live)
    }

    /// Whose backend token this is, if it is alive.
    pub(super) async fn identify(
        &self,
        token: &str,
        address: Address,
    ) -> Result<Option<(Backend, Account)>> {
        let backend = self.backend(Some(token), address);
        match sign_in::account(&backend).await {
            Ok(account) => Ok(self.settings.admits(&account).then_some((backend, account))),
            Err(SignInError::Refused(_)) => Ok(None),
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    /// The login that follows the `stale` one, whoever fetched it; `None` once the grant has ended.
    pub(super) async fn renew_login(
        self: &Arc<Self>,
        grant_id: &str,
        stale: Digest,
    ) -> Result<Option<Login>> {
        let lease = Lease {
            grant_id: grant_id.to_owned(),
            stale,
            holder: random_id(),
            until: Timestamp::now(),
        };
        // A task of its own: a client that hangs up must not cost us a token that has just rotated.
        let gateway = self.clone();
        let renewal = async move { gateway.renew_in_turn(&lease).await };
        self.tasks.spawn(renewal).await?
    }

    /// Finishes the renewals of replicas that died in the middle of one.
    pub(super) async fn adopt_abandoned_renewals(self: &Arc<Self>) -> Result<()> {
        let leases = self.store.list::<Lease>("").await?;
        for lease in leases.into_iter().filter(Lease::is_abandoned) {
            let grant = self.store.get::<Grant>(&lease.grant_id).await?;
            if grant.is_some_and(|it| it.resource != self.settings.resource) {
                continue;
            }
            let gateway = self.clone();
            self.spawn_logged(async move {
                let stale = lease.stale.clone();
                gateway.renew_login(&lease.grant_id, stale).await?;
                lease.release(&gateway.store).await
            });
        }
        Ok(())
    }

    async fn renew_in_turn(&self, lease: &Lease) -> Result<Option<Login>> {
        let deadline = Instant::now() + LONGEST_WAIT;
        let mut is_held = false;
        let outcome = loop {
            let grant = self.store.get::<Grant>(&lease.grant_id).await?;
            let Some(grant) = grant.filter(Grant::is_live) else {
                break Ok(None);
            };
            if Digest::of(&grant.sealed_login) != lease.stale {
                break self.open_login(&grant).map(Some);
            }
            if is_held {
                break tokio::select! {
                    outcome = self.replace_login(&grant) => outcome,
                    never = self.keep_holding(lease) => never,
                };
            }
            // Read once more with the lease in hand, as its last holder may just have finished.
            is_held = lease.hold(&self.store).await?;
            if !is_held {
                if Instant::now() > deadline {
                    bail!("another renewal of this login has not finished");
                }
                sleep(POLL).await;
            }
        };
        if is_held {
            lease.release(&self.store).await?;
        }
        outcome
    }

    async fn keep_holding<Never>(&self, lease: &Lease) -> Never {
        loop {
            sleep(HEARTBEAT).await;
            if let Err(error) = lease.hold(&self.store).await {
                log(format_args!("cannot extend a renewal's lease: {error:#}"));
            }
        }
    }

    async fn replace_login(&self, grant: &Grant) -> Result<Option<Login>> {
        let old = self.open_login(grant)?;
        let backend = self.backend(Some(&old.token), Address(grant.address));
        let login = match sign_in::renew(&backend, &old).await {
            Ok(login) => login,
            Err(SignInError::Refused(_)) => {
                self.end_grant(&grant.id, "its login is refused").await?;
                return Ok(None);
            }
            Err(unavailable) => return Err(unavailable.into()),
        };
        // Saved into an ended grant too, so that signing out uses the token that counts.
        let save = |found: Option<Grant>| match found {
            Some(mut grant) => {
                grant.sealed_login = self.seal_login(&grant.id, &login);
                grant.renew_login_at = login.renew_at;
                let is_live = grant.is_live();
                (Change::Put(grant), is_live)
            }
            None => (Change::Keep, false),
        };
        let deadline = Instant::now() + LONGEST_WAIT;
        let is_live = loop {
            match self.store.update(&grant.id, save).await {
                // The new token exists only here, so it is worth waiting for the store.
                Err(_) if Instant::now() < deadline => sleep(HEARTBEAT).await,
                saved => break saved?,
            }
        };
        self.agenda.add(&grant.id, login.renew_at);
        Ok(is_live.then_some(login))
    }
}
