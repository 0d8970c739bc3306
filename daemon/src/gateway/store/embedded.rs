//! The store of a single gateway: a sled database in its data directory.

use std::path::Path;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;

const CACHE_BYTES: u64 = 32 << 20;

pub struct Embedded(sled::Db);

impl Embedded {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join("store");
        rebase_mcp_proto::platform::create_private_directory(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        sled::Config::new()
            .path(path)
            .cache_capacity(CACHE_BYTES)
            .open()
            .map(Self)
            .with_context(|| {
                format!(
                    "cannot open the store in {}; each gateway needs a --data-dir of its own",
                    directory.display()
                )
            })
    }

    pub fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key)?.map(|value| value.to_vec()))
    }

    pub async fn scan(&self, prefix: String) -> Result<Vec<Vec<u8>>> {
        let values = self.0.scan_prefix(prefix).values();
        spawn_blocking(move || values.map(|value| Ok(value?.to_vec())).collect()).await?
    }

    pub async fn swap(&self, key: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        if self.0.compare_and_swap(key, old, new)?.is_err() {
            return Ok(false);
        }
        let database = self.0.clone();
        spawn_blocking(move || database.flush()).await??;
        Ok(true)
    }
}
