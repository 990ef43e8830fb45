//! Work of any length, done in bounded steps. A job's record holds how far it has come.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::event::Event;
use super::ids::{DeliveryKey, JobId, WebhookRef};
use super::notice::Notice;
use super::pattern::Pattern;
use super::tenant::TenantRef;
use crate::json::is_default;
use crate::time::Timestamp;

/// No job waits this long for its next step.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    Recover,
    Resume,
    Repair,
    /// Of a tenant.
    Erase,
    /// Removes what late answers hold of an erased payload.
    Scrub,
    /// Publishes an event to `_ops`.
    Notice,
    /// Carries on the work of an earlier release.
    Upgrade,
    /// Indexes a deleted webhook's deliveries under their tenant.
    Reindex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobStatus {
    Running,
    Done,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub tenant: TenantRef,
    pub kind: JobKind,
    pub status: JobStatus,
    /// Hookwell started it for itself, so it is forgotten once it is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_internal: bool,
    /// How many deliveries or events it has acted on.
    pub found: u64,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// What is left to do.
    pub work: Option<Work>,
    /// Only a message with this number may do the next step.
    pub step: u32,
    pub due: Timestamp,
    /// Every try since then has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub troubled_since: Option<Timestamp>,
}

impl Job {
    /// Whether it was saved by a clock that has since gone back, so that no sweep would find it overdue.
    pub fn is_misdated(&self, now: Timestamp) -> bool {
        self.due > now + LONGEST_WAIT
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Recover(Recovery),
    Repair(Repair),
    Drain(Drain),
    Purge(Purge),
    Scrub {
        seq: u64,
    },
    Notify {
        notice: Notice,
        event_id: String,
    },
    /// Moves the waiting deliveries of format 1 into this webhook's backlog.
    Upgrade {
        webhook: WebhookRef,
        /// How far it has got among the pending deliveries.
        before: Option<DeliveryKey>,
    },
    Reindex(Reindex),
}

impl Work {
    pub fn kind(&self) -> JobKind {
        match self {
            Self::Recover(Recovery { scope: Scope::Missed { .. }, .. }) => JobKind::Resume,
            Self::Recover(_) => JobKind::Recover,
            Self::Repair(_) => JobKind::Repair,
            Self::Drain(_) | Self::Purge(_) => JobKind::Erase,
            Self::Scrub { .. } => JobKind::Scrub,
            Self::Notify { .. } => JobKind::Notice,
            Self::Upgrade { .. } => JobKind::Upgrade,
            Self::Reindex(_) => JobKind::Reindex,
        }
    }

    /// Whether a step of it goes through a whole page of events or deliveries.
    pub fn is_bulk(&self) -> bool {
        !matches!(self, Self::Notify { .. } | Self::Scrub { .. })
    }

    /// The webhook whose backlog it adds earlier events to.
    pub fn webhook(&self) -> Option<&WebhookRef> {
        match self {
            Self::Recover(Recovery { webhook, .. }) | Self::Upgrade { webhook, .. } => Some(webhook),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub webhook: WebhookRef,
    pub scope: Scope,
    pub dry_run: bool,
    pub stage: Stage,
}

/// What a recovery takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// What its caller chose.
    Chosen(Choice),
    /// The failures from this time on, and the events that the webhook was inactive for.
    Missed {
        failed_from: Option<Timestamp>,
        /// It had been inactive, so workers may still be failing its deliveries.
        #[serde(default)]
        was_stopped: bool,
        /// The webhook's matching version at the call. Events missed in a later stop are not this job's to send.
        #[serde(default)]
        last_version: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// Not included. Without it, only deliveries that exist are taken.
    pub since: Option<Bound>,
    pub until_seq: u64,
    pub until_time: Option<Timestamp>,
    pub events: Option<Vec<Pattern>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Seq(u64),
    Time(Timestamp),
}

impl Choice {
    /// `failed_at` is when the event's delivery last failed, if it has one.
    pub fn takes(&self, event: &Event, failed_at: Option<Timestamp>) -> bool {
        let is_in_time = |time: Timestamp| self.until_time.is_none_or(|until| time <= until);
        let is_recent = match self.since {
            None => true,
            Some(Bound::Seq(seq)) => event.seq > seq,
            Some(Bound::Time(time)) => {
                event.created_at > time || failed_at.is_some_and(|failed| failed > time && is_in_time(failed))
            }
        };
        let is_named = |patterns: &Vec<Pattern>| patterns.iter().any(|pattern| pattern.matches(&event.name));
        is_recent
            && event.seq <= self.until_seq
            && is_in_time(event.created_at)
            && self.events.as_ref().is_none_or(is_named)
    }
}

/// Where a walk over deliveries and the log stands.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Pending { before: Option<DeliveryKey> },
    Failed { before: Option<DeliveryKey> },
    Log { after: u64, until: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    pub since: Timestamp,
    pub stage: RepairStage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairStage {
    /// The work that belongs to no one tenant's log.
    Leftovers,
    NextTenant {
        before: Option<String>,
    },
    Tenant {
        tenant: TenantRef,
        stage: Stage,
        next: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Drain {
    CloseLog,
    /// Every match up to here has a record.
    Admit {
        after: u64,
    },
    AwaitBacklogs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reindex {
    pub webhook: WebhookRef,
    pub before: Option<DeliveryKey>,
    /// This pass over its deliveries is not the first, and has found nothing to do so far.
    pub is_last_pass: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Purge {
    /// The highest webhook number that the tenant has used.
    pub webhooks: u32,
    pub has_begun: bool,
    /// How many of its partitions are empty.
    pub done: usize,
    pub second_pass: bool,
}
