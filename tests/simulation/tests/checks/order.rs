//! Invariant 5: an ordered webhook never gets an event while an earlier one is unfinished.

use std::time::Duration;

use super::history::{DeliveryHistory, History};
use super::resends::{Promise, promises};
use super::timing::{BOUND, REACTION};
use crate::findings::Findings;
use crate::ledger::{Request, ResendKind};
use crate::spans::{NEVER, around, moment};

/// An event that is published while the webhook is ordered waits for all earlier ones, even from before that.
pub fn is_kept(history: &History, findings: &mut Findings) {
    for ordered in history.webhook.surely(|settings| settings.ordered).iter() {
        // Of the earlier events' requests, the one that ended last.
        let mut last: Option<(u64, &Request)> = None;
        for event in history.events.iter().filter(|event| history.is_owed(event.event)) {
            let originals = event.deliveries.iter().filter(|delivery| is_original(history, delivery));
            let requests: Vec<_> = originals
                .flat_map(|delivery| &delivery.requests)
                .filter(|request| request.during.start < ordered.end && !history.met_a_clock_step(request))
                .collect();
            let first = requests.first().filter(|_| ordered.contains(&event.event.published.start));
            if let Some(((earlier, unfinished), first)) = last.zip(first) {
                let (id, seq, at) = (history.id, event.seq, first.during.start);
                let detail = format_args!("{id} got {seq} at {at:?}, before the end of {earlier}");
                findings.require(unfinished.during.end <= at, "out of order", detail);
            }
            let own = requests.into_iter().map(|request| (event.seq, *request));
            last = own.chain(last).max_by_key(|(_, request)| request.during.end);
        }
    }
}

/// What a resume sends to an ordered webhook comes before any event that is published after it.
pub fn resumed_events_go_first(history: &History, findings: &mut Findings) {
    let ordered = history.webhook.surely(|settings| settings.ordered);
    for promise in promises(history).filter(|promise| promise.resend.kind == ResendKind::Resume) {
        let (call, sent_at) = (&promise.resend.call, promise.settled_at(history));
        for later in history.events.iter().filter(|later| later.event.published.start > call.end) {
            let originals = later.deliveries.iter().filter(|delivery| is_original(history, delivery));
            let at = originals.map(DeliveryHistory::began_at).min().unwrap_or(NEVER);
            let is_early = at < sent_at && sent_at < NEVER && ordered.cover(&(call.start..at));
            let detail =
                format_args!("{} got {} before the resumed {}", history.id, later.seq, promise.event.seq);
            findings.require(!is_early, "out of order", detail);
        }
    }
}

/// An ordered webhook gets the events of one resume in order, unless another call also asks for some.
pub fn resumed_events_go_in_order(history: &History, findings: &mut Findings) {
    let [resume] = &history.webhook.resends[..] else { return };
    let ordered = history.webhook.surely(|settings| settings.ordered);
    let mut last: Option<(u64, Duration)> = None;
    for Promise { event, .. } in promises(history).filter(|_| resume.kind == ResendKind::Resume) {
        let requests = event
            .requests()
            .filter(|one| one.during.start > resume.call.end && !history.met_a_clock_step(one));
        let requests: Vec<_> =
            requests.filter(|one| ordered.cover(&(resume.call.start..one.during.end))).collect();
        if let Some(((earlier, end), start)) = last.zip(requests.iter().map(|one| one.during.start).min()) {
            let detail = format_args!("{} was resent {} before the end of {earlier}", history.id, event.seq);
            findings.require(end <= start, "out of order", detail);
        }
        last = requests.iter().map(|one| (event.seq, one.during.end)).chain(last).max_by_key(|(_, end)| *end);
    }
}

/// On any webhook, what has waited in a pause goes out oldest first, though requests may overlap.
pub fn a_pause_ends_oldest_first(history: &History, findings: &mut Findings) {
    let History { id, webhook, .. } = history;
    let is_calm =
        history.trouble.is_none() && history.trouble.crowded.is_empty() && webhook.resends.is_empty();
    for paused in webhook.surely(|settings| settings.paused).iter().filter(|_| is_calm) {
        let mut latest = Duration::ZERO;
        for event in history.events.iter().filter(|event| history.is_owed(event.event)) {
            let (published, at) = (&event.event.published, event.first_request_from(Duration::ZERO));
            if paused.start < published.start && published.end + BOUND < paused.end && at < NEVER {
                findings.require(
                    at + REACTION >= latest,
                    "out of order",
                    format_args!("{id} got {} early", event.seq),
                );
                // A hold that begins just then can catch an older one that is still being made ready.
                if !history.health.maybe_held.touch(&around(&moment(at), Duration::from_secs(1))) {
                    latest = latest.max(at);
                }
            }
        }
    }
}

/// Copies stand outside the order.
fn is_original(history: &History, delivery: &DeliveryHistory) -> bool {
    delivery.listed.map_or(history.webhook.resends.is_empty(), |listed| listed.redelivery_of.is_none())
}
