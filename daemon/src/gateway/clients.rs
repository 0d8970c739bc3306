//! OAuth clients: those that register themselves and those that the operator registers.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    grants::Grant,
    redirect,
    secrets::{Digest, random_id, random_secret},
    store::{Change, Record, Store},
};

const MOST_CLIENTS: usize = 5000;
const MOST_REDIRECT_URIS: usize = 10;
const LONGEST_NAME: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    /// Absent for a public client.
    pub secret: Option<Digest>,
    pub by_operator: bool,
    /// Whether anyone ever consented. Clients that nobody wanted are the first to make room.
    pub was_used: bool,
    pub created_at: Timestamp,
}

impl Record for Client {
    const KIND: &'static str = "client";
}

impl Client {
    /// A public client with a new id, or why its redirect URIs are refused.
    pub fn new(name: &str, redirect_uris: Vec<String>) -> Result<Self, &'static str> {
        if !(1..=MOST_REDIRECT_URIS).contains(&redirect_uris.len()) {
            return Err("A client needs between 1 and 10 redirect URIs.");
        }
        if !redirect_uris.iter().all(|it| redirect::is_registrable(it)) {
            return Err(
                "A redirect URI must be https, http on localhost, or an app's own scheme, \
                 with no fragment or user name, in at most 512 characters.",
            );
        }
        let name = printable(name, LONGEST_NAME);
        Ok(Self {
            id: format!("mcp_{}", random_id()),
            name: if name.is_empty() {
                "Unnamed client".to_owned()
            } else {
                name
            },
            redirect_uris,
            secret: None,
            by_operator: false,
            was_used: false,
            created_at: Timestamp::now(),
        })
    }

    /// Makes the client confidential. The secret is returned this once.
    pub fn issue_secret(&mut self) -> String {
        let secret = random_secret();
        self.secret = Some(Digest::of(&secret));
        secret
    }

    /// Stores a client that registered itself, unless the register is full of connected ones.
    pub async fn admit(self, store: &Store) -> Result<bool> {
        let mut clients = store.list::<Self>("").await?;
        // More than one, when replicas have registered clients at the same moment.
        let excess = (clients.len() + 1).saturating_sub(MOST_CLIENTS);
        clients.retain(|it| !it.by_operator);
        if clients.iter().filter(|it| !it.was_used).count() < excess {
            let grants = store.list::<Grant>("").await?;
            let live = grants.iter().filter(|it| it.is_live());
            let connected: HashSet<_> = live.map(|it| &it.client_id).collect();
            clients.retain(|it| !connected.contains(&it.id));
        }
        clients.sort_by_key(|it| (it.was_used, it.created_at));
        let Some(leaving) = clients.get(..excess) else {
            return Ok(false);
        };
        for client in leaving {
            store.remove::<Self>(&client.id).await?;
        }
        store.insert(&self.id.clone(), self).await
    }

    pub async fn mark_used(store: &Store, id: &str) -> Result<()> {
        let mark = |found: Option<Self>| match found {
            Some(mut client) => {
                client.was_used = true;
                (Change::Put(client), ())
            }
            None => (Change::Keep, ()),
        };
        store.update(id, mark).await
    }
}

/// A stranger's text without the characters that move a cursor, hide or reverse what follows.
pub fn printable(text: &str, longest: usize) -> String {
    let is_invisible = |character: char| {
        character.is_control()
            || matches!(character, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    let visible = text.trim().chars().filter(|it| !is_invisible(*it));
    visible.take(longest).collect::<String>().trim().to_owned()
}
