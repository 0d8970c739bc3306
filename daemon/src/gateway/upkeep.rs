//! Background work: renewing the logins of idle connections, and signing out ended ones.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use futures_util::StreamExt;
use jiff::Timestamp;
use tokio::time::{MissedTickBehavior, interval};

use super::{Gateway, address::Address, grants::Grant, log, secrets::Digest};
use crate::backend::sign_in::{self, SignInError};

const TICK: Duration = Duration::from_secs(1);
/// How often the store is read for grants that other replicas or the operator changed.
const SURVEY: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 8;
/// How long after its login was due an ended grant still waits for the backend to sign it out.
const SIGN_OUT_PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// No gateway has renewed such a grant's login, as happens when the public URL changes.
const ORPHANED: Duration = Duration::from_secs(90 * 24 * 3600);

/// The grants that need attention before the next survey.
#[derive(Default)]
pub struct Agenda(Mutex<HashMap<String, Timestamp>>);

impl Agenda {
    pub fn add(&self, grant_id: &str, at: Timestamp) {
        if at < Timestamp::now() + SURVEY * 2 {
            let mut entries = self.0.lock().expect("the agenda does not panic");
            let entry = entries.entry(grant_id.to_owned()).or_insert(at);
            *entry = at.min(*entry);
        }
    }

    fn take_due(&self) -> Vec<String> {
        let now = Timestamp::now();
        let mut entries = self.0.lock().expect("the agenda does not panic");
        let due = entries.extract_if(|_, at| *at <= now);
        due.map(|(grant_id, _)| grant_id).collect()
    }
}

impl Gateway {
    /// Never returns. The three jobs run side by side, so that a slow backend delays only one.
    pub(super) async fn keep_up(self: &Arc<Self>) {
        tokio::join!(
            every(SURVEY, || self.survey()),
            every(TICK, || self.adopt_abandoned_renewals()),
            every(TICK, || async {
                let tend = |id: String| async move { report(self.tend(&id).await) };
                let due = futures_util::stream::iter(self.agenda.take_due());
                due.for_each_concurrent(AT_ONCE, tend).await;
                Ok(())
            }),
        );
    }

    /// Stops a grant's tokens now. Its backend login is signed out a moment later.
    pub(super) async fn end_grant(&self, id: &str, reason: &str) -> Result<()> {
        if Grant::end(&self.store, id).await? {
            log(format_args!("connection {id} ended: {reason}"));
            self.agenda.add(id, Timestamp::now());
        }
        Ok(())
    }

    pub(super) fn spawn_logged(&self, work: impl Future<Output = Result<()>> + Send + 'static) {
        self.tasks.spawn(async { report(work.await) });
    }

    pub(super) fn schedule(&self, grant: &Grant) {
        let end = grant.ends_at.unwrap_or(Timestamp::MAX);
        self.agenda.add(&grant.id, end.min(grant.renew_login_at));
    }

    pub(super) async fn survey(&self) -> Result<()> {
        self.limits.forget_finished_windows();
        for grant in self.store.list::<Grant>("").await? {
            // Another gateway's login must not be sent to this one's backend.
            if grant.resource == self.settings.resource {
                self.schedule(&grant);
            } else if grant.renew_login_at + ORPHANED < Timestamp::now() {
                self.store.remove::<Grant>(&grant.id).await?;
            }
        }
        Ok(())
    }

    async fn tend(self: &Arc<Self>, id: &str) -> Result<()> {
        let Some(grant) = self.store.get::<Grant>(id).await? else {
            return Ok(());
        };
        if !grant.is_live() {
            self.sign_out(&grant).await
        } else if grant.renew_login_at <= Timestamp::now() {
            let stale = Digest::of(&grant.sealed_login);
            self.renew_login(id, stale).await.map(drop)
        } else {
            self.schedule(&grant);
            Ok(())
        }
    }

    async fn sign_out(&self, grant: &Grant) -> Result<()> {
        let backend = self.backend(None, Address(grant.address));
        let outcome = sign_in::sign_out(&backend, &self.open_login(grant)?).await;
        if let Err(unavailable @ SignInError::Unavailable(_)) = outcome
            && Timestamp::now() < grant.renew_login_at + SIGN_OUT_PATIENCE
        {
            return Err(unavailable.into());
        }
        self.store.remove::<Grant>(&grant.id).await.map(drop)
    }
}

async fn every<Job: Future<Output = Result<()>>>(period: Duration, job: impl Fn() -> Job) {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        report(job().await);
    }
}

fn report(outcome: Result<()>) {
    if let Err(error) = outcome {
        log(format_args!("upkeep will try again: {error:#}"));
    }
}
