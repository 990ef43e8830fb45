//! The ways in which all stores use the table.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;

use super::{Stored, decode};
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::{App, Error, Result};

/// How many table calls one piece of work makes at once.
pub const CONCURRENCY: usize = 50;

/// Sorts after every character that a key goes on with.
const LAST: char = '\u{10FFFF}';

pub async fn get_item(app: &App, key: Key) -> Result<Option<Item>> {
    Ok(app.ports.table.get(&[key]).await?.pop().flatten())
}

pub async fn get<T: DeserializeOwned>(app: &App, key: Key) -> Result<Option<Stored<T>>> {
    get_item(app, key).await?.as_ref().map(decode).transpose()
}

/// Items that were read in one call, each key once.
#[derive(Default)]
pub struct Fetched(HashMap<Key, Item>);

impl Fetched {
    pub async fn read(app: &App, keys: impl IntoIterator<Item = Key>) -> Result<Self> {
        let keys: Vec<_> = keys.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
        let items = if keys.is_empty() { Vec::new() } else { app.ports.table.get(&keys).await? };
        Ok(Self(keys.into_iter().zip(items).filter_map(|(key, item)| Some((key, item?))).collect()))
    }

    pub fn item(&self, key: &Key) -> Option<&Item> {
        self.0.get(key)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<Stored<T>>> {
        self.item(key).map(decode).transpose()
    }
}

impl Range {
    /// Every sort key that starts with `prefix`, ascending.
    pub fn prefixed(partition: impl Into<String>, prefix: &str, limit: usize) -> Self {
        // DynamoDB takes no empty bound, and no key starts below a space.
        let from = if prefix.is_empty() { " " } else { prefix }.to_owned();
        Self { partition: partition.into(), from, to: format!("{prefix}{LAST}"), descending: false, limit }
    }

    /// From one key to another in the same partition, both included, ascending.
    pub fn between(from: Key, to: Key, limit: usize) -> Self {
        Self { partition: from.partition, from: from.sort, to: to.sort, descending: false, limit }
    }

    /// Read in one direction, from a sort key within it or else from its end.
    pub fn starting_at(mut self, sort: Option<&str>, descending: bool) -> Self {
        if let Some(sort) = sort {
            sort.clone_into(if descending { &mut self.to } else { &mut self.from });
        }
        Self { descending, ..self }
    }

    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }
}

/// For ranges that are small by their nature.
pub const ALL: usize = 1_000_000;

pub async fn query<T: DeserializeOwned>(app: &App, range: &Range) -> Result<Vec<Stored<T>>> {
    app.ports.table.query(range).await?.iter().map(decode).collect()
}

/// Applies the writes together, and returns whether their conditions held.
pub async fn commit(app: &App, writes: Vec<Write>) -> Result<bool> {
    let keys: Vec<_> = writes.iter().map(|write| write.key().clone()).collect();
    let witness = writes.iter().find_map(|write| match write {
        Write::Put(item, _) => Some((item.key.clone(), item.version)),
        Write::Delete(..) => None,
    });
    let applied = app.ports.table.write(writes).await;
    for key in &keys {
        app.caches.items.remove(key);
    }
    match (applied?, witness) {
        // The adapter may have retried a write that had succeeded.
        (false, Some((key, version))) => {
            Ok(get_item(app, key).await?.is_some_and(|item| item.version == version))
        }
        (applied, _) => Ok(applied),
    }
}

pub async fn put(app: &App, item: Item, condition: Condition) -> Result<bool> {
    commit(app, vec![Write::Put(item, condition)]).await
}

pub async fn delete(app: &App, key: Key, condition: Condition) -> Result<bool> {
    commit(app, vec![Write::Delete(key, condition)]).await
}

pub async fn delete_all(app: &App, keys: impl IntoIterator<Item = Key>) -> Result<()> {
    concurrently(keys.into_iter().map(|key| delete(app, key, Condition::Always)).collect()).await.map(drop)
}

/// Runs every call to its end, even after one has failed, so that none is left half done. Keeps their order.
pub async fn concurrently<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
}

/// Spaces out the tries of a read, change and conditional write.
#[derive(Default)]
pub struct Contention {
    tries: u32,
}

impl Contention {
    const MAX_TRIES: u32 = 30;

    pub async fn pause(&mut self, app: &App) -> Result<()> {
        self.tries += 1;
        if self.tries >= Self::MAX_TRIES {
            return Err(Error::Contended);
        }
        let longest = Duration::from_millis(2 << self.tries.min(7));
        app.ports.clock.sleep(longest.mul_f64(app.random().fraction())).await;
        Ok(())
    }
}
