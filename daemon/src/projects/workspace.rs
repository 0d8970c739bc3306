//! A project directory that sessions work in, with a current view of its files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::files::{Stamps, kind_of};
use super::watcher::Watcher;
use super::{DevServer, Files, liveness, read_small};

/// How long we trust what a watch may miss: a process's life, a link's target, a network mount.
const UNWATCHED_TRUST: Duration = Duration::from_millis(50);
/// For the rest: the installed release, and a rewrite that keeps both size and time.
const WATCHED_TRUST: Duration = Duration::from_secs(2);

pub struct Workspace {
    /// Canonical, so that two spellings of a directory are one workspace.
    pub directory: PathBuf,
    watcher: Arc<Watcher>,
    view: Mutex<Option<View>>,
    /// Its PocketBase as last found, and when. No file names one, so the supervisor has to look.
    pocketbase: Mutex<Option<(Instant, DevServer)>>,
}

struct View {
    files: Arc<Files>,
    read_at: Instant,
    stamps: Stamps,
    stamps_checked_at: Instant,
    /// The watcher's count when the files were read, if a watch covers them.
    watched_since: Option<u64>,
    liveness: Option<(Instant, bool)>,
}

impl Workspace {
    pub fn files(&self) -> Arc<Files> {
        self.with_view(|view| view.files.clone())
    }

    /// The server that `state.json` names, if it is alive.
    pub fn dev_server(&self) -> Option<DevServer> {
        self.with_view(|view| {
            let server = view.files.dev_server.as_ref()?;
            let recent = view
                .liveness
                .filter(|(at, _)| at.elapsed() < UNWATCHED_TRUST);
            let (_, is_live) = *view
                .liveness
                .insert(recent.unwrap_or_else(|| (Instant::now(), liveness::is_live(server))));
            is_live.then(|| server.clone())
        })
    }

    pub fn pocketbase(&self) -> Option<DevServer> {
        Some(self.pocketbase.lock().unwrap().as_ref()?.1.clone())
    }

    pub fn has_recent_pocketbase(&self) -> bool {
        let found = self.pocketbase.lock().unwrap();
        found
            .as_ref()
            .is_some_and(|(at, _)| at.elapsed() < UNWATCHED_TRUST)
    }

    pub fn set_pocketbase(&self, server: Option<DevServer>) {
        *self.pocketbase.lock().unwrap() = server.map(|server| (Instant::now(), server));
    }

    /// Makes the next look read the files again, for a caller who knows that they have changed.
    pub fn forget(&self) {
        *self.view.lock().unwrap() = None;
    }

    fn with_view<T>(&self, look: impl FnOnce(&mut View) -> T) -> T {
        let mut slot = self.view.lock().unwrap();
        let changes = self.watcher.changes();
        let watched_since = match &mut *slot {
            // The first look is a session's start, which should not wait for a watch.
            None => None,
            Some(view) => {
                let is_unchanged = view.watched_since == Some(changes);
                let trust = match view.watched_since {
                    Some(_) if !is_unchanged => Duration::ZERO,
                    Some(_) => WATCHED_TRUST,
                    None => UNWATCHED_TRUST,
                };
                if view.read_at.elapsed() < trust && view.has_same_stamps(&self.directory) {
                    return look(view);
                }
                (is_unchanged || self.watcher.watch(&self.directory)).then_some(changes)
            }
        };
        // Taken first, so that a write during the reading shows at the next look.
        let (read_at, stamps) = (Instant::now(), Stamps::of(&self.directory));
        let files = Arc::new(Files::read(&self.directory));
        look(slot.insert(View {
            files,
            read_at,
            stamps,
            stamps_checked_at: read_at,
            watched_since,
            liveness: None,
        }))
    }
}

impl View {
    fn has_same_stamps(&mut self, directory: &Path) -> bool {
        if self.stamps_checked_at.elapsed() < UNWATCHED_TRUST {
            return true;
        }
        self.stamps_checked_at = Instant::now();
        Stamps::of(directory) == self.stamps
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.watcher.release(&self.directory);
    }
}

/// The workspaces that someone holds open.
#[derive(Default)]
pub struct Workspaces {
    watcher: Arc<Watcher>,
    open: Mutex<HashMap<PathBuf, Weak<Workspace>>>,
}

impl Workspaces {
    /// `directory` must be canonical.
    pub fn open(&self, directory: &Path) -> Arc<Workspace> {
        let mut open = self.open.lock().unwrap();
        if let Some(workspace) = open.get(directory).and_then(Weak::upgrade) {
            return workspace;
        }
        open.retain(|_, workspace| workspace.strong_count() > 0);
        let watcher = self.watcher.clone();
        let workspace = Arc::new(Workspace {
            directory: directory.into(),
            watcher,
            view: Mutex::default(),
            pocketbase: Mutex::default(),
        });
        open.insert(directory.into(), Arc::downgrade(&workspace));
        workspace
    }

    pub fn all(&self) -> Vec<Arc<Workspace>> {
        self.open
            .lock()
            .unwrap()
            .values()
            .filter_map(Weak::upgrade)
            .collect()
    }
}

/// The nearest project directory at or above the canonical `start`, and below `home`.
pub fn find_root(start: &Path, home: Option<&Path>) -> Option<PathBuf> {
    for directory in start
        .ancestors()
        .take_while(|&directory| Some(directory) != home)
    {
        if directory.parent().is_some() && kind_of(directory).is_some() {
            return Some(directory.into());
        }
        // A worktree may sit inside its main checkout, and must never act on that.
        if is_git_worktree(directory) {
            break;
        }
    }
    None
}

fn is_git_worktree(directory: &Path) -> bool {
    let link = read_small(&directory.join(".git")).ok().flatten();
    link.is_some_and(|link| String::from_utf8_lossy(&link).contains("/worktrees/"))
}
