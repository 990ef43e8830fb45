//! The `Queue` port on SQS, with a standard queue for each lane.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::BuildError;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry as Entry;
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use super::CALLS_AT_ONCE;
use super::backoff::Backoff;
use crate::ports::{Lane, Message, PortResult, Queue, Unavailable};

const OPERATION: &str = "SQS SendMessageBatch";
const MESSAGES_IN_A_BATCH: usize = 10;
const BYTES_IN_A_BATCH: usize = 1024 * 1024;
const LONGEST_DELAY_SECONDS: u128 = 900;

#[derive(Clone, Debug)]
pub struct QueueUrls {
    pub first: String,
    pub retry: String,
    pub stream: String,
}

impl QueueUrls {
    pub(super) fn of(&self, lane: Lane) -> &str {
        match lane {
            Lane::First => &self.first,
            Lane::Retry => &self.retry,
            Lane::Stream => &self.stream,
        }
    }
}

pub struct SqsQueue {
    client: Client,
    urls: QueueUrls,
    calls: Semaphore,
}

impl SqsQueue {
    pub fn new(client: Client, urls: QueueUrls) -> Self {
        Self { client, urls, calls: Semaphore::new(CALLS_AT_ONCE) }
    }

    /// A batch can fail in part under HTTP 200; those entries go again.
    async fn send_batch(&self, lane: Lane, messages: Vec<Message>) -> PortResult<()> {
        let entries: Result<Vec<_>, _> = messages.into_iter().enumerate().map(entry).collect();
        let mut entries = entries.map_err(|error| Unavailable::new(OPERATION, error))?;
        let _permit = self.calls.acquire().await;
        let mut backoff = Backoff::default();
        loop {
            let request = self.client.send_message_batch().queue_url(self.urls.of(lane));
            let answer = Box::pin(request.set_entries(Some(entries.clone())).send()).await;
            let failed = answer.map_err(|error| Unavailable::new(OPERATION, error))?.failed;
            let Some(worst) = failed.iter().max_by_key(|failure| failure.sender_fault) else { return Ok(()) };
            if worst.sender_fault || !backoff.pause().await {
                let reason = format!("{}: {}", worst.code, worst.message().unwrap_or("no reason given"));
                return Err(Unavailable::new(OPERATION, reason));
            }
            entries.retain(|entry| failed.iter().any(|failure| failure.id == entry.id));
        }
    }
}

fn entry((position, message): (usize, Message)) -> Result<Entry, BuildError> {
    // Rounded up, since a message that comes early has to be queued again.
    let delay = message.delay.as_nanos().div_ceil(1_000_000_000).min(LONGEST_DELAY_SECONDS);
    // SQS would never notice an owner that is spread over many groups.
    let owner = message.group.split('/').next().filter(|owner| !owner.is_empty());
    Entry::builder()
        .id(position.to_string())
        .message_body(message.body)
        .set_message_group_id(owner.map(str::to_owned))
        .delay_seconds(delay as i32)
        .build()
}

fn batches(messages: Vec<Message>) -> impl Iterator<Item = (Lane, Vec<Message>)> {
    let mut lanes = BTreeMap::<Lane, Vec<Vec<Message>>>::new();
    for message in messages {
        let has_room = |batch: &[Message]| {
            let bytes: usize = batch.iter().map(|queued| queued.body.len()).sum();
            batch.len() < MESSAGES_IN_A_BATCH && bytes + message.body.len() <= BYTES_IN_A_BATCH
        };
        let batches = lanes.entry(message.lane).or_default();
        match batches.last_mut() {
            Some(batch) if has_room(batch) => batch.push(message),
            _ => batches.push(vec![message]),
        }
    }
    lanes.into_iter().flat_map(|(lane, batches)| batches.into_iter().map(move |batch| (lane, batch)))
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send(&self, messages: Vec<Message>) -> PortResult<()> {
        try_join_all(batches(messages).map(|(lane, batch)| self.send_batch(lane, batch))).await.map(drop)
    }
}
