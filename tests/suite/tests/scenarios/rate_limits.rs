//! `rateLimit`, across several instances of the delivery function.

use crate::prelude::*;

async fn limited(w: &mut World, rate: usize, fields: Value) {
    w.add_workers(3);
    w.hook("h", merged(json!({ "rateLimit": rate }), fields)).await;
}

/// Asserts that no second, wherever it starts, holds more than `rate` requests. Returns their span.
#[track_caller]
fn assert_rate(w: &World, rate: usize) -> u64 {
    let times: Vec<_> = w.receiver.requests("/h").iter().map(|request| request.at - START).collect();
    assert!(times.windows(rate + 1).all(|window| window[rate] - window[0] >= SECOND), "{times:?}");
    times[times.len() - 1] - times[0]
}

async fn ten_events_at_two_a_second_all_arrive_on_their_first_attempt(w: &mut World) {
    limited(w, 2, no_retries()).await;
    w.hook("free", json!({})).await;
    let seqs = w.api.publish_many(10).await;
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
    assert!((3001..8000).contains(&assert_rate(w, 2)));
    assert_eq!(column(&w.api.deliveries("h").await, "attempts"), json!(vec![1; 10]));
    assert!(w.receiver.last("/free").at < START + 2 * SECOND);
}

async fn a_backlog_keeps_the_rate_without_flooding_the_queue(w: &mut World) {
    limited(w, 3, json!({})).await;
    w.api.publish_many(120).await;
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), (1..=120).collect::<Vec<_>>());
    assert!(assert_rate(w, 3) < 50 * SECOND);
    assert!(w.queue_trips() <= 120 + 30, "{} messages for 120 deliveries", w.queue_trips());
}

async fn the_rate_holds_for_a_trickle(w: &mut World) {
    limited(w, 1, json!({})).await;
    for _ in 0..8 {
        w.api.publish_one().await;
        w.run_for(300).await;
    }
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 8);
    assert_rate(w, 1);
}

async fn retries_and_redeliveries_count_against_the_rate(w: &mut World) {
    limited(w, 2, retries(&[1, 1, 1])).await;
    w.receiver.script("/h", &vec![status(500); 3]);
    w.api.publish_many(8).await;
    w.drain().await;
    let deliveries = w.api.deliveries("h").await;
    assert_eq!(column(&deliveries, "status"), json!(vec!["delivered"; 8]));
    for delivery in &deliveries[..5] {
        w.api.act_on(delivery, "redeliver").await.is(202);
    }
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 16);
    assert_rate(w, 2);
}

async fn an_ordered_webhook_keeps_rate_and_order(w: &mut World) {
    limited(w, 2, json!({ "ordered": true })).await;
    let seqs = w.api.publish_many(8).await;
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), seqs);
    assert_rate(w, 2);
}

async fn a_hanging_request_does_not_stop_the_others(w: &mut World) {
    limited(w, 1, json!({})).await;
    let gate = w.receiver.hold_next("/h");
    w.api.publish_many(2).await;
    let second_arrives = async {
        while w.receiver.count("/h") < 2 {
            w.clock.pause(SECOND).await;
        }
        gate.open();
    };
    tokio::join!(w.drain(), second_arrives);
    assert_eq!(w.receiver.last("/h").overlapping, 1);
    assert_eq!(column(&w.api.deliveries("h").await, "attempts"), json!([1, 1]));
}

async fn lifting_the_limit_frees_the_backlog(w: &mut World) {
    limited(w, 1, json!({})).await;
    let gate = w.receiver.hold_next("/h");
    let seqs = w.api.publish_many(40).await;
    let lift = async { drop(w.api.patch("webhooks/h", json!({ "rateLimit": null })).await.is(200)) };
    gate.interrupt(w.drain().boxed_local(), lift.boxed_local()).await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
    assert!(w.receiver.last("/h").at < START + 20 * SECOND);
}

async fn a_retry_does_not_wait_behind_first_attempts(w: &mut World) {
    limited(w, 5, retries(&[1])).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_many(40).await;
    w.drain().await;
    let of_first = w.receiver.requests("/h").into_iter().filter(|request| request.json()["seq"] == 1);
    let [first, retry] = of_first.map(|request| request.at).collect::<Vec<_>>().try_into().unwrap();
    assert!(retry - first < 3 * SECOND, "the retry came after {} ms", retry - first);
    assert_rate(w, 5);
}

async fn deliveries_that_end_without_a_request_use_none_of_the_rate(w: &mut World) {
    w.restart(|settings| settings.retention = std::time::Duration::from_secs(3600));
    limited(w, 1, json!({ "paused": true })).await;
    w.api.publish_many(70).await;
    w.settle().await;
    for delivery in &w.api.deliveries("h").await[..35] {
        w.api.act_on(delivery, "cancel").await.is(200);
    }
    w.clock.advance(HOUR);
    w.api.patch("webhooks/h", json!({ "paused": false })).await.is(200);
    let (published_at, seq) = (w.clock.millis(), w.api.publish_one().await);
    w.settle().await;
    assert_eq!(w.receiver.seqs("/h"), [seq]);
    assert!(w.receiver.only("/h").at - published_at < SECOND);
}

async fn no_more_requests_are_open_than_max_concurrency_across_runs(w: &mut World) {
    w.add_workers(2);
    w.hook("h", json!({ "maxConcurrency": 3 })).await;
    let gate = Gate::default();
    w.receiver.always("/h", Reply::Held(gate.clone(), Box::new(status(200))));
    let seqs = w.api.publish_many(9).await;
    let outlast_a_run = async {
        w.clock.pause(8 * SECOND).await;
        w.settle().await;
        assert_eq!(w.receiver.count("/h"), 3);
        assert_has(&w.api.deliveries("h").await[0], json!({ "status": "pending", "heldBy": "concurrency" }));
    };
    gate.interrupt(w.settle().boxed_local(), outlast_a_run.boxed_local()).await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
    assert_eq!(w.receiver.requests("/h").iter().map(|request| request.overlapping).max(), Some(2));
    for wrong in [0, 257] {
        w.api.patch("webhooks/h", json!({ "maxConcurrency": wrong })).await.refused(400, "maxConcurrency");
    }
}

async fn a_test_does_not_wait_behind_the_backlog(w: &mut World) {
    limited(w, 1, json!({})).await;
    w.api.publish_many(10).await;
    w.api.post("webhooks/h/test", json!({})).await.is(202);
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h")[0], 0);
}

on_both_back_ends!(
    ten_events_at_two_a_second_all_arrive_on_their_first_attempt,
    a_backlog_keeps_the_rate_without_flooding_the_queue,
    the_rate_holds_for_a_trickle,
    retries_and_redeliveries_count_against_the_rate,
    an_ordered_webhook_keeps_rate_and_order,
    a_hanging_request_does_not_stop_the_others,
    lifting_the_limit_frees_the_backlog,
    a_retry_does_not_wait_behind_first_attempts,
    deliveries_that_end_without_a_request_use_none_of_the_rate,
    no_more_requests_are_open_than_max_concurrency_across_runs,
    a_test_does_not_wait_behind_the_backlog,
);
