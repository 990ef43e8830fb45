//! Invariants 2 and 6: an attempt that is due is made soon, unless something holds it.
//!
//! Each attempt waits from when it is due until it is made. What is left of that wait, after taking away
//! every time at which something explains it, must have no stretch longer than `BOUND`.

use std::time::Duration;

use super::excuses::{Excuses, Kind, Wait};
use super::history::History;
use super::resends::{Promise, promises};
use super::timing::{BOUND, REACTION, retry_due, schedule_end};
use crate::findings::Findings;
use crate::spans::{NEVER, Span};

pub fn nothing_due_waits_long(history: &History, findings: &mut Findings) {
    for (kind, waits) in [
        (Kind::First, first_attempts(history)),
        (Kind::Retry, retries(history)),
        (Kind::Resend, resends(history)),
    ] {
        // A wait that never ends is another check's to report.
        let is_long = |wait: &Wait| wait.during.start + BOUND < wait.during.end && wait.during.end < NEVER;
        let waits: Vec<_> = waits.into_iter().filter(is_long).collect();
        if waits.is_empty() {
            continue;
        }
        let excuses = Excuses::new(history, kind);
        if let Some((seq, late)) = waits.iter().find_map(|wait| Some((wait.seq, excuses.unexplained(wait)?)))
        {
            findings.add(
                name(history, kind, &late),
                format_args!("nothing held {seq} of {} in {late:?}", history.id),
            );
        }
    }
}

/// It is starved if attempts of the other kind went on meanwhile.
fn name(history: &History, kind: Kind, late: &Span) -> &'static str {
    let meanwhile = history.webhook.requests.iter().filter(|request| late.contains(&request.during.start));
    match (kind, meanwhile.filter(|request| !kind.includes(request)).count() >= 10) {
        (Kind::First, false) => "late first attempt",
        (Kind::First, true) => "starved first attempt",
        (Kind::Retry, false) => "late retry",
        (Kind::Retry, true) => "starved retry",
        (Kind::Resend, _) => "late resend",
    }
}

fn first_attempts(history: &History) -> Vec<Wait> {
    let mut waits = Vec::new();
    for event in history.events.iter().filter(|event| history.is_owed(event.event)) {
        let published = &event.event.published;
        let end = event.first_request_from(Duration::ZERO).min(history.cut_short_at(event, published.start));
        waits.push(Wait { seq: event.seq, during: published.end..end, spared_until: Duration::ZERO });
    }
    waits
}

fn retries(history: &History) -> Vec<Wait> {
    let History { webhook, health, .. } = history;
    // The first success of a receiver that is down makes every waiting retry due.
    let successes =
        webhook.requests.iter().filter(|request| request.succeeded()).map(|request| request.during.end);
    let returns: Vec<_> =
        successes.filter(|end| health.surely_down.iter().any(|down| down.end == *end)).collect();
    // A pause uses up no deadline.
    let has_deadlines = webhook.maybe(|settings| settings.paused).is_empty();
    let mut waits = Vec::new();
    for event in &history.events {
        for delivery in &event.deliveries {
            let cut_short_at = || history.cut_short_at(event, event.event.published.start);
            let starts = delivery.requests.iter().skip(1).map(|next| next.during.start);
            let ends = starts.chain((!history.ran_its_course(delivery)).then(cut_short_at));
            for (request, end) in delivery.requests.iter().zip(ends) {
                let Some(due) = retry_due(webhook, request) else { continue };
                // A 429's own delivery waits the whole time.
                let is_hurried =
                    |at: &&Duration| **at > request.during.end + REACTION && request.retry_after.is_none();
                let due = returns.iter().filter(is_hurried).fold(due.end, |due, at| due.min(*at));
                let spared_until = if has_deadlines { schedule_end(webhook, request).end } else { NEVER };
                waits.push(Wait { seq: event.seq, during: due..end, spared_until });
            }
        }
    }
    waits
}

fn resends(history: &History) -> Vec<Wait> {
    let wait = |promise: Promise| {
        let during = promise.resend.call.end..promise.settled_at(history);
        Wait { seq: promise.event.seq, during, spared_until: NEVER }
    };
    promises(history).map(wait).collect()
}
