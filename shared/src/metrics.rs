//! Counters, and the two formats that they leave in.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;

use crate::time::Timestamp;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }
}

#[derive(Default)]
pub struct Metrics {
    pub events_published: Counter,
    pub attempts_succeeded: Counter,
    pub attempts_failed: Counter,
    pub deliveries_failed: Counter,
    /// Messages that kept failing inside Hookwell.
    pub dead_letters: Counter,
    /// Hookwell's own failures, never a receiver's.
    pub errors: Counter,
    /// One a minute while events get from the table to the delivery worker.
    pub heartbeats: Counter,
}

impl Metrics {
    fn counters(&self) -> [(&'static str, &'static str, &Counter); 6] {
        [
            ("attempts_succeeded", "AttemptsSucceeded", &self.attempts_succeeded),
            ("attempts_failed", "AttemptsFailed", &self.attempts_failed),
            ("deliveries_failed", "DeliveriesFailed", &self.deliveries_failed),
            ("dead_letters", "DeadLetters", &self.dead_letters),
            ("errors", "Errors", &self.errors),
            ("heartbeats", "Heartbeats", &self.heartbeats),
        ]
    }

    /// The totals in Prometheus's text format.
    pub fn prometheus(&self) -> String {
        let family = |(name, _, counter): (&str, &str, &Counter)| {
            let total = counter.0.load(Relaxed);
            format!("# TYPE hookwell_{name}_total counter\nhookwell_{name}_total {total}\n")
        };
        // On AWS this one would cost a log line for each publish, and API Gateway counts those anyway.
        let published = ("events_published", "", &self.events_published);
        [published].into_iter().chain(self.counters()).map(family).collect()
    }

    /// Resets the counters, and returns what they held as one line of CloudWatch's embedded metric
    /// format. `None` if all were zero, since log bytes are billed.
    pub fn take_embedded_format(&self, stack: &str, now: Timestamp) -> Option<String> {
        let taken = self.counters().map(|(_, name, counter)| (name, counter.0.swap(0, Relaxed)));
        let moved: Vec<_> = taken.into_iter().filter(|(_, count)| *count > 0).collect();
        if moved.is_empty() {
            return None;
        }
        let names: Vec<_> = moved.iter().map(|(name, _)| json!({ "Name": name })).collect();
        let directive = json!({ "Namespace": "Hookwell", "Dimensions": [["Stack"]], "Metrics": names });
        let mut line =
            json!({ "_aws": { "Timestamp": now, "CloudWatchMetrics": [directive] }, "Stack": stack });
        for (name, count) in moved {
            line[name] = count.into();
        }
        Some(line.to_string())
    }
}
