//! Keeps calls that a client sends together behind the switch, addition or removal that they depend
//! on. An addition can wait long for the keychain, so calls to other projects go ahead of it.

use std::sync::Mutex;

use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Default)]
pub struct Turns(Mutex<Vec<Turn>>);

#[derive(Clone)]
pub struct Turn {
    /// The project that is being added or removed. A switch has none, since it concerns every call.
    /// Nor has a call on its way to another thread, which nothing may overtake.
    project: Option<String>,
    done: CancellationToken,
}

impl Turns {
    /// The changes that are under way, oldest first.
    pub fn open(&self) -> Vec<Turn> {
        let mut turns = self.0.lock().unwrap();
        turns.retain(|turn| !turn.done.is_cancelled());
        turns.clone()
    }

    /// Announces a change, which lasts as long as the guard.
    pub fn take(&self, project: Option<&str>) -> DropGuard {
        let done = CancellationToken::new();
        self.0.lock().unwrap().push(Turn {
            project: project.map(String::from),
            done: done.clone(),
        });
        done.drop_guard()
    }

    /// Keeps a later switch behind a call that is waiting, since the two may be woken in any order.
    /// No project has this name, so no ordinary call waits for it.
    pub fn hold_place(&self) -> DropGuard {
        self.take(Some(""))
    }
}

/// Waits for the switches among `earlier`, and then for the changes to the project that the call
/// turns out to reach. A listing or a switch reaches no single project, and waits for them all.
pub async fn wait(earlier: Vec<Turn>, reached: impl FnOnce() -> Option<String>) {
    if earlier.is_empty() {
        return;
    }
    for switch in earlier.iter().filter(|turn| turn.project.is_none()) {
        switch.done.cancelled().await;
    }
    let reached = reached();
    for turn in earlier {
        if reached.is_none() || reached == turn.project {
            turn.done.cancelled().await;
        }
    }
}
