//! One connection, from its greeting to whichever service it asks for.

use std::sync::Arc;
use std::time::Duration;

use rebase_mcp_proto::frame::json_line;
use rebase_mcp_proto::handshake::{Hello, PROTOCOL, Purpose, Welcome};
use rebase_mcp_proto::{is_newer, version};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::{Lines, Reader, Writer};
use crate::daemon::Daemon;
use crate::mcp::{self, Outbox};
use crate::session::Session;
use crate::{control, log};

const GREETING_PATIENCE: Duration = Duration::from_secs(10);

pub async fn serve(
    daemon: Arc<Daemon>,
    input: Reader,
    mut output: Writer,
    leaving: CancellationToken,
) {
    let mut lines = Lines::new(input);
    let Ok(Some(line)) = tokio::time::timeout(GREETING_PATIENCE, lines.next()).await else {
        return;
    };
    let hello: Hello = match serde_json::from_slice(&line) {
        Ok(hello) => hello,
        Err(_) => {
            return welcome(
                &daemon,
                &mut output,
                Err("the greeting is not one that it knows".into()),
            )
            .await;
        }
    };
    let is_from_newer = is_newer(&hello.version, version());
    if is_from_newer {
        *daemon.newer_shim.lock().unwrap() = Some(hello.version.clone());
    }
    if hello.purpose == Purpose::HandOver {
        if is_from_newer && !daemon.options.managed {
            daemon.leave(&format!("handing over to {}", hello.version));
        }
        return welcome(&daemon, &mut output, Ok(Vec::new())).await;
    }
    if hello.protocol > PROTOCOL {
        let refusal = format!(
            "the daemon ({}) is too old for this program; run `rebase-mcpd restart`",
            version()
        );
        return welcome(&daemon, &mut output, Err(refusal)).await;
    }
    if hello.purpose == Purpose::Control {
        welcome(&daemon, &mut output, Ok(Vec::new())).await;
        return control::serve(&daemon, hello, lines, output).await;
    }

    let (outbox, queue) = Outbox::new();
    let for_resume = outbox.clone();
    match Session::open(&daemon, hello, move |memory| for_resume.resume(&memory)).await {
        Ok(session) => {
            daemon.add_session(session.clone());
            let mut warnings = session.warnings.clone();
            warnings.extend(session.catalog().problem.clone());
            welcome(&daemon, &mut output, Ok(warnings)).await;
            let announce = async {
                leaving.cancelled().await;
                outbox.leaving();
                std::future::pending().await
            };
            // The writer only ends when the shim is gone, and the service then ends by itself.
            let write = async {
                queue.write_to(output).await;
                std::future::pending().await
            };
            tokio::select! {
                () = mcp::serve(session.clone(), lines, outbox.clone()) => session.leave(),
                () = announce => {}
                () = write => {}
            }
        }
        Err(failure) => {
            log::write("Refused a session with unusable settings");
            welcome(&daemon, &mut output, Err(failure.to_string())).await;
        }
    }
}

/// Answers the greeting, with warnings or with a refusal.
async fn welcome(daemon: &Daemon, output: &mut Writer, verdict: Result<Vec<String>, String>) {
    let welcome = Welcome {
        version: version().into(),
        pid: std::process::id(),
        managed: daemon.options.managed,
        refusal: verdict.as_ref().err().cloned(),
        warnings: verdict.unwrap_or_default(),
    };
    if let Ok(line) = json_line(&welcome) {
        let _ = output.write_all(&line).await;
        let _ = output.flush().await;
    }
}
