//! What invokes the functions, as template.yaml wires it: the stream, the queues and the schedule.

use std::sync::Arc;
use std::time::Duration;

use hookwell_delivery::Worker;
use hookwell_shared::ports::{Item, Lane, Received};
use hookwell_stream::Streams;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::feed::SHARDS;
use super::queue::Source;
use super::stack::Stack;
use crate::faults::Fault;
use crate::spans::seconds;
use crate::template::TEMPLATE;
use crate::world::invocation;

pub fn connect_triggers(stack: &Arc<Stack>) {
    for shard in 0..SHARDS {
        tokio::spawn(read_shard(stack.clone(), shard));
    }
    tokio::spawn(sweep_each_minute(stack.clone()));
    let workers = stack.world().shape.workers;
    for (source, workers) in [
        (Source::First, workers.first),
        (Source::Retry, workers.retry),
        (Source::Stream, 4),
        (Source::DeliveryDeadLetters, 2),
        (Source::StreamDeadLetters, 2),
    ] {
        tokio::spawn(read_queue(stack.clone(), source, workers));
    }
}

/// To keep a run cheap, most idle minutes are skipped. That can only make Hookwell's work harder.
async fn sweep_each_minute(stack: Arc<Stack>) {
    let world = stack.world();
    let first = world.dice.millis(0..=59_999);
    for minute in 0.. {
        world.wait_until(first + seconds(60 * minute)).await;
        let is_idle = {
            let (ledger, now) = (world.ledger.lock(), world.now());
            now > ledger.changed_at + seconds(240)
                && !ledger.trouble.delays.touch(&(now..now))
                && !ledger.shows_work()
        };
        if !is_idle || minute % 30 == 0 {
            let sweep = async |worker: Worker| {
                world.ledger.lock().sweep = Some(invocation());
                world.note(format_args!("sweep"));
                worker.sweep().await
            };
            stack.delivery.invoke(sweep).await;
        }
    }
}

async fn read_shard(stack: Arc<Stack>, shard: usize) {
    let (world, shard) = (stack.world(), &stack.services.feed.shards[shard]);
    loop {
        shard.wait(world).await;
        world.pause(0..=100).await;
        world.ledger.lock().running += 1;
        let batch = shard.take(world.now(), 100, |_| true).into_iter().map(|(_, item)| item).collect();
        fan_out(&stack, batch).await;
        world.ledger.lock().running -= 1;
    }
}

/// A failure blocks the shard, which is replayed from the first failed record.
async fn fan_out(stack: &Stack, mut batch: Vec<Item>) {
    let too_old_at = stack.world().now() + TEMPLATE.stream_record_age;
    for retry in (0..).take_while(|_| stack.world().now() < too_old_at) {
        let handle = |app: Arc<_>| {
            let items = batch.clone();
            async move { hookwell_fanout::handle(&app, items).await }
        };
        let failed = stack.fanout.invoke(handle).await;
        batch.drain(..failed.map_or(0, |failed| failed.into_iter().min().unwrap_or(batch.len())));
        if batch.is_empty() {
            return;
        }
        sleep(Duration::from_millis(100 << retry.min(10)).min(seconds(60))).await;
    }
    stack.world().complain("lost event", format_args!("the stream gave up on a batch"));
}

async fn read_queue(stack: Arc<Stack>, source: Source, workers: usize) {
    let (world, queues, workers) = (stack.world(), &stack.services.queues, Arc::new(Semaphore::new(workers)));
    loop {
        let asked_at = world.now();
        let worker = workers.clone().acquire_owned().await.unwrap();
        if world.now() > asked_at && source.lane() != Lane::Stream {
            world.ledger.lock().trouble.crowded.push(asked_at..world.now());
        }
        queues.wait(world, source).await;
        while source == Source::First && world.strikes(Fault::IdleQueue) {
            sleep(seconds(20)).await;
        }
        world.pause(0..=10).await;
        let (ids, batch) = queues.receive(world, source);
        if batch.is_empty() {
            continue;
        }
        let stack = stack.clone();
        tokio::spawn(async move {
            let failed = handle(&stack, source, batch).await;
            for (index, id) in ids.into_iter().enumerate() {
                let is_done = failed.as_ref().is_some_and(|failed| !failed.contains(&index));
                if is_done && !stack.world().strikes(Fault::LostAnswer) {
                    stack.services.queues.delete(source, id);
                }
            }
            drop(worker);
        });
    }
}

async fn handle(stack: &Stack, source: Source, batch: Vec<Received>) -> Option<Vec<usize>> {
    let noted = || {
        batch.iter().for_each(|one| stack.world().note(format_args!("receive {source:?} {}", one.body)));
        batch
    };
    match source.lane() {
        Lane::Stream => stack.stream.invoke(async |streams: Streams| streams.handle(noted()).await).await,
        _ => stack.delivery.invoke(async |worker: Worker| worker.handle(noted()).await).await,
    }
}
