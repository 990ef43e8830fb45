//! A webhook as it is stored, and what its settings come to beside its profile's.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::templates::Templates;
use crate::domain::aws::AwsDestination;
use crate::domain::content_type::Syntax;
use crate::domain::delivery::Delivery;
use crate::domain::event::EventRef;
use crate::domain::ids::{DeliveryKey, JobId, WebhookRef};
use crate::domain::matching::Matching;
use crate::domain::metadata::Metadata;
use crate::domain::oauth2::OAuth2;
use crate::domain::pattern::Pattern;
use crate::domain::profile::{Body, BodyTooLarge, Facts, Profile, max_body_bytes};
use crate::domain::retry::RetryPolicy;
use crate::domain::statuses::Statuses;
use crate::domain::tls::Tls;
use crate::domain::{check, svix};
use crate::json::{is_default, present};
use crate::time::Timestamp;
use crate::{Error, Result};

pub const MAX_WEBHOOKS: u32 = 100;
pub const MAX_CONCURRENCY: u32 = 256;
const MAX_RATE_LIMIT: u32 = 10_000;

pub fn check_rate_limit(limit: Option<u32>) -> Result<()> {
    check::within("rateLimit", limit.unwrap_or(1), 1..=MAX_RATE_LIMIT)
}

pub fn check_id(id: &str) -> Result<()> {
    // In a URL, `.` and `..` would lead to another route.
    if matches!(id, "." | "..") {
        return Err(Error::invalid("id", "use more than dots"));
    }
    check::name("id", id, 64, "._-")
}

/// Settings that are `None` follow the profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Webhook {
    /// An event does not name its tenant, so fan-out learns it here.
    pub tenant: String,
    pub id: String,
    pub number: u32,
    /// With its secrets masked. For a destination in AWS, the ARN of its target.
    pub url: String,
    pub profile: String,
    /// Its `Secrets`, encrypted.
    pub sealed: String,
    pub matching: Matching,
    /// What `chosen_order` and the profile come to.
    pub ordered: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The log's position at creation. No earlier event is ever sent to it.
    pub created_seq: u64,
    /// Its runner's cursor never starts before this place in the log.
    #[serde(skip_serializing_if = "is_default")]
    pub cursor_from: u64,
    /// This is only what is left of a webhook, for the deliveries that it still has to fail.
    #[serde(skip)]
    pub deleted: bool,
    /// The log's position when it last became inactive, until a resume has taken up what it missed.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_seq: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub paused_at: Option<Timestamp>,
    /// The length of all its pauses that have ended, in milliseconds.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_pauses: u64,
    /// How often its owner has given it a fresh start: by a new URL, by enabling it or by resuming it.
    #[serde(skip_serializing_if = "is_default")]
    pub restarts: u32,
    /// How many rounds its owner has started. See `Entry::round`.
    #[serde(skip_serializing_if = "is_default")]
    pub rounds: u32,
    /// The jobs that are adding earlier events to its backlog. If it is ordered, it waits for them.
    #[serde(skip_serializing_if = "is_default")]
    pub recoveries: Vec<JobId>,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled_reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub events: Option<Vec<Pattern>>,
    #[serde(skip_serializing_if = "is_default")]
    pub chosen_order: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub header_names: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub public_key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_delays: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_seconds: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limit: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_concurrency: Option<u32>,
    /// `Some(None)` is never.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub disable_after_seconds: Option<Option<u32>>,
    #[serde(skip_serializing_if = "Templates::is_empty")]
    pub templates: Templates,
    #[serde(skip_serializing_if = "is_default")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub success_statuses: Option<Statuses>,
    /// With its secret masked.
    #[serde(skip_serializing_if = "is_default")]
    pub oauth2: Option<Box<OAuth2>>,
    /// With its key masked.
    #[serde(skip_serializing_if = "is_default")]
    pub tls: Option<Box<Tls>>,
    #[serde(skip_serializing_if = "is_default")]
    pub aws: Option<Box<AwsDestination>>,
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "is_default")]
    pub svix: svix::Endpoint,
}

impl Webhook {
    pub fn blank(tenant: &str, id: &str) -> Self {
        Self { tenant: tenant.to_owned(), id: id.to_owned(), ..Self::default() }
    }

    pub fn reference(&self) -> WebhookRef {
        WebhookRef { id: self.id.clone(), number: self.number }
    }

    pub fn is_active(&self) -> bool {
        self.matching.active
    }

    pub fn is_paused(&self) -> bool {
        self.paused_at.is_some()
    }

    pub fn set_paused(&mut self, paused: bool, now: Timestamp) {
        if paused != self.is_paused() {
            (self.earlier_pauses, self.paused_at) = (self.paused_in_all(now), paused.then_some(now));
        }
    }

    /// In milliseconds.
    pub fn paused_in_all(&self, now: Timestamp) -> u64 {
        self.earlier_pauses + self.paused_at.map_or(0, |since| now.since(since).as_millis() as u64)
    }

    /// The most requests that may be open at once.
    pub fn window(&self) -> usize {
        if self.ordered { 1 } else { self.max_concurrency.unwrap_or(MAX_CONCURRENCY) as usize }
    }

    pub fn new_delivery(&self, key: DeliveryKey, event: EventRef, now: Timestamp) -> Delivery {
        let paused_before = self.paused_in_all(now);
        Delivery {
            paused_before,
            is_orphan: self.deleted,
            ..Delivery::new(key, &self.id, &self.url, event, now)
        }
    }

    pub fn body(&self, profile: &Profile, facts: &Facts) -> Result<Body, BodyTooLarge> {
        let own = self.templates.for_event(facts.event);
        let mut body = profile.body_with(own.as_ref(), self.content_type.as_deref(), facts)?;
        if self.aws.is_some() && Syntax::of(&body.content_type) == Syntax::Json {
            // JSON may hold these two characters as they are, but SQS refuses them.
            let text = String::from_utf8_lossy(&body.bytes);
            body.bytes = text.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff").into_bytes();
        }
        Ok(body)
    }

    /// About the most that a request holds for a payload of this size.
    pub fn request_bytes(&self, payload_bytes: usize) -> usize {
        if self.templates.is_empty() { payload_bytes } else { max_body_bytes(payload_bytes) }
    }

    pub fn success_statuses<'a>(&'a self, profile: &'a Profile) -> &'a Statuses {
        self.success_statuses.as_ref().unwrap_or(&profile.success_statuses)
    }

    pub fn timeout(&self, profile: &Profile) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(profile.timeout_seconds).into())
    }

    pub fn retry(&self, profile: &Profile) -> RetryPolicy {
        self.retry_delays
            .clone()
            .map_or_else(|| profile.retry.clone(), |delays| profile.retry.with_delays(delays))
    }

    pub fn disable_after_seconds(&self, profile: &Profile) -> Option<u32> {
        self.disable_after_seconds.unwrap_or(profile.disable_after_seconds)
    }
}
