//! What queue messages say. A message only points at stored state, so it is safe to handle twice.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::delivery::Delivery;
use super::event::{Event, EventRef};
use super::ids::{DeliveryKey, JobId, WebhookRef};
use super::lease::Token;
use super::tenant::TenantRef;
use crate::json::is_default;
use crate::time::{CLOCK_TOLERANCE, Timestamp};

/// What DynamoDB reads in one call.
const CONNECTIONS_A_PUSH: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub tenant: TenantRef,
    pub task: Task,
    #[serde(alias = "baton")]
    pub id: Token,
    /// A message that arrives before this is queued again, which is how long waits are made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Timestamp,
    /// Set if it had to wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queued_at: Timestamp,
    /// How often it has come back from the dead-letter queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redrives: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Make this delivery's first attempt, or put it in the backlog.
    Deliver(DeliveryRef),
    /// Work on the webhook's backlog. An alarm does so only if the runner's record still names it.
    Run {
        webhook: WebhookRef,
        is_alarm: bool,
    },
    /// The webhook or its backlog has changed. This can arrive before the rest of its transaction shows.
    Changed {
        webhook: WebhookRef,
    },
    Step {
        job: JobId,
        step: u32,
    },
    /// These connections of one tenant may have events to get or, with `check`, have lost their right to them.
    Push {
        #[serde(alias = "connection", deserialize_with = "one_or_many")]
        connections: Vec<String>,
        check: bool,
    },
    /// It has come through the table, its change feed, fan-out and the queue, as events do.
    Heartbeat {},
    /// A token has been revoked.
    HangUp {
        token_id: String,
    },
    /// One of the tasks that only format 1 had.
    #[serde(untagged)]
    Format1(Value),
}

impl Task {
    pub fn run(webhook: WebhookRef) -> Self {
        Self::Run { webhook, is_alarm: false }
    }

    pub fn push(connection: &str, check: bool) -> Self {
        Self::Push { connections: vec![connection.to_owned()], check }
    }

    pub fn pushes(connections: &[String], check: bool) -> impl Iterator<Item = Self> {
        connections
            .chunks(CONNECTIONS_A_PUSH)
            .map(move |some| Self::Push { connections: some.to_vec(), check })
    }
}

/// A message of format 1 names one connection.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many).map_err(serde::de::Error::custom),
    }
}

/// Names a delivery fully enough to load all that it needs in one read, or to create its record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryRef {
    pub webhook_id: String,
    pub key: DeliveryKey,
    pub event: EventRef,
}

impl DeliveryRef {
    pub fn first(webhook: WebhookRef, event: &Event) -> Self {
        Self { webhook_id: webhook.id, key: event.delivery_key(webhook.number), event: event.reference() }
    }

    pub fn of(delivery: &Delivery) -> Self {
        Self { webhook_id: delivery.webhook_id.clone(), key: delivery.key, event: delivery.event.clone() }
    }

    pub fn webhook(&self) -> WebhookRef {
        WebhookRef { id: self.webhook_id.clone(), number: self.key.webhook }
    }
}

impl Envelope {
    pub fn new(tenant: &TenantRef, task: Task, id: Token) -> Self {
        let (not_before, queued_at) = Default::default();
        Self { tenant: tenant.clone(), task, id, not_before, queued_at, redrives: 0 }
    }

    pub fn due(self, not_before: Timestamp) -> Self {
        Self { not_before, ..self }
    }

    /// The queue has timed its delay, so after a clock was set back it is taken to be on time.
    pub fn is_early(&self, now: Timestamp) -> bool {
        now < self.not_before && self.queued_at < now + CLOCK_TOLERANCE
    }
}
