//! One file-system watcher for all open workspaces. It only counts changes; reading is on demand.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use notify::event::ModifyKind;
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};

use super::files::WATCHED;

#[derive(Default)]
pub struct Watcher {
    changes: Arc<AtomicU64>,
    watches: Mutex<Watches>,
}

#[derive(Default)]
struct Watches {
    /// Started by the first watch, since it costs a thread.
    backend: Option<RecommendedWatcher>,
    /// Workspaces can nest, so a directory may be watched for several.
    users: HashMap<PathBuf, Vec<PathBuf>>,
}

impl Watcher {
    /// Grows whenever a file that matters may have changed.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// Watches directories and not files, which may not exist yet or be replaced. Call it again
    /// after a change, for the directories that have appeared. Returns whether all are covered.
    pub fn watch(&self, workspace: &Path) -> bool {
        let Watches { backend, users } = &mut *self.watches.lock().unwrap();
        if backend.is_none() {
            let changes = self.changes.clone();
            let count = move |event: notify::Result<Event>| {
                if event.map_or(true, |event| matters(&event)) {
                    changes.fetch_add(1, Ordering::Release);
                }
            };
            let config = Config::default().with_event_kinds(EventKindMask::CORE);
            *backend = RecommendedWatcher::new(count, config).ok();
        }
        let Some(backend) = backend else { return false };
        let directories = WATCHED.map(|name| workspace.join(name));
        workspace.is_dir()
            && directories
                .into_iter()
                .filter(|directory| directory.is_dir())
                .all(|directory| {
                    let is_watched = backend
                        .watch(&directory, RecursiveMode::NonRecursive)
                        .is_ok();
                    let users = users.entry(directory).or_default();
                    if !users.iter().any(|user| user == workspace) {
                        users.push(workspace.into());
                    }
                    is_watched
                })
    }

    pub fn release(&self, workspace: &Path) {
        let Watches {
            backend: Some(backend),
            users,
        } = &mut *self.watches.lock().unwrap()
        else {
            return;
        };
        for directory in WATCHED.map(|name| workspace.join(name)) {
            let Some(others) = users.get_mut(&directory) else {
                continue;
            };
            others.retain(|user| user != workspace);
            if others.is_empty() {
                users.remove(&directory);
                let _ = backend.unwatch(&directory);
            }
        }
    }
}

/// Anything that appears or goes may be a project marker; of the writes, only two files count.
fn matters(event: &Event) -> bool {
    let is_read = |path: &PathBuf| path.ends_with(".env") || path.ends_with("state.json");
    let is_write =
        matches!(event.kind, EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)));
    !event.kind.is_access() && (!is_write || event.paths.iter().any(is_read))
}
