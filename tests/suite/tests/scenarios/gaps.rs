//! Gaps in the log: a reader passes only what is filled, sealed or expired, and never sticks.

use std::time::Duration;

use hookwell_shared::ports::Table;

use crate::prelude::*;

/// Takes numbers as publishers would that have not written their events yet.
async fn take_numbers(w: &World, count: u64) {
    let is_counter = |key: &hookwell_shared::ports::Key| key.partition.starts_with("n/") && key.sort == "-";
    let counter = w.table.contents().await.into_iter().find(|item| is_counter(&item.key)).unwrap();
    w.table.add(&counter.key, count, counter.body).await.unwrap();
}

async fn leave_a_hole(w: &World) {
    w.table.stall_next_event().kill(w.api.post("events", order_paid())).await;
}

async fn expire_all(w: &mut World) {
    w.restart(|settings| settings.retention = Duration::from_millis(HOUR));
    w.run_for(31 * DAY).await;
    w.sweep().await;
}

/// Publishes an event whose writer stalls while `read` runs, behind thousands of others that stall too.
async fn stall_behind_thousands(w: &World, read: impl Future<Output = ()>) {
    let overtake = async {
        take_numbers(w, 2100).await;
        w.another_api().publish_one().await;
        w.clock.advance(5 * SECOND);
        read.await;
    };
    let stalled = w.table.stall_next_event();
    stalled.interrupt(w.api.post("events", order_paid()), overtake.boxed_local()).await.is(202);
}

async fn a_poller_misses_none_of_thousands_of_stalled_writers(w: &mut World) {
    let (mut seen, mut next) = (Vec::new(), 0);
    stall_behind_thousands(w, async { (seen, next) = w.api.poll(0).await }).await;
    seen.extend(w.api.poll(next).await.0);
    assert_eq!(seqs_of(&seen), [2102, 2103]);
}

async fn an_ordered_webhook_misses_none_of_thousands_of_stalled_writers(w: &mut World) {
    w.hook("h", json!({ "ordered": true })).await;
    stall_behind_thousands(w, w.run_for(MINUTE)).await;
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [2102, 2103]);
}

async fn seals_further_on_let_no_reader_pass_a_stalled_writer(w: &mut World) {
    w.api.publish_one().await;
    expire_all(w).await;
    let (mut seen, mut next) = (Vec::new(), 0);
    let overtake = async {
        take_numbers(w, 5).await;
        w.clock.advance(5 * SECOND);
        w.api.poll(4).await;
        (seen, next) = w.api.poll(1).await;
    };
    let stalled = w.table.stall_next_event();
    let late = stalled.interrupt(w.api.post("events", order_paid()), overtake.boxed_local()).await.is(202);
    seen.extend(w.api.poll(next).await.0);
    assert_eq!(column(&seen, "seq"), json!([late["seq"]]));
}

async fn one_call_seals_a_bounded_part_of_a_vast_gap(w: &mut World) {
    w.api.publish_one().await;
    take_numbers(w, 1_000_000_000).await;
    w.clock.advance(MINUTE);
    let before = w.table.written().len();
    let page = w.api.get("events?since=1").await.is(200);
    let sealed = w.table.written().len() - before;
    assert!((1..=2500).contains(&sealed), "{sealed}");
    assert_has(&page, json!({ "next": 1 + sealed, "more": true, "truncated": false }));
}

async fn numbers_below_the_start_need_no_seals(w: &mut World) {
    let start = 1u64 << 40;
    w.api.put("", json!({ "startSeq": start })).await.is(200);
    leave_a_hole(w).await;
    w.api.publish_one().await;
    w.clock.advance(MINUTE);
    let page = w.api.get("events").await.is(200);
    assert_has(&page, json!({ "next": start + 1, "more": false, "truncated": false }));
}

async fn a_long_expired_stretch_before_a_hole_is_skipped_in_one_call(w: &mut World) {
    for _ in 0..3 {
        w.api.publish_one().await;
        take_numbers(w, (1 << 30) - 3).await;
        w.api.publish_many(2).await;
        expire_all(w).await;
    }
    assert!(w.table.contents().await.iter().filter(|item| item.key.partition.starts_with("n/")).count() <= 3);
    leave_a_hole(w).await;
    let seq = w.api.publish_one().await;
    w.clock.advance(MINUTE);
    let page = w.api.get("events").await.is(200);
    assert_has(&page, json!({ "next": seq, "more": false, "truncated": true }));
    assert_eq!(seqs_of(array(&page["events"])), [seq]);
}

async fn a_hole_from_a_clock_that_was_ahead_holds_no_reader(w: &mut World) {
    let mut since = w.api.publish_one().await;
    for step in [MINUTE, DAY] {
        w.clock.advance(step);
        leave_a_hole(w).await;
        let seq = w.api.publish_one().await;
        leave_a_hole(w).await;
        w.settle().await;
        w.clock.step_back(step);
        let (events, next) = w.api.poll(since).await;
        assert_eq!((seqs_of(&events), next), (vec![seq], seq + 1), "{step} ms");
        since = next;
    }
}

async fn a_start_by_a_clock_that_was_ahead_leaves_writers_their_time(w: &mut World) {
    let start = hookwell_shared::time::Timestamp(w.clock.millis() + DAY);
    w.restart(|settings| settings.sole_process_since = start);
    let read = async { assert_eq!(w.api.poll(0).await.1, 0) };
    let stalled = w.table.stall_next_event();
    let answer = stalled.interrupt(w.api.post("events", order_paid()), read.boxed_local()).await;
    assert_eq!(answer.is(202)["seq"], 1);
}

on_both_back_ends!(
    a_poller_misses_none_of_thousands_of_stalled_writers,
    an_ordered_webhook_misses_none_of_thousands_of_stalled_writers,
    seals_further_on_let_no_reader_pass_a_stalled_writer,
    one_call_seals_a_bounded_part_of_a_vast_gap,
    numbers_below_the_start_need_no_seals,
    a_long_expired_stretch_before_a_hole_is_skipped_in_one_call,
    a_hole_from_a_clock_that_was_ahead_holds_no_reader,
    a_start_by_a_clock_that_was_ahead_leaves_writers_their_time,
);
