//! Long work. It reports progress, and becomes a job when its caller can wait no longer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::results::{self, Failure, Output, ToolResult};
use crate::session::Session;
use crate::tools::{Caller, JOB_WAIT, Progress, Tool};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const RESULT_LIFE: Duration = Duration::from_secs(1800);

/// Tells the client that work goes on: the seconds so far, and the latest word from it.
pub type Reporter<'a> = Option<&'a (dyn Fn(u64, Option<String>) -> BoxFuture<'static, ()> + Sync)>;

type Work = BoxFuture<'static, ToolResult>;

#[derive(Clone, Default)]
pub struct Jobs {
    table: Arc<Mutex<HashMap<String, Job>>>,
    /// The long work that changes something, which a leaving daemon waits for.
    pub changing: TaskTracker,
}

#[derive(Clone)]
pub struct Job {
    pub tool: String,
    pub progress: Progress,
    pub result: watch::Receiver<Option<ToolResult>>,
}

impl Jobs {
    /// Dropping this future cancels the work, unless it is a change whose client has merely left.
    pub async fn run(
        &self,
        session: &Arc<Session>,
        tool: &Tool,
        progress: Progress,
        work: Work,
        reporter: Reporter<'_>,
    ) -> ToolResult {
        let changing = tool.effect.changes().then(|| self.changing.token());
        let work = Box::pin(async move {
            let _changing = changing;
            work.await
        });
        let mut running = Running {
            jobs: self,
            session,
            tool,
            progress: progress.clone(),
            work: Some(work),
        };
        // Waiting for a job keeps to the same time by itself, and must not become a job in turn.
        let wait = if tool.name == JOB_WAIT {
            Duration::MAX
        } else {
            session.settings.wait
        };
        if let Some(work) = &mut running.work {
            tokio::select! {
                biased;
                result = work => {
                    running.work = None;
                    return result;
                }
                () = tokio::time::sleep(wait) => {}
                () = report(&progress, reporter) => {}
            }
        }
        let id = running.detach();
        results::render(Ok(still_running(&tool.name, &id)), &session.framing())
    }

    pub fn find(&self, id: &str) -> Result<Job, Failure> {
        self.table.lock().unwrap().get(id).cloned().ok_or_else(|| {
            Failure::new(format!("There is no job {}.", results::quoted(id))).advise(
                "A result is kept for 30 minutes, and not across a restart of the daemon. \
                 `rebase-mcpd log` shows how a change ended.",
            )
        })
    }

    pub fn is_empty(&self) -> bool {
        self.table.lock().unwrap().is_empty()
    }
}

pub fn still_running(tool: &str, id: &str) -> Output {
    Output::message(format!(
        "{tool} is still running, as job {id}. Do not start it again: call {JOB_WAIT} with \
         {{\"jobId\":\"{id}\"}} for its result."
    ))
}

async fn report(progress: &Progress, reporter: Reporter<'_>) {
    let Some(reporter) = reporter else {
        return std::future::pending().await;
    };
    let started = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        reporter(started.elapsed().as_secs(), progress.latest()).await;
    }
}

struct Running<'a> {
    jobs: &'a Jobs,
    session: &'a Session,
    tool: &'a Tool,
    progress: Progress,
    work: Option<Work>,
}

impl Running<'_> {
    fn detach(&mut self) -> String {
        let id = format!("job-{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        let Some(work) = self.work.take() else {
            return id;
        };
        let (finish, result) = watch::channel(None);
        let job = Job {
            tool: self.tool.name.to_string(),
            progress: self.progress.clone(),
            result,
        };
        let (table, key) = (self.jobs.table.clone(), id.clone());
        table.lock().unwrap().insert(id.clone(), job);
        let work = tokio::spawn(work);
        tokio::spawn(async move {
            let lost = ToolResult {
                text: "Error: The job failed unexpectedly.".into(),
                is_error: true,
                ..Default::default()
            };
            finish.send_replace(Some(work.await.unwrap_or(lost)));
            tokio::time::sleep(RESULT_LIFE).await;
            table.lock().unwrap().remove(&key);
        });
        id
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.tool.effect.changes() && self.session.has_left() && !std::thread::panicking() {
            self.detach();
        }
    }
}
