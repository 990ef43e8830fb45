//! A backlog is never left with nobody to work on it, and nobody works on one for ever.

use std::sync::Arc;

use async_trait::async_trait;
use hookwell_delivery::{Scheduler, Turn, Unscheduled};
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::job::Job;
use hookwell_shared::store::layout;

use crate::prelude::*;

async fn a_runner_that_is_stopped_while_it_reads_its_backlog_stays_due(w: &mut World) {
    w.hook("h", json!({ "ordered": true })).await;
    w.drain().await;
    w.api.publish_many(3).await;
    w.fan_out_all().await;
    w.work(&w.take_messages()).await;

    let (alarm, gate) = (w.take_messages(), w.table.stall_next_query());
    gate.interrupt(Box::pin(w.work(&alarm)), Box::pin(async { w.stop_workers() })).await;
    assert_eq!(w.receiver.total(), 0);
    w.restart(|_| {});
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 2, 3]);
}

async fn a_runner_that_is_woken_before_the_change_shows_looks_again(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    w.drain().await;
    w.table.hide_once(|key| key.sort.starts_with(layout::BACKLOG));
    w.api.act_on(&w.api.only_delivery("h").await, "redeliver").await.is(202);
    w.settle().await;
    assert!(!w.table.is_hiding() && w.receiver.total() == 1);
    w.run_for(10 * SECOND).await;
    assert_eq!(w.receiver.total(), 2);
}

async fn a_delivery_that_kills_each_worker_fails_after_two_hours_of_claims(w: &mut World) {
    w.hook("h", json!({ "maxConcurrency": 1 })).await;
    w.api.publish_one().await;
    for _ in 0..=120 {
        w.receiver.hold_next("/h").kill(Box::pin(w.settle())).await;
        w.clock.advance(61 * SECOND);
        w.wake_overdue().await;
    }
    w.drain().await;
    let delivery = w.api.only_delivery("h").await;
    assert_has(&delivery, json!({ "status": "failed", "lastErrorCode": "internal_error" }));
}

/// Gives a slice of one delivery after twice the length of a lease.
struct Crowded(Arc<VirtualClock>);

#[async_trait]
impl Scheduler for Crowded {
    async fn next_slice(&self, _: Generation, _: usize) -> usize {
        self.0.pause(MINUTE).await;
        1
    }

    async fn bulk_step(&self, job: &Job) -> Option<Turn> {
        Unscheduled.bulk_step(job).await
    }
}

async fn a_runner_keeps_its_lease_and_uses_its_slice_however_long_it_waits(w: &mut World) {
    w.hook("h", json!({ "maxConcurrency": 5 })).await;
    w.schedule_with(Crowded(w.clock.clone()));
    w.api.publish_many(3).await;
    w.fan_out_all().await;
    w.work(&w.take_messages()).await;

    let alarm = w.take_messages();
    let sweeping = async {
        w.clock.pause(55 * SECOND).await;
        w.wake_overdue().await;
        assert_eq!(w.take_messages().len(), 0, "it was taken for dead");
    };
    tokio::join!(w.work(&alarm), sweeping);
    assert_eq!(w.receiver.seqs("/h"), [1]);
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 2, 3]);
}

on_both_back_ends!(
    a_runner_keeps_its_lease_and_uses_its_slice_however_long_it_waits,
    a_runner_that_is_stopped_while_it_reads_its_backlog_stays_due,
    a_runner_that_is_woken_before_the_change_shows_looks_again,
    a_delivery_that_kills_each_worker_fails_after_two_hours_of_claims,
);
