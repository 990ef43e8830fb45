//! Invariant 3: a receiver sees an event again only for a fault that touched it, or because someone asked.

use super::history::{DeliveryHistory, History};
use crate::findings::Findings;
use crate::ledger::ResendKind;

/// A fault excuses one more request, so duplicates cannot multiply.
pub fn each_has_its_own_fault(history: &History, findings: &mut Findings) {
    let id = history.id;
    for event in &history.events {
        let (seq, first) = (event.seq, event.requests().next());
        let is_same = event.requests().all(|request| request.body == first.unwrap().body);
        findings.require(is_same, "changed body", format_args!("{id} got two bodies for {seq}"));

        for pair in event.deliveries.iter().flat_map(|delivery| delivery.requests.windows(2)) {
            let (one, next) = (pair[0], pair[1]);
            let is_retry =
                !one.succeeded() && next.attempt > one.attempt && next.during.start >= one.during.end;
            let detail =
                format_args!("{id} got {seq} from #{} and then #{}", one.invocation, next.invocation);
            findings.require(is_retry || history.may_be_unrecorded(one), "duplicate", detail);
        }
    }
}

/// A copy is a second delivery of one event. Only a redelivery may copy one that has not failed.
pub fn each_copy_was_asked_for(history: &History, findings: &mut Findings) {
    let History { id, webhook, .. } = history;
    let recoveries =
        webhook.resends.iter().filter(|one| !matches!(one.kind, ResendKind::Redeliver { .. })).count();
    for event in history.events.iter().filter(|event| event.deliveries.len() > 1) {
        let (seq, deliveries) = (event.seq, &event.deliveries);
        let redeliveries =
            webhook.resends.iter().filter(|one| one.kind == ResendKind::Redeliver { seq }).count();
        let is_needless = |index: &usize| {
            deliveries[..*index].iter().any(|earlier| makes_needless(history, earlier, &deliveries[*index]))
        };
        let sent = (1..deliveries.len()).filter(|index| !deliveries[*index].requests.is_empty());
        let is_asked_for = sent.filter(is_needless).count() <= redeliveries
            && deliveries.len() <= 1 + redeliveries + recoveries;
        let detail = format_args!("{id} has {} deliveries of {seq}", deliveries.len());
        findings.require(is_asked_for, "needless copy", detail);
    }
}

/// Whether Hookwell knew that the earlier one had succeeded, or was still going.
fn makes_needless(history: &History, earlier: &DeliveryHistory, copy: &DeliveryHistory) -> bool {
    let mut known = earlier.requests.iter().filter(|request| !history.may_be_unrecorded(request));
    known.any(|request| request.succeeded() || request.during.end > copy.began_at())
}
