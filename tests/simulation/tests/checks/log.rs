//! Invariants 1 and 4, for the log.

use std::time::Duration;

use crate::faults::MAX_SKEW;
use crate::findings::Findings;
use crate::ledger::{Event, Ledger, Reading};
use crate::spans::NEVER;
use crate::world::World;

/// A tenant's events that were stored, in `seq` order.
fn stored(ledger: &Ledger, tenant: usize) -> Vec<(u64, &Event)> {
    // A publish that outlasts an erasure can land in what is left of the log, where nobody reads.
    let erasure = ledger.tenants[tenant].erasure.as_ref().filter(|erasure| !erasure.drains);
    let erased_at = erasure.map_or(NEVER, |erasure| erasure.call.start);
    let own = ledger.events.iter().filter(|event| event.tenant == tenant && event.published.end <= erased_at);
    let mut stored: Vec<_> = own.filter_map(|event| Some((event.seq?, event))).collect();
    stored.sort_by_key(|(seq, _)| *seq);
    stored
}

pub fn holds_what_was_accepted(ledger: &Ledger, findings: &mut Findings) {
    for (index, tenant) in ledger.tenants.iter().enumerate() {
        let (id, mut last, mut latest_start) = (&tenant.id, 0, Duration::ZERO);
        for (seq, event) in stored(ledger, index) {
            findings.require(seq > last, "log", format_args!("{id} gave {seq} to two events"));
            let is_there = tenant.log.contains(&seq) || tenant.erasure.is_some();
            findings.require(is_there, "lost event", format_args!("{seq} of {id} is not in its log"));
            let is_overtaken = event.is_accepted && event.published.end < latest_start;
            findings.require(
                !is_overtaken,
                "log",
                format_args!("a later publish to {id} got less than {seq}"),
            );
            (last, latest_start) = (seq, latest_start.max(event.published.start));
        }
    }
}

pub fn readers_saw_it_all(world: &World, ledger: &Ledger, findings: &mut Findings) {
    for Reading { name, tenant, subject, seen, truncations } in &ledger.readings {
        let who = format!("the {name} of {}", ledger.tenants[*tenant].id);
        let is_in_order = seen.is_sorted_by(|one, next| one < next);
        findings.require(is_in_order, "reader", format_args!("{who} saw a repeat, or went back"));
        let is_early = truncations.iter().any(|(at, _)| *at + 2 * MAX_SKEW < world.shape.retention);
        findings.require(!is_early, "reader", format_args!("{who} was told of an expiry before any"));

        // Erasure cuts a reader off. Only a new event wakes a stream whose stream records were lost.
        let may_stop_short = ledger.tenants[*tenant].erasure.is_some()
            || *name == "stream" && world.faults.episode(crate::faults::Fault::Loss).is_some();
        for (seq, event) in stored(ledger, *tenant) {
            let may_see =
                subject.zip(event.recipient).is_none_or(|(subject, recipient)| subject == recipient);
            let has_seen = seen.binary_search(&seq).is_ok();
            findings.require(may_see || !has_seen, "reader", format_args!("{who} saw the hidden {seq}"));

            let expiry = event.published.start + world.shape.retention - 2 * MAX_SKEW;
            let had_expired = truncations.iter().any(|(at, seqs)| *at >= expiry && seqs.contains(&seq));
            if may_see && !has_seen && !had_expired {
                let is_passed = seen.last() > Some(&seq);
                findings.require(!is_passed, "gap in the log", format_args!("{who} passed over {seq}"));
                findings.require(
                    is_passed || may_stop_short,
                    "reader",
                    format_args!("{who} never got to {seq}"),
                );
            }
        }
    }
}
