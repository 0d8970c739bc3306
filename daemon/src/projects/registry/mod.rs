//! What outlives the daemon: registered projects, each workspace's choice, and policies. Reads come
//! from memory. A change is on disk before it is visible or acknowledged.

mod snapshot;
mod state;
mod store;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};

pub use state::{Change, State};

use crate::results::Failure;
use store::Store;

#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    state: RwLock<State>,
    /// Its lock also puts changes in order.
    store: Mutex<Store>,
    loaded: tokio::sync::OnceCell<()>,
    is_read_only: bool,
}

impl Registry {
    pub fn new(directory: PathBuf, is_read_only: bool) -> Self {
        Self(Arc::new(Shared {
            state: RwLock::default(),
            store: Mutex::new(Store::new(directory)),
            loaded: tokio::sync::OnceCell::new(),
            is_read_only,
        }))
    }

    /// Reads the store the first time. A store that cannot be read leaves a [`State::problem`].
    pub async fn load(&self) {
        self.0.loaded.get_or_init(|| self.catch_up()).await;
    }

    /// Reads the store again if another daemon has changed it.
    pub async fn catch_up(&self) {
        if self.0.store.lock().unwrap().is_current() {
            return;
        }
        let shared = self.0.clone();
        crate::blocking(move || {
            let (mut state, mut store) = (State::default(), shared.store.lock().unwrap());
            match store.read() {
                Ok(changes) => changes.into_iter().for_each(|change| state.apply(change)),
                Err(problem) => {
                    crate::log::write(&problem);
                    state.problem = Some(problem);
                    state.keep_restrictions(store.last_known());
                }
            }
            *shared.state.write().unwrap() = state;
        })
        .await;
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.0.state.read().unwrap()
    }

    /// Makes the changes that `decide` derives from the current state, all or none.
    pub async fn update<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&State) -> Result<(Vec<Change>, T), Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.check_writable()?;
        let registry = self.clone();
        // Disk and memory change in one piece of work, which no cancellation can split.
        crate::blocking(move || {
            let mut store = registry.0.store.lock().unwrap();
            let (changes, value) = decide(&registry.state())?;
            if !changes.is_empty() {
                store.write(&changes).map_err(|error| {
                    Failure::new(format!("The registry could not be saved: {error:#}."))
                })?;
                let mut state = registry.0.state.write().unwrap();
                changes.into_iter().for_each(|change| state.apply(change));
            }
            Ok(value)
        })
        .await
    }

    pub fn check_writable(&self) -> Result<(), Failure> {
        if self.0.is_read_only {
            return Err(Failure::new(
                "This session could not reach the shared daemon, so it has only the default project.",
            ));
        }
        self.state()
            .problem
            .as_ref()
            .map_or(Ok(()), |problem| Err(Failure::new(problem)))
    }
}
