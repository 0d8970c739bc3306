//! Gives a call that needs much computing a thread of its own, so that it delays no other session.

use std::future::poll_fn;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;

use crate::json;
use crate::results::ToolResult;
use crate::tools::{Target, Tool};

/// Large arguments are copied, decoded and masked, and a custom tool may run expressions.
pub fn is_needed(tool: &Tool, arguments: &Map<String, Value>) -> bool {
    tool.target != Target::Daemon && (tool.custom.is_some() || json::is_large(arguments))
}

/// Holds `turn` through the call's first step, which fixes its project. Dropping this future cancels
/// the call.
pub async fn run(
    mut call: BoxFuture<'static, ToolResult>,
    mut turn: Option<DropGuard>,
) -> ToolResult {
    let (mut sender, receiver) = oneshot::channel();
    let call = poll_fn(move |context| {
        let _turn = turn.take();
        call.as_mut().poll(context)
    });
    let finish = async move {
        tokio::select! {
            biased;
            () = sender.closed() => {}
            result = call => drop(sender.send(result)),
        }
    };
    let runtime = Handle::current();
    // Not one of the blocking pool, which calls that wait for a backend could use up.
    std::thread::spawn(move || runtime.block_on(finish));
    receiver.await.expect("the call's thread has panicked")
}
