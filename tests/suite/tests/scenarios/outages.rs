//! A receiver that is down, or asks to be left alone for a while.

use crate::prelude::*;

/// Just over the number that makes a receiver count as down.
const BACKLOG: usize = 24;

/// Every request fails from now on, and the first attempts have been made.
async fn go_down(w: &World, events: usize, delays: &[u64]) {
    w.hook("h", retries(delays)).await;
    w.receiver.always("/h", status(503));
    w.api.publish_many(events).await;
    w.settle().await;
}

fn times_from(w: &World, first: usize) -> Vec<u64> {
    w.receiver.requests("/h")[first..].iter().map(|request| request.at).collect()
}

/// Asserts that the rate starts at about ten a second, and doubles each second.
#[track_caller]
fn assert_ramp(times: &[u64]) {
    let within = |seconds| times.iter().filter(|at| **at < times[0] + seconds * SECOND).count();
    assert!((10..=20).contains(&within(1)), "{} in the first second", within(1));
    assert!((30..=60).contains(&within(2)), "{} in two seconds", within(2));
}

async fn a_receiver_that_is_down_gets_one_retry_a_minute_and_all_first_attempts(w: &mut World) {
    go_down(w, BACKLOG, &[100; 40]).await;
    w.run_for(5 * MINUTE).await;
    let before = w.receiver.total();
    w.run_for(10 * MINUTE).await;
    let probes = w.receiver.seqs("/h").split_off(BACKLOG);
    assert!((9..=10).contains(&(w.receiver.total() - before)), "{probes:?}");
    assert_eq!(distinct(&json!(probes)), probes.len(), "each is the least recently tried");
    let waiting = w.api.deliveries("h").await;
    assert!(waiting.iter().filter(|delivery| delivery["heldBy"] == "receiver_down").count() >= BACKLOG - 2);
    assert!(waiting.iter().all(|delivery| delivery["attempts"].as_u64() <= Some(2)));
    assert_has(&w.api.get("webhooks/h").await.is(200), json!({ "state": "failing", "waiting": BACKLOG }));

    let seq = w.api.publish_one().await;
    w.settle().await;
    assert_eq!(w.receiver.last("/h").json()["seq"], seq);
    w.api.delete("webhooks/h").await.is(204);
}

async fn held_retries_start_again_soon_after_the_receiver_does_and_at_a_rising_rate(w: &mut World) {
    go_down(w, 70, &[100; 40]).await;
    w.run_for(10 * MINUTE).await;
    w.receiver.always("/h", status(200));
    let before = w.receiver.total();
    w.run_for(70 * SECOND).await;
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(vec!["delivered"; 70]));
    assert_ramp(&times_from(w, before + 1));
    assert_eq!(w.news("webhook.recovered").await.len(), 1);
}

async fn a_success_or_a_new_url_makes_every_waiting_retry_due(w: &mut World) {
    go_down(w, BACKLOG, &[36_000, 36_000]).await;
    w.run_for(2 * MINUTE).await;
    assert_eq!(w.api.get("webhooks/h").await.is(200)["state"], "failing");
    w.api.patch("webhooks/h", json!({ "url": w.receiver.url("/h?new") })).await.is(200);
    w.run_for(2 * MINUTE).await;
    assert_eq!(w.receiver.total(), 2 * BACKLOG);

    w.receiver.always("/h", status(200));
    w.api.publish_one().await;
    w.run_for(5 * SECOND).await;
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(vec!["delivered"; BACKLOG + 1]));
}

async fn each_held_retry_gets_a_last_attempt_when_its_schedule_would_have_ended(w: &mut World) {
    go_down(w, BACKLOG, &[100; 9]).await;
    w.drain().await;
    for delivery in w.api.deliveries("h").await {
        let ended_after = millis_of(&delivery["updatedAt"]) - START;
        assert!((880 * SECOND..930 * SECOND).contains(&ended_after), "{delivery}");
        assert!(delivery["status"] == "failed" && delivery["attempts"].as_u64() <= Some(4), "{delivery}");
    }
}

async fn a_small_backlog_keeps_its_exact_schedule(w: &mut World) {
    go_down(w, 20, &[100, 100]).await;
    w.drain().await;
    assert_eq!(column(&w.api.deliveries("h").await, "attempts"), json!(vec![3; 20]));
    assert!(w.receiver.last("/h").at < START + 225 * SECOND);
}

async fn waiting_retries_cost_the_queue_one_message_for_each_webhook(w: &mut World) {
    go_down(w, BACKLOG, &[86_400]).await;
    let before = w.queue_trips();
    w.run_for(20 * HOUR).await;
    assert!(w.queue_trips() - before < 80 + BACKLOG, "{} trips", w.queue_trips() - before);
    w.drain().await;
}

async fn a_429_holds_the_whole_webhook_and_its_own_delivery_for_longer(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(429).header("Retry-After", "600")]);
    w.api.publish_one().await;
    w.settle().await;
    w.api.publish_many(70).await;
    w.run_for(299 * SECOND).await;
    assert_eq!((w.receiver.total(), &w.api.deliveries("h").await[0]["heldBy"]), (1, &json!("rate_limit")));

    w.run_for(10 * SECOND).await;
    assert_eq!(w.receiver.total(), 71);
    assert_ramp(&times_from(w, 1));
    w.drain().await;
    assert!(w.receiver.last("/h").at >= START + 600 * SECOND);
    assert_eq!(column(&w.api.deliveries("h").await[..70], "attempts"), json!(vec![1; 70]));
}

async fn a_429_without_a_time_and_a_503_with_one_hold_nothing_else(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(429), status(503).header("Retry-After", "60")]);
    for requests in 1..=3 {
        w.api.publish_one().await;
        w.settle().await;
        assert_eq!(w.receiver.total(), requests);
    }
    w.drain().await;
}

async fn a_test_that_succeeds_frees_the_retries_of_a_receiver_that_was_down(w: &mut World) {
    go_down(w, BACKLOG, &[36_000]).await;
    w.run_for(2 * MINUTE).await;
    w.receiver.always("/h", status(200));
    w.api.post("webhooks/h/test", json!({})).await.is(202);
    w.run_for(5 * SECOND).await;
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(vec!["delivered"; BACKLOG + 1]));
}

async fn a_429_stops_the_requests_that_were_waiting_for_their_turn(w: &mut World) {
    w.hook("h", json!({ "rateLimit": 200 })).await;
    let mut replies = vec![status(200); 5];
    replies.push(status(429).header("Retry-After", "30"));
    w.receiver.script("/h", &replies);
    w.api.publish_many(60).await;
    w.run_for(29 * SECOND).await;
    let times = times_from(w, 5);
    assert!(times.iter().all(|at| *at < times[0] + 100), "{times:?}");
    w.drain().await;
    assert_eq!(w.receiver.total(), 61);
}

async fn a_429_that_lasts_until_the_receiver_counts_as_down_ends_at_a_rising_rate(w: &mut World) {
    go_down(w, BACKLOG, &[36_000]).await;
    w.receiver.always("/h", status(429).header("Retry-After", "120"));
    w.api.publish_one().await;
    w.settle().await;
    w.receiver.always("/h", status(503));
    w.api.publish_many(70).await;
    w.run_for(130 * SECOND).await;
    assert_eq!(w.receiver.total(), BACKLOG + 71);
    assert_ramp(&times_from(w, BACKLOG + 1));
    w.api.delete("webhooks/h").await.is(204);
}

async fn a_webhook_that_was_made_paused_starts_at_a_rising_rate(w: &mut World) {
    w.hook("h", json!({ "paused": true })).await;
    w.api.publish_many(70).await;
    w.run_for(MINUTE).await;
    w.api.patch("webhooks/h", json!({ "paused": false })).await.is(200);
    w.drain().await;
    assert_ramp(&times_from(w, 0));
}

async fn a_rising_rate_that_failures_keep_low_shows_as_a_hold(w: &mut World) {
    w.hook("h", merged(retries(&[]), json!({ "paused": true }))).await;
    w.receiver.always("/h", status(500));
    w.api.publish_many(90).await;
    w.run_for(MINUTE).await;
    w.api.patch("webhooks/h", json!({ "paused": false })).await.is(200);
    w.fan_out_all().await;
    w.work(&w.take_messages()).await;
    assert_has(&w.api.deliveries("h").await[0], json!({ "status": "pending", "heldBy": "rate_limit" }));
    w.drain().await;
    assert_eq!(w.receiver.total(), 90);
}

on_both_back_ends!(
    a_receiver_that_is_down_gets_one_retry_a_minute_and_all_first_attempts,
    held_retries_start_again_soon_after_the_receiver_does_and_at_a_rising_rate,
    a_success_or_a_new_url_makes_every_waiting_retry_due,
    each_held_retry_gets_a_last_attempt_when_its_schedule_would_have_ended,
    a_small_backlog_keeps_its_exact_schedule,
    waiting_retries_cost_the_queue_one_message_for_each_webhook,
    a_429_holds_the_whole_webhook_and_its_own_delivery_for_longer,
    a_429_without_a_time_and_a_503_with_one_hold_nothing_else,
    a_test_that_succeeds_frees_the_retries_of_a_receiver_that_was_down,
    a_429_stops_the_requests_that_were_waiting_for_their_turn,
    a_429_that_lasts_until_the_receiver_counts_as_down_ends_at_a_rising_rate,
    a_webhook_that_was_made_paused_starts_at_a_rising_rate,
    a_rising_rate_that_failures_keep_low_shows_as_a_hold,
);
