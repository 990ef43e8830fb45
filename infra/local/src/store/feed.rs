//! The change feed: each announced item is copied to a row in the commit that creates it.
//!
//! Tenants take turns, each with one batch out at a time. While the fan-out keeps up, it gets the items from
//! memory and the rows are never read. Memory grows with the number of tenants, never with a backlog.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use hookwell_shared::domain::ids::Generation;
use hookwell_shared::ports::{Clock, Item, Key, PortResult};
use hookwell_shared::store::layout;
use hookwell_shared::time::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, Row};
use tokio::sync::Notify;

use super::backoff;
use super::cache::weight;
use super::database::Readers;
use super::items::{self, with_columns};

/// An event can make a hundred messages, and others' writes wait while a batch's are saved.
const BATCH_ITEMS: usize = 32;
const BATCH_BYTES: usize = 1 << 20;
/// Of the items that wait in memory.
const HEADS_BYTES: usize = 2 << 20;

/// The tenant whose event it is. Items that are not events take their turns together.
type Owner = Option<Generation>;

/// Of a row whose first column is its partition.
fn owner_of(row: &Row) -> rusqlite::Result<Owner> {
    Ok(layout::log_owner(&Key { partition: row.get(0)?, sort: String::new() }))
}

/// Stands for an item from `Feed::take` until `Feed::finish`.
#[derive(Debug)]
pub struct FeedReceipt {
    id: u64,
    owner: Owner,
    failures: u32,
}

pub struct Feed {
    state: Mutex<State>,
    readers: Arc<Readers>,
    clock: Arc<dyn Clock>,
    pub(crate) changed: Notify,
}

/// One owner's items.
#[derive(Default)]
struct Backlog {
    /// The first that wait, with their ids.
    head: VecDeque<(u64, Item)>,
    /// The rows among which the others are.
    rest: Range<u64>,
    /// How many of its batch are not finished.
    taken: usize,
}

#[derive(Default)]
struct State {
    newest: u64,
    backlogs: HashMap<Owner, Backlog>,
    /// Those of `backlogs` that have no batch out.
    turns: VecDeque<Owner>,
    heads_bytes: usize,
    /// Owners and failures so far, by due time and id.
    retries: BTreeMap<(Timestamp, u64), (Owner, u32)>,
    last_turn_was_a_retry: bool,
    /// Rows for the writer to delete.
    finished: Vec<u64>,
    unfinished: usize,
}

impl State {
    /// Takes note of the newest row. Without its item, it will be read from the file.
    fn push(&mut self, id: u64, owner: Owner, item: Option<Item>) {
        (self.newest, self.unfinished) = (id, self.unfinished + 1);
        let backlog = self.backlogs.entry(owner).or_insert_with(|| {
            self.turns.push_back(owner);
            Backlog::default()
        });
        match item {
            _ if !backlog.rest.is_empty() => backlog.rest.end = id + 1,
            Some(item) if self.heads_bytes + weight(&item) <= HEADS_BYTES => {
                self.heads_bytes += weight(&item);
                backlog.head.push_back((id, item));
            }
            _ => backlog.rest = id..id + 1,
        }
    }

    /// Puts an owner back in line once its batch is finished, or forgets it if it has nothing more.
    fn schedule(&mut self, owner: Owner) {
        match &self.backlogs[&owner] {
            Backlog { taken: 1.., .. } => {}
            Backlog { head, rest, .. } if head.is_empty() && rest.is_empty() => {
                drop(self.backlogs.remove(&owner))
            }
            _ => self.turns.push_back(owner),
        }
    }
}

impl Feed {
    pub(super) fn load(readers: Arc<Readers>, clock: Arc<dyn Clock>) -> PortResult<Self> {
        let mut state = State::default();
        readers.read(|connection| {
            let mut statement = connection.prepare("SELECT partition, id FROM feed ORDER BY id")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                state.push(row.get(1)?, owner_of(row)?, None);
            }
            Ok(())
        })?;
        Ok(Self { state: Mutex::new(state), readers, clock, changed: Notify::new() })
    }

    /// A batch of one owner's due items, or none.
    pub fn take(&self) -> PortResult<Vec<(FeedReceipt, Item)>> {
        let state = &mut *self.state.lock();
        let receipts = |batch: Vec<(u64, Item)>, owner, failures| {
            batch.into_iter().map(|(id, item)| (FeedReceipt { id, owner, failures }, item)).collect()
        };
        // A retry comes alone, so that an item which always fails takes no other with it.
        let may_retry = !mem::take(&mut state.last_turn_was_a_retry) || state.turns.is_empty();
        if let Some((&(due, id), &(owner, failures))) = state.retries.first_key_value()
            && may_retry
            && due <= self.clock.now()
        {
            let retry = self.read(owner, &mut (id..id + 1))?;
            state.retries.pop_first();
            state.last_turn_was_a_retry = true;
            return Ok(receipts(retry, owner, failures));
        }

        let Some(owner) = state.turns.pop_front() else { return Ok(Vec::new()) };
        let backlog = state.backlogs.entry(owner).or_default();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while has_room(batch.len(), bytes)
            && let Some((id, item)) = backlog.head.pop_front()
        {
            bytes += weight(&item);
            batch.push((id, item));
        }
        state.heads_bytes -= bytes;
        let batch = if batch.is_empty() { self.read(owner, &mut backlog.rest) } else { Ok(batch) };
        backlog.taken = batch.as_ref().map_or(0, Vec::len);
        state.schedule(owner);
        Ok(receipts(batch?, owner, 0))
    }

    /// The owner's first batch among `ids`, which is then moved past it.
    fn read(&self, owner: Owner, ids: &mut Range<u64>) -> PortResult<Vec<(u64, Item)>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        ids.start = self.readers.read(|connection| {
            let sql = "SELECT partition, id FROM feed WHERE id >= ? AND id < ? ORDER BY id";
            let mut keys = connection.prepare_cached(sql)?;
            let mut whole = connection.prepare_cached(with_columns!("SELECT", "FROM feed WHERE id = ?"))?;
            let mut rows = keys.query([ids.start, ids.end])?;
            while let Some(row) = rows.next()? {
                let id = row.get(1)?;
                if owner_of(row)? != owner {
                    continue;
                }
                if !has_room(batch.len(), bytes) {
                    return Ok(id);
                }
                let item = whole.query_row([id], items::from_row)?;
                bytes += weight(&item);
                batch.push((id, item));
            }
            Ok(ids.end)
        })?;
        Ok(batch)
    }

    /// An item that failed comes again after a while, however often it fails.
    pub fn finish(&self, receipt: FeedReceipt, succeeded: bool) {
        let FeedReceipt { id, owner, failures } = receipt;
        let mut state = self.state.lock();
        if succeeded {
            state.finished.push(id);
            state.unfinished -= 1;
        } else {
            let failures = failures.saturating_add(1);
            state.retries.insert((self.clock.now() + backoff(failures), id), (owner, failures));
        }
        if failures == 0 {
            state.backlogs.entry(owner).or_default().taken -= 1;
            state.schedule(owner);
        }
        if !state.turns.is_empty() {
            self.changed.notify_one();
        }
    }

    /// When `take` next has something.
    pub fn next_due(&self) -> Option<Timestamp> {
        let state = self.state.lock();
        let retry = state.retries.first_key_value().map(|((due, _), _)| *due);
        (!state.turns.is_empty()).then(|| self.clock.now()).or(retry)
    }

    pub fn unfinished(&self) -> usize {
        self.state.lock().unfinished
    }

    /// Writes the rows. `extend` follows, with the same items, once they are committed.
    pub(super) fn insert(&self, connection: &Connection, announced: &[Item]) -> rusqlite::Result<()> {
        let newest = self.state.lock().newest;
        let sql = with_columns!("INSERT INTO feed (", ", id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
        let mut statement = connection.prepare_cached(sql)?;
        for (item, id) in announced.iter().zip(newest + 1..) {
            items::bind(&mut statement, item)?;
            statement.raw_bind_parameter(9, id)?;
            statement.raw_execute()?;
        }
        Ok(())
    }

    pub(super) fn extend(&self, announced: Vec<Item>) {
        if announced.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        for (item, id) in announced.into_iter().zip(state.newest + 1..) {
            state.push(id, layout::log_owner(&item.key), Some(item));
        }
        drop(state);
        self.changed.notify_one();
    }

    pub(super) fn take_finished(&self) -> Vec<u64> {
        mem::take(&mut self.state.lock().finished)
    }
}

fn has_room(items: usize, bytes: usize) -> bool {
    items < BATCH_ITEMS && bytes < BATCH_BYTES
}

pub(super) fn delete(connection: &Connection, ids: &[u64]) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached("DELETE FROM feed WHERE id BETWEEN ? AND ?")?;
    for run in ids.chunk_by(|id, next| id + 1 == *next) {
        statement.execute([run[0], run[run.len() - 1]])?;
    }
    Ok(())
}
