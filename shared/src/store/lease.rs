//! A record that one worker at a time may work from.
//!
//! A worker that finds the lease held may drop its message, because the holder looks for new work after
//! it lets go. If the holder dies first, its own message comes again and waits the lease out.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Stored, table};
use crate::domain::lease::{Lease, Token};
use crate::ports::{Condition, Item, Key};
use crate::time::Timestamp;
use crate::{App, Result};

/// Longer than a Lambda invocation can last, with room for clock skew.
const LEASE: Duration = Duration::from_secs(75);

#[derive(Default, Serialize, Deserialize)]
struct Record<S> {
    lease: Option<Lease>,
    state: S,
}

pub struct Leased<S> {
    key: Key,
    stored: Stored<Record<S>>,
    index: Option<Key>,
    remove_after: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Free,
    /// Its holder never let go, so its state may be behind what was done.
    Abandoned,
    /// `own` means that an earlier copy of the asking message took it.
    Held {
        own: bool,
    },
}

impl<S: Serialize + DeserializeOwned> Leased<S> {
    pub fn new(key: Key, state: S) -> Self {
        Self { key, stored: Stored::unsaved(Record { lease: None, state }), index: None, remove_after: None }
    }

    pub(super) fn kept(self, index: Option<Key>, remove_after: Timestamp) -> Self {
        Self { index, remove_after: Some(Timestamp(remove_after.0.next_multiple_of(1000))), ..self }
    }

    pub(super) fn of(item: &Item) -> Result<Self> {
        let (key, index) = (item.key.clone(), item.index.clone());
        Ok(Self { stored: super::decode(item)?, key, index, remove_after: item.remove_after })
    }

    pub fn state(&self) -> &S {
        &self.stored.state
    }

    /// Saved with the next `take` or `release`.
    pub fn state_mut(&mut self) -> &mut S {
        &mut self.stored.value.state
    }

    pub fn lease(&self, app: &App, asker: Token) -> LeaseState {
        match (self.stored.lease, app.live_until(self.stored.lease, LEASE)) {
            (None, _) => LeaseState::Free,
            (Some(_), None) => LeaseState::Abandoned,
            (Some(lease), Some(_)) => LeaseState::Held { own: lease.holder == asker },
        }
    }

    /// `false` if the record has changed since it was read.
    pub async fn take(&mut self, app: &App, holder: Token) -> Result<bool> {
        self.save(app, Some(app.new_lease(holder))).await
    }

    /// Saves the state and lets go. `false` if the record has changed since it was read or taken.
    pub async fn release(&mut self, app: &App) -> Result<bool> {
        self.save(app, None).await
    }

    async fn save(&mut self, app: &App, lease: Option<Lease>) -> Result<bool> {
        self.stored.value.lease = lease;
        let (index, remove_after) = (self.index.clone(), self.remove_after);
        let item = Item { index, remove_after, ..Item::of(app, self.key.clone(), &self.stored.value) };
        let version = item.version;
        let saved = table::put(app, item, self.stored.condition).await?;
        if saved {
            self.stored.condition = Condition::Version(version);
        }
        Ok(saved)
    }
}
