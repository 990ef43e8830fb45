//! `recover`: sending what failed or was never sent.

use crate::prelude::*;

async fn set_active(w: &World, active: bool) {
    w.api.patch("webhooks/h", json!({ "active": active })).await.is(200);
}

async fn recover(w: &World, range: Value) {
    w.api.post("webhooks/h/recover", range).await.is(202);
}

/// Recovers, lets a few seconds pass, and returns what the job found.
async fn found(w: &World, range: Value) -> Value {
    let started = w.api.post("webhooks/h/recover", range).await.is(202);
    assert_has(&started["job"], json!({ "kind": "recover", "status": "running" }));
    w.run_for(3 * SECOND).await;
    let job = w.api.job(&started).await;
    assert_eq!((&job["status"], job["finishedAt"].is_string()), (&json!("done"), true));
    job["found"].clone()
}

/// Publishes while the webhook is off, one event a second if `spaced`.
async fn miss(w: &World, count: usize, spaced: bool) -> Vec<u64> {
    set_active(w, false).await;
    let mut seqs = Vec::new();
    while seqs.len() < count {
        w.clock.advance(SECOND);
        seqs.extend(w.api.publish_many(if spaced { 1 } else { count }).await);
    }
    w.drain().await;
    set_active(w, true).await;
    seqs
}

async fn disable_publish_enable_recover(w: &mut World) {
    let hook = w.hook("h", json!({})).await;
    miss(w, 1, false).await;
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 0);
    recover(w, json!({ "since": 0 })).await;
    w.drain().await;
    assert_signed(&w.receiver.only("/h"), &[&hook.secret]);
    assert_eq!(w.api.only_delivery("h").await["status"], "delivered");
}

async fn recovery_sends_only_what_matches_and_is_owed(w: &mut World) {
    w.api.put("/v1/events/catalog/order.polled", json!({ "pollOnly": true })).await.is(201);
    let _older_than_the_webhook = w.api.publish_one().await;
    w.hook("h", merged(no_retries(), json!({ "events": ["order.*"] }))).await;
    let _delivered = w.api.publish_one().await;
    w.api.publish(json!({ "event": "unmatched", "data": 0 })).await;
    w.api.publish(json!({ "event": "order.polled", "data": 0 })).await;
    w.settle().await;

    w.receiver.always("/h", status(500));
    let [failed, redelivered, redelivering, erased] = w.api.publish_many(4).await.try_into().unwrap();
    w.settle().await;
    w.api.delete(&format!("events/{erased}/data")).await.is(204);
    let deliveries = w.api.deliveries("h").await;
    let delivery_of = |seq: u64| deliveries.iter().find(|delivery| delivery["seq"] == seq).unwrap();
    w.api.patch("webhooks/h", retries(&[3600])).await.is(200);
    w.api.act_on(delivery_of(redelivering), "redeliver").await.is(202);
    let pending = w.api.publish_one().await;
    w.settle().await;
    w.receiver.always("/h", status(200));
    w.api.act_on(delivery_of(redelivered), "redeliver").await.is(202);
    w.settle().await;

    let before = w.receiver.count("/h");
    recover(w, json!({ "since": 0 })).await;
    w.run_for(10 * MINUTE).await;
    let mut sent = w.receiver.seqs("/h").split_off(before);
    sent.sort_unstable();
    assert_eq!(sent, [failed, redelivering, pending]);
    w.drain().await;
}

async fn a_range_is_given_by_seq_or_time_with_since_exclusive(w: &mut World) {
    w.hook("h", json!({})).await;
    miss(w, 8, true).await;
    let time = async |seq: u64| w.api.get(&format!("events/{seq}")).await.is(200)["createdAt"].clone();
    for (range, all_so_far) in [
        (json!({ "since": 1, "until": 2 }), vec![2]),
        (json!({ "since": time(3).await, "until": time(5).await }), vec![2, 4, 5]),
        (json!({ "since": time(6).await, "until": 7 }), vec![2, 4, 5, 7]),
        (json!({ "since": "2030-01-01T01:00:00+01:00" }), (1..=8).collect()),
    ] {
        recover(w, range.clone()).await;
        w.drain().await;
        assert_eq!(w.receiver.sorted_seqs("/h"), all_so_far, "{range}");
    }
    for (range, field) in [
        (json!({ "since": 1_798_896_907 }), "since"),
        (json!({ "until": 9 }), "until"),
        (json!({ "since": "yesterday" }), "since"),
        (json!({ "since": -1 }), "since"),
        (json!({ "since": 0, "until": true }), "until"),
    ] {
        w.api.post("webhooks/h/recover", range).await.refused(400, field);
    }
}

async fn a_long_range_is_recovered_in_steps_and_twice_is_once(w: &mut World) {
    w.add_workers(1);
    w.hook("h", json!({})).await;
    let seqs = miss(w, 130, false).await;
    let before = w.table.rows_read();
    recover(w, json!({ "since": 0 })).await;
    recover(w, json!({ "since": 0 })).await;
    assert!(w.table.rows_read() - before < 30, "the API walks the range itself");
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
}

async fn a_step_that_comes_twice_sends_nothing_twice(w: &mut World) {
    w.hook("h", no_retries()).await;
    w.receiver.script("/h", &vec![status(500); 3]);
    w.api.publish_many(3).await;
    w.drain().await;
    recover(w, json!({ "since": 0 })).await;
    w.fan_out_all().await;
    let steps = w.take_messages();
    for _ in 0..2 {
        w.work(&steps).await;
        w.drain().await;
    }
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 1, 2, 2, 3, 3]);
}

async fn what_fails_again_can_be_recovered_again(w: &mut World) {
    w.hook("h", retries(&[1])).await;
    w.receiver.script("/h", &vec![status(500); 4]);
    w.api.publish_one().await;
    for requests in [2, 4, 5, 5] {
        w.drain().await;
        assert_eq!(w.receiver.count("/h"), requests);
        recover(w, json!({ "since": 0 })).await;
    }
    w.drain().await;
}

async fn recovery_does_not_double_an_event_that_is_on_its_way(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    let first_attempt = w.take_messages();
    recover(w, json!({ "since": 0 })).await;
    w.settle().await;
    w.work(&first_attempt).await;
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 1);
}

async fn widening_a_webhook_recovers_what_it_missed_and_sends_nothing_twice(w: &mut World) {
    w.hook("h", json!({ "events": ["order.paid"], "filter": { "/n": 1 } })).await;
    for (event, n) in [("order.paid", 1), ("order.paid", 2), ("order.sent", 1)] {
        w.api.publish(json!({ "event": event, "data": { "n": n } })).await;
    }
    w.fan_out_all().await;
    let first_attempt = w.take_messages();
    w.api.patch("webhooks/h", json!({ "events": ["order.*"], "filter": { "/n": [1, 2] } })).await.is(200);
    recover(w, json!({ "since": 0 })).await;
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2, 3]);
    w.work(&first_attempt).await;
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2, 3]);
}

async fn an_ordered_webhook_recovers_in_order(w: &mut World) {
    w.add_workers(2);
    w.hook("h", json!({ "ordered": true })).await;
    miss(w, 6, false).await;
    w.receiver.fail_seq("/h", 2, 1);
    recover(w, json!({ "since": 0 })).await;
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 2, 2, 3, 4, 5, 6]);
}

async fn an_event_whose_fan_out_met_a_stop_is_recovered(w: &mut World) {
    for (round, ordered) in [false, true].into_iter().enumerate() {
        w.api
            .put("webhooks/h", json!({ "url": w.receiver.url("/h"), "ordered": ordered }))
            .await
            .is([201, 200][round]);
        w.api.publish_one().await;
        w.fan_out_all().await;
        w.api.publish_one().await;
        miss(w, 1, false).await;
        recover(w, json!({ "since": 0 })).await;
        w.drain().await;
    }
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2, 3, 4, 5, 6]);
}

async fn retries_that_are_hours_away_are_sent_now(w: &mut World) {
    w.hook("h", retries(&[36_000])).await;
    w.receiver.script("/h", &vec![status(500); 3]);
    w.api.publish_many(3).await;
    w.run_for(MINUTE).await;
    assert_eq!((found(w, json!({ "dryRun": true })).await, w.receiver.count("/h")), (json!(3), 3));
    assert_eq!(found(w, json!({})).await, 3);
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(vec!["delivered"; 3]));
    assert_eq!(found(w, json!({})).await, 0);
}

async fn what_was_cancelled_stays_cancelled(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.settle().await;
    w.api.act_on(&w.api.only_delivery("h").await, "cancel").await.is(200);
    assert_eq!(found(w, json!({ "since": 0 })).await, 0);
    w.api.post("webhooks/h/resume", json!({})).await.is(202);
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 1);
}

async fn short_stops_and_lost_events_are_recovered_within_seconds(w: &mut World) {
    w.hook("h", json!({})).await;
    miss(w, 1, false).await;
    miss(w, 1, false).await;
    w.api.publish_one().await;
    w.take_records();
    assert_eq!(found(w, json!({})).await, 0, "events that were never sent need `since`");
    assert_eq!(found(w, json!({ "since": 0, "dryRun": true })).await, 3);
    assert_eq!(found(w, json!({ "since": 0 })).await, 3);
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2, 3]);
}

async fn a_recovery_takes_events_by_name_and_failures_by_their_own_time(w: &mut World) {
    w.hook("h", retries(&[600])).await;
    w.receiver.always("/h", status(500));
    for event in ["order.paid", "user.left"] {
        w.api.publish(json!({ "event": event, "data": 0 })).await;
    }
    w.run_for(HOUR).await;
    w.receiver.always("/h", status(200));
    assert_eq!(found(w, json!({ "since": rfc3339(START + 30 * MINUTE) })).await, 0);
    assert_eq!(found(w, json!({ "since": rfc3339(START + MINUTE), "events": ["user.*"] })).await, 1);
    assert_eq!(w.receiver.last("/h").json()["seq"], 2);

    let [copy, resolved, unresolved] = w.api.deliveries("h").await.try_into().unwrap();
    assert_has(&copy, json!({ "status": "delivered", "redeliveryOf": resolved["id"] }));
    assert_has(&resolved, json!({ "status": "failed", "resolvedBy": copy["id"] }));
    assert_eq!(w.api.list("deliveries?status=failed&resolved=false").await, [unresolved]);
}

async fn a_job_is_seen_only_by_its_own_tenant(w: &mut World) {
    w.hook("h", json!({})).await;
    let id = w.api.post("webhooks/h/recover", json!({})).await.is(202)["job"]["id"].clone();
    let other = w.api.tenant("other");
    other.publish_one().await;
    other.get(&format!("jobs/{}", text(&id))).await.refused(404, "job");
    w.api.get("jobs/nonsense").await.refused(404, "job");
    assert_eq!(w.api.get(&format!("/v1/jobs/{}", text(&id))).await.is(200)["tenant"], "acme");
}

on_both_back_ends!(
    widening_a_webhook_recovers_what_it_missed_and_sends_nothing_twice,
    disable_publish_enable_recover,
    recovery_sends_only_what_matches_and_is_owed,
    a_range_is_given_by_seq_or_time_with_since_exclusive,
    a_long_range_is_recovered_in_steps_and_twice_is_once,
    a_step_that_comes_twice_sends_nothing_twice,
    what_fails_again_can_be_recovered_again,
    recovery_does_not_double_an_event_that_is_on_its_way,
    an_ordered_webhook_recovers_in_order,
    an_event_whose_fan_out_met_a_stop_is_recovered,
    retries_that_are_hours_away_are_sent_now,
    what_was_cancelled_stays_cancelled,
    short_stops_and_lost_events_are_recovered_within_seconds,
    a_recovery_takes_events_by_name_and_failures_by_their_own_time,
    a_job_is_seen_only_by_its_own_tenant,
);
