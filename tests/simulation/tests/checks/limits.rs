//! What a receiver is to be spared: requests after a stop, and more than its limits allow.

use std::collections::BTreeSet;
use std::time::Duration;

use super::history::{EventHistory, History};
use super::timing::REACTION;
use crate::findings::Findings;
use crate::ledger::{Request, ResendKind};
use crate::spans::{NEVER, Spans, around, moment, overlap, seconds};
use crate::template::TEMPLATE;

/// A request that a fault held up may have been decided on before the stop.
pub fn nothing_is_sent_after_a_stop(history: &History, findings: &mut Findings) {
    let History { id, webhook, tenant, .. } = history;
    let inactive =
        webhook.surely(|settings| !settings.active || settings.paused).or(&history.health.surely_disabled);
    let erased_at = tenant.erasure.as_ref().filter(|erasure| !erasure.drains).map(|erasure| erasure.call.end);
    for event in history.events.iter().filter(|event| !event.deliveries.is_empty()) {
        let ends = [
            event.event.erased.as_ref().map(|call| call.end),
            erased_at,
            tenant.gone_at,
            cancelled_at(history, event),
        ];
        let ends = ends.into_iter().flatten().chain([history.expiry(event.event).end]);
        let stops: Spans = ends.map(|end| end..NEVER).chain(inactive.iter()).collect();
        let stops = stops.after_the_first(REACTION);
        for request in event.requests().filter(|request| !history.trouble.struck(request)) {
            let (seq, at) = (event.seq, request.during.start);
            findings.require(
                !stops.cover(&moment(at)),
                "sent after a stop",
                format_args!("{id} got {seq} at {at:?}"),
            );
        }
    }
}

/// Only a redelivery sends a cancelled event. A cancel during a request ends with what really happened.
fn cancelled_at(history: &History, event: &EventHistory) -> Option<Duration> {
    let (webhook, seq) = (history.webhook, event.seq);
    let is_redelivered = webhook.resends.iter().any(|resend| resend.kind == ResendKind::Redeliver { seq });
    let (_, call) = webhook.cancels.iter().find(|(cancelled, _)| *cancelled == seq && !is_redelivered)?;
    let may_be_under_way = |request: &Request| {
        history.trouble.struck(request) || overlap(&around(&request.during, REACTION), call)
    };
    (!event.requests().any(may_be_under_way)).then_some(call.end)
}

/// The limit is kept by the workers' clocks, so faults such as skew can stretch it.
pub fn the_rate_is_kept(history: &History, findings: &mut Findings) {
    let History { id, webhook, .. } = history;
    let limits: BTreeSet<_> =
        webhook.changes.iter().filter_map(|change| change.settings.rate_limit).collect();
    for limit in limits.into_iter().filter(|_| history.trouble.is_none()) {
        let limited = webhook.surely(|settings| settings.rate_limit == Some(limit)).after_the_first(REACTION);
        for burst in webhook.requests.windows(limit + 1) {
            let span = burst[0].during.start..burst[limit].during.start;
            let is_over = span.end - span.start < seconds(1) && limited.cover(&span);
            findings.require(
                !is_over,
                "over the rate limit",
                format_args!("{id} got over {limit} in {span:?}"),
            );
        }
    }
}

/// A request of an invocation that died has lost its connection, so it is not counted.
pub fn the_concurrency_is_kept(history: &History, findings: &mut Findings) {
    let History { id, webhook, .. } = history;
    let limits: BTreeSet<_> =
        webhook.changes.iter().filter_map(|change| change.settings.max_concurrency).collect();
    for limit in limits {
        let limited = webhook.surely(|settings| !settings.exists || settings.max_concurrency == Some(limit));
        let counted = webhook.requests.iter().filter(|request| {
            let (start, lag) = (
                request.during.start,
                if history.trouble.struck(request) { TEMPLATE.timeout } else { REACTION },
            );
            limited.cover(&(start.saturating_sub(lag)..start)) && !history.may_be_unrecorded(request)
        });
        let over = Spans::where_at_least(limit + 1, counted.map(|request| request.during.clone()));
        findings.require(
            over.is_empty(),
            "over the concurrency",
            format_args!("{id} had over {limit} in {over:?}"),
        );
    }
}
