//! Starting a workspace's dev server, and waiting until it really answers.

use std::time::{Duration, Instant};

use super::dev::{self, Presence};
use super::launch::{Launched, Plan};
use super::record::{Phase, Record};
use super::slot::Slot;
use super::{Foreign, Patience, Site, pocketbase, rebase};
use crate::backend::{BaseUrl, Kind, Request};
use crate::blocking;
use crate::results::Failure;
use crate::session::Local;
use crate::tools::Call;

/// A first boot may have to pull a database's image.
const TIME_TO_BOOT: Duration = Duration::from_secs(300);
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
/// How long a server that is not ours may stay silent. It is `rebase dev`'s own patience.
const TIME_FOR_FOREIGN: Duration = Duration::from_secs(30);
/// A backend writes `state.json` as it announces itself, or never.
const TIME_FOR_STATE: Duration = Duration::from_secs(2);
const LAST_WORDS: usize = 25;

pub enum Outset {
    Started {
        pid: u32,
        url: BaseUrl,
        output: String,
        advice: Option<String>,
    },
    AlreadyRunning {
        pid: u32,
        url: BaseUrl,
    },
    Foreign(Foreign),
}

pub struct Start<'a> {
    pub call: &'a Call,
    pub local: &'a Local,
    pub site: Site,
    /// How long the server is to outlive the workspace's last session, if not for good.
    pub linger: Option<Duration>,
}

impl Start<'_> {
    pub async fn run(&self) -> Result<Outset, Failure> {
        let daemon = &self.local.session.daemon;
        let slot = Slot::of_dev_server(&daemon.home, self.site.directory());
        let is_first_boot = !self.site.directory().join("pb_data/data.db").exists();
        let queue = daemon.supervisor.queue(&slot).lock_owned().await;
        let (record, is_new) = match self.presence().await? {
            Presence::Foreign(_) => {
                drop(queue);
                return self.join_foreign().await;
            }
            Presence::Kept(spent) if matches!(spent.phase, Phase::Failing | Phase::Stopping) => {
                dev::stop(&slot, &spent.run).await?;
                self.launch(&slot).await?
            }
            Presence::Kept(record) => (record, false),
            Presence::Absent => self.launch(&slot).await?,
        };
        drop(queue);
        super::tend(daemon);
        self.call
            .progress
            .report(format!("Waiting for {} to answer", record.command));
        let ready = self.until_ready(&slot, &record.run, is_new).await;
        let (pid, url) = match ready {
            Ok(ready) => ready,
            Err(reason) => {
                // Left alone, a failed `rebase dev` would stay for good.
                if is_new {
                    dev::stop(&slot, &record.run).await?;
                }
                return Err(failure(reason, &slot).await);
            }
        };
        slot.renew_lease();
        if !is_new {
            return Ok(Outset::AlreadyRunning { pid, url });
        }
        let advice = match self.site.kind {
            Kind::PocketBase => pocketbase::superuser_advice(&slot, is_first_boot).await,
            Kind::Rebase => self.site.workspace.dev_server().is_none().then(|| {
                "It wrote no .rebase/state.json, so calls reach it only if REBASE_BASE_URL names it.".into()
            }),
        };
        let output = last_words(&slot).await;
        Ok(Outset::Started {
            pid,
            url,
            output,
            advice,
        })
    }

    async fn presence(&self) -> anyhow::Result<Presence> {
        let home = &self.local.session.daemon.home;
        Presence::of(home, &self.site.workspace, self.site.kind).await
    }

    /// The run, and whether it is this call's and not another daemon's.
    async fn launch(&self, slot: &Slot) -> Result<(Record, bool), Failure> {
        self.local.readmit(self.call).await?;
        let configured = self.local.project()?.configured_url();
        let configured = configured.filter(|url| url.is_loopback()).cloned();
        let (site, own_slot, linger) = (self.site.clone(), slot.clone(), self.linger);
        let launched = blocking(move || -> anyhow::Result<_> {
            let invocation = match site.kind {
                Kind::Rebase => rebase::dev_server(site.directory(), &site.environment)?,
                Kind::PocketBase => {
                    let last = own_slot.record()?.and_then(|record| record.url);
                    pocketbase::dev_server(&site, &own_slot, configured.into_iter().chain(last))?
                }
            };
            let plan = Plan::new(own_slot, &site, site.kind.into(), invocation);
            Ok(Plan { linger, ..plan }.launch()?)
        });
        let is_new = match launched.await? {
            Launched::Started => true,
            Launched::Occupied => false,
            Launched::Failed(reason) => {
                return Err(Failure::new(format!(
                    "The dev server could not start: {reason}."
                )));
            }
        };
        let record = slot.record().map_err(anyhow::Error::from)?;
        Ok((
            record.ok_or_else(|| Failure::new("The dev server left no record."))?,
            is_new,
        ))
    }

    /// The server's pid and URL, or what to say of it after "The dev server".
    async fn until_ready(
        &self,
        slot: &Slot,
        run: &str,
        is_new: bool,
    ) -> Result<(u32, BaseUrl), &'static str> {
        let deadline = Instant::now() + TIME_TO_BOOT;
        let mut announced_at = None;
        let mut patience = Patience::default();
        while Instant::now() < deadline {
            let record = slot.live_record().filter(|record| record.run == run);
            let record = record.ok_or("ended before it answered")?;
            let announced = match record.phase {
                Phase::Failing => return Err("did not boot"),
                Phase::Restarting if is_new => return Err("exited before it answered"),
                Phase::Stopping => return Err("was stopped before it answered"),
                Phase::Running => record.url,
                _ => None,
            };
            let url = match self.site.kind {
                Kind::PocketBase => announced,
                Kind::Rebase => self.url_in_state().or(announced.filter(|_| {
                    announced_at.get_or_insert_with(Instant::now).elapsed() > TIME_FOR_STATE
                })),
            };
            if let Some((pid, url)) = record.pid.zip(url)
                && self.answers(&url).await
            {
                return Ok((pid, url));
            }
            patience.pause().await;
        }
        Err("did not answer within 5 minutes")
    }

    async fn join_foreign(&self) -> Result<Outset, Failure> {
        self.call
            .progress
            .report("Waiting for the dev server in a terminal to answer");
        let deadline = Instant::now() + TIME_FOR_FOREIGN;
        loop {
            let Presence::Foreign(foreign) = self.presence().await? else {
                return Box::pin(self.run()).await;
            };
            if let Some(url) = &foreign.url
                && self.answers(url).await
            {
                return Ok(Outset::Foreign(foreign));
            }
            if Instant::now() > deadline {
                let pid = foreign.pid;
                return Err(Failure::new(format!(
                    "A dev server was started in a terminal (PID {pid}), and it does not answer on loopback."
                ))
                .advise("Its output is there. Ask a person to fix it, or to stop it with Ctrl-C."));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    fn url_in_state(&self) -> Option<BaseUrl> {
        self.site.workspace.forget();
        Some(self.site.workspace.dev_server()?.url)
    }

    /// Any status will do: a backend with an entry point of its own may lack the route.
    async fn answers(&self, url: &BaseUrl) -> bool {
        let (session, kind) = (&self.local.session, self.site.kind);
        let Ok(mut backend) = session.context.guest(&session.daemon, kind, url).await else {
            return false;
        };
        backend.deadline = TIME_TO_ANSWER;
        let route = match kind {
            Kind::Rebase => "/livez",
            Kind::PocketBase => "/api/health",
        };
        backend.send(Request::get(route)).await.is_ok()
    }
}

async fn failure(reason: &str, slot: &Slot) -> Failure {
    let output = last_words(slot).await;
    let was_slow = output.contains("has not started after");
    let failure = Failure::new(format!("The dev server {reason}."))
        .with_detail(output)
        .advise("Fix the cause, then start it again. rebase_dev_logs has the whole output.");
    if !was_slow {
        return failure;
    }
    failure.advise("If it is only slow, a person can raise REBASE_DEV_READY_TIMEOUT_MS.")
}

/// The end of the log, less the stack frames that would crowd out an error's message.
async fn last_words(slot: &Slot) -> String {
    let log = slot.log();
    blocking(move || {
        let is_telling = |line: &str| !line.trim().is_empty() && !line.contains("    at ");
        log.read_from(0)
            .last_lines(LAST_WORDS, usize::MAX, is_telling)
            .0
    })
    .await
}
