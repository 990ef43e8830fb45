//! The batches that Lambda's mappings form, from the rate at which requests arrive.

use std::time::Duration;

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::template::Template;

pub const EVENTS_A_SECOND: f64 = 12.0;
/// A new on-demand table has four partitions, and its stream a shard for each.
pub const SHARDS: usize = 4;
/// How often Lambda polls a shard, where the mapping has no window.
pub const SHARD_POLL: Duration = Duration::from_millis(250);
/// Lambda keeps this many long polls of 20 s open on each queue that it reads.
pub const POLLERS: usize = 5;

/// The most records, and messages, in one invocation.
#[derive(Clone, Copy)]
pub struct Batches {
    pub stream: usize,
    pub sqs: usize,
}

#[derive(Clone, Copy)]
pub struct Mappings {
    pub largest: Batches,
    /// For how long a shard's records gather.
    pub stream_window: Duration,
}

impl Mappings {
    pub fn of(template: &Template) -> Result<Self> {
        let first = |function, kind| template.mappings(function, kind).first().copied().context("no mapping");
        let (stream, sqs) = (first("fanout", "DynamoDB")?, first("delivery", "SQS")?);
        let window = "MaximumBatchingWindowInSeconds";
        anyhow::ensure!(sqs[window].is_null(), "the model has no window for queues");
        let size = |mapping: &serde_json::Value| mapping["BatchSize"].as_u64().context("no BatchSize");
        Ok(Self {
            largest: Batches { stream: size(stream)? as usize, sqs: size(sqs)? as usize },
            stream_window: Duration::from_secs(template.resolve(&stream[window]).as_u64().unwrap_or(0))
                .max(SHARD_POLL),
        })
    }

    /// How many single events each batch of one shard holds, when they arrive at random.
    pub fn waves(self) -> impl Iterator<Item = usize> {
        let mut random = StdRng::seed_from_u64(0);
        let mean = EVENTS_A_SECOND / SHARDS as f64 * self.stream_window.as_secs_f64();
        let poisson = move || {
            let gaps = std::iter::repeat_with(|| -random.random::<f64>().ln());
            let times = gaps.scan(0.0, |time, gap| {
                *time += gap;
                Some(*time)
            });
            times.take_while(|time| *time < mean).count()
        };
        std::iter::repeat_with(poisson).filter(|count| *count > 0)
    }

    /// Messages that arrive together are shared among the long polls.
    pub fn sqs_batch(self, together: usize) -> usize {
        (together / POLLERS).clamp(1, self.largest.sqs)
    }
}

#[test]
fn a_longer_window_gathers_more() {
    let mean = |stream_window| {
        let mappings = Mappings { largest: Batches { stream: 100, sqs: 10 }, stream_window };
        mappings.waves().take(10_000).sum::<usize>() as f64 / 10_000.0
    };
    // Of a Poisson count with the mean m, those above zero have the mean m / (1 - e^-m).
    assert!((mean(SHARD_POLL) - 1.42).abs() < 0.03);
    assert!((mean(Duration::from_secs(1)) - 3.16).abs() < 0.06);
}
