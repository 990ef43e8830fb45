//! One event on its way to one webhook.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::backlog::{Entry, Section};
use super::event::EventRef;
use super::ids::{DeliveryKey, WebhookRef};
use super::lease::Lease;
use crate::json::is_default;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Delivered,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The receiver answered, but not with a success.
    HttpStatus,
    Redirect,
    Timeout,
    Dns,
    Connection,
    Tls,
    AddressNotAllowed,
    /// The OAuth2 token server gave no token.
    Oauth2,
    /// AWS refused the role or the message.
    Aws,
    /// The body is over the limit of templates, or of its AWS service.
    BodyTooLarge,
    WebhookDeleted,
    WebhookInactive,
    EventExpired,
    EventErased,
    Cancelled,
    /// Hookwell itself kept failing.
    InternalError,
}

/// Why a delivery ended without a last attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    WebhookDeleted,
    WebhookInactive,
    EventExpired,
    EventErased,
    Cancelled,
    InternalError,
}

impl Ending {
    pub fn code(self) -> ErrorCode {
        match self {
            Self::WebhookDeleted => ErrorCode::WebhookDeleted,
            Self::WebhookInactive => ErrorCode::WebhookInactive,
            Self::EventExpired => ErrorCode::EventExpired,
            Self::EventErased => ErrorCode::EventErased,
            Self::Cancelled => ErrorCode::Cancelled,
            Self::InternalError => ErrorCode::InternalError,
        }
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::WebhookDeleted => "webhook_deleted: the webhook was deleted",
            Self::WebhookInactive => "webhook_inactive: the webhook was inactive",
            Self::EventExpired => "event_expired: the event expired before it could be delivered",
            Self::EventErased => "event_erased: the event's payload was erased",
            Self::Cancelled => "cancelled: the delivery was cancelled",
            Self::InternalError => "internal_error: a fault on the sender's side stopped it; redeliver it",
        }
    }
}

/// What made a delivery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Publish,
    Recovery,
    /// A redelivery or a test. It stands outside the order.
    Manual,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Timestamp,
    #[serde(rename = "ms")]
    pub duration_ms: u64,
    /// Masked, and left out while it is the delivery's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// Where a redirect pointed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub location: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub response: Option<String>,
    /// `None` on success.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<(ErrorCode, String)>,
    /// Masked, and kept only on failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Option<IndexMap<String, String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_at: Option<Timestamp>,
}

impl Attempt {
    pub fn ended_at(&self) -> Timestamp {
        Timestamp(self.at.0 + self.duration_ms)
    }
}

/// Longer than an attempt and its record can take, with room for clocks that differ.
pub const CLAIM_TIME: Duration = Duration::from_secs(60);
/// Two hours of claims that came to nothing.
const MAX_CLAIMS_LOST: u32 = 120;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub key: DeliveryKey,
    #[serde(rename = "webhook")]
    pub webhook_id: String,
    /// Masked; as of the last attempt.
    pub url: String,
    pub event: EventRef,
    pub status: Status,
    #[serde(rename = "updated")]
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "is_default")]
    pub redelivery_of: Option<DeliveryKey>,
    /// While it is still pending, this takes effect unless the request under way succeeds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ending: Option<Ending>,
    /// Held by whoever is making an attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim: Option<Lease>,
    /// How many claims have run out since its last attempt was recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims_lost: u32,
    /// Where it is in its webhook's backlog.
    #[serde(default, skip_serializing_if = "is_default")]
    pub section: Option<Section>,
    /// The webhook's round when its last attempt ended. In any later round it is due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: u32,
    /// Someone has asked for its next attempt to be made now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_now: bool,
    /// When its schedule would have ended, had its retries not been held for a receiver that is down.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule_ends_at: Option<Timestamp>,
    /// How long its webhook had been paused in all before this delivery began, in milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused_before: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload_bytes: usize,
    /// Its webhook has been deleted, so it is indexed under its tenant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_orphan: bool,
}

impl Delivery {
    pub fn new(key: DeliveryKey, webhook_id: &str, url: &str, event: EventRef, now: Timestamp) -> Self {
        Self {
            key,
            webhook_id: webhook_id.to_owned(),
            url: url.to_owned(),
            event,
            status: Status::Pending,
            updated_at: now,
            attempts: Vec::new(),
            origin: Origin::Publish,
            redelivery_of: None,
            ending: None,
            claim: None,
            claims_lost: 0,
            section: None,
            round: 0,
            retry_now: false,
            schedule_ends_at: None,
            paused_before: 0,
            payload_bytes: 0,
            is_orphan: false,
        }
    }

    pub fn webhook(&self) -> WebhookRef {
        WebhookRef { id: self.webhook_id.clone(), number: self.key.webhook }
    }

    pub fn is_pending(&self) -> bool {
        self.status == Status::Pending
    }

    /// Why it must get no further attempt, as far as its record shows.
    pub fn due_ending(&self) -> Option<Ending> {
        self.ending.or((self.claims_lost >= MAX_CLAIMS_LOST).then_some(Ending::InternalError))
    }

    /// Where a profile's deadline counts from. A pause uses none of it up, and a recovered event gets the
    /// whole schedule however old it is.
    pub fn started_at(&self, paused_in_all: u64, now: Timestamp) -> Timestamp {
        let start = match (self.origin, self.attempts.first()) {
            (Origin::Recovery, None) => return now,
            (Origin::Recovery, Some(first)) => first.at,
            _ => self.key.created_at,
        };
        start + Duration::from_millis(paused_in_all.saturating_sub(self.paused_before))
    }

    /// The time that its schedule sets for the next attempt. `None` if that should be at once.
    pub fn scheduled_at(&self) -> Option<Timestamp> {
        self.attempts.last().and_then(|last| last.next_at).filter(|_| !self.retry_now)
    }

    pub fn entry(&self) -> Entry {
        Entry {
            key: self.key,
            seq: self.event.seq,
            section: self.section,
            round: self.round,
            scheduled_at: self.scheduled_at(),
            tried_at: self.attempts.last().map(Attempt::ended_at),
            schedule_ends_at: self.schedule_ends_at,
            expires_at: self.event.expires_at,
            is_copy: self.origin == Origin::Manual,
            payload_bytes: self.payload_bytes,
        }
    }

    pub fn last_error(&self) -> Option<(ErrorCode, &str)> {
        let of_attempt =
            || self.attempts.last()?.error.as_ref().map(|(code, message)| (*code, message.as_str()));
        let ending = self.ending.filter(|_| !self.is_pending());
        ending.map(|ending| (ending.code(), ending.message())).or_else(of_attempt)
    }

    /// Adds an attempt that was made to `url`, and gives up the claim.
    pub fn record(&mut self, mut attempt: Attempt, url: &str) {
        if self.url != url {
            let old = std::mem::replace(&mut self.url, url.to_owned());
            self.attempts.iter_mut().for_each(|earlier| _ = earlier.url.get_or_insert(old.clone()));
        }
        if self.ending == Some(Ending::EventErased) {
            attempt.response = None;
        }
        (self.claim, self.claims_lost) = (None, 0);
        (self.retry_now, self.updated_at) = (false, attempt.ended_at());
        if attempt.error.is_none() {
            self.ending = None;
            self.finish(Status::Delivered);
        } else if self.ending.is_some() || attempt.next_at.is_none() {
            attempt.next_at = None;
            self.finish(Status::Failed);
        }
        self.attempts.push(attempt);
    }

    /// Fails a pending delivery that has no request under way.
    pub fn end(&mut self, ending: Ending, now: Timestamp) {
        (self.ending, self.updated_at) = (Some(ending), now);
        self.finish(Status::Failed);
    }

    fn finish(&mut self, status: Status) {
        (self.status, self.claim, self.section, self.schedule_ends_at) = (status, None, None, None);
        (self.round, self.retry_now, self.paused_before, self.payload_bytes) = (0, false, 0, 0);
    }
}
