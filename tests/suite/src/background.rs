//! Runs fan-out, delivery and the stream, as far as a scenario asks.

use std::cell::RefCell;

use futures_util::{StreamExt, stream};
use hookwell_delivery::Worker;
use hookwell_shared::ports::{InboundMessage, Item, Lane, Received};

use crate::{DAY, World};

/// As Lambda's event sources batch them.
const RECORDS_A_BATCH: usize = 100;
const MESSAGES_A_BATCH: usize = 10;
const CONCURRENT_BATCHES: usize = 5;

impl World {
    /// Takes what the change feed holds. Dropping it loses it.
    pub fn take_records(&self) -> Vec<Item> {
        self.back_end.take_records()
    }

    /// Takes the messages that are due. Dropping them loses them.
    pub fn take_messages(&self) -> Vec<Received> {
        let messages = self.back_end.take_messages();
        self.messages_taken.set(self.messages_taken.get() + messages.len());
        messages
    }

    /// How many messages have come off the queue so far.
    pub fn queue_trips(&self) -> usize {
        self.messages_taken.get()
    }

    /// Drops every message, due or not. Time moves on to the last of them.
    pub fn purge_queue(&self) {
        while let Some(due) = self.back_end.next_due() {
            self.clock.advance_to(due);
            self.take_messages();
        }
    }

    /// Removes expired items, as DynamoDB's TTL and the embedded sweeper do.
    pub async fn sweep(&self) {
        self.back_end.sweep().await;
    }

    /// Wakes the runners and jobs that are overdue, as the schedule does each minute.
    pub async fn wake_overdue(&self) {
        self.workers[0].sweep().await.unwrap();
    }

    pub async fn send_heartbeat(&self) {
        self.workers[0].send_heartbeat().await.unwrap();
    }

    pub fn delivery_metrics(&self) -> String {
        self.delivery.metrics.prometheus()
    }

    /// Returns the indices that failed, and the ids of the messages that were put aside.
    pub async fn ingest(&self, messages: &[InboundMessage]) -> (Vec<usize>, Vec<String>) {
        let kept = RefCell::new(Vec::new());
        let keep = async |message: &InboundMessage, _: &str| {
            kept.borrow_mut().push(message.id.clone());
            Ok(())
        };
        let failed = hookwell_ingest::handle(&self.ingest, &Default::default(), messages, keep).await;
        (failed, kept.take())
    }

    /// As a signal does. `restart` brings new ones.
    pub fn stop_workers(&self) {
        self.workers.iter().for_each(Worker::stop);
    }

    /// Returns the indices that failed.
    pub async fn try_fan_out(&self, records: &[Item]) -> Vec<usize> {
        hookwell_fanout::handle(&self.fanout, records.to_vec()).await
    }

    pub async fn fan_out(&self, records: &[Item]) {
        for batch in records.chunks(RECORDS_A_BATCH) {
            assert_eq!(self.try_fan_out(batch).await, [0; 0], "fan-out failed");
        }
    }

    /// Fans out what the change feed holds, and delivers nothing.
    pub async fn fan_out_all(&self) {
        self.fan_out(&self.take_records()).await;
    }

    /// Hands one lane's batch to its function, and returns the indices that failed.
    pub async fn try_work(&self, batch: &[Received]) -> Vec<usize> {
        if batch[0].lane == Lane::Stream {
            return self.streams.handle(batch.to_vec()).await;
        }
        let turn = self.batches_worked.replace(self.batches_worked.get() + 1);
        self.workers[turn % self.workers.len()].handle(batch.to_vec()).await
    }

    pub async fn work(&self, messages: &[Received]) {
        let lanes = messages.chunk_by(|one, other| one.lane == other.lane);
        let batches = stream::iter(lanes.flat_map(|lane| lane.chunks(MESSAGES_A_BATCH)));
        let work =
            async |batch| assert_eq!(self.try_work(batch).await, [0; 0], "a message failed: {batch:?}");
        batches.for_each_concurrent(CONCURRENT_BATCHES, work).await;
    }

    /// Does everything that is due, and what that makes due, without waiting for anything.
    pub async fn settle(&self) {
        for _ in 0..1000 {
            let records = self.take_records();
            self.fan_out(&records).await;
            let messages = self.take_messages();
            self.work(&messages).await;
            if records.is_empty() && messages.is_empty() {
                return;
            }
        }
        panic!("the background work spins");
    }

    /// Lets time pass, and does each piece of work when it falls due.
    pub async fn run_for(&self, millis: u64) {
        let end = self.clock.millis() + millis;
        self.run_until_idle(end).await;
        self.clock.advance_to(end);
    }

    /// Lets time pass until no work is left.
    pub async fn drain(&self) {
        self.run_until_idle(self.clock.millis() + 7 * DAY).await;
        assert_eq!(self.back_end.next_due(), None, "work is left after a week");
    }

    /// Moves on to the next message that falls due, and says whether there is one.
    pub fn skip_to_next_message(&self) -> bool {
        self.back_end.next_due().map(|due| self.clock.advance_to(due)).is_some()
    }

    async fn run_until_idle(&self, end: u64) {
        self.settle().await;
        while let Some(due) = self.back_end.next_due().filter(|due| *due <= end) {
            self.clock.advance_to(due);
            self.settle().await;
        }
    }
}
