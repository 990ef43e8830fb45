//! When a failed attempt is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check;
use super::statuses::Statuses;
use crate::time::Timestamp;
use crate::{Error, Result};

pub const MAX_DELAYS: usize = 50;
const MAX_DELAY_SECONDS: u32 = 30 * 86_400;
/// Keeps a delivery's attempt log within one table item.
const MAX_ATTEMPTS: usize = 100;
const JITTER: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryPolicy {
    /// The wait after each failed attempt.
    pub delays_seconds: Vec<u32>,
    /// No wait is longer, whatever jitter and `Retry-After` say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay_seconds: Option<u32>,
    /// The last delay repeats until the delivery is this old.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<u32>,
    /// The statuses that are retried, like `429` or `5xx`; all if left out. No answer is always retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub statuses: Option<Statuses>,
}

/// A failed attempt, as far as the schedule cares.
#[derive(Clone, Copy, Debug)]
pub struct FailedAttempt {
    /// Counting this one.
    pub attempts: usize,
    pub started_at: Timestamp,
    pub now: Timestamp,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// From 0 to 1; 0.5 is none.
    pub jitter: f64,
}

impl RetryPolicy {
    /// A webhook's own delays replace the schedule, cap and deadline.
    pub fn with_delays(&self, delays_seconds: Vec<u32>) -> Self {
        Self {
            delays_seconds,
            max_delay_seconds: None,
            deadline_seconds: None,
            statuses: self.statuses.clone(),
        }
    }

    /// `None` when the delivery has failed for good.
    pub fn next_attempt(&self, failed: FailedAttempt) -> Option<Timestamp> {
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        let deadline = self.deadline_seconds.map(|age| failed.started_at + seconds(age));
        if failed.status.is_some_and(|status| !self.retries(status))
            || deadline.is_some_and(|deadline| failed.now >= deadline)
            || failed.attempts >= MAX_ATTEMPTS
        {
            return None;
        }
        let repeated = deadline.and(self.delays_seconds.last());
        let listed = self.delays_seconds.get(failed.attempts.saturating_sub(1)).or(repeated)?;
        let jittered = seconds(*listed).mul_f64(1.0 + JITTER * (2.0 * failed.jitter - 1.0));
        let wait = jittered.max(failed.retry_after.unwrap_or_default());
        let due = failed.now + self.max_delay_seconds.map_or(wait, |cap| wait.min(seconds(cap)));
        Some(deadline.map_or(due, |deadline| due.min(deadline)))
    }

    /// When the last attempt would be, if the one after `attempts` were made at `due` and all of them failed.
    pub fn last_attempt(&self, attempts: usize, started_at: Timestamp, due: Timestamp) -> Timestamp {
        let (mut failed, mut last) = (
            FailedAttempt { attempts, started_at, now: due, status: None, retry_after: None, jitter: 0.5 },
            due,
        );
        loop {
            (failed.attempts, failed.now) = (failed.attempts + 1, last);
            let Some(next) = self.next_attempt(failed) else { return last };
            last = next;
        }
    }

    fn retries(&self, status: u16) -> bool {
        self.statuses.as_ref().is_none_or(|statuses| statuses.contains(status))
    }

    pub fn check(&self) -> Result<()> {
        check_delays(&self.delays_seconds)?;
        if let Some(cap) = self.max_delay_seconds {
            check::within("retry.maxDelaySeconds", cap, 1..=MAX_DELAY_SECONDS)?;
        }
        if let Some(deadline) = self.deadline_seconds {
            check::within("retry.deadlineSeconds", deadline, 1..=MAX_DELAY_SECONDS)?;
            let last = self
                .delays_seconds
                .last()
                .map_or(0, |last| self.max_delay_seconds.unwrap_or(*last).min(*last));
            let repeats = f64::from(deadline) / (f64::from(last) * (1.0 - JITTER));
            if repeats + self.delays_seconds.len() as f64 >= MAX_ATTEMPTS as f64 {
                let problem = format!("this allows over {MAX_ATTEMPTS} attempts; lengthen the last delay");
                return Err(Error::invalid("retry.deadlineSeconds", problem));
            }
        }
        self.statuses.as_ref().map_or(Ok(()), Statuses::check_retried)
    }
}

pub fn check_delays(delays: &[u32]) -> Result<()> {
    check::at_most("retry.delaysSeconds", delays.len(), MAX_DELAYS)?;
    delays.iter().try_for_each(|delay| check::within("retry.delaysSeconds", *delay, 0..=MAX_DELAY_SECONDS))
}
