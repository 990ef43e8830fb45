//! What a receiver's answers should have told Hookwell, and when.
//!
//! Hookwell learns of an answer a moment later, or with a fault never. So each state has two forms: when it
//! may have held, which excuses things, and when it surely held, which demands them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::timing::{REACTION, retry_due};
use crate::faults::MAX_SKEW;
use crate::ledger::{Request, Trouble, Webhook};
use crate::spans::{NEVER, Span, Spans, around, overlap, seconds};
use crate::template::TEMPLATE;
use crate::world::World;

const FAILING_FROM: Duration = seconds(60);
const DOWN_ABOVE_RETRIES: usize = 20;
const LONGEST_HOLD: Duration = seconds(300);

pub struct Health {
    /// Every attempt has failed for a minute.
    pub maybe_failing: Spans,
    pub surely_failing: Spans,
    /// It is failing and unordered, and over 20 retries wait.
    pub maybe_down: Spans,
    pub surely_down: Spans,
    /// A 429 holds it.
    pub maybe_held: Spans,
    pub surely_held: Spans,
    /// A 410 has disabled it.
    pub maybe_disabled: Spans,
    pub surely_disabled: Spans,
}

impl Health {
    pub fn new(world: &World, trouble: &Trouble, webhook: &Webhook) -> Self {
        let answers = Answers { world, trouble, webhook };
        let (maybe_failing, surely_failing) = (answers.maybe_failing(), answers.surely_failing());
        let with_status =
            |status| webhook.requests.iter().filter(move |request| request.status == Some(status));
        let hold_end = |one: &Request| one.during.end + one.retry_after.unwrap_or_default().min(LONGEST_HOLD);
        let skew = if trouble.is_none() { Duration::ZERO } else { 2 * MAX_SKEW };
        let sure_hold = |one: &Request| {
            let until = hold_end(one).saturating_sub(skew).min(answers.next_call(one.during.start));
            one.during.end + REACTION..until
        };
        let enabling =
            |after| webhook.changes.iter().find(move |change| change.enables && change.call.start > after);
        let maybe_disabled = |one: &Request| {
            let enabling = enabling(one.during.end + TEMPLATE.timeout + REACTION);
            one.during.end..enabling.map_or(NEVER, |change| change.call.end)
        };
        let surely_disabled = |one: &Request| {
            one.during.end..enabling(one.during.end).map_or(NEVER, |change| change.call.start)
        };
        Self {
            maybe_down: maybe_failing
                .and(&webhook.maybe(|settings| !settings.ordered))
                .and(&answers.maybe_many_wait()),
            surely_down: surely_failing
                .and(&webhook.surely(|settings| !settings.ordered))
                .and(&answers.surely_many_wait()),
            maybe_failing,
            surely_failing,
            maybe_held: with_status(429).map(|one| one.during.end..hold_end(one) + REACTION + skew).collect(),
            surely_held: with_status(429).filter(|one| answers.surely_counts(one)).map(sure_hold).collect(),
            maybe_disabled: with_status(410).map(maybe_disabled).collect(),
            surely_disabled: with_status(410)
                .filter(|one| answers.surely_counts(one))
                .map(surely_disabled)
                .collect(),
        }
    }
}

/// A receiver's answers, and what may have kept Hookwell from acting on them.
pub struct Answers<'a> {
    pub world: &'a World,
    pub trouble: &'a Trouble,
    pub webhook: &'a Webhook,
}

impl Answers<'_> {
    /// No fault touched it, and no edit of the webhook raced it.
    pub fn surely_counts(&self, request: &Request) -> bool {
        let (during, edits) = (around(&request.during, REACTION), &self.webhook.changes[1..]);
        !self.trouble.struck(request)
            && self.world.faults.clock_step().is_none()
            && !edits.iter().any(|change| overlap(&change.call, &during))
    }

    /// The start of the owner's first edit or resend that was not over by then, or `NEVER`.
    fn next_call(&self, from: Duration) -> Duration {
        let changes = self.webhook.changes[1..].iter().map(|change| &change.call);
        let calls = changes.chain(self.webhook.resends.iter().map(|resend| &resend.call));
        calls.filter(|call| call.end + REACTION >= from).map(|call| call.start).min().unwrap_or(NEVER)
    }

    /// From the first failure after each of these successes until the next of them. Answers that come
    /// within a moment of each other can be noted in either order, which `margin` allows for.
    fn streaks(
        &self,
        is_success: impl Fn(&Request) -> bool,
        margin: impl Fn(Duration) -> Duration,
    ) -> Vec<Span> {
        let ends = |is_so: &dyn Fn(&Request) -> bool| {
            let mut ends: Vec<_> =
                self.webhook.requests.iter().filter(|one| is_so(one)).map(|one| one.during.end).collect();
            ends.sort();
            ends
        };
        let (successes, failures) = (ends(&is_success), ends(&|request| !request.succeeded()));
        let between =
            [Duration::ZERO].into_iter().chain(successes.clone()).zip(successes.into_iter().chain([NEVER]));
        let streak =
            |(from, to)| Some(*failures.get(failures.partition_point(|end| *end < margin(from)))?..to);
        between.filter_map(streak).collect()
    }

    fn maybe_failing(&self) -> Spans {
        let is_success = |request: &Request| request.succeeded() && self.surely_counts(request);
        let takes = match self.world.faults.clock_step() {
            Some(_) => Duration::ZERO,
            None => FAILING_FROM - 2 * MAX_SKEW - REACTION,
        };
        // A failure that a fault held up can be noted after a later success.
        let lag = if self.trouble.is_none() { REACTION } else { TEMPLATE.timeout };
        let streaks = self.streaks(is_success, |success| success.saturating_sub(lag));
        streaks.into_iter().map(|streak| streak.start + takes..streak.end + REACTION).collect()
    }

    /// Only where there is no fault, and until the owner does anything.
    fn surely_failing(&self) -> Spans {
        let is_running = self.webhook.surely(|settings| settings.active && !settings.paused);
        let streaks = self.streaks(Request::succeeded, |success| success + REACTION).into_iter();
        let sure = |streak: Span| {
            streak.start + FAILING_FROM + REACTION
                ..streak.end.min(self.next_call(streak.start.saturating_sub(self.webhook.timeout)))
        };
        let is_calm =
            |streak: &Span| self.trouble.is_none() && is_running.cover(&(streak.start..streak.start));
        let gone = self.webhook.requests.iter().find(|request| request.status == Some(410));
        let sure: Spans = streaks.filter(is_calm).map(sure).collect();
        sure.within(&(Duration::ZERO..gone.map_or(NEVER, |request| request.during.start)))
    }

    /// Each failed request that called for a retry, with the start of that.
    fn retries(&self) -> Vec<(&Request, Option<Duration>)> {
        let (mut next, mut retries) = (BTreeMap::new(), Vec::new());
        for request in self.webhook.requests.iter().rev() {
            let next_start = next.insert(&request.delivery, request.during.start);
            retries.extend(retry_due(self.webhook, request).map(|_| (request, next_start)));
        }
        retries
    }

    fn maybe_many_wait(&self) -> Spans {
        // A retry may count as waiting until its own outcome is recorded.
        let until = |next: Duration| next + self.webhook.timeout + REACTION;
        let waits = self.retries().into_iter().map(|(one, next)| one.during.end..next.map_or(NEVER, until));
        Spans::where_at_least(DOWN_ABOVE_RETRIES + 1, waits)
    }

    fn surely_many_wait(&self) -> Spans {
        let wait = |(one, next): (&Request, Option<Duration>)| {
            Some(one.during.end + REACTION..next?.saturating_sub(REACTION))
        };
        Spans::where_at_least(DOWN_ABOVE_RETRIES + 1, self.retries().into_iter().filter_map(wait))
    }
}
