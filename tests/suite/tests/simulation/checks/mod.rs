//! The invariants, stated over what outsiders saw.

mod deliveries;
mod duplicates;
mod erasure;
mod history;
mod lateness;
mod limits;
mod log;
mod order;
mod resends;

use std::collections::BTreeMap;

use history::History;

use crate::cloud::Services;
use crate::ledger::Ledger;

/// Adds what is wrong to the ledger's findings. All work must have ended.
pub fn check(services: &Services) {
    let world = &*services.world;
    let mut findings = std::mem::take(&mut world.ledger.lock().findings);
    erasure::leaves_nothing(services, &mut findings);

    let mut ledger = world.ledger.lock();
    log::holds_what_was_accepted(&ledger, &mut findings);
    log::readers_saw_it_all(world, &ledger, &mut findings);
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
            limits::nothing_is_sent_after_a_stop,
            limits::the_rate_is_kept,
        ] {
            check(&history, &mut findings);
        }
    }
    ledger.findings = findings;
}

/// How often things happened that a tame workload would never bring about.
pub fn tally(ledger: &Ledger) -> BTreeMap<&'static str, usize> {
    let requests = || ledger.webhooks.iter().flat_map(|webhook| &webhook.requests);
    let attempts: std::collections::BTreeSet<_> =
        requests().map(|one| (&one.delivery, one.attempt)).collect();
    let erasures = || ledger.tenants.iter().filter_map(|tenant| tenant.erasure.as_ref());
    let ended = |code| {
        let deliveries = ledger.tenants.iter().flat_map(|tenant| tenant.deliveries.values());
        (code, deliveries.filter(|delivery| delivery.last_error_code.as_deref() == Some(code)).count())
    };
    BTreeMap::from([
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
