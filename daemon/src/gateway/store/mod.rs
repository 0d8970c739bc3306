//! Where the gateway keeps its records: three operations over sled or PostgreSQL.

mod embedded;
mod platform;
mod postgres;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use embedded::Embedded;
use postgres::Postgres;

const FORMAT: u32 = 1;

/// Which store to open.
pub enum Location {
    Directory(PathBuf),
    Database(String),
}

/// A value that is stored as JSON under `KIND/id`.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

/// What [`Store::update`] should do with the record that it has just read.
pub enum Change<T> {
    Keep,
    Put(T),
    Remove,
}

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
}

impl Record for Format {
    const KIND: &'static str = "format";
}

pub enum Store {
    Embedded(Embedded),
    Postgres(Postgres),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        let store = match location {
            Location::Directory(directory) => Self::Embedded(Embedded::open(directory)?),
            Location::Database(url) => Self::Postgres(Postgres::open(url).await?),
        };
        store.insert("", Format { version: FORMAT }).await?;
        let found = store.get::<Format>("").await?.map_or(0, |it| it.version);
        ensure!(
            found <= FORMAT,
            "the store has format {found}, and this version reads format {FORMAT}; upgrade rebase-mcpd"
        );
        Ok(store)
    }

    pub async fn check_health(&self) -> Result<()> {
        self.get::<Format>("").await.map(drop)
    }

    pub async fn get<T: Record>(&self, id: &str) -> Result<Option<T>> {
        // Ids come from requests, and PostgreSQL's text cannot hold this one.
        if id.contains('\0') {
            return Ok(None);
        }
        let bytes = self.read(&key::<T>(id)).await?;
        bytes.as_deref().map(decode).transpose()
    }

    /// Every record whose id starts with `prefix`, in the order of their ids.
    pub async fn list<T: Record>(&self, prefix: &str) -> Result<Vec<T>> {
        let prefix = key::<T>(prefix);
        let values = match self {
            Self::Embedded(store) => store.scan(prefix).await?,
            Self::Postgres(store) => store.scan(&prefix).await?,
        };
        values.iter().map(|bytes| decode(bytes)).collect()
    }

    /// Stores `record` unless the id is taken, and says whether it did.
    pub async fn insert<T: Record>(&self, id: &str, record: T) -> Result<bool> {
        let bytes = serde_json::to_vec(&record)?;
        self.swap(&key::<T>(id), None, Some(&bytes)).await
    }

    /// Says whether there was such a record.
    pub async fn remove<T: Record>(&self, id: &str) -> Result<bool> {
        self.update(id, |found: Option<T>| (Change::Remove, found.is_some()))
            .await
    }

    /// Reads, decides and writes as one step. `decide` runs again when another writer came between.
    pub async fn update<T: Record, Answer>(
        &self,
        id: &str,
        mut decide: impl FnMut(Option<T>) -> (Change<T>, Answer),
    ) -> Result<Answer> {
        let key = key::<T>(id);
        loop {
            let old = self.read(&key).await?;
            let (change, answer) = decide(old.as_deref().map(decode).transpose()?);
            let new = match change {
                Change::Keep => return Ok(answer),
                Change::Put(record) => Some(serde_json::to_vec(&record)?),
                Change::Remove => None,
            };
            if old == new || self.swap(&key, old.as_deref(), new.as_deref()).await? {
                return Ok(answer);
            }
        }
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Embedded(store) => store.read(key),
            Self::Postgres(store) => store.read(key).await,
        }
    }

    async fn swap(&self, key: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        match self {
            Self::Embedded(store) => store.swap(key, old, new).await,
            Self::Postgres(store) => store.swap(key, old, new).await,
        }
    }
}

fn key<T: Record>(id: &str) -> String {
    format!("{}/{id}", T::KIND)
}

fn decode<T: Record>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).with_context(|| format!("a stored {} is damaged", T::KIND))
}
