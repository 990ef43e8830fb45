//! A queue with delays: at least once, in no order.

use std::time::Duration;

use async_trait::async_trait;

use super::PortResult;

/// Each lane has its own workers, so that one cannot hold up another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// First attempts, for the delivery function.
    First,
    /// Runners and jobs, for the delivery function.
    Retry,
    /// For the stream function.
    Stream,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub lane: Lane,
    /// `owner` or `owner/part`, in at most 128 printable ASCII characters. Owners share a lane's workers fairly.
    pub group: String,
    /// At most 900 s. A message may come sooner; the worker then queues it again.
    pub delay: Duration,
    /// JSON, in ASCII, under 8 KB.
    pub body: String,
}

/// A message on its way to a worker. It comes again unless the worker reports it done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub lane: Lane,
    pub body: String,
    /// It has failed `MAX_RECEIVES` times and now comes from the dead-letter queue.
    pub dead_letter: bool,
}

pub const MAX_RECEIVES: u32 = 5;

#[async_trait]
pub trait Queue: Send + Sync {
    /// Queues any number of messages. After an error, some may have been queued.
    ///
    /// They are durable no later than the acknowledgement of the work that sent them.
    async fn send(&self, messages: Vec<Message>) -> PortResult<()>;
}

/// A message from a publisher, in the ingest queue.
#[derive(Clone, Debug)]
pub struct InboundMessage {
    pub id: String,
    pub body: String,
    pub traceparent: Option<String>,
}
