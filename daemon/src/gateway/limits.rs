//! Rate limits: so many requests in 15 minutes for each person or address, counted by each replica.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use crate::backend::Reply;

const WINDOW: Duration = Duration::from_secs(15 * 60);
/// Past this many counters of one limit, its newcomers share one, so that memory stays bounded.
const MOST_COUNTERS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Limit {
    /// MCP messages, for each person or key.
    Calls,
    /// Bearer tokens that the backend rejected, for each address.
    Rejected,
    /// Client registrations, for each address.
    Register,
    /// Views and posts of the sign-in pages, for each address.
    SignIn,
    /// Requests to the token, revocation and grant routes, for each address.
    Token,
}

impl Limit {
    fn default_allowance(self) -> u32 {
        match self {
            Self::Calls => 1000,
            Self::Rejected | Self::Token => 120,
            Self::Register => 10,
            Self::SignIn => 60,
        }
    }
}

/// The allowance is used up.
pub struct Exhausted {
    pub retry_after: Duration,
}

impl Exhausted {
    /// The backend's own limit.
    pub fn of(reply: &Reply) -> Self {
        let seconds = reply.header("retry-after").and_then(|it| it.parse().ok());
        Self {
            retry_after: Duration::from_secs(seconds.unwrap_or(60)).min(WINDOW),
        }
    }
}

struct Counter {
    until: Instant,
    used: u32,
}

pub struct Limits {
    overrides: Vec<(Limit, u32)>,
    hasher: RandomState,
    counters: Mutex<Counters>,
}

/// Apart for each limit, so that a flood of addresses takes no room from people who are signed in.
type Counters = HashMap<Limit, HashMap<u64, Counter>>;

impl Limits {
    /// An allowance of 0 turns that limit off.
    pub fn new(overrides: Vec<(Limit, u32)>) -> Self {
        Self {
            overrides,
            hasher: RandomState::new(),
            counters: Mutex::default(),
        }
    }

    pub fn charge(&self, limit: Limit, who: impl Hash, cost: u32) -> Result<(), Exhausted> {
        let chosen = self.overrides.iter().rfind(|(name, _)| *name == limit);
        let allowance = chosen.map_or(limit.default_allowance(), |(_, count)| *count);
        if allowance == 0 {
            return Ok(());
        }
        let now = Instant::now();
        let mut counters = self.counters();
        let counters = counters.entry(limit).or_default();
        let key = self.key(counters, who);
        let fresh = || Counter {
            until: now + WINDOW,
            used: 0,
        };
        let counter = counters.entry(key).or_insert_with(fresh);
        if counter.until <= now {
            *counter = fresh();
        }
        if counter.used.saturating_add(cost) > allowance {
            return Err(Exhausted {
                retry_after: counter.until - now,
            });
        }
        counter.used += cost;
        Ok(())
    }

    /// Takes back a charge of one.
    pub fn refund(&self, limit: Limit, who: impl Hash) {
        let mut counters = self.counters();
        let counters = counters.entry(limit).or_default();
        let key = self.key(counters, who);
        if let Some(counter) = counters.get_mut(&key) {
            counter.used = counter.used.saturating_sub(1);
        }
    }

    pub fn forget_finished_windows(&self) {
        let now = Instant::now();
        for counters in self.counters().values_mut() {
            counters.retain(|_, counter| counter.until > now);
        }
    }

    fn key(&self, counters: &HashMap<u64, Counter>, who: impl Hash) -> u64 {
        let key = self.hasher.hash_one(who);
        let has_room = counters.len() < MOST_COUNTERS || counters.contains_key(&key);
        if has_room { key } else { 0 }
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock().expect("counting does not panic")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_addresses_is_bounded_and_leaves_people_their_allowances() {
        let limits = Limits::new(vec![(Limit::Calls, 1)]);
        for address in 0..MOST_COUNTERS + 100 {
            let _ = limits.charge(Limit::Register, address, 1);
        }
        assert_eq!(limits.counters()[&Limit::Register].len(), MOST_COUNTERS + 1);
        for person in ["ada", "ben"] {
            assert!(limits.charge(Limit::Calls, person, 1).is_ok());
        }
    }
}
