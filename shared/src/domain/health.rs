//! What attempts have shown of a webhook's receiver.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::webhook::Webhook;
use crate::json::is_default;
use crate::time::Timestamp;

/// A request that takes this long shows that its receiver is slow.
pub const SLOW_FROM: Duration = Duration::from_secs(1);
/// A receiver that has failed for this long is reported, and is down if enough retries wait for it.
const FAILING_FROM: Duration = Duration::from_secs(60);
pub const DOWN_ABOVE_RETRIES: usize = 20;
const LONGEST_HOLD: Duration = Duration::from_secs(300);
/// Allows for clocks that differ.
const IMPOSSIBLE_HOLD: Duration = Duration::from_secs(330);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// The webhook's `restarts` when this was written. A restart voids `streak` and `held_until`.
    #[serde(skip_serializing_if = "is_default")]
    pub restarts: u32,
    /// The first failure since the last success.
    pub unsuccessful_since: Option<Timestamp>,
    /// The lowest `seq` that has failed for good since then. A resume reads the log from here.
    pub owed_from: Option<u64>,
    /// The first failure since the last success or restart.
    pub streak: Option<Streak>,
    /// `webhook.failing` has been published, and nothing has followed it yet.
    pub alerted: bool,
    /// Until then, a 429 holds all requests.
    pub held_until: Option<Timestamp>,
    /// Its first attempts go to its runner, so that they hold no first-attempt worker.
    pub slow: bool,
    /// How many rounds the receiver's recoveries have started. See `Entry::round`.
    pub rounds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Streak {
    pub since: Timestamp,
    /// How long the webhook had been paused in all by then, in milliseconds.
    pub paused_before: u64,
}

/// A failed attempt, as far as health cares.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failed {
    pub seq: u64,
    /// The receiver asked never to be called again.
    pub is_gone: bool,
    /// The receiver asked for no request for this long.
    pub hold: Option<Duration>,
    /// If its delivery has failed for good, when the first of its attempts did.
    pub final_since: Option<Timestamp>,
}

impl Failed {
    pub fn final_seq(self) -> Option<u64> {
        self.final_since.map(|_| self.seq)
    }
}

/// What `_ops` is to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Failing,
    Recovered,
    /// With the reason.
    Disabled(String),
}

impl Health {
    /// Leaves out what its owner's restarts have voided.
    pub fn of(self, webhook: &Webhook) -> Self {
        if self.restarts >= webhook.restarts {
            return self;
        }
        Self { restarts: webhook.restarts, streak: None, held_until: None, ..self }
    }

    pub fn round(&self, webhook: &Webhook) -> u32 {
        self.rounds + webhook.rounds
    }

    pub fn hold(&self, now: Timestamp) -> Option<Timestamp> {
        self.held_until.filter(|until| now < *until && *until < now + IMPOSSIBLE_HOLD)
    }

    /// For how long every attempt has failed. A pause does not count.
    fn failing_for(&self, webhook: &Webhook, now: Timestamp) -> Option<Duration> {
        let Streak { since, paused_before } = self.streak?;
        let paused = Duration::from_millis(webhook.paused_in_all(now).saturating_sub(paused_before));
        Some(now.since(since + paused))
    }

    /// It is down if this holds and over `DOWN_ABOVE_RETRIES` deliveries wait for a retry.
    pub fn may_be_down(&self, webhook: &Webhook, now: Timestamp) -> bool {
        !webhook.ordered && self.failing_for(webhook, now) >= Some(FAILING_FROM)
    }

    /// Notes a failure at this time, and with `final_seq` that its event is owed.
    pub fn owing(self, final_seq: Option<u64>, at: Timestamp) -> Self {
        let unsuccessful_since = self.unsuccessful_since.into_iter().chain([at]).min();
        Self { unsuccessful_since, owed_from: self.owed_from.into_iter().chain(final_seq).min(), ..self }
    }

    /// A test that succeeds frees the retries that are held. Only they can show that the webhook is mended.
    pub fn after_test(self, was_down: bool) -> Self {
        let streak = self.streak.filter(|_| !was_down);
        Self { streak, rounds: self.rounds + u32::from(was_down), ..self }
    }

    pub fn after_success(self, webhook: &Webhook, was_down: bool) -> (Self, Option<News>) {
        let mut health =
            Self { streak: None, alerted: false, rounds: self.rounds + u32::from(was_down), ..self };
        // A request that outlasts a stop does not settle what the stop has failed.
        if webhook.is_active() {
            (health.unsuccessful_since, health.owed_from) = (None, None);
        }
        (health, self.alerted.then_some(News::Recovered))
    }

    pub fn after_failure(
        mut self,
        failed: Failed,
        webhook: &Webhook,
        disable_after: Option<Duration>,
        now: Timestamp,
    ) -> (Self, Option<News>) {
        self = self.owing(failed.final_seq(), now);
        if !webhook.is_active() {
            return (self, None);
        }
        let streak =
            *self.streak.get_or_insert(Streak { since: now, paused_before: webhook.paused_in_all(now) });
        if let Some(hold) = failed.hold {
            self.held_until = self.hold(now).max(Some(now + hold.min(LONGEST_HOLD)));
        }

        let failing_for = self.failing_for(webhook, now).unwrap_or_default();
        let news = if failed.is_gone {
            Some(News::Disabled("the receiver answered 410 Gone".to_owned()))
        } else if disable_after.is_some_and(|limit| failing_for >= limit) {
            Some(News::Disabled(format!("every attempt has failed since {}", streak.since)))
        } else {
            let is_failing = failing_for >= FAILING_FROM || failed.final_since >= self.unsuccessful_since;
            (is_failing && !self.alerted).then_some(News::Failing)
        };
        if let Some(news) = &news {
            self.alerted = *news == News::Failing;
        }
        (self, news)
    }
}
