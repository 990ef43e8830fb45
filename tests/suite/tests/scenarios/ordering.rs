//! Ordered webhooks: one request at a time, in `seq` order, whatever goes wrong.

use crate::polling::beside_the_race;
use crate::prelude::*;

async fn ordered(w: &mut World, fields: Value) {
    w.add_workers(2);
    w.hook("h", merged(json!({ "ordered": true }), fields)).await;
}

#[track_caller]
fn assert_order(w: &World, expected: &[u64]) {
    assert_eq!(w.receiver.seqs("/h"), expected);
    assert!(w.receiver.requests("/h").iter().all(|request| request.overlapping == 0), "requests overlapped");
}

async fn statuses_oldest_first(w: &World) -> Vec<String> {
    w.api.deliveries("h").await.iter().rev().map(|delivery| text(&delivery["status"]).into()).collect()
}

async fn a_failing_delivery_holds_later_ones(w: &mut World) {
    ordered(w, json!({ "events": ["order.*"] })).await;
    w.hook("free", json!({})).await;
    w.receiver.fail_seq("/h", 2, 2);
    w.api.publish_many(3).await;
    w.settle().await;
    w.api.publish(json!({ "event": "unmatched", "data": 0 })).await;
    w.api.publish_one().await;
    w.settle().await;

    assert_order(w, &[1, 2]);
    assert_eq!(statuses_oldest_first(w).await, ["delivered", "pending", "pending", "pending"]);
    assert_eq!(w.receiver.count("/free"), 5);
    w.drain().await;
    assert_order(w, &[1, 2, 2, 2, 3, 5]);
}

async fn new_events_do_not_hurry_the_retry_at_the_head(w: &mut World) {
    ordered(w, retries(&[100])).await;
    w.receiver.fail_seq("/h", 1, 1);
    for _ in 0..4 {
        w.api.publish_one().await;
        w.run_for(20 * SECOND).await;
    }
    assert_order(w, &[1]);
    w.run_for(32 * SECOND).await;
    assert_order(w, &[1, 1, 2, 3, 4]);
}

async fn a_delivery_that_fails_for_good_frees_the_rest(w: &mut World) {
    ordered(w, retries(&[1, 1])).await;
    w.receiver.fail_seq("/h", 1, 9);
    w.api.publish_many(3).await;
    w.drain().await;
    assert_order(w, &[1, 1, 1, 2, 3]);
    assert_eq!(statuses_oldest_first(w).await, ["failed", "delivered", "delivered"]);
}

async fn cancelling_frees_the_rest_at_once(w: &mut World) {
    ordered(w, retries(&[3600])).await;
    w.receiver.fail_seq("/h", 1, 9);
    w.api.publish_many(4).await;
    w.settle().await;
    let newest_first = w.api.deliveries("h").await;
    w.api.act_on(&newest_first[1], "cancel").await.is(200);
    w.run_for(MINUTE).await;
    assert_order(w, &[1]);
    w.api.act_on(&newest_first[3], "cancel").await.is(200);
    w.run_for(5 * SECOND).await;
    assert_order(w, &[1, 2, 4]);
    w.drain().await;
    assert_order(w, &[1, 2, 4]);
}

async fn redeliveries_and_tests_stand_outside_the_order(w: &mut World) {
    ordered(w, json!({})).await;
    w.receiver.fail_seq("/h", 2, 1);
    w.api.publish_many(3).await;
    w.settle().await;
    w.api.act_on(&w.api.deliveries("h").await[2], "redeliver").await.is(202);
    w.settle().await;
    w.api.post("webhooks/h/test", json!({})).await.is(202);
    w.drain().await;
    assert_order(w, &[1, 2, 1, 0, 2, 3]);
}

async fn the_order_holds_under_racing_publishers_one_of_whom_dies(w: &mut World) {
    ordered(w, json!({})).await;
    let accepted = beside_the_race(w, async || w.settle().await).await;
    w.drain().await;
    assert_order(w, &accepted);
}

async fn the_runner_waits_for_an_event_that_is_still_being_written(w: &mut World) {
    ordered(w, json!({})).await;
    let overtake = async {
        w.another_api().publish_one().await;
        w.settle().await;
    };
    w.table
        .stall_next_event()
        .interrupt(w.api.post("events", order_paid()), overtake.boxed_local())
        .await
        .is(202);
    w.drain().await;
    assert_order(w, &seqs_of(&w.api.log().await));
    assert_eq!(w.receiver.count("/h"), 2);
}

async fn the_order_holds_when_stream_records_repeat_and_come_backwards(w: &mut World) {
    ordered(w, json!({})).await;
    let seqs = w.api.publish_many(6).await;
    let records = w.take_records();
    for index in [4, 1, 4, 5, 0, 3, 2, 0] {
        w.fan_out(&records[index..=index]).await;
        w.settle().await;
    }
    w.drain().await;
    w.fan_out(&records).await;
    w.drain().await;
    assert_order(w, &seqs);
}

async fn the_order_holds_when_messages_come_twice(w: &mut World) {
    ordered(w, json!({})).await;
    w.receiver.fail_seq("/h", 3, 2);
    w.api.publish_many(5).await;
    w.fan_out_all().await;
    let mut seen = Vec::new();
    for _ in 0..4 {
        w.skip_to_next_message();
        let messages = w.take_messages();
        tokio::join!(w.work(&messages), w.work(&messages));
        seen.extend(messages);
    }
    w.drain().await;
    w.work(&seen).await;
    w.drain().await;
    assert_order(w, &[1, 2, 3, 3, 3, 4, 5]);
}

async fn no_other_worker_sends_while_an_attempt_is_under_way(w: &mut World) {
    ordered(w, json!({})).await;
    let gate = w.receiver.hold_next("/h");
    w.api.publish_one().await;
    let publish_more = async {
        w.api.publish_many(2).await;
        w.run_for(10 * SECOND).await;
        assert_order(w, &[1]);
    };
    gate.interrupt(w.settle().boxed_local(), publish_more.boxed_local()).await;
    w.drain().await;
    assert_order(w, &[1, 2, 3]);
}

async fn the_order_goes_on_after_its_worker_died_mid_attempt(w: &mut World) {
    ordered(w, json!({})).await;
    let gate = Gate::default();
    w.receiver.script("/h", &[status(200), Reply::Held(gate.clone(), Box::new(status(200)))]);
    w.api.publish_many(3).await;
    w.fan_out_all().await;
    gate.kill(w.settle().boxed_local()).await;
    w.restart(|_| ());
    w.api.publish_one().await;
    w.run_for(40 * SECOND).await;
    w.wake_overdue().await;
    w.settle().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 2], "the attempt might still be under way");

    w.run_for(MINUTE).await;
    w.wake_overdue().await;
    w.settle().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 2, 2, 3, 4]);
}

async fn switching_order_on_loses_nothing(w: &mut World) {
    ordered(w, json!({ "ordered": false })).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_one().await;
    w.settle().await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    w.api.publish_one().await;
    w.api.patch("webhooks/h", json!({ "ordered": true })).await.is(200);
    w.api.publish_many(3).await;
    w.drain().await;

    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 1, 2, 3, 4, 5, 6]);
    assert!(w.receiver.seqs("/h").iter().filter(|seq| **seq > 3).is_sorted());
    assert_eq!(statuses_oldest_first(w).await, ["delivered"; 6]);
}

async fn switching_order_off_frees_what_was_held(w: &mut World) {
    ordered(w, retries(&[3600])).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_many(3).await;
    w.settle().await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    w.api.publish_one().await;
    w.api.patch("webhooks/h", json!({ "ordered": false })).await.is(200);
    w.api.publish_one().await;

    w.run_for(MINUTE).await;
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2, 3, 4, 5, 6]);
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 1, 2, 3, 4, 5, 6]);
}

async fn switching_to_and_fro_sends_each_event_once(w: &mut World) {
    ordered(w, json!({})).await;
    let mut seqs = Vec::new();
    for round in 0..9 {
        seqs.extend(w.api.publish_many(2).await);
        // Each switch meets the work at another stage: unseen, fanned out, or a step further.
        if round % 3 > 0 {
            w.fan_out_all().await;
        }
        if round % 3 > 1 {
            w.work(&w.take_messages()).await;
        }
        w.api.patch("webhooks/h", json!({ "ordered": round % 2 == 1 })).await.is(200);
    }
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
}

async fn a_backlog_drains_at_the_receivers_pace_with_one_message_for_each(w: &mut World) {
    ordered(w, json!({})).await;
    w.receiver.take_time("/h", 400);
    let seqs = w.api.publish_many(120).await;
    w.drain().await;
    assert_order(w, &seqs);
    let took = w.receiver.last("/h").at - START;
    assert!(took <= 120 * 400 + 5 * SECOND, "it took {took} ms");
    assert!(w.queue_trips() <= 120 + 20, "{} messages", w.queue_trips());
}

async fn a_change_reaches_a_backlog_that_is_draining(w: &mut World) {
    ordered(w, json!({})).await;
    let gate = w.receiver.hold_next("/h");
    w.api.publish_many(3).await;
    let change =
        async { drop(w.api.patch("webhooks/h", json!({ "url": w.receiver.url("/new") })).await.is(200)) };
    gate.interrupt(w.drain().boxed_local(), change.boxed_local()).await;
    assert_eq!((w.receiver.seqs("/h"), w.receiver.seqs("/new")), (vec![1], vec![2, 3]));
}

async fn a_webhook_that_was_inactive_goes_on_with_new_events(w: &mut World) {
    ordered(w, json!({})).await;
    for active in [false, true] {
        w.api.publish_one().await;
        w.drain().await;
        w.api.patch("webhooks/h", json!({ "active": active })).await.is(200);
    }
    w.api.publish_one().await;
    w.drain().await;
    assert_order(w, &[1, 3]);
}

async fn switching_order_on_makes_new_events_wait_for_an_earlier_retry(w: &mut World) {
    ordered(w, merged(retries(&[600, 600]), json!({ "ordered": false }))).await;
    w.receiver.fail_seq("/h", 1, 2);
    w.api.publish_one().await;
    w.settle().await;
    w.api.patch("webhooks/h", json!({ "ordered": true })).await.is(200);
    w.api.publish_many(2).await;
    w.drain().await;
    assert_order(w, &[1, 1, 1, 2, 3]);
}

async fn switching_order_on_makes_new_events_wait_for_first_attempts_that_are_queued_or_under_way(
    w: &mut World,
) {
    ordered(w, json!({ "ordered": false })).await;
    let gate = w.receiver.hold_next("/h");
    w.api.publish_one().await;
    let switch = async {
        w.api.publish_one().await;
        w.fan_out_all().await;
        let queued = w.take_messages();
        w.api.patch("webhooks/h", json!({ "ordered": true })).await.is(200);
        w.api.publish_one().await;
        w.run_for(5 * SECOND).await;
        assert_order(w, &[1]);
        w.work(&queued).await;
    };
    gate.interrupt(w.settle().boxed_local(), switch.boxed_local()).await;
    w.settle().await;
    assert_order(w, &[1, 2, 3]);
}

async fn redelivering_the_head_sends_it_once_and_the_rest_follow(w: &mut World) {
    ordered(w, retries(&[3600])).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_many(3).await;
    w.settle().await;
    let waiting = w.api.deliveries("h").await;
    assert_eq!(column(&waiting, "heldBy"), json!(["order", "order", null]));
    assert_eq!(w.api.act_on(&waiting[2], "redeliver").await.is(202)["delivery"]["id"], waiting[2]["id"]);
    w.settle().await;
    assert_order(w, &[1, 1, 2, 3]);
    assert_eq!(statuses_oldest_first(w).await, ["delivered"; 3]);
}

on_both_back_ends!(
    a_failing_delivery_holds_later_ones,
    new_events_do_not_hurry_the_retry_at_the_head,
    a_delivery_that_fails_for_good_frees_the_rest,
    cancelling_frees_the_rest_at_once,
    redeliveries_and_tests_stand_outside_the_order,
    the_order_holds_under_racing_publishers_one_of_whom_dies,
    the_runner_waits_for_an_event_that_is_still_being_written,
    the_order_holds_when_stream_records_repeat_and_come_backwards,
    the_order_holds_when_messages_come_twice,
    no_other_worker_sends_while_an_attempt_is_under_way,
    the_order_goes_on_after_its_worker_died_mid_attempt,
    switching_order_on_loses_nothing,
    switching_order_off_frees_what_was_held,
    switching_to_and_fro_sends_each_event_once,
    a_backlog_drains_at_the_receivers_pace_with_one_message_for_each,
    a_change_reaches_a_backlog_that_is_draining,
    a_webhook_that_was_inactive_goes_on_with_new_events,
    switching_order_on_makes_new_events_wait_for_an_earlier_retry,
    switching_order_on_makes_new_events_wait_for_first_attempts_that_are_queued_or_under_way,
    redelivering_the_head_sends_it_once_and_the_rest_follow,
);
