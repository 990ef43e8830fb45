//! A batch of SQS messages, as Lambda hands it over.

use std::collections::HashMap;

use serde::Deserialize;

use super::BatchAnswer;
use crate::aws::QueueUrls;
use crate::domain::trace;
use crate::ports::{InboundMessage, Lane, Received};

#[derive(Deserialize)]
pub struct Batch {
    #[serde(rename = "Records")]
    records: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    message_id: String,
    body: String,
    #[serde(rename = "eventSourceARN")]
    queue_arn: String,
    message_attributes: Option<HashMap<String, Attribute>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attribute {
    string_value: Option<String>,
}

impl Batch {
    pub async fn ingest(self, handle: impl AsyncFnOnce(Vec<InboundMessage>) -> Vec<usize>) -> BatchAnswer {
        let inbound = |Record { message_id: id, body, message_attributes, .. }| {
            let traceparent = message_attributes.and_then(|mut all| all.remove(trace::HEADER)?.string_value);
            (id.clone(), InboundMessage { id, body, traceparent })
        };
        let (identifiers, messages) = self.records.into_iter().map(inbound).unzip();
        BatchAnswer::new(identifiers, &handle(messages).await)
    }

    /// A message from none of the lanes' queues is a dead letter, of `dead_letter_lane`.
    pub async fn work(
        self,
        urls: &QueueUrls,
        dead_letter_lane: Lane,
        handle: impl AsyncFnOnce(Vec<Received>) -> Vec<usize>,
    ) -> BatchAnswer {
        let received = |record: Record| {
            let queue_name = record.queue_arn.rsplit(':').next();
            let lanes = [Lane::First, Lane::Retry, Lane::Stream];
            let lane = lanes.into_iter().find(|lane| urls.of(*lane).rsplit('/').next() == queue_name);
            let dead_letter = lane.is_none();
            (
                record.message_id,
                Received { lane: lane.unwrap_or(dead_letter_lane), body: record.body, dead_letter },
            )
        };
        let (identifiers, messages) = self.records.into_iter().map(received).unzip();
        BatchAnswer::new(identifiers, &handle(messages).await)
    }
}
