//! The Table port: the way from an instance to DynamoDB and back, with all that can go wrong on it.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hookwell_shared::ports::{
    IndexEntry, Item, Key, MAX_TRANSACTION_WRITES, PortResult, Range, Table, Write,
};

use super::instance::{Instance, timed_out};
use super::store::Store;
use crate::faults::{Fault, LATEST_WRITE};
use crate::spans::seconds;
use crate::world::invocation;

const READS: &[Fault] = &[Fault::TableOutage];
const WRITES: &[Fault] = &[Fault::TableOutage, Fault::WriteOutage];

impl Instance {
    /// Notes which items a call was about if it fails or stalls, since that can explain a duplicate.
    async fn watch<T>(&self, keys: &[Key], call: impl Future<Output = PortResult<T>>) -> PortResult<T> {
        let (world, began) = (self.world(), self.world().now());
        let result = call.await;
        let stalled = world.now() - began > seconds(1) && !world.ledger.lock().trouble.is_none();
        if result.is_err() || stalled {
            world.ledger.lock().trouble.add_bad_call(invocation(), keys.to_vec(), world.now(), stalled);
        }
        result
    }

    /// A batch is read in two parts, with time between them.
    async fn read(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        self.reach(READS).await?;
        let (world, mut items) = (self.world(), vec![None; keys.len()]);
        let read = if keys.len() == 1 { Store::get } else { Store::get_in_batch };
        let (early, late): (Vec<_>, Vec<_>) = (0..keys.len()).partition(|_| world.dice.chance(0.5));
        for part in [early, late].into_iter().filter(|part| !part.is_empty()) {
            for index in part {
                let Key { partition, sort } = &keys[index];
                items[index] = read(&mut self.services.table.lock(), &keys[index]);
                self.note(format_args!("get {} {partition} {sort}", items[index].is_some()));
            }
            self.travel().await;
        }
        Ok(items)
    }

    async fn commit(&self, writes: Vec<Write>) -> PortResult<bool> {
        let world = self.world();
        if self.strikes(Fault::WriteStall) {
            world.wait_until(world.faults.episode(Fault::WriteStall).unwrap().end).await;
        }
        // The SDK gives a transaction a token, so its retry is answered with the first result.
        let is_transaction = writes.len() > 1;
        if is_transaction && self.strikes(Fault::Conflict) {
            world.pause(100..=2000).await;
            return timed_out();
        }
        self.mutate(is_transaction, move |store| store.apply(&writes)).await
    }

    /// Carries a write to the table, and its answer back from the time that `apply` gives.
    async fn mutate<T>(
        &self,
        is_idempotent: bool,
        apply: impl Fn(&mut Store) -> (T, Duration) + Send + 'static,
    ) -> PortResult<T> {
        let (services, world) = (self.services.clone(), self.world());
        self.reach(WRITES).await?;
        if self.strikes(Fault::LateWrite) {
            tokio::spawn(async move {
                services.world.pause(100..=LATEST_WRITE.as_millis() as usize).await;
                apply(&mut services.table.lock());
            });
            return timed_out();
        }
        let (mut answer, done_at) = apply(&mut services.table.lock());
        if done_at > world.now() {
            world.wait_until(done_at).await;
        }
        if !is_idempotent && self.strikes(Fault::OwnRetry) {
            world.pause(20..=3000).await;
            answer = apply(&mut services.table.lock()).0;
        }
        self.acknowledge(answer).await
    }
}

#[async_trait]
impl Table for Instance {
    async fn get(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        if let Some(read) = &self.keys_read {
            read.lock().extend_from_slice(keys);
        }
        self.watch(keys, self.read(keys)).await
    }

    async fn query(&self, range: &Range) -> PortResult<Vec<Item>> {
        self.reach(READS).await?;
        let items = self.services.table.lock().query(range);
        self.note(format_args!("query {} {} {}..{}", items.len(), range.partition, range.from, range.to));
        self.travel().await;
        Ok(items)
    }

    async fn query_index(&self, range: &Range) -> PortResult<Vec<IndexEntry>> {
        self.reach(READS).await?;
        let entries = self.services.table.lock().query_index(range);
        self.note(format_args!("index {} {} {}..{}", entries.len(), range.partition, range.from, range.to));
        self.travel().await;
        Ok(entries)
    }

    async fn write(&self, writes: Vec<Write>) -> PortResult<bool> {
        let keys: Vec<_> = writes.iter().map(|write| write.key().clone()).collect();
        let distinct = keys.iter().collect::<BTreeSet<_>>().len();
        if distinct < keys.len() || !(1..=MAX_TRANSACTION_WRITES).contains(&keys.len()) {
            self.world()
                .complain("misuse of AWS", format_args!("DynamoDB refuses a transaction on {keys:?}"));
        }
        self.watch(&keys, self.commit(writes)).await
    }

    async fn add(&self, key: &Key, amount: u64, body: Bytes) -> PortResult<Option<Item>> {
        let key = key.clone();
        self.mutate(false, move |store| (store.add(&key, amount, body.clone()), Duration::ZERO)).await
    }
}
