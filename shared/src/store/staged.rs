//! A view of the table that holds writes back, so that they can be committed as one transaction.
//!
//! Its own reads see them, and nobody else does. Each key keeps the condition of its first write, which
//! is checked again at the commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use super::table;
use crate::ports::{Condition, IndexEntry, Item, Key, PortResult, Range, Table, Write};
use crate::{App, Result};

pub struct Staged {
    /// Work that is done with this has no effect before `commit`.
    pub app: Arc<App>,
    table: Arc<StagingTable>,
}

impl Staged {
    pub async fn begin(app: &App) -> Result<Self> {
        // The data key is cached for good, so it must not be made by a write that may be dropped.
        app.check_store().await?;
        let table = Arc::new(StagingTable { stored: app.ports.table.clone(), changes: Mutex::default() });
        Ok(Self { app: app.staged_on(table.clone()), table })
    }

    /// Applies the work's writes and `more`, or none and returns `false`. Together they must be within
    /// the limits of a transaction.
    pub async fn commit(self, app: &App, mut more: Vec<Write>) -> Result<bool> {
        let changes = std::mem::take(&mut *self.table.changes.lock());
        more.extend(changes.into_iter().map(|(key, Change { item, condition })| match item {
            Some(item) => Write::Put(item, condition),
            None => Write::Delete(key, condition),
        }));
        table::commit(app, more).await
    }
}

struct Change {
    /// `None` for a deletion.
    item: Option<Item>,
    condition: Condition,
}

struct StagingTable {
    stored: Arc<dyn Table>,
    changes: Mutex<BTreeMap<Key, Change>>,
}

fn current(changes: &BTreeMap<Key, Change>, key: &Key, stored: Option<Item>) -> Option<Item> {
    changes.get(key).map_or(stored, |change| change.item.clone())
}

#[async_trait]
impl Table for StagingTable {
    async fn get(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        let stored = self.stored.get(keys).await?;
        let changes = self.changes.lock();
        Ok(keys.iter().zip(stored).map(|(key, item)| current(&changes, key, item)).collect())
    }

    async fn query(&self, range: &Range) -> PortResult<Vec<Item>> {
        let keys = Key::new(&range.partition, &range.from)..=Key::new(&range.partition, &range.to);
        // Each change can hide one stored item.
        let limit = range.limit + self.changes.lock().range(keys.clone()).count();
        let mut items = self.stored.query(&Range { limit, ..range.clone() }).await?;
        let changes = self.changes.lock();
        items.retain(|item| !changes.contains_key(&item.key));
        items.extend(changes.range(keys).filter_map(|(_, change)| change.item.clone()));
        items.sort_by(|one, other| one.key.cmp(&other.key));
        if range.descending {
            items.reverse();
        }
        items.truncate(range.limit);
        Ok(items)
    }

    /// The index may lag anyway.
    async fn query_index(&self, range: &Range) -> PortResult<Vec<IndexEntry>> {
        self.stored.query_index(range).await
    }

    async fn write(&self, writes: Vec<Write>) -> PortResult<bool> {
        let conditional: Vec<_> =
            writes.iter().filter(|write| write.condition() != Condition::Always).collect();
        let keys: Vec<_> = conditional.iter().map(|write| write.key().clone()).collect();
        let stored = if keys.is_empty() { Vec::new() } else { self.stored.get(&keys).await? };
        let mut changes = self.changes.lock();
        let holds = conditional.into_iter().zip(stored).all(|(write, stored)| {
            let item = current(&changes, write.key(), stored);
            write.condition() == item.map_or(Condition::Absent, |item| Condition::Version(item.version))
        });
        for write in writes.into_iter().filter(|_| holds) {
            let first = Change { item: None, condition: write.condition() };
            let change = changes.entry(write.key().clone()).or_insert(first);
            let was_announced = change.item.as_ref().is_some_and(|item| item.announce);
            change.item = match write {
                Write::Put(item, _) => Some(Item { announce: item.announce || was_announced, ..item }),
                Write::Delete(..) => None,
            };
        }
        Ok(holds)
    }

    /// Not held back: a number that is taken and never used is only a hole.
    async fn add(&self, key: &Key, amount: u64, body: Bytes) -> PortResult<Option<Item>> {
        self.stored.add(key, amount, body).await
    }
}
