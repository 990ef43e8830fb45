//! Invariant 5: an ordered webhook never gets an event while an earlier one is unfinished.

use super::history::{DeliveryHistory, History};
use crate::findings::Findings;
use crate::ledger::Request;

/// It holds among the events that were published while the webhook was ordered, for as long as it stayed so.
pub fn is_kept(history: &History, findings: &mut Findings) {
    for ordered in history.webhook.surely(|settings| settings.ordered).iter() {
        // Of the earlier events' requests, the one that ended last.
        let mut last: Option<(u64, &Request)> = None;
        for event in history.events.iter().filter(|event| history.is_owed(event.event)) {
            if !ordered.contains(&event.event.published.start) {
                continue;
            }
            let originals = event.deliveries.iter().filter(|delivery| is_original(history, delivery));
            let requests: Vec<_> = originals
                .flat_map(|delivery| &delivery.requests)
                .filter(|request| request.during.start < ordered.end && !history.met_a_clock_step(request))
                .collect();
            if let Some(((earlier, unfinished), first)) = last.zip(requests.first()) {
                let (id, seq, at) = (history.id, event.seq, first.during.start);
                let detail = format_args!("{id} got {seq} at {at:?}, before the end of {earlier}");
                findings.require(unfinished.during.end <= at, "out of order", detail);
            }
            let own = requests.into_iter().map(|request| (event.seq, *request));
            last = own.chain(last).max_by_key(|(_, request)| request.during.end);
        }
    }
}

/// Copies stand outside the order.
fn is_original(history: &History, delivery: &DeliveryHistory) -> bool {
    delivery.listed.map_or(history.webhook.resends.is_empty(), |listed| listed.redelivery_of.is_none())
}
