//! Pause holds, and one resume sends all that is owed.

use hookwell_shared::ports::Item;
use hookwell_shared::store::layout;

use crate::prelude::*;

async fn set(w: &World, fields: Value) -> Value {
    w.api.patch("webhooks/h", fields).await.is(200)
}

/// Resumes, lets a few seconds pass, and returns what the job found.
async fn resume(w: &World) -> Value {
    let started = w.api.post("webhooks/h/resume", json!({})).await.is(202);
    w.run_for(5 * SECOND).await;
    let job = w.api.job(&started).await;
    assert_has(&job, json!({ "kind": "resume", "status": "done" }));
    job["found"].clone()
}

async fn a_pause_holds_events_and_they_go_out_oldest_first(w: &mut World) {
    w.hook("h", json!({})).await;
    assert_has(
        &set(w, json!({ "paused": true })).await,
        json!({ "state": "paused", "paused": true, "active": true }),
    );
    let seqs = w.api.publish_many(5).await;
    w.run_for(DAY).await;
    let waiting = w.api.list("deliveries?status=pending").await;
    assert_eq!((column(&waiting, "heldBy"), w.receiver.total()), (json!(vec!["paused"; 5]), 0));
    let webhook = w.api.put("webhooks/h", json!({ "url": w.receiver.url("/h") })).await.is(200);
    assert_has(&webhook, json!({ "paused": true, "waiting": 5, "oldestWaitingAt": rfc3339(START) }));

    set(w, json!({ "paused": false })).await;
    w.run_for(2 * SECOND).await;
    assert_eq!(w.receiver.seqs("/h"), seqs);
    let webhook = w.api.get("webhooks/h").await.is(200);
    assert_has(&webhook, json!({ "state": "healthy", "waiting": 0, "oldestWaitingAt": null }));
}

async fn a_pause_uses_up_no_attempt_deadline_or_disabling_time(w: &mut World) {
    w.hook("h", json!({ "profile": "weave", "events": ["*"], "disableAfterSeconds": 36_000 })).await;
    w.receiver.always("/h", status(500));
    w.api.publish_one().await;
    w.settle().await;
    set(w, json!({ "paused": true })).await;
    w.api.publish_one().await;
    w.run_for(30 * HOUR).await;
    assert_eq!(w.receiver.total(), 1);

    set(w, json!({ "paused": false })).await;
    w.run_for(9 * HOUR).await;
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(["pending", "pending"]));
    w.run_for(3 * HOUR).await;
    assert_eq!(w.api.get("webhooks/h").await.is(200)["state"], "disabled");
}

async fn what_passes_retention_in_a_pause_fails_and_says_so(w: &mut World) {
    w.restart(|settings| settings.retention = std::time::Duration::from_secs(3600));
    w.hook("h", json!({ "paused": true })).await;
    for _ in 0..2 {
        w.api.publish_one().await;
        w.run_for(31 * MINUTE).await;
    }
    assert_eq!(column(&w.api.deliveries("h").await, "lastErrorCode"), json!([null, "event_expired"]));
    assert_eq!((resume(w).await, w.receiver.seqs("/h")), (json!(1), vec![2]));
}

async fn a_test_reaches_a_paused_or_inactive_webhook(w: &mut World) {
    w.hook("h", json!({})).await;
    for (fields, state) in [(json!({ "paused": true }), "paused"), (json!({ "active": false }), "inactive")] {
        assert_eq!(set(w, fields).await["state"], state);
        let test = w.api.post("webhooks/h/test", json!({})).await.is(202);
        w.settle().await;
        assert_eq!(w.api.delivery(&test["delivery"]["id"]).await["status"], "delivered");
    }
}

async fn an_ordered_webhook_gets_what_it_missed_before_any_later_event(w: &mut World) {
    w.hook("h", json!({ "ordered": true })).await;
    let mut expected = Vec::new();
    for stop in [json!({ "paused": true }), json!({ "active": false })] {
        expected.push(w.api.publish_one().await);
        w.settle().await;
        set(w, stop).await;
        expected.extend(w.api.publish_many(2).await);
        w.settle().await;
        let started = w.api.post("webhooks/h/resume", json!({})).await.is(202);
        // The later event is on its way before the job has begun.
        let job_start = w.take_records();
        expected.push(w.api.publish_one().await);
        w.settle().await;
        w.fan_out(&job_start).await;
        w.settle().await;
        assert_eq!(w.receiver.seqs("/h"), expected);
        assert_has(&w.api.job(&started).await, json!({ "status": "done", "found": 2 }));
    }
}

async fn one_resume_sends_all_that_a_disabled_webhook_is_owed(w: &mut World) {
    w.hook("h", merged(no_retries(), json!({ "events": ["order.*"], "disableAfterSeconds": 432_000 }))).await;
    w.receiver.script("/h", &[status(500)]);
    let _failed_before_the_last_success = w.api.publish_one().await;
    w.settle().await;
    w.api.publish_one().await;
    w.settle().await;

    w.receiver.always("/h", status(503));
    let mut owed = Vec::new();
    for _ in 0..8 {
        owed.push(w.api.publish_one().await);
        w.api.publish(json!({ "event": "unmatched", "data": 0 })).await;
        w.run_for(DAY).await;
    }
    assert_eq!(w.api.get("webhooks/h").await.is(200)["state"], "disabled");
    w.receiver.always("/h", status(200));
    let before = w.receiver.total();
    assert_eq!((resume(w).await, resume(w).await), (json!(8), json!(0)));
    let mut sent = w.receiver.seqs("/h").split_off(before);
    sent.sort_unstable();
    assert_eq!(sent, owed);
    assert_has(&w.api.get("webhooks/h").await.is(200), json!({ "state": "healthy", "disabledReason": null }));
}

async fn resume_sends_waiting_retries_now(w: &mut World) {
    for ordered in [false, true] {
        let fields = merged(retries(&[36_000]), json!({ "url": w.receiver.url("/h"), "ordered": ordered }));
        assert!(w.api.put("webhooks/h", fields).await.status < 300);
        w.receiver.script("/h", &[status(500)]);
        w.api.publish_one().await;
        w.settle().await;
        assert_eq!(resume(w).await, 1);
        assert_has(&w.api.deliveries("h").await[0], json!({ "status": "delivered", "attempts": 2 }));
    }
}

async fn a_resume_with_an_idempotency_key_misses_no_event(w: &mut World) {
    w.hook("h", json!({ "active": false })).await;
    w.api.publish_one().await;
    w.api.send("POST", "webhooks/h/resume", &[("idempotency-key", "once")], String::new()).await.is(202);
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), [1, 2]);
}

async fn a_resume_after_enabling_still_sends_what_was_missed(w: &mut World) {
    w.hook("h", json!({ "active": false })).await;
    w.api.publish_many(2).await;
    set(w, json!({ "active": true })).await;
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!((resume(w).await, w.receiver.sorted_seqs("/h")), (json!(2), vec![1, 2, 3]));
}

async fn a_resume_sends_what_a_worker_was_just_failing_as_inactive(w: &mut World) {
    let stalled_writes: [fn(&Item) -> bool; 2] =
        [|item| item.key.sort == "health", |item| layout::delivery_at(&item.key).is_some()];
    w.hook("h", json!({})).await;
    for is_in_backlog in [false, true] {
        for is_stalled in stalled_writes {
            set(w, json!({ "paused": is_in_backlog })).await;
            w.settle().await;
            let seq = w.api.publish_one().await;
            if is_in_backlog {
                w.settle().await;
            }
            w.api.patch("webhooks/h", json!({ "active": false })).await.is(200);
            w.fan_out_all().await;
            let (before, messages, gate) =
                (w.receiver.total(), w.take_messages(), w.table.stall_next_write(is_stalled));
            let resuming = async {
                w.api.post("webhooks/h/resume", json!({})).await.is(202);
                w.settle().await;
            };
            gate.interrupt(Box::pin(w.work(&messages)), Box::pin(resuming)).await;
            w.drain().await;
            assert_eq!(w.receiver.seqs("/h")[before..], [seq]);
        }
    }
}

async fn a_pause_that_races_a_drain_can_be_resumed_and_nothing_else(w: &mut World) {
    w.hook("h", json!({ "maxConcurrency": 1 })).await;
    w.hook("off", json!({ "active": false })).await;
    w.api.publish_one().await;
    let gate = w.table.stall_next_write(|item| item.key.sort.starts_with(layout::WEBHOOKS));
    let draining = async { _ = w.api.delete("?drain=true").await.is(202) };
    gate.interrupt(Box::pin(set(w, json!({ "paused": true }))), Box::pin(draining)).await;
    w.run_for(MINUTE).await;
    assert_eq!(w.receiver.total(), 0);

    w.api.post("webhooks/off/resume", json!({})).await.refused(409, "being erased");
    w.api.post("webhooks/h/resume", json!({})).await.is(202);
    w.run_for(5 * MINUTE).await;
    assert_eq!(w.receiver.seqs("/h"), [1]);
    w.api.get("").await.is(404);
}

async fn an_event_for_a_paused_webhook_makes_one_trip_through_the_queue(w: &mut World) {
    w.hook("h", json!({ "paused": true })).await;
    w.run_for(MINUTE).await;
    let before = w.queue_trips();
    for _ in 0..20 {
        w.api.publish_one().await;
        w.settle().await;
    }
    assert!(w.queue_trips() - before <= 22, "{} trips", w.queue_trips() - before);
    w.api.patch("webhooks/h", json!({ "paused": false })).await.is(200);
    w.run_for(MINUTE).await;
    assert_eq!(w.receiver.total(), 20);
}

async fn a_late_resume_job_leaves_out_what_a_later_stop_missed(w: &mut World) {
    w.hook("h", json!({ "active": false })).await;
    w.api.publish_one().await;
    w.api.post("webhooks/h/resume", json!({})).await.is(202);
    set(w, json!({ "active": false })).await;
    w.api.publish_one().await;
    set(w, json!({ "active": true })).await;
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [1]);
}

on_both_back_ends!(
    a_late_resume_job_leaves_out_what_a_later_stop_missed,
    a_pause_holds_events_and_they_go_out_oldest_first,
    a_pause_uses_up_no_attempt_deadline_or_disabling_time,
    what_passes_retention_in_a_pause_fails_and_says_so,
    a_test_reaches_a_paused_or_inactive_webhook,
    an_ordered_webhook_gets_what_it_missed_before_any_later_event,
    one_resume_sends_all_that_a_disabled_webhook_is_owed,
    resume_sends_waiting_retries_now,
    a_resume_with_an_idempotency_key_misses_no_event,
    a_resume_after_enabling_still_sends_what_was_missed,
    a_resume_sends_what_a_worker_was_just_failing_as_inactive,
    a_pause_that_races_a_drain_can_be_resumed_and_nothing_else,
    an_event_for_a_paused_webhook_makes_one_trip_through_the_queue,
);
