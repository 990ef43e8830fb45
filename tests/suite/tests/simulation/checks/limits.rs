//! What a receiver is to be spared: requests after a stop, and more than its limits allow.

use std::collections::BTreeSet;

use super::history::{History, REACTION};
use crate::findings::Findings;
use crate::spans::{NEVER, Spans, moment, seconds};

/// A request that a fault held up may have been decided on before the stop.
pub fn nothing_is_sent_after_a_stop(history: &History, findings: &mut Findings) {
    let History { id, webhook, tenant, .. } = history;
    let inactive = webhook.surely(|settings| !settings.active);
    let erased_at = tenant.erasure.as_ref().filter(|erasure| !erasure.drains).map(|erasure| erasure.call.end);
    for event in history.events.iter().filter(|event| !event.deliveries.is_empty()) {
        let ends = [event.event.erased.as_ref().map(|call| call.end), erased_at, tenant.gone_at];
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
