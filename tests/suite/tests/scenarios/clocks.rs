//! A clock that steps freezes nothing.

use crate::prelude::*;

/// Does the work that the queue holds, as its own timers would, whatever the clock has done since.
async fn let_delays_pass(w: &World, stepped_back: u64) {
    w.clock.advance(10 * SECOND);
    let messages = w.take_messages();
    w.clock.set_back(stepped_back);
    w.work(&messages).await;
}

async fn retries_and_limited_webhooks_go_on_after_the_clock_is_set_back(w: &mut World) {
    for (id, step) in [("minute", MINUTE), ("day", DAY)] {
        let api = w.api.tenant(id);
        let hook = w.hook_of(&api, id, json!({ "rateLimit": 1 })).await;
        w.receiver.script(&hook.path, &[status(429).header("Retry-After", "5")]);
        w.clock.advance(step);
        api.publish_many(2).await;
        w.settle().await;
        assert_eq!(w.receiver.count(&hook.path), 1);

        let_delays_pass(w, step).await;
        w.run_for(5 * SECOND).await;
        assert_eq!(column(&api.deliveries(id).await, "status"), json!(["delivered", "delivered"]), "{id}");
    }
}

async fn work_that_was_dated_a_day_ahead_and_lost_its_message_is_swept_up(w: &mut World) {
    w.hook("h", retries(&[5])).await;
    w.receiver.script("/h", &[status(500)]);
    w.clock.advance(DAY);
    w.api.publish_one().await;
    w.settle().await;
    let started = w.api.post("webhooks/h/recover", json!({ "dryRun": true })).await.is(202);
    w.fan_out_all().await;
    w.purge_queue();

    w.clock.set_back(DAY);
    for _ in 0..10 {
        w.wake_overdue().await;
        w.run_for(MINUTE).await;
    }
    assert_eq!((w.receiver.total(), &w.api.job(&started).await["status"]), (2, &json!("done")));
}

on_both_back_ends!(
    work_that_was_dated_a_day_ahead_and_lost_its_message_is_swept_up,
    retries_and_limited_webhooks_go_on_after_the_clock_is_set_back,
);
