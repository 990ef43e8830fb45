//! Invariants 2 and 6: an attempt that is due is made soon, unless something holds it.
//!
//! Each attempt waits from when it is due until it is made. What is left of that wait, after taking away
//! every time at which something explains it, must have no stretch longer than `BOUND`.

use std::time::Duration;

use super::history::{EventHistory, History};
use crate::findings::Findings;
use crate::ledger::Request;
use crate::spans::{NEVER, Span, Spans, moment, seconds};

const BOUND: Duration = seconds(30);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    First,
    Retry,
}

impl Kind {
    fn of(request: &Request) -> Self {
        if request.attempt == 1 { Self::First } else { Self::Retry }
    }
}

pub fn nothing_due_waits_long(history: &History, findings: &mut Findings) {
    for kind in [Kind::First, Kind::Retry] {
        let unexplained = explained(history, kind).gaps().longer_than(BOUND);
        for (seq, wait) in waits(history, kind) {
            // A wait that never ends is another check's to report.
            let late = unexplained.within(&wait).longer_than(BOUND);
            if wait.end == NEVER || late.iter().next().is_none() {
                continue;
            }
            if let Some(late) = late.without(&behind_a_retry(history, seq)).longer_than(BOUND).iter().next() {
                let others = history.webhook.requests.iter().filter(|one| late.contains(&one.during.start));
                let (id, passed_by) =
                    (history.id, others.filter(|request| Kind::of(request) != kind).count());
                let name = match (kind, passed_by >= 10) {
                    (Kind::First, false) => "late first attempt",
                    (Kind::First, true) => "starved first attempt",
                    (Kind::Retry, false) => "late retry",
                    (Kind::Retry, true) => "starved retry",
                };
                findings.add(name, format_args!("nothing held {seq} of {id} in {late:?}"));
            }
        }
    }
}

/// Each wait for an attempt of this kind, with its `seq`.
fn waits(history: &History, kind: Kind) -> Vec<(u64, Span)> {
    let mut waits = Vec::new();
    for event in &history.events {
        let (published, mut add) = (&event.event.published, |wait| waits.push((event.seq, wait)));
        let cut_short_at = history.cut_short_at(event, published.start);
        if kind == Kind::Retry {
            retries(history, event, cut_short_at).for_each(|(_, wait)| add(wait));
        } else if history.is_owed(event.event) {
            add(published.end..event.first_request_from(Duration::ZERO).min(cut_short_at));
        }
    }
    waits
}

/// Each failed request that called for a retry, and the wait from when that was due. With no retry to be
/// seen, the wait ends at `otherwise`.
fn retries<'a>(
    history: &'a History,
    event: &'a EventHistory,
    otherwise: Duration,
) -> impl Iterator<Item = (&'a Request, Span)> {
    event.deliveries.iter().flat_map(move |delivery| {
        let starts = delivery.requests.iter().skip(1).map(|next| next.during.start);
        let ends = starts.chain((!history.ran_its_course(delivery)).then_some(otherwise));
        let wait = |(request, end): (&&'a Request, _)| Some((*request, history.retry_due(request)?.end..end));
        delivery.requests.iter().zip(ends).filter_map(wait)
    })
}

/// When any attempt of this kind may wait.
fn explained(history: &History, kind: Kind) -> Spans {
    let History { webhook, trouble, world, .. } = history;
    let crowded = trouble.crowded.iter().cloned().collect();
    // A message may have been sent off for as long as the queue allows, by a clock that was wrong.
    let clock_step = world.faults.clock_step().map(|(_, step)| step.start..step.end + seconds(1500));
    let in_flight: Spans = webhook.requests.iter().map(|request| request.during.clone()).collect();
    // A limit makes attempts take turns. It is no reason for one kind to get none.
    let own_kind = webhook.requests.iter().filter(|request| Kind::of(request) == kind);
    let turns: Spans = own_kind.map(|request| moment(request.during.start)).collect();
    [
        crowded,
        clock_step.into_iter().collect(),
        history.stopped.clone(),
        webhook.maybe(|settings| settings.ordered).and(&in_flight),
        webhook.maybe(|settings| settings.rate_limit.is_some()).and(&turns),
    ]
    .iter()
    .fold(trouble.delays.clone(), |all, more| all.or(more))
}

/// When the webhook was ordered, and an earlier event's retry was not yet due.
fn behind_a_retry(history: &History, seq: u64) -> Spans {
    let mut resting = Vec::new();
    for event in history.events.iter().take_while(|event| event.seq < seq) {
        let cancels = history.webhook.cancels.iter().filter(|(seq, _)| *seq == event.seq);
        let endings: Vec<_> = cancels.map(|(_, call)| call).chain(&event.event.erased).collect();
        for (request, wait) in retries(history, event, NEVER) {
            let endings =
                endings.iter().filter(|call| wait.end == NEVER && call.start > request.during.start);
            let until = endings.map(|call| call.end).fold(wait.start.min(wait.end), Duration::min);
            resting.push(request.during.end..until.min(history.expiry(event.event).end));
        }
    }
    history.webhook.maybe(|settings| settings.ordered).and(&resting.into_iter().collect())
}
