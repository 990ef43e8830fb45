//! Invariants 1 and 2: each event that a webhook wants ends delivered, or failed for a true reason.

use super::history::{DeliveryHistory, EventHistory, History};
use crate::findings::Findings;
use crate::ledger::{Delivery, Request, ResendKind};
use crate::spans::NEVER;

pub fn none_is_missing(history: &History, findings: &mut Findings) {
    let id = history.id;
    for event in history.events.iter().filter(|event| history.is_owed(event.event)) {
        let seq = event.seq;
        match &history.tenant.erasure {
            None => {
                let is_listed = !event.deliveries.is_empty();
                findings.require(is_listed, "lost event", format_args!("{id} has no delivery of {seq}"));
            }
            // Its last records went with it, so the requests have to tell.
            Some(erasure) if erasure.drains && event.event.is_accepted => {
                let gone_at = history.tenant.gone_at.unwrap_or(NEVER);
                let has_ended = event.deliveries.iter().any(|delivery| history.ran_its_course(delivery))
                    || history.cut_short_at(event, event.event.published.start) < gone_at;
                let count = event.requests().count();
                let detail = format_args!("{id} was erased after {count} requests for {seq}");
                findings.require(has_ended || gone_at == NEVER, "lost in a drain", detail);
            }
            Some(_) => {}
        }
    }
}

/// By the webhook as it was at the publish, unless someone has since asked for events that it never had.
pub fn each_was_wanted(history: &History, findings: &mut Findings) {
    let History { id, webhook, .. } = history;
    for EventHistory { seq, event, .. } in history.events.iter().filter(|one| !one.deliveries.is_empty()) {
        let published = &event.published;
        let matches_from =
            |time| webhook.settings_in(&(time..NEVER)).any(|one| one.exists && one.matches(event));
        let mut later = webhook.resends.iter().filter(|resend| resend.call.end >= published.start);
        let is_asked_for = published.end >= webhook.changes[0].call.start
            && later.any(|resend| match resend.kind {
                ResendKind::RecoverSinceStart => matches_from(resend.call.start),
                ResendKind::Resume => history.stopped.touch(published) && matches_from(published.start),
                ResendKind::Recover | ResendKind::Redeliver { .. } => false,
            });
        let was_wanted =
            webhook.settings_in(published).any(|settings| settings.active && settings.matches(event));
        findings.require(
            was_wanted || is_asked_for,
            "unwanted event",
            format_args!("{id} has a delivery of {seq}"),
        );
    }
}

pub fn each_ended_for_a_reason(history: &History, findings: &mut Findings) {
    let (id, remains) = (history.id, history.tenant.gone_at.is_none());
    for event in &history.events {
        for delivery in &event.deliveries {
            let (seq, most) = (event.seq, history.webhook.delays.len() + 1);
            let is_within = delivery.requests.iter().all(|request| request.attempt <= most);
            findings.require(is_within, "too many attempts", format_args!("{id} got over {most} of {seq}"));
            match delivery.listed {
                None => findings.require(!remains, "unlisted delivery", format_args!("{id} got {seq}")),
                Some(listed) if listed.is_pending() => {
                    findings.require(!remains, "pending for ever", format_args!("{listed:?}"))
                }
                Some(listed) => {
                    let is_true = is_explained(history, event, delivery, listed);
                    findings.require(is_true, "unexplained end", format_args!("{listed:?}"));
                }
            }
        }
    }
}

fn is_explained(
    history: &History,
    event: &EventHistory,
    delivery: &DeliveryHistory,
    listed: &Delivery,
) -> bool {
    let History { webhook, world, .. } = history;
    let since_publish = event.event.published.start..NEVER;
    let mut successes = delivery.requests.iter().filter(|request| request.succeeded());
    if listed.status == "delivered" {
        return successes.next().is_some();
    }
    // A message that a fault holds up until the record has expired cannot tell it from one that never was.
    let may_be_forgotten = |one: &Request| {
        listed.last_error_code.as_deref() == Some("event_expired")
            && history.trouble.delays.touch(&(one.during.end + world.shape.retention..NEVER))
    };
    // The observer may have seen an erased tenant's delivery for the last time during its request.
    let may_have_failed = history.tenant.gone_at.is_some()
        || successes.all(|one| history.may_be_unrecorded(one) || may_be_forgotten(one));
    may_have_failed
        && match listed.last_error_code.as_deref().unwrap_or_default() {
            "http_status" | "timeout" | "connection" => {
                let failures = delivery.requests.iter().filter(|request| !request.succeeded()).count();
                failures >= listed.attempts && history.ran_its_course(delivery)
            }
            "cancelled" => webhook.cancels.iter().any(|(seq, _)| *seq == event.seq),
            "webhook_inactive" => history.stopped.touch(&since_publish),
            "webhook_deleted" => webhook.changes.iter().any(|change| !change.settings.exists),
            "event_erased" => event.event.erased.is_some(),
            "event_expired" => history.expiry(event.event).start < world.now(),
            "internal_error" => world.faults.hopeless_from() < NEVER,
            _ => false,
        }
}
