//! What `_ops` is told. Its events can overtake each other, so they are counted, not read in order.

use std::collections::BTreeMap;

use super::health::Answers;
use super::history::{DeliveryHistory, History};
use super::timing::REACTION;
use crate::faults::Fault;
use crate::findings::Findings;
use crate::ledger::Request;
use crate::spans::{NEVER, Span, around, moment};
use crate::template::TEMPLATE;

/// An erased tenant's alerts stop anywhere, and one that expires can be published again.
fn has_all_alerts(history: &History) -> bool {
    let world = history.world;
    history.tenant.erasure.is_none()
        && !world.shape.has_expiry()
        && world.faults.episode(Fault::Loss).is_none()
}

pub fn health_is_reported(history: &History, findings: &mut Findings) {
    let History { id, world, trouble, webhook, health, .. } = history;
    if !has_all_alerts(history) {
        return;
    }
    let own = || history.alerts.iter().filter(|alert| alert.data.webhook_id.as_deref() == Some(id));
    let [failing, recovered, disabled, deleted] = ["failing", "recovered", "disabled", "deleted"]
        .map(|news| own().filter(|alert| alert.event.strip_prefix("webhook.") == Some(news)).count());
    let counts =
        format!("{failing} failing, {recovered} recovered, {disabled} disabled and {deleted} deleted");
    let mut require =
        |holds, why| findings.require(holds, "alerts", format_args!("{id} has {counts}: {why}"));

    let (answers, closed) = (Answers { world, trouble, webhook }, recovered + disabled + deleted);
    require(recovered <= failing && failing <= closed + 1, "they do not alternate");
    require(failing <= closed || !is_over(&answers), "it is failing no longer");
    require(disabled == 0 || !health.maybe_disabled.is_empty(), "it never answered 410");
    require(disabled > 0 || health.surely_disabled.is_empty(), "it answered 410");

    let failures =
        || webhook.requests.iter().filter(|request| !request.succeeded()).map(|one| moment(one.during.end));
    let mut deliveries = history.events.iter().flat_map(|event| &event.deliveries);
    let may_fail = failures().any(|end| health.maybe_failing.touch(&around(&end, REACTION)))
        || deliveries.any(|delivery| may_have_failed_alone(history, &answers, delivery));
    require(failing == 0 || may_fail, "it never failed for long");
    require(
        failing > 0 || !failures().any(|end| health.surely_failing.cover(&around(&end, REACTION))),
        "it failed for a minute",
    );
}

/// It has been deleted, or its last answer was a success.
fn is_over(answers: &Answers) -> bool {
    let Answers { webhook, trouble, .. } = answers;
    let last = webhook.requests.iter().max_by_key(|request| request.during.end);
    let is_clearly_last = |last: &Request| {
        let lag = |one| if trouble.struck(one) { TEMPLATE.timeout } else { REACTION };
        webhook.requests.iter().all(|one| one.succeeded() || one.during.end + lag(one) < last.during.end)
    };
    webhook.changes.last().is_some_and(|change| !change.settings.exists && change.call.end < NEVER)
        || last.is_some_and(|last| last.succeeded() && answers.surely_counts(last) && is_clearly_last(last))
}

/// Whether it may have failed for good, with no success of any delivery since its first attempt.
fn may_have_failed_alone(history: &History, answers: &Answers, delivery: &DeliveryHistory) -> bool {
    let Some((first, last)) = delivery.requests.first().zip(delivery.requests.last()) else { return false };
    let meanwhile: Span = first.during.end + REACTION..last.during.end.saturating_sub(REACTION);
    let is_success =
        |one: &Request| one.succeeded() && meanwhile.contains(&one.during.end) && answers.surely_counts(one);
    let is_blurred = delivery.requests.iter().any(|request| history.trouble.struck(request));
    delivery.requests.iter().any(|request| !request.succeeded())
        && (is_blurred || !last.succeeded() && !history.webhook.requests.iter().any(is_success))
}

pub fn each_failure_is_reported_once(history: &History, findings: &mut Findings) {
    let mut counts = BTreeMap::<_, usize>::new();
    for alert in history.alerts.iter().filter(|alert| alert.event == "delivery.failed") {
        *counts.entry(alert.data.delivery_id.as_ref()).or_default() += 1;
    }
    let deliveries = history.events.iter().flat_map(|event| &event.deliveries);
    for listed in deliveries.filter_map(|delivery| delivery.listed).filter(|_| has_all_alerts(history)) {
        let count = counts.get(&Some(&listed.id)).copied().unwrap_or(0);
        let is_right = count == usize::from(listed.status == "failed");
        findings.require(is_right, "alerts", format_args!("{count} delivery.failed for {listed:?}"));
    }
}
