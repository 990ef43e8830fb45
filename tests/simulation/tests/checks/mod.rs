//! The invariants, stated over what outsiders saw.

mod alerts;
mod deliveries;
mod display;
mod duplicates;
mod erasure;
mod excuses;
mod health;
mod history;
mod holds;
mod lateness;
mod limits;
mod log;
mod order;
mod resends;
mod timing;

use std::collections::{BTreeMap, BTreeSet};

use health::Health;
use history::History;

use crate::cloud::Services;
use crate::ledger::{Ledger, Webhook};
use crate::world::World;

/// Adds what is wrong to the ledger's findings. All work must have ended.
pub fn check(services: &Services) {
    let world = &*services.world;
    let mut findings = std::mem::take(&mut world.ledger.lock().findings);
    erasure::leaves_nothing(services, &mut findings);

    let mut ledger = world.ledger.lock();
    log::holds_what_was_accepted(&ledger, &mut findings);
    log::readers_saw_it_all(world, &ledger, &mut findings);
    resends::jobs_end_done(world, &ledger, &mut findings);
    for webhook in &ledger.webhooks {
        let history = History::new(world, &ledger, webhook);
        for check in [
            deliveries::none_is_missing,
            deliveries::each_was_wanted,
            deliveries::each_ended_for_a_reason,
            duplicates::each_has_its_own_fault,
            duplicates::each_copy_was_asked_for,
            lateness::nothing_due_waits_long,
            resends::each_sent_what_it_owed,
            order::is_kept,
            order::resumed_events_go_first,
            order::resumed_events_go_in_order,
            order::a_pause_ends_oldest_first,
            limits::nothing_is_sent_after_a_stop,
            limits::the_rate_is_kept,
            limits::the_concurrency_is_kept,
            holds::no_retry_is_early,
            holds::a_429_holds_everything,
            holds::a_receiver_that_is_down_is_spared,
            display::holds_are_shown,
            display::failures_show_what_resolved_them,
            alerts::health_is_reported,
            alerts::each_failure_is_reported_once,
            erasure::no_drain_starts_in_a_pause,
        ] {
            check(&history, &mut findings);
        }
    }
    ledger.findings = findings;
}

/// How often things happened that a tame workload would never bring about.
pub fn tally(world: &World, ledger: &Ledger) -> BTreeMap<&'static str, usize> {
    let requests = || ledger.webhooks.iter().flat_map(|webhook| &webhook.requests);
    let attempts: BTreeSet<_> = requests().map(|one| (&one.delivery, one.attempt)).collect();
    let erasures = || ledger.tenants.iter().filter_map(|tenant| tenant.erasure.as_ref());
    let ended = |code| {
        let deliveries = ledger.tenants.iter().flat_map(|tenant| tenant.deliveries.values());
        (code, deliveries.filter(|delivery| delivery.last_error_code.as_deref() == Some(code)).count())
    };
    let held = |name, by| {
        let seen = ledger.webhooks.iter().flat_map(|webhook| &webhook.glances).flat_map(|(_, seen)| seen);
        (name, seen.filter(|delivery| delivery.held_by.as_deref() == Some(by)).count())
    };
    let alerts = |name| (name, ledger.alerts.iter().filter(|alert| alert.event == name).count());
    let is_down = |webhook: &&Webhook| !Health::new(world, &ledger.trouble, webhook).surely_down.is_empty();
    BTreeMap::from([
        ("jobs", ledger.jobs.len()),
        ("receivers down", ledger.webhooks.iter().filter(is_down).count()),
        held("held by a pause", "paused"),
        held("held by order", "order"),
        alerts("webhook.failing"),
        alerts("webhook.recovered"),
        alerts("webhook.disabled"),
        ("events accepted", ledger.events.iter().filter(|event| event.is_accepted).count()),
        ("requests", requests().count()),
        ("duplicate requests", requests().count() - attempts.len()),
        ("invocations", ledger.invocations),
        ("dead letters", ledger.trouble.dead_letters),
        ("tenants drained", erasures().filter(|erasure| erasure.drains).count()),
        ("tenants erased at once", erasures().filter(|erasure| !erasure.drains).count()),
        ("truncations", ledger.readings.iter().map(|reading| reading.truncations.len()).sum()),
        ended("cancelled"),
        ended("event_erased"),
        ended("event_expired"),
        ended("webhook_deleted"),
        ended("webhook_inactive"),
    ])
}
