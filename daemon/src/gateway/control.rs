//! How an operator's order reaches the store.
//!
//! Only one process can open the embedded store, so a running gateway takes orders on a socket in
//! its data directory. Otherwise, and always with PostgreSQL, the command opens the store itself.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rebase_mcp_proto::{
    Home,
    frame::json_line,
    platform::{Stream, connect, with_deadline},
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::{
    Gateway,
    operator::Order,
    store::{Location, Store},
};
use crate::{
    ipc::{Lines, Reader, Writer},
    platform::Listener,
};

const DEADLINE: Duration = Duration::from_secs(60);

fn home(directory: &Path) -> Home {
    Home::at(&directory.join("control"))
}

/// The store must be open already: its lock is what makes an existing socket a stale one.
pub(super) fn listen(location: &Location) -> Result<Option<Listener>> {
    let Location::Directory(directory) = location else {
        return Ok(None);
    };
    let socket = home(directory).socket();
    let listener = Listener::open(&socket, false);
    listener
        .map(Some)
        .with_context(|| format!("cannot listen on {}", socket.display()))
}

/// Never returns.
pub(super) async fn answer(gateway: &Arc<Gateway>, listener: Option<Listener>) {
    let Some(listener) = listener else {
        return std::future::pending().await;
    };
    loop {
        match listener.accept().await {
            Ok((input, output)) => gateway.spawn_logged(obey(gateway.clone(), input, output)),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn obey(gateway: Arc<Gateway>, input: Reader, mut output: Writer) -> Result<()> {
    let line = Lines::new(input).next().await.unwrap_or_default();
    let outcome = match serde_json::from_slice::<Order>(&line) {
        Ok(order) => order
            .execute(&gateway.store)
            .await
            .map_err(|it| format!("{it:#}")),
        Err(_) => Err("the running gateway is of another version; restart it".to_owned()),
    };
    output.write_all(&json_line(&outcome)?).await?;
    // The logins of connections that have just ended are signed out now, not within the minute.
    gateway.survey().await
}

pub async fn send(location: &Location, order: Order) -> Result<Value> {
    if let Location::Directory(directory) = location {
        // A command has nothing else to do meanwhile, so this may block.
        if let Ok(stream) = connect(&home(directory).socket()) {
            return with_deadline(&stream, DEADLINE, || ask(&stream, &order));
        }
        ensure!(
            directory.join("store").exists() || matches!(order, Order::AddClient { .. }),
            "no gateway has used {}; give the --data-dir or --database-url that it runs with",
            directory.display()
        );
    }
    order.execute(&Store::open(location).await?).await
}

fn ask(mut stream: &Stream, order: &Order) -> Result<Value> {
    stream.write_all(&json_line(order)?)?;
    let mut line = String::new();
    let answer = BufReader::new(stream).read_line(&mut line);
    answer.context("the running gateway did not answer")?;
    let outcome: Result<Value, String> =
        serde_json::from_str(&line).context("the gateway left before it answered")?;
    outcome.map_err(anyhow::Error::msg)
}
