//! `redeliver`, `recover` and `resume` send what they promise, and jobs come to an end.

use std::time::Duration;

use super::history::{EventHistory, History};
use super::timing::{REACTION, retry_due};
use crate::faults::MAX_SKEW;
use crate::findings::Findings;
use crate::ledger::{Ledger, Request, Resend, ResendKind};
use crate::spans::{NEVER, Span, moment};
use crate::world::World;

/// An event that a call has to send, from the time of its answer.
pub struct Promise<'a> {
    pub event: &'a EventHistory<'a>,
    pub resend: &'a Resend,
}

impl Promise<'_> {
    /// When it was sent, or may have ceased to be owed. `NEVER` if the promise was broken.
    pub fn settled_at(&self, history: &History) -> Duration {
        let answered = self.resend.call.end;
        // A drain waits for what was asked before it.
        let erasure = history.tenant.erasure.as_ref().filter(|it| !it.drains || it.call.start <= answered);
        let erased_at = erasure.map_or(NEVER, |erasure| erasure.call.start);
        let unwanted = history.webhook.maybe(|settings| !settings.matches(self.event.event));
        let cut_short_at = history.cut_short_at(self.event, moment(answered).end);
        let ends = [erased_at, unwanted.first_from(answered), cut_short_at];
        ends.into_iter().fold(self.event.first_request_from(answered), Duration::min)
    }
}

pub fn promises<'a>(history: &'a History) -> impl Iterator<Item = Promise<'a>> {
    let answered = history.webhook.resends.iter().filter(|resend| resend.call.end < NEVER);
    answered.flat_map(move |resend| {
        let successes = history
            .webhook
            .requests
            .iter()
            .filter(|one| one.succeeded() && one.during.start <= resend.call.end);
        let last_success = successes.map(|request| request.during.end).max();
        let events =
            history.events.iter().filter(move |event| is_promised(history, resend, last_success, event));
        events.map(move |event| Promise { event, resend })
    })
}

fn is_promised(
    history: &History,
    resend: &Resend,
    last_success: Option<Duration>,
    event: &EventHistory,
) -> bool {
    let (call, published) = (&resend.call, &event.event.published);
    let earlier: Vec<_> = event.requests().filter(|request| request.during.start <= call.end).collect();
    // A request that was under way at the call, or whose outcome was not yet known, may be the one owed.
    let is_open = |one: &&Request| one.during.end + REACTION >= call.start || history.trouble.struck(one);
    // After a step of the clock, an attempt can seem to have been made since the call.
    let is_open =
        |one: &&Request| is_open(one) || history.world.faults.clock_steps_in(&(one.during.start..call.end));
    if earlier.iter().any(is_open) || published.end >= call.start {
        return false;
    }
    match resend.kind {
        ResendKind::Redeliver { seq } => seq == event.seq,
        _ if earlier.iter().any(|request| request.succeeded()) => false,
        // Without `since`, it finds deliveries through the index alone.
        ResendKind::Recover => !earlier.is_empty() && !history.trouble.stale_index.touch(call),
        ResendKind::RecoverSinceStart => history.webhook.changes[0].call.end < published.start,
        ResendKind::Resume => {
            let last = earlier.iter().max_by_key(|request| request.during.end);
            let awaits_retry = last.is_some_and(|last| retry_due(history.webhook, last).is_some())
                && !event.deliveries.iter().any(|delivery| history.ran_its_course(delivery))
                && history.cut_short_at(event, published.start) > call.end;
            let open_at =
                last.map(|last| last.during.end).or(history.is_owed(event.event).then_some(published.start));
            let outlasted_success = open_at
                .is_some_and(|at| last_success.is_none_or(|end| end + 2 * MAX_SKEW + REACTION < at))
                && history.world.faults.clock_step().is_none();
            // Only a stop can have ended it unsent, and no success came after that.
            let until_success = published.start..last_success.unwrap_or_default() + 2 * MAX_SKEW + REACTION;
            let is_unsent = history.is_owed(event.event)
                && !history.stopped.touch(&until_success)
                && history.world.faults.clock_step().is_none();
            awaits_retry
                || outlasted_success
                || last.is_none() && (is_unsent || was_missed(history, event, call))
        }
    }
}

/// Whether it was published in the stop that this resume ends, and matched but for that.
fn was_missed(history: &History, event: &EventHistory, call: &Span) -> bool {
    let (webhook, published) = (history.webhook, &event.event.published);
    let first_try =
        webhook.changes.iter().rfind(|change| change.call.start <= call.start).unwrap().call.start;
    let stopped = webhook.surely(|settings| settings.exists && !settings.active);
    let stopped = stopped.or(&history.health.surely_disabled.after_the_first(REACTION));
    stopped.cover(&(published.start..first_try))
        && published.end < first_try
        && webhook.settings_in(&(published.start..call.end)).all(|settings| settings.matches(event.event))
}

pub fn each_sent_what_it_owed(history: &History, findings: &mut Findings) {
    for promise in promises(history) {
        let (Resend { kind, call }, seq) = (promise.resend, promise.event.seq);
        let detail = format_args!("{kind:?} at {:?} never sent {seq} to {}", call.start, history.id);
        findings.require(promise.settled_at(history) < NEVER, "not resent", detail);
    }
}

pub fn jobs_end_done(world: &World, ledger: &Ledger, findings: &mut Findings) {
    for job in ledger.lasting_jobs() {
        let has_ended =
            job.status == "done" || job.status == "failed" && world.faults.hopeless_from() < NEVER;
        findings.require(has_ended, "job", format_args!("{} is {}", job.id, job.status));
    }
}
