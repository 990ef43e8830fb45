//! A webhook's backlog: the deliveries that its runner sends.

use serde::{Deserialize, Serialize};

use super::ids::DeliveryKey;
use crate::json::is_default;
use crate::time::{CLOCK_TOLERANCE, Timestamp};

/// Each is sorted so that what its runner must see to first is at its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    /// By `seq`: what waits only for its turn, and all that an ordered webhook keeps in order.
    Sequence,
    /// By round, then due time: retries.
    Schedule,
    /// By the end of their schedule: retries that fell due while the receiver was down.
    Held,
    /// By round, then due time: redeliveries to an ordered webhook.
    Copies,
}

impl Section {
    pub const ALL: [Self; 4] = [Self::Sequence, Self::Schedule, Self::Held, Self::Copies];
}

/// As much of a pending delivery as it takes to say when it may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub key: DeliveryKey,
    /// 0 for a test.
    pub seq: u64,
    /// `None` for a delivery that is not in the backlog.
    pub section: Option<Section>,
    /// A webhook starts a new round to make all its waiting retries due with one write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: u32,
    /// `None` for a first attempt, and for a retry that has been asked for now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled_at: Option<Timestamp>,
    /// When the attempt that set `scheduled_at` ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tried_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule_ends_at: Option<Timestamp>,
    pub expires_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_copy: bool,
    #[serde(rename = "bytes")]
    pub payload_bytes: usize,
}

impl Entry {
    pub fn is_test(&self) -> bool {
        self.seq == 0
    }

    /// When its runner next has something to do: attempt it, or find its event expired.
    pub fn due(&self) -> Timestamp {
        self.scheduled_at.unwrap_or_default().min(self.expires_at)
    }

    pub fn is_due(&self, round: u32, now: Timestamp) -> bool {
        // A clock that has gone back since the attempt would put the retry off by as much.
        let is_misdated = self.tried_at > Some(now + CLOCK_TOLERANCE);
        self.round < round || self.due() <= now || is_misdated
    }

    /// When a held retry goes although its receiver is still down.
    pub fn last_chance(&self) -> Timestamp {
        self.schedule_ends_at.unwrap_or_default().min(self.expires_at)
    }
}
