//! Wrappers that pass every call on to the real port, and note what a test may ask about.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hookwell_shared::egress::Egress;
use hookwell_shared::ports::{
    Answer, IndexEntry, Item, Key, NoAnswer, PortResult, Post, Range, Table, Transport, Unavailable, Write,
};
use parking_lot::Mutex;

use crate::{Gate, VirtualClock};

type KeyTest = fn(&Key) -> bool;
type ItemTest = fn(&Item) -> bool;

pub struct TableTap {
    table: Arc<dyn Table>,
    clock: Arc<VirtualClock>,
    keys: Mutex<BTreeSet<Key>>,
    written: Mutex<Vec<Item>>,
    rows_read: AtomicUsize,
    down: AtomicBool,
    stall: Mutex<Option<(ItemTest, Gate)>>,
    stalled_query: Mutex<Option<Gate>>,
    hidden: Mutex<Option<KeyTest>>,
}

impl TableTap {
    pub(crate) fn new(table: Arc<dyn Table>, clock: Arc<VirtualClock>) -> Self {
        Self {
            table,
            clock,
            keys: Mutex::default(),
            written: Mutex::default(),
            rows_read: 0.into(),
            down: false.into(),
            stall: Mutex::default(),
            stalled_query: Mutex::default(),
            hidden: Mutex::default(),
        }
    }

    /// Everything that the table holds now.
    pub async fn contents(&self) -> Vec<Item> {
        let keys: Vec<Key> = self.keys.lock().iter().cloned().collect();
        self.table.get(&keys).await.unwrap().into_iter().flatten().collect()
    }

    /// Every item that was ever put, replaced and deleted ones too.
    pub fn written(&self) -> Vec<Item> {
        self.written.lock().clone()
    }

    pub fn rows_read(&self) -> usize {
        self.rows_read.load(SeqCst)
    }

    /// While it is down, every call fails.
    pub fn set_down(&self, down: bool) {
        self.down.store(down, SeqCst);
    }

    /// Stops the next write of an event: its publisher has a number, and the log has a hole.
    pub fn stall_next_event(&self) -> Gate {
        self.stall_next_write(|item| item.announce)
    }

    pub fn stall_next_write(&self, is_stalled: ItemTest) -> Gate {
        self.stall.lock().insert((is_stalled, Gate::default())).1.clone()
    }

    pub fn stall_next_query(&self) -> Gate {
        self.stalled_query.lock().insert(Gate::default()).clone()
    }

    /// The next read of such an item misses it, as if its transaction were only half seen.
    pub fn hide_once(&self, is_hidden: KeyTest) {
        *self.hidden.lock() = Some(is_hidden);
    }

    pub fn is_hiding(&self) -> bool {
        self.hidden.lock().is_some()
    }

    fn hides(&self, item: &Item) -> bool {
        self.hidden.lock().take_if(|is_hidden| is_hidden(&item.key)).is_some()
    }

    fn check_up(&self) -> PortResult<()> {
        if self.down.load(SeqCst) {
            Err(Unavailable::new("the table", "the test took it down"))
        } else {
            Ok(())
        }
    }

    fn count<T>(&self, rows: Vec<T>) -> Vec<T> {
        self.rows_read.fetch_add(rows.len(), SeqCst);
        rows
    }
}

#[async_trait]
impl Table for TableTap {
    async fn get(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        self.check_up()?;
        let _call = self.clock.hold();
        let mut items = self.table.get(keys).await?;
        for item in &mut items {
            item.take_if(|item| self.hides(item));
        }
        Ok(self.count(items))
    }

    async fn query(&self, range: &Range) -> PortResult<Vec<Item>> {
        self.check_up()?;
        let stall = self.stalled_query.lock().take();
        if let Some(gate) = stall {
            gate.pass().await;
        }
        let _call = self.clock.hold();
        let mut items = self.table.query(range).await?;
        items.retain(|item| !self.hides(item));
        Ok(self.count(items))
    }

    async fn query_index(&self, range: &Range) -> PortResult<Vec<IndexEntry>> {
        self.check_up()?;
        let _call = self.clock.hold();
        Ok(self.count(self.table.query_index(range).await?))
    }

    async fn write(&self, writes: Vec<Write>) -> PortResult<bool> {
        self.check_up()?;
        let items: Vec<Item> = writes
            .iter()
            .filter_map(|write| if let Write::Put(item, _) = write { Some(item.clone()) } else { None })
            .collect();
        let stall = self.stall.lock().take_if(|(is_stalled, _)| items.iter().any(is_stalled));
        if let Some((_, gate)) = stall {
            gate.pass().await;
        }
        self.keys.lock().extend(items.iter().map(|item| item.key.clone()));
        self.written.lock().extend(items);
        let _call = self.clock.hold();
        self.table.write(writes).await
    }

    async fn add(&self, key: &Key, amount: u64, body: Bytes) -> PortResult<Option<Item>> {
        self.check_up()?;
        self.keys.lock().insert(key.clone());
        let _call = self.clock.hold();
        self.table.add(key, amount, body).await
    }
}

/// An item's keys and body as text, to search in. Compression hides nothing from it.
pub fn readable(item: &Item) -> String {
    let frame = item.body.windows(4).position(|magic| magic == b"\x28\xb5\x2f\xfd");
    let body = frame.map_or(item.body.to_vec(), |start| zstd::decode_all(&item.body[start..]).unwrap());
    format!("{:?} {:?} {}", item.key, item.index, String::from_utf8_lossy(&body))
}

pub struct EgressTap {
    egress: Egress,
    clock: Arc<VirtualClock>,
    timeouts: Mutex<HashMap<String, Duration>>,
    break_name: AtomicBool,
}

impl EgressTap {
    pub(crate) fn new(egress: Egress, clock: Arc<VirtualClock>) -> Self {
        Self { egress, clock, timeouts: Mutex::default(), break_name: false.into() }
    }

    /// The time that the latest attempt on this path was allowed.
    pub fn timeout(&self, path: &str) -> Duration {
        self.timeouts.lock()[path]
    }

    /// Gives the next attempt a name that does not resolve.
    pub fn break_next_name(&self) {
        self.break_name.store(true, SeqCst);
    }
}

#[async_trait]
impl Transport for EgressTap {
    async fn post(&self, mut post: Post) -> Result<Answer, NoAnswer> {
        self.timeouts.lock().insert(post.url.path().into(), post.timeout);
        if self.break_name.swap(false, SeqCst) {
            // A label over 63 bytes fits in no DNS query, so the resolver fails without sending one.
            post.url.set_host(Some(&format!("{}.invalid", "x".repeat(64)))).unwrap();
        }
        let _call = self.clock.hold();
        self.egress.post(post).await
    }
}
