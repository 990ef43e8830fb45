//! All that may hold an attempt which is due.

use std::collections::BTreeSet;
use std::time::Duration;

use super::history::History;
use super::timing::{BOUND, retry_due};
use crate::ledger::Request;
use crate::spans::{NEVER, Span, Spans, moment, seconds};

/// A webhook with no `maxConcurrency` gets up to 256 requests at once, less those between claim and request.
const NEARLY_FULL: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    First,
    Retry,
    /// An attempt of either kind that a caller has asked for.
    Resend,
}

impl Kind {
    pub fn includes(self, request: &Request) -> bool {
        self == Self::Resend || (self == Self::First) == (request.attempt == 1)
    }
}

pub struct Wait {
    pub seq: u64,
    pub during: Span,
    /// Until then, a receiver that is down may be spared this attempt.
    pub spared_until: Duration,
}

/// While it lasts, attempts take turns. It excuses a wait only so long as attempts of the same kind get
/// theirs, so that neither kind can starve the other.
struct Limit {
    lasts: Spans,
    /// How long it may take until the next turn.
    patience: Duration,
    /// When a turn has been had recently enough.
    served: Spans,
}

impl Limit {
    fn excuses(&self, wait: &Wait) -> Spans {
        let first = [wait.during.start..wait.during.start + self.patience].into_iter().collect();
        self.served.within(&wait.during).or(&self.lasts.and(&first))
    }
}

pub struct Excuses<'a> {
    history: &'a History<'a>,
    /// The long stretches that nothing explains for every delivery alike.
    open: Spans,
    window: Limit,
    down: Limit,
}

impl<'a> Excuses<'a> {
    pub fn new(history: &'a History<'a>, kind: Kind) -> Self {
        let History { webhook, trouble, world, health, .. } = history;
        let limit = |lasts: Spans, patience: Duration| {
            let turns = webhook.requests.iter().filter(|request| kind.includes(request));
            let turns = turns.map(|one| one.during.start..moment(one.during.start).end + patience).collect();
            Limit { served: lasts.and(&turns), lasts, patience }
        };
        let (window, down) = (
            limit(window_is_full(history), 3 * webhook.timeout),
            limit(health.maybe_down.clone(), seconds(60) + webhook.timeout),
        );
        let paced = webhook.maybe(|settings| settings.rate_limit.is_some()).or(&rate_is_rising(history));
        // A message may have been sent off for as long as the queue allows, by a clock that was wrong. A retry
        // that such a clock dated is put right at its runner's next alarm, which may be a long delay away.
        let longest_delay =
            seconds(webhook.delays.iter().max().map_or(0, |delay| u64::from(*delay) * 11 / 10));
        let clock_step = world
            .faults
            .clock_step()
            .map(|(_, step)| step.start..step.end + longest_delay.max(seconds(1500)) + BOUND);
        let in_flight = webhook.requests.iter().map(|request| request.during.clone()).collect();
        let explained = [
            trouble.crowded.iter().cloned().chain(clock_step).collect(),
            history.stopped.or(&webhook.maybe(|settings| settings.paused)),
            health.maybe_held.clone(),
            webhook.maybe(|settings| settings.ordered).and(&in_flight),
            limit(paced, Duration::ZERO).served,
            window.served.clone(),
        ];
        let explained = explained.iter().fold(trouble.delays.clone(), |all, more| all.or(more));
        Self { history, open: explained.gaps().longer_than(BOUND), window, down }
    }

    /// The first stretch of the wait that is over the bound.
    pub fn unexplained(&self, wait: &Wait) -> Option<Span> {
        let mut late = self.open.within(&wait.during).longer_than(BOUND);
        let excuses: [&dyn Fn() -> Spans; 4] = [
            &|| self.window.excuses(wait),
            &|| self.down.excuses(wait).within(&(Duration::ZERO..wait.spared_until)),
            &|| behind_a_retry(self.history, wait.seq),
            &|| behind_older_ones_after_a_pause(self.history, wait),
        ];
        for excuse in excuses {
            if !late.is_empty() {
                late = late.without(&excuse()).longer_than(BOUND);
            }
        }
        late.iter().next()
    }
}

fn window_is_full(history: &History) -> Spans {
    let webhook = history.webhook;
    let at_least =
        |count| Spans::where_at_least(count, webhook.requests.iter().map(|one| one.during.clone()));
    let limits: BTreeSet<_> =
        webhook.changes.iter().filter_map(|change| change.settings.max_concurrency).collect();
    let full =
        |limit| at_least(limit).and(&webhook.maybe(|settings| settings.max_concurrency == Some(limit)));
    limits.into_iter().map(full).fold(at_least(NEARLY_FULL), |all, more| all.or(&more))
}

/// After a hold the rate doubles each second, but only while requests succeed within that second.
fn rate_is_rising(history: &History) -> Spans {
    let first_hold = history.health.maybe_down.or(&history.health.maybe_held).first_from(Duration::ZERO);
    let is_setback = |one: &&Request| !one.succeeded() || one.during.end - one.during.start > seconds(1);
    let setbacks = history.webhook.requests.iter().filter(is_setback);
    setbacks.map(|one| one.during.start.max(first_hold)..one.during.end + BOUND).collect()
}

/// What a pause has held goes oldest first, be it a retry or a first attempt.
fn behind_older_ones_after_a_pause(history: &History, wait: &Wait) -> Spans {
    let paused_at = history.webhook.maybe(|settings| settings.paused).first_from(Duration::ZERO);
    let older = history.events.iter().take_while(|event| event.seq < wait.seq);
    let next_of_each = older
        .flat_map(|event| &event.deliveries)
        .filter_map(|delivery| delivery.requests.iter().find(|request| request.during.start > paused_at));
    next_of_each.map(|request| moment(request.during.start)).collect()
}

/// When the webhook was ordered, and an earlier event's retry was not yet due.
fn behind_a_retry(history: &History, seq: u64) -> Spans {
    let mut resting = Vec::new();
    for event in history.events.iter().take_while(|event| event.seq < seq) {
        let cancels = history.webhook.cancels.iter().filter(|(seq, _)| *seq == event.seq);
        let endings: Vec<_> = cancels.map(|(_, call)| call).chain(&event.event.erased).collect();
        for requests in event.deliveries.iter().map(|delivery| &delivery.requests) {
            for (index, request) in requests.iter().enumerate() {
                let Some(due) = retry_due(history.webhook, request) else { continue };
                let ended =
                    endings.iter().filter(|call| call.start > request.during.start).map(|call| call.end);
                let next =
                    requests.get(index + 1).map(|next| next.during.start).or(ended.min()).unwrap_or(NEVER);
                resting.push(request.during.end..next.min(due.end).min(history.expiry(event.event).end));
            }
        }
    }
    history.webhook.maybe(|settings| settings.ordered).and(&resting.into_iter().collect())
}
