//! A grant: one person's connection of one client, with its tokens and its backend login.
//!
//! Everything about a connection is one record, and each token names that record. So a request
//! costs one read, and a rotation or a disconnect is one atomic write.

use std::net::IpAddr;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{
    scopes::Scopes,
    secrets::{Digest, random_id, random_secret},
    store::{Change, Record, Store},
};

const ID_LENGTH: usize = 32;
const PERSON_LENGTH: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub resource: String,
    pub client_id: String,
    pub client_name: String,
    pub account_id: String,
    pub account_name: String,
    /// Where the person consented. Background renewals tell the backend this address.
    pub address: IpAddr,
    pub scopes: Scopes,
    /// The gateway was read-only, so the consent page described `full` as reading.
    pub is_full_for_reading: bool,
    pub granted_at: Timestamp,
    pub refreshed_at: Timestamp,
    /// Once this has passed, the grant only waits for its login to be signed out.
    pub ends_at: Option<Timestamp>,
    pub sealed_login: String,
    pub renew_login_at: Timestamp,
    pub code: Code,
    /// Absent until the code is exchanged.
    pub refresh: Option<Refresh>,
    pub access: Vec<Access>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Code {
    pub digest: Digest,
    pub challenge: Digest,
    pub redirect_uri: String,
}

/// Every refresh token of a grant carries the same family secret beside its own. That marks any
/// spent one as a reuse, however old, without a list of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refresh {
    pub family: Digest,
    pub current: Digest,
    /// The token that `current` replaced, until the answer that carries `current` has been sent.
    pub unanswered: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    pub digest: Digest,
    pub scopes: Scopes,
    pub expires_at: Timestamp,
}

impl Record for Grant {
    const KIND: &'static str = "grant";
}

impl Grant {
    /// An id starts with a hash of its person, so that their grants are one range of the store.
    pub fn new_id(resource: &str, account_id: &str) -> String {
        person_prefix(resource, account_id) + &random_id()[PERSON_LENGTH..]
    }

    pub fn is_live(&self) -> bool {
        self.ends_at.is_none_or(|end| Timestamp::now() < end)
    }

    pub fn is_connected(&self) -> bool {
        self.is_live() && self.refresh.is_some()
    }

    pub fn access_for(&self, token: &str) -> Option<&Access> {
        let digest = Digest::of(token);
        let access = self.access.iter().find(|it| it.digest == digest)?;
        (Timestamp::now() < access.expires_at).then_some(access)
    }

    /// Whether `token` is a refresh token of this grant, spent or not.
    pub fn is_in_family(&self, token: &str) -> bool {
        let family = Digest::of(family_of(token));
        self.refresh.as_ref().is_some_and(|it| it.family == family)
    }

    pub async fn of_person(store: &Store, resource: &str, account_id: &str) -> Result<Vec<Self>> {
        let mut grants: Vec<Self> = store.list(&person_prefix(resource, account_id)).await?;
        grants.retain(|it| it.account_id == account_id && it.resource == resource && it.is_live());
        Ok(grants)
    }

    /// Applies `edit` to a live grant. `None` from it, or no such grant, leaves the store alone.
    pub async fn edit<Answer>(
        store: &Store,
        id: &str,
        mut edit: impl FnMut(&mut Self) -> Option<Answer>,
    ) -> Result<Option<Answer>> {
        let decide = |found: Option<Self>| {
            if let Some(mut grant) = found.filter(Self::is_live)
                && let Some(answer) = edit(&mut grant)
            {
                return (Change::Put(grant), Some(answer));
            }
            (Change::Keep, None)
        };
        store.update(id, decide).await
    }

    /// Stops every token of the grant at once, and says whether it was live.
    pub async fn end(store: &Store, id: &str) -> Result<bool> {
        // The epoch, so that a replica whose clock is behind agrees.
        let end = |grant: &mut Self| {
            grant.ends_at = Some(Timestamp::UNIX_EPOCH);
            Some(())
        };
        Ok(Self::edit(store, id, end).await?.is_some())
    }
}

fn person_prefix(resource: &str, account_id: &str) -> String {
    let hash = Sha256::digest(format!("{resource} {account_id}"));
    let bytes = hash.iter().take(PERSON_LENGTH / 2);
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

/// The kinds of token. Each reads `<prefix><grant id>.<secret>`, and only its hash is stored.
#[derive(Clone, Copy)]
pub enum Token {
    Code,
    Access,
    Refresh,
}

impl Token {
    fn prefix(self) -> &'static str {
        match self {
            Self::Code => "mcp_ac_",
            Self::Access => "mcp_at_",
            Self::Refresh => "mcp_rt_",
        }
    }

    pub fn mint(self, grant_id: &str) -> String {
        format!("{}{grant_id}.{}", self.prefix(), random_secret())
    }

    /// The grant that a token of this kind claims to belong to.
    pub fn grant_id(self, token: &str) -> Option<&str> {
        let (id, _) = token.strip_prefix(self.prefix())?.split_once('.')?;
        (id.len() == ID_LENGTH).then_some(id)
    }
}

/// A refresh token is its family, a dot, and a secret of its own.
pub fn family_of(refresh_token: &str) -> &str {
    refresh_token.rsplit_once('.').unwrap_or_default().0
}
