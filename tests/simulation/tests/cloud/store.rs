//! What DynamoDB holds: items, an index that lags, transactions that appear item by item, and late removal.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hookwell_shared::ports::{Condition, IndexEntry, Item, Key, Range, Write};
use hookwell_shared::time::Timestamp;

use super::feed::Feed;
use crate::faults::{Fault, LONGEST_INDEX_LAG};
use crate::shape::LONG_RETENTION;
use crate::world::{World, invocation};

/// What a true clock reads at the start of a run.
pub const START: Timestamp = Timestamp(1_800_000_000_000);

pub struct Store {
    world: Arc<World>,
    feed: Arc<Feed>,
    items: BTreeMap<Key, Item>,
    /// Items of a transaction, as queries and batch reads go on seeing them until a time.
    outdated: BTreeMap<Key, (Duration, Option<Item>)>,
    /// For each place in the index, the items there.
    index: BTreeMap<Key, BTreeSet<Key>>,
    unindexed: VecDeque<Move>,
    /// When to remove which version of which item.
    removals: BTreeSet<(Duration, Key, u64)>,
}

/// A change that the index has yet to show.
struct Move {
    at: Duration,
    key: Key,
    from: Option<Key>,
    to: Option<Key>,
}

impl Store {
    pub fn new(world: Arc<World>, feed: Arc<Feed>) -> Self {
        let (items, outdated, index, unindexed, removals) = Default::default();
        Self { world, feed, items, outdated, index, unindexed, removals }
    }

    /// A read of one item, which never sees half a transaction.
    pub fn get(&mut self, key: &Key) -> Option<Item> {
        self.catch_up();
        self.outdated.remove(key);
        self.items.get(key).cloned()
    }

    pub fn get_in_batch(&mut self, key: &Key) -> Option<Item> {
        self.catch_up();
        self.outdated.get(key).map_or_else(|| self.items.get(key).cloned(), |(_, old)| old.clone())
    }

    pub fn query(&mut self, range: &Range) -> Vec<Item> {
        self.catch_up();
        let settled = self.items.range(bounds(range)).filter(|(key, _)| !self.outdated.contains_key(key));
        let mut items = page(range, settled.map(|(_, item)| item));
        items.extend(self.outdated.range(bounds(range)).filter_map(|(_, (_, old))| old.as_ref()));
        items.sort_by_key(|item| &item.key);
        page(range, items.into_iter().cloned())
    }

    pub fn query_index(&mut self, range: &Range) -> Vec<IndexEntry> {
        self.catch_up();
        let rows = self.index.range(bounds(range)).flat_map(|(place, keys)| {
            keys.iter().map(|key| IndexEntry { index_sort: place.sort.clone(), key: key.clone() })
        });
        page(range, rows)
    }

    /// The first item whose body holds the text.
    pub fn find(&mut self, text: &str) -> Option<Key> {
        self.catch_up();
        let holds = |item: &&Item| String::from_utf8_lossy(&item.body).contains(text);
        self.items.values().find(holds).map(|item| item.key.clone())
    }

    /// Whether the conditions held, and when all the writes can be seen.
    pub fn apply(&mut self, writes: &[Write]) -> (bool, Duration) {
        self.catch_up();
        let (world, now) = (self.world.clone(), self.world.now());
        let holds = writes.iter().all(|write| match (write.condition(), self.get(write.key())) {
            (Condition::Always, _) => true,
            (Condition::Absent, found) => found.is_none(),
            (Condition::Version(version), found) => found.is_some_and(|item| item.version == version),
        });
        let spread = match holds && writes.len() > 1 {
            true if world.strikes(Fault::SlowCommit) => 2000,
            true => 20,
            false => 0,
        };
        let mut all_seen_at = now;
        for write in writes {
            let (item, seen_at) = (put_item(write), now + world.dice.millis(0..=spread));
            let (Key { partition, sort }, verb) =
                (write.key(), if item.is_some() { "put" } else { "delete" });
            let body = item.map_or(&[][..], |item| &item.body[..]).escape_ascii();
            world.note(format_args!("{verb} {holds} {partition} {sort} shown at {seen_at:?} {body}"));
            if holds {
                self.replace(write.key(), item, seen_at);

                all_seen_at = all_seen_at.max(seen_at);
            }
        }
        let mut ledger = world.ledger.lock();
        if holds && ledger.sweep != Some(invocation()) {
            ledger.changed_at = now;
        }
        (holds, all_seen_at)
    }

    pub fn add(&mut self, key: &Key, amount: u64, body: Bytes) -> Option<Item> {
        let version = self.get(key).map_or(0, |item| item.version) + amount;
        self.world.note(format_args!("add {amount} {} = {version}", key.partition));
        let item = Item { key: key.clone(), version, body, index: None, remove_after: None, announce: false };
        self.items.insert(key.clone(), item)
    }

    fn replace(&mut self, key: &Key, new: Option<&Item>, seen_at: Duration) {
        let world = &*self.world;
        let old = match new {
            Some(item) => self.items.insert(key.clone(), item.clone()),
            None => self.items.remove(key),
        };
        if let Some(item) = new {
            if item.announce && old.is_none() {
                self.feed.announce(world, item, seen_at);
            }
            let expiry = item.remove_after.map(|time| time.since(START));
            if let Some(expiry) = expiry.filter(|expiry| *expiry < LONG_RETENTION) {
                let lag = world.dice.millis(0..=world.shape.removal_lag.as_millis() as usize);
                self.removals.insert((expiry + lag, key.clone(), item.version));
            }
        }
        let (from, to) =
            (old.as_ref().and_then(|old| old.index.clone()), new.and_then(|new| new.index.clone()));
        if from != to {
            let longest =
                if world.strikes(Fault::StaleIndex) { LONGEST_INDEX_LAG.as_millis() as usize } else { 50 };
            let lag = world.dice.millis(0..=longest);
            self.unindexed.push_back(Move { at: seen_at + lag, key: key.clone(), from, to });
        }
        if seen_at > world.now() {
            self.outdated.insert(key.clone(), (seen_at, old));
        }
    }

    /// Does what has fallen due since the last call.
    fn catch_up(&mut self) {
        let now = self.world.now();
        self.outdated.retain(|_, (until, _)| *until > now);
        while self.removals.first().is_some_and(|(at, ..)| *at <= now) {
            let (_, key, version) = self.removals.pop_first().unwrap();
            if self.items.get(&key).is_some_and(|item| item.version == version) {
                self.world.note(format_args!("expire {} {}", key.partition, key.sort));
                self.replace(&key, None, now);
            }
        }
        while let Some(Move { key, from, to, .. }) = self.unindexed.pop_front_if(|next| next.at <= now) {
            if let Some(keys) = from.and_then(|from| self.index.get_mut(&from)) {
                keys.remove(&key);
            }
            if let Some(to) = to {
                self.index.entry(to).or_default().insert(key);
            }
        }
    }
}

fn put_item(write: &Write) -> Option<&Item> {
    if let Write::Put(item, _) = write { Some(item) } else { None }
}

fn bounds(range: &Range) -> RangeInclusive<Key> {
    Key::new(&range.partition, &range.from)..=Key::new(&range.partition, &range.to)
}

fn page<T>(range: &Range, rows: impl DoubleEndedIterator<Item = T>) -> Vec<T> {
    if range.descending { rows.rev().take(range.limit).collect() } else { rows.take(range.limit).collect() }
}
