//! Retries keep their schedule, and a receiver that is down or has answered 429 is left in peace.

use std::time::Duration;

use super::history::History;
use super::timing::{BOUND, REACTION, retry_due};
use crate::faults::MAX_SKEW;
use crate::findings::Findings;
use crate::ledger::Request;
use crate::spans::{Span, Spans, around, moment, seconds};

pub fn no_retry_is_early(history: &History, findings: &mut Findings) {
    let hurried = maybe_hurried(history);
    let skew = if history.trouble.is_none() { Duration::from_millis(10) } else { 2 * MAX_SKEW };
    for event in &history.events {
        let lists = event.deliveries.iter().map(|delivery| &delivery.requests);
        for so_far in lists.flat_map(|requests| (2..=requests.len()).map(|count| &requests[..count])) {
            let [.., one, next] = *so_far else { continue };
            let at = next.during.start;
            let is_early = retry_due(history.webhook, one).is_some_and(|due| at + skew < due.start)
                && next.attempt > one.attempt
                && !history.may_be_last_of_a_hold(so_far)
                && !history.may_be_unrecorded(one)
                && !hurried.touch(&around(&(one.during.start..at), REACTION));
            findings.require(
                !is_early,
                "early retry",
                format_args!("{} got {} at {at:?}", history.id, event.seq),
            );
        }
    }
}

/// When something may have made every waiting retry due.
fn maybe_hurried(history: &History) -> Spans {
    let History { webhook, trouble, .. } = history;
    let moves = webhook.changes.windows(2).filter(|pair| pair[0].settings.moves != pair[1].settings.moves);
    let calls = moves.map(|pair| &pair[1].call).chain(webhook.resends.iter().map(|resend| &resend.call));
    // A job does it, which is late if anything is.
    let on_time = trouble.delays.or(&trouble.crowded.iter().cloned().collect()).gaps().longer_than(BOUND);
    let with_its_job = |call: &Span| call.start..on_time.after_the_first(BOUND).first_from(call.end + BOUND);
    let step = history
        .world
        .faults
        .clock_step()
        .map(|(_, step)| step.start..on_time.first_from(step.end + seconds(1500)));
    calls.map(with_its_job).chain(step).chain(history.health.maybe_down.iter()).collect()
}

pub fn a_429_holds_everything(history: &History, findings: &mut Findings) {
    for request in history.webhook.requests.iter().filter(|request| !history.trouble.struck(request)) {
        let (id, at) = (history.id, request.during.start);
        let is_held = history.health.surely_held.cover(&moment(at));
        findings.require(!is_held, "sent in a 429's hold", format_args!("{id} got a request at {at:?}"));
    }
}

/// It gets one retry a minute, beside each delivery's first and last attempt.
pub fn a_receiver_that_is_down_is_spared(history: &History, findings: &mut Findings) {
    // What a caller has asked for goes out all the same, however long that takes.
    let asked_at = history.webhook.resends.iter().map(|resend| resend.call.start).min();
    for down in history.health.surely_down.iter() {
        let is_in_it = |request: &Request| {
            down.contains(&request.during.start) && asked_at.is_none_or(|at| down.end < at)
        };
        let mut probes = Vec::new();
        for requests in history.events.iter().flat_map(|event| &event.deliveries).map(|one| &one.requests) {
            let is_probe = |index: &usize| {
                is_in_it(requests[*index]) && !history.may_be_last_of_a_hold(&requests[..=*index])
            };
            probes.extend((1..requests.len()).filter(is_probe).map(|index| requests[index].during.start));
        }
        probes.sort();
        let close = probes.windows(2).find(|pair| pair[1] - pair[0] < seconds(60) - REACTION);
        findings.require(
            close.is_none(),
            "not spared",
            format_args!("{} got retries at {close:?}", history.id),
        );
    }
}
