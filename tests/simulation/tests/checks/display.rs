//! What the API shows of a delivery is true: that it is under way, what holds it, and what resolved it.

use std::time::Duration;

use super::history::{DeliveryHistory, History};
use super::timing::{BOUND, REACTION};
use crate::findings::Findings;
use crate::ledger::{Delivery, Request, Settings};
use crate::spans::{around, moment, seconds};

pub fn holds_are_shown(history: &History, findings: &mut Findings) {
    let History { id, webhook, trouble, .. } = history;
    let paused = webhook.surely(|settings| settings.paused);
    // An erased tenant shows nothing.
    let erased_at = history.tenant.erasure.as_ref().map(|erasure| erasure.call.start);
    for (at, pending) in webhook.glances.iter().filter(|(at, _)| erased_at.is_none_or(|erased| *at < erased))
    {
        for request in webhook.requests.iter().filter(|one| one.during.start < *at && *at < one.during.end) {
            let is_listed =
                pending.iter().any(|one| one.id == request.delivery && one.attempts < request.attempt);
            let detail = format_args!("{} during its request at {at:?}", request.delivery);
            findings.require(is_listed || history.may_be_unrecorded(request), "unlisted delivery", detail);
        }

        let settled = at.saturating_sub(BOUND + REACTION)..*at;
        let is_paused = paused.cover(&settled) && !history.stopped.touch(&settled) && trouble.is_none();
        for delivery in pending {
            let is_true = may_be_held_so(history, delivery, *at)
                && (!is_paused || delivery.held_by.as_deref() == Some("paused"));
            findings.require(is_true, "wrong heldBy", format_args!("{delivery:?} at {at:?}"));
        }
        for event in history.events.iter().filter(|_| is_paused && trouble.crowded.is_empty()) {
            let published = &event.event.published;
            let is_waiting = history.is_owed(event.event)
                && published.end < settled.start
                && paused.cover(&(published.start..*at))
                && history.cut_short_at(event, published.start) > *at;
            let is_listed = pending.iter().any(|delivery| delivery.seq == event.seq);
            findings.require(
                is_listed || !is_waiting,
                "unlisted delivery",
                format_args!("{} of the paused {id}", event.seq),
            );
        }
    }
}

fn may_be_held_so(history: &History, delivery: &Delivery, at: Duration) -> bool {
    let may_be =
        |is_so: fn(Settings) -> bool| history.webhook.maybe(is_so).touch(&around(&moment(at), REACTION));
    // The rising rate after a hold may be shown as that hold.
    let so_far = Duration::ZERO..at;
    match delivery.held_by.as_deref() {
        None => true,
        Some("paused") => may_be(|settings| settings.paused),
        Some("order") => may_be(|settings| settings.ordered),
        Some("rate_limit") => {
            let History { webhook, health, .. } = history;
            let moved = webhook.changes.iter().any(|change| change.settings.moves > 0);
            may_be(|settings| settings.rate_limit.is_some())
                || health.maybe_held.or(&health.maybe_down).or(&webhook.maybe(|it| it.paused)).touch(&so_far)
                || webhook.resends.iter().any(|resend| resend.call.start <= at)
                || moved
                || history.world.faults.clock_steps_in(&so_far)
        }
        Some("concurrency") => {
            let was_slow = |one: &Request| one.during.start + seconds(1) <= one.during.end.min(at);
            may_be(|settings| settings.max_concurrency.is_some())
                || history.webhook.requests.iter().any(was_slow)
                || !history.trouble.is_none()
        }
        Some("receiver_down") => history.health.maybe_down.touch(&so_far),
        Some(_) => false,
    }
}

pub fn failures_show_what_resolved_them(history: &History, findings: &mut Findings) {
    let is_current = history.tenant.gone_at.is_none() && !history.world.shape.has_expiry();
    for event in &history.events {
        let delivered =
            || event.deliveries.iter().filter(|one| one.listed.is_some_and(|one| one.status == "delivered"));
        for failure in &event.deliveries {
            let Some(listed) = failure.listed.filter(|listed| listed.status == "failed") else { continue };
            let came_later = |success: &DeliveryHistory| match failure.requests.last() {
                Some(last) => {
                    last.during.end + REACTION < success.began_at() && history.ran_its_course(failure)
                }
                None => listed.redelivery_of.is_none(),
            };
            let is_true = match &listed.resolved_by {
                Some(id) => event.requests().any(|request| request.delivery == *id && request.succeeded()),
                None => !is_current || !delivered().any(came_later),
            };
            findings.require(is_true, "wrong resolvedBy", format_args!("{listed:?}"));
        }
    }
}
