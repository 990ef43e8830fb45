//! What one run over a webhook's backlog leaves for the next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backlog::Section;
use super::ids::{DeliveryKey, WebhookRef};
use super::lease::{Lease, Token};
use super::tenant::TenantRef;
use crate::time::{CLOCK_TOLERANCE, Timestamp};

/// Well over the time for which a runner starts requests.
pub const LEASE_TIME: Duration = Duration::from_secs(30);
/// An ordered webhook's runner is woken after this many events, so that its cursor keeps up with a log
/// of which it matches little.
pub const CURSOR_STEP: u64 = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runner {
    pub tenant: TenantRef,
    pub webhook: WebhookRef,
    pub lease: Option<Lease>,
    /// When it has to run next. Under a lease, the earliest time that anyone has asked for since.
    pub due: Option<Timestamp>,
    /// Of the one message that may start that run.
    pub alarm: Token,
    /// The latest that a clock has shown since the last run began. If that lies ahead, it has been set back.
    pub latest_time: Timestamp,
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// Every event up to here that is for the webhook has a record.
    pub cursor: u64,
    /// Requests that had not ended. They count against the window.
    pub open: Vec<(DeliveryKey, Section)>,
    /// When the pace next allows a request, in Unix microseconds.
    pub next_send_micros: u64,
    /// While the rate is rising after an outage or a hold, how many requests have raised it.
    pub ramp: Option<u32>,
    /// The webhook's round, as last seen.
    pub round: u32,
    /// The section that had the last turn.
    pub last_turn: Option<Section>,
    /// When a receiver that is down was last tried with a held retry.
    pub probed_at: Timestamp,
    /// When the last run began.
    #[serde(default)]
    pub started_at: Timestamp,
    /// When the present streak of runs that met an error of Hookwell's own began.
    pub troubled_since: Option<Timestamp>,
}

impl Runner {
    pub fn new(tenant: &TenantRef, webhook: &WebhookRef) -> Self {
        Self {
            tenant: tenant.clone(),
            webhook: webhook.clone(),
            lease: None,
            due: None,
            alarm: 0,
            latest_time: Timestamp::EPOCH,
            progress: Progress::default(),
        }
    }

    /// Whether it was saved by a clock that has since gone back.
    pub fn is_misdated(&self, now: Timestamp) -> bool {
        self.latest_time > now + CLOCK_TOLERANCE
    }

    /// When it is overdue if nothing has happened. `None` once it has found its backlog empty.
    pub fn expected_at(&self) -> Option<Timestamp> {
        self.lease.map(|lease| lease.since + LEASE_TIME).or(self.due)
    }
}
